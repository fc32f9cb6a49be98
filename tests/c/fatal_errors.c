/* By default an error ends the program, with its class as the status and a message that names the call.
 * Each case runs in a child, as a job of one rank.
 * ranks: 1
 * setups: first */
#include "check.h"
#include <sys/wait.h>
#include <unistd.h>

static void bad_rank(void) { start(), MPI_Send(NULL, 0, MPI_INT, 7, 0, WORLD); }
static void too_early(void) { MPI_Barrier(WORLD); }
static void too_late(void) { start(), finish(), MPI_Barrier(WORLD); }
static void no_port(void) { start(), MPI_Close_port("port"); }
static void bad_setting(void) { setenv("TRAMLINE_EAGER_LIMIT", "many", 1), start(); }
static void aborted(void) { start(), printf("last words"), MPI_Abort(WORLD, 42); }

/* A window does not inherit its communicator's handler. */
static void on_window(void) {
    MPI_Win win;
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    MPI_Win_unlock(0, win);
}

static void expect(void (*program)(void), int code, const char *first, const char *second) {
    char output[4 * KIB] = "";
    int ends[2], status;
    CHECK(!pipe(ends));
    if (fork() == 0) {
        dup2(ends[1], 1), dup2(ends[1], 2);
        unsetenv("PMI_FD"), unsetenv("PMI_RANK"), unsetenv("PMI_SIZE");
        program();
        _exit(0);
    }
    close(ends[1]);
    FILE *stream = fdopen(ends[0], "r");
    CHECK(fread(output, 1, sizeof output - 1, stream) > 0);
    fclose(stream), wait(&status);
    if (!WIFEXITED(status) || WEXITSTATUS(status) != code || !strstr(output, first) || !strstr(output, second))
        FAIL("wanted status %d with \"%s\" and \"%s\", but got %#x with: %s", code, first, second, status, output);
}

int main(void) {
    expect(bad_rank, MPI_ERR_RANK, "MPI_Send: rank 7", "MPI_ERR_RANK");
    expect(too_early, MPI_ERR_OTHER, "MPI_Barrier:", "call MPI_Init first");
    expect(too_late, MPI_ERR_OTHER, "MPI_Barrier:", "MPI_Finalize has been called");
    expect(no_port, MPI_ERR_PORT, "MPI_Close_port:", "port");
    expect(bad_setting, MPI_ERR_OTHER, "MPI_Init:", "TRAMLINE_EAGER_LIMIT");
    expect(aborted, 42, "MPI_Abort", "last words");
    expect(on_window, MPI_ERR_RMA_SYNC, "MPI_Win_unlock:", "not locked");
    return 0;
}
