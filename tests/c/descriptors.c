/* A rank has all its descriptors once it has met its peers: a first sleep or long message opens none.
 * setups: plain */
#include "check.h"
#include <dirent.h>
#include <unistd.h>

static int descriptors(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

int main(void) {
    start();
    MPI_Sendrecv(NULL, 0, MPI_BYTE, next, 0, NULL, 0, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
    int before = descriptors(), bytes = scaled(MIB);
    char *buffer = filled(bytes, rank);
    for (int late = 0; late < ranks; late++) {
        if (rank == late) usleep(50000);
        MPI_Sendrecv_replace(buffer, bytes, MPI_BYTE, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
    }
    CHECK_FILLED(buffer, bytes, rank);
    CHECK_EQ(descriptors(), before);
    free(buffer);
    return finish();
}
