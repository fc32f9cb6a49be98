/* Two-sided cases, for two ranks; "rate" is for any number. */
#include "common.h"

enum { WINDOW = 64, IN_FLIGHT = 16 * MIB, DEPTH = 8192, ROWS = 8192 };
static char *out, *in;
static int window, pairs;
static MPI_Datatype column;
static MPI_Request requests[DEPTH];

/* Echoes what arrived, so every hop moves lines that the sender has just written. */
static void ping_pong(void) {
    if (rank == 0) MPI_Send(out, size, MPI_BYTE, 1, 0, WORLD);
    MPI_Recv(in, size, MPI_BYTE, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(in, size, MPI_BYTE, 0, 0, WORLD);
}

/* Each rank of the lower half sends to its partner in the upper half. An odd rank out rests. */
static void stream(void) {
    if (rank >= 2 * pairs) return;
    int sends = rank < pairs, partner = sends ? rank + pairs : rank - pairs;
    for (int i = 0; i < window; i++) {
        size_t at = (size_t)i * size;
        if (sends) MPI_Isend(out + at, size, MPI_BYTE, partner, 0, WORLD, &requests[i]);
        else MPI_Irecv(in + at, size, MPI_BYTE, partner, 0, WORLD, &requests[i]);
    }
    MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
    if (sends) MPI_Recv(NULL, 0, MPI_BYTE, partner, 1, WORLD, MPI_STATUS_IGNORE);
    else MPI_Send(NULL, 0, MPI_BYTE, partner, 1, WORLD);
}

/* One MiB in blocking sends of `size` bytes. */
static void pieces(void) {
    for (int at = 0; at < MIB; at += size) {
        if (rank == 0) MPI_Send(out + at, size, MPI_BYTE, 1, 0, WORLD);
        else MPI_Recv(in + at, size, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(WORLD);
}

/* Messages arrive in the reverse of the order in which their receives were posted. */
static void deep_match(void) {
    for (int tag = 0; rank == 1 && tag < DEPTH; tag++)
        MPI_Irecv(in + 8 * tag, 8, MPI_BYTE, 0, tag, WORLD, &requests[tag]);
    MPI_Barrier(WORLD);
    for (int tag = DEPTH - 1; rank == 0 && tag >= 0; tag--)
        MPI_Send(out + 8 * tag, 8, MPI_BYTE, 1, tag, WORLD);
    if (rank == 1) MPI_Waitall(DEPTH, requests, MPI_STATUSES_IGNORE);
}

static void halo_column(void) {
    MPI_Sendrecv(out, 1, column, 1 - rank, 0, in, 1, column, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
}

static void one_way(void (*step)(void), size_t bytes, int operations) {
    out = filled(bytes, 1), in = filled(bytes, 2);
    measure(step, operations);
    fill(out, bytes, 3);
    step();
    if (rank >= pairs && rank < 2 * pairs) verify(in, bytes, 3);
    free(out), free(in);
}

static void latency(void) {
    in = out = filled(size, rank);
    measure(ping_pong, 2);
    fill(out, size, 3 + rank), in = filled(size, 2);
    ping_pong();
    verify(in, size, 3);
    free(out), free(in);
}

static void streams(void) {
    window = size > IN_FLIGHT ? 1 : size > IN_FLIGHT / WINDOW ? IN_FLIGHT / size : WINDOW;
    one_way(stream, (size_t)window * size, window * pairs);
}

static void columns(void) {
    MPI_Type_vector(ROWS, 1, 8, MPI_DOUBLE, &column);
    MPI_Type_commit(&column);
    out = filled(64 * ROWS, 1), in = filled(64 * ROWS, 2);
    measure(halo_column, 1);
    fill(out, 64 * ROWS, 3 + rank);
    halo_column();
    for (size_t i = 0; i < 8 * ROWS; i++) require(((uint64_t *)in)[i] == pattern_word(i, i % 8 ? 2 : 4 - rank));
    MPI_Type_free(&column);
    free(out), free(in);
}

static int run(void) {
    pairs = ranks / 2;
    if (is("latency")) latency();
    else if (is("stream") || is("rate")) streams();
    else if (is("send-1M-in")) one_way(pieces, MIB, 1);
    else if (is("match-depth") && size == DEPTH) one_way(deep_match, 8 * DEPTH, DEPTH);
    else if (is("column") && size == 8 * ROWS) columns();
    else return 0;
    return 1;
}

int main(int argc, char **argv) { return run_cases(argc, argv, run); }
