/* Usage: lost receive|send|put
 *
 * Rank 1 stops, and so does the launcher's agent, which would tell of that. Rank 0 must get an error that
 * names rank 1. It prints the error and aborts with status 7.
 */
#include "../c/check.h"

#include <signal.h>
#include <unistd.h>

int main(int argc, char **argv) {
    start();
    CHECK(argc == 2 && ranks == 2);
    char *data = filled(4 * MIB, 1), text[MPI_MAX_ERROR_STRING];
    MPI_Win window;
    MPI_Win_create(data, 4 * MIB, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    int pid = getpid(), code, length;
    if (rank == 1) {
        MPI_Send(&pid, 1, MPI_INT, 0, 0, WORLD);
        MPI_Recv(data, 1, MPI_BYTE, 0, 1, WORLD, MPI_STATUS_IGNORE);
        FAIL("a message came that was never sent");
    }
    CHECK_EQ(MPI_Recv(&pid, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE), MPI_SUCCESS);
    /* However this process ends, the agent goes on. */
    snprintf(text, sizeof text, "cat; kill -CONT %d", getppid());
    CHECK(popen(text, "w"));
    CHECK(!kill(getppid(), SIGSTOP) && !kill(pid, SIGSTOP));
    /* The signal takes a moment to reach all of its threads, so what it still answers is repeated. */
    do {
        if (!strcmp(argv[1], "receive")) code = MPI_Recv(data, 1, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
        else if (!strcmp(argv[1], "send")) code = MPI_Send(data, 4 * MIB, MPI_BYTE, 1, 0, WORLD);
        else if (!(code = MPI_Win_lock(MPI_LOCK_SHARED, 1, MPI_MODE_NOCHECK, window)) &&
                 !(code = MPI_Put(data, 4 * MIB, MPI_BYTE, 1, 0, 4 * MIB, MPI_BYTE, window)))
            code = MPI_Win_unlock(1, window);
    } while (code == MPI_SUCCESS);
    MPI_Error_string(code, text, &length);
    printf("error: %s\n", text);
    fflush(stdout);
    kill(pid, SIGCONT), kill(getppid(), SIGCONT);
    return MPI_Abort(WORLD, 7);
}
