/* Usage: blocked ring|sleep|poll|thread|unasked-thread|cut
 * In a `ring`, each rank waits for the next for ever. Otherwise all wait for rank 0. That sends when it has slept or
 * polled for ten seconds, or else when the file `go` exists: from a second thread while its first is blocked too, or
 * with `cut` from its only one. */
#include "../c/check.h"
#include <pthread.h>

enum { SECONDS = 10 };

__attribute__((noinline)) static int await_rank(int source) {
    int value = 0;
    MPI_Recv(&value, 1, MPI_INT, source, 3, WORLD, MPI_STATUS_IGNORE);
    return value;
}

static void release(int first) {
    for (int value = 7, to = first; to < ranks; to++) MPI_Send(&value, 1, MPI_INT, to, 3, WORLD);
}

/* It calls once at the start, so that a program that asked for one thread is seen to use two. */
static void *release_later(void *unused) {
    int flag;
    MPI_Iprobe(0, 9, WORLD, &flag, MPI_STATUS_IGNORE);
    while (access("go", F_OK)) usleep(10000);
    release(0);
    return unused;
}

int main(int argc, char **argv) {
    int level, flag;
    pthread_t thread;
    CHECK_EQ(argc, 2);
    const char *mode = argv[1];
    MPI_Init_thread(NULL, NULL, strcmp(mode, "thread") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &level);
    started();
    MPI_Barrier(WORLD);
    printf("ready %d %d\n", rank, getpid());
    if (!strcmp(mode, "ring")) {
        CHECK_EQ(await_rank(next), 7);
    } else if (rank > 0) {
        CHECK_EQ(await_rank(0), 7);
    } else if (strstr(mode, "thread")) {
        CHECK_EQ(pthread_create(&thread, NULL, release_later, NULL), 0);
        CHECK_EQ(await_rank(0), 7);
        pthread_join(thread, NULL);
    } else {
        if (!strcmp(mode, "sleep")) sleep(SECONDS);
        for (double end = MPI_Wtime() + SECONDS; !strcmp(mode, "poll") && MPI_Wtime() < end; usleep(1000))
            MPI_Iprobe(1, 9, WORLD, &flag, MPI_STATUS_IGNORE);
        while (!strcmp(mode, "cut") && access("go", F_OK)) usleep(1000);
        release(1);
    }
    MPI_Barrier(WORLD);
    return MPI_Finalize();
}
