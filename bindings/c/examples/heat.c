/* Solves the heat equation on a rod while ranks die, and gets the answer that one process gets.
 *
 *     mpicc heat.c -o heat && mpiexec --keep-going -n 4 ./heat
 *
 * All ranks keep a checkpoint of the whole rod. After a death the survivors shrink their communicator, spawn
 * replacements, and go on from the checkpoint. A death during that repair ends the job. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

enum { CELLS = 840, STEPS = 200, STEPS_PER_CHECKPOINT = 25 };

/* The rod after some steps. Its two ends keep their temperatures. */
typedef struct {
    int step;
    double heat[CELLS + 2];
} Rod;

static void relax(Rod *rod, int first, int count) {
    double left = rod->heat[first - 1];
    for (int cell = first; cell < first + count; cell++) {
        double old = rod->heat[cell];
        rod->heat[cell] = (left + 2 * old + rod->heat[cell + 1]) / 4;
        left = old;
    }
    rod->step++;
}

/* Goes from the first rank's checkpoint to the end, unless a call fails. This rank dies at the step `doom`. */
static int solve(MPI_Comm comm, Rod *checkpoint, int doom) {
    int rank, size, error;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    int count = CELLS / size, first = 1 + rank * count;
    int left = rank > 0 ? rank - 1 : MPI_PROC_NULL, right = rank + 1 < size ? rank + 1 : MPI_PROC_NULL;
    Rod rod = *checkpoint;
    double *own = &rod.heat[first];
    if ((error = MPI_Bcast(&rod, sizeof rod, MPI_BYTE, 0, comm))) return error;
    *checkpoint = rod;
    while (rod.step < STEPS) {
        if (rod.step == doom) raise(SIGKILL);
        if ((error = MPI_Sendrecv(own, 1, MPI_DOUBLE, left, 0, own + count, 1, MPI_DOUBLE, right, 0, comm,
                                  MPI_STATUS_IGNORE)) ||
            (error = MPI_Sendrecv(own + count - 1, 1, MPI_DOUBLE, right, 0, own - 1, 1, MPI_DOUBLE, left, 0, comm,
                                  MPI_STATUS_IGNORE)))
            return error;
        relax(&rod, first, count);
        if (rod.step % STEPS_PER_CHECKPOINT) continue;
        error = MPI_Allgather(MPI_IN_PLACE, 0, MPI_DOUBLE, &rod.heat[1], count, MPI_DOUBLE, comm);
        if (error) return error;
        *checkpoint = rod;
    }
    return MPI_SUCCESS;
}

/* Gives a communicator of the survivors, and after them as many new ranks as have died. */
static MPI_Comm repair(MPI_Comm broken, const char *program) {
    int before, after, rank;
    MPI_Comm survivors, children, whole;
    MPIX_Comm_shrink(broken, &survivors);
    MPI_Comm_set_errhandler(survivors, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_size(broken, &before);
    MPI_Comm_size(survivors, &after);
    MPI_Comm_rank(survivors, &rank);
    if (rank == 0) printf("replacing %d of %d ranks\n", before - after, before);
    MPI_Comm_spawn(program, MPI_ARGV_NULL, before - after, MPI_INFO_NULL, 0, survivors, &children, MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(children, 0, &whole);
    MPI_Comm_free(&children), MPI_Comm_free(&survivors), MPI_Comm_free(&broken);
    return whole;
}

int main(int count, char **arguments) {
    int rank, size, doom = -1;
    MPI_Comm comm, parent;
    Rod rod = {0}, alone;
    MPI_Init(&count, &arguments);
    MPI_Comm_get_parent(&parent);
    if (parent == MPI_COMM_NULL) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        MPI_Comm_rank(comm, &rank);
        /* Rank 1 dies early, and ranks 0 and 3 together later. */
        doom = rank == 1 ? 60 : rank == 0 || rank == 3 ? 140 : -1;
    } else {
        MPI_Intercomm_merge(parent, 1, &comm);
        MPI_Comm_free(&parent);
    }
    MPI_Comm_size(comm, &size);
    if (size < 3 || size > 8) {
        fprintf(stderr, "start 3 to 8 ranks\n");
        MPI_Abort(comm, 2);
    }
    for (int cell = 0; cell < CELLS + 2; cell++) rod.heat[cell] = cell * cell % 101;
    alone = rod;

    for (;;) {
        MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
        int is_solved = solve(comm, &rod, doom) == MPI_SUCCESS;
        /* Other ranks may be waiting for this one. */
        if (!is_solved) MPIX_Comm_revoke(comm);
        if (MPIX_Comm_agree(comm, &is_solved) == MPI_SUCCESS && is_solved) break;
        comm = repair(comm, arguments[0]);
    }

    while (alone.step < STEPS) relax(&alone, 1, CELLS);
    int is_right = !memcmp(rod.heat, alone.heat, sizeof rod.heat);
    MPI_Comm_rank(comm, &rank);
    printf("rank %d of %d has the %s answer\n", rank, size, is_right ? "right" : "wrong");
    MPI_Finalize();
    return !is_right;
}
