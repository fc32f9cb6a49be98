/* So many cancellations that a search for each would outlast the job's time limit.
 * setups: plain */
#include "check.h"

static void cancel_newest_first(int count, MPI_Request *requests) {
    for (int i = count; i--;) MPI_Cancel(&requests[i]);
    for (int i = 0; i < count; i++) {
        MPI_Status status;
        int is_cancelled;
        MPI_Wait(&requests[i], &status);
        MPI_Test_cancelled(&status, &is_cancelled);
        CHECK(is_cancelled);
    }
}

int main(void) {
    int count = scaled(500000), value = 0, flag;
    MPI_Request *requests = malloc(count * sizeof *requests);
    start();
    for (int i = 0; i < count; i++) MPI_Irecv(&value, 1, MPI_INT, previous, 0, WORLD, &requests[i]);
    cancel_newest_first(count, requests);
    MPI_Barrier(WORLD);
    /* First most sends are still queued here, because their receiver sleeps. Then all have reached it. */
    for (int have_arrived = 0; have_arrived < 2; have_arrived++) {
        if (rank == 1 && !have_arrived) usleep(200000);
        for (int i = 0; rank == 0 && i < count; i++) MPI_Issend(&value, 1, MPI_INT, 1, 0, WORLD, &requests[i]);
        if (have_arrived) MPI_Barrier(WORLD);
        if (rank == 0) cancel_newest_first(count, requests);
        MPI_Barrier(WORLD);
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, MPI_STATUS_IGNORE);
        CHECK(!flag);
        MPI_Barrier(WORLD);
    }
    free(requests);
    return finish();
}
