/* The sentinels, and the procedures that have no function in C. */
#include "support.h"
#include <string.h>

/* As initialised data, a sentinel replaces the common block of a library that is linked with ours. Otherwise
 * two such libraries that a process loads apart would each have their own. */
#define DEFINE_SENTINEL(name, bytes) __attribute__((section(".data"), aligned(64))) char name[bytes] = {0};
SENTINELS(DEFINE_SENTINEL)

/* The C library has these, for C code to which Fortran passes a status. */
EXPORT extern void *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE, *MPI_F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE;

__attribute__((constructor)) static void tell_c(void) {
    MPI_F_STATUS_IGNORE = in_mpif_h(STATUS_IGNORE), MPI_F_STATUSES_IGNORE = in_mpif_h(STATUSES_IGNORE);
    MPI_F08_STATUS_IGNORE = in_f08(STATUS_IGNORE), MPI_F08_STATUSES_IGNORE = in_f08(STATUSES_IGNORE);
}

#define WITH_PMPI(name, target) \
    ALIAS(mpi_##name, target) ALIAS(pmpi_##name, target) ALIAS(mpi_##name##_, target) ALIAS(pmpi_##name##_, target)

/* The call itself is what keeps the compiler from moving accesses across it. */
static void sync_reg(void *buffer) {}
WITH_PMPI(f_sync_reg_, sync_reg)
WITH_PMPI(f_sync_reg_f08_, sync_reg)
WITH_PMPI(f_sync_reg_f08ts_, sync_reg)

static void copy_status(void *from, void *to, int *ierror) {
    int error = MPI_SUCCESS;
    if (status_in(from) != from || status_in(to) != to)
        error = tramline_fortran_raise("MPI_Status_f2f08 or MPI_Status_f082f", OWNER_NONE, 0, MPI_ERR_ARG,
                                       "the status is MPI_STATUS_IGNORE");
    else memmove(to, from, STATUS_BYTES);
    if (ierror) *ierror = error;
}
WITH_PMPI(status_f2f08_, copy_status)
WITH_PMPI(status_f082f_, copy_status)
WITH_PMPI(status_f2f08_f08_, copy_status)
WITH_PMPI(status_f082f_f08_, copy_status)

#ifdef FACE_STANDARD
static void size_of(const Array *array, int *size, int *ierror) {
    *size = array->element_bytes;
    if (ierror) *ierror = MPI_SUCCESS;
}
WITH_PMPI(sizeof_f08ts_, size_of)
#else
/* What the modules of other MPIs have as procedures or data of their own. foreign.h gives these their names. */

static int are_equal(const int *a, const int *b) { return *a == *b; }
static int differ(const int *a, const int *b) { return *a != *b; }

#define DEFINE_SIZEOF(bytes) \
    static void size_is_##bytes(void *x, int *size, int *ierror) { \
        *size = bytes; \
        if (ierror) *ierror = MPI_SUCCESS; \
    }
DEFINE_SIZEOF(1) DEFINE_SIZEOF(2) DEFINE_SIZEOF(4) DEFINE_SIZEOF(8) DEFINE_SIZEOF(16) DEFINE_SIZEOF(32)

/* What gfortran keeps of a derived type, for when a value of it is polymorphic. */
typedef struct {
    int hash;
    size_t bytes;
    const void *parent, *initial;
    void (*copy)(const void *from, void *to), (*finalise)(void), (*deallocate)(void);
} TypeTable;

static const int zeros[MPI_F_STATUS_SIZE];
static void assign_handle(const void *from, void *to) { memcpy(to, from, sizeof(int)); }
static void assign_status(const void *from, void *to) { memcpy(to, from, STATUS_BYTES); }

#include "foreign.h"
#endif
