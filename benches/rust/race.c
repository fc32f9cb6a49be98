/* The C side of ./race: 8-byte latency, 8-byte messages 64 at a time, 16-byte puts, and other calls on 8 bytes. */
#include <assert.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { WINDOW = 64, WORDS = 1 << 17, CALLS = 1000, BATCHES = 31 };
static int rank;
static uint64_t words[WORDS];
static MPI_Win window;

static void latency(uint64_t number) {
    uint64_t item = 0;
    for (int trip = 0; trip < 1000; trip++) {
        if (rank == 0) MPI_Send(&number, 1, MPI_UINT64_T, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(&item, 1, MPI_UINT64_T, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(&item, 1, MPI_UINT64_T, 0, 0, MPI_COMM_WORLD);
    }
    assert(item == number);
}

static void stream(uint64_t number) {
    uint64_t items[WINDOW];
    MPI_Request requests[WINDOW];
    for (int i = 0; i < WINDOW; i++) items[i] = rank == 0 ? number : 0;
    for (int trip = 0; trip < 100; trip++) {
        for (int i = 0; i < WINDOW; i++) {
            if (rank == 0) MPI_Isend(&items[i], 1, MPI_UINT64_T, 1, 0, MPI_COMM_WORLD, &requests[i]);
            else MPI_Irecv(&items[i], 1, MPI_UINT64_T, 0, 0, MPI_COMM_WORLD, &requests[i]);
        }
        MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
        if (rank == 0) MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        else MPI_Send(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
    }
    for (int i = 0; i < WINDOW; i++) assert(items[i] == number);
}

static void put(uint64_t number) {
    (void)number;
    MPI_Win_fence(0, window);
    for (int at = 0; rank == 0 && at < WORDS; at += 2)
        MPI_Put(&words[at], 2, MPI_UINT64_T, 1, at, 2, MPI_UINT64_T, window);
    MPI_Win_fence(0, window);
}

static void sendrecv(uint64_t number) {
    uint64_t item = 0;
    for (int i = 0; i < CALLS; i++)
        MPI_Sendrecv(&number, 1, MPI_UINT64_T, 1 - rank, 0, &item, 1, MPI_UINT64_T, 1 - rank, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
    assert(item == number);
}

static void allreduce(uint64_t number) {
    for (int i = 0; i < CALLS; i++) {
        uint64_t item = number;
        MPI_Allreduce(MPI_IN_PLACE, &item, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
        assert(item == 2 * number);
    }
}

static void iallreduce(uint64_t number) {
    for (int i = 0; i < CALLS; i++) {
        uint64_t item = number;
        MPI_Request request;
        MPI_Iallreduce(MPI_IN_PLACE, &item, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        assert(item == 2 * number);
    }
}

static void fetch_add(uint64_t number) {
    uint64_t one = 1, old = 0;
    MPI_Win_lock(MPI_LOCK_SHARED, 1 - rank, 0, window);
    for (int i = 0; i < CALLS; i++) {
        MPI_Fetch_and_op(&one, &old, MPI_UINT64_T, 1 - rank, 0, MPI_SUM, window);
        MPI_Win_flush_local(1 - rank, window);
    }
    MPI_Win_unlock(1 - rank, window);
    assert(old + 1 >= number * CALLS);
}

static int order(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void measure(const char *name, int operations, void (*batch)(uint64_t)) {
    double times[BATCHES];
    for (int i = 0; i < BATCHES; i++) {
        double start = MPI_Wtime();
        batch(i + 1);
        times[i] = MPI_Wtime() - start;
    }
    qsort(times, BATCHES, sizeof *times, order);
    if (rank == 0) printf("%s %.2f\n", name, times[BATCHES / 2] * 1e9 / operations);
}

int main(int argc, char **argv) {
    uint64_t *memory;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    measure("latency", 2000, latency);
    measure("stream", 100 * WINDOW, stream);
    for (int i = 0; i < WORDS; i++) words[i] = i + 1;
    MPI_Win_allocate(sizeof words, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    measure("put", WORDS / 2, put);
    for (int i = 0; rank == 1 && i < WORDS; i++) assert(memory[i] == words[i]);
    measure("sendrecv", CALLS, sendrecv);
    measure("allreduce", CALLS, allreduce);
    measure("iallreduce", CALLS, iallreduce);
    measure("fetch_add", CALLS, fetch_add);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
