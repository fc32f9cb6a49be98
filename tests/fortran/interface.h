/* Lets one source use any of the three interfaces: define one of MPIF_H, USE_MPI and USE_F08.
   With USE_F08, LARGE selects the large-count forms. STANDARD is the MPI version to stay within. */
#ifndef STANDARD
#define STANDARD 50
#endif

#ifdef USE_F08
#define MODULE mpi_f08
#define HANDLE(kind) type(kind)
#define STATUS(name) type(MPI_Status) :: name
#define STATUSES(name, n) type(MPI_Status) :: name(n)
#define FIELD(status, field) status%field
#define FIELD_AT(statuses, i, field) statuses(i)%field
#define NUMBER(handle) handle%MPI_VAL
#else
#define MODULE mpi
#define HANDLE(kind) integer
#define STATUS(name) integer :: name(MPI_STATUS_SIZE)
#define STATUSES(name, n) integer :: name(MPI_STATUS_SIZE, n)
#define FIELD(status, field) status(field)
#define FIELD_AT(statuses, i, field) statuses(field, i)
#define NUMBER(handle) handle
#endif

#define CHECK(condition) call expect(condition, __FILE__, __LINE__)

/* What a detached buffer's address is stored in. */
#ifdef USE_F08
#define DETACHED type(c_ptr)
#else
#define DETACHED integer(A)
#endif
