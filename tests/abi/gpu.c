/* Usage: gpu LIBRARY before|after
 * Loads a GPU's library before or after MPI_Init, and passes memory that the processor cannot read, as a GPU's is. */
#include "../c/check.h"
#include <dlfcn.h>
#include <sys/mman.h>

#define REFUSED(call) CHECK_ERROR(call, MPI_ERR_BUFFER, "GPU memory")

int main(int argc, char **argv) {
    CHECK(argc == 3 && (strcmp(argv[2], "before") || dlopen(argv[1], RTLD_NOW)));
    start();
    int host[2], *device = mmap(NULL, MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Barrier(WORLD);
    CHECK(dlopen(argv[1], RTLD_NOW));

    MPI_Request request;
    REFUSED(MPI_Send(device, 1, MPI_INT, next, 0, WORLD));
    REFUSED(MPI_Irecv(device, MIB, MPI_BYTE, previous, 0, WORLD, &request));
    REFUSED(MPI_Allreduce(MPI_IN_PLACE, device, 1, MPI_INT, MPI_SUM, WORLD));
    REFUSED(MPI_Allgather(&rank, 1, MPI_INT, device, 1, MPI_INT, WORLD));
    CHECK(!MPI_Allgather(&rank, 1, MPI_INT, host, 1, MPI_INT, WORLD) && host[0] == 0 && host[1] == 1);

    MPI_Win win;
    REFUSED(MPI_Win_create(device, MIB, 1, MPI_INFO_NULL, WORLD, &win));
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, WORLD, &(void *){0}, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_fence(0, win);
    CHECK(!MPI_Put(host, 1, MPI_INT, next, 0, 1, MPI_INT, win));
    REFUSED(MPI_Put(device, 1, MPI_INT, next, 0, 1, MPI_INT, win));
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
    return finish();
}
