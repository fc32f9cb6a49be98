/* Every collective, in every form, in place and not, with ints that lie apart on some ranks only.
 * ranks: 1 2 5 */
#include "forms.h"

/* The current case: `n` ints in a block, received `step` ints apart as `type`. */
static int n, step, root, in_place, *out, *in, room;
static MPI_Datatype type, spaced;
static int counts[16], places[16];
static MPI_Count large_counts[16];
static MPI_Aint large_places[16];

/* Regular blocks, or blocks of different sizes in reverse order with gaps between. */
static void lay_out(int varying, int salt) {
    for (int r = 0; r < ranks; r++) {
        large_counts[r] = counts[r] = varying ? n * ((r + salt) % 3) / 2 : n;
        large_places[r] = places[r] = varying ? (ranks - 1 - r) * (n + 1) : r * n;
    }
}

static int *block(int r) { return in + places[r] * step; }

static void bcast(void) {
    if (rank == root) put(in, n, step, root, 0);
    RUN(Bcast, Ibcast, , in, n, type, root, WORLD);
    TAKE(in, n, step, value(root, 0, at));
}

static void gather(int varying) {
    lay_out(varying, 0);
    int own = in_place && rank == root;
    put(own ? block(rank) : out, counts[rank], own ? step : 1, rank, 0);
    void *send = own ? MPI_IN_PLACE : out, *recv = rank == root ? in : NULL;
    MPI_Datatype recv_type = rank == root ? type : MPI_DATATYPE_NULL;
    if (varying) RUN(Gatherv, Igatherv, , send, counts[rank], MPI_INT, recv, counts, places, recv_type, root, WORLD);
    else RUN(Gather, Igather, _c, send, n, MPI_INT, recv, n, recv_type, root, WORLD);
    for (int r = 0; rank == root && r < ranks; r++) TAKE(block(r), counts[r], step, value(r, 0, at));
}

static void scatter(int varying) {
    lay_out(varying, 1);
    for (int r = 0; r < ranks; r++) put(out + places[r], counts[r], 1, root, r);
    int own = in_place && rank == root;
    void *send = rank == root ? out : NULL, *recv = own ? MPI_IN_PLACE : in;
    if (varying)
        RUN(Scatterv, Iscatterv, _c, send, large_counts, large_places, MPI_INT, recv, counts[rank], type, root, WORLD);
    else RUN(Scatter, Iscatter, , send, n, MPI_INT, recv, n, type, root, WORLD);
    if (!own) TAKE(in, counts[rank], step, value(root, rank, at));
}

static void allgather(int varying) {
    lay_out(varying, 2);
    put(in_place ? block(rank) : out, counts[rank], in_place ? step : 1, rank, 0);
    void *send = in_place ? MPI_IN_PLACE : out;
    if (varying) RUN(Allgatherv, Iallgatherv, , send, counts[rank], MPI_INT, in, counts, places, type, WORLD);
    else RUN(Allgather, Iallgather, , send, n, MPI_INT, in, n, type, WORLD);
    for (int r = 0; r < ranks; r++) TAKE(block(r), counts[r], step, value(r, 0, at));
}

static void alltoall(int kind) {
    lay_out(kind > 0, rank);
    MPI_Datatype ints[16], types[16];
    int send_bytes[16], recv_bytes[16];
    for (int r = 0; r < ranks; r++) {
        put(in_place ? block(r) : out + places[r], counts[r], in_place ? step : 1, rank, r);
        ints[r] = MPI_INT, types[r] = type;
        send_bytes[r] = places[r] * sizeof(int), recv_bytes[r] = send_bytes[r] * step;
    }
    void *send = in_place ? MPI_IN_PLACE : out;
    if (kind == 0) RUN(Alltoall, Ialltoall, , send, n, MPI_INT, in, n, type, WORLD);
    if (kind == 1)
        RUN(Alltoallv, Ialltoallv, _c, send, large_counts, large_places, MPI_INT, in, large_counts, large_places, type, WORLD);
    if (kind == 2) RUN(Alltoallw, Ialltoallw, , send, counts, send_bytes, ints, in, counts, recv_bytes, types, WORLD);
    for (int r = 0; r < ranks; r++) TAKE(block(r), counts[r], step, value(r, rank, at));
}

/* Associative, and not commutative: the first rank's high half with the sum of the low halves. */
static int combine(int left, int right) { return (left & ~0xfff) | ((left + right) & 0xfff); }

static void combine_all(void *left, void *right, int *count, MPI_Datatype *given) {
    CHECK(*given == type);
    for (int at = 0; at < *count * step; at += step) ((int *)right)[at] = combine(((int *)left)[at], ((int *)right)[at]);
}

static MPI_Op op, ordered;

/* Int `at` of the reduction over the first `count` ranks. */
static int reduced(int count, int at) {
    int result = value(0, 0, at);
    for (int r = 1; r < count; r++) result = op == MPI_SUM ? result + value(r, 0, at) : combine(result, value(r, 0, at));
    return result;
}

static void *operand(int count, int own) {
    put(own ? in : out, count, step, rank, 0);
    return own ? MPI_IN_PLACE : out;
}

static void reductions(void) {
    RUN(Reduce, Ireduce, , operand(n, in_place && rank == root), rank == root ? in : NULL, n, type, op, root, WORLD);
    if (rank == root) TAKE(in, n, step, reduced(ranks, at));
    RUN(Allreduce, Iallreduce, _c, operand(n, in_place), in, n, type, op, WORLD);
    TAKE(in, n, step, reduced(ranks, at));
    RUN(Scan, Iscan, , operand(n, in_place), in, n, type, op, WORLD);
    TAKE(in, n, step, reduced(rank + 1, at));
    RUN(Exscan, Iexscan, , operand(n, in_place), in, n, type, op, WORLD);
    if (rank > 0 || in_place) TAKE(in, n, step, reduced(rank, at));
    for (int varying = 0; varying < 2; varying++) {
        lay_out(varying, 1);
        int before = 0, all = 0;
        for (int r = 0; r < ranks; r++) before += r < rank ? counts[r] : 0, all += counts[r];
        if (varying) RUN(Reduce_scatter, Ireduce_scatter, , operand(all, in_place), in, counts, type, op, WORLD);
        else RUN(Reduce_scatter_block, Ireduce_scatter_block, , operand(all, in_place), in, n, type, op, WORLD);
        TAKE(in, counts[rank], step, reduced(ranks, before + at));
        for (int at = 0; in_place && at < all; at++) in[at * step] = GAP;
    }
}

static void one_case(int number) {
    form = number % FORMS, in_place = number / FORMS % 2, root = number % ranks;
    step = 1 + ((number + rank) % 3 == 0), type = step == 1 ? MPI_INT : spaced;
    op = number / 2 % 2 ? ordered : MPI_SUM;
    room = 2 * ranks * (n + 1), out = gaps(room), in = gaps(room);
    if (form == BLOCKING) MPI_Barrier(WORLD);
    bcast();
    for (int varying = 0; varying < 2; varying++) gather(varying), scatter(varying), allgather(varying);
    for (int kind = 0; kind < 3; kind++) alltoall(kind);
    if (op == MPI_SUM) step = 1, type = MPI_INT;
    reductions();
    CHECK_GAPS(in, room);
    free(out), free(in);
}

/* Persistent collectives start in any order, and again and again; others overtake them meanwhile. */
static void persistence(void) {
    int mine, sums[2], between;
    MPI_Request requests[3];
    MPI_Allreduce_init(&mine, &sums[0], 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Scan_init(&mine, &sums[1], 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Barrier_init(WORLD, MPI_INFO_NULL, &requests[2]);
    for (mine = 0; mine < 6; mine++) {
        for (int i = 0; i < 3; i++) MPI_Start(&requests[(i + rank + mine) % 3]);
        MPI_Allreduce(&rank, &between, 1, MPI_INT, MPI_MAX, WORLD);
        for (int i = 0; i < 3; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        CHECK(sums[0] == mine * ranks && sums[1] == mine * (rank + 1) && between == ranks - 1);
    }
    for (int i = 0; i < 3; i++) MPI_Request_free(&requests[i]);
}

/* Pairs have padding, and ties go to the lowest index. */
static void locations(void) {
    enum { PAIRS = 3000 };
    static struct { double value; int index; } pairs[PAIRS], least[PAIRS];
    for (int at = 0; at < PAIRS; at++) pairs[at].value = rank < at % ranks, pairs[at].index = rank;
    MPI_Allreduce(pairs, least, PAIRS, MPI_DOUBLE_INT, MPI_MINLOC, WORLD);
    for (int at = 0; at < PAIRS; at++) CHECK(least[at].value == 0 && least[at].index == at % ranks);
    MPI_Reduce_local(pairs, least, PAIRS, MPI_DOUBLE_INT, MPI_MAXLOC);
    for (int at = 0; at < PAIRS; at++) CHECK_EQ(least[at].index, rank < at % ranks ? rank : at % ranks);
}

/* A non-blocking reduction outlives the handles of its operation and its communicator. */
static void freed_handles(void) {
    int mine = value(rank, 0, 0), all, commutes;
    MPI_Comm comm;
    MPI_Request request;
    MPI_Op_commutative(ordered, &commutes);
    CHECK(!commutes);
    step = 1, type = MPI_INT, op = ordered;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Iallreduce(&mine, &all, 1, MPI_INT, ordered, comm, &request);
    MPI_Op_free(&ordered);
    MPI_Comm_free(&comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(all, reduced(ranks, 0));
}

int main(void) {
    start();
    CHECK(ranks <= LENGTH(counts));
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    MPI_Op_create(combine_all, 0, &ordered);
    int sizes[] = {0, 3, 300, 5001}, number = 0;
    for (int size = 0; size < LENGTH(sizes); size++)
        for (int i = 0; i < 2 * FORMS; i++) n = sizes[size], one_case(number++);
    for (int i = 0; i < 2; i++) n = scaled(80000), one_case(number += 3);
    persistence();
    locations();
    freed_handles();
    MPI_Type_free(&spaced);
    return finish();
}
