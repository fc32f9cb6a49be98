/* Each rank trades messages with its two neighbours, and prints the KiB that it then uses: anonymous
 * memory, page tables, its share of mapped files, and its share of shared memory.
 * With -DBARE it has the same buffers and no MPI. */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST = 256 << 10 };
static unsigned char out[MOST], in[MOST];

static long field(const char *path, const char *name) {
    char line[256];
    FILE *file = fopen(path, "r");
    while (file && fgets(line, sizeof line, file))
        if (!strncmp(line, name, strlen(name))) return fclose(file), atol(line + strlen(name));
    fprintf(stderr, "%s has no %s\n", path, name);
    exit(1);
}

/* What the open memfds hold, whether or not anybody has touched it. */
static long committed(void) {
    long kib = 0;
    DIR *folder = opendir("/proc/self/fd");
    for (struct dirent *entry; (entry = readdir(folder));) {
        char target[64] = "";
        struct stat file;
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 && strstr(target, "/memfd:") &&
            !fstat(atoi(entry->d_name), &file))
            kib += file.st_blocks / 2;
    }
    return closedir(folder), kib;
}

static void report(int ranks) {
    const char *sums = "/proc/self/smaps_rollup";
    long mapped = field(sums, "Pss_Shmem:"), share = committed() / ranks;
    printf("%ld %ld %ld %ld\n", field(sums, "Pss_Anon:"), field("/proc/self/status", "VmPTE:"),
           field(sums, "Pss_File:"), mapped > share ? mapped : share);
}

#ifdef BARE
int main(void) {
    for (int at = 0; at < MOST; at++) ((volatile unsigned char *)out)[at] = ((volatile unsigned char *)in)[at] = 1;
    report(1);
}
#else
#include <mpi.h>

int main(void) {
    int rank, ranks;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    memset(out, rank, MOST);
    /* Every protocol, and enough bytes to go round every ring. */
    for (int turn = 0; turn < 8; turn++)
        for (int bytes = 1; bytes <= MOST; bytes *= 4) {
            int step = turn % 2 ? 1 : ranks - 1, from = (rank + ranks - step) % ranks;
            MPI_Sendrecv(out, bytes, MPI_BYTE, (rank + step) % ranks, 0, in, bytes, MPI_BYTE, from, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
            if (in[bytes - 1] != (unsigned char)from) return fputs("a wrong byte\n", stderr), 1;
        }
    report(ranks);
    /* This waits for the others, so all shares are taken while all ranks live. */
    return MPI_Finalize();
}
#endif
