/* Timing and payload checks shared by the benchmark programs. Plain MPI: builds with any mpicc.
 * Each argument is a case, as NAME/BYTES/MILLISECONDS, where the last is the least length of a sample.
 * A first argument of --turns=FIFO makes the job sleep before each sample, until each rank can read a byte there.
 * After timing, a case runs once more on fresh data, and that round is checked. The driver reads these lines:
 *   RANKS n         the job has started
 *   WAIT            the job sleeps until its next turn
 *   ROW case value  the case is measured and checked; microseconds a step, or bytes; lower is better. The sample of
 *                   each turn follows.
 *   SKIP case why   the case cannot run here
 *   WRONG rank      the data is not what was sent */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define KIB 1024
#define MIB (1024 * 1024)
enum { SAMPLES = 5 };
/* A step that takes longer than this gets one warm sample. */
static const double SLOW_SECONDS = 0.5;

static int rank, ranks, size;
static char name[64];
static double sample_seconds, result;
static const char *skipped;
static int turns = -1, sampled;
static double samples[SAMPLES];

static inline _Noreturn void fail(const char *what, const char *why) {
    fprintf(stderr, "rank %d: %s: %s\n", rank, what, why);
    MPI_Abort(WORLD, 1);
    exit(1);
}

static inline int is(const char *wanted) { return strcmp(name, wanted) == 0; }

/* Sleeps while the other MPIs' jobs run, if this one takes turns with them. */
static inline void take_turn(void) {
    char go;
    if (turns < 0) return;
    MPI_Barrier(WORLD);
    if (rank == 0) printf("WAIT\n"), fflush(stdout);
    if (TEMP_FAILURE_RETRY(read(turns, &go, 1)) != 1) fail("waiting for a turn", "the driver has gone");
}

static inline void print_row(const char *argument) {
    printf("ROW %s %.6g", argument, result);
    for (int i = 0; i < sampled && turns >= 0; i++) printf(" %.6g", samples[i] * 1e6);
    printf("\n");
}

/* Runs each case of the command line. `run` sets `result` or `skipped`, and returns 0 for a name that it lacks. */
static inline int run_cases(int argc, char **argv, int (*run)(void)) {
#ifdef THREADS
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &(int){0});
#else
    MPI_Init(&argc, &argv);
#endif
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    MPI_Barrier(WORLD);
    if (rank == 0) printf("RANKS %d\n", ranks), fflush(stdout);
    for (int i = 1; i < argc; i++) {
        int milliseconds;
        if (strncmp(argv[i], "--turns=", 8) == 0) {
            if ((turns = open(argv[i] + 8, O_RDONLY)) < 0) fail(argv[i], strerror(errno));
            continue;
        }
        if (sscanf(argv[i], "%63[^/]/%d/%d", name, &size, &milliseconds) != 3) fail(argv[i], "not a case");
        sample_seconds = milliseconds / 1e3, skipped = NULL, sampled = 0;
        take_turn();
        if (!run()) fail(argv[i], "no such case");
        MPI_Barrier(WORLD); /* every rank has checked its data */
        if (rank == 0 && skipped) printf("SKIP %s %s\n", argv[i], skipped);
        else if (rank == 0) print_row(argv[i]);
        fflush(stdout);
    }
    MPI_Finalize();
    return 0;
}

/* The exit status says it too, since some launchers drop the last output of a job that aborts. */
static inline void require(int holds) {
    if (holds) return;
    printf("WRONG %d\n", rank), fflush(stdout);
    MPI_Abort(WORLD, 86);
    exit(86);
}

static inline uint64_t pattern_word(size_t index, int seed) {
    uint64_t mixed = (index + ((uint64_t)seed << 32) + 1) * 0x9e3779b97f4a7c15u;
    mixed = (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15u;
    return mixed ^ mixed >> 32;
}

static inline void fill(char *buffer, size_t bytes, int seed) {
    size_t words = bytes / 8;
    uint64_t word;
    for (size_t i = 0; i < words; i++) word = pattern_word(i, seed), memcpy(buffer + 8 * i, &word, 8);
    word = pattern_word(words, seed), memcpy(buffer + 8 * words, &word, bytes % 8);
}

static inline void verify(const char *buffer, size_t bytes, int seed) {
    size_t words = bytes / 8;
    uint64_t word, wrong = 0;
    for (size_t i = 0; i < words; i++) memcpy(&word, buffer + 8 * i, 8), wrong |= word ^ pattern_word(i, seed);
    word = pattern_word(words, seed);
    require(!wrong && memcmp(buffer + 8 * words, &word, bytes % 8) == 0);
}

static inline char *filled(size_t bytes, int seed) {
    void *buffer = NULL;
    int error = posix_memalign(&buffer, 4096, bytes + 8);
    if (error) fail("a buffer", strerror(error));
    fill(buffer, bytes, seed);
    return buffer;
}

/* Numbers whose sums are exact in any order. */
static inline void fill_terms(char *buffer, size_t count) {
    for (size_t i = 0; i < count; i++) ((double *)buffer)[i] = (double)i + rank;
}

/* Checks sums of the terms from `first` on, over the lowest `summed` ranks. */
static inline void verify_sums(const char *buffer, size_t first, size_t count, int summed) {
    for (size_t i = 0; i < count; i++)
        require(((const double *)buffer)[i] == (double)(first + i) * summed + summed * (summed - 1.0) / 2);
}

static inline int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static inline void report(double *seconds, int count) {
    qsort(seconds, count, sizeof *seconds, ascending);
    result = seconds[count / 2] * 1e6;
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
    if (took > SLOW_SECONDS) {
        took = timed(step, 1) / operations;
        report(&took, 1);
        return;
    }
    while (timed(step, steps) < sample_seconds) steps *= 2;
    for (sampled = 0; sampled < SAMPLES; sampled++) {
        take_turn();
        /* The other jobs have had the caches. */
        if (turns >= 0) timed(step, (steps + 3) / 4);
        samples[sampled] = seconds[sampled] = timed(step, steps) / steps / operations;
    }
    report(seconds, SAMPLES);
}
