/* Bad arguments to collectives and constructors, and ranks that disagree on a size.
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

int main(void) {
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    arguments();
    disagreement(0, 1), disagreement(1, 2), disagreement(2, 3000), disagreement(2, 40000), disagreement(30000, 40000);
    return finish();
}
