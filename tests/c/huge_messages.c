/* A message, a put and a get of more than 2 GiB and more than 2^31 elements.
 * setups: plain
 * large */
#include "check.h"
#include <sys/mman.h>

static const MPI_Count BYTES = ((MPI_Count)1 << 31) + 4104;
static const size_t WORDS = BYTES / 8;

static void check_words(const uint64_t *words, size_t from) {
    for (size_t i = 0; i < WORDS; i++) CHECK(words[i] == from + i);
}

static void number(uint64_t *words, size_t from) {
    for (size_t i = 0; i < WORDS; i++) words[i] = from + i;
}

int main(void) {
    uint64_t *words = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Status status;
    MPI_Count got;
    MPI_Win win;
    CHECK(words != MAP_FAILED);
    madvise(words, BYTES, MADV_HUGEPAGE);
    start();
    if (rank == 0) {
        number(words, 1);
        MPI_Send_c(words, BYTES, MPI_BYTE, 1, 0, WORLD);
    } else {
        MPI_Recv_c(words, BYTES, MPI_BYTE, 0, 0, WORLD, &status);
        MPI_Get_count_c(&status, MPI_BYTE, &got);
        CHECK(got == BYTES && count_of(&status, MPI_BYTE) == MPI_UNDEFINED && count_of(&status, MPI_INT) == BYTES / 4);
        check_words(words, 1);
    }
    MPI_Win_create(words, BYTES, 1, MPI_INFO_NULL, WORLD, &win);
    for (int getting = 0; getting < 2; getting++) {
        if (rank == getting) number(words, 2 + getting);
        MPI_Win_fence(0, win);
        if (rank == 0 && !getting) MPI_Put_c(words, BYTES, MPI_BYTE, 1, 0, BYTES, MPI_BYTE, win);
        if (rank == 0 && getting) MPI_Get_c(words, BYTES, MPI_BYTE, 1, 0, BYTES, MPI_BYTE, win);
        MPI_Win_fence(0, win);
        if (rank != getting) check_words(words, 2 + getting);
    }
    MPI_Win_free(&win);
    return finish();
}
