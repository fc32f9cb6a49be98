/* Six ranks that wait for each other for ever, each in its own way. */
#include "../c/check.h"
#include <unistd.h>

int main(void) {
    MPI_Comm rows;
    MPI_Win win;
    int *memory, value = 0;
    start();
    CHECK_EQ(ranks, 6);
    MPI_Comm_split(WORLD, 0, -rank, &rows);
    MPI_Comm_set_name(rows, "rows");
    MPI_Win_allocate(4, 4, MPI_INFO_NULL, WORLD, &memory, &win);
    if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
    for (int tag = 0; rank == 1 && tag < 12; tag++) MPI_Send(&value, 1, MPI_INT, 0, 100 + tag, WORLD);
    for (int round = 0; round < 12; round++) MPI_Barrier(WORLD);
    printf("ready %d %d\n", rank, getpid());
    fflush(stdout);
    if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 1, 5, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Ssend(&value, 1, MPI_INT, 1, 6, rows);
    if (rank == 2) MPI_Barrier(WORLD);
    if (rank == 3) MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
    if (rank == 4) MPI_Probe(MPI_ANY_SOURCE, 7, WORLD, MPI_STATUS_IGNORE);
    return finish();
}
