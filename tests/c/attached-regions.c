/* One operation may cover regions that were attached to a dynamic window one by one, if no gap lies between. */
#include "check.h"

enum { REGIONS = 5, INTS = 3000, ALL = REGIONS * INTS };
static int memory[ALL], out[ALL], in[ALL];

int main(void) {
    MPI_Aint own, there;
    MPI_Win win;
    start();
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    for (int region = REGIONS; region--;) MPI_Win_attach(win, memory + region * INTS, INTS * sizeof(int));
    MPI_Get_address(memory, &own);
    MPI_Sendrecv(&own, 1, MPI_AINT, previous, 0, &there, 1, MPI_AINT, next, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < ALL; i++) out[i] = i;
    for (int is_own = 0; is_own < 2; is_own++) {
        int target = is_own ? rank : next;
        MPI_Aint start = is_own ? own : there;
        MPI_Win_fence(0, win);
        MPI_Put(out, ALL, MPI_INT, target, start, ALL, MPI_INT, win);
        CHECK_EQ(MPI_Win_fence(0, win), MPI_SUCCESS);
        MPI_Accumulate(out, ALL, MPI_INT, target, start, ALL, MPI_INT, MPI_SUM, win);
        CHECK_EQ(MPI_Win_fence(0, win), MPI_SUCCESS);
        MPI_Get(in, ALL, MPI_INT, target, start, ALL, MPI_INT, win);
        CHECK_EQ(MPI_Win_fence(0, win), MPI_SUCCESS);
        for (int i = 0; i < ALL; i++) CHECK(in[i] == 2 * i && memory[i] == 2 * i);
    }
    MPI_Win_detach(win, memory + INTS);
    MPI_Win_fence(0, win);
    MPI_Put(out, 2, MPI_INT, next, there + (INTS - 1) * sizeof(int), 2, MPI_INT, win);
    CHECK_ERROR(MPI_Win_fence(0, win), MPI_ERR_RMA_RANGE, "outside");
    CHECK_EQ(memory[INTS], 2 * INTS);
    MPI_Win_free(&win);
    return finish();
}
