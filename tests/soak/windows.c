/* One-sided operations. Every rank keeps a copy of all the team's windows, and does every operation to it.
 * In an epoch each origin has a slice of each window to itself, and all contend for two counters. */
#include "soak.h"

enum { CREATE, ALLOCATE, SHARED, DYNAMIC };
enum { FENCE, GROUPS, LOCK_SHARED, LOCK_EXCLUSIVE, LOCK_ALL };
enum { PUT, GET, ACCUMULATE, GET_ACCUMULATE, SWAP };
enum { TICKETS, GUARDED, COUNTERS };
enum { MOST_OPERATIONS = 24, NONE = -1, ALL = -2 };

#define WORD MPI_UINT64_T

typedef struct {
    Team team;
    MPI_Win win;
    /* In words. */
    size_t slice, len;
    uint64_t *memory, *model[MOST_RANKS];
    MPI_Aint bases[MOST_RANKS];
} Window;

/* An operation of this rank whose buffers are still in use. */
typedef struct {
    Buffer given, fetched;
    const uint64_t *operand;
    uint64_t *old, compared;
    MPI_Request request;
    int target;
} Open;

static Open open_ones[MOST_RANKS * MOST_OPERATIONS];
static int opened;

/* One operation on the `room` words from `at`. Only `origin` calls MPI. */
static void operate(Window *w, int origin, int target, size_t at, size_t room, bool is_passive) {
    int kind = shared(5), which = shared(4), step = shared(4) ? 1 : 2;
    int count = kind == SWAP ? 1 : shared(2) ? room / step : shared(room / step + 1);
    const uint64_t *operand = noise(shared(1 << 16));
    uint64_t *model = w->model[target] + at, *old = malloc(8 * count + 1), compared = *model + shared(2);
    for (int i = 0; i < count; i++) {
        uint64_t *word = model + i * step, x = operand[i];
        old[i] = *word;
        if (kind == PUT || (kind == SWAP && *word == compared)) *word = x;
        if (kind == ACCUMULATE || kind == GET_ACCUMULATE)
            *word = which == 0 ? *word + x : which == 1 ? *word ^ x : which == 2 ? x : *word > x ? *word : x;
    }
    if (origin != w->team.rank) {
        free(old);
        return;
    }
    Open *o = open_ones + opened++;
    *o = (Open){.operand = operand, .old = old, .compared = compared, .request = MPI_REQUEST_NULL, .target = target};
    Buffer in = o->given = new_buffer(kind == GET ? 0 : 8 * count, operand, kind > GET);
    Buffer out = o->fetched = new_buffer(kind == PUT || kind == ACCUMULATE ? 0 : 8 * count, NULL, kind > GET);
    MPI_Op op = which == 0 ? MPI_SUM : which == 1 ? MPI_BXOR : which == 2 ? MPI_REPLACE : MPI_MAX;
    MPI_Datatype unit = kind > GET ? WORD : MPI_BYTE, type = unit;
    int units = kind > GET ? 1 : 8, items = count * units;
    if (step > 1) MPI_Type_vector(count, units, step * units, unit, &type), MPI_Type_commit(&type), items = 1;
    MPI_Aint place = w->bases[target] + 8 * at;
#define CALL(name, requested, ...) \
    (is_passive && own(2) ? MPI_##requested(__VA_ARGS__, w->win, &o->request) : MPI_##name(__VA_ARGS__, w->win))
    if (kind == PUT) CALL(Put, Rput, in.start, in.count, in.type, target, place, items, type);
    if (kind == GET) CALL(Get, Rget, out.start, out.count, out.type, target, place, items, type);
    if (kind == ACCUMULATE) CALL(Accumulate, Raccumulate, in.start, count, WORD, target, place, items, type, op);
    if (kind == GET_ACCUMULATE)
        CALL(Get_accumulate, Rget_accumulate, in.start, count, WORD, out.start, count, WORD, target, place, items, type, op);
    if (kind == SWAP) MPI_Compare_and_swap(in.start, &o->compared, out.start, WORD, target, place, w->win);
    if (step > 1) MPI_Type_free(&type);
}

/* Ends the operations that have a request, and those on the target that was `flushed`. */
static void end_operations(int flushed) {
    for (Open *o = open_ones; o < open_ones + opened; o++) {
        if (!o->old || (flushed != ALL && flushed != o->target && o->request == MPI_REQUEST_NULL)) continue;
        MPI_Wait(&o->request, MPI_STATUS_IGNORE);
        end_buffer(&o->given, o->operand, o->given.len);
        end_buffer(&o->fetched, o->old, o->fetched.len);
        free(o->old), o->old = NULL;
    }
    if (flushed == ALL) opened = 0;
}

/* All that one origin does to one target in an epoch. */
static void visit(Window *w, int origin, int target, int sync, int turn, uint64_t *ticket) {
    static const uint64_t one = 1;
    bool is_mine = origin == w->team.rank, locks = sync == LOCK_SHARED || sync == LOCK_EXCLUSIVE;
    MPI_Aint counters = w->bases[target];
    if (is_mine && locks) MPI_Win_lock(sync == LOCK_SHARED ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target, 0, w->win);
    if (is_mine) MPI_Fetch_and_op(&one, ticket, WORD, target, counters + 8 * TICKETS, MPI_SUM, w->win);
    w->model[target][TICKETS]++;
    size_t at = COUNTERS + (origin + turn) % w->team.size * w->slice, end = at + w->slice;
    for (int left = shared(shared(4) ? 4 : MOST_OPERATIONS); left > 0 && at < end; left--) {
        size_t room = 1 + shared(shared(2) || end - at < 4 ? end - at : 4);
        operate(w, origin, target, at, room, sync >= LOCK_SHARED);
        at += room;
    }
    w->model[target][GUARDED] += sync == LOCK_EXCLUSIVE;
    if (!is_mine || sync < LOCK_SHARED) return;
    end_operations(NONE);
    int way = own(6);
    if (way < 2) (way ? MPI_Win_flush : MPI_Win_flush_local)(target, w->win);
    if (way == 2 || way == 3) (way == 2 ? MPI_Win_flush_all : MPI_Win_flush_local_all)(w->win);
    if (way < 4) end_operations(way < 2 ? target : ALL);
    uint64_t value;
    if (sync == LOCK_EXCLUSIVE) {
        /* Only the lock makes this atomic. */
        MPI_Get(&value, 1, WORD, target, counters + 8 * GUARDED, 1, WORD, w->win);
        MPI_Win_flush(target, w->win);
        value++;
        MPI_Put(&value, 1, WORD, target, counters + 8 * GUARDED, 1, WORD, w->win);
    }
    if (locks) MPI_Win_unlock(target, w->win), end_operations(ALL);
}

static void epoch(Window *w) {
    static const char *const names[] = {"a fence", "post and start", "shared locks", "exclusive locks", "lock_all"};
    int sync = shared(5), turn = shared(MOST_RANKS), size = w->team.size, me = w->team.rank, is_over = 0;
    uint64_t tickets[MOST_RANKS], first[MOST_RANKS];
    MPI_Group group;
    doing(names[sync]);
    MPI_Win_get_group(w->win, &group);
    if (sync == FENCE) MPI_Win_fence(own(2) * MPI_MODE_NOSTORE, w->win);
    if (sync == GROUPS) MPI_Win_post(group, 0, w->win), MPI_Win_start(group, 0, w->win);
    if (sync == LOCK_ALL) MPI_Win_lock_all(0, w->win);
    for (int target = 0; target < size; target++) {
        first[target] = w->model[target][TICKETS];
        for (int origin = 0; origin < size; origin++) visit(w, origin, target, sync, turn, tickets + target);
    }
    if (sync == FENCE) MPI_Win_fence(MPI_MODE_NOSUCCEED, w->win);
    if (sync == GROUPS) MPI_Win_complete(w->win);
    if (sync == GROUPS && own(2)) MPI_Win_wait(w->win), is_over = 1;
    while (sync == GROUPS && !is_over) MPI_Win_test(w->win, &is_over);
    if (sync == LOCK_ALL) MPI_Win_unlock_all(w->win);
    MPI_Group_free(&group);
    end_operations(ALL);

    if (sync >= LOCK_SHARED) MPI_Barrier(w->team.comm), MPI_Win_lock(MPI_LOCK_SHARED, me, 0, w->win);
    compare(w->memory, w->model[me], 8 * w->len);
    if (sync >= LOCK_SHARED) MPI_Win_unlock(me, w->win);
    /* Each rank must have drawn a different ticket. This also keeps the next epoch from starting early. */
    for (int target = 0; target < size; target++) {
        CHECK(tickets[target] - first[target] < (uint64_t)size);
        tickets[target] = 1u << (tickets[target] - first[target]);
    }
    MPI_Allreduce(MPI_IN_PLACE, tickets, size, WORD, MPI_BOR, w->team.comm);
    for (int target = 0; target < size; target++) CHECK(tickets[target] == (1u << size) - 1);
}

void windows(Team team) {
    doing("making a window");
    int flavour = shared(4);
    MPI_Comm node;
    if (flavour == SHARED) MPI_Comm_split_type(team.comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node), team = team_of(node);
    Window w = {.team = team, .slice = shared_size(MOST_BYTES / 2 / team.size) / 8 + 1};
    w.len = COUNTERS + team.size * w.slice;
    size_t bytes = 8 * w.len, name = shared(1 << 16);
    bool is_ours = flavour == CREATE || flavour == DYNAMIC;
    Buffer memory = new_buffer(is_ours ? bytes : 0, NULL, true);
    w.memory = memory.start;
    if (flavour == CREATE) MPI_Win_create(w.memory, bytes, 1, MPI_INFO_NULL, team.comm, &w.win);
    if (flavour == ALLOCATE) MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, team.comm, &w.memory, &w.win);
    if (flavour == SHARED) MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, team.comm, &w.memory, &w.win);
    if (flavour == DYNAMIC) MPI_Win_create_dynamic(MPI_INFO_NULL, team.comm, &w.win);
    MPI_Win_set_errhandler(w.win, window_handler);
    if (flavour == DYNAMIC) MPI_Win_attach(w.win, w.memory, bytes), MPI_Get_address(w.memory, w.bases + team.rank);
    for (int rank = 0; rank < team.size; rank++) w.model[rank] = memcpy(malloc(bytes), noise(name + rank), bytes);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, team.rank, 0, w.win);
    memcpy(w.memory, w.model[team.rank], bytes);
    MPI_Win_unlock(team.rank, w.win);
    MPI_Allgather(MPI_IN_PLACE, 1, MPI_AINT, w.bases, 1, MPI_AINT, team.comm);

    for (int epochs = 1 + shared(4); epochs > 0; epochs--) epoch(&w);

    doing("freeing a window");
    if (flavour == DYNAMIC) MPI_Win_detach(w.win, w.memory);
    MPI_Win_free(&w.win);
    end_buffer(&memory, w.model[team.rank], memory.len);
    for (int rank = 0; rank < team.size; rank++) free(w.model[rank]);
    if (flavour == SHARED) MPI_Comm_free(&node);
}
