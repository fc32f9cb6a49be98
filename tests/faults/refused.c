/* Usage: refused window|private BYTES...
 *        refused start KIB
 * The last rank asks for too much: each kind of window, and with `private` MPI_Alloc_mem too. Every rank must
 * get an error, and be able to go on. With `start`, MPI_Init has only that much address space to add. */
#include "../c/mixed.h"
#include <sys/resource.h>

static void refuse(MPI_Aint bytes, int private) {
    MPI_Comm node;
    MPI_Win win;
    void *base;
    int near;
    MPI_Aint mine = rank == ranks - 1 ? bytes : 64;
    CHECK_ERROR(MPI_Win_allocate(mine, 1, MPI_INFO_NULL, WORLD, &base, &win), MPI_ERR_NO_MEM, "MPI_Win_allocate");
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &near);
    if (near < ranks) mine = bytes;
    CHECK_ERROR(MPI_Win_allocate_shared(mine, 1, MPI_INFO_NULL, node, &base, &win), MPI_ERR_NO_MEM, "allocate_shared");
    MPI_Comm_free(&node);
    if (private) CHECK_ERROR(MPI_Alloc_mem(bytes, MPI_INFO_NULL, &base), MPI_ERR_NO_MEM, "no memory");
}

int main(int argc, char **argv) {
    CHECK(argc >= 3);
    if (!strcmp(argv[1], "start")) {
        rlim_t most = status_bytes("VmSize:") + atol(argv[2]) * KIB;
        CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){most, most}));
        start();
        MPI_Barrier(WORLD);
    } else {
        start();
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
        MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
        for (int i = 2; i < argc; i++) refuse(atol(argv[i]), !strcmp(argv[1], "private"));
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
        mixed(256 * KIB, 1);
    }
    if (rank == 0) printf("%d ranks are right\n", ranks);
    return finish();
}
