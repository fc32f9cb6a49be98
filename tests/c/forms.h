/* Runs a collective in each of its forms, and checks buffers of ints whose value tells their origin. */
#ifndef FORMS_H
#define FORMS_H

#include "check.h"

enum { BLOCKING, IMMEDIATE, PERSISTENT, FORMS };
enum { GAP = -7 };
static int form __attribute__((unused));

/* RUN(Bcast, Ibcast, , ...) calls the plain function of the current form; `_c` as third the large one. */
#define RUN(name, immediate, suffix, ...) \
    do { \
        MPI_Request request_; \
        if (form == BLOCKING) { \
            MPI_##name##suffix(__VA_ARGS__); \
        } else if (form == IMMEDIATE) { \
            MPI_##immediate##suffix(__VA_ARGS__, &request_); \
            MPI_Wait(&request_, MPI_STATUS_IGNORE); \
        } else { \
            MPI_##name##_init##suffix(__VA_ARGS__, MPI_INFO_NULL, &request_); \
            MPI_Start(&request_); \
            MPI_Wait(&request_, MPI_STATUS_IGNORE); \
            MPI_Request_free(&request_); \
        } \
    } while (0)

/* Int `at` of the block that `from` has for `to`. */
static inline int value(int from, int to, int at) { return from * 1009 + to * 31 + at * 3; }

static inline int *gaps(size_t count) {
    int *ints = malloc((count + 1) * sizeof *ints);
    CHECK(ints);
    for (size_t at = 0; at <= count; at++) ints[at] = GAP;
    return ints;
}

static inline void put(int *block, int count, int step, int from, int to) {
    for (int at = 0; at < count; at++) block[at * step] = value(from, to, at);
}

/* Checks a block and wipes it, so that `CHECK_GAPS` then finds any write outside the blocks. */
#define TAKE(block, count, step, expected) \
    for (int at = 0; at < (count); at++) { \
        CHECK_EQ((block)[at * (step)], expected); \
        (block)[at * (step)] = GAP; \
    }

#define CHECK_GAPS(ints, count) \
    for (size_t at_ = 0; at_ <= (size_t)(count); at_++) CHECK_EQ((ints)[at_], GAP)

#endif
