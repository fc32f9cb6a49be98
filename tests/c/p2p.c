/* Every send mode, at sizes on both sides of each protocol's limits.
 * ranks: 1 2 3 */
#include "check.h"

enum { GUARD = 64 };
typedef int (*Send)(const void *, int, MPI_Datatype, int, int, MPI_Comm);
typedef int (*Start)(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

/* A receive buffer that is longer than the message: the rest must stay as it was. */
static void check_arrival(unsigned char *in, int bytes, const MPI_Status *status) {
    CHECK(status->MPI_SOURCE == previous && status->MPI_TAG == bytes);
    CHECK_EQ(count_of(status, MPI_BYTE), bytes);
    CHECK_FILLED(in, bytes, previous);
    for (int at = bytes; at < bytes + GUARD; at++) CHECK_EQ(in[at], pattern(at, 99));
    fill(in, bytes, 99);
}

static void ring(int bytes) {
    static const Send blocking[] = {MPI_Send, MPI_Ssend, MPI_Rsend};
    static const Start immediate[] = {MPI_Isend, MPI_Issend};
    unsigned char *out = filled(bytes, rank), *in = filled(bytes + GUARD, 99);
    MPI_Request request;
    MPI_Status status;
    for (int mode = 0; mode < LENGTH(blocking); mode++) {
        MPI_Irecv(in, bytes + GUARD, MPI_BYTE, previous, bytes, WORLD, &request);
        if (blocking[mode] == MPI_Rsend) MPI_Barrier(WORLD);
        blocking[mode](out, bytes, MPI_BYTE, next, bytes, WORLD);
        MPI_Wait(&request, &status);
        CHECK(request == MPI_REQUEST_NULL);
        check_arrival(in, bytes, &status);
    }
    for (int mode = 0; mode < LENGTH(immediate); mode++) {
        immediate[mode](out, bytes, MPI_BYTE, next, bytes, WORLD, &request);
        MPI_Probe(previous, MPI_ANY_TAG, WORLD, &status);
        CHECK_EQ(count_of(&status, MPI_BYTE), bytes);
        MPI_Recv(in, bytes + GUARD, MPI_BYTE, previous, bytes, WORLD, &status);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        check_arrival(in, bytes, &status);
    }
    MPI_Sendrecv(out, bytes, MPI_BYTE, next, bytes, in, bytes + GUARD, MPI_BYTE, previous, bytes, WORLD, &status);
    check_arrival(in, bytes, &status);
    MPI_Isendrecv(out, bytes, MPI_BYTE, next, bytes, in, bytes, MPI_BYTE, previous, bytes, WORLD, &request);
    MPI_Wait(&request, &status);
    check_arrival(in, bytes, &status);

    fill(in, bytes, rank);
    MPI_Sendrecv_replace(in, bytes, MPI_BYTE, next, bytes, previous, bytes, WORLD, &status);
    check_arrival(in, bytes, &status);
    fill(in, bytes, rank);
    MPI_Isendrecv_replace(in, bytes, MPI_BYTE, next, bytes, previous, bytes, WORLD, &request);
    MPI_Wait(&request, &status);
    check_arrival(in, bytes, &status);
    free(out), free(in);
}

/* Every second int goes to every third. */
static void strided(int count) {
    int *out = malloc(2 * count * sizeof *out), *in = calloc(3 * count, sizeof *in);
    MPI_Datatype from, to;
    MPI_Request requests[2];
    for (int i = 0; i < 2 * count; i++) out[i] = i + 1 + rank;
    MPI_Type_vector(count, 1, 2, MPI_INT, &from);
    MPI_Type_vector(count, 1, 3, MPI_INT, &to);
    MPI_Type_commit(&from), MPI_Type_commit(&to);
    MPI_Isend(out, 1, from, next, 0, WORLD, &requests[0]);
    MPI_Irecv(in, 1, to, previous, 0, WORLD, &requests[1]);
    MPI_Type_free(&from), MPI_Type_free(&to);
    for (int i = 0; i < 2; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    for (int i = 0; i < 3 * count; i++) CHECK_EQ(in[i], i % 3 ? 0 : i / 3 * 2 + 1 + previous);
    free(out), free(in);
}

static void synchronous_send_waits_for_its_receive(void) {
    MPI_Request request;
    int done;
    MPI_Issend(NULL, 0, MPI_BYTE, next, 0, WORLD, &request);
    MPI_Probe(previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    CHECK(!done);
    MPI_Barrier(WORLD);
    MPI_Recv(NULL, 0, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void check_from_nobody(MPI_Status *status) {
    CHECK(status->MPI_SOURCE == MPI_PROC_NULL && status->MPI_TAG == MPI_ANY_TAG && count_of(status, MPI_INT) == 0);
    memset(status, 1, sizeof *status);
}

static void nobody(void) {
    MPI_Status status;
    MPI_Request request;
    MPI_Message message;
    int value = 7, found;
    MPI_Ssend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Bsend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status);
    check_from_nobody(&status);
    MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
    MPI_Wait(&request, &status);
    check_from_nobody(&status);
    MPI_Iprobe(MPI_PROC_NULL, 0, WORLD, &found, &status);
    check_from_nobody(&status);
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, &status);
    check_from_nobody(&status);
    CHECK(found && message == MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(&value, 1, MPI_INT, &message, &status);
    check_from_nobody(&status);
    CHECK(value == 7 && message == MPI_MESSAGE_NULL);
}

int main(void) {
    start();
    for (int bytes = 0; bytes < scaled(80); bytes++) ring(bytes);
    for (int bytes = 128; bytes <= scaled(256 * KIB); bytes *= 2) ring(bytes - 1), ring(bytes), ring(bytes + 1);
    ring(scaled(2 * MIB) + 13);
    for (int count = 1; count <= scaled(200000); count *= 7) strided(count);
    synchronous_send_waits_for_its_receive();
    nobody();
    return finish();
}
