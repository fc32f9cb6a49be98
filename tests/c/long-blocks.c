/* Collectives whose blocks outgrow the cache, at odd addresses, while several peers copy for one rank.
 * ranks: 2 4
 * setups: plain */
#include "check.h"

enum { GUARD = 67 };

static unsigned char *guarded(size_t bytes) {
    unsigned char *memory = malloc(bytes + 2 * GUARD);
    CHECK(memory);
    fill(memory, GUARD, -1), fill(memory + GUARD + bytes, GUARD, -1);
    return memory + GUARD;
}

static void release(unsigned char *memory, size_t bytes) {
    CHECK_FILLED(memory - GUARD, GUARD, -1);
    CHECK_FILLED(memory + bytes, GUARD, -1);
    free(memory - GUARD);
}

int main(void) {
    start();
    size_t block = scaled(8 * MIB) / ranks + 37;
    unsigned char *own = guarded(block), *all = guarded(block * ranks);
    int root = ranks - 1;

    fill(own, block, rank);
    MPI_Gather(own, block, MPI_BYTE, all, block, MPI_BYTE, root, WORLD);
    for (int from = 0; rank == root && from < ranks; from++) CHECK_FILLED(all + from * block, block, from);

    memset(own, 0, block);
    MPI_Scatter(all, block, MPI_BYTE, own, block, MPI_BYTE, root, WORLD);
    CHECK_FILLED(own, block, rank);

    MPI_Request request;
    fill(own, block, ranks + rank);
    MPI_Iallgather(own, block, MPI_BYTE, all, block, MPI_BYTE, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int from = 0; from < ranks; from++) CHECK_FILLED(all + from * block, block, ranks + from);

    release(own, block), release(all, block * ranks);
    return finish();
}
