/* Usage: mismatch SCENE FORM WARM_UP. After so many barriers, the last rank disagrees with the others on a collective.
 * FORM is blocking, waited, polled or persistent. Errors are fatal, unless the scene is "returned". */
#include "../c/check.h"

static const char *form;
static MPI_Request request;

/* Calls a collective in the chosen form. */
#define CALL(Name, name, ...) \
    do { \
        if (!strcmp(form, "blocking")) MPI_##Name(__VA_ARGS__); \
        else if (strcmp(form, "persistent")) MPI_I##name(__VA_ARGS__, &request), complete(); \
        else MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, &request), MPI_Start(&request), complete(); \
    } while (0)

static void complete(void) {
    for (int done = 0; !done && !strcmp(form, "polled");) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(int count, char **arguments) {
    start();
    CHECK(count == 4);
    const char *scene = arguments[1];
    int last = ranks - 1, is_odd = rank == last, out[8] = {0}, in[8], *large = calloc(MIB, sizeof *large);
    MPI_Comm comm = WORLD, half;
    form = arguments[2];
    for (int round = 0; round < atoi(arguments[3]); round++) MPI_Barrier(WORLD);
    if (!strcmp(scene, "freed")) MPI_Comm_dup(WORLD, &comm);
    if (!strcmp(scene, "both-roots") || !strcmp(scene, "freed") || !strcmp(scene, "long-ago")) {
        CALL(Bcast, bcast, out, 1, MPI_INT, is_odd ? last : 0, comm);
        for (int round = 0; round < 1000 && !strcmp(scene, "long-ago"); round++) MPI_Barrier(WORLD);
        if (comm != WORLD) MPI_Comm_free(&comm);
    } else if (!strcmp(scene, "both-roots-large")) {
        CALL(Bcast, bcast, large, MIB, MPI_INT, is_odd ? last : 0, WORLD);
    } else if (!strcmp(scene, "no-root")) {
        CALL(Bcast, bcast, out, 1, MPI_INT, is_odd ? 0 : last, WORLD);
    } else if (!strcmp(scene, "reduce-root")) {
        CALL(Reduce, reduce, out, in, 1, MPI_INT, MPI_SUM, is_odd ? last : 0, WORLD);
    } else if (!strcmp(scene, "barrier")) {
        if (is_odd) CALL(Barrier, barrier, WORLD);
        else CALL(Bcast, bcast, out, 1, MPI_INT, last, WORLD);
    } else if (!strcmp(scene, "same-size")) {
        if (is_odd) CALL(Alltoall, alltoall, out, 1, MPI_INT, in, 1, MPI_INT, WORLD);
        else CALL(Allgather, allgather, out, 1, MPI_INT, in, 1, MPI_INT, WORLD);
    } else if (!strcmp(scene, "operation")) {
        CALL(Allreduce, allreduce, out, in, 1, MPI_INT, is_odd ? MPI_MAX : MPI_SUM, WORLD);
    } else if (!strcmp(scene, "two-groups")) {
        MPI_Comm_split(WORLD, is_odd, 0, &half);
        MPI_Intercomm_create(half, 0, WORLD, is_odd ? 0 : last, 0, &comm);
        CALL(Allreduce, allreduce, out, in, 1, MPI_INT, is_odd ? MPI_MAX : MPI_SUM, comm);
    } else if (!strcmp(scene, "late")) {
        /* A rank that is only late is no disagreement. */
        if (is_odd) usleep(700000);
        CALL(Bcast, bcast, out, 1, MPI_INT, last, WORLD);
    } else {
        /* Every rank is released, other communicators still work, and MPI_Finalize does not say it again. */
        MPI_Comm_dup(WORLD, &comm);
        MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
        CHECK_ERROR(MPI_Bcast(out, 1, MPI_INT, is_odd ? 0 : last, comm), MPI_ERR_ROOT, "with root 0");
        CHECK_ERROR(MPI_Barrier(comm), MPI_ERR_ROOT, "disagree");
        MPI_Barrier(WORLD);
    }
    return finish();
}
