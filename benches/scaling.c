/* Usage: mpiexec -n 2 scaling CASE POWER
 * Does the case's least work times ten to the POWER, checks the data, and prints the amount and the seconds:
 * the median of three runs after a first. With no arguments, lists the cases. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
enum { MOST = 1000000, SLOTS = 1 << 20 };
/* MIXED: every other receive is for any source. */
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

/* Rank `first` posts all its operations before the other posts any. The receive for its signal is the oldest,
 * so that the signal searches no queue; a pair's envelopes stay in order, so it arrives last. */
static double match(int n, int how, int first) {
    MPI_Request signal;
    if (rank != first) MPI_Irecv(NULL, 0, MPI_BYTE, first, 1, aside, &signal);
    double began = meet();
    if (rank != first) MPI_Wait(&signal, MPI_STATUS_IGNORE);
    rank == 0 ? post_sends(n) : post_receives(n, how);
    if (rank == first) MPI_Send(NULL, 0, MPI_BYTE, 1 - first, 1, aside);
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
    {"posted, reversed, mixed sources", posted, REVERSED | MIXED, 1000},
    {"unexpected, in order", unexpected, 0, 1000},
    {"unexpected, any source and tag", unexpected, ANY_SOURCE | ANY_TAG, 1000},
    {"unexpected, reversed", unexpected, REVERSED, 1000},
    {"unexpected, reversed, mixed sources", unexpected, REVERSED | MIXED, 1000},
    {"communicators, in order", communicators, 0, 100},
    {"communicators, reversed", communicators, REVERSED, 100},
};

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    int count = sizeof CASES / sizeof *CASES, c = 0, size;
    if (argc == 1) {
        for (; c < count; c++) puts(CASES[c].name);
        return 0;
    }
    while (c < count && strcmp(CASES[c].name, argv[1])) c++;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    int power = argc == 3 ? atoi(argv[2]) : -1;
    if (size != 2 || c == count || power < 0 || power > 3)
        return fputs("usage: mpiexec -n 2 scaling CASE POWER, with a power from 0 to 3\n", stderr), 2;
    int n = CASES[c].least;
    while (power--) n *= 10;
    MPI_Comm_dup(WORLD, &aside);
    values = calloc(n, sizeof *values), requests = calloc(n, sizeof *requests), comms = calloc(n, sizeof *comms);
    double times[4];
    for (int run = 0; run < 4; run++) stamp += MOST, times[run] = CASES[c].run(n, CASES[c].how);
    qsort(times + 1, 3, sizeof *times, ascending);
    if (rank == 0) printf("%d %.9f\n", n, times[2]);
    return MPI_Finalize();
}
