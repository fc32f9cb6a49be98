/* Reduction functions and error handlers for Open MPI's interface, where a handle differs between C and Fortran.
 * C gives these callbacks no state, so each Fortran procedure gets a C function of its own from a fixed set. */
#include "support.h"
#ifdef FACE_OPEN_MPI
#include <pthread.h>
#include <stdio.h>

/* A Fortran procedure, and what converts the handle that it is called with. */
typedef struct {
    Procedure *procedure;
    MPI_Fint (*to_fortran)(uintptr_t handle);
} Slot;

#define SIXTEEN(X, n) \
    X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7) \
    X(n##8) X(n##9) X(n##a) X(n##b) X(n##c) X(n##d) X(n##e) X(n##f)
#define EACH_SLOT(X) \
    SIXTEEN(X, 0x0) SIXTEEN(X, 0x1) SIXTEEN(X, 0x2) SIXTEEN(X, 0x3) \
    SIXTEEN(X, 0x4) SIXTEEN(X, 0x5) SIXTEEN(X, 0x6) SIXTEEN(X, 0x7)
#define SLOTS 128

static Slot slots[SLOTS];

__attribute__((noinline)) static void reduce(void *in, void *inout, int *length, MPI_Datatype *datatype, Slot *slot) {
    int handle = slot->to_fortran(*datatype);
    ((void (*)(void *, void *, int *, int *))slot->procedure)(in, inout, length, &handle);
}

__attribute__((noinline)) static void handle_error(uintptr_t *owner, int *code, Slot *slot) {
    int handle = slot->to_fortran(*owner);
    ((void (*)(int *, int *))slot->procedure)(&handle, code);
}

#define DEFINE(n) \
    static void reduce_##n(void *in, void *inout, int *length, MPI_Datatype *datatype) { \
        reduce(in, inout, length, datatype, &slots[n]); \
    } \
    static void handle_error_##n(uintptr_t *owner, int *code, ...) { handle_error(owner, code, &slots[n]); }
EACH_SLOT(DEFINE)

#define LIST(n) {reduce_##n, handle_error_##n},
static const struct {
    MPI_User_function *reduce;
    MPI_Comm_errhandler_function *handle_error;
} trampolines[SLOTS] = {EACH_SLOT(LIST)};

/* A procedure keeps its slot, however many operations or handlers are made of it. */
static int slot_of(Procedure *procedure, MPI_Fint (*to_fortran)(uintptr_t)) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int n = 0;
    pthread_mutex_lock(&lock);
    while (n < SLOTS && slots[n].procedure && (slots[n].procedure != procedure || slots[n].to_fortran != to_fortran))
        n++;
    if (n == SLOTS) {
        fprintf(stderr, "tramline: a Fortran program built for Open MPI may have %d different reduction functions "
                        "and error handlers; build this one with Tramline's mpifort\n", SLOTS);
        abort();
    }
    if (!slots[n].procedure) slots[n] = (Slot){procedure, to_fortran};
    pthread_mutex_unlock(&lock);
    return n;
}

MPI_User_function *adapt_User_function(Procedure *procedure) {
    return trampolines[slot_of(procedure, PMPI_Type_c2f)].reduce;
}

#define DEFINE_ADAPTER(Noun) \
    MPI_##Noun##_errhandler_function *adapt_##Noun##_errhandler_function(Procedure *procedure) { \
        return trampolines[slot_of(procedure, PMPI_##Noun##_c2f)].handle_error; \
    }
DEFINE_ADAPTER(Comm)
DEFINE_ADAPTER(File)
DEFINE_ADAPTER(Session)
DEFINE_ADAPTER(Win)
#endif
