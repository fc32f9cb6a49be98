/* Usage: crash WAY [before|after|chained|raising]
 * The last rank crashes in that way, in the function `fall`. The second word gives SIGSEGV a handler of the program's:
 * one that exits, set before or after MPI_Init; or one that calls the earlier handler, or restores it and raises the
 * signal again. The way `none` checks that MPI_Finalize leaves the signals as MPI_Init found them. */
#include "../c/check.h"
#include <signal.h>
#include <sys/wait.h>

static struct sigaction earlier;
static const char *handling = "";
static int *volatile nowhere;

static void handle(int signal, siginfo_t *info, void *context) {
    CHECK_EQ(write(2, "handled\n", 8), 8);
    if (!strcmp(handling, "chained")) earlier.sa_sigaction(signal, info, context);
    else if (!strcmp(handling, "raising")) sigaction(signal, &earlier, NULL), raise(signal);
    else _exit(9);
}

static void set_handler(void) {
    struct sigaction action = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_NODEFER};
    CHECK_EQ(sigaction(SIGSEGV, &action, &earlier), 0);
}

static int recurse(volatile int depth) { return depth < 0 ? 0 : recurse(depth + 1) + depth; }

static void fall(const char *way) {
    if (!strcmp(way, "store")) *nowhere = 1;
    if (!strcmp(way, "call")) ((void (*)(void))nowhere)();
    if (!strcmp(way, "overflow")) recurse(0);
    if (!strcmp(way, "abort")) abort();
    /* The C library finds this while it holds its heap's lock. */
    if (!strcmp(way, "malloc")) {
        void (*volatile release)(void *) = free;
        char *block = malloc(5000), *fence = malloc(5000);
        release(block), release(block), release(fence);
    }
    if (!strcmp(way, "smashed")) ((volatile size_t *)__builtin_frame_address(0))[1] = 8, abort();
    if (!strcmp(way, "child")) {
        int status;
        if (!fork()) *nowhere = 1;
        CHECK(wait(&status) > 0 && WTERMSIG(status) == SIGSEGV);
    }
}

int main(int argc, char **argv) {
    if (argc > 2) handling = argv[2];
    if (!strcmp(handling, "before")) set_handler();
    start();
    if (*handling && strcmp(handling, "before")) set_handler();
    if (rank == ranks - 1) fall(argv[1]);
    MPI_Barrier(WORLD);
    MPI_Finalize();

    stack_t stack;
    CHECK(!sigaltstack(NULL, &stack) && stack.ss_flags == SS_DISABLE);
    for (int signal = 1; signal < 32; signal++) {
        struct sigaction now;
        CHECK_EQ(sigaction(signal, NULL, &now), 0);
        if (signal == SIGSEGV && *handling) CHECK(now.sa_sigaction == handle);
        else CHECK(now.sa_handler == SIG_DFL || now.sa_handler == SIG_IGN);
    }
    return 0;
}
