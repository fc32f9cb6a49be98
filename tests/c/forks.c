/* A rank has children while its transfers are under way. They write over their copy of its memory, and end in
 * each way; one outlives it.
 * ranks: 3
 * setups: plain */
#include "mixed.h"
#include <sys/wait.h>
#include <unistd.h>

static int bytes, way;
static char *kept;

static void have_child(void) {
    int status;
    if (way == 0) {
        status = system("exit 7");
    } else {
        pid_t child = fork();
        if (child == 0) {
            CHECK_FILLED(kept, bytes, 50);
            memset(kept, 0, bytes), free(kept);
            if (way == 1) exit(7);
            _exit(7);
        }
        CHECK_EQ(waitpid(child, &status, 0), child);
    }
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 7);
}

/* The same buffer goes out each time, so a registration from before a fork would carry old bytes. */
static void reuse(int seed) {
    fill(kept, bytes, seed + rank);
    MPI_Sendrecv_replace(kept, bytes, MPI_BYTE, next, 9, previous, 9, WORLD, MPI_STATUS_IGNORE);
    CHECK_FILLED(kept, bytes, seed + previous);
    fill(kept, bytes, 50);
}

int main(void) {
    start();
    bytes = scaled(2 * MIB), kept = filled(bytes, 50);
    /* Before any peer has been spoken to. */
    way = 1, have_child();
    reuse(0);

    pid_t survivor = fork();
    CHECK(survivor >= 0);
    /* It holds every descriptor of the rank, until the launcher ends it. */
    if (survivor == 0) alarm(300), pause(), _exit(1);

    meanwhile = have_child;
    for (way = 0; way < 3; way++) reuse(way + 1), mixed(bytes, way);
    finish();
    way = 1, have_child();
    CHECK_EQ(waitpid(survivor, NULL, WNOHANG), 0);
    return 0;
}
