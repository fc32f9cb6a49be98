/* A rank buffers only so much that it has not asked for. Then it says why its sender waits, and nothing is lost.
 * setups: plain
 * large */
#include "check.h"
#include <sys/stat.h>

/* From docs/limits.md. */
enum { CREDIT = 4 * MIB, OVERDRAFT = 256 * MIB };
enum { SLACK = 16 * MIB, BYTES = 4000, MESSAGES = 2 * OVERDRAFT / BYTES };

int main(void) {
    int message[BYTES / sizeof(int)] = {0}, saved, flag;
    start();
    warm_up();
    long before = resident_bytes();
    if (rank == 0) {
        for (message[0] = 0; message[0] < MESSAGES; message[0]++) MPI_Send(message, BYTES, MPI_BYTE, 1, 0, WORLD);
    } else if (rank == 1) {
        FILE *file = capture_warnings(&saved);
        for (struct stat written = {0}; written.st_size == 0; fstat(2, &written))
            MPI_Iprobe(0, 1, WORLD, &flag, MPI_STATUS_IGNORE);
        const char *text = warnings(file, saved);
        CHECK(strstr(text, "holds 256 MiB") && strstr(text, "sends of rank 0 wait"));
        for (int i = 0; i < MESSAGES; i++) {
            MPI_Recv(message, BYTES, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK_EQ(message[0], i);
        }
    }
    CHECK_BELOW(peak_bytes() - before, CREDIT + OVERDRAFT + SLACK);
    return finish();
}
