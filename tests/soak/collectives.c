/* Collectives, in all three forms. Each rank gives noise that all know, so each can work out its result. */
#include "soak.h"
#include <unistd.h>

enum { BARRIER, BCAST, REDUCE, ALLREDUCE, SCAN, EXSCAN, REDUCE_SCATTER, GATHER, SCATTER, ALLGATHER, ALLTOALL, KINDS };

#define WORD MPI_UINT64_T
#define CALL(name, immediate, ...) \
    (doing(#name), \
     is_blocking      ? MPI_##name(__VA_ARGS__, team.comm) \
     : !is_persistent ? MPI_##immediate(__VA_ARGS__, team.comm, &c->request) \
                      : (MPI_##name##_init(__VA_ARGS__, team.comm, MPI_INFO_NULL, &c->request), MPI_Start(&c->request)))

static void reduction(Collective *c, Team team, int kind, bool is_blocking, bool is_persistent) {
    int root = shared(team.size), which = shared(3), parts = kind == REDUCE_SCATTER ? team.size : 1;
    int count = shared_size(MOST_BYTES / parts) / 8, first = kind == REDUCE_SCATTER ? team.rank * count : 0;
    size_t name = shared(1 << 16);
    bool has_result = kind != REDUCE || team.rank == root;
    bool is_in_place = shared(2) && has_result && kind != REDUCE_SCATTER;
    MPI_Op op = which == 0 ? MPI_SUM : which == 1 ? MPI_BXOR : MPI_MAX;
    uint64_t *want = c->expected = calloc(count + 1, 8);
    for (int rank = 0; rank < (kind == SCAN ? team.rank + 1 : kind == EXSCAN ? team.rank : team.size); rank++) {
        const uint64_t *x = (const uint64_t *)noise(name + rank) + first;
        for (int i = 0; i < count; i++)
            want[i] = which == 0 ? want[i] + x[i] : which == 1 ? want[i] ^ x[i] : want[i] > x[i] ? want[i] : x[i];
    }
    c->given = noise(name + team.rank);
    c->in = new_buffer(is_in_place ? 0 : 8 * count * parts, c->given, true);
    c->out = new_buffer(has_result ? 8 * count : 0, is_in_place ? c->given : NULL, true);
    c->is_checked = kind != EXSCAN || team.rank > 0;
    void *in = is_in_place ? MPI_IN_PLACE : c->in.start, *out = c->out.start;
    if (kind == REDUCE) CALL(Reduce, Ireduce, in, out, count, WORD, op, root);
    if (kind == ALLREDUCE) CALL(Allreduce, Iallreduce, in, out, count, WORD, op);
    if (kind == SCAN) CALL(Scan, Iscan, in, out, count, WORD, op);
    if (kind == EXSCAN) CALL(Exscan, Iexscan, in, out, count, WORD, op);
    if (kind == REDUCE_SCATTER) CALL(Reduce_scatter_block, Ireduce_scatter_block, in, out, count, WORD, op);
}

/* The collectives that only move bytes, as a table of how many go from each rank to each. */
static void movement(Collective *c, Team team, int kind, bool is_blocking, bool is_persistent) {
    int root = shared(team.size), me = team.rank, table[MOST_RANKS][MOST_RANKS];
    int each = shared_size(MOST_BYTES / (kind == BCAST ? 1 : team.size));
    bool varies = shared(2) && kind != BCAST, is_dealt = kind == SCATTER || kind == ALLTOALL;
    size_t name = shared(1 << 16), sent = 0, received = 0;
    for (int from = 0; from < team.size; from++)
        for (int to = 0; to < team.size; to++) {
            table[from][to] = !varies ? each : !is_dealt && to > 0 ? table[from][0] : (int)shared(each + 1);
            if ((kind == BCAST || kind == SCATTER) && from != root) table[from][to] = 0;
        }
    c->expected = malloc(team.size * each + 1);
    for (int rank = 0; rank < team.size; rank++) {
        int len = kind == GATHER && me != root ? 0 : table[rank][me], skipped = 0;
        for (int to = 0; is_dealt && to < me; to++) skipped += table[rank][to];
        memcpy((char *)c->expected + received, (const char *)noise(name + rank) + skipped, len);
        c->counts[0][rank] = table[me][rank], c->places[0][rank] = sent, sent += table[me][rank];
        c->counts[1][rank] = len, c->places[1][rank] = received, received += len;
    }
    c->given = noise(name + me);
    Buffer in = c->in = new_buffer(kind == BCAST ? 0 : is_dealt ? (int)sent : table[me][0], c->given, is_dealt);
    Buffer out = c->out = new_buffer(received, kind == BCAST && me == root ? c->given : NULL, kind != BCAST && kind != SCATTER);
#define WHOLE(b) b.start, b.count, b.type
#define EVEN(b) b.start, each, MPI_BYTE
#define LISTED(b, side) b.start, c->counts[side], c->places[side], MPI_BYTE
    if (kind == BCAST) CALL(Bcast, Ibcast, WHOLE(out), root);
    if (kind == GATHER && !varies) CALL(Gather, Igather, WHOLE(in), EVEN(out), root);
    if (kind == GATHER && varies) CALL(Gatherv, Igatherv, WHOLE(in), LISTED(out, 1), root);
    if (kind == SCATTER && !varies) CALL(Scatter, Iscatter, EVEN(in), WHOLE(out), root);
    if (kind == SCATTER && varies) CALL(Scatterv, Iscatterv, LISTED(in, 0), WHOLE(out), root);
    if (kind == ALLGATHER && !varies) CALL(Allgather, Iallgather, WHOLE(in), EVEN(out));
    if (kind == ALLGATHER && varies) CALL(Allgatherv, Iallgatherv, WHOLE(in), LISTED(out, 1));
    if (kind == ALLTOALL && !varies) CALL(Alltoall, Ialltoall, EVEN(in), EVEN(out));
    if (kind == ALLTOALL && varies) CALL(Alltoallv, Ialltoallv, LISTED(in, 0), LISTED(out, 1));
}

void start_collective(Collective *c, Team team, bool is_blocking) {
    int kind = shared(KINDS);
    bool is_persistent = !shared(3);
    *c = (Collective){.request = MPI_REQUEST_NULL, .is_checked = true};
    if (kind == BARRIER) {
        doing("Barrier");
        c->in = new_buffer(0, NULL, true), c->out = new_buffer(0, NULL, true);
        is_blocking ? MPI_Barrier(team.comm) : MPI_Ibarrier(team.comm, &c->request);
    } else {
        (kind >= REDUCE && kind <= REDUCE_SCATTER ? reduction : movement)(c, team, kind, is_blocking, is_persistent);
    }
}

void end_collective(Collective *c) {
    if (c->request != MPI_REQUEST_NULL) doing("the end of a non-blocking collective");
    /* The helper thread takes the collective over, and has to hand it back. */
    if (c->request != MPI_REQUEST_NULL && !own(8)) usleep(own(2500));
    MPI_Wait(&c->request, MPI_STATUS_IGNORE);
    if (c->request != MPI_REQUEST_NULL) MPI_Request_free(&c->request);
    end_buffer(&c->in, c->given, c->in.len);
    end_buffer(&c->out, c->is_checked ? c->expected : c->out.start, c->out.len);
    free(c->expected);
}
