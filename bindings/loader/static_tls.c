/* Keeps an auditor from breaking programs with large thread-local variables.
 *
 * With an auditor, glibc sizes the static TLS area before it has seen the program's libraries. One that needs
 * more than the spare kilobyte, as jemalloc and the sanitizers do, would fail to load. The tunable that enlarges
 * the area is read only at `exec`. None of the program's code has run yet, so it can be started again. */
#include "audit.h"

static const char TUNABLE[] = "glibc.rtld.optional_static_tls=", VARIABLE[] = "GLIBC_TUNABLES=";
/* The tunable's default, and what glibc sets aside for libc and other libraries whatever it says. */
enum { DEFAULT_BYTES = 512, SPARE_BYTES = 512 };

static size_t tls_bytes(const struct link_map *library) {
    const ElfW(Ehdr) *file = (const void *)library->l_addr;
    const ElfW(Phdr) *segments = (const void *)(library->l_addr + file->e_phoff);
    for (int index = 0; index < file->e_phnum; index++)
        if (segments[index].p_type == PT_TLS) return segments[index].p_memsz + segments[index].p_align;
    return 0;
}

static size_t granted_bytes(const char *tunables) {
    const char *setting = last(tunables, TUNABLE);
    if (!setting) return DEFAULT_BYTES;
    size_t bytes = 0;
    for (const char *at = after(setting, TUNABLE); *at >= '0' && *at <= '9'; at++) bytes = 10 * bytes + (*at - '0');
    return bytes;
}

/* Returns only if it fails. */
static void start_again(const char *tunables, size_t bytes) {
    static struct text setting;
    static char file[PATH_MAX], digits[24];
    char *number = &digits[sizeof digits - 1];
    for (; bytes; bytes /= 10) *--number = '0' + bytes % 10;
    WRITE_AT(&setting, 0, VARIABLE, tunables, *tunables ? ":" : "", TUNABLE, number);
    /* If it were cut short, the program would start again for ever. */
    if (setting.length + 1 == sizeof setting.bytes) return;

    size_t count = 0, kept = 0;
    while (environment[count]) count++;
    char *variables[count + 2];
    for (size_t index = 0; index < count; index++)
        if (!after(environment[index], VARIABLE)) variables[kept++] = environment[index];
    variables[kept++] = setting.bytes, variables[kept] = NULL;
    if (system_call(SYS_readlinkat, AT_FDCWD, (long)"/proc/self/exe", (long)file, sizeof file - 1) > 0)
        system_call(SYS_execve, (long)file, (long)arguments, (long)variables, 0);
}

void reserve_static_tls(const struct link_map *object) {
    static const struct link_map *program;
    static size_t needed;
    if (!program) program = object;
    /* With no AT_BASE the loader was run as a command, and has dropped its own arguments. */
    if (object == program || !object->l_addr || !auxiliary(AT_BASE)) return;
    if (!(dynamic_entry(object, DT_FLAGS) & DF_STATIC_TLS) && !imports_thread_local(program, object)) return;
    needed += tls_bytes(object);
    const char *tunables = variable("GLIBC_TUNABLES");
    size_t granted = granted_bytes(tunables);
    if (needed > granted + SPARE_BYTES) start_again(tunables, needed + granted);
}
