/* Intercommunicators: making them, their collectives, and what is made of them.
 * ranks: 2 5 */
#include "forms.h"

/* The odd ranks are one group and the even ranks the other, so with 5 ranks the sizes differ. */
static MPI_Comm half, inter;
static int side, own, locals, remotes;

static int sum_of_remotes(int at) {
    int sum = 0;
    for (int r = 0; r < remotes; r++) sum += value(r, !side, at);
    return sum;
}

static void rooted(int n, int root_side, int *out, int *in) {
    int last = (side == root_side ? locals : remotes) - 1;
    int root = side != root_side ? last : own == last ? MPI_ROOT : MPI_PROC_NULL;
    put(out, n, 1, own, side);
    RUN(Bcast, Ibcast, , root == MPI_ROOT ? out : in, n, MPI_INT, root, inter);
    if (side != root_side) TAKE(in, n, 1, value(last, root_side, at));
    RUN(Gather, Igather, , out, n, MPI_INT, in, n, MPI_INT, root, inter);
    for (int r = 0; root == MPI_ROOT && r < remotes; r++) TAKE(in + r * n, n, 1, value(r, !side, at));
    RUN(Reduce, Ireduce, , out, in, n, MPI_INT, MPI_SUM, root, inter);
    if (root == MPI_ROOT) TAKE(in, n, 1, sum_of_remotes(at));
    for (int r = 0; r < remotes; r++) put(out + r * n, n, 1, own, r);
    RUN(Scatter, Iscatter, , out, n, MPI_INT, in, n, MPI_INT, root, inter);
    if (side != root_side) TAKE(in, n, 1, value(last, own, at));
}

static void collectives(int n) {
    int all = n * locals * remotes, *out = gaps(all), *in = gaps(all);
    RUN(Barrier, Ibarrier, , inter);
    rooted(n, 0, out, in);
    rooted(n, 1, out, in);
    for (int r = 0; r < remotes; r++) put(out + r * n, n, 1, own, r);
    RUN(Alltoall, Ialltoall, , out, n, MPI_INT, in, n, MPI_INT, inter);
    for (int r = 0; r < remotes; r++) TAKE(in + r * n, n, 1, value(r, own, at));
    put(out, all, 1, own, side);
    RUN(Allgather, Iallgather, , out, side ? n : n / 2, MPI_INT, in, side ? n / 2 : n, MPI_INT, inter);
    for (int r = 0, got = side ? n / 2 : n; r < remotes; r++) TAKE(in + r * got, got, 1, value(r, !side, at));
    RUN(Allreduce, Iallreduce, , out, in, n, MPI_INT, MPI_SUM, inter);
    TAKE(in, n, 1, sum_of_remotes(at));
    RUN(Reduce_scatter_block, Ireduce_scatter_block, , out, in, n * remotes, MPI_INT, MPI_SUM, inter);
    TAKE(in, n * remotes, 1, sum_of_remotes(own * n * remotes + at));
    CHECK_GAPS(in, all);
    free(out), free(in);
}

/* The communicator works, and its remote group has these world ranks. Frees it. */
static void check_remote(MPI_Comm comm, int count, int first, int stride) {
    int size, got[16];
    MPI_Comm_remote_size(comm, &size);
    CHECK_EQ(size, count);
    MPI_Allgather(&rank, 1, MPI_INT, got, 1, MPI_INT, comm);
    for (int r = 0; r < count; r++) CHECK_EQ(got[r], first + r * stride);
    MPI_Comm_free(&comm);
}

static void derived(void) {
    MPI_Comm comm;
    MPI_Group local, remote, first;
    int result, zero = 0;
    MPI_Comm_dup(inter, &comm);
    MPI_Comm_compare(inter, comm, &result);
    CHECK_EQ(result, MPI_CONGRUENT);
    check_remote(comm, remotes, !side, 2);
    MPI_Comm_compare(inter, half, &result);
    CHECK_EQ(result, MPI_UNEQUAL);

    MPI_Comm_split(inter, 0, -own, &comm);
    check_remote(comm, remotes, !side + 2 * (remotes - 1), -2);
    MPI_Comm_split(inter, own, 0, &comm);
    if (own < remotes) check_remote(comm, 1, rank ^ 1, 0);
    else CHECK(comm == MPI_COMM_NULL);

    MPI_Comm_group(inter, &local);
    MPI_Comm_remote_group(inter, &remote);
    MPI_Group_incl(local, 1, &zero, &first);
    MPI_Comm_create(inter, side ? first : local, &comm);
    if (side && own > 0) CHECK(comm == MPI_COMM_NULL);
    else check_remote(comm, side ? remotes : 1, !side, 2);
    MPI_Intercomm_create_from_groups(local, 0, remote, 0, "halves", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    check_remote(comm, remotes, !side, 2);
    MPI_Group_free(&local), MPI_Group_free(&remote), MPI_Group_free(&first);

    for (int high_side = 0; high_side < 3; high_side++) {
        int merged, seen = 0;
        MPI_Intercomm_merge(inter, side == high_side, &comm);
        MPI_Comm_rank(comm, &merged);
        if (high_side < 2) CHECK_EQ(merged, own + (side == high_side ? remotes : 0));
        merged = 1 << merged;
        MPI_Allreduce(&merged, &seen, 1, MPI_INT, MPI_BOR, comm);
        CHECK_EQ(seen, (1 << ranks) - 1);
        MPI_Comm_free(&comm);
    }
}

int main(void) {
    start();
    side = rank % 2, own = rank / 2, locals = (ranks + !side) / 2, remotes = ranks - locals;
    MPI_Comm_split(WORLD, side, 0, &half);
    MPI_Intercomm_create(half, locals - 1, own == locals - 1 ? WORLD : MPI_COMM_NULL, !side + 2 * (remotes - 1), 5, &inter);
    int is_inter;
    MPI_Comm_test_inter(inter, &is_inter);
    CHECK(is_inter);
    for (form = 0; form < FORMS; form++) collectives(0), collectives(3), collectives(scaled(9000));
    derived();
    MPI_Comm_free(&inter), MPI_Comm_free(&half);
    return finish();
}
