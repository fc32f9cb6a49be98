/* Describes the host of each rank, in a line: HOST rank name processors free-bytes processor's model. */
#include "common.h"
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

static char text[4096];

/* What follows `start` on the first line of the file that holds it. */
static char *field(const char *path, const char *start) {
    FILE *file = fopen(path, "r");
    char *found = NULL;
    while (file && !found && fgets(text, sizeof text, file)) found = strstr(text, start);
    if (file) fclose(file);
    if (found) found[strcspn(found, "\n")] = 0;
    return found ? found + strlen(start) : NULL;
}

/* Lowers `most` to the limit of this process's control group, and of those above it. */
static void obey_groups(double *most, const char *marker, const char *mount, const char *file) {
    char group[2048], path[4096], *found = field("/proc/self/cgroup", marker);
    if (!found) return;
    snprintf(group, sizeof group, "%s/", found);
    for (char *end; (end = strrchr(group, '/'));) {
        *end = 0;
        snprintf(path, sizeof path, "%s%s/%s", mount, group, file);
        if ((found = field(path, "")) && atof(found) > 0 && atof(found) < *most) *most = atof(found);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    char host[256] = "", *found = field("/proc/meminfo", "MemAvailable:");
    if (!found) fail("/proc/meminfo", "it has no MemAvailable");
    double memory = atof(found) * KIB;
    obey_groups(&memory, "0::", "/sys/fs/cgroup", "memory.max");
    obey_groups(&memory, ":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes");
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < memory) memory = limit.rlim_cur;
    cpu_set_t allowed[8];
    if (sched_getaffinity(0, sizeof allowed, allowed)) fail("sched_getaffinity", strerror(errno));
    gethostname(host, sizeof host - 1);
    found = field("/proc/cpuinfo", "model name\t: ");
    printf("HOST %d %s %d %.0f %s\n", rank, host, CPU_COUNT_S(sizeof allowed, allowed), memory, found ? found : "unnamed");
    MPI_Finalize();
    return 0;
}
