/* Usage: ping-pong BYTES ROUNDS. Prints the mean time of one hop between two ranks, in microseconds. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc != 3) return fputs("usage: ping-pong BYTES ROUNDS\n", stderr), 2;
    int bytes = atoi(argv[1]), rounds = atoi(argv[2]), rank;
    char *buffer = calloc(bytes + 1, 1);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double began = 0;
    for (int round = -100; round < rounds; round++) {
        if (round == 0) began = MPI_Wtime();
        if (rank == 0) MPI_Send(buffer, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(buffer, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(buffer, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    }
    if (rank == 0) printf("%.4f\n", (MPI_Wtime() - began) * 1e6 / rounds / 2);
    free(buffer);
    return MPI_Finalize();
}
