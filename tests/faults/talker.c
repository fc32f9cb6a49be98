/* Usage: talker crash|abort|hang|fork [LINES]
 * Each rank prints lines that it never flushes, the first before MPI_Init. Then the last rank fails in that way,
 * while the others do not call MPI again. `fork` is a SIGKILL that leaves a child behind. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, ranks, lines = argc > 2 ? atoi(argv[2]) : 1;
    puts("line 0");
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int i = 1; i <= lines; i++) printf("line %d\n", i);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == ranks - 1 && !strcmp(argv[1], "crash")) signal(SIGSEGV, SIG_DFL), raise(SIGSEGV);
    if (rank == ranks - 1 && !strcmp(argv[1], "abort")) MPI_Abort(MPI_COMM_WORLD, 7);
    if (rank == ranks - 1 && !strcmp(argv[1], "fork") && fork()) raise(SIGKILL);
    for (;;) pause();
}
