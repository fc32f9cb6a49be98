/* The auditor that mpiexec names in LD_AUDIT; see rtld-audit(7). It gives a program Tramline's library in place of
 * the MPI that it asks for, and names a rank that still ends up on another.
 *
 * It has no hook for symbols, since that would slow every call. The loader calls it under a lock. */
#include "audit.h"
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

/* Who asked for the library that is being loaded. */
static const struct link_map *asker;
static bool has_started;

/* The first of Tramline's libraries in this process. It is never unloaded. */
static struct {
    const char *face, *asker;
    /* Where it keeps a function that hears the name of each library that is loaded later, or null. */
    void (*volatile *on_load)(const char *);
} first;

static const char *file_of(const struct link_map *object) {
    return object && *object->l_name ? object->l_name : program_invocation_name;
}

__attribute__((format(printf, 1, 2))) static void warn_user(const char *format, ...) {
    const char *rank = getenv("PMI_RANK");
    char *text;
    va_list values;
    va_start(values, format);
    if (vasprintf(&text, format, values) >= 0) {
        fprintf(stderr, "tramline: warning: %s%s %s\n", rank ? "rank " : "this process", rank ? rank : "", text);
        free(text);
    }
    va_end(values);
}

static void check_library(const struct link_map *object) {
    /* A profiler defines MPI_Init, but only an MPI defines this. */
    if (!defined_symbol(object, "PMPI_Init")) return;
    const char *face = defined_symbol(object, "tramline_face");
    if (!face) {
        warn_user("is NOT running on Tramline: %s is another MPI, which Tramline has no library for. "
                  "Rebuild with Tramline's mpicc, or pass --own-mpi",
                  file_of(object));
    } else if (!first.face) {
        first.face = face, first.asker = strdup(file_of(asker));
        first.on_load = defined_symbol(object, "tramline_on_load");
    } else {
        warn_user("mixes two MPIs: %s was built for the %s, but the %s is loaded already, for %s. "
                  "Calls may reach the wrong one; build all parts for the same MPI",
                  file_of(asker), face, first.face, first.asker);
    }
}

EXPORT unsigned la_version(unsigned offered) { return offered < LAV_CURRENT ? offered : LAV_CURRENT; }

EXPORT char *la_objsearch(const char *name, uintptr_t *cookie, unsigned source) {
    (void)source;
    asker = (const struct link_map *)*cookie;
    const char *ours = replacement(name);
    return (char *)(ours ? ours : name);
}

EXPORT unsigned la_objopen(struct link_map *object, Lmid_t space, uintptr_t *cookie) {
    (void)cookie;
    if (space != LM_ID_BASE) return 0;
    if (!has_started) reserve_static_tls(object);
    check_library(object);
    if (first.on_load && *first.on_load) (*first.on_load)(object->l_name);
    return 0;
}

/* The libraries are first consistent when all those of start-up are loaded, and before their constructors run. */
EXPORT void la_activity(uintptr_t *cookie, unsigned activity) {
    (void)cookie;
    has_started |= activity == LA_ACT_CONSISTENT;
}
