/* What the auditor's files share. */
#define _GNU_SOURCE
#include <link.h>
#include <stdbool.h>

/* The value of an entry in an object's dynamic section, or 0. */
ElfW(Xword) dynamic_entry(const struct link_map *object, ElfW(Sxword) tag);
/* The address of a symbol that the object itself defines, or null. The object need not be relocated yet. */
void *defined_symbol(const struct link_map *object, const char *name);
/* Whether `library` defines a thread-local variable that `user` imports. */
bool imports_thread_local(const struct link_map *user, const struct link_map *library);

/* Tramline's library for the file or name that the loader is about to try, or null. The next call overwrites it. */
const char *replacement(const char *wanted);

/* Makes room for the thread-local variables of an object that is loaded at start-up. This may start the program again. */
void reserve_static_tls(const struct link_map *object);
