/* Traffic for the tests between hosts. Every byte is checked.
 * Usage: traffic mixed ROUNDS | stream BLOCKS | equal MIB | distinct MIB | until FILE | flood FILE */
#include "../c/check.h"

#include <unistd.h>

enum { LONGEST = 300 * KIB, BLOCK = 4 * MIB, AHEAD = 4 };

/* Sizes from one byte to a rendezvous, in no order. */
static int length_of(int i) { return 1 + (int)((i * 2654435761u >> 7) % LONGEST >> i * 7 % 17); }

/* Eight messages to the next rank, under one tag, so that only their order tells them apart. */
static void pass_on(int round) {
    void *out[8], *in = filled(LONGEST, 0);
    MPI_Request requests[8];
    for (int k = 0, i = 8 * round; k < 8; k++, i++) {
        out[k] = filled(length_of(i), i + rank);
        MPI_Isend(out[k], length_of(i), MPI_BYTE, next, 0, WORLD, &requests[k]);
    }
    for (int i = 8 * round; i < 8 * round + 8; i++) {
        MPI_Status status;
        MPI_Recv(in, LONGEST, MPI_BYTE, previous, 0, WORLD, &status);
        CHECK_EQ(count_of(&status, MPI_BYTE), length_of(i));
        CHECK_FILLED(in, length_of(i), i + previous);
    }
    for (int k = 0; k < 8; k++) MPI_Wait(&requests[k], MPI_STATUS_IGNORE), free(out[k]);
    free(in);
}

/* Messages, puts, gets and additions. An addition that came twice would show in the count. */
static void mixed(int rounds) {
    struct { int64_t count; char bytes[LONGEST]; } *exposed = calloc(1, sizeof *exposed);
    MPI_Win window;
    MPI_Win_create(exposed, sizeof *exposed, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock_all(0, window);
    for (int round = 0; round < rounds; round++) {
        pass_on(round);
        int length = length_of(round);
        int64_t one = 1, before;
        void *out = filled(length, round), *back = filled(length, round + 1);
        MPI_Put(out, length, MPI_BYTE, next, sizeof one, length, MPI_BYTE, window);
        MPI_Fetch_and_op(&one, &before, MPI_INT64_T, next, 0, MPI_SUM, window);
        MPI_Win_flush(next, window);
        MPI_Get(back, length, MPI_BYTE, next, sizeof one, length, MPI_BYTE, window);
        MPI_Win_flush(next, window);
        CHECK_EQ(before, round);
        CHECK_FILLED(back, length, round);
        free(out), free(back);
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    CHECK_EQ(exposed->count, rounds);
    free(exposed);
}

/* Every other rank sends blocks to rank 0, which prints the speed. */
static void stream(int blocks) {
    int slots = rank ? AHEAD : AHEAD * (ranks - 1);
    char *memory = filled((size_t)slots * BLOCK, 0);
    MPI_Request *requests = calloc(slots, sizeof *requests);
    double seconds = 0;
    for (int round = 0; round < blocks / AHEAD; round++) {
        for (int k = 0; rank && k < AHEAD; k++) fill(memory + k * BLOCK, BLOCK, round + (rank - 1) * AHEAD + k);
        MPI_Barrier(WORLD);
        double began = MPI_Wtime();
        for (int k = 0; k < slots; k++) {
            char *block = memory + (size_t)k * BLOCK;
            if (rank) MPI_Isend(block, BLOCK, MPI_BYTE, 0, 0, WORLD, &requests[k]);
            else MPI_Irecv(block, BLOCK, MPI_BYTE, 1 + k / AHEAD, 0, WORLD, &requests[k]);
        }
        for (int k = 0; k < slots; k++) MPI_Wait(&requests[k], MPI_STATUS_IGNORE);
        seconds += MPI_Wtime() - began;
        MPI_Barrier(WORLD);
        for (int k = 0; !rank && k < slots; k++) CHECK_FILLED(memory + (size_t)k * BLOCK, BLOCK, round + k);
    }
    if (!rank) printf("%.0f MB/s\n", blocks / AHEAD * (double)slots * BLOCK / seconds / 1e6);
    free(memory), free(requests);
}

static void check_values(const double *values, int count, int is_equal, const char *how) {
    for (int i = 0; i < count; i++)
        if (values[i] != (is_equal ? 1 : i)) FAIL("value %d of a %s is %a", i, how, values[i]);
}

/* Doubles go from rank 1 to rank 0 by a message, a put and a get. If they are all equal, a datagram that was cut and
 * joined to another still ends in the right bytes. */
static void doubles(int megabytes, int is_equal) {
    int count = megabytes * (MIB / sizeof(double));
    double *values = calloc(count, sizeof *values);
    for (int i = 0; rank == 1 && i < count; i++) values[i] = is_equal ? 1 : i;
    MPI_Win window;
    MPI_Win_create(values, count * sizeof *values, sizeof *values, MPI_INFO_NULL, WORLD, &window);
    const char *ways[] = {"message", "put", "get"};
    for (int way = 0; way < 3; way++) {
        if (rank == 0) memset(values, 0, count * sizeof *values);
        MPI_Win_fence(0, window);
        if (way == 0 && rank == 1) MPI_Send(values, count, MPI_DOUBLE, 0, 0, WORLD);
        if (way == 0 && rank == 0) MPI_Recv(values, count, MPI_DOUBLE, 1, 0, WORLD, MPI_STATUS_IGNORE);
        if (way == 1 && rank == 1) MPI_Put(values, count, MPI_DOUBLE, 0, 0, count, MPI_DOUBLE, window);
        if (way == 2 && rank == 0) MPI_Get(values, count, MPI_DOUBLE, 1, 0, count, MPI_DOUBLE, window);
        MPI_Win_fence(0, window);
        if (rank == 0) check_values(values, count, is_equal, ways[way]);
    }
    MPI_Win_free(&window);
    free(values);
}

/* Rank 1 keeps the link to rank 0 full until the file exists. It prints its process id once all is under way. */
static void flood(const char *file) {
    char *block = filled(BLOCK, 0);
    if (rank == 1) printf("running %d\n", getpid()), fflush(stdout);
    for (int is_over = 0; !is_over;) {
        MPI_Status status;
        if (rank == 1) MPI_Send(block, BLOCK, MPI_BYTE, 0, is_over = access(file, F_OK) == 0, WORLD);
        else MPI_Recv(block, BLOCK, MPI_BYTE, 1, MPI_ANY_TAG, WORLD, &status), is_over = status.MPI_TAG;
    }
    CHECK_FILLED(block, BLOCK, 0);
    free(block);
}

/* Goes on until the file exists. Rank 1 prints its process id once all is under way. */
static void until(const char *file) {
    for (int round = 0, is_over = 0; !is_over; round++) {
        pass_on(round);
        if (round == 1 && rank == 1) printf("running %d\n", getpid()), fflush(stdout);
        is_over = access(file, F_OK) == 0;
        MPI_Allreduce(MPI_IN_PLACE, &is_over, 1, MPI_INT, MPI_MAX, WORLD);
    }
}

int main(int argc, char **argv) {
    start();
    CHECK_EQ(argc, 3);
    if (!strcmp(argv[1], "mixed")) mixed(atoi(argv[2]));
    else if (!strcmp(argv[1], "stream")) stream(atoi(argv[2]));
    else if (!strcmp(argv[1], "equal")) doubles(atoi(argv[2]), 1);
    else if (!strcmp(argv[1], "distinct")) doubles(atoi(argv[2]), 0);
    else if (!strcmp(argv[1], "flood")) flood(argv[2]);
    else if (!strcmp(argv[1], "until")) until(argv[2]);
    else FAIL("no mode %s", argv[1]);
    return finish();
}
