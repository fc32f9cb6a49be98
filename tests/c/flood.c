/* Flow control: it never blocks progress, and it bounds the memory of unexpected messages.
 * setups: plain */
#include "check.h"
#include <sys/resource.h>

static long peak_bytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss * KIB;
}

/* Rank 1 receives the last message first. Gives how much its memory had grown by then. */
static long last_first(int messages, int bytes) {
    char *data = filled(bytes + 255, rank ? 99 : 1), *expected = filled(bytes + 255, 1);
    long before = peak_bytes(), grown = 0;
    if (rank == 0) {
        MPI_Request *requests = malloc(messages * sizeof *requests);
        for (int i = 0; i < messages; i++)
            MPI_Isend(data + i % 251, bytes, MPI_BYTE, 1, i == messages - 1, WORLD, &requests[i]);
        for (int i = 0; i < messages; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        free(requests);
    } else {
        for (int turn = 0; turn < messages; turn++) {
            int i = turn ? turn - 1 : messages - 1;
            MPI_Recv(data, bytes, MPI_BYTE, 0, !turn, WORLD, MPI_STATUS_IGNORE);
            CHECK(!memcmp(data, expected + i % 251, bytes));
            if (!turn) grown = peak_bytes() - before;
        }
    }
    free(data), free(expected);
    return grown;
}

int main(void) {
    start();
    CHECK(last_first(scaled(100000), 2 * KIB) < 100 * MIB);
    last_first(scaled(1000000), 8);
    return finish();
}
