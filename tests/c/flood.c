/* Flow control: it never blocks progress, and it bounds the memory of unexpected messages.
 * setups: plain */
#include "check.h"

/* Rank 1 receives the last message first. By then neither rank's memory has grown by the payload. */
static void last_first(int messages, int bytes) {
    enum { BATCH = 4096, REQUEST = 256, SLACK = 16 * MIB };
    char *data = filled(bytes + 251, 1), *in = filled((size_t)BATCH * bytes, 99);
    MPI_Request *requests = malloc((messages + BATCH) * sizeof *requests);
    long bound = resident_bytes() + (long)messages * REQUEST + SLACK;
    if (rank == 0) {
        for (int i = 0; i <= messages; i++)
            MPI_Isend(data + i % 251, bytes, MPI_BYTE, 1, i == messages, WORLD, &requests[i]);
        MPI_Wait(&requests[messages], MPI_STATUS_IGNORE);
        CHECK_BELOW(resident_bytes(), bound);
        for (int i = 0; i < messages; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(in, bytes, MPI_BYTE, 0, 1, WORLD, MPI_STATUS_IGNORE);
        CHECK(!memcmp(in, data + messages % 251, bytes));
        CHECK_BELOW(resident_bytes(), bound);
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
}

int main(void) {
    start();
    warm_up();
    last_first(scaled(100000), 2 * KIB);
    last_first(scaled(1000000), 8);
    return finish();
}
