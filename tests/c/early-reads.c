/* A non-blocking collective reads a few values to send during the call that starts it. MPI does not promise that, but
 * FEniCSx passes MPI_Iexscan a variable that is gone before the wait.
 * ranks: 4 10
 * setups: plain */
#include "check.h"

enum { MAX_RANKS = 16 };
enum Call { EXSCAN, SCAN, ALLREDUCE, REDUCE, REDUCE_SCATTER, GATHER, ALLGATHER, ALLTOALL, SCATTER, CALLS };

static void begin(enum Call call, int *out, int *in, MPI_Request *request) {
    switch (call) {
    case EXSCAN: MPI_Iexscan(out, in, 1, MPI_INT, MPI_SUM, WORLD, request); break;
    case SCAN: MPI_Iscan(out, in, 1, MPI_INT, MPI_SUM, WORLD, request); break;
    case ALLREDUCE: MPI_Iallreduce(out, in, 1, MPI_INT, MPI_SUM, WORLD, request); break;
    case REDUCE: MPI_Ireduce(out, in, 1, MPI_INT, MPI_SUM, 0, WORLD, request); break;
    case REDUCE_SCATTER: MPI_Ireduce_scatter_block(out, in, 1, MPI_INT, MPI_SUM, WORLD, request); break;
    case GATHER: MPI_Igather(out, 1, MPI_INT, in, 1, MPI_INT, 0, WORLD, request); break;
    case ALLGATHER: MPI_Iallgather(out, 1, MPI_INT, in, 1, MPI_INT, WORLD, request); break;
    case ALLTOALL: MPI_Ialltoall(out, 1, MPI_INT, in, 1, MPI_INT, WORLD, request); break;
    default: MPI_Iscatter(out, 1, MPI_INT, in, 1, MPI_INT, 0, WORLD, request);
    }
}

int main(void) {
    start();
    CHECK(ranks <= MAX_RANKS);
    for (enum Call call = 0; call < CALLS; call++) {
        int out[MAX_RANKS], in[2][MAX_RANKS] = {{0}};
        /* The first time keeps to the standard, and gives the right result. */
        for (int is_spoilt = 0; is_spoilt < 2; is_spoilt++) {
            MPI_Request request;
            for (int at = 0; at < ranks; at++) out[at] = 100 * rank + at + 1;
            /* The ranks start in turn, so that none can finish in its first call. */
            if (rank > 0) MPI_Recv(NULL, 0, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
            begin(call, out, in[is_spoilt], &request);
            if (is_spoilt) memset(out, 0x55, sizeof out);
            if (next > 0) MPI_Send(NULL, 0, MPI_INT, next, 0, WORLD);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
        if (memcmp(in[0], in[1], sizeof in[0])) FAIL("call %d read its send buffer late", call);
    }
    return finish();
}
