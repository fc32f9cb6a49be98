/* MPI's predefined Fortran callbacks, and the C callbacks that call a program's Fortran ones. */
#include "support.h"

/* A predefined callback under its name in mpif.h, and in the module where other MPIs' mpi_f08 has it. */
#ifdef FACE_STANDARD
#define PREDEFINED(name, target) ALIAS(mpi_##name##_, target) ALIAS(mpi_##name##__, target)
#else
#define PREDEFINED(name, target) ALIAS(mpi_##name##_, target) ALIAS(__mpi_f08_callbacks_MOD_mpi_##name, target)
#endif

static void copy_nothing(int *owner, int *key, void *state, void *value, void *copy, int *flag, int *ierror) {
    *flag = false, *ierror = MPI_SUCCESS;
}

static void delete_nothing(int *owner, int *key, void *value, void *state, int *ierror) {
    *ierror = MPI_SUCCESS;
}

#define DEFINE_DUP(name, Value) \
    static void name(int *owner, int *key, void *state, Value *value, Value *copy, int *flag, int *ierror) { \
        *copy = *value, *flag = true, *ierror = MPI_SUCCESS; \
    }
DEFINE_DUP(copy_address, MPI_Aint)
DEFINE_DUP(copy_integer, int)

/* MPI never calls it: it only stands for a null pointer. */
static void convert_nothing(void *user, int *datatype, void *count, void *file, void *position, void *state,
                            int *ierror) {
    *ierror = MPI_ERR_CONVERSION;
}

#define ATTRIBUTE_CALLBACKS(owner, dup) \
    PREDEFINED(owner##dup_fn, dup) \
    PREDEFINED(owner##null_copy_fn, copy_nothing) PREDEFINED(owner##null_delete_fn, delete_nothing)
ATTRIBUTE_CALLBACKS(, copy_integer)
ATTRIBUTE_CALLBACKS(comm_, copy_address)
ATTRIBUTE_CALLBACKS(type_, copy_address)
ATTRIBUTE_CALLBACKS(win_, copy_address)
PREDEFINED(conversion_fn_null, convert_nothing)
PREDEFINED(conversion_fn_null_c, convert_nothing)

/* A generalised request's Fortran callbacks. */
typedef struct {
    void (*query)(int64_t *state, MPI_Status *status, int *ierror);
    void (*release)(int64_t *state, int *ierror);
    void (*cancel)(int64_t *state, int *complete, int *ierror);
    int64_t *variable, state;
} Grequest;

void *Grequest_start_state(Procedure *query, Procedure *release, Procedure *cancel, int64_t *state) {
    Grequest *request = allocate(sizeof *request);
    *request = (Grequest){(__typeof__(request->query))query, (__typeof__(request->release))release,
                          (__typeof__(request->cancel))cancel, state, *state};
    return request;
}

/* MPI passes the state's value. Other MPIs pass the program's own variable, and programs count on seeing
 * there what a callback stores. So that variable is passed for as long as it still holds the value. */
#define CALL_WITH_STATE(request, callback, ...) \
    int error = MPI_SUCCESS; \
    int64_t before = request->state, copy = before; \
    int64_t *state = *request->variable == before ? request->variable : &copy; \
    request->callback(state, __VA_ARGS__); \
    if (*state != before) request->state = *state

int query_request(void *extra_state, MPI_Status *status) {
    Grequest *request = extra_state;
    CALL_WITH_STATE(request, query, status, &error);
    return error;
}

int free_request(void *extra_state) {
    Grequest *request = extra_state;
    CALL_WITH_STATE(request, release, &error);
    free(request);
    return error;
}

int cancel_request(void *extra_state, int complete) {
    Grequest *request = extra_state;
    CALL_WITH_STATE(request, cancel, &complete, &error);
    return error;
}

/* A data representation's Fortran callbacks. MPI has no way to take one back. */
typedef struct {
    Procedure *read, *write, *extent;
    int64_t state;
} Datarep;

void *Register_datarep_state(Procedure *read, Procedure *write, Procedure *extent, const int64_t *state) {
    Datarep *datarep = allocate(sizeof *datarep);
    *datarep = (Datarep){read, write, extent, *state};
    return datarep;
}

int find_extent(MPI_Datatype datatype, MPI_Aint *extent, void *extra_state) {
    Datarep *datarep = extra_state;
    int handle = TO_FORTRAN(Type, datatype), error = MPI_SUCCESS;
    ((void (*)(int *, MPI_Aint *, int64_t *, int *))datarep->extent)(&handle, extent, &datarep->state, &error);
    return error;
}

static bool is_null_conversion(Procedure *procedure) {
    /* A program that is not position-independent has its own address for each name. */
    return procedure == (Procedure *)mpi_conversion_fn_null_ || procedure == (Procedure *)mpi_conversion_fn_null_c_
#ifndef FACE_STANDARD
           || procedure == (Procedure *)__mpi_f08_callbacks_MOD_mpi_conversion_fn_null ||
           procedure == (Procedure *)__mpi_f08_callbacks_MOD_mpi_conversion_fn_null_c
#endif
        ;
}

#define DEFINE_CONVERSION(name, direction, Count) \
    static int name(void *user, MPI_Datatype datatype, Count count, void *file, MPI_Offset position, void *state) { \
        Datarep *datarep = state; \
        int handle = TO_FORTRAN(Type, datatype), error = MPI_SUCCESS; \
        ((__typeof__(convert_nothing) *)datarep->direction)(user, &handle, &count, file, &position, \
                                                            &datarep->state, &error); \
        return error; \
    }
#define DEFINE_CONVERSIONS(suffix, Count) \
    DEFINE_CONVERSION(convert_read##suffix, read, Count) \
    DEFINE_CONVERSION(convert_write##suffix, write, Count) \
    MPI_Datarep_conversion_function##suffix *adapt_Datarep_conversion_function##suffix(Procedure *procedure, \
                                                                                       bool writes) { \
        return is_null_conversion(procedure) ? NULL : writes ? convert_write##suffix : convert_read##suffix; \
    }
DEFINE_CONVERSIONS(, int)
DEFINE_CONVERSIONS(_c, MPI_Count)
