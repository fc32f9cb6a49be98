/* Sessions that start after MPI_Finalize communicate, also once some ranks have gone.
 * ranks: 1 3
 * setups: plain */
#include "check.h"
#include <dirent.h>
#include <unistd.h>

/* The runtime's own threads that make progress or listen to the launcher. */
static int helpers(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/task");
    CHECK(folder);
    for (struct dirent *task; (task = readdir(folder));) {
        char path[320], name[32] = "";
        sprintf(path, "/proc/self/task/%s/comm", task->d_name);
        FILE *file = fopen(path, "r");
        if (!file) continue;
        count += fgets(name, sizeof name, file) && (!strcmp(name, "tramline\n") || !strcmp(name, "tramline news\n"));
        fclose(file);
    }
    closedir(folder);
    return count;
}

/* Among the first `size` ranks. The large send is freed, so only the session's end delivers it. */
static void session(int size) {
    MPI_Session session;
    MPI_Group world, group;
    MPI_Comm comm;
    MPI_Request request;
    int sum, bytes = scaled(MIB);
    char *out = filled(bytes, rank), *in = filled(bytes, 99);
    CHECK_EQ(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session), MPI_SUCCESS);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
    MPI_Group_range_incl(world, 1, (int[][3]){{0, size - 1, 1}}, &group);
    MPI_Comm_create_from_group(group, "org.example.late", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK_EQ(sum, size * (size - 1) / 2);
    if (rank == size - 1) MPI_Isend(out, bytes, MPI_BYTE, 0, 0, comm, &request), MPI_Request_free(&request);
    if (rank == 0) {
        usleep(50000), MPI_Recv(in, bytes, MPI_BYTE, size - 1, 0, comm, MPI_STATUS_IGNORE);
        CHECK_FILLED(in, bytes, size - 1);
    }
    MPI_Comm_free(&comm), MPI_Group_free(&group), MPI_Group_free(&world);
    CHECK_EQ(MPI_Session_finalize(&session), MPI_SUCCESS);
    free(out), free(in);
}

int main(void) {
    MPI_Comm comm;
    start();
    MPI_Comm_dup(WORLD, &comm), MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN), MPI_Barrier(comm);
    finish();
    /* A thread that was joined is listed for a moment longer. */
    for (int tries = 0; helpers(); tries++) CHECK(tries < 5000), usleep(1000);
    CHECK_ERROR(MPI_Send(&rank, 1, MPI_INT, next, 0, comm), MPI_ERR_OTHER, "MPI_Finalize has been called");
    CHECK_EQ(MPI_Comm_free(&comm), MPI_SUCCESS);
    session(ranks);
    /* No exit handler is needed for a good end. */
    if (rank > 1) _exit(0);
    session(ranks < 2 ? ranks : 2);
    if (rank == 0) session(1);
    return 0;
}
