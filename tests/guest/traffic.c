/* Usage: traffic send|put|get BYTES COUNT LAPS
 *        traffic gather BYTES
 *        traffic rounds send|put|get BYTES COUNT
 *        traffic rounds add 8 COUNT
 *
 * The first form moves COUNT neighbouring blocks between two ranks, LAPS times, and checks the bytes.
 * It prints the seconds that the last lap took, and how many of them went into the calls that start it.
 * The second prints the seconds of a gather into fresh memory, of one into the same memory again, and of
 * touching as much fresh memory.
 * The third completes COUNT operations, one at a time: a message and its answer, or a put or get and its flush.
 * The fourth adds to a word in the same way, by each kind of atomic in turn, while the word's owner does too.
 */
#include "../c/check.h"

#include <sys/mman.h>
#include <unistd.h>

static char *fresh(size_t bytes) {
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static void move(const char *how, int bytes, int count, int laps) {
    int send = !strcmp(how, "send"), get = !strcmp(how, "get"), source = get;
    CHECK(send || get || !strcmp(how, "put"));
    size_t all = (size_t)bytes * count;
    char *memory = fresh(all);
    MPI_Request *requests = calloc(count, sizeof *requests);
    MPI_Win window;
    if (!send) MPI_Win_create(memory, rank ? all : 0, 1, MPI_INFO_NULL, WORLD, &window);
    double calls = 0, seconds = 0;
    for (int lap = 0; lap < laps; lap++) {
        if (rank == source) fill(memory, all, lap);
        MPI_Barrier(WORLD);
        if (!send && rank == 0) MPI_Win_lock(MPI_LOCK_SHARED, 1, MPI_MODE_NOCHECK, window);
        double began = MPI_Wtime();
        for (size_t at = 0, i = 0; at < all && (send || rank == 0); at += bytes, i++) {
            if (send && rank == 0) MPI_Isend(memory + at, bytes, MPI_BYTE, 1, 0, WORLD, &requests[i]);
            else if (send) MPI_Irecv(memory + at, bytes, MPI_BYTE, 0, 0, WORLD, &requests[i]);
            else if (get) MPI_Get(memory + at, bytes, MPI_BYTE, 1, at, bytes, MPI_BYTE, window);
            else MPI_Put(memory + at, bytes, MPI_BYTE, 1, at, bytes, MPI_BYTE, window);
        }
        calls = MPI_Wtime() - began;
        if (send) MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
        else if (rank == 0) MPI_Win_unlock(1, window);
        seconds = MPI_Wtime() - began;
        MPI_Barrier(WORLD);
        if (rank != source) CHECK_FILLED(memory, all, lap);
    }
    if (!send) MPI_Win_free(&window);
    if (rank == 0) printf("%f %f\n", seconds, calls);
}

static void rounds(const char *how, int bytes, int count) {
    int send = !strcmp(how, "send"), get = !strcmp(how, "get");
    CHECK(send || get || !strcmp(how, "put"));
    char *memory = fresh(bytes);
    if (rank == get) fill(memory, bytes, 1);
    MPI_Win window;
    MPI_Win_create(memory, bytes, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    for (int turn = 0; send && turn < 2 * count; turn++) {
        if (rank == turn % 2) MPI_Send(memory, bytes, MPI_BYTE, next, 0, WORLD);
        else MPI_Recv(memory, bytes, MPI_BYTE, next, 0, WORLD, MPI_STATUS_IGNORE);
    }
    for (int turn = 0; !send && rank == 0 && turn < count; turn++) {
        if (get) MPI_Get(memory, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, window);
        else MPI_Put(memory, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, window);
        MPI_Win_flush(1, window);
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    CHECK_FILLED(memory, bytes, 1);
}

/* Adds one to rank 1's word, and says whether it did. `seen` is the last value that this rank knows of. */
static int add_one(int turn, int64_t *seen, MPI_Win window) {
    int64_t one = 1, guess = *seen, more = guess + 1;
    if (turn % 3 == 0) MPI_Accumulate(&one, 1, MPI_INT64_T, 1, 0, 1, MPI_INT64_T, MPI_SUM, window);
    if (turn % 3 == 1) MPI_Fetch_and_op(&one, seen, MPI_INT64_T, 1, 0, MPI_SUM, window);
    if (turn % 3 == 2) MPI_Compare_and_swap(&more, &guess, seen, MPI_INT64_T, 1, 0, window);
    MPI_Win_flush(1, window);
    int has_added = turn % 3 != 2 || *seen == guess;
    CHECK(*seen >= guess);
    *seen += turn % 3 && has_added;
    return has_added;
}

static void additions(int count) {
    int64_t *word = (int64_t *)fresh(8), seen = 0, added = 0;
    MPI_Win window;
    MPI_Request end;
    MPI_Win_create(word, 8, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    for (int turn = 0; rank == 0 && turn < count; turn++) added += add_one(turn, &seen, window);
    MPI_Ibarrier(WORLD, &end);
    for (int is_over = 0; !is_over; MPI_Test(&end, &is_over, MPI_STATUS_IGNORE))
        for (int turn = 0; rank == 1 && turn < 30; turn++) added += add_one(turn, &seen, window);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Allreduce(MPI_IN_PLACE, &added, 1, MPI_INT64_T, MPI_SUM, WORLD);
    if (rank == 1) CHECK_EQ(*word, added);
}

static double gather(const char *out, char *in, int bytes) {
    MPI_Barrier(WORLD);
    double began = MPI_Wtime();
    MPI_Gather(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, 0, WORLD);
    double seconds = MPI_Wtime() - began;
    for (int from = 0; from < ranks && rank == 0; from++) CHECK_FILLED(in + (size_t)from * bytes, bytes, from);
    return seconds;
}

static void gathers(int bytes) {
    size_t all = (size_t)bytes * ranks, page = sysconf(_SC_PAGESIZE);
    char *out = filled(bytes, rank);
    gather(out, fresh(all), bytes); /* Connects. */
    char *in = fresh(all);
    double cold = gather(out, in, bytes), warm = gather(out, in, bytes);
    if (rank) return;
    volatile char *untouched = fresh(all);
    double began = MPI_Wtime();
    for (size_t at = 0; at < all; at += page) untouched[at] = 1;
    printf("%f %f %f\n", cold, warm, MPI_Wtime() - began);
}

int main(int argc, char **argv) {
    start();
    if (argc == 3 && !strcmp(argv[1], "gather")) gathers(atoi(argv[2]));
    else if (argc == 5 && ranks == 2 && !strcmp(argv[2], "add")) additions(atoi(argv[4]));
    else if (argc == 5 && ranks == 2 && !strcmp(argv[1], "rounds")) rounds(argv[2], atoi(argv[3]), atoi(argv[4]));
    else if (argc == 5 && ranks == 2) move(argv[1], atoi(argv[2]), atoi(argv[3]), atoi(argv[4]));
    else FAIL("see the usage at the top of traffic.c");
    return finish();
}
