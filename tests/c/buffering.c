/* Programs that count on many small sends being buffered, as every other MPI does for them.
 * ranks: 2 4
 * setups: plain */
#include "check.h"

enum { LONGEST = 6000 };
enum Wait { BARRIER, PROBES, OTHER_TRAFFIC, WAYS };
static char out[LONGEST + 251], in[LONGEST];

static void send_all(int messages, int bytes, int to) {
    for (int i = 0; i < messages; i++) MPI_Send(out + i % 251, bytes, MPI_BYTE, to, i % 5, WORLD);
}

static void receive_all(int messages, int bytes, int from) {
    for (int i = 0; i < messages; i++) {
        MPI_Status status;
        MPI_Recv(in, LONGEST, MPI_BYTE, from, MPI_ANY_TAG, WORLD, &status);
        CHECK(status.MPI_TAG == i % 5 && count_of(&status, MPI_BYTE) == bytes && !memcmp(in, out + i % 251, bytes));
    }
}

/* Rank 0 receives nothing until the last rank has sent everything. */
static void before(enum Wait wait, int messages, int bytes) {
    int last = ranks - 1, is_over = 0;
    if (rank == last) send_all(messages, bytes, 0);
    if (wait != BARRIER && rank == last) MPI_Send(NULL, 0, MPI_BYTE, 0, 9, WORLD);
    while (wait != BARRIER && rank == 0 && !is_over) {
        MPI_Iprobe(last, 9, WORLD, &is_over, MPI_STATUS_IGNORE);
        if (wait == OTHER_TRAFFIC) MPI_Sendrecv(out, 1, MPI_BYTE, 0, 0, in, 1, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    if (is_over) MPI_Recv(NULL, 0, MPI_BYTE, last, 9, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    if (rank == 0) receive_all(messages, bytes, last);
}

/* Sends that have left without credit finish too, and their bytes are right whenever they are received. */
static void waited_for(int messages, int bytes) {
    MPI_Request *requests = malloc(messages * sizeof *requests);
    for (int i = 0; i < messages; i++) MPI_Isend(out + i % 251, bytes, MPI_BYTE, next, i % 5, WORLD, &requests[i]);
    if (rank % 2 == 0) MPI_Waitall(messages, requests, MPI_STATUSES_IGNORE);
    for (int looks = 0, flag; looks < 2000; looks++) MPI_Iprobe(previous, 9, WORLD, &flag, MPI_STATUS_IGNORE);
    receive_all(messages, bytes, previous);
    MPI_Waitall(messages, requests, MPI_STATUSES_IGNORE);
    free(requests);
}

/* A synchronous send is never buffered. */
static void synchronous(void) {
    MPI_Request request;
    int is_done, messages = scaled(50000);
    MPI_Issend(NULL, 0, MPI_BYTE, next, 9, WORLD, &request);
    send_all(messages, 8, next);
    MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    CHECK(!is_done);
    MPI_Barrier(WORLD);
    MPI_Recv(NULL, 0, MPI_BYTE, previous, 9, WORLD, MPI_STATUS_IGNORE);
    receive_all(messages, 8, previous);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(void) {
    start();
    fill(out, sizeof out, 1);
    for (enum Wait wait = 0; wait < WAYS; wait++) before(wait, scaled(200000), 8 * wait);
    before(BARRIER, scaled(4000), LONGEST);
    for (int offset = 0; offset < 2; offset++) {
        send_all(scaled(20000), 500, (rank + offset) % ranks);
        receive_all(scaled(20000), 500, (rank + ranks - offset) % ranks);
    }
    waited_for(scaled(50000), 40), waited_for(scaled(4000), LONGEST);
    synchronous();
    return finish();
}
