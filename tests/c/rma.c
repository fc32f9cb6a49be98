/* Every flavour of window, in every mode of synchronisation.
 * ranks: 1 2 3 */
#include "check.h"

enum Flavour { CREATE, ALLOC_MEM, ALLOCATE, DYNAMIC, SHARED, FLAVOURS };
enum Mode { FENCE, GROUPS, LOCK, LOCK_ALL, MODES };

static MPI_Win win;
static enum Mode mode;
static int span;
static char *memory;
/* Where the window starts at the next rank, and at rank 0. */
static MPI_Aint there, at_root;

static MPI_Group group_of(int member) {
    MPI_Group all, one;
    MPI_Win_get_group(win, &all);
    MPI_Group_incl(all, 1, &member, &one);
    MPI_Group_free(&all);
    return one;
}

/* Each rank may access the next one between these two. */
static void open_epoch(void) {
    if (mode == FENCE) MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    if (mode == GROUPS) {
        MPI_Group origin = group_of(previous), target = group_of(next);
        MPI_Win_post(origin, 0, win);
        MPI_Win_start(target, 0, win);
        MPI_Group_free(&origin), MPI_Group_free(&target);
    }
    if (mode >= LOCK) MPI_Barrier(WORLD);
    if (mode == LOCK) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
    if (mode == LOCK_ALL) MPI_Win_lock_all(0, win);
}

static void close_epoch(void) {
    static int turn;
    if (mode == FENCE) MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    if (mode == GROUPS) {
        MPI_Win_complete(win);
        if (turn++ % 2) MPI_Win_wait(win);
        else for (int done = 0; !done;) MPI_Win_test(win, &done);
    }
    if (mode == LOCK) MPI_Win_unlock(next, win);
    if (mode == LOCK_ALL) MPI_Win_unlock_all(win);
    if (mode >= LOCK) MPI_Barrier(WORLD);
}

/* The window in pieces of growing size, the last of them large. */
static void puts_and_gets(void) {
    char *local = filled(span, rank + mode);
    fill(memory, span, 99);
    for (int getting = 0; getting < 2; getting++) {
        open_epoch();
        for (int at = 0, piece; at < span; at += piece) {
            piece = at < 400 ? at % 17 + 1 : at < span / 3 ? at : span - at;
            if (getting) MPI_Get(local + at, piece, MPI_BYTE, next, there + at, piece, MPI_BYTE, win);
            else MPI_Put(local + at, piece, MPI_BYTE, next, there + at, piece, MPI_BYTE, win);
        }
        MPI_Put(local, 1, MPI_BYTE, MPI_PROC_NULL, 0, 1, MPI_BYTE, win);
        close_epoch();
        if (!getting) {
            CHECK_FILLED(memory, span, previous + mode);
            fill(local, span, 98);
        }
    }
    CHECK_FILLED(local, span, rank + mode);
    free(local);
}

/* Accumulates to one place keep their order, and the target's gaps stay as they were. */
static void strided_updates(void) {
    int n = span / 32, *cells = (int *)memory, *ones = malloc(2 * n * sizeof *ones), *old = calloc(n, sizeof *old);
    MPI_Datatype pairs, triples;
    MPI_Type_vector(n, 1, 2, MPI_INT, &pairs);
    MPI_Type_vector(n, 1, 3, MPI_INT, &triples);
    MPI_Type_commit(&pairs), MPI_Type_commit(&triples);
    for (int i = 0; i < 2 * n; i++) ones[i] = i % 2 ? -1 : i / 2 + 1;
    for (int i = 0; i < 3 * n; i++) cells[i] = 7;
    open_epoch();
    MPI_Put(ones, 1, pairs, next, there + sizeof(int), 1, triples, win);
    MPI_Accumulate(ones, 1, pairs, next, there, 1, triples, MPI_REPLACE, win);
    MPI_Get_accumulate(ones, 1, pairs, old, n, MPI_INT, next, there, 1, triples, MPI_SUM, win);
    MPI_Accumulate(ones, 1, pairs, next, there, 1, triples, MPI_SUM, win);
    close_epoch();
    for (int i = 0; i < n; i++)
        CHECK(old[i] == i + 1 && cells[3 * i] == 3 * (i + 1) && cells[3 * i + 1] == i + 1 && cells[3 * i + 2] == 7);
    open_epoch();
    MPI_Get(ones, 1, pairs, next, there, 1, triples, win);
    MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, old, n, MPI_INT, next, there + sizeof(int), 1, triples, MPI_NO_OP, win);
    MPI_Type_free(&pairs), MPI_Type_free(&triples);
    close_epoch();
    for (int i = 0; i < n; i++) CHECK(ones[2 * i] == 3 * (i + 1) && ones[2 * i + 1] == -1 && old[i] == i + 1);
    free(ones), free(old);
}

/* All ranks count at rank 0: by adding, by swapping, and by reading and writing under a lock. */
static void contention(void) {
    int64_t *cells = memset(memory, 0, 24), one = 1, seen, guess = 0, last = -1;
    int rounds = scaled(30);
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    for (int i = 0; i < rounds; i++) {
        MPI_Fetch_and_op(&one, &seen, MPI_INT64_T, 0, at_root, MPI_SUM, win);
        MPI_Win_flush_local(0, win);
        CHECK(seen > last);
        for (last = seen;; guess = seen) {
            int64_t more = guess + 1;
            MPI_Compare_and_swap(&more, &guess, &seen, MPI_INT64_T, 0, at_root + 8, win);
            MPI_Win_flush(0, win);
            if (seen == guess) break;
        }
    }
    MPI_Win_unlock(0, win);
    for (int i = 0; i < rounds; i++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Get(&seen, 1, MPI_INT64_T, 0, at_root + 16, 1, MPI_INT64_T, win);
        MPI_Win_flush_all(win);
        seen++;
        MPI_Put(&seen, 1, MPI_INT64_T, 0, at_root + 16, 1, MPI_INT64_T, win);
        MPI_Win_unlock(0, win);
    }
    MPI_Barrier(WORLD);
    for (int i = 0; rank == 0 && i < 3; i++) CHECK_EQ(cells[i], rounds * ranks);
    MPI_Barrier(WORLD);
}

static void with_requests(void) {
    char *local = filled(span, rank);
    MPI_Request request;
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    MPI_Rput(local, span, MPI_BYTE, next, there, span, MPI_BYTE, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    fill(local, span, 99);
    MPI_Win_flush(next, win);
    MPI_Rget(local, span, MPI_BYTE, next, there, span, MPI_BYTE, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_FILLED(local, span, rank);
    MPI_Raccumulate(local, span, MPI_BYTE, next, there, span, MPI_BYTE, MPI_BXOR, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Rget_accumulate(NULL, 0, MPI_BYTE, local, span, MPI_BYTE, next, there, span, MPI_BYTE, MPI_NO_OP, win, &request);
    for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    for (int at = 0; at < span; at++) CHECK_EQ(local[at], 0);
    MPI_Win_unlock_all(win);
    free(local);
    MPI_Barrier(WORLD);
}

/* Rank 0 makes no MPI call until the others have each locked, written and unlocked. */
static void target_computes(void) {
    volatile int *arrived = memset(memory, 0, 64);
    int one = 1, sixty = 60, back = 0;
    MPI_Barrier(WORLD);
    while (rank == 0 && *arrived < ranks - 1) {}
    if (rank > 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Put(&sixty, 1, MPI_INT, 0, at_root + 8, 1, MPI_INT, win);
        MPI_Win_flush(0, win);
        MPI_Get(&back, 1, MPI_INT, 0, at_root + 8, 1, MPI_INT, win);
        MPI_Win_unlock(0, win);
        CHECK_EQ(back, 60);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        MPI_Accumulate(&one, 1, MPI_INT, 0, at_root, 1, MPI_INT, MPI_SUM, win);
        MPI_Win_unlock(0, win);
    }
    MPI_Barrier(WORLD);
}

/* A token goes round by updates that nobody flushes, while their origins wait in different ways. */
static void unflushed_updates(void) {
    volatile int *words = memset(memory, 0, 64);
    int one = 1, seven = 7, found;
    MPI_Aint here = 0;
    if (there) MPI_Get_address(memory, &here);
    MPI_Barrier(WORLD);
    MPI_Win_lock_all(0, win);
    for (int lap = 0; lap < 4; lap++) {
        if (rank == 0) MPI_Accumulate(&one, 1, MPI_INT, next, there, 1, MPI_INT, MPI_SUM, win);
        while (words[0] <= lap) {
            if (lap == 0) MPI_Win_flush(rank, win);
            if (lap == 1) MPI_Win_sync(win);
            if (lap == 2) MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &found, MPI_STATUS_IGNORE);
        }
        if (rank > 0) MPI_Accumulate(&one, 1, MPI_INT, next, there, 1, MPI_INT, MPI_SUM, win);
    }
    /* Lock queues count on a rank's update of itself coming before whatever it then sets off. */
    MPI_Accumulate(&seven, 1, MPI_INT, rank, here + 4, 1, MPI_INT, MPI_REPLACE, win);
    CHECK_EQ(words[1], 7);
    MPI_Win_unlock_all(win);
    MPI_Barrier(WORLD);
}

static void check_attributes(enum Flavour flavour) {
    int flavours[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_DYNAMIC,
                      MPI_WIN_FLAVOR_SHARED};
    int found, *unit, *kind;
    MPI_Aint *size;
    char *base;
    MPI_Win_get_attr(win, MPI_WIN_BASE, &base, &found);
    MPI_Win_get_attr(win, MPI_WIN_SIZE, &size, &found);
    MPI_Win_get_attr(win, MPI_WIN_DISP_UNIT, &unit, &found);
    MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, &kind, &found);
    CHECK(found && *unit == 1 && *kind == flavours[flavour]);
    CHECK(flavour == DYNAMIC ? !base && !*size : base == memory && *size == span);
}

/* The ranks' parts follow each other, and a store is seen by a neighbour's load. */
static void loads_and_stores(void) {
    MPI_Aint size;
    int unit;
    char *theirs;
    MPI_Win_shared_query(win, next, &size, &unit, &theirs);
    CHECK(size == span && unit == 1 && theirs - memory == (next - rank) * span);
    MPI_Win_lock_all(0, win);
    fill(theirs, span, rank);
    MPI_Win_sync(win), MPI_Barrier(WORLD), MPI_Win_sync(win);
    CHECK_FILLED(memory, span, previous);
    MPI_Win_unlock_all(win);
    MPI_Barrier(WORLD);
}

static void open_window(enum Flavour flavour) {
    there = at_root = 0;
    if (flavour == ALLOC_MEM) MPI_Alloc_mem(span, MPI_INFO_NULL, &memory);
    if (flavour == CREATE || flavour == DYNAMIC) memory = malloc(span);
    if (flavour <= ALLOC_MEM) MPI_Win_create(memory, span, 1, MPI_INFO_NULL, WORLD, &win);
    if (flavour == ALLOCATE) MPI_Win_allocate(span, 1, MPI_INFO_NULL, WORLD, &memory, &win);
    if (flavour == SHARED) MPI_Win_allocate_shared(span, 1, MPI_INFO_NULL, WORLD, &memory, &win);
    if (flavour == DYNAMIC) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
        MPI_Win_attach(win, memory, span);
        MPI_Get_address(memory, &at_root);
        MPI_Sendrecv(&at_root, 1, MPI_AINT, previous, 0, &there, 1, MPI_AINT, next, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Bcast(&at_root, 1, MPI_AINT, 0, WORLD);
    }
}

static int all_share_memory(void) {
    MPI_Comm node;
    int size;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &size);
    MPI_Comm_free(&node);
    return size == ranks;
}

int main(void) {
    start();
    span = 4 * KIB + 8 * scaled(24 * KIB);
    for (enum Flavour flavour = CREATE, end = all_share_memory() ? FLAVOURS : SHARED; flavour < end; flavour++) {
        open_window(flavour);
        check_attributes(flavour);
        if (flavour == SHARED) loads_and_stores();
        for (mode = FENCE; mode < MODES; mode++) puts_and_gets(), strided_updates();
        contention();
        with_requests();
        target_computes();
        unflushed_updates();
        if (flavour == DYNAMIC) MPI_Win_detach(win, memory);
        MPI_Win_free(&win);
        if (flavour == ALLOC_MEM) MPI_Free_mem(memory);
        if (flavour == CREATE || flavour == DYNAMIC) free(memory);
    }
    return finish();
}
