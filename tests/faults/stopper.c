/* The ranks exchange messages until the file `go` exists. Each first writes its process number to pid-RANK. */
#include "../c/check.h"
#include <unistd.h>

int main(void) {
    start();
    char name[32];
    snprintf(name, sizeof name, "pid-%d", rank);
    FILE *file = fopen(name, "w");
    CHECK(file && fprintf(file, "%d\n", getpid()) > 0 && !fclose(file));
    MPI_Barrier(WORLD);
    puts("ready"), fflush(stdout);
    for (int is_over = 0; !is_over; usleep(20000)) {
        is_over = !access("go", F_OK);
        MPI_Allreduce(MPI_IN_PLACE, &is_over, 1, MPI_INT, MPI_LOR, WORLD);
    }
    if (rank == 0) puts("finished");
    return finish();
}
