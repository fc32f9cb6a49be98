/* What the auditor's files share.
 *
 * The auditor calls no libc. It would get a second copy, which Valgrind takes for the program's. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>

#pragma GCC visibility push(hidden)

/* process.c */

/* As the process was started. The program may overwrite them once it runs. */
extern char **arguments, **environment;
/* An environment variable's value, or "". */
const char *variable(const char *name);
/* An entry of the auxiliary vector, or 0. */
size_t auxiliary(size_t type);
/* Negative for a failure. */
long system_call(long number, long first, long second, long third, long fourth);

/* text.c */

/* A string in a buffer of its own. One that would not fit is cut short. */
struct text {
    size_t length;
    char bytes[2 * PATH_MAX];
};

/* Keeps the first `length` bytes of the text, and adds the strings after them. */
#define WRITE_AT(text, length, ...) write_at(text, length, (const char *[]){__VA_ARGS__, NULL})
const char *write_at(struct text *text, size_t length, const char *const parts[]);
/* What follows `prefix`, if the string starts with that. */
const char *after(const char *string, const char *prefix);
bool equal(const char *first, const char *second);
/* Where `part` is last found in the string, or null. */
const char *last(const char *string, const char *part);
const char *file_name(const char *path);

/* symbols.c */

/* The value of an entry in an object's dynamic section, or 0. */
ElfW(Xword) dynamic_entry(const struct link_map *object, ElfW(Sxword) tag);
/* The address of a symbol that the object itself defines, or null. The object need not be relocated yet. */
void *defined_symbol(const struct link_map *object, const char *name);
/* Whether `library` defines a thread-local variable that `user` imports. */
bool imports_thread_local(const struct link_map *user, const struct link_map *library);

/* names.c */

/* Finds the auditor's own folder, which `replacement` looks in. */
bool find_folder(void);
/* Tramline's library for the file or name that the loader is about to try, or null. The next call overwrites it. */
const char *replacement(const char *wanted);

/* static_tls.c */

/* Makes room for the thread-local variables of an object that is loaded at start-up. This may start the program again. */
void reserve_static_tls(const struct link_map *object);

#pragma GCC visibility pop
