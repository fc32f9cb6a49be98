/* Preloaded into the ranks of a stand-in MPI. By a message's length, a send goes wrong in one of three ways. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int MPI_Send(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    char spoilt[64];
    if (count == 64) {
        memcpy(spoilt, buffer, 64);
        spoilt[63] = 0;
        buffer = spoilt;
    }
    if (count == 256) {
        fputs("<script>broken & \033[31mred</script>\n", stderr);
        exit(7);
    }
    if (count == 1024) {
        if (system("touch \"$MARK/hung\"")) abort();
        for (;;) pause();
    }
    return PMPI_Send(buffer, count, type, to, tag, comm);
}
