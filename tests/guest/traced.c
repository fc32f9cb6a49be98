/* Usage: traced FIFO
 * Two ranks pass a large message. Then each writes its process and an address to FIFO, and waits until FIFO is gone.
 *
 * Usage: traced PROCESS ADDRESS
 * Succeeds if it may not read there. */
#define _GNU_SOURCE
#include "../c/check.h"
#include <errno.h>
#include <sys/uio.h>

int main(int argc, char **argv) {
    if (argc == 3) {
        struct iovec here = {&rank, 1}, there = {(void *)strtoul(argv[2], NULL, 16), 1};
        return !(process_vm_readv(atoi(argv[1]), &here, 1, &there, 1, 0) < 0 && errno == EPERM);
    }
    start();
    /* The first message of this size goes by a single copy wherever that is allowed, unless it crosses another. */
    enum { LARGE = 2 * MIB };
    char *out = filled(LARGE, rank), *in = filled(LARGE, 9);
    for (int sender = 0; sender < 2; sender++) {
        if (rank == sender) MPI_Send(out, LARGE, MPI_BYTE, next, 0, WORLD);
        else MPI_Recv(in, LARGE, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
    }
    CHECK_FILLED(in, LARGE, previous);
    FILE *fifo = fopen(argv[1], "w");
    CHECK(fifo && fprintf(fifo, "%d %p\n", getpid(), (void *)in) > 0 && !fclose(fifo));
    while (!access(argv[1], F_OK)) usleep(10000);
    return finish();
}
