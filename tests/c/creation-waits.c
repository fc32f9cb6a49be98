/* No rank leaves a call that makes a communicator or a window before all have entered it. MPI does not promise
 * that, but programs such as FEniCSx count on it.
 * ranks: 2 5
 * setups: plain */
#include "check.h"
#include <time.h>

enum Call {
    DUP, IDUP, CREATE, CREATE_WITHOUT_MOST, CREATE_GROUP, FROM_GROUP, SPLIT, CART, CART_SUB, GRAPH, ADJACENT, DISTRIBUTED,
    INTER, INTER_FROM_GROUPS, INTER_DUP, MERGE, WINDOW, CALLS
};
static MPI_Group everyone, first, own_half, other_half;
static MPI_Comm grid, half, inter;

/* All the test's ranks are on one kernel, and so have one such clock. */
static long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* Gives the time at which the call returned. */
static long long make(enum Call call) {
    int zeros[8] = {0}, one = 1;
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Request request;
    MPI_Win win = MPI_WIN_NULL;
    switch (call) {
    case DUP: MPI_Comm_dup(WORLD, &comm); break;
    case IDUP: MPI_Comm_idup(WORLD, &comm, &request), MPI_Wait(&request, MPI_STATUS_IGNORE); break;
    case CREATE: MPI_Comm_create(WORLD, everyone, &comm); break;
    case CREATE_WITHOUT_MOST: MPI_Comm_create(WORLD, first, &comm); break;
    case CREATE_GROUP: MPI_Comm_create_group(WORLD, everyone, 0, &comm); break;
    case FROM_GROUP: MPI_Comm_create_from_group(everyone, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm); break;
    case SPLIT: MPI_Comm_split(WORLD, rank, 0, &comm); break;
    case CART: MPI_Cart_create(WORLD, 1, &ranks, zeros, 0, &comm); break;
    case CART_SUB: MPI_Cart_sub(grid, zeros, &comm); break;
    case GRAPH: MPI_Graph_create(WORLD, ranks, zeros, zeros, 0, &comm); break;
    case ADJACENT:
        MPI_Dist_graph_create_adjacent(WORLD, 1, &previous, &one, 1, &next, &one, MPI_INFO_NULL, 0, &comm);
        break;
    case DISTRIBUTED: MPI_Dist_graph_create(WORLD, 1, &rank, &one, &next, &one, MPI_INFO_NULL, 0, &comm); break;
    case INTER: MPI_Intercomm_create(half, 0, WORLD, !(rank % 2), 0, &comm); break;
    case INTER_FROM_GROUPS:
        MPI_Intercomm_create_from_groups(own_half, 0, other_half, 0, "halves", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        break;
    case INTER_DUP: MPI_Comm_dup(inter, &comm); break;
    case MERGE: MPI_Intercomm_merge(inter, 0, &comm); break;
    default: MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    }
    long long left = now();
    if (comm != MPI_COMM_NULL) MPI_Comm_free(&comm);
    if (win != MPI_WIN_NULL) MPI_Win_free(&win);
    return left;
}

int main(void) {
    int zero = 0;
    start();
    MPI_Comm_group(WORLD, &everyone);
    MPI_Group_incl(everyone, 1, &zero, &first);
    MPI_Cart_create(WORLD, 1, &ranks, &zero, 0, &grid);
    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, !(rank % 2), 0, &inter);
    MPI_Comm_group(inter, &own_half);
    MPI_Comm_remote_group(inter, &other_half);
    for (enum Call call = 0; call < CALLS; call++) {
        for (int late = 0; late < ranks; late++) {
            if (rank == late) usleep(5000);
            long long entered = now(), left = make(call);
            MPI_Bcast(&entered, 1, MPI_LONG_LONG, late, WORLD);
            if (left < entered) FAIL("call %d returned before rank %d had made it", call, late);
        }
    }
    return finish();
}
