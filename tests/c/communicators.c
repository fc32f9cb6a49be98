/* Groups, and the ways to make an intracommunicator.
 * ranks: 1 2 5
 * setups: plain */
#include "check.h"

static MPI_Group everyone;

/* The communicator works, and has these world ranks. Frees it. */
static void check_members(MPI_Comm comm, int count, int first, int stride) {
    int size, got[16];
    MPI_Comm_size(comm, &size);
    CHECK_EQ(size, count);
    MPI_Allgather(&rank, 1, MPI_INT, got, 1, MPI_INT, comm);
    for (int r = 0; r < count; r++) CHECK_EQ(got[r], first + r * stride);
    MPI_Comm_free(&comm);
}

static int likeness(MPI_Group first, MPI_Group second) {
    int result;
    MPI_Group_compare(first, second, &result);
    return result;
}

static void groups(void) {
    MPI_Group even, odd, both, none;
    int range[1][3] = {{0, ranks - 1, 2}}, own, size, asked[2] = {rank, MPI_PROC_NULL}, told[2];
    MPI_Group_range_incl(everyone, 1, range, &even);
    MPI_Group_range_excl(everyone, 1, range, &odd);
    MPI_Group_size(odd, &size);
    MPI_Group_rank(even, &own);
    CHECK(size == ranks / 2 && own == (rank % 2 ? MPI_UNDEFINED : rank / 2));
    MPI_Group_translate_ranks(everyone, 2, asked, even, told);
    CHECK(told[0] == own && told[1] == MPI_PROC_NULL);
    MPI_Group_union(odd, even, &both);
    CHECK_EQ(likeness(both, everyone), ranks > 1 ? MPI_SIMILAR : MPI_IDENT);
    MPI_Group_free(&both);
    MPI_Group_difference(everyone, odd, &both);
    CHECK(likeness(both, even) == MPI_IDENT && likeness(even, odd) == MPI_UNEQUAL);
    MPI_Group_intersection(even, odd, &none);
    CHECK(none == MPI_GROUP_EMPTY);
    MPI_Group_free(&even), MPI_Group_free(&odd), MPI_Group_free(&both), MPI_Group_free(&none);
    CHECK(none == MPI_GROUP_NULL);
}

static void subsets(void) {
    MPI_Comm comm;
    MPI_Group alike, rest;
    int parity = rank % 2, count = (ranks + !parity) / 2, last = parity + 2 * (count - 1), zero = 0;
    int range[1][3] = {{last, parity, -2}};
    MPI_Comm_split(WORLD, parity, -rank, &comm);
    check_members(comm, count, last, -2);
    MPI_Comm_split(WORLD, rank ? 7 : MPI_UNDEFINED, 0, &comm);
    if (rank) check_members(comm, ranks - 1, 1, 1);
    else CHECK(comm == MPI_COMM_NULL);

    MPI_Group_range_incl(everyone, 1, range, &alike);
    MPI_Comm_create(WORLD, alike, &comm);
    check_members(comm, count, last, -2);
    MPI_Comm_create_from_group(alike, "alike", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    check_members(comm, count, last, -2);
    MPI_Group_excl(everyone, 1, &zero, &rest);
    MPI_Comm_create(WORLD, rest, &comm);
    if (rank) check_members(comm, ranks - 1, 1, 1);
    else CHECK(comm == MPI_COMM_NULL);
    if (rank) {
        MPI_Comm_create_group(WORLD, rest, 3, &comm);
        check_members(comm, ranks - 1, 1, 1);
    }
    MPI_Group_free(&alike), MPI_Group_free(&rest);

    int members, all;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    MPI_Comm_size(comm, &members);
    MPI_Comm_rank(comm, &count);
    members *= count == 0;
    MPI_Allreduce(&members, &all, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK_EQ(all, ranks);
    MPI_Comm_free(&comm);
    MPI_Comm_split_type(WORLD, MPI_UNDEFINED, 0, MPI_INFO_NULL, &comm);
    CHECK(comm == MPI_COMM_NULL);
}

/* Duplicates that are made at once do not block, and keep their messages apart. */
static void duplicates(void) {
    enum { COPIES = 4 };
    MPI_Comm copies[COPIES];
    MPI_Request requests[COPIES];
    int numbers[COPIES], got, result;
    if (rank > 0) MPI_Recv(NULL, 0, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < COPIES; i++) MPI_Comm_idup(WORLD, &copies[i], &requests[i]);
    if (next > 0) MPI_Ssend(NULL, 0, MPI_INT, next, 0, WORLD);
    for (int i = 0; i < COPIES; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    for (int i = 0; i < COPIES; i++) numbers[i] = i, MPI_Isend(&numbers[i], 1, MPI_INT, next, 0, copies[i], &requests[i]);
    for (int i = COPIES - 1; i >= 0; i--) {
        MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, copies[i], MPI_STATUS_IGNORE);
        CHECK_EQ(got, i);
    }
    for (int i = 0; i < COPIES; i++) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        MPI_Comm_compare(WORLD, copies[i], &result);
        CHECK_EQ(result, MPI_CONGRUENT);
        check_members(copies[i], ranks, 0, 1);
    }
    MPI_Comm_compare(WORLD, WORLD, &result);
    CHECK_EQ(result, MPI_IDENT);
}

int main(void) {
    start();
    MPI_Comm_group(WORLD, &everyone);
    groups();
    subsets();
    duplicates();
    MPI_Group_free(&everyone);
    return finish();
}
