/* Usage: soak SEED FIRST_STEP STEPS SECONDS PATIENCE SCALE FAULT
 * A seeded mix of all operations, checked against a model. scripts/soak builds and starts it.
 * A step depends on the seed, its number and the number of ranks alone, so a run can start at any. */
#include "soak.h"

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <threads.h>
#include <unistd.h>

/* Ranks meet after this many steps, to measure themselves and agree whether to go on. */
enum { ROUND = 25, LEAST_TO_JUDGE = 1500 };

static const char *_Atomic activity = "starting";
MPI_Errhandler window_handler;
static unsigned long long seed;
static _Atomic long step;
static const char *fault;
static Team world;

void fail(const char *format, ...) {
    char text[MPI_MAX_ERROR_STRING];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    dprintf(2, "soak: rank %d, seed %llu, step %ld, in %s: %s\n", world.rank, seed, step, activity, text);
    _exit(1);
}

void doing(const char *what) { activity = what; }
bool is_faulty(const char *kind) { return world.rank == world.size - 1 && strcmp(fault, kind) == 0; }

static void on_error(int code) {
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, text, &(int){0});
    fail("%s", text);
}

static void on_comm_error(MPI_Comm *comm, int *code, ...) { (void)comm, on_error(*code); }
static void on_window_error(MPI_Win *win, int *code, ...) { (void)win, on_error(*code); }
static void on_signal(int number) { fail("signal %d", number); }

static int watch(void *patience) {
    for (long seen = -1, still = 0;; thrd_sleep(&(struct timespec){.tv_nsec = 100000000}, NULL)) {
        still = step == seen ? still + 1 : 0, seen = step;
        if (still >= 10 * *(double *)patience) fail("hang: no step has ended for %g s", *(double *)patience);
    }
    return 0;
}

Team team_of(MPI_Comm comm) {
    Team team = {.comm = comm};
    MPI_Comm_rank(comm, &team.rank);
    MPI_Comm_size(comm, &team.size);
    return team;
}

/* The world, or a new communicator whose members and their order are checked. */
static Team choose_team(void) {
    doing("making a communicator");
    int way = shared(10), turn = shared(world.size), cut = shared(world.size), members[MOST_RANKS], size = 0, rank = 0;
    if (way >= 5) return world;
    if (way < 2) turn = cut = 0;
    for (int i = 0; i < world.size; i++) {
        int member = (i + turn) % world.size;
        if (member == world.rank) rank = size;
        if ((member < cut) == (world.rank < cut)) members[size++] = member;
    }
    MPI_Comm comm;
    MPI_Group all, some, made;
    MPI_Request request;
    MPI_Comm_group(world.comm, &all);
    MPI_Group_incl(all, size, members, &some);
    if (way == 0) MPI_Comm_dup(world.comm, &comm);
    if (way == 1) MPI_Comm_idup(world.comm, &comm, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (way == 2) MPI_Comm_split(world.comm, world.rank < cut, rank, &comm);
    if (way == 3) MPI_Comm_create(world.comm, some, &comm);
    if (way == 4) MPI_Comm_create_group(world.comm, some, 0, &comm);
    int likeness;
    MPI_Comm_group(comm, &made);
    MPI_Group_compare(made, some, &likeness);
    CHECK(likeness == MPI_IDENT);
    MPI_Group_free(&all), MPI_Group_free(&some), MPI_Group_free(&made);
    return team_of(comm);
}

static void collective(Team team) {
    Collective one;
    start_collective(&one, team, true);
    end_collective(&one);
}

/* Up to two collectives of the world run in the background, while each team does a few things. */
static void take_step(void) {
    static void (*const activities[])(Team) = {messages, messages, messages, ring, cancels, collective, collective, windows};
    seed_step(seed, step, world.rank);
    Collective background[2];
    int count = shared(2) * (1 + shared(2));
    for (int i = 0; i < count; i++) start_collective(background + i, world, false);
    Team team = choose_team();
    uint64_t part = shared(SIZE_MAX);
    for (int left = 1 + shared(3); left > 0; left--) {
        /* The nodes of a team may have drawn different amounts for a shared window. */
        seed_step(part, left, world.rank);
        activities[shared(sizeof activities / sizeof *activities)](team);
    }
    if (team.comm != world.comm) MPI_Comm_free(&team.comm);
    while (count > 0) end_collective(background + --count);
    /* A rank that computes leaves its part to the helper thread. */
    if (!own(200)) usleep(own(5000));

    static void *volatile leaked;
    if (is_faulty("hang")) MPI_Recv(NULL, 0, MPI_BYTE, 0, 99, world.comm, MPI_STATUS_IGNORE);
    for (int i = 0; i < 10 && is_faulty("heap"); i++) leaked = malloc(8), CHECK(leaked);
    if (is_faulty("descriptor") && step % ROUND == 0) open("/dev/null", O_RDONLY);
}

int main(int count, char **words) {
    if (count != 8) return fputs("soak: start this by scripts/soak\n", stderr), 2;
    seed = strtoull(words[1], NULL, 10), fault = words[7];
    step = atol(words[2]);
    long first = step, steps = atol(words[3]);
    static double seconds, patience;
    seconds = atof(words[4]), patience = atof(words[5]);
    prepare_data(atoi(words[6]));
    signal(SIGSEGV, on_signal), signal(SIGBUS, on_signal), signal(SIGABRT, on_signal);

    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &(int){0});
    world = team_of(MPI_COMM_WORLD);
    CHECK(world.size <= MOST_RANKS && thrd_create(&(thrd_t){0}, watch, &patience) == thrd_success);
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(on_comm_error, &handler);
    MPI_Comm_set_errhandler(world.comm, handler);
    MPI_Win_create_errhandler(on_window_error, &window_handler);

    double began = MPI_Wtime(), progress = 0;
    while (progress < 1) {
        do take_step();
        while ((++step - first) % ROUND && step - first != steps);
        doing("measuring");
        progress = steps ? (double)(step - first) / steps : (MPI_Wtime() - began) / seconds;
        MPI_Allreduce(MPI_IN_PLACE, &progress, 1, MPI_DOUBLE, MPI_MAX, world.comm);
        sample(progress);
        MPI_Barrier(world.comm);
    }
    const char *growth = step - first >= LEAST_TO_JUDGE ? judge_growth(step - first) : "too few to judge growth";
    doing("finalizing");
    MPI_Finalize();
    if (world.rank == 0) printf("%ld steps; %s\n", step - first, growth);
    return 0;
}
