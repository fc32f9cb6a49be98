/* Memory from MPI_Alloc_mem, which ranks of a node map: in messages, in windows, and across a fork.
 * ranks: 2 3 */
#include "check.h"
#include <sys/wait.h>
#include <unistd.h>

static char *allocated(size_t bytes, int seed) {
    char *memory;
    MPI_Alloc_mem(bytes, MPI_INFO_NULL, &memory);
    fill(memory, bytes, seed);
    return memory;
}

/* Either end, both or neither have such memory, which is freed and comes back for the next message. */
static void messages(void) {
    for (int round = 0; round < 24; round++) {
        int bytes = scaled((40 * KIB << round / 4) + round), shift = 7 * round, seed = 10 * round;
        char *out = round & 1 ? allocated(bytes + shift, 0) : filled(bytes + shift, 0);
        char *in = round & 2 ? allocated(bytes + 1, 1) : filled(bytes + 1, 1);
        fill(out + shift, bytes, seed + rank);
        MPI_Sendrecv(out + shift, bytes, MPI_BYTE, next, 0, in, bytes + 1, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_FILLED(in, bytes, seed + previous);
        CHECK_EQ((unsigned char)in[bytes], pattern(bytes, 1));
        round & 1 ? (void)MPI_Free_mem(out) : free(out);
        round & 2 ? (void)MPI_Free_mem(in) : free(in);
    }
}

/* More blocks than a rank keeps views of. */
static void many_blocks(void) {
    enum { BLOCKS = 70, BYTES = 66 * KIB };
    char *blocks[BLOCKS], *in = filled(BYTES, 0);
    int count = scaled(BLOCKS);
    for (int i = 0; i < count; i++) blocks[i] = allocated(BYTES, i + rank);
    for (int i = 0; i < 2 * count; i++) {
        MPI_Sendrecv(blocks[i % count], BYTES, MPI_BYTE, next, 0, in, BYTES, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_FILLED(in, BYTES, i % count + previous);
    }
    for (int i = 0; i < count; i++) MPI_Free_mem(blocks[i]);
    free(in);
}

/* A window on a part of a block. The last rank has the same, or no memory, or its own. */
static void windows(void) {
    enum { BLOCK = 64 * KIB, FROM = 5000, BYTES = 800 };
    for (int kind = 0; kind < 3; kind++) {
        int last = rank == ranks - 1, one = 1, before;
        char *block = last && kind == 2 ? filled(BLOCK, 2) : allocated(BLOCK, 2), *out = filled(BYTES, rank);
        MPI_Win win;
        memset(block + FROM, 0, sizeof one);
        MPI_Win_create(block + FROM, last && kind == 1 ? 0 : 8 + BYTES, 1, MPI_INFO_NULL, WORLD, &win);
        MPI_Win_lock_all(0, win);
        MPI_Fetch_and_op(&one, &before, MPI_INT, 0, 0, MPI_SUM, win);
        if (kind != 1 || next != ranks - 1) MPI_Put(out, BYTES, MPI_BYTE, next, 8, BYTES, MPI_BYTE, win);
        MPI_Win_unlock_all(win);
        MPI_Win_free(&win);
        if (rank == 0) CHECK_EQ(*(int *)(block + FROM), ranks);
        if (kind != 1 || !last) CHECK_FILLED(block + FROM + 8, BYTES, previous);
        CHECK_FILLED(block, FROM, 2);
        CHECK_EQ((unsigned char)block[FROM + 8 + BYTES], pattern(FROM + 8 + BYTES, 2));
        last && kind == 2 ? free(block) : (void)MPI_Free_mem(block);
        free(out);
    }
}

/* Parent and child each write, and neither sees the other's. */
static void forking(void) {
    char *memory = allocated(MIB, 3), word;
    int ends[2], status;
    CHECK(!pipe(ends));
    pid_t child = fork();
    if (child == 0) {
        int is_kept = read(ends[0], &word, 1) == 1 && first_wrong(memory, MIB, 3) == MIB;
        fill(memory, MIB, 5);
        _exit(!is_kept);
    }
    fill(memory, MIB, 4);
    CHECK(write(ends[1], "", 1) == 1 && waitpid(child, &status, 0) == child);
    CHECK_EQ(status, 0);
    CHECK_FILLED(memory, MIB, 4);
    MPI_Free_mem(memory);
}

int main(void) {
    start();
    messages();
    many_blocks();
    windows();
    forking();
    messages();
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    char *memory = allocated(MIB, 6), *kept = allocated(MIB, 7);
    CHECK_ERROR(MPI_Free_mem(memory + 4096), MPI_ERR_BASE, "not from MPI_Alloc_mem");
    CHECK_EQ(MPI_Free_mem(memory), MPI_SUCCESS);
    CHECK_ERROR(MPI_Free_mem(memory), MPI_ERR_BASE, "was freed");
    finish();
    CHECK_FILLED(kept, MIB, 7);
}
