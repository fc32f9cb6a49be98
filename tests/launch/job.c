/* Usage: job [WAY]
 * With no WAY, passes a number round the ring, and rank 0 prints what it learnt.
 * Otherwise the last rank ends in that way while the others wait for it, or all `hang`;
 * or rank 0 is the `parent` of another job, or fails `late`, after finalizing. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void end(const char *way) {
    if (!strcmp(way, "exit")) exit(3);
    if (!strcmp(way, "return")) exit(0);
    if (!strcmp(way, "abort")) MPI_Abort(MPI_COMM_WORLD, 5);
    if (!strcmp(way, "segfault")) signal(SIGSEGV, SIG_DFL), raise(SIGSEGV);
    if (!strcmp(way, "kill")) raise(SIGKILL);
}

int main(int argc, char **argv) {
    int rank, ranks, sum, near, got, length;
    /* A job that hangs must last until the test ends it. */
    setenv("TRAMLINE_DEADLOCK", "ignore", 1);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);

    if (argc > 1 && !strcmp(argv[1], "parent")) return (rank == 0 && system(argv[0])) || MPI_Finalize();
    if (argc > 1 && !strcmp(argv[1], "late")) {
        MPI_Finalize();
        if (rank == 0) return 4;
        usleep(400000);
        puts("finished");
        return 0;
    }
    if (argc > 1) {
        if (rank == ranks - 1) end(argv[1]);
        if (!strcmp(argv[1], "hang")) puts("ready"), fflush(stdout);
        MPI_Recv(&got, 1, MPI_INT, ranks - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        return 1;
    }

    int previous = (rank + ranks - 1) % ranks;
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % ranks, 0, &got, 1, MPI_INT, previous, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    if (got != previous) return 1;
    MPI_Comm node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &near);
    MPI_Comm_free(&node);
    char library[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Get_library_version(library, &length);
    library[strcspn(library, " ")] = 0;
    if (rank == 0) printf("%s: %d ranks, %d near, sum %d\n", library, ranks, near, sum);
    return MPI_Finalize();
}
