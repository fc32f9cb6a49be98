/* MPI_THREAD_MULTIPLE: threads that block in MPI at once, and wake each other.
 * ranks: 1 2 */
#include "check.h"
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { THREADS = 4 };
static MPI_Comm comms[THREADS];
static MPI_Win win;

static void *work(void *argument) {
    int id = (int)(intptr_t)argument, is_main, one = 1, before, sum;
    MPI_Is_thread_main(&is_main);
    CHECK(!is_main);
    for (int round = 0; round < scaled(60); round++) {
        int bytes = round % 10 ? round : 100 * KIB;
        char *out = filled(bytes, id + round), *in = filled(bytes, 99);
        MPI_Datatype type;
        MPI_Message message;
        MPI_Request request;
        MPI_Type_contiguous(bytes, MPI_BYTE, &type);
        MPI_Type_commit(&type);
        MPI_Isend(out, 1, type, next, id, WORLD, &request);
        MPI_Mprobe(MPI_ANY_SOURCE, id, WORLD, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(in, 1, type, &message, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Type_free(&type);
        CHECK_FILLED(in, bytes, id + round);
        MPI_Allreduce(&id, &sum, 1, MPI_INT, MPI_SUM, comms[id]);
        CHECK_EQ(sum, id * ranks);
        MPI_Fetch_and_op(&one, &before, MPI_INT, next, 0, MPI_SUM, win);
        MPI_Win_flush(next, win);
        free(out), free(in);
    }
    return NULL;
}

static void together(void) {
    pthread_t threads[THREADS];
    int counter = 0;
    MPI_Win_create(&counter, sizeof counter, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_lock_all(0, win);
    for (int i = 0; i < THREADS; i++) MPI_Comm_dup(WORLD, &comms[i]);
    for (intptr_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL), MPI_Comm_free(&comms[i]);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    CHECK_EQ(counter, THREADS * scaled(60));
}

enum { OPEN = 1000, LONGEST = 20000 };
static pthread_barrier_t all_posted;
static atomic_int matches[THREADS * OPEN];

/* A few are long enough for a rendezvous. */
static int words_of(int number) { return number % 250 ? 1 + number % 50 : scaled(LONGEST); }

/* Any thread's receive may take any message, which is full of its own number. */
static void *crowd_in(void *argument) {
    int id = (int)(intptr_t)argument, open = scaled(OPEN), *in[OPEN], *out[OPEN];
    MPI_Request receives[OPEN], sends[OPEN];
    for (int i = 0; i < open; i++) {
        CHECK((in[i] = malloc(LONGEST * sizeof(int))));
        MPI_Irecv(in[i], LONGEST, MPI_INT, i % 2 ? previous : MPI_ANY_SOURCE, i % 3 ? 0 : MPI_ANY_TAG, WORLD, &receives[i]);
    }
    pthread_barrier_wait(&all_posted);
    for (int i = 0, number = id * open; i < open; i++, number++) {
        CHECK((out[i] = malloc(words_of(number) * sizeof(int))));
        for (int at = 0; at < words_of(number); at++) out[i][at] = number;
        (i % 5 ? MPI_Isend : MPI_Issend)(out[i], words_of(number), MPI_INT, next, 0, WORLD, &sends[i]);
    }
    for (int left = open, i; left > 0; left--) {
        MPI_Status status;
        MPI_Waitany(open, receives, &i, &status);
        int number = in[i][0];
        CHECK(number >= 0 && number < THREADS * open);
        CHECK_EQ(count_of(&status, MPI_INT), words_of(number));
        for (int at = 0; at < words_of(number); at++) CHECK_EQ(in[i][at], number);
        matches[number]++;
        free(in[i]);
    }
    for (int i = 0; i < open; i++) MPI_Wait(&sends[i], MPI_STATUS_IGNORE), free(out[i]);
    return NULL;
}

static void crowd(void) {
    pthread_t threads[THREADS];
    pthread_barrier_init(&all_posted, NULL, THREADS);
    for (intptr_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, crowd_in, (void *)i);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    for (int number = 0; number < THREADS * scaled(OPEN); number++) CHECK_EQ(matches[number], 1);
}

static int on_query(void *state, MPI_Status *status) { return (void)state, (void)status, MPI_SUCCESS; }
static int on_free(void *state) { return ++*(int *)state, MPI_SUCCESS; }
static int on_cancel(void *state, int complete) { return (void)state, (void)complete, MPI_SUCCESS; }

/* Each pause is long enough for the main thread to fall asleep, and no peer is there to wake it. */
static void *wake(void *argument) {
    MPI_Request *requests = argument, cancelled = requests[1];
    usleep(30000);
    MPI_Ssend(&rank, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    usleep(30000);
    MPI_Grequest_complete(requests[0]);
    usleep(30000);
    MPI_Cancel(&cancelled);
    return NULL;
}

static void waking(void) {
    MPI_Request requests[2], copies[2];
    MPI_Status status;
    pthread_t thread;
    int value, freed = 0, cancelled;
    MPI_Grequest_start(on_query, on_free, on_cancel, &freed, &requests[0]);
    MPI_Irecv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_SELF, &requests[1]);
    pthread_create(&thread, NULL, wake, memcpy(copies, requests, sizeof copies));
    MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Wait(&requests[1], &status);
    pthread_join(thread, NULL);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(value == rank && freed == 1 && cancelled);
}

int main(void) {
    int level, is_main;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    started();
    MPI_Is_thread_main(&is_main);
    CHECK(level == MPI_THREAD_MULTIPLE && is_main);
    waking();
    together();
    crowd();
    return finish();
}
