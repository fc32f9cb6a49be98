/* Usage: mpiexec -n 2 scaling [WORD]
 * Times each case whose name holds WORD at four amounts of work, each ten times the last, in turns.
 * Prints the medians, and each step's ratio: the median of the turns' ratios. Checks all data. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
enum { STEPS = 4, TURNS = 7, MOST = 1000000, SLOTS = 1 << 20, LIMIT = 12 };
enum { REVERSED = 1, ANY_SOURCE = 2, ANY_TAG = 4, MIXED = 8, ALLOCATE = 16 };

static int rank;
static long *values, stamp;
static MPI_Request *requests;
static MPI_Comm *comms, aside;

static void check(long got, long wanted) {
    if (got == wanted) return;
    fprintf(stderr, "scaling: got %ld, not %ld\n", got, wanted);
    MPI_Abort(WORLD, 1);
}

/* Also says that everything sent before has arrived, since a pair's envelopes stay in order. */
static double meet(void) {
    MPI_Sendrecv(NULL, 0, MPI_BYTE, 1 - rank, 0, NULL, 0, MPI_BYTE, 1 - rank, 0, aside, MPI_STATUS_IGNORE);
    return MPI_Wtime();
}

static void post_sends(int n) {
    for (int i = 0; i < n; i++) {
        values[i] = stamp + i;
        MPI_Isend(&values[i], 1, MPI_LONG, 1, i, WORLD, &requests[i]);
    }
}

static void post_receives(int n, int how) {
    for (int i = 0; i < n; i++) {
        int tag = how & REVERSED ? n - 1 - i : i;
        int any_source = how & ANY_SOURCE || (how & MIXED && i % 2);
        MPI_Irecv(&values[tag], 1, MPI_LONG, any_source ? MPI_ANY_SOURCE : 0, how & ANY_TAG ? MPI_ANY_TAG : tag,
                  WORLD, &requests[i]);
    }
}

/* Rank `first` posts all its operations before the other posts any. */
static double match(int n, int how, int first) {
    double began = meet();
    if (rank != first) meet();
    rank == 0 ? post_sends(n) : post_receives(n, how);
    if (rank == first) meet();
    MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
    double took = meet() - began;
    for (int i = 0; i < n; i++) check(values[i], stamp + i);
    return took;
}

static double posted(int n, int how) { return match(n, how, 1); }
static double unexpected(int n, int how) { return match(n, how, 0); }

/* Never the same slot twice, and never neighbours in a row. */
static MPI_Aint slot(int i) { return (unsigned)i * 2654435761u % SLOTS; }

static double puts_scattered(int n, int how) {
    long *base = NULL;
    MPI_Win window;
    MPI_Aint bytes = SLOTS * sizeof(long);
    if (how & ALLOCATE) MPI_Win_allocate(bytes, sizeof(long), MPI_INFO_NULL, WORLD, &base, &window);
    else MPI_Win_create(base = malloc(bytes), bytes, sizeof(long), MPI_INFO_NULL, WORLD, &window);
    memset(base, 0xff, bytes);
    double took = 0;
    /* The first epoch maps the pages. */
    for (int epoch = 0; epoch < 2; epoch++) {
        stamp += MOST;
        for (int i = 0; i < n; i++) values[i] = stamp + i;
        MPI_Win_fence(0, window);
        double began = meet();
        for (int i = 0; rank == 0 && i < n; i++) MPI_Put(&values[i], 1, MPI_LONG, 1, slot(i), 1, MPI_LONG, window);
        MPI_Win_fence(0, window);
        took = MPI_Wtime() - began;
    }
    for (int i = 0; rank == 1 && i < n; i++) check(base[slot(i)], stamp + i);
    MPI_Win_free(&window);
    if (!(how & ALLOCATE)) free(base);
    return took;
}

/* All exist at once, and each carries a message. */
static double communicators(int n, int how) {
    double began = meet();
    for (int i = 0; i < n; i++) MPI_Comm_dup(WORLD, &comms[i]);
    for (int i = 0; i < n; i++) {
        int at = rank == 1 && how & REVERSED ? n - 1 - i : i;
        if (rank == 0) values[at] = stamp + at, MPI_Isend(&values[at], 1, MPI_LONG, 1, 0, comms[at], &requests[i]);
        else MPI_Irecv(&values[at], 1, MPI_LONG, 0, 0, comms[at], &requests[i]);
    }
    MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < n; i++) MPI_Comm_free(&comms[i]);
    double took = meet() - began;
    for (int i = 0; i < n; i++) check(values[i], stamp + i);
    return took;
}

static const struct {
    const char *name;
    double (*run)(int n, int how);
    int how, least;
} CASES[] = {
    {"puts, MPI_Win_create", puts_scattered, 0, 1000},
    {"puts, MPI_Win_allocate", puts_scattered, ALLOCATE, 1000},
    {"posted, in order", posted, 0, 1000},
    {"posted, any source and tag", posted, ANY_SOURCE | ANY_TAG, 1000},
    {"posted, reversed", posted, REVERSED, 1000},
    {"posted, reversed, half any source", posted, REVERSED | MIXED, 1000},
    {"unexpected, in order", unexpected, 0, 1000},
    {"unexpected, any source and tag", unexpected, ANY_SOURCE | ANY_TAG, 1000},
    {"unexpected, reversed", unexpected, REVERSED, 1000},
    {"unexpected, reversed, half any source", unexpected, REVERSED | MIXED, 1000},
    {"communicators, in order", communicators, 0, 100},
    {"communicators, reversed", communicators, REVERSED, 100},
};

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *turns) {
    qsort(turns, TURNS, sizeof *turns, ascending);
    return turns[TURNS / 2];
}

int main(int argc, char **argv) {
    int size, steps = 0, missed = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (size != 2) return fputs("usage: mpiexec -n 2 scaling [WORD]\n", stderr), 2;
    MPI_Comm_dup(WORLD, &aside);
    values = calloc(MOST, sizeof *values), requests = calloc(MOST, sizeof *requests);
    comms = calloc(MOST, sizeof *comms);
    if (rank == 0) printf("%-38s %5s %9s %16s %16s %16s\n", "milliseconds", "n", "n", "10 n", "100 n", "1000 n");
    for (size_t c = 0; c < sizeof CASES / sizeof *CASES; c++) {
        if (argc > 1 && !strstr(CASES[c].name, argv[1])) continue;
        double times[STEPS][TURNS], ratios[STEPS][TURNS];
        for (int turn = 0; turn < TURNS; turn++)
            for (int step = 0, n = CASES[c].least; step < STEPS; step++, n *= 10) {
                stamp += MOST;
                times[step][turn] = CASES[c].run(n, CASES[c].how);
                if (step) ratios[step][turn] = times[step][turn] / times[step - 1][turn];
            }
        if (rank != 0) continue;
        printf("%-38s %5d %9.3f", CASES[c].name, CASES[c].least, 1e3 * median(times[0]));
        for (int step = 1; step < STEPS; step++, steps++) {
            double ratio = median(ratios[step]);
            missed += ratio > LIMIT;
            printf(" %9.3f %4.1fx%c", 1e3 * median(times[step]), ratio, ratio > LIMIT ? '!' : ' ');
        }
        putchar('\n'), fflush(stdout);
    }
    if (rank == 0) printf("%d of %d steps took more than %d times as long (!)\n", missed, steps, LIMIT);
    return MPI_Finalize();
}
