/* Grids and graphs, and the collectives among their neighbours.
 * ranks: 1 2 6
 * setups: plain */
#include "forms.h"

static void check_kind(MPI_Comm comm, int expected) {
    int kind;
    MPI_Topo_test(comm, &kind);
    CHECK_EQ(kind, expected);
}

/* Block `i` comes from `sources[i]`, which sent it as its block `slots[i]`. */
static void exchange(MPI_Comm comm, int degree, const int *sources, const int *slots) {
    enum { N = 5, MOST = 8 };
    int out[MOST * N], *in = gaps(MOST * N), counts[MOST], places[MOST];
    MPI_Aint bytes[MOST];
    MPI_Datatype types[MOST];
    for (int i = 0; i < MOST; i++) {
        put(out + i * N, N, 1, rank, i);
        counts[i] = N, places[i] = i * N, bytes[i] = places[i] * sizeof(int), types[i] = MPI_INT;
    }
    for (int call = 0; call < 5 * FORMS; call++) {
        int kind = call / FORMS;
        form = call % FORMS;
        if (kind == 0) RUN(Neighbor_allgather, Ineighbor_allgather, , out, N, MPI_INT, in, N, MPI_INT, comm);
        if (kind == 1) RUN(Neighbor_allgatherv, Ineighbor_allgatherv, , out, N, MPI_INT, in, counts, places, MPI_INT, comm);
        if (kind == 2) RUN(Neighbor_alltoall, Ineighbor_alltoall, _c, out, N, MPI_INT, in, N, MPI_INT, comm);
        if (kind == 3)
            RUN(Neighbor_alltoallv, Ineighbor_alltoallv, , out, counts, places, MPI_INT, in, counts, places, MPI_INT, comm);
        if (kind == 4)
            RUN(Neighbor_alltoallw, Ineighbor_alltoallw, , out, counts, bytes, types, in, counts, bytes, types, comm);
        for (int i = 0; i < degree; i++)
            if (sources[i] != MPI_PROC_NULL) TAKE(in + i * N, N, 1, value(sources[i], kind < 2 ? 0 : slots[i], at));
        CHECK_GAPS(in, MOST * N);
    }
    free(in);
}

/* Periodic dimensions of 1 and 2 have one rank as both neighbours. */
static void grids(int wraps) {
    int dims[3] = {0, 0, 1}, periods[3] = {wraps, 1, 1}, got[3][3], sources[6], slots[6], count, found;
    MPI_Comm original, grid, line;
    MPI_Dims_create(ranks, 3, dims);
    CHECK(dims[0] * dims[1] == ranks && dims[1] == (ranks >= 6 ? 2 : 1));
    MPI_Cart_create(WORLD, 3, dims, periods, 0, &original);
    MPI_Comm_dup(original, &grid);
    MPI_Comm_free(&original);
    check_kind(grid, MPI_CART);
    MPI_Cartdim_get(grid, &count);
    MPI_Cart_get(grid, 3, got[0], got[1], got[2]);
    CHECK(count == 3 && !memcmp(got[0], dims, sizeof dims) && !memcmp(got[1], periods, sizeof periods));
    int row = got[2][0], column = got[2][1], wrapped[3] = {row, column - 3 * dims[1], 4};
    CHECK(row == rank / dims[1] && column == rank % dims[1]);
    MPI_Cart_rank(grid, wrapped, &found);
    CHECK_EQ(found, rank);
    for (int i = 0; i < 6; i++) slots[i] = i ^ 1;
    for (int d = 0; d < 3; d++) MPI_Cart_shift(grid, d, 1, &sources[2 * d], &sources[2 * d + 1]);
    CHECK_EQ(sources[0], row > 0 || wraps ? (rank + ranks - dims[1]) % ranks : MPI_PROC_NULL);
    CHECK_EQ(sources[3], rank - column + (column + 1) % dims[1]);
    exchange(grid, 6, sources, slots);

    for (int keep = 0; keep < 2; keep++) {
        int kept[3] = {keep, 0, 0}, members[8];
        MPI_Cart_sub(grid, kept, &line);
        MPI_Cartdim_get(line, &count);
        CHECK_EQ(count, keep);
        MPI_Allgather(&rank, 1, MPI_INT, members, 1, MPI_INT, line);
        for (int r = 0; r < (keep ? dims[0] : 1); r++) CHECK_EQ(members[r], keep ? r * dims[1] + column : rank);
        MPI_Comm_free(&line);
    }
    MPI_Comm_free(&grid);

    MPI_Cart_create(WORLD, 1, &dims[2], periods, 0, &grid);
    MPI_Cart_map(WORLD, 1, &dims[2], periods, &found);
    CHECK((grid == MPI_COMM_NULL) == (rank > 0) && found == (rank ? MPI_UNDEFINED : 0));
    if (rank == 0) MPI_Comm_free(&grid);
}

/* A ring in which each rank lists itself, and then the next and the previous rank. */
static void graphs(void) {
    int ends[8], edges[24], got_ends[8], got_edges[24], nodes, count;
    for (int r = 0; r < ranks; r++)
        ends[r] = 3 * r + 3, edges[3 * r] = r, edges[3 * r + 1] = (r + 1) % ranks, edges[3 * r + 2] = (r + ranks - 1) % ranks;
    MPI_Comm graph;
    MPI_Graph_create(WORLD, ranks, ends, edges, 0, &graph);
    check_kind(graph, MPI_GRAPH);
    MPI_Graphdims_get(graph, &nodes, &count);
    MPI_Graph_get(graph, 8, 24, got_ends, got_edges);
    CHECK(nodes == ranks && count == 3 * ranks);
    CHECK(!memcmp(ends, got_ends, nodes * sizeof(int)) && !memcmp(edges, got_edges, count * sizeof(int)));
    MPI_Graph_neighbors_count(graph, next, &count);
    MPI_Graph_neighbors(graph, next, count, got_edges);
    CHECK(count == 3 && got_edges[0] == next && got_edges[2] == rank);
    exchange(graph, 3, &edges[3 * rank], ranks > 2 ? (int[]){0, 2, 1} : (int[]){0, 1, 2});
    MPI_Comm_free(&graph);
}

/* Two edges lead from each rank to the next. Frees the graph. */
static void check_chain(MPI_Comm graph, int weighted) {
    int in, out, has_weights, sources[2], destinations[2], weights[2][2];
    check_kind(graph, MPI_DIST_GRAPH);
    MPI_Dist_graph_neighbors_count(graph, &in, &out, &has_weights);
    CHECK(in == 2 && out == 2 && has_weights == weighted);
    MPI_Dist_graph_neighbors(graph, 2, sources, weights[0], 2, destinations, weights[1]);
    for (int i = 0; i < 2; i++) {
        CHECK(sources[i] == previous && destinations[i] == next);
        CHECK(!weighted || (weights[0][i] == 2 * previous + i && weights[1][i] == 2 * rank + i));
    }
    exchange(graph, 2, sources, (int[]){0, 1});
    MPI_Comm_free(&graph);
}

static void distributed_graphs(void) {
    int sources[8], degrees[8], destinations[16], weights[16], named = rank == ranks - 1 ? ranks : 0;
    int *volatile unweighted = MPI_UNWEIGHTED, *volatile empty = MPI_WEIGHTS_EMPTY;
    for (int r = 0; r < ranks; r++) sources[r] = r, degrees[r] = 2;
    for (int i = 0; i < 2 * ranks; i++) destinations[i] = (i / 2 + 1) % ranks, weights[i] = i;
    MPI_Comm graph;
    MPI_Dist_graph_create(WORLD, named, sources, degrees, destinations, named ? weights : empty, MPI_INFO_NULL, 0, &graph);
    check_chain(graph, 1);
    MPI_Dist_graph_create_adjacent(WORLD, 2, (int[]){previous, previous}, unweighted, 2, (int[]){next, next},
                                   unweighted, MPI_INFO_NULL, 0, &graph);
    check_chain(graph, 0);

    /* An open line, whose ends have MPI_PROC_NULL for a neighbour. */
    int before = rank ? previous : MPI_PROC_NULL, after = next ? next : MPI_PROC_NULL, got = -9;
    MPI_Dist_graph_create_adjacent(WORLD, 1, &before, unweighted, 1, &after, unweighted, MPI_INFO_NULL, 0, &graph);
    MPI_Dist_graph_neighbors(graph, 1, sources, unweighted, 1, destinations, unweighted);
    MPI_Neighbor_alltoall(&rank, 1, MPI_INT, &got, 1, MPI_INT, graph);
    CHECK(sources[0] == before && destinations[0] == after && got == (rank ? previous : -9));
    MPI_Comm_free(&graph);
}

int main(void) {
    start();
    check_kind(WORLD, MPI_UNDEFINED);
    grids(0), grids(1);
    graphs();
    distributed_graphs();
    return finish();
}
