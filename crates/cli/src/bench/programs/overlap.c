/* A transfer is started, both ranks compute without calling MPI, and then they wait for it. For two ranks.
 * The work is a fixed count of operations, not a fixed time, so a thread that takes the processor is paid for. */
#include "common.h"

static char *out, *in;
static volatile double kept = 1;

static void compute(void) {
    double value = kept;
    for (int i = 0; i < size / 4; i++) value = value * 0.999 + 0.001;
    kept = value;
}

static void message(void) {
    MPI_Request request;
    if (rank == 0) MPI_Isend(out, size, MPI_BYTE, 1, 0, WORLD, &request);
    else MPI_Irecv(in, size, MPI_BYTE, 0, 0, WORLD, &request);
    compute();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
}

static void sum(void) {
    MPI_Request request;
    MPI_Iallreduce(out, in, size / 8, MPI_DOUBLE, MPI_SUM, WORLD, &request);
    compute();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static int run(void) {
    void (*step)(void) = is("overlap:send") ? message : is("overlap:allreduce") ? sum : is("raw:compute") ? compute : NULL;
    if (!step) return 0;
    out = filled(size, 1), in = filled(size, 2);
    for (int i = 0; i < size / 8; i++) ((double *)out)[i] = 0.5;
    measure(step, 1);
    if (step == sum) fill_terms(out, size / 8);
    else fill(out, size, 3);
    step();
    if (step == sum) verify_sums(in, 0, size / 8, ranks);
    if (step == message && rank == 1) verify(in, size, 3);
    free(out), free(in);
    return 1;
}

int main(int argc, char **argv) { return run_cases(argc, argv, run); }
