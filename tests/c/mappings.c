/* Messages leave the program's mappings as they were, and memory is taken only when it is used.
 * large */
#define _GNU_SOURCE
#include "check.h"
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>

enum { BYTES = 24 * MIB, PAGE = 4 * KIB, SLACK = 6 * MIB };
enum Call { SEND, BCAST, GATHER, ALLGATHER, PUT, CALLS };

/* Between two inaccessible pages, so that it merges with no neighbour. */
static char *fresh(size_t bytes) {
    char *memory = mmap(NULL, bytes + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED && !mprotect(memory + PAGE, bytes, PROT_READ | PROT_WRITE));
    return memory + PAGE;
}

/* A line of what /proc/self/smaps says of the mapping that is exactly these bytes. */
static void describe(const char *memory, size_t bytes, const char *label, char line[static 256]) {
    char range[64];
    FILE *maps = fopen("/proc/self/smaps", "r");
    snprintf(range, sizeof range, "%zx-%zx ", (size_t)memory, (size_t)memory + bytes);
    do CHECK(fgets(line, 256, maps)); while (strncmp(line, range, strlen(range)));
    do CHECK(fgets(line, 256, maps)); while (strncmp(line, label, strlen(label)));
    fclose(maps);
}

/* Fills `in` on rank 1 from `out`. */
static void move(enum Call call, char *out, char *in) {
    MPI_Win win;
    if (call == SEND && rank == 0) MPI_Send(out, BYTES, MPI_BYTE, 1, 0, WORLD);
    if (call == SEND && rank == 1) MPI_Recv(in, BYTES, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    if (call == BCAST) MPI_Bcast(rank ? in : out, BYTES, MPI_BYTE, 0, WORLD);
    if (call == GATHER) MPI_Gather(out + rank * BYTES / 2, BYTES / 2, MPI_BYTE, in, BYTES / 2, MPI_BYTE, 1, WORLD);
    if (call == ALLGATHER) MPI_Allgather(out + rank * BYTES / 2, BYTES / 2, MPI_BYTE, in, BYTES / 2, MPI_BYTE, WORLD);
    if (call != PUT) return;
    MPI_Win_create(in, BYTES, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_fence(0, win);
    if (rank == 0) MPI_Put(out, BYTES, MPI_BYTE, 1, 0, BYTES, MPI_BYTE, win);
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}

static void flags_stay(void) {
    char *out = filled(BYTES, 1), before[256], after[256];
    for (int round = 0; round < 2 * CALLS; round++) {
        char *in = fresh(BYTES);
        if (round % 2) CHECK(!madvise(in, BYTES, MADV_NOHUGEPAGE));
        describe(in, BYTES, "VmFlags:", before);
        move(round / 2, out, in);
        describe(in, BYTES, "VmFlags:", after);
        if (strcmp(before, after)) FAIL("round %d changed\n%sto\n%s", round, before, after);
        describe(in, BYTES, "AnonHugePages:", after);
        if (round % 2) CHECK_EQ(atol(strchr(after, ':') + 1), 0);
        char *grown = mremap(in, BYTES, 2 * BYTES, MREMAP_MAYMOVE);
        CHECK(grown != MAP_FAILED);
        if (rank == 1) CHECK_FILLED(grown, BYTES, 1);
        munmap(grown, 2 * BYTES);
    }
    free(out);
}

/* Pages that are only read stay shared with the kernel's page of zeroes, however often they are sent. */
static void zeroes_take_no_room(void) {
    char *zeroes = fresh(BYTES), *in = filled(BYTES, 1), line[256];
    for (int round = 0; round < 40; round++) move(SEND, zeroes, in);
    describe(zeroes, BYTES, "Anonymous:", line);
    CHECK_EQ(atol(strchr(line, ':') + 1), 0);
    munmap(zeroes, BYTES), free(in);
}

/* The memory that the ranks share, which is one file. */
static long shared_bytes(void) {
    char path[64], target[64];
    struct stat file = {0};
    for (int descriptor = 0; descriptor < 256; descriptor++) {
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
        if (readlink(path, target, sizeof target) > 15 && !strncmp(target, "/memfd:tramline", 15)) fstat(descriptor, &file);
    }
    return file.st_blocks * 512;
}

static void untouched_memory_is_free(void) {
    MPI_Win win;
    char *base, *block, in[256 * KIB];
    long before = shared_bytes() + resident_bytes();
    MPI_Win_allocate(1024 * MIB, 1, MPI_INFO_NULL, WORLD, &base, &win);
    MPI_Alloc_mem(BYTES, MPI_INFO_NULL, &block);
    base[500 * MIB] = 1, fill(block + MIB, sizeof in, rank);
    MPI_Sendrecv(block + MIB, sizeof in, MPI_BYTE, next, 0, in, sizeof in, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK_FILLED(in, sizeof in, previous);
    int status;
    pid_t child = fork();
    if (child == 0) _exit(first_wrong(block + MIB, sizeof in, rank) < sizeof in);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    MPI_Barrier(WORLD);
    CHECK_BELOW(shared_bytes() + resident_bytes() - before, 2 * SLACK);
    MPI_Free_mem(block);
    MPI_Win_free(&win);
}

/* Each rank's part would fit the machine, but not both. */
static void too_much_is_refused(void) {
    struct sysinfo machine;
    MPI_Win win;
    char *base;
    sysinfo(&machine);
    MPI_Aint bytes = (machine.totalram + machine.totalswap) * machine.mem_unit / 3 * 2;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, WORLD, &base, &win), MPI_ERR_NO_MEM, "memory and swap");
}

int main(void) {
    start();
    flags_stay();
    zeroes_take_no_room();
    untouched_memory_is_free();
    if (shared_bytes() > 0) too_much_is_refused();
    return finish();
}
