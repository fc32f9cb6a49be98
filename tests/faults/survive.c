/* Usage: survive WAY MOMENT, on four ranks under --keep-going.
 * Rank 2 dies in that way at that moment. What needs it fails, and the others carry on among themselves. */
#include "../c/check.h"
#include <signal.h>
#include <unistd.h>

enum { VICTIM = 2, LARGE = 2 * MIB, WARM_UP = 12 };
static const char *way;
static MPI_Comm pair;

#define CHECK_LOST(call) CHECK_ERROR(call, MPI_ERR_PROC_ABORTED, "rank 2")

static void die(void) {
    if (!strcmp(way, "exit")) exit(3);
    if (!strcmp(way, "return")) exit(0);
    if (!strcmp(way, "abort")) MPI_Abort(MPI_COMM_SELF, 5);
    if (!strcmp(way, "world")) MPI_Abort(WORLD, 6);
    signal(SIGSEGV, SIG_DFL);
    raise(!strcmp(way, "segfault") ? SIGSEGV : SIGKILL);
}

/* The others have had time to block. */
static void die_soon(void) {
    if (rank == VICTIM) usleep(30000), die();
}

static void in_receive(void) {
    int value = 41;
    if (rank == VICTIM) MPI_Ssend(&value, 1, MPI_INT, 0, 1, WORLD);
    if (rank == 0) CHECK_EQ(MPI_Recv(&value, 1, MPI_INT, VICTIM, 1, WORLD, MPI_STATUS_IGNORE), MPI_SUCCESS);
    die_soon();
    if (rank == 0) CHECK_LOST(MPI_Recv(&value, 1, MPI_INT, VICTIM, 0, WORLD, MPI_STATUS_IGNORE));
    if (rank == 1) CHECK_LOST(MPI_Probe(VICTIM, 0, WORLD, MPI_STATUS_IGNORE));
    if (rank == 3) CHECK_LOST(MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, pair, MPI_STATUS_IGNORE));
}

/* The victim dies while large messages to and from it are under way. */
static void in_rendezvous(void) {
    char *buffer = filled(LARGE, rank);
    MPI_Request requests[2];
    int code = MPI_SUCCESS;
    for (int round = 0; rank == VICTIM; round++) {
        MPI_Irecv(buffer, LARGE / 2, MPI_BYTE, 0, 0, WORLD, &requests[0]);
        MPI_Isend(buffer + LARGE / 2, LARGE / 2, MPI_BYTE, 1, 0, WORLD, &requests[1]);
        for (int looks = 0, done; looks < 3; looks++) MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
        if (round == 3) die();
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    while (rank == 0 && !(code = MPI_Send(buffer, LARGE / 2, MPI_BYTE, VICTIM, 0, WORLD))) {}
    while (rank == 1 && !(code = MPI_Recv(buffer, LARGE, MPI_BYTE, VICTIM, 0, WORLD, MPI_STATUS_IGNORE)))
        CHECK_EQ((unsigned char)buffer[LARGE / 2 - 1], pattern(LARGE - 1, VICTIM));
    if (rank < 2) CHECK_LOST(code);
}

/* A collective that succeeds is right, and some rank in each waits only for one that is alive. */
static void in_collective(void) {
    int count = LARGE / 16, *in = calloc(count, sizeof *in), *out = calloc(count, sizeof *out), code = 0;
    MPI_Request request;
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    for (int round = 0; round < WARM_UP; round++) MPI_Barrier(WORLD);
    if (rank != VICTIM) MPI_Ibarrier(copy, &request);
    for (int round = 0; !code; round++) {
        int some = round % 2 ? count : 1;
        if (round == 5) die_soon();
        in[some - 1] = round + rank;
        code = MPI_Allreduce(in, out, some, MPI_INT, MPI_SUM, WORLD);
        if (!code) CHECK_EQ(out[some - 1], 4 * round + 6);
    }
    CHECK_LOST(code);
    CHECK_LOST(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static void holding_locks(int allocated) {
    static int own[2];
    int *memory = own, one = 1, before;
    MPI_Win win;
    if (allocated) MPI_Win_allocate(sizeof own, sizeof(int), MPI_INFO_NULL, WORLD, &memory, &win);
    else MPI_Win_create(own, sizeof own, sizeof(int), MPI_INFO_NULL, WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    if (rank == VICTIM) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
    }
    MPI_Barrier(WORLD);
    die_soon();
    for (int target = 0; target < 2; target++) {
        CHECK_EQ(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win), MPI_SUCCESS);
        MPI_Fetch_and_op(&one, &before, MPI_INT, target, 0, MPI_SUM, win);
        CHECK_EQ(MPI_Win_unlock(target, win), MPI_SUCCESS);
        CHECK(before >= 0 && before < 3);
    }
    CHECK_LOST(MPI_Barrier(WORLD));
    CHECK_LOST(MPI_Win_lock(MPI_LOCK_SHARED, VICTIM, 0, win));
    CHECK_LOST(MPI_Win_fence(0, win));
    CHECK_LOST(MPI_Win_free(&win));
}

static void carry_on(void) {
    int victim = VICTIM, sum, place;
    char *out = filled(LARGE, rank), *in = filled(LARGE, -1);
    MPI_Group all, living;
    MPI_Comm rest, copy;
    MPI_Status status;
    CHECK_LOST(MPI_Barrier(WORLD));
    CHECK_LOST(MPI_Ssend(&sum, 1, MPI_INT, VICTIM, 0, WORLD));
    CHECK_LOST(MPI_Bcast(out, 1, MPI_BYTE, rank, WORLD));
    CHECK_LOST(MPI_Comm_dup(WORLD, &copy));
    if (rank == 3) CHECK_LOST(MPI_Iprobe(MPI_ANY_SOURCE, 0, pair, &sum, MPI_STATUS_IGNORE));
    CHECK_EQ(MPIX_Comm_failure_ack(WORLD), MPI_SUCCESS);
    CHECK_EQ(MPI_Sendrecv(out, LARGE, MPI_BYTE, next + (next == VICTIM), 9, in, LARGE, MPI_BYTE, MPI_ANY_SOURCE, 9,
                          WORLD, &status), MPI_SUCCESS);
    CHECK_FILLED(in, LARGE, status.MPI_SOURCE);
    MPI_Comm_group(WORLD, &all);
    CHECK_LOST(rank == 3 ? MPI_Comm_create_group(WORLD, all, 1, &copy) : MPI_Barrier(WORLD));
    MPI_Group_excl(all, 1, &victim, &living);
    CHECK_EQ(MPI_Comm_create_group(WORLD, living, 0, &rest), MPI_SUCCESS);
    MPI_Comm_rank(rest, &place);
    for (int round = 0; round < WARM_UP; round++) {
        CHECK_EQ(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, rest), MPI_SUCCESS);
        CHECK_EQ(sum, 0 + 1 + 3);
    }
    CHECK_EQ(finish(), MPI_SUCCESS);
    printf("survived\n");
}

int main(int count, char **arguments) {
    start();
    CHECK(count == 3 && ranks == 4);
    const char *moment = arguments[2];
    way = arguments[1];
    if (strcmp(moment, "fatally")) MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_split(WORLD, rank / 2, 0, &pair);
    MPI_Barrier(WORLD);
    if (!strcmp(moment, "rendezvous")) in_rendezvous();
    else if (!strcmp(moment, "collective")) in_collective();
    else if (!strcmp(moment, "lock")) holding_locks(0);
    else if (!strcmp(moment, "shared-lock")) holding_locks(1);
    else in_receive();
    carry_on();
}
