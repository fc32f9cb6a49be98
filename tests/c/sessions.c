/* Sessions with no MPI_Init, one after another, and the tool interface's empty answers.
 * ranks: 1 3
 * setups: plain */
#include "check.h"

static void session(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    char name[MPI_MAX_PSET_NAME_LEN];
    int sets, room = sizeof name, sum, got;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    MPI_Session_get_num_psets(session, MPI_INFO_NULL, &sets);
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &room, name);
    CHECK(sets == 2 && !strcmp(name, "mpi://WORLD"));
    CHECK_ERROR(MPI_Group_from_session_pset(session, "mpi://MOON", &group), MPI_ERR_ARG, "mpi://MOON");
    MPI_Group_from_session_pset(session, name, &group);
    MPI_Comm_create_from_group(group, "org.example.test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank), MPI_Comm_size(comm, &ranks);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK_EQ(sum, ranks * (ranks - 1) / 2);
    MPI_Session_attach_buffer(session, MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(&sum, 1, MPI_INT, (rank + 1) % ranks, 0, comm);
    MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
    CHECK_EQ(got, sum);
    MPI_Group_free(&group), MPI_Comm_free(&comm);
    CHECK(MPI_Session_finalize(&session) == MPI_SUCCESS && session == MPI_SESSION_NULL);
}

int main(void) {
    int initialised;
    session(), session();
    MPI_Initialized(&initialised);
    CHECK(!initialised);
    return 0;
}
