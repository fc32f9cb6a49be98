/* Usage: death WAY MOMENT [FILE]
 * The last rank ends in that way, at a moment when all the others need it. It first writes the time to FILE. */
#include "../c/check.h"
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

static const char *way, *file;
static int victim;

static void end(void) {
    struct timeval now;
    gettimeofday(&now, NULL);
    FILE *stream = file ? fopen(file, "w") : NULL;
    if (stream) fprintf(stream, "%ld%06ld\n", (long)now.tv_sec, (long)now.tv_usec), fclose(stream);
    if (!strcmp(way, "exit")) exit(3);
    if (!strcmp(way, "return")) exit(0);
    if (!strcmp(way, "abort")) MPI_Abort(WORLD, 5);
    if (!strcmp(way, "segfault")) signal(SIGSEGV, SIG_DFL), raise(SIGSEGV);
    if (!strcmp(way, "kill")) raise(SIGKILL);
    FAIL("there is no way '%s'", way);
}

static void receive(void) {
    if (rank == victim) end();
    MPI_Recv(NULL, 0, MPI_INT, victim, 0, WORLD, MPI_STATUS_IGNORE);
}

/* The victim ends inside one, in its own operation. */
static void combine(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)in, (void)inout, (void)count, (void)type;
    if (rank == victim) end();
}

static void collective(void) {
    MPI_Op op;
    char *data = filled(MIB, 1);
    MPI_Op_create(combine, 1, &op);
    MPI_Allreduce(MPI_IN_PLACE, data, MIB / 4, MPI_INT, op, WORLD);
    /* The algorithm may have given it nothing to combine. */
    if (rank == victim) end();
    MPI_Barrier(WORLD);
}

/* Large messages go both ways between the victim and each other rank. It ends when the first has come. */
static void rendezvous(void) {
    enum { DEPTH = 8, BYTES = 2 * MIB };
    char *out = calloc(BYTES, 1), *in = calloc((size_t)DEPTH * ranks, BYTES);
    MPI_Request requests[2 * DEPTH * ranks];
    int count = 0;
    for (int i = 0; i < DEPTH * ranks; i++) {
        int peer = i % ranks;
        if ((rank == victim) == (peer == victim)) continue;
        MPI_Irecv(in + (size_t)i * BYTES, BYTES, MPI_BYTE, peer, 0, WORLD, &requests[count++]);
        MPI_Isend(out, BYTES, MPI_BYTE, peer, 0, WORLD, &requests[count++]);
    }
    for (int i = 0; i < (rank == victim ? 1 : count); i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    if (rank == victim) end();
    MPI_Send(out, BYTES, MPI_BYTE, victim, 1, WORLD);
}

/* The victim holds every rank's lock, and the others ask for one each. */
static void lock(void) {
    MPI_Win win;
    int *base, value;
    MPI_Win_allocate(sizeof *base, sizeof *base, MPI_INFO_NULL, WORLD, &base, &win);
    for (int target = 0; rank == victim && target < ranks; target++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
        MPI_Get(&value, 1, MPI_INT, target, 0, 1, MPI_INT, win);
        MPI_Win_flush(target, win);
    }
    MPI_Barrier(WORLD);
    if (rank == victim) usleep(2000), end();
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
    MPI_Put(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, win);
    MPI_Win_unlock(next, win);
}

int main(int argc, char **argv) {
    start();
    CHECK(argc >= 3);
    way = argv[1], file = argv[3], victim = ranks - 1;
    MPI_Barrier(WORLD);
    if (!strcmp(argv[2], "receive")) receive();
    if (!strcmp(argv[2], "collective")) collective();
    if (!strcmp(argv[2], "rendezvous")) rendezvous();
    if (!strcmp(argv[2], "lock")) lock();
    FAIL("'%s' went on without rank %d", argv[2], victim);
}
