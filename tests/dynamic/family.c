/* A spawns B, and B spawns C. Then all that works on a communicator is tried on one of all three. */
#include "jobs.h"

static void groups(MPI_Comm all) {
    int own = rank_in(all), size = size_of(all), found, result, range[1][3] = {{size - 1, 0, -1}};
    MPI_Group group, world, backwards, both;
    MPI_Comm made;
    MPI_Comm_group(all, &group), MPI_Comm_group(WORLD, &world);
    MPI_Group_translate_ranks(world, 1, &rank, group, &found);
    CHECK_EQ(found, own);
    MPI_Group_intersection(group, world, &both);
    MPI_Group_compare(both, world, &result);
    CHECK_EQ(result, MPI_IDENT);
    MPI_Group_range_incl(group, 1, range, &backwards);
    for (int way = 0; way < 3; way++) {
        if (way == 0) MPI_Comm_create(all, backwards, &made);
        if (way == 1) MPI_Comm_create_group(all, backwards, 5, &made);
        if (way == 2) MPI_Comm_create_from_group(backwards, "backwards", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made);
        CHECK_EQ(rank_in(made), size - 1 - own);
        all_pairs(made, 8);
        MPI_Comm_free(&made);
    }
}

/* Each job's first rank draws contexts at the same pace, and no message may go astray for that. */
static void contexts(MPI_Comm all) {
    int own = rank_in(all), size = size_of(all), got;
    MPI_Comm comms[2 * size];
    MPI_Request sends[2 * size];
    int values[2 * size];
    for (int first = 0; first < size; first++) {
        MPI_Comm_split(all, 0, (own + size - first) % size, &comms[2 * first]);
        MPI_Comm_dup(WORLD, &comms[2 * first + 1]);
    }
    for (int at = 0; at < 2 * size; at++) {
        values[at] = at;
        MPI_Isend(&values[at], 1, MPI_INT, (rank_in(comms[at]) + 1) % size_of(comms[at]), 0, comms[at], &sends[at]);
    }
    for (int at = 2 * size - 1; at >= 0; at--) {
        MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[at], MPI_STATUS_IGNORE);
        CHECK_EQ(got, at);
    }
    for (int at = 0; at < 2 * size; at++) MPI_Wait(&sends[at], MPI_STATUS_IGNORE), MPI_Comm_free(&comms[at]);
}

static void halves(MPI_Comm all) {
    int own = rank_in(all), size = size_of(all), sum, expected = 0;
    MPI_Comm half, across, twin;
    MPI_Comm_split(all, own % 2, own, &half);
    MPI_Intercomm_create(half, 0, all, 1 - own % 2, 3, &across);
    MPI_Comm_dup(across, &twin);
    MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, twin);
    for (int other = 1 - own % 2; other < size; other += 2) expected += other;
    CHECK_EQ(sum, expected);
    MPI_Comm again = merged(twin, 0);
    all_pairs(again, 8);
    MPI_Comm_free(&again), MPI_Comm_free(&twin), MPI_Comm_free(&across), MPI_Comm_free(&half);
}

static void windows(MPI_Comm all) {
    enum { BYTES = 200 * KIB };
    int own = rank_in(all), size = size_of(all), after = (own + 1) % size, one = 1, *count;
    char *out = filled(BYTES, own), *in = filled(BYTES, 0);
    MPI_Win window;
    MPI_Comm near;
    MPI_Win_create(in, BYTES, 1, MPI_INFO_NULL, all, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, BYTES, MPI_BYTE, after, 0, BYTES, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    CHECK_FILLED(in, BYTES, (own + size - 1) % size);
    MPI_Win_free(&window), free(out), free(in);

    MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &near);
    for (int is_shared = 0; is_shared < 2; is_shared++) {
        MPI_Comm comm = is_shared ? near : all;
        (is_shared ? MPI_Win_allocate_shared : MPI_Win_allocate)(sizeof one, 1, MPI_INFO_NULL, comm, &count, &window);
        *count = 0;
        MPI_Barrier(comm);
        for (int target = 0; target < size_of(comm); target++) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
            MPI_Accumulate(&one, 1, MPI_INT, target, 0, 1, MPI_INT, MPI_SUM, window);
            MPI_Win_unlock(target, window);
        }
        MPI_Barrier(comm);
        CHECK_EQ(*count, size_of(comm));
        MPI_Win_free(&window);
    }
    MPI_Comm_free(&near);
}

static void files(MPI_Comm all) {
    int own = rank_in(all), size = size_of(all), read[size];
    MPI_File file;
    CHECK(!MPI_File_open(all, "family.data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file));
    CHECK(!MPI_File_write_ordered(file, &own, 1, MPI_INT, MPI_STATUS_IGNORE));
    MPI_File_sync(file), MPI_Barrier(all), MPI_File_sync(file);
    CHECK(!MPI_File_read_at_all(file, 0, read, size, MPI_INT, MPI_STATUS_IGNORE));
    for (int at = 0; at < size; at++) CHECK_EQ(read[at], at);
    MPI_File_close(&file);
}

int main(int count, char **arguments) {
    start();
    program = arguments[0];
    char job = count > 1 ? *arguments[1] : 'A';
    MPI_Comm up = parent(), down = job == 'C' ? MPI_COMM_NULL : spawn(WORLD, 2, job == 'A' ? "B" : "C", NULL);
    CHECK((up == MPI_COMM_NULL) == (job == 'A') && up == parent());

    /* A and C have not met: B's first rank leads both itself and C to A. */
    MPI_Comm lower = job == 'A' ? WORLD : merged(job == 'B' ? down : up, job == 'C'), across;
    MPI_Intercomm_create(lower, 0, job == 'A' ? down : up, 0, 7, &across);
    MPI_Comm all = merged(across, job != 'A');
    int size = size_of(all), own = rank_in(all), sum;
    CHECK_EQ(own, rank + (job == 'A' ? 0 : job == 'B' ? size - 4 : size - 2));

    all_pairs(all, 8), all_pairs(all, 300 * KIB);
    MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, all);
    CHECK_EQ(sum, size * (size - 1) / 2);
    groups(all), contexts(all), halves(all), windows(all), files(all);

    if (job != 'A') MPI_Comm_disconnect(&up);
    CHECK(parent() == MPI_COMM_NULL);
    /* The other communicators are left for MPI_Finalize. */
    if (rank == 0) printf("%c is done\n", job);
    return finish();
}
