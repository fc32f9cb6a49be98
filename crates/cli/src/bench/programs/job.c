/* What a job costs before it does any work. With no case this is the smallest useful job, which the driver
 * times from launch to exit. */
#include "common.h"

/* This rank's share of the memory that it maps: a page that n processes map counts as 1/n. */
static double proportional_bytes(void) {
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    if (!file) fail("/proc/self/smaps_rollup", strerror(errno));
    char line[256];
    double kib = 0;
    while (fgets(line, sizeof line, file) && sscanf(line, "Pss: %lf", &kib) != 1) {}
    fclose(file);
    return kib * KIB;
}

static void exchange(int distance) {
    int to = (rank + distance) % ranks, from = (rank + ranks - distance) % ranks;
    char out[KIB], in[KIB];
    for (int i = 0; i < 100; i++) {
        fill(out, KIB, rank + i);
        MPI_Sendrecv(out, KIB, MPI_BYTE, to, 0, in, KIB, MPI_BYTE, from, 0, WORLD, MPI_STATUS_IGNORE);
        verify(in, KIB, from + i);
    }
}

static int run(void) {
    if (is("memory:ring")) exchange(1), exchange(ranks - 1);
    else if (is("memory:everyone")) for (int distance = 1; distance < ranks; distance++) exchange(distance);
    else return 0;
    MPI_Barrier(WORLD);
    double share = proportional_bytes() / ranks;
    MPI_Allreduce(&share, &result, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    return 1;
}

int main(int argc, char **argv) { return run_cases(argc, argv, run); }
