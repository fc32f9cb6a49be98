/* What the generated entry points convert their arguments with. It is compiled once for each face.
 *
 * Fortran passes every argument by address. Its statuses, logicals and integers are laid out as C's are,
 * and so need no conversion. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

typedef int MPI_Fint;
typedef int64_t MPI_Aint, MPI_Count, MPI_Offset;
typedef struct MPI_Status MPI_Status;
/* A Fortran callback, before it is cast to its type. */
typedef void Procedure(void);

#pragma GCC visibility push(default)
#include "face.h"

/* The C library's functions for Fortran: see bindings/c/src/fortran.rs. Handles are Fortran's. */
enum { OWNER_COMM, OWNER_TYPE, OWNER_WIN, OWNER_FILE, OWNER_SESSION, OWNER_NONE };
enum { STAGE_START, STAGE_FINISH, STAGE_RELEASE };
int tramline_fortran_set_attr(const char *call, int owner, int handle, int key, int64_t value);
int tramline_fortran_get_attr(const char *call, int owner, int handle, int key, int64_t *value, int *flag);
int tramline_fortran_create_keyval(const char *call, int owner, Procedure *copy, Procedure *delete, int *key,
                                   int64_t state, bool is_mpi1);
int tramline_fortran_raise(const char *call, int owner, int handle, int code, const char *message);
int tramline_fortran_stage(const char *call, int *request, void (*step)(void *state, int stage), void *state);
#pragma GCC visibility pop

#define EXPORT __attribute__((visibility("default")))
#define ALIAS(name, target) EXPORT extern __typeof__(target) name __attribute__((alias(#target)));

#include "sentinels.h"

/* Handles. No face has a handle with the value UNSET, which shows that a call left an output alone. */

#define UNSET 1
#ifdef FACE_OPEN_MPI
#define TO_C(Noun, handle) PMPI_##Noun##_f2c(handle)
#define TO_FORTRAN(Noun, handle) PMPI_##Noun##_c2f(handle)
#else
#define TO_C(Noun, handle) ((uint32_t)(handle))
#define TO_FORTRAN(Noun, handle) ((int)(handle))
#endif

static inline int keyval_in(int key) {
#ifdef FACE_MPICH
    /* Each predefined key is one more in MPICH's Fortran than in its C. */
    if ((key >> 24 == MPI_TAG_UB >> 24 || key >> 24 == MPI_WIN_BASE >> 24) && key % 2 == 0) return key - 1;
#endif
    return key;
}

/* Memory for one call's converted arguments, and what must be done when the call is over. */
typedef struct {
    struct Block *blocks;
    struct Copy *copies;
    struct Description *descriptions;
    /* Why an argument cannot be converted, if it is not 0. */
    int error;
    const char *message;
    size_t used;
    _Alignas(16) char bytes[1024];
} Scratch;

/* As malloc, but it ends the process if there is no memory. */
void *allocate(size_t bytes);
/* Memory that lasts until `end`. */
void *take(Scratch *scratch, size_t bytes);
void release_blocks(Scratch *scratch);
void release_sections(Scratch *scratch);

static inline void begin(Scratch *scratch) {
    scratch->blocks = NULL, scratch->copies = NULL, scratch->descriptions = NULL;
    scratch->error = 0, scratch->used = 0;
}

static inline void end(Scratch *scratch) {
    if (scratch->copies || scratch->descriptions) release_sections(scratch);
    if (scratch->blocks) release_blocks(scratch);
}

/* Raises the scratch's error in place of making the call. */
static inline int refuse(Scratch *scratch, const char *call, int owner, int handle) {
    return tramline_fortran_raise(call, owner, handle, scratch->error, scratch->message);
}

/* arguments.c: arrays and strings. */

#define DECLARE_ARRAYS(Noun, Handle) \
    Handle *Noun##_array_in(Scratch *scratch, const int *handles, int64_t count); \
    void Noun##_array_out(int *handles, const Handle *converted, int64_t count);
DECLARE_ARRAYS(Request, MPI_Request)
DECLARE_ARRAYS(Type, MPI_Datatype)
DECLARE_ARRAYS(Info, MPI_Info)

MPI_Aint *widened(Scratch *scratch, const int *integers, int count);
void count_from_one(int *indices, int count);
bool is_root(int root, MPI_Comm comm);
int peers(MPI_Comm comm);
int neighbours(MPI_Comm comm, bool outgoing);

char *string_in(Scratch *scratch, const char *text, size_t length, bool trim);
char **strings_in(Scratch *scratch, const char *texts, size_t length, bool trim, int count);
char **argv_in(Scratch *scratch, const char *texts, size_t length, bool trim);
char ***argvs_in(Scratch *scratch, const char *texts, size_t length, bool trim, int count);
void string_out(char *text, size_t length, const char *converted);

static inline int at_most(int wanted, size_t length) {
    return wanted > 0 && (size_t)wanted > length ? (int)length : wanted;
}

/* callbacks.c: each `adapt_` function gives the C callback that calls a Fortran one. */

#ifdef FACE_OPEN_MPI
/* These are in trampolines.c. */
MPI_User_function *adapt_User_function(Procedure *procedure);
MPI_Comm_errhandler_function *adapt_Comm_errhandler_function(Procedure *procedure);
MPI_File_errhandler_function *adapt_File_errhandler_function(Procedure *procedure);
MPI_Session_errhandler_function *adapt_Session_errhandler_function(Procedure *procedure);
MPI_Win_errhandler_function *adapt_Win_errhandler_function(Procedure *procedure);
#else
/* These take only addresses, and the first 4 bytes of a C handle are the Fortran one. */
#define adapt_User_function (MPI_User_function *)
#define adapt_User_function_c (MPI_User_function_c *)
#define adapt_Comm_errhandler_function (MPI_Comm_errhandler_function *)
#define adapt_File_errhandler_function (MPI_File_errhandler_function *)
#define adapt_Session_errhandler_function (MPI_Session_errhandler_function *)
#define adapt_Win_errhandler_function (MPI_Win_errhandler_function *)
#endif

/* These find the Fortran procedure in the state that the last two functions make. */
MPI_Grequest_query_function query_request;
MPI_Grequest_free_function free_request;
MPI_Grequest_cancel_function cancel_request;
MPI_Datarep_extent_function find_extent;
MPI_Datarep_conversion_function *adapt_Datarep_conversion_function(Procedure *procedure, bool writes);
MPI_Datarep_conversion_function_c *adapt_Datarep_conversion_function_c(Procedure *procedure, bool writes);
#define adapt_Grequest_query_function(procedure) query_request
#define adapt_Grequest_free_function(procedure) free_request
#define adapt_Grequest_cancel_function(procedure) cancel_request
#define adapt_Datarep_extent_function(procedure) find_extent
void *Grequest_start_state(Procedure *query, Procedure *release, Procedure *cancel, int64_t *state);
void *Register_datarep_state(Procedure *read, Procedure *write, Procedure *extent, const int64_t *state);
#define Register_datarep_c_state Register_datarep_state

#include "sections.h"
