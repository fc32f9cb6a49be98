/* Bad arguments to collectives and constructors, and ranks that disagree on a size or an operation.
 * ranks: 2 5 */
#include "forms.h"

static void arguments(void) {
    int one = 1, got[16], counts[16] = {-1}, two[2] = {0, 0}, big = ranks + 1;
    MPI_Comm comm;
    MPI_Group everyone, group;
    MPI_Request request;
    MPI_Op sum = MPI_SUM;
    CHECK_ERROR(MPI_Bcast(&one, 1, MPI_INT, 99, WORLD), MPI_ERR_ROOT, "root 99");
    CHECK_ERROR(MPI_Igather(&one, 1, MPI_INT, got, 1, MPI_INT, MPI_ROOT, WORLD, &request), MPI_ERR_ROOT, "MPI_Igather");
    CHECK_ERROR(MPI_Allreduce(&one, got, -2, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT, "-2");
    CHECK_ERROR(MPI_Allreduce(&one, got, 1, MPI_FLOAT, MPI_BAND, WORLD), MPI_ERR_OP, "not defined");
    CHECK_ERROR(MPI_Allreduce(&one, got, 1, MPI_INT, MPI_REPLACE, WORLD), MPI_ERR_OP, "one-sided");
    CHECK_ERROR(MPI_Allreduce(&one, got, 1, MPI_INT, MPI_OP_NULL, WORLD), MPI_ERR_OP, "null");
    CHECK_ERROR(MPI_Allreduce(&one, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER, "MPI_IN_PLACE");
    CHECK_ERROR(MPI_Reduce(MPI_IN_PLACE, got, 1, MPI_INT, MPI_SUM, next, WORLD), MPI_ERR_BUFFER, "MPI_IN_PLACE");
    CHECK_ERROR(MPI_Allgather(&one, 1, MPI_INT, NULL, 1, MPI_INT, WORLD), MPI_ERR_BUFFER, "null");
    CHECK_ERROR(MPI_Allgatherv(&one, 1, MPI_INT, got, counts, counts, MPI_INT, WORLD), MPI_ERR_COUNT, "-1");
    CHECK_ERROR(MPI_Allgatherv(&one, 1, MPI_INT, got, NULL, counts, MPI_INT, WORLD), MPI_ERR_ARG, "recvcounts");
    CHECK_ERROR(MPI_Alltoall_c(got, (MPI_Count)1 << 62, MPI_INT, got, 1, MPI_INT, WORLD), MPI_ERR_COUNT, "larger");
    CHECK_ERROR(MPI_Neighbor_allgather(&one, 1, MPI_INT, got, 1, MPI_INT, WORLD), MPI_ERR_TOPOLOGY, "topology");
    CHECK_ERROR(MPI_Op_free(&sum), MPI_ERR_OP, "predefined");
    CHECK_ERROR(MPI_Comm_split(WORLD, -5, 0, &comm), MPI_ERR_ARG, "color -5");
    CHECK_ERROR(MPI_Comm_remote_size(WORLD, got), MPI_ERR_COMM, "intercommunicator");
    CHECK_ERROR(MPI_Cart_create(WORLD, 1, &big, two, 0, &comm), MPI_ERR_ARG, "needs");
    CHECK_ERROR(MPI_Cart_create(WORLD, 2, two, two, 0, &comm), MPI_ERR_DIMS, "not positive");
    CHECK_ERROR(MPI_Graph_create(WORLD, 1, &one, &big, 0, &comm), MPI_ERR_ARG, "edge");
    CHECK_ERROR(MPI_Cart_rank(WORLD, two, got), MPI_ERR_TOPOLOGY, "Cartesian");
    /* Only the leader can see this one. */
    CHECK_ERROR(MPI_Intercomm_create(WORLD, 0, WORLD, 99, 0, &comm), rank ? MPI_ERR_ARG : MPI_ERR_RANK, rank ? "leader" : "99");
    MPI_Comm_group(WORLD, &everyone);
    CHECK_ERROR(MPI_Group_incl(everyone, 2, two, &group), MPI_ERR_RANK, "twice");
    CHECK_ERROR(MPI_Comm_create(MPI_COMM_SELF, everyone, &comm), MPI_ERR_GROUP, "not in the communicator");
    MPI_Group_free(&everyone);
}

/* The last rank's count is `less`, and the others' `more`. All return, and write only their own buffers. */
static void disagreement(int less, int more) {
    int last = ranks - 1, n = rank == last ? less : more, room = ranks * more;
    int *out = gaps(room), *in = gaps(room);
    put(out, room, 1, 0, 0);
    for (int call = 0; call < 6; call++) {
        int code = call == 0 ? MPI_Bcast(rank ? in : out, n, MPI_INT, 0, WORLD)
                 : call == 1 ? MPI_Allreduce(out, in, n, MPI_INT, MPI_SUM, WORLD)
                 : call == 2 ? MPI_Reduce(out, in, n, MPI_INT, MPI_SUM, last, WORLD)
                 : call == 3 ? MPI_Gather(out, n, MPI_INT, in, n, MPI_INT, last, WORLD)
                 : call == 4 ? MPI_Allgather(out, n, MPI_INT, in, n, MPI_INT, WORLD)
                             : MPI_Alltoall(out, n, MPI_INT, in, n, MPI_INT, WORLD);
        if (rank == last) CHECK_ERROR(code, MPI_ERR_TRUNCATE, "");
        for (int at = 0; at < (call < 3 ? n : n * ranks); at++) in[at] = GAP;
        CHECK_GAPS(in, room);
    }
    MPI_Allreduce(&rank, in, 1, MPI_INT, MPI_MAX, WORLD);
    CHECK_EQ(in[0], last);
    free(out), free(in);
}

/* The last rank names another operation or datatype. No rank that gets a result from it succeeds. */
static void other_operation(int n, MPI_Op op, MPI_Datatype type, int class, const char *text) {
    int last = ranks - 1, *out = gaps(n * ranks), *in = gaps(n * ranks);
    if (rank != last) op = MPI_SUM, type = MPI_INT;
    MPI_Request request;
    /* Often enough to reach the collectives that use shared memory. */
    for (int round = 0; round < 10; round++) CHECK_ERROR(MPI_Allreduce(out, in, n, type, op, WORLD), class, text);
    MPI_Iallreduce(out, in, n, type, op, WORLD, &request);
    CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), class, text);
    CHECK_ERROR(MPI_Reduce_scatter_block(out, in, n, type, op, WORLD), class, text);
    int reduced = MPI_Reduce(out, in, n, type, op, 0, WORLD);
    if (rank == 0) CHECK_ERROR(reduced, class, text);
    int scanned = MPI_Scan(out, in, n, type, op, WORLD);
    if (rank == last) CHECK_ERROR(scanned, class, text);
    free(out), free(in);
}

/* Types that the operation treats alike give the right result, as they do on other MPIs. */
static void alike_types(void) {
    int one = 1, sum;
    CHECK_EQ(MPI_Allreduce(&one, &sum, 1, rank ? MPI_UNSIGNED : MPI_INT32_T, MPI_SUM, WORLD), MPI_SUCCESS);
    CHECK_EQ(sum, ranks);
}

/* A block that is shorter than its buffer arrives, with one warning. */
static void short_block(void) {
    int saved, values[4] = {rank, rank, rank, rank};
    FILE *file = capture_warnings(&saved);
    for (int round = 0; round < 3; round++) MPI_Bcast(values, rank == 1 ? 4 : 2, MPI_INT, 0, WORLD);
    const char *text = warnings(file, saved), *warning = strstr(text, "block of 8 bytes for a buffer of 16 bytes");
    CHECK(rank == 1 ? warning && strchr(text, '\n') == strrchr(text, '\n') : !strstr(text, "block of"));
    CHECK(values[1] == 0 && values[2] == rank);
}

int main(void) {
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    arguments();
    short_block();
    for (int n = 1; n < 50000; n *= 30) {
        other_operation(n, MPI_MAX, MPI_INT, MPI_ERR_OP, "MPI_MAX of I32");
        other_operation(n, MPI_SUM, MPI_FLOAT, MPI_ERR_TYPE, "MPI_SUM of F32");
    }
    alike_types();
    disagreement(0, 1), disagreement(1, 2), disagreement(2, 3000), disagreement(2, 40000), disagreement(30000, 40000);
    return finish();
}
