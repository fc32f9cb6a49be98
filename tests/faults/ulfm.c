/* Usage: ulfm SCENE, on four ranks or more under --keep-going. Ranks die, and the others recover through ULFM.
 * Each survivor prints "survived". */
#include "../c/check.h"
#ifndef MPICH
#include <mpi-ext.h>
#endif
#include <signal.h>

#define CHECK_FAILED(call) CHECK_ERROR(call, MPIX_ERR_PROC_FAILED, "is lost")
#define CHECK_PENDING(call) CHECK_ERROR(call, MPIX_ERR_PROC_FAILED_PENDING, "acknowledge")
#define CHECK_REVOKED(call) CHECK_ERROR(call, MPIX_ERR_REVOKED, "revoked")
#define OK(call) CHECK_EQ(call, MPI_SUCCESS)

static void dies(int victim) {
    if (rank == victim) raise(SIGKILL);
}

/* The group's members in MPI_COMM_WORLD, in order, as the digits of a number that starts with 9. Frees the group. */
static long digits(MPI_Group group) {
    int size, member;
    long number = 9;
    MPI_Group world;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_size(group, &size);
    for (int at = 0; at < size; at++) {
        MPI_Group_translate_ranks(group, 1, &at, world, &member);
        number = 10 * number + member;
    }
    MPI_Group_free(&world), MPI_Group_free(&group);
    return number;
}

static long members(int (*get)(MPI_Comm, MPI_Group *), MPI_Comm comm) {
    MPI_Group group;
    OK(get(comm, &group));
    return digits(group);
}

static void wildcards(void) {
    int value = 0, flag, index;
    MPI_Request request, both[2];
    MPI_Status statuses[2];
    dies(3);
    if (rank == 0) {
        MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
        CHECK_PENDING(MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK_PENDING(MPI_Test(&request, &flag, MPI_STATUS_IGNORE));
        CHECK(!flag);
        CHECK_PENDING(MPI_Waitany(1, &request, &index, MPI_STATUS_IGNORE));
        both[0] = request;
        MPI_Irecv(NULL, 0, MPI_INT, 1, 1, WORLD, &both[1]);
        CHECK_ERROR(MPI_Waitall(2, both, statuses), MPI_ERR_IN_STATUS, "");
        CHECK(statuses[0].MPI_ERROR == MPIX_ERR_PROC_FAILED_PENDING && statuses[1].MPI_ERROR == MPI_ERR_PENDING);
        CHECK_FAILED(MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE));
        CHECK_FAILED(MPI_Probe(MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE));
        CHECK_EQ(members(MPIX_Comm_get_failed, WORLD), 93);
        CHECK_EQ(members(MPIX_Comm_failure_get_acked, WORLD), 9);
        OK(MPIX_Comm_failure_ack(WORLD));
        OK(MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD));
        OK(MPI_Waitall(2, both, statuses));
        CHECK(value == 41 && statuses[0].MPI_SOURCE == 1);

        /* A second failure must be acknowledged anew. */
        MPI_Recv_init(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
        MPI_Start(&request);
        OK(MPI_Send(NULL, 0, MPI_INT, 2, 0, WORLD));
        CHECK_PENDING(MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK_EQ(members(MPIX_Comm_get_failed, WORLD), 932);
        CHECK_EQ(members(MPIX_Comm_failure_get_acked, WORLD), 93);
        MPI_Cancel(&request);
        OK(MPI_Wait(&request, statuses));
        MPI_Test_cancelled(statuses, &flag);
        CHECK(flag);
        MPI_Request_free(&request);
    } else {
        OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE));
        dies(2);
        OK(MPI_Send(&(int){41}, 1, MPI_INT, 0, 0, WORLD));
        OK(MPI_Send(NULL, 0, MPI_INT, 0, 1, WORLD));
    }
}

static void agreements(void) {
    int flag = ~(1 << rank), sum;
    MPI_Comm rest;
    OK(MPIX_Comm_agree(WORLD, &flag));
    CHECK_EQ(flag, ~15);
    dies(0);
    for (int acknowledgers = 1; acknowledgers <= 4; acknowledgers++) {
        if (rank < acknowledgers) OK(MPIX_Comm_failure_ack(WORLD));
        flag = ~(1 << rank);
        int code = MPIX_Comm_agree(WORLD, &flag);
        if (acknowledgers < 4) CHECK_FAILED(code);
        else OK(code);
        CHECK_EQ(flag, ~14);
        CHECK_EQ(members(MPIX_Comm_get_failed, WORLD), 90);
    }
    OK(MPIX_Comm_shrink(WORLD, &rest));
    CHECK_EQ(members(MPI_Comm_group, rest), 9123);
    OK(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, rest));
    CHECK_EQ(sum, 6);
    /* The new communicator has the old one's error handler. */
    dies(2);
    CHECK_FAILED(MPI_Barrier(rest));
    MPI_Comm_free(&rest);
}

/* Each survivor waits in another way for a rank that lives, and only the revocation ends that. */
static void revocation(void) {
    char *large = filled(MIB, 0);
    int sum;
    MPI_Comm comm, rest;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &comm);
    dies(3);
    if (rank == 0) {
        CHECK_FAILED(MPI_Recv(NULL, 0, MPI_INT, 3, 0, comm, MPI_STATUS_IGNORE));
        OK(MPIX_Comm_revoke(comm));
    }
    if (rank == 1) CHECK_REVOKED(MPI_Recv(NULL, 0, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE));
    if (rank == 2) CHECK_REVOKED(MPI_Ssend(large, MIB, MPI_BYTE, 0, 0, comm));
    CHECK_REVOKED(MPI_Send(&rank, 1, MPI_INT, (rank + 1) % 3, 0, comm));
    CHECK_REVOKED(MPI_Probe(0, 0, comm, MPI_STATUS_IGNORE));
    CHECK_REVOKED(MPI_Barrier(comm));
    CHECK_REVOKED(MPI_Comm_dup(comm, &rest));
    OK(MPI_Irecv(&sum, 1, MPI_INT, 0, 0, comm, &request));
    CHECK_REVOKED(MPI_Wait(&request, MPI_STATUS_IGNORE));
    OK(MPIX_Comm_shrink(comm, &rest));
    OK(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, rest));
    CHECK_EQ(sum, 3);
    MPI_Comm_free(&comm), MPI_Comm_free(&rest);
}

static void two_groups(void) {
    int flag = ~(1 << rank), sum;
    MPI_Comm half, across, rest, none;
    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &across);
    dies(1);
    CHECK_FAILED(MPIX_Comm_agree(across, &flag));
    CHECK_EQ(flag, rank % 2 ? ~5 : ~8);
    if (rank == 0) OK(MPIX_Comm_revoke(across));
    CHECK_REVOKED(MPI_Recv(NULL, 0, MPI_INT, rank % 2 ? 0 : 1, 0, across, MPI_STATUS_IGNORE));
    OK(MPIX_Comm_shrink(across, &rest));
    CHECK_EQ(members(MPI_Comm_remote_group, rest), rank % 2 ? 902 : 93);
    OK(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, rest));
    CHECK_EQ(sum, rank % 2 ? 2 : 3);
    dies(3);
    OK(MPIX_Comm_shrink(rest, &none));
    CHECK(none == MPI_COMM_NULL);
}

#if !defined(MPICH) && !defined(OPEN_MPI)
static void without_blocking(void) {
    int flag = ~(1 << rank), count, *attribute, sum;
    MPI_Comm rest;
    MPI_Request requests[2];
    MPI_Comm_get_attr(WORLD, MPIX_FT, &attribute, &count);
    CHECK(count && *attribute);
    dies(1);
    OK(MPIX_Comm_iagree(WORLD, &flag, &requests[0]));
    OK(MPIX_Comm_ishrink(WORLD, &rest, &requests[1]));
    OK(MPI_Comm_set_errhandler(rest, MPI_ERRORS_RETURN));
    OK(MPI_Wait(&requests[1], MPI_STATUS_IGNORE));
    CHECK_FAILED(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
    CHECK_EQ(flag, ~13);
    for (int asked = 0; asked < 3; asked++) {
        OK(MPIX_Comm_ack_failed(WORLD, asked, &count));
        CHECK_EQ(count, asked > 0);
    }
    OK(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, rest));
    CHECK_EQ(sum, 5);
    /* Not before every rank has its sum. */
    OK(MPIX_Comm_agree(rest, &flag));
    if (rank == 3) OK(MPIX_Comm_revoke(rest));
    for (flag = 0; !flag;) OK(MPIX_Comm_is_revoked(rest, &flag));
}
#endif

/* Sums until some ranks are lost, which the test sees to, and then sums among the others. */
static void until_a_loss(void) {
    int one = 1, sum, size;
    MPI_Comm rest;
    MPI_Barrier(WORLD);
    printf("ready %d %d\n", rank, (int)getppid());
    while (!MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, WORLD)) usleep(1000);
    MPIX_Comm_revoke(WORLD);
    OK(MPIX_Comm_shrink(WORLD, &rest));
    OK(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, rest));
    MPI_Comm_size(rest, &size);
    CHECK_EQ(sum, size);
    printf("%ld ", members(MPI_Comm_group, rest));
}

int main(int count, char **arguments) {
    start();
    CHECK(count == 2 && ranks >= 4);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    const char *scene = arguments[1];
    if (!strcmp(scene, "wildcards")) wildcards();
    else if (!strcmp(scene, "agreements")) agreements();
    else if (!strcmp(scene, "revocation")) revocation();
    else if (!strcmp(scene, "intercommunicator")) two_groups();
#if !defined(MPICH) && !defined(OPEN_MPI)
    else if (!strcmp(scene, "non-blocking")) without_blocking();
#endif
    else until_a_loss();
    OK(finish());
    printf("survived\n");
}
