/* A child of fork calls MPI. It is refused or nothing happens, and the job goes on unharmed.
 * setups: plain */
#include "check.h"
#include <sys/wait.h>
#include <unistd.h>

enum { SEND, FINALIZE, AT_EXIT, ABORT, FATAL, FREE, ONE_SIDED, WRITE, QUERY, WAYS };
static MPI_Comm comm;
static MPI_Win win;
static MPI_File file;
static MPI_Request request;
static int *base, mail, wrong = -7;

#define REFUSED(call) CHECK_ERROR(call, MPI_ERR_OTHER, "child of fork")

static void finalize(void) {
    int is_finalized;
    MPI_Finalized(&is_finalized);
    if (!is_finalized) MPI_Finalize();
}

static void child(int way) {
    MPI_Session session;
    int number;
    switch (way) {
    case SEND:
        REFUSED(MPI_Send(&wrong, 1, MPI_INT, next, 0, comm));
        REFUSED(MPI_Recv(&number, 1, MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE));
        REFUSED(MPI_Barrier(comm));
        REFUSED(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
        REFUSED(MPI_Isend(&wrong, 1, MPI_INT, next, 0, WORLD, &request));
        REFUSED(MPI_Wait(&request, MPI_STATUS_IGNORE));
        break;
    case FINALIZE: CHECK_EQ(MPI_Finalize(), MPI_SUCCESS); break;
    case AT_EXIT: atexit(finalize); break;
    case ABORT: MPI_Abort(WORLD, 42); break;
    case FATAL: MPI_Barrier(WORLD); break;
    case FREE:
        CHECK(!MPI_Request_free(&request) && !MPI_Win_free(&win) && !MPI_File_close(&file) && !MPI_Comm_free(&comm));
        CHECK(win == MPI_WIN_NULL && comm == MPI_COMM_NULL);
        break;
    case ONE_SIDED:
        REFUSED(MPI_Put(&wrong, 1, MPI_INT, next, 0, 1, MPI_INT, win));
        REFUSED(MPI_Win_unlock_all(win));
        break;
    case WRITE: REFUSED(MPI_File_write_shared(file, &wrong, 1, MPI_INT, MPI_STATUS_IGNORE)); break;
    default:
        CHECK(!MPI_Comm_rank(comm, &number) && number == rank && !MPI_Type_size(MPI_INT, &number) && number == 4);
    }
    exit(0);
}

int main(void) {
    char name[64];
    MPI_Offset size;
    start();
    sprintf(name, "/tmp/tramline-fork-calls-%d", (int)getpid());
    MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_Comm_dup(WORLD, &comm), MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, WORLD, &base, &win), MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, win);
    for (int way = 0; way < WAYS; way++) {
        int status;
        MPI_Put(&way, 1, MPI_INT, next, 0, 1, MPI_INT, win), MPI_Win_flush(next, win);
        MPI_Irecv(&mail, 1, MPI_INT, previous, 0, comm, &request);
        pid_t pid = fork();
        if (pid == 0) alarm(60), child(way);
        CHECK(waitpid(pid, &status, 0) == pid && WIFEXITED(status));
        CHECK_EQ(WEXITSTATUS(status), way == ABORT ? 42 : way == FATAL ? MPI_ERR_OTHER : 0);
        MPI_Send(&way, 1, MPI_INT, next, 0, comm), MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_Win_sync(win);
        CHECK(mail == way && *base == way);
        MPI_Barrier(WORLD);
    }
    CHECK(!MPI_File_get_size(file, &size) && size == 0 && !access(name, F_OK));
    MPI_Win_unlock_all(win), MPI_Win_free(&win), MPI_File_close(&file);
    return finish();
}
