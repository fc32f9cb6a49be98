/* The calls that applications make between their computations, for two ranks.
 * Each step writes what it sends and reads what it gets, as a program does, so no cache line comes for free. */
#include "common.h"

static double *out, *in;
static int count, other;
static long steps;
static MPI_Request pair[2];
static MPI_Comm ring, backwards;
static MPI_Win win;
static MPI_Group neighbour;

enum { LINE = 64 / sizeof(double) };

/* Starts a step, and writes to each line of what it sends. */
static void produce(int items) {
    steps++;
    for (int i = 0; i < items; i += LINE) out[i] = steps + rank;
}

/* Reads and checks each line of what a step got. */
static void consume(int items, double expected) {
    int wrong = 0;
    for (int i = 0; i < items; i += LINE) wrong |= in[i] != expected;
    require(!wrong);
}

static void halo(void) {
    produce(count);
    MPI_Irecv(in, count, MPI_DOUBLE, other, 0, WORLD, &pair[0]);
    MPI_Isend(out, count, MPI_DOUBLE, other, 0, WORLD, &pair[1]);
    MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
    consume(count, steps + other);
}

static void persistent_halo(void) {
    produce(count);
    MPI_Startall(2, pair);
    MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
    consume(count, steps + other);
}

static void neighbour_halo(void) {
    produce(2 * count);
    MPI_Neighbor_alltoall(out, count, MPI_DOUBLE, in, count, MPI_DOUBLE, ring);
    consume(2 * count, steps + other);
}

/* The receiver does not know the length, as with pickled objects. */
static void probed_echo(void) {
    MPI_Message message;
    MPI_Status status;
    int items;
    produce(count);
    if (rank == 0) MPI_Send(out, count, MPI_DOUBLE, other, 0, WORLD);
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, &status);
    MPI_Get_count(&status, MPI_DOUBLE, &items);
    MPI_Mrecv(in, items, MPI_DOUBLE, &message, MPI_STATUS_IGNORE);
    consume(count, steps + other);
    if (rank == 1) MPI_Send(out, count, MPI_DOUBLE, other, 0, WORLD);
}

static void allreduce(void) {
    produce(count);
    MPI_Allreduce(out, in, count, MPI_DOUBLE, MPI_SUM, WORLD);
    consume(count, 2 * steps + 1);
}

static void iallreduce(void) {
    produce(count);
    MPI_Iallreduce(out, in, count, MPI_DOUBLE, MPI_SUM, WORLD, pair);
    MPI_Wait(pair, MPI_STATUS_IGNORE);
    consume(count, 2 * steps + 1);
}

/* The root rotates, so that no rank can run ahead. */
static void reduce(void) {
    produce(count);
    MPI_Reduce(out, in, count, MPI_DOUBLE, MPI_SUM, steps % 2, WORLD);
    if (rank == steps % 2) consume(count, 2 * steps + 1);
}

static void scatter(void) {
    produce(2 * count);
    MPI_Scatter(out, count, MPI_DOUBLE, in, count, MPI_DOUBLE, steps % 2, WORLD);
    consume(count, steps + steps % 2);
}

/* The order of the ranks alternates, so that the first cannot run ahead. */
static void scan(void) {
    produce(count);
    MPI_Scan(out, in, count, MPI_DOUBLE, MPI_SUM, steps % 2 ? backwards : WORLD);
    consume(count, rank == steps % 2 ? steps + rank : 2 * steps + 1);
}

static void reduce_scatter(void) {
    produce(2 * count);
    MPI_Reduce_scatter_block(out, in, count, MPI_DOUBLE, MPI_SUM, WORLD);
    consume(count, 2 * steps + 1);
}

static void alltoallv(void) {
    int counts[] = {count, count}, starts[2];
    starts[other] = 0, starts[rank] = count;
    produce(2 * count);
    MPI_Alltoallv(out, counts, starts, MPI_DOUBLE, in, counts, starts, MPI_DOUBLE, WORLD);
    consume(count, steps + other);
}

static void pscw_halo(void) {
    produce(count);
    MPI_Win_post(neighbour, 0, win), MPI_Win_start(neighbour, 0, win);
    MPI_Put(out, count, MPI_DOUBLE, other, 0, count, MPI_DOUBLE, win);
    MPI_Win_complete(win), MPI_Win_wait(win);
    consume(count, steps + other);
}

static void fenced_accumulate(void) {
    produce(count);
    for (int i = 0; i < count; i += LINE) in[i] = 1;
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    MPI_Accumulate(out, count, MPI_DOUBLE, other, 0, count, MPI_DOUBLE, MPI_SUM, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    consume(count, steps + other + 1);
}

static void split(void) {
    MPI_Comm reversed;
    int place;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Comm_rank(reversed, &place);
    MPI_Comm_free(&reversed);
    require(place == other);
}

static const struct {
    const char *name;
    void (*step)(void);
} CASES[] = {
    {"app:halo", halo},
    {"app:persistent-halo", persistent_halo},
    {"app:neighbour-halo", neighbour_halo},
    {"app:probed-echo", probed_echo},
    {"app:allreduce", allreduce},
    {"app:iallreduce", iallreduce},
    {"app:reduce", reduce},
    {"app:scatter", scatter},
    {"app:scan", scan},
    {"app:reduce-scatter", reduce_scatter},
    {"app:alltoallv", alltoallv},
    {"app:pscw-halo", pscw_halo},
    {"app:fenced-accumulate", fenced_accumulate},
    {"app:comm-split", split},
};

static void make_communicators(void) {
    MPI_Group everyone;
    MPI_Cart_create(WORLD, 1, &ranks, (int[]){1}, 0, &ring);
    MPI_Comm_split(WORLD, 0, other, &backwards);
    MPI_Comm_group(WORLD, &everyone);
    MPI_Group_incl(everyone, 1, &other, &neighbour);
    MPI_Group_free(&everyone);
}

static int run(void) {
    void (*step)(void) = NULL;
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++) step = is(CASES[i].name) ? CASES[i].step : step;
    if (!step) return 0;
    int has_window = step == pscw_halo || step == fenced_accumulate;
    size_t room = 2 * (size_t)size;
    count = size / sizeof(double), steps = 0, other = 1 - rank;
    out = memset(filled(room, 0), 0, room), in = memset(filled(room, 0), 0, room);
    make_communicators();
    if (has_window) MPI_Win_create(in, size, 1, MPI_INFO_NULL, WORLD, &win);
    if (step == persistent_halo) {
        MPI_Recv_init(in, count, MPI_DOUBLE, other, 0, WORLD, &pair[0]);
        MPI_Send_init(out, count, MPI_DOUBLE, other, 0, WORLD, &pair[1]);
    }
    measure(step, 1);
    if (step == persistent_halo) MPI_Request_free(&pair[0]), MPI_Request_free(&pair[1]);
    if (has_window) MPI_Win_free(&win);
    MPI_Comm_free(&ring), MPI_Comm_free(&backwards), MPI_Group_free(&neighbour);
    free(out), free(in);
    return 1;
}

int main(int argc, char **argv) { return run_cases(argc, argv, run); }
