/* Collective cases, for any number of ranks. Sizes are bytes per rank. */
#include "common.h"

static char *out, *in;
static int root;

static void barrier(void) { MPI_Barrier(WORLD); }
static void allreduce(void) { MPI_Allreduce(out, in, size / 8, MPI_DOUBLE, MPI_SUM, WORLD); }
static void reduce_scatter(void) { MPI_Reduce_scatter_block(out, in, size / 8, MPI_DOUBLE, MPI_SUM, WORLD); }
static void allgather(void) { MPI_Allgather(out, size, MPI_BYTE, in, size, MPI_BYTE, WORLD); }
static void alltoall(void) { MPI_Alltoall(out, size, MPI_BYTE, in, size, MPI_BYTE, WORLD); }

/* The root rotates, so that no rank can run ahead and turn latency into a pipeline. */
static int next_root(void) {
    int now = root;
    root = (root + 1) % ranks;
    return now;
}

static void bcast(void) { MPI_Bcast(out, size, MPI_BYTE, next_root(), WORLD); }
static void reduce(void) { MPI_Reduce(out, in, size / 8, MPI_DOUBLE, MPI_SUM, next_root(), WORLD); }
static void gather(void) { MPI_Gather(out, size, MPI_BYTE, in, size, MPI_BYTE, next_root(), WORLD); }
static void scatter(void) { MPI_Scatter(out, size, MPI_BYTE, in, size, MPI_BYTE, next_root(), WORLD); }
static void gather_to_first(void) { MPI_Gather(out, size, MPI_BYTE, in, size, MPI_BYTE, 0, WORLD); }

/* A scan has no root to rotate, so a barrier holds the first rank back. */
static void scan(void) {
    MPI_Scan(out, in, size / 8, MPI_DOUBLE, MPI_SUM, WORLD);
    MPI_Barrier(WORLD);
}

/* What rank `from` puts in its block for rank `to`. */
static int seed(int from, int to) { return (int)(100u + (unsigned)from * ranks + to); }

static void verify_blocks(int to) {
    for (int r = 0; r < ranks; r++) verify(in + (size_t)r * size, size, seed(r, to));
}

static void moving(void (*step)(void)) {
    size_t all = (size_t)size * ranks;
    int last = ranks - 1;
    out = filled(all, 0), in = filled(all, 1), root = 0;
    measure(step, 1);
    for (int r = 0; r < ranks; r++) fill(out + (size_t)r * size, size, seed(rank, r));
    root = last;
    step();
    if (step == bcast) verify(out, size, seed(last, 0));
    if (step == scatter) verify(in, size, seed(last, rank));
    if (step == allgather || (step == gather && rank == last)) verify_blocks(0);
    if (step == alltoall) verify_blocks(rank);
    free(out), free(in);
}

static void summing(void (*step)(void)) {
    size_t count = size / 8, terms = step == reduce_scatter ? count * ranks : count;
    out = filled(8 * terms, 0), in = filled(size, 1), root = 0;
    for (size_t i = 0; i < terms; i++) ((double *)out)[i] = 0.5;
    measure(step, 1);
    fill_terms(out, terms);
    root = ranks - 1;
    step();
    if (step != reduce || rank == ranks - 1)
        verify_sums(in, step == reduce_scatter ? count * rank : 0, count, step == scan ? rank + 1 : ranks);
    free(out), free(in);
}

static char *untouched_at_root(void) {
    char *memory = rank == 0 ? malloc((size_t)size * ranks) : NULL;
    if (rank == 0 && !memory) fail("a buffer", strerror(errno));
    return memory;
}

static int repeats(void) { return (size_t)size * ranks > 256 * MIB ? 1 : 3; }

/* One gather into memory that was never touched: no warm-up, no reuse. */
static void cold_gather(void) {
    double seconds[3];
    for (int i = 0; i < repeats(); i++) {
        out = filled(size, seed(rank, i)), in = untouched_at_root();
        seconds[i] = timed(gather_to_first, 1);
        if (rank == 0) verify_blocks(i);
        free(out), free(in);
    }
    report(seconds, repeats());
}

/* The same buffers again, with new bytes in them. */
static void warm_gather(void) {
    double seconds[3];
    out = filled(size, 0), in = untouched_at_root();
    gather_to_first();
    for (int i = 0; i < repeats(); i++) {
        fill(out, size, seed(rank, i));
        seconds[i] = timed(gather_to_first, 1);
        if (rank == 0) verify_blocks(i);
    }
    report(seconds, repeats());
    free(out), free(in);
}

static int run(void) {
    if (is("barrier")) measure(barrier, 1);
    else if (is("allreduce")) summing(allreduce);
    else if (is("reduce")) summing(reduce);
    else if (is("reduce-scatter")) summing(reduce_scatter);
    else if (is("scan")) summing(scan);
    else if (is("bcast")) moving(bcast);
    else if (is("gather")) moving(gather);
    else if (is("scatter")) moving(scatter);
    else if (is("allgather")) moving(allgather);
    else if (is("alltoall")) moving(alltoall);
    else if (is("gather-cold")) cold_gather();
    else if (is("gather-warm")) warm_gather();
    else return 0;
    return 1;
}

int main(int argc, char **argv) { return run_cases(argc, argv, run); }
