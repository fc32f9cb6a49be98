/* The auditor that mpiexec names in LD_AUDIT; see rtld-audit(7). It gives a program Tramline's library in place of
 * the MPI that it asks for, and names a rank that still ends up on another.
 *
 * It has no hook for symbols, since that would slow every call. The loader calls it under a lock. */
#include "audit.h"

#define EXPORT __attribute__((visibility("default")))
#define WARN(...) \
    (WRITE_AT(&warning, subject, __VA_ARGS__, "\n"), system_call(SYS_write, 2, (long)warning.bytes, warning.length, 0))

/* The latest warning, and the length of the start that all share. */
static struct text warning;
static size_t subject;

/* Who asked for the library that is being loaded. */
static const struct link_map *asker;
static bool has_started;

/* The first of Tramline's libraries in this process. It is never unloaded. */
static struct {
    const char *face;
    /* Where it keeps a function that hears the name of each library that is loaded later, or null. */
    void (*volatile *on_load)(const char *);
    struct text asker;
} first;

static const char *file_of(const struct link_map *object) {
    return object && *object->l_name ? object->l_name : arguments[0];
}

static void check_library(const struct link_map *object) {
    /* A profiler defines MPI_Init, but only an MPI defines this. */
    if (!defined_symbol(object, "PMPI_Init")) return;
    const char *face = defined_symbol(object, "tramline_face");
    if (!face) {
        WARN(" is NOT running on Tramline: ", file_of(object), " is another MPI, which Tramline has no library for. ",
             "Rebuild with Tramline's mpicc, or pass --own-mpi");
    } else if (!first.face) {
        first.face = face, first.on_load = defined_symbol(object, "tramline_on_load");
        WRITE_AT(&first.asker, 0, file_of(asker));
    } else {
        WARN(" mixes two MPIs: ", file_of(asker), " was built for the ", face, ", but the ", first.face,
             " is loaded already, for ", first.asker.bytes, ". Calls may reach the wrong one; build all parts for the same MPI");
    }
}

/* Zero asks the loader to drop the auditor. */
EXPORT unsigned la_version(unsigned offered) {
    const char *rank = variable("PMI_RANK");
    WRITE_AT(&warning, 0, "tramline: warning: ", *rank ? "rank " : "this process", rank);
    subject = warning.length;
    return !find_folder() ? 0 : offered < LAV_CURRENT ? offered : LAV_CURRENT;
}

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
