/* The variables that Fortran passes in place of C's special addresses, as each face's modules name them.
 *
 * SENTINELS lists each symbol with its size in bytes. A program may have its own copy of one, which then
 * replaces ours, so no two may be aliases. */

#if defined FACE_MPICH
#define F08(name) __mpi_f08_link_constants_MOD_mpi_##name
#define SENTINELS(X) \
    X(mpipriv1_, 28) X(mpipriv2_, 24) X(mpiprivc_, 2) X(mpifcmb5_, 4) X(mpifcmb9_, 4) X(mpifcmba_, 4) \
    X(MPIR_F08_MPI_BOTTOM, 4) X(MPIR_F08_MPI_IN_PLACE, 4) X(MPIR_F08_MPI_STATUS_IGNORE_OBJ, 20) \
    X(MPIR_F08_MPI_STATUSES_IGNORE_OBJ, 20) X(F08(buffer_automatic), 4) X(F08(errcodes_ignore), 4) \
    X(F08(unweighted), 4) X(F08(weights_empty), 4) X(F08(argv_null), 1) X(F08(argvs_null), 1)
/* Each sentinel's address in mpif.h, and in mpi_f08. */
#define BOTTOM mpipriv1_, MPIR_F08_MPI_BOTTOM
#define IN_PLACE mpipriv1_ + 4, MPIR_F08_MPI_IN_PLACE
#define BUFFER_AUTOMATIC mpifcmba_, F08(buffer_automatic)
#define STATUS_IGNORE mpipriv1_ + 8, MPIR_F08_MPI_STATUS_IGNORE_OBJ
#define STATUSES_IGNORE mpipriv2_, MPIR_F08_MPI_STATUSES_IGNORE_OBJ
#define ERRCODES_IGNORE mpipriv2_ + 20, F08(errcodes_ignore)
#define UNWEIGHTED mpifcmb5_, F08(unweighted)
#define WEIGHTS_EMPTY mpifcmb9_, F08(weights_empty)
#define ARGV_NULL mpiprivc_ + 1, F08(argv_null)
#define ARGVS_NULL mpiprivc_, F08(argvs_null)
#elif defined FACE_OPEN_MPI
#define SENTINELS(X) \
    X(mpi_fortran_bottom_, 4) X(mpi_fortran_in_place_, 4) X(mpi_fortran_buffer_automatic_, 4) \
    X(mpi_fortran_status_ignore_, STATUS_BYTES) X(mpi_fortran_statuses_ignore_, STATUS_BYTES) \
    X(mpi_fortran_errcodes_ignore_, 4) X(mpi_fortran_unweighted_, 4) X(mpi_fortran_weights_empty_, 4) \
    X(mpi_fortran_argv_null_, 1) X(mpi_fortran_argvs_null_, 1)
#define BOTTOM mpi_fortran_bottom_, mpi_fortran_bottom_
#define IN_PLACE mpi_fortran_in_place_, mpi_fortran_in_place_
#define BUFFER_AUTOMATIC mpi_fortran_buffer_automatic_, mpi_fortran_buffer_automatic_
#define STATUS_IGNORE mpi_fortran_status_ignore_, mpi_fortran_status_ignore_
#define STATUSES_IGNORE mpi_fortran_statuses_ignore_, mpi_fortran_statuses_ignore_
#define ERRCODES_IGNORE mpi_fortran_errcodes_ignore_, mpi_fortran_errcodes_ignore_
#define UNWEIGHTED mpi_fortran_unweighted_, mpi_fortran_unweighted_
#define WEIGHTS_EMPTY mpi_fortran_weights_empty_, mpi_fortran_weights_empty_
#define ARGV_NULL mpi_fortran_argv_null_, mpi_fortran_argv_null_
#define ARGVS_NULL mpi_fortran_argvs_null_, mpi_fortran_argvs_null_
#else
#define SENTINELS(X) \
    X(tramlinebottom_, 4) X(tramlineinplace_, 4) X(tramlinebufferautomatic_, 4) \
    X(tramlinestatusignore_, STATUS_BYTES) X(tramlinestatusesignore_, STATUS_BYTES) \
    X(tramlineerrcodesignore_, 4) X(tramlineunweighted_, 4) X(tramlineweightsempty_, 4) X(tramlineargvnull_, 1) \
    X(tramlineargvsnull_, 1) X(tramline_f08_status_ignore, STATUS_BYTES) \
    X(tramline_f08_statuses_ignore, STATUS_BYTES)
#define BOTTOM tramlinebottom_, tramlinebottom_
#define IN_PLACE tramlineinplace_, tramlineinplace_
#define BUFFER_AUTOMATIC tramlinebufferautomatic_, tramlinebufferautomatic_
#define STATUS_IGNORE tramlinestatusignore_, tramline_f08_status_ignore
#define STATUSES_IGNORE tramlinestatusesignore_, tramline_f08_statuses_ignore
#define ERRCODES_IGNORE tramlineerrcodesignore_, tramlineerrcodesignore_
#define UNWEIGHTED tramlineunweighted_, tramlineunweighted_
#define WEIGHTS_EMPTY tramlineweightsempty_, tramlineweightsempty_
#define ARGV_NULL tramlineargvnull_, tramlineargvnull_
#define ARGVS_NULL tramlineargvsnull_, tramlineargvsnull_
#endif

#define STATUS_BYTES (MPI_F_STATUS_SIZE * sizeof(int))
#define DECLARE_SENTINEL(name, bytes) EXPORT extern char name[bytes];
SENTINELS(DECLARE_SENTINEL)

static inline void *in_mpif_h(void *older, void *f08) { return older; }
static inline void *in_f08(void *older, void *f08) { return f08; }
static inline bool is(const void *address, void *older, void *f08) { return address == older || address == f08; }

static inline void *buffer_in(void *address) {
    return is(address, BOTTOM) ? MPI_BOTTOM : is(address, IN_PLACE) ? MPI_IN_PLACE : address;
}

/* Programs mix up the two that ignore statuses, and C takes either for both. */
static inline MPI_Status *status_in(void *status) {
    return is(status, STATUS_IGNORE) || is(status, STATUSES_IGNORE) ? MPI_STATUS_IGNORE : status;
}

static inline int *weights_in(int *weights) {
    return is(weights, UNWEIGHTED) ? MPI_UNWEIGHTED : is(weights, WEIGHTS_EMPTY) ? MPI_WEIGHTS_EMPTY : weights;
}

static inline int *errcodes_in(int *codes) { return is(codes, ERRCODES_IGNORE) ? MPI_ERRCODES_IGNORE : codes; }

/* The buffer of buffered sends, or a window's memory. */
static inline void *attachment_in(void *address) {
    return is(address, BUFFER_AUTOMATIC) ? MPI_BUFFER_AUTOMATIC : buffer_in(address);
}

static inline void *attachment_out(void *address) {
    return address == MPI_BUFFER_AUTOMATIC ? in_f08(BUFFER_AUTOMATIC) : address;
}
