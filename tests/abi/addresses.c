/* In Open MPI's interface a predefined handle is an address. Each that the library hands out must equal the
 * program's own, and one that MPI says is ignored must not be followed. On two ranks. */
#include "../c/check.h"
#include <mpi-ext.h>

static int calls;

static int copy(MPI_Comm comm, int key, void *state, void *value, void *out, int *flag) {
    CHECK(comm == WORLD);
    calls++;
    return MPI_COMM_DUP_FN(comm, key, state, value, out, flag);
}

static int delete(MPI_Comm comm, int key, void *value, void *state) {
    calls += comm == WORLD;
    return MPI_COMM_NULL_DELETE_FN(comm, key, value, state);
}

static void handler(MPI_Comm *comm, int *code, ...) { calls += *comm == WORLD && *code == MPI_ERR_RANK; }

static void add(void *left, void *right, int *count, MPI_Datatype *type) {
    calls += *type == MPI_INT && *count == 1;
    *(int *)right += *(int *)left;
}

static void callbacks(void) {
    int key, flag, sum = 2;
    void *value;
    MPI_Comm twin;
    MPI_Comm_create_keyval(copy, delete, &key, NULL);
    MPI_Comm_set_attr(WORLD, key, &key);
    MPI_Comm_dup(WORLD, &twin);
    MPI_Comm_get_attr(twin, key, &value, &flag);
    MPI_Comm_free(&twin);
    MPI_Comm_delete_attr(WORLD, key);
    CHECK(flag && value == &key && twin == MPI_COMM_NULL && calls == 2);

    MPI_Op op;
    MPI_Op_create(add, 1, &op);
    MPI_Reduce_local(&(int){1}, &sum, 1, MPI_INT, op);
    MPI_Op_free(&op);
    CHECK(sum == 3 && op == MPI_OP_NULL && calls == 3);

    MPI_Errhandler errhandler;
    MPI_Comm_get_errhandler(WORLD, &errhandler);
    CHECK(errhandler == MPI_ERRORS_ARE_FATAL);
    MPI_Comm_create_errhandler(handler, &errhandler);
    MPI_Comm_set_errhandler(WORLD, errhandler);
    MPI_Send(NULL, 0, MPI_INT, -3, 0, WORLD);
    CHECK_EQ(calls, 4);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
}

static void outputs(void) {
    MPI_Datatype pair, part;
    MPI_Type_contiguous(2, MPI_DOUBLE, &pair);
    MPI_Type_get_contents(pair, 1, 0, 1, &(int){0}, NULL, &part);
    CHECK(part == MPI_DOUBLE && MPI_Type_f2c(MPI_Type_c2f(pair)) == pair);
    CHECK(MPI_Comm_c2f(WORLD) == 0 && MPI_Comm_f2c(0) == WORLD && MPI_Type_f2c(7) == MPI_INTEGER);

    MPI_Request requests[2];
    MPI_Status statuses[2];
    int got;
    MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]);
    MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[1]);
    MPI_Send(&rank, 1, MPI_INT, next, 5, WORLD);
    MPI_Waitall(2, requests, statuses);
    CHECK(requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL && got == previous);
    CHECK(statuses[0].MPI_SOURCE == previous && statuses[0].MPI_TAG == 5 && count_of(statuses, MPI_INT) == 1);
    CHECK(statuses[1].MPI_SOURCE == MPI_PROC_NULL && statuses[1].MPI_TAG == MPI_ANY_TAG);

    MPI_Info info;
    char key[MPI_MAX_INFO_KEY + 1] = {0};
    MPI_Comm_get_info(WORLD, &info);
    memset(key, 'k', MPI_MAX_INFO_KEY);
    CHECK_ERROR(MPI_Info_set(info, key, "a"), MPI_ERR_INFO_KEY, "1 to 35");
}

static void ignored(void) {
    MPI_Datatype wild = (MPI_Datatype)0x7ead0000beef;
    int all[2] = {0, 1}, own = -1, counts[2] = {1, 1}, places[2] = {0, 1};
    MPI_Datatype at_root = rank ? wild : MPI_INT, types[2] = {MPI_INT, MPI_INT};
    CHECK(!MPI_Scatter(all, 1, at_root, &own, 1, MPI_INT, 0, WORLD) && own == rank);
    CHECK(!MPI_Scatterv(all, counts, places, at_root, &own, 1, MPI_INT, 0, WORLD));
    CHECK(!MPI_Gather(&own, 1, MPI_INT, all, 1, at_root, 0, WORLD));
    CHECK(!MPI_Gatherv(&own, 1, MPI_INT, all, counts, places, at_root, 0, WORLD));
    CHECK(!MPI_Allgather(MPI_IN_PLACE, 1, wild, all, 1, MPI_INT, WORLD));
    CHECK(!MPI_Allgatherv(MPI_IN_PLACE, 1, wild, all, counts, places, MPI_INT, WORLD));
    CHECK(!MPI_Alltoall(MPI_IN_PLACE, 1, wild, all, 1, MPI_INT, WORLD));
    CHECK(!MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, wild, all, counts, places, MPI_INT, WORLD));
    CHECK(!MPI_Alltoallw(MPI_IN_PLACE, NULL, NULL, NULL, all, counts, (int[]){0, 4}, types, WORLD));
}

int main(void) {
    start();
    callbacks();
    outputs();
    ignored();
    CHECK(!MPIX_Query_cuda_support());
    CHECK_ERROR(MPI_Barrier(NULL), MPI_ERR_COMM, "not a valid communicator");
    return finish();
}
