/* Ordering, wildcards, probes and cancelling.
 * ranks: 1 2 4 */
#include "check.h"

/* Short and long messages take different protocols, and must not pass each other. */
static void order_across_sizes(void) {
    enum { MESSAGES = 40 };
    int sizes[] = {4, scaled(300 * KIB), 0, 5 * KIB, 40, scaled(70 * KIB)};
    char *out[MESSAGES], *in = filled(300 * KIB, 0);
    MPI_Request requests[MESSAGES];
    MPI_Status status;
    for (int i = 0; i < MESSAGES; i++)
        MPI_Isend(out[i] = filled(sizes[i % 6], i), sizes[i % 6], MPI_BYTE, next, i % 3, WORLD, &requests[i]);
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Recv(in, 300 * KIB, MPI_BYTE, i % 2 ? previous : MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        CHECK(status.MPI_TAG == i % 3 && count_of(&status, MPI_BYTE) == sizes[i % 6]);
        CHECK_FILLED(in, sizes[i % 6], i);
    }
    for (int i = 0; i < MESSAGES; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE), free(out[i]);
    free(in);
}

/* A message goes to the earliest receive that fits, however that one is spelt. */
static void posting_order(void) {
    enum { RECEIVES = 64 };
    int in[RECEIVES];
    MPI_Request requests[RECEIVES];
    for (int i = 0; i < RECEIVES; i++) {
        int kind = i * 7 / 3;
        MPI_Irecv(&in[i], 1, MPI_INT, kind & 1 ? MPI_ANY_SOURCE : previous, kind & 2 ? MPI_ANY_TAG : 5, WORLD, &requests[i]);
    }
    MPI_Barrier(WORLD);
    for (int i = 0; i < RECEIVES; i++) MPI_Send(&i, 1, MPI_INT, next, 5, WORLD);
    for (int i = 0; i < RECEIVES; i++) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        CHECK_EQ(in[i], i);
    }
}

static void many_senders(void) {
    int each = scaled(500), *seen = calloc(ranks, sizeof *seen), value;
    MPI_Status status;
    for (int i = 0; rank > 0 && i < each; i++) MPI_Send(&i, 1, MPI_INT, 0, rank, WORLD);
    for (int i = 0; rank == 0 && i < each * (ranks - 1); i++) {
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        CHECK(status.MPI_TAG == status.MPI_SOURCE && value == seen[status.MPI_SOURCE]++);
    }
    free(seen);
}

static void communicators_and_collectives_are_apart(void) {
    int *largest, found, in = -1, own;
    MPI_Request request;
    MPI_Status status;
    MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &largest, &found);
    MPI_Irecv(&in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    MPI_Sendrecv(&ranks, 1, MPI_INT, 0, 0, &own, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Bcast(&own, 1, MPI_INT, 0, WORLD);
    MPI_Send(&rank, 1, MPI_INT, next, *largest, WORLD);
    MPI_Wait(&request, &status);
    CHECK(in == previous && own == ranks && status.MPI_TAG == *largest);

    /* The standard forbids this order, but mpi4py's tests use it. */
    if (rank == 0) MPI_Iallreduce(&rank, &in, 1, MPI_INT, MPI_MAX, WORLD, &request);
    MPI_Barrier(WORLD);
    if (rank != 0) MPI_Iallreduce(&rank, &in, 1, MPI_INT, MPI_MAX, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(in, ranks - 1);
}

/* A matched probe takes its message out of every other receive's sight. */
static void matched_probes(int bytes) {
    char *out = filled(bytes, rank), *in = filled(bytes, 99);
    MPI_Request sends[2], request;
    MPI_Message first, second;
    MPI_Status status;
    int found = 0;
    MPI_Isend(out, bytes, MPI_BYTE, next, 1, WORLD, &sends[0]);
    MPI_Isend(out, bytes / 2, MPI_BYTE, next, 1, WORLD, &sends[1]);
    MPI_Mprobe(MPI_ANY_SOURCE, 1, WORLD, &first, &status);
    CHECK(status.MPI_SOURCE == previous && count_of(&status, MPI_BYTE) == bytes);
    while (!found) MPI_Improbe(previous, MPI_ANY_TAG, WORLD, &found, &second, &status);
    CHECK_EQ(count_of(&status, MPI_BYTE), bytes / 2);
    MPI_Iprobe(previous, 1, WORLD, &found, &status);
    CHECK(!found);
    MPI_Imrecv(in, bytes, MPI_BYTE, &second, &request);
    MPI_Wait(&request, &status);
    CHECK_EQ(count_of(&status, MPI_BYTE), bytes / 2);
    MPI_Mrecv(in, bytes, MPI_BYTE, &first, &status);
    CHECK(first == MPI_MESSAGE_NULL && second == MPI_MESSAGE_NULL && status.MPI_TAG == 1);
    CHECK_FILLED(in, bytes, previous);
    for (int i = 0; i < 2; i++) MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
    free(out), free(in);
    MPI_Barrier(WORLD);
}

static int cancel(MPI_Request *request) {
    MPI_Status status;
    int cancelled;
    MPI_Cancel(request);
    MPI_Wait(request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    return cancelled;
}

static void cancelling(void) {
    int in[2] = {-1, -1};
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++) MPI_Irecv(&in[i], 1, MPI_INT, previous, 3, WORLD, &requests[i]);
    CHECK(cancel(&requests[0]));
    MPI_Barrier(WORLD);
    MPI_Send(&rank, 1, MPI_INT, next, 3, WORLD);
    MPI_Sendrecv(NULL, 0, MPI_INT, next, 4, NULL, 0, MPI_INT, previous, 4, WORLD, MPI_STATUS_IGNORE);
    CHECK(!cancel(&requests[1]));
    CHECK(in[0] == -1 && in[1] == previous);

    int found, done;
    MPI_Issend(&rank, 1, MPI_INT, next, 5, WORLD, &requests[0]);
    CHECK(cancel(&requests[0]));
    MPI_Issend(&rank, 1, MPI_INT, rank, 5, WORLD, &requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, 5, WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(done && !found);
}

static void small_probes(void) { matched_probes(10); }
static void large_probes(void) { matched_probes(scaled(MIB)); }

int main(void) {
    void (*const cases[])(void) = {order_across_sizes, posting_order, many_senders, cancelling,
                                   communicators_and_collectives_are_apart, small_probes, large_probes};
    start();
    for (int i = 0; i < LENGTH(cases); i++) cases[i](), MPI_Barrier(WORLD);
    return finish();
}
