/* Sums of floats of very different sizes have the bits of one fixed tree, whatever the call, the
 * vector's length, and the order in which the ranks arrive.
 * ranks: 3 4 5 6 7
 * setups: plain */
#include "forms.h"
#include <math.h>
#include <unistd.h>

static float term(int r, int at) {
    uint64_t mixed = ((uint64_t)r << 32 | (at % 1021 + 1)) * 0x9e3779b97f4a7c15u;
    mixed = (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15u;
    return ldexpf((int32_t)(mixed >> 32), (int)(mixed >> 20 & 15) - 30);
}

static float tree(int first, int count, int at) {
    int half = 1;
    while (2 * half < count) half *= 2;
    return count == 1 ? term(first, at) : tree(first, half, at) + tree(first + half, count - half, at);
}

static void check_sums(float *sums, int n, int count, int offset) {
    float expected[1021];
    for (int at = 0; at < LENGTH(expected); at++) expected[at] = tree(0, count, at);
    for (int at = 0; at < n; at++) CHECK(!memcmp(&sums[at], &expected[(offset + at) % 1021], sizeof(float)));
    memset(sums, 0, n * sizeof *sums);
    usleep(rand() % 300);
}

int main(void) {
    start();
    srand(rank + 1);
    int differing = 0;
    for (int at = 0; at < 100; at++) {
        float backwards = 0;
        for (int r = ranks - 1; r >= 0; r--) backwards += term(r, at);
        differing += backwards != tree(0, ranks, at);
    }
    CHECK(differing > 5);

    int sizes[] = {1, 7, 60, 1000, 4096, 4097, scaled(70001), scaled(300000)};
    float *terms = malloc(300000 * sizeof *terms), *sums = malloc(300000 * sizeof *sums);
    CHECK(terms && sums);
    for (int at = 0; at < 300000; at++) terms[at] = at < 1021 ? term(rank, at) : terms[at - 1021];
    for (int i = 0; i < LENGTH(sizes); i++) {
        int n = sizes[i], root = i % ranks;
        MPI_Allreduce(terms, sums, n, MPI_FLOAT, MPI_SUM, WORLD);
        check_sums(sums, n, ranks, 0);
        form = 1 + i % 2;
        RUN(Allreduce, Iallreduce, , terms, sums, n, MPI_FLOAT, MPI_SUM, WORLD);
        check_sums(sums, n, ranks, 0);
        form = i % FORMS;
        RUN(Reduce, Ireduce, , terms, sums, n, MPI_FLOAT, MPI_SUM, root, WORLD);
        check_sums(sums, rank == root ? n : 0, ranks, 0);
        RUN(Reduce_scatter_block, Ireduce_scatter_block, , terms, sums, n / ranks, MPI_FLOAT, MPI_SUM, WORLD);
        check_sums(sums, n / ranks, ranks, n / ranks * rank);
        RUN(Scan, Iscan, , terms, sums, n, MPI_FLOAT, MPI_SUM, WORLD);
        check_sums(sums, n, rank + 1, 0);
    }
    free(terms), free(sums);
    return finish();
}
