/* A signal every millisecond, which restarts no system call, from before MPI_Init until after MPI_Finalize.
 * ranks: 3
 * setups: plain */
#include "mixed.h"
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

static volatile sig_atomic_t ticks;
static void tick(int signal) { (void)signal, ticks++; }

/* One rank keeps the others waiting for long enough that they sleep. */
static void dawdle(void) {
    for (int until = ticks + 12; rank == 1 && ticks < until;) pause();
}

int main(void) {
    struct sigaction action = {.sa_handler = tick};
    struct itimerval every = {{0, 1000}, {0, 1000}};
    CHECK(!sigaction(SIGALRM, &action, NULL) && !setitimer(ITIMER_REAL, &every, NULL));
    rank = getenv("PMI_RANK") ? atoi(getenv("PMI_RANK")) : 0;
    dawdle();
    start();
    for (int round = 0; round < scaled(8); round++) {
        meanwhile = round % 4 ? NULL : dawdle;
        mixed(scaled(2 * MIB), round);
    }

    /* Committing this takes many milliseconds, and some kernels undo it all at a signal. */
    MPI_Win win;
    char *base;
    MPI_Win_allocate(rank ? 0 : 32 * MIB, 1, MPI_INFO_NULL, WORLD, &base, &win);
    MPI_Win_free(&win);

    dawdle();
    finish();
    for (int before = ticks; ticks == before;) pause();
    return 0;
}
