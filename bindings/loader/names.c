/* Finds Tramline's library for a name. Each library in the auditor's own folder stands in for all of its name. */
#include "audit.h"
#include <unistd.h>

static const char AUDITOR[] = "libtramline_audit.so";
/* As many symbolic links as Linux follows. */
enum { MAX_LINKS = 40 };

/* A path that starts with the auditor's folder, and the length of that part. */
static struct text ours;
static size_t folder;

static bool exists(const char *path) { return !system_call(SYS_faccessat, AT_FDCWD, (long)path, R_OK, 0); }

/* Whether an entry of a list of paths, with `suffix` added, is the auditor. */
static bool find_in(const char *list, const char *suffix) {
    for (size_t length; *list; list += length + (list[length] == ':')) {
        WRITE_AT(&ours, 0, list);
        for (length = 0; length < ours.length && list[length] != ':';) length++;
        const char *name = file_name(WRITE_AT(&ours, length, suffix));
        folder = name - ours.bytes;
        if (folder && equal(name, AUDITOR) && exists(ours.bytes)) return true;
    }
    return false;
}

bool find_folder(void) {
    return find_in(variable("LD_AUDIT"), "") || find_in(variable("LD_LIBRARY_PATH"), "/libtramline_audit.so");
}

/* A Python wheel cannot hold a symbolic link, so there the file NAME.link holds the target. */
static const char *in_folder(const char *name) {
    if (exists(WRITE_AT(&ours, folder, name))) return ours.bytes;
    long link = system_call(SYS_openat, AT_FDCWD, (long)WRITE_AT(&ours, folder, name, ".link"), O_RDONLY | O_CLOEXEC, 0);
    if (link < 0) return NULL;
    static char target[NAME_MAX + 1];
    long length = system_call(SYS_read, link, (long)target, NAME_MAX, 0);
    system_call(SYS_close, link, 0, 0, 0);
    if (length <= 0) return NULL;
    target[length] = 0;
    return WRITE_AT(&ours, folder, target);
}

/* Replaces a path by that of the file which it leads to. */
static void follow_links(struct text *path) {
    static char target[PATH_MAX];
    for (int links = 0; links < MAX_LINKS; links++) {
        long length = system_call(SYS_readlinkat, AT_FDCWD, (long)path->bytes, (long)target, sizeof target - 1);
        if (length <= 0) return;
        target[length] = 0;
        WRITE_AT(path, *target == '/' ? 0 : file_name(path->bytes) - path->bytes, target);
    }
}

/* The soname of a file such as libmpi.so.40.30.4, or of its copy in a wheel, libmpi-1a2b3c4d.so.40.30.4. */
static const char *soname(struct text *path) {
    const char *name = file_name(path->bytes), *suffix = last(name, ".so."), *stem_end = suffix;
    if (!suffix) return name;
    char *end = path->bytes + (after(suffix, ".so.") - path->bytes);
    while (*end && *end != '.') end++;
    *end = 0;
    while (stem_end > name && ((stem_end[-1] >= '0' && stem_end[-1] <= '9') || (stem_end[-1] >= 'a' && stem_end[-1] <= 'f')))
        stem_end--;
    if (suffix - stem_end == 8 && stem_end > name && stem_end[-1] == '-') WRITE_AT(path, stem_end - 1 - path->bytes, suffix);
    return name;
}

const char *replacement(const char *wanted) {
    static struct text real;
    const char *name = file_name(wanted);
    if (!last(name, "mpi")) return NULL;
    const char *found = in_folder(name);
    /* A name such as libmpi.so does not say which MPI it is, but the file that it leads to does. */
    if (found || name == wanted || !exists(wanted)) return found;
    WRITE_AT(&real, 0, wanted);
    follow_links(&real);
    return in_folder(soname(&real));
}
