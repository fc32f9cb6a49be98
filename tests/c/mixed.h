/* Traffic that takes every protocol, and checks every byte: for tests of what goes on around it. */
#ifndef MIXED_H
#define MIXED_H

#include "check.h"

/* Called while transfers are under way. */
static void (*meanwhile)(void);

static inline void mixed_messages(int largest, int seed) {
    int sizes[] = {8, 5000, largest / 16, largest};
    enum { COUNT = LENGTH(sizes) };
    char *out[COUNT], *in[COUNT];
    MPI_Request requests[2 * COUNT];
    for (int i = 0; i < COUNT; i++) out[i] = filled(sizes[i], seed + rank + i), in[i] = filled(sizes[i], seed - 1);
    for (int i = 0; i < COUNT; i++) {
        MPI_Irecv(in[i], sizes[i], MPI_BYTE, MPI_ANY_SOURCE, i, WORLD, &requests[i]);
        MPI_Isend(out[i], sizes[i], MPI_BYTE, next, i, WORLD, &requests[COUNT + i]);
    }
    if (meanwhile) meanwhile();
    for (int i = 0; i < 2 * COUNT; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    for (int i = 0; i < COUNT; i++) {
        CHECK_FILLED(in[i], sizes[i], seed + previous + i);
        free(out[i]), free(in[i]);
    }
}

static inline void mixed_collectives(int bytes, int seed) {
    int root = seed % ranks, sum, out[ranks], in[ranks];
    char *data = filled(bytes, seed + (rank != root));
    MPI_Bcast(data, bytes, MPI_BYTE, root, WORLD);
    CHECK_FILLED(data, bytes, seed);
    MPI_Allreduce(&seed, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK_EQ(sum, seed * ranks);
    for (int r = 0; r < ranks; r++) out[r] = seed + rank * ranks + r;
    MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, WORLD);
    for (int r = 0; r < ranks; r++) CHECK_EQ(in[r], seed + r * ranks + rank);
    free(data);
}

/* Puts into the next rank's window, and gets that back. */
static inline void mixed_window(int bytes, int seed, int allocated) {
    char *own = filled(bytes, seed - 1), *base = own, *out = filled(bytes, seed + rank), *back = filled(bytes, seed - 1);
    MPI_Win win;
    if (allocated) MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, WORLD, &base, &win);
    else MPI_Win_create(base, bytes, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
    MPI_Put(out, bytes, MPI_BYTE, next, 0, bytes, MPI_BYTE, win);
    if (meanwhile) meanwhile();
    MPI_Win_flush(next, win);
    MPI_Get(back, bytes, MPI_BYTE, next, 0, bytes, MPI_BYTE, win);
    MPI_Win_unlock(next, win);
    CHECK_FILLED(back, bytes, seed + rank);
    MPI_Win_fence(0, win);
    CHECK_FILLED(base, bytes, seed + previous);
    MPI_Win_free(&win);
    free(own), free(out), free(back);
}

static inline void mixed(int largest, int seed) {
    mixed_messages(largest, seed);
    mixed_collectives(largest / 4, seed);
    mixed_window(largest / 2, seed, 0);
    mixed_window(largest / 2, seed, 1);
}

#endif
