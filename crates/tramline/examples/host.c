/* A C program that lends its communicator to the Rust library in guest.rs. It needs at least 2 ranks. */
#include <assert.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>

int guest_work(uintptr_t comm);

int main(int argc, char **argv) {
    int rank, size, doubled = -1;
    MPI_Request request;
    MPI_Comm half, both;
    assert(guest_work((uintptr_t)MPI_COMM_WORLD) == 1); /* Too early. */
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    MPI_Isend(&rank, 1, MPI_INT, (rank + 1) % size, 1, MPI_COMM_WORLD, &request);
    assert(guest_work((uintptr_t)MPI_COMM_WORLD) == 0);
    MPI_Recv(&doubled, 1, MPI_INT, (rank + 1) % size, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    assert(doubled == 2 * rank);

    /* Only an intracommunicator can be adopted. */
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank % 2, 3, &both);
    assert(guest_work((uintptr_t)both) == 1);
    assert(guest_work((uintptr_t)MPI_COMM_NULL) == 1);
    if (rank == 0) puts("C and Rust shared one communicator; checked");
    return MPI_Finalize();
}
