/* 100,000 communicators alive at once, all usable, in little memory.
 * ranks: 2
 * setups: plain */
#include "check.h"

int main(void) {
    start();
    int count = scaled(100000);
    MPI_Comm *comms = malloc(count * sizeof *comms);
    CHECK(comms);
    long before = peak_bytes();
    for (int i = 0; i < count; i++) {
        MPI_Comm parent = i % 2 ? comms[i / 2] : WORLD;
        if (i % 100) MPI_Comm_dup(parent, &comms[i]);
        else MPI_Comm_split(parent, 0, 0, &comms[i]);
    }
    /* Messages with one tag, taken in the other order. */
    for (int i = 0; rank == 0 && i < count; i += 250) MPI_Send(&i, 1, MPI_INT, 1, 0, comms[i]);
    for (int i = (count - 1) / 250 * 250, got; rank == 1 && i >= 0; i -= 250) {
        MPI_Recv(&got, 1, MPI_INT, 0, 0, comms[i], MPI_STATUS_IGNORE);
        CHECK_EQ(got, i);
    }
    for (int i = 0, sum; i < count; i += 50) {
        MPI_Allreduce(&i, &sum, 1, MPI_INT, MPI_SUM, comms[i]);
        CHECK_EQ(sum, i * ranks);
    }
    CHECK(peak_bytes() - before < 16L * MIB + count * 1024L);
    for (int i = 0; i < count; i++) MPI_Comm_free(&comms[i]);
    free(comms);
    return finish();
}
