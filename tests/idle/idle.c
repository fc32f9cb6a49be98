/* No thread of a rank with an open window wakes often while it computes, polls in vain or waits. Even so its burst
 * leaves, its barrier ends and its window is served. */
#define _GNU_SOURCE
#include "../c/check.h"
#include <dirent.h>

enum { MAX_THREADS = 16, MAX_WAKES_A_SECOND = 8, BURST = 20, NEVER_SENT = 1 };
enum { SETTLING_US = 500000, WATCHING_US = 1500000 };

static MPI_Win window;
static volatile int flag;

/* How often each thread of a process has gone to sleep. Gives the number of threads. */
static int count_sleeps(int process, long *sleeps) {
    char text[320];
    snprintf(text, sizeof text, "/proc/%d/task", process);
    DIR *tasks = opendir(text);
    int count = 0;
    CHECK(tasks);
    for (struct dirent *task; (task = readdir(tasks));) {
        if (task->d_name[0] == '.') continue;
        snprintf(text, sizeof text, "/proc/%d/task/%s/status", process, task->d_name);
        FILE *status = fopen(text, "r");
        CHECK(status && count < MAX_THREADS);
        while (fgets(text, sizeof text, status))
            if (sscanf(text, "voluntary_ctxt_switches: %ld", &sleeps[count]) == 1) count++;
        fclose(status);
    }
    closedir(tasks);
    return count;
}

/* Passes a moment in the way that the program's argument names. */
static void pass(const char *pastime) {
    int found;
    for (double end = MPI_Wtime() + 1e-4; MPI_Wtime() < end;) continue;
    if (!strcmp(pastime, "polling")) MPI_Iprobe(MPI_ANY_SOURCE, NEVER_SENT, WORLD, &found, MPI_STATUS_IGNORE);
}

/* Rank 0 starts a burst and a barrier, and then passes the time until rank 1 writes to its window. */
static void be_watched(const char *pastime) {
    MPI_Request requests[BURST + 1];
    int process = getpid();
    for (int at = 0; at < BURST; at++) MPI_Isend(&process, 1, MPI_INT, 1, 0, WORLD, &requests[at]);
    MPI_Ibarrier(WORLD, &requests[BURST]);
    while (!flag && strcmp(pastime, "waiting")) pass(pastime);
    for (int at = 0; at <= BURST; at++) MPI_Wait(&requests[at], MPI_STATUS_IGNORE);
}

static void watch(void) {
    MPI_Request request;
    long before[MAX_THREADS], after[MAX_THREADS];
    int process, one = 1;
    for (int at = 0; at < BURST; at++) MPI_Recv(&process, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Ibarrier(WORLD, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    usleep(SETTLING_US);
    double began = MPI_Wtime();
    int threads = count_sleeps(process, before);
    usleep(WATCHING_US);
    CHECK(threads > 1 && count_sleeps(process, after) == threads);
    double seconds = MPI_Wtime() - began;
    for (int thread = 0; thread < threads; thread++) {
        printf("thread %d woke %ld times in %.1f s\n", thread, after[thread] - before[thread], seconds);
        CHECK(after[thread] - before[thread] <= MAX_WAKES_A_SECOND * seconds);
    }
    MPI_Put(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, window), MPI_Win_flush(0, window);
}

int main(int argc, char **argv) {
    CHECK_EQ(argc, 2);
    start();
    MPI_Win_create((void *)&flag, sizeof flag, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock_all(0, window);
    if (rank == 0) be_watched(argv[1]);
    else watch();
    MPI_Barrier(WORLD);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    return finish();
}
