/* What the parts of the soak share. Every rank draws the same numbers, so each knows all that a step does. */
#ifndef SOAK_H
#define SOAK_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RANKS = 8, MOST_BYTES = 6 << 20 };

/* A communicator, with this rank's place in it. */
typedef struct {
    MPI_Comm comm;
    int rank, size;
} Team;

Team team_of(MPI_Comm comm);

/* Ends the job, naming the seed and the step. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define CHECK(condition) ((condition) ? (void)0 : fail("%s:%d: not true: %s", __FILE__, __LINE__, #condition))

/* Notes what the rank is doing, for a failure's message. */
void doing(const char *what);
/* The fault that --fault asks for, to show that its detector works. */
bool is_faulty(const char *kind);
extern MPI_Errhandler window_handler;

/* data.c */

void prepare_data(int scale);
void seed_step(uint64_t seed, long step, int rank);
/* A number below `limit`. Every rank of a team must make the same calls. */
size_t shared(size_t limit);
/* The same, for a choice that is this rank's alone. */
size_t own(size_t limit);
/* A shared size up to about `most`, often next to a power of two, where protocols change. */
size_t shared_size(size_t most);
/* MOST_BYTES of noise that depend on `name`, aligned for words. */
const void *noise(size_t name);

/* Memory for `len` packed bytes, with guard bytes around and between them. */
typedef struct {
    void *start;
    int count;
    MPI_Datatype type;
    size_t len, block, gap, span;
    unsigned char *memory;
    int source;
    bool is_reversed;
} Buffer;

/* Its first `len` bytes are `bytes`, if that is given. It has no derived type if it must be `plain`. */
Buffer new_buffer(size_t len, const void *bytes, bool plain);
/* Checks that it holds these `len` bytes and that nothing else in it was written, and frees it. */
void end_buffer(Buffer *buffer, const void *bytes, size_t len);
void compare(const void *have, const void *want, size_t len);

/* messages.c */

void messages(Team team);
void ring(Team team);
void cancels(Team team);

/* collectives.c */

typedef struct {
    MPI_Request request;
    Buffer in, out;
    const void *given;
    uint64_t *expected;
    bool is_checked;
    int counts[2][MOST_RANKS], places[2][MOST_RANKS];
} Collective;

void start_collective(Collective *collective, Team team, bool is_blocking);
void end_collective(Collective *collective);

/* windows.c */

void windows(Team team);

/* growth.c */

/* Notes what this process holds, `progress` of the way through the run. */
void sample(double progress);
/* Fails if it holds more at the end than in the warm-up, and otherwise describes both. */
const char *judge_growth(long steps);

#endif
