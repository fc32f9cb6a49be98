/* What the programs that span jobs share. */
#include "../c/check.h"

static char *program;

/* Starts this program again, with `role` as its argument. `host` may be null. */
static inline MPI_Comm spawn(MPI_Comm comm, int count, char *role, const char *host) {
    MPI_Comm children;
    MPI_Info info;
    char *arguments[] = {role, NULL};
    MPI_Info_create(&info);
    if (host) MPI_Info_set(info, "host", host);
    MPI_Comm_spawn(program, arguments, count, info, 0, comm, &children, MPI_ERRCODES_IGNORE);
    MPI_Info_free(&info);
    return children;
}

static inline MPI_Comm parent(void) {
    MPI_Comm comm;
    MPI_Comm_get_parent(&comm);
    return comm;
}

static inline MPI_Comm merged(MPI_Comm inter, int high) {
    MPI_Comm all;
    MPI_Intercomm_merge(inter, high, &all);
    return all;
}

static inline int rank_in(MPI_Comm comm) {
    int own;
    MPI_Comm_rank(comm, &own);
    return own;
}

static inline int size_of(MPI_Comm comm) {
    int size;
    MPI_Comm_size(comm, &size);
    return size;
}

/* Every member of an intracommunicator sends every other a message of this size. */
static inline void all_pairs(MPI_Comm comm, int bytes) {
    int own = rank_in(comm), size = size_of(comm);
    char *out = filled((size_t)size * bytes, 0), *in = filled((size_t)size * bytes, 0);
    for (int to = 0; to < size; to++) fill(out + (size_t)to * bytes, bytes, own * size + to);
    MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, comm);
    for (int from = 0; from < size; from++) CHECK_FILLED(in + (size_t)from * bytes, bytes, from * size + own);
    free(out), free(in);
}
