/* Send and receive buffers that overlap give what separate ones would.
 * ranks: 1 2 5 */
#include "check.h"

enum { GATHER, SCATTER, ALLGATHER, ALLTOALL, ALLTOALLV, NEIGHBORS, REDUCE, ALLREDUCE, SHARES, SCAN, EXSCAN, SENDRECV, CALLS };
enum { BLOCKING, IMMEDIATE, PERSISTENT, FORMS };
static MPI_Comm ring;

#define IN_FORM(blocking, immediate, ...) \
    (form == BLOCKING    ? MPI_##blocking(__VA_ARGS__) \
     : form == IMMEDIATE ? MPI_##immediate(__VA_ARGS__, &request) \
                         : MPI_##blocking##_init(__VA_ARGS__, MPI_INFO_NULL, &request))

/* A persistent call is only made, and the others are started. */
static MPI_Request begin(int call, int form, int *out, int *in, int n, MPI_Datatype t) {
    static int counts[64], places[64];
    MPI_Request request = MPI_REQUEST_NULL;
    int root = ranks / 2;
    for (int i = 0; i < ranks; i++) counts[i] = n, places[i] = (ranks - 1 - i) * n;
    switch (call) {
    case GATHER: IN_FORM(Gather, Igather, out, n, t, in, n, t, root, WORLD); break;
    case SCATTER: IN_FORM(Scatter, Iscatter, out, n, t, in, n, t, root, WORLD); break;
    case ALLGATHER: IN_FORM(Allgather, Iallgather, out, n, t, in, n, t, WORLD); break;
    case ALLTOALL: IN_FORM(Alltoall, Ialltoall, out, n, t, in, n, t, WORLD); break;
    case ALLTOALLV: IN_FORM(Alltoallv, Ialltoallv, out, counts, places, t, in, counts, places, t, WORLD); break;
    case NEIGHBORS: IN_FORM(Neighbor_alltoall, Ineighbor_alltoall, out, n, t, in, n, t, ring); break;
    case REDUCE: IN_FORM(Reduce, Ireduce, out, in, n, t, MPI_BXOR, root, WORLD); break;
    case ALLREDUCE: IN_FORM(Allreduce, Iallreduce, out, in, n, t, MPI_BXOR, WORLD); break;
    case SHARES: IN_FORM(Reduce_scatter_block, Ireduce_scatter_block, out, in, n, t, MPI_BXOR, WORLD); break;
    case SCAN: IN_FORM(Scan, Iscan, out, in, n, t, MPI_BXOR, WORLD); break;
    case EXSCAN: IN_FORM(Exscan, Iexscan, out, in, n, t, MPI_BXOR, WORLD); break;
    default:
        if (form == IMMEDIATE) MPI_Isendrecv(out, n, t, next, 0, in, n, t, previous, 0, WORLD, &request);
        else MPI_Sendrecv(out, n, t, next, 0, in, n, t, previous, 0, WORLD, MPI_STATUS_IGNORE);
    }
    return request;
}

/* The receive buffer starts `shift` integers after the send buffer. */
static void collective(int call, int form, int n, MPI_Datatype type, int shift) {
    size_t bytes = (2 * (ranks + 2) * n + 8) * sizeof(int);
    int *both = filled(bytes, rank), *out = filled(bytes, rank), *in = filled(bytes, rank);
    MPI_Request request = begin(call, BLOCKING, out + 1, in + 1 + shift, n, type);
    /* A persistent call reads what is there when it starts. */
    int is_late = form == PERSISTENT && call != SENDRECV;
    if (is_late) memset(both, 0, bytes);
    request = begin(call, form, both + 1, both + 1 + shift, n, type);
    if (is_late) fill(both, bytes, rank), MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (is_late) MPI_Request_free(&request);
    if (memcmp(both, in, bytes)) FAIL("call %d in form %d, of %d items shifted by %d, is wrong", call, form, n, shift);
    free(both), free(out), free(in);
}

static void local(MPI_Datatype spaced) {
    enum { N = 20000, BYTES = 4 * N * sizeof(int) };
    int *both = filled(BYTES, 1), *out = filled(BYTES, 1), *in = filled(BYTES, 1);
    for (int call = 0; call < 5; call++) {
        for (int apart = 0; apart < 2; apart++) {
            int *from = apart ? out : both, *to = (apart ? in : both) + 3, at = 0;
            MPI_Aint far = 0;
            fill(to - 3, BYTES, 1);
            if (call == 0) MPI_Reduce_local(from, to, N, MPI_INT, MPI_BXOR);
            if (call == 1) MPI_Pack(from, N, spaced, to + N, BYTES / 2, &at, WORLD);
            if (call == 2) MPI_Unpack(from, BYTES, &at, to, N, spaced, WORLD);
            if (call == 3) MPI_Pack_external("external32", from, N, MPI_INT, to, BYTES / 2, &far);
            if (call == 4) MPI_Unpack_external("external32", from, BYTES, &far, to, N, spaced);
        }
        if (memcmp(both, in, BYTES)) FAIL("local call %d is wrong", call);
    }
    free(both), free(out), free(in);
}

/* One buffer holds the operand, and gets the old values. */
static void fetching(int n) {
    int *base, *data = calloc(n, sizeof(int));
    MPI_Win win;
    MPI_Win_allocate(n * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &base, &win);
    for (int i = 0; i < n; i++) base[i] = i, data[i] = 7 * i + 1;
    MPI_Win_fence(0, win);
    MPI_Get_accumulate(data, n, MPI_INT, data, n, MPI_INT, next, 0, n, MPI_INT, MPI_SUM, win);
    MPI_Win_fence(0, win);
    for (int i = 0; i < n; i++) CHECK(data[i] == i && base[i] == 8 * i + 1);
    MPI_Win_free(&win), free(data);
}

int main(void) {
    MPI_Datatype spaced;
    start();
    CHECK(ranks <= 64);
    MPI_Cart_create(WORLD, 1, &ranks, (int[]){1}, 0, &ring);
    /* Shifted by one, two such buffers fill each other's gaps. */
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced), MPI_Type_commit(&spaced);
    for (int call = 0; call < CALLS; call++)
        for (int form = 0; form < FORMS; form++)
            for (int shift = -1; shift <= 2; shift++) {
                collective(call, form, 3, shift % 2 ? MPI_INT : spaced, shift);
                if (form == BLOCKING || shift == 0) collective(call, form, scaled(20000), shift > 0 ? spaced : MPI_INT, shift);
            }
    local(spaced);
    fetching(1), fetching(5000);
    return finish();
}
