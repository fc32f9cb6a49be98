/* Five million small sends to a rank that waits on something else.
 * ranks: 3
 * setups: plain */
#include "check.h"
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

/* From docs/limits.md: the most credit that a peer has, and what a message costs besides its bytes. */
enum { CREDIT = 4 * MIB, ENVELOPE = 128 };
/* For the provider's buffers, a thread, and the doubling of a list. */
enum { SLACK = 8 * MIB };
static atomic_int sent;

/* Once the sender has stood still for a while, has rank 2 tell the receiver how far it came. */
static void *watch(void *unused) {
    int seen = 0;
    while (!seen || seen != sent) seen = sent, usleep(100000);
    MPI_Send(&seen, 1, MPI_INT, 2, 0, WORLD);
    return unused;
}

int main(void) {
    int level, value, messages = scaled(5000000);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    started();
    warm_up();
    long before = resident_bytes();
    if (rank == 0) {
        pthread_t watcher;
        CHECK(!pthread_create(&watcher, NULL, watch, NULL));
        for (int i = 0; i < messages; i++) MPI_Send(&i, 1, MPI_INT, 1, i % 7, WORLD), sent++;
        pthread_join(watcher, NULL);
    } else if (rank == 1) {
        MPI_Recv(&value, 1, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(value > 0 && value <= CREDIT / ENVELOPE);
        for (int i = 0; i < messages; i++) {
            MPI_Recv(&value, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
            CHECK_EQ(value, i);
        }
    } else if (rank == 2) {
        MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);
    }
    CHECK_BELOW(peak_bytes() - before, CREDIT + SLACK);
    return finish();
}
