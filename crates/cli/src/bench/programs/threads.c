/* Two ranks with two threads each, under MPI_THREAD_MULTIPLE. Each thread has a communicator and buffers of its own. */
#define THREADS
#include "common.h"

#include <pthread.h>

enum { WINDOW = 64, ROUNDS = 64 };

/* What one thread works on. */
typedef struct {
    MPI_Comm comm;
    char *out, *in;
} Work;

static Work works[2];

static void echo(Work *work) {
    if (rank == 0) MPI_Send(work->out, size, MPI_BYTE, 1, 0, work->comm);
    MPI_Recv(work->in, size, MPI_BYTE, 1 - rank, 0, work->comm, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(work->in, size, MPI_BYTE, 0, 0, work->comm);
}

static void *echo_once(void *work) {
    echo(work);
    return NULL;
}

static void echo_on_main(void) { echo(&works[0]); }

/* Enough messages that the start of a thread does not count. */
static void *stream(void *argument) {
    Work *work = argument;
    MPI_Request requests[WINDOW];
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < WINDOW; i++) {
            if (rank == 0) MPI_Isend(work->out + i * size, size, MPI_BYTE, 1, 0, work->comm, &requests[i]);
            else MPI_Irecv(work->in + i * size, size, MPI_BYTE, 0, 0, work->comm, &requests[i]);
        }
        MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    }
    return NULL;
}

static pthread_t start_second(void *(*body)(void *)) {
    pthread_t thread;
    int error = pthread_create(&thread, NULL, body, &works[1]);
    if (error) fail("a thread", strerror(error));
    return thread;
}

static void stream_on_both(void) {
    pthread_t second = start_second(stream);
    stream(&works[0]);
    pthread_join(second, NULL);
}

static int run(void) {
    int level, streams = is("threads:stream");
    if (!streams && !is("threads:latency")) return 0;
    MPI_Query_thread(&level);
    if (level != MPI_THREAD_MULTIPLE) return skipped = "it does not give MPI_THREAD_MULTIPLE", 1;
    size_t bytes = (size_t)size * (streams ? WINDOW : 1);
    for (int i = 0; i < 2; i++) {
        MPI_Comm_dup(WORLD, &works[i].comm);
        works[i].out = filled(bytes, 1 + i), works[i].in = filled(bytes, 3);
    }
    if (streams) {
        measure(stream_on_both, 2 * ROUNDS * WINDOW);
    } else {
        pthread_join(start_second(echo_once), NULL);
        measure(echo_on_main, 2);
    }
    for (int i = 0; i < 2; i++) {
        if (rank == 1 || !streams) verify(works[i].in, bytes, 1 + i);
        MPI_Comm_free(&works[i].comm);
        free(works[i].out), free(works[i].in);
    }
    return 1;
}

int main(int argc, char **argv) { return run_cases(argc, argv, run); }
