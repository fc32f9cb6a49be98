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
    enum { BATCH = 4096 };
    char *data = filled(bytes + 251, 1), *in = filled((size_t)BATCH * bytes, 99);
    MPI_Request *requests = malloc((messages + BATCH) * sizeof *requests);
    long before = peak_bytes(), grown = 0;
    if (rank == 0) {
        for (int i = 0; i <= messages; i++)
            MPI_Isend(data + i % 251, bytes, MPI_BYTE, 1, i == messages, WORLD, &requests[i]);
        for (int i = 0; i <= messages; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(in, bytes, MPI_BYTE, 0, 1, WORLD, MPI_STATUS_IGNORE);
        CHECK(!memcmp(in, data + messages % 251, bytes));
        grown = peak_bytes() - before;
        for (int first = 0, batch; first < messages; first += batch) {
            batch = messages - first < BATCH ? messages - first : BATCH;
            for (int i = 0; i < batch; i++) MPI_Irecv(in + i * bytes, bytes, MPI_BYTE, 0, 0, WORLD, &requests[i]);
            for (int i = 0; i < batch; i++) {
                MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
                CHECK(!memcmp(in + i * bytes, data + (first + i) % 251, bytes));
            }
        }
    }
    free(data), free(in), free(requests);
    return grown;
}

int main(void) {
    start();
    CHECK(last_first(scaled(100000), 2 * KIB) < 100 * MIB);
    last_first(scaled(1000000), 8);
    return finish();
}
