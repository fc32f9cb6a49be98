/* Timing and payload checks shared by the benchmark programs. Plain MPI: builds with any mpicc.
 * Each program prints one "ROW <name> <microseconds per step>" line per case; lower is better.
 * Arguments, if any, are substrings that select cases; RACE_SKIP=N leaves out the first N of those.
 * After timing, each case runs once more on fresh data, and that round is checked. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define KIB 1024
#define MIB (1024 * 1024)
enum { SAMPLES = 5 };
static const double SAMPLE_SECONDS = 0.02;

static int rank, ranks, filters, skipped;
static char **filter;
static char row[96];

static inline void start(int *argc, char ***argv) {
    MPI_Init(argc, argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    filters = *argc - 1;
    filter = *argv + 1;
    skipped = getenv("RACE_SKIP") ? atoi(getenv("RACE_SKIP")) : 0;
}

/* Names the current case, and says whether the command line selects it. */
static inline int begin(const char *name, long size) {
    if (size >= MIB) snprintf(row, sizeof row, "%s/%ldM", name, size / MIB);
    else if (size >= KIB) snprintf(row, sizeof row, "%s/%ldK", name, size / KIB);
    else snprintf(row, sizeof row, "%s/%ld", name, size);
    int selected = filters == 0;
    for (int i = 0; i < filters; i++) selected |= strstr(row, filter[i]) != NULL;
    return selected && skipped-- <= 0;
}

static inline void require(int holds) {
    if (holds) return;
    fprintf(stderr, "rank %d: wrong data in %s\n", rank, row);
    MPI_Abort(WORLD, 1);
}

static inline char pattern(size_t at, int seed) {
    uint64_t mixed = (at + ((uint64_t)seed << 40) + 1) * 0x9e3779b97f4a7c15u;
    return (char)((mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15u >> 56);
}

static inline void fill(char *buffer, size_t size, int seed) {
    for (size_t i = 0; i < size; i++) buffer[i] = pattern(i, seed);
}

static inline void verify(const char *buffer, size_t size, int seed) {
    for (size_t i = 0; i < size; i++) require(buffer[i] == pattern(i, seed));
}

static inline char *filled(size_t size, int seed) {
    void *buffer = NULL;
    require(posix_memalign(&buffer, 4096, size) == 0);
    fill(buffer, size, seed);
    return buffer;
}

static inline int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static inline void report(double *seconds, int count) {
    qsort(seconds, count, sizeof *seconds, ascending);
    if (rank == 0) printf("ROW %s %.6g\n", row, seconds[count / 2] * 1e6), fflush(stdout);
}

/* Seconds that the slowest rank takes for `steps` calls. */
static inline double timed(void (*step)(void), long steps) {
    MPI_Barrier(WORLD);
    double began = MPI_Wtime(), took, slowest;
    for (long i = 0; i < steps; i++) step();
    took = MPI_Wtime() - began;
    MPI_Allreduce(&took, &slowest, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return slowest;
}

/* Reports the median time of one step, divided by the operations in it. */
static inline void measure(void (*step)(void), int operations) {
    double seconds[SAMPLES], took = timed(step, 1);
    long steps = 1;
    if (took > 25 * SAMPLE_SECONDS) { /* too slow for more than one warm sample */
        took = timed(step, 1) / operations;
        report(&took, 1);
        return;
    }
    while (timed(step, steps) < SAMPLE_SECONDS) steps *= 2;
    for (int i = 0; i < SAMPLES; i++) seconds[i] = timed(step, steps) / steps / operations;
    report(seconds, SAMPLES);
}
