/* Finds Tramline's library for a name. Each library in the auditor's own folder stands in for all of its name. */
#include "audit.h"
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *beside_us(const char *name, const char *suffix) {
    static char path[PATH_MAX];
    static Dl_info self;
    if (!self.dli_fname && !dladdr(path, &self)) return NULL;
    int folder = basename(self.dli_fname) - self.dli_fname;
    if (snprintf(path, sizeof path, "%.*s%s%s", folder, self.dli_fname, name, suffix) >= PATH_MAX) return NULL;
    return access(path, R_OK) ? NULL : path;
}

/* A Python wheel cannot hold a symbolic link, so there the file NAME.link holds the target. */
static const char *ours(const char *name) {
    const char *found = beside_us(name, "");
    if (found || !(found = beside_us(name, ".link"))) return found;
    char target[NAME_MAX + 1];
    FILE *link = fopen(found, "re");
    if (!link) return NULL;
    found = fgets(target, sizeof target, link) ? beside_us(target, "") : NULL;
    fclose(link);
    return found;
}

/* Turns a file's name into its soname. The hash in `libmpi-1a2b3c4d.so.40.30.4` is that of a copy in a wheel. */
static char *soname(char *name) {
    char *suffix = strstr(name, ".so."), *dash = strrchr(name, '-');
    if (!suffix) return name;
    *strchrnul(suffix + strlen(".so."), '.') = 0;
    if (dash && dash + 9 == suffix && strspn(dash + 1, "0123456789abcdef") == 8) memmove(dash, suffix, strlen(suffix) + 1);
    return name;
}

const char *replacement(const char *wanted) {
    static char real[PATH_MAX];
    const char *name = basename(wanted);
    if (!strstr(name, "mpi")) return NULL;
    const char *found = ours(name);
    /* A name such as libmpi.so does not say which MPI it is, but the file that it leads to does. */
    if (found || name == wanted || !realpath(wanted, real)) return found;
    return ours(soname(basename(real)));
}
