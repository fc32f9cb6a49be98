/* Five million small sends to a rank that computes, and then receives them more slowly than they come.
 * setups: plain */
#include "check.h"

/* From docs/limits.md: the most credit that a peer has. */
enum { CREDIT = 4 * MIB };
/* For the provider's buffers, and the doubling of a list. */
enum { SLACK = 8 * MIB };

int main(void) {
    int value, messages = scaled(5000000);
    start();
    warm_up();
    long before = resident_bytes();
    if (rank == 0) {
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < messages; i++) MPI_Send(&i, 1, MPI_INT, 1, i % 7, WORLD);
    } else if (rank == 1) {
        MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
        usleep(500000);
        for (int i = 0; i < messages; i++) {
            if (i % 100000 == 0) usleep(10000);
            MPI_Recv(&value, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
            CHECK_EQ(value, i);
        }
    }
    CHECK_BELOW(peak_bytes() - before, CREDIT + SLACK);
    return finish();
}
