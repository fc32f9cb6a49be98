/* Usage: work KIB SEED [FILE]
 * Mixed traffic of up to that size, all checked: one round, or until FILE exists. Then each rank says `ready`
 * and its process after the first. */
#include "../c/mixed.h"
#include <unistd.h>

int main(int argc, char **argv) {
    start();
    CHECK(argc >= 3);
    for (int round = 0, enough = 0; !enough; round++) {
        enough = argc == 3 || !access(argv[3], F_OK);
        MPI_Bcast(&enough, 1, MPI_INT, 0, WORLD);
        mixed(atoi(argv[1]) * KIB, atoi(argv[2]) + round % 16);
        if (argc > 3 && round == 0) printf("ready %d\n", getpid()), fflush(stdout);
    }
    if (rank == 0) printf("%d ranks are right\n", ranks);
    return finish();
}
