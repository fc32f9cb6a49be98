/* The C half of mixed.F90. */
#include <assert.h>
#include <mpi.h>
#include <string.h>

static int sends;

int MPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
    sends++;
    return PMPI_Send(buf, count, datatype, dest, tag, comm);
}

int sends_seen(void) { return sends; }

int is_ignored(MPI_Fint *status, MPI_Fint *statuses) {
    return status == MPI_F_STATUS_IGNORE && statuses == MPI_F_STATUSES_IGNORE;
}

void receive(MPI_Fint *comm, MPI_Fint *f_status) {
    int got[3];
    MPI_Status status;
    MPI_Recv(got, 3, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_Comm_f2c(*comm), &status);
    MPI_Status_c2f(&status, f_status);
}

static int copy(MPI_Comm comm, int key, void *state, void *value, void *out, int *flag) {
    (void)comm, (void)key, (void)state;
    *flag = *(MPI_Aint *)value == 1L << 40;
    *(void **)out = value;
    return MPI_SUCCESS;
}

int make_key(void) {
    int key;
    MPI_Comm_create_keyval(copy, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    return key;
}

MPI_Aint read_through(MPI_Fint *comm, MPI_Fint *key) {
    MPI_Aint *value;
    int flag;
    MPI_Comm_get_attr(MPI_Comm_f2c(*comm), *key, &value, &flag);
    return flag ? *value : 0;
}

MPI_Aint set_pointer(MPI_Fint *comm, MPI_Fint *key) {
    static MPI_Aint value = 1234;
    MPI_Comm_set_attr(MPI_Comm_f2c(*comm), *key, &value);
    return (MPI_Aint)&value;
}

int MPI_Comm_spawn(const char *command, char *argv[], int maxprocs, MPI_Info info, int root, MPI_Comm comm,
                   MPI_Comm *intercomm, int codes[]) {
    assert(!strcmp(command, "run") && !strcmp(argv[0], "-a") && !strcmp(argv[1], "b c") && !argv[2]);
    assert(maxprocs == 3 && info == MPI_INFO_NULL && root == 0 && codes == MPI_ERRCODES_IGNORE);
    *intercomm = comm;
    return MPI_SUCCESS;
}

int MPI_Comm_spawn_multiple(int count, char *commands[], char **argvs[], const int maxprocs[], const MPI_Info infos[],
                            int root, MPI_Comm comm, MPI_Comm *intercomm, int codes[]) {
    assert(count == 2 && !strcmp(commands[0], "one") && !strcmp(commands[1], "z") && !argvs[0][0]);
    assert(!strcmp(argvs[1][0], "x") && !strcmp(argvs[1][1], "y") && !argvs[1][2]);
    assert(maxprocs[1] == 2 && infos[0] == MPI_INFO_NULL && infos[1] == MPI_INFO_ENV && root == 0);
    *intercomm = comm, codes[2] = 9;
    return MPI_SUCCESS;
}
