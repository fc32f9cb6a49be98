/* Keeps an auditor from breaking programs with large thread-local variables.
 *
 * With an auditor, glibc sizes the static TLS area before it has seen the program's libraries. One that needs
 * more than the spare kilobyte, as jemalloc and the sanitizers do, would fail to load. The tunable that enlarges
 * the area is read only at `exec`. None of the program's code has run yet, so it can be started again. */
#include "audit.h"
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static const char TUNABLE[] = "glibc.rtld.optional_static_tls=";
/* The tunable's default, and what glibc sets aside for libc and other libraries whatever it says. */
enum { DEFAULT_BYTES = 512, SPARE_BYTES = 512 };

static char **arguments;

__attribute__((constructor)) static void keep_arguments(int count, char **values) {
    (void)count;
    arguments = values;
}

static size_t tls_bytes(const struct link_map *library) {
    const ElfW(Ehdr) *file = (const void *)library->l_addr;
    const ElfW(Phdr) *segments = (const void *)(library->l_addr + file->e_phoff);
    for (int index = 0; index < file->e_phnum; index++)
        if (segments[index].p_type == PT_TLS) return segments[index].p_memsz + segments[index].p_align;
    return 0;
}

void reserve_static_tls(const struct link_map *object) {
    static const struct link_map *program;
    static size_t needed;
    if (!program) program = object;
    /* With no AT_BASE the loader was run as a command, and has dropped its own arguments. */
    if (object == program || !object->l_addr || !getauxval(AT_BASE)) return;
    if (!(dynamic_entry(object, DT_FLAGS) & DF_STATIC_TLS) && !imports_thread_local(program, object)) return;
    needed += tls_bytes(object);

    const char *tunables = getenv("GLIBC_TUNABLES");
    size_t granted = DEFAULT_BYTES;
    for (const char *at = tunables; at && (at = strstr(at, TUNABLE));) granted = strtoul(at += strlen(TUNABLE), NULL, 0);
    if (needed <= granted + SPARE_BYTES) return;

    char *setting, file[PATH_MAX];
    if (asprintf(&setting, "%s%s%s%zu", tunables ? tunables : "", tunables ? ":" : "", TUNABLE, needed + granted) < 0) return;
    if (realpath("/proc/self/exe", file) && !setenv("GLIBC_TUNABLES", setting, 1)) execv(file, arguments);
}
