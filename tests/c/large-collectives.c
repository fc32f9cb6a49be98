/* Collectives past 2 GiB and past 2^31 elements.
 * ranks: 2
 * setups: first
 * large */
#include "check.h"

static const MPI_Count LARGE = ((MPI_Count)1 << 31) + 4099;

/* A prime, so no piece of a power of two can stand in for another. */
enum { PERIOD = 65521 };
static unsigned char tiles[3][PERIOD];

static void lay(unsigned char *bytes, MPI_Count count, const unsigned char *tile) {
    for (MPI_Count at = 0; at < count; at += PERIOD) memcpy(bytes + at, tile, count - at < PERIOD ? count - at : PERIOD);
}

static void check_laid(const unsigned char *bytes, MPI_Count count, const unsigned char *tile) {
    for (MPI_Count at = 0; at < count; at += PERIOD)
        if (memcmp(bytes + at, tile, count - at < PERIOD ? count - at : PERIOD)) FAIL("wrong bytes from %lld", (long long)at);
}

int main(void) {
    start();
    fill(tiles[0], PERIOD, 0), fill(tiles[1], PERIOD, 1);
    for (int at = 0; at < PERIOD; at++) tiles[2][at] = tiles[0][at] + tiles[1][at];
    unsigned char *bytes = malloc(LARGE + PERIOD);
    CHECK(bytes);

    lay(bytes, LARGE, tiles[rank]);
    MPI_Allreduce_c(MPI_IN_PLACE, bytes, LARGE, MPI_UINT8_T, MPI_SUM, WORLD);
    check_laid(bytes, LARGE, tiles[2]);

    if (rank == 1) lay(bytes, LARGE, tiles[1]);
    MPI_Bcast_c(bytes, LARGE, MPI_BYTE, 1, WORLD);
    check_laid(bytes, LARGE, tiles[1]);

    /* One block is that long, and the other starts that far in. */
    MPI_Count counts[2] = {LARGE, PERIOD};
    MPI_Aint places[2] = {0, LARGE};
    lay(bytes + places[rank], counts[rank], tiles[2 * rank]);
    MPI_Allgatherv_c(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, bytes, counts, places, MPI_BYTE, WORLD);
    for (int r = 0; r < 2; r++) check_laid(bytes + places[r], counts[r], tiles[2 * r]);

    /* Each count fits an int, and their product with the type's size does not. */
    int words = (1 << 27) + 1;
    lay(bytes + 8L * words * rank, 8L * words, tiles[!rank]);
    MPI_Gather(rank ? bytes + 8L * words : MPI_IN_PLACE, words, MPI_INT64_T, bytes, words, MPI_INT64_T, 0, WORLD);
    for (int r = 0; rank == 0 && r < 2; r++) check_laid(bytes + 8L * words * r, 8L * words, tiles[!r]);
    free(bytes);
    return finish();
}
