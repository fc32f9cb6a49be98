/* What the test programs share. A failed check prints its place and ends the job. */
#ifndef CHECK_H
#define CHECK_H

#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
enum { KIB = 1 << 10, MIB = 1 << 20 };

/* In MPI_COMM_WORLD, with the neighbours in a ring. */
static int rank, ranks, next, previous;

#define FAIL(...) \
    (fprintf(stderr, "%s:%d: rank %d: ", __FILE__, __LINE__, rank), fprintf(stderr, __VA_ARGS__), \
     fputc('\n', stderr), exit(1))

#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s", #condition))

#define CHECK_EQ(left, right) \
    do { \
        long long left_ = (left), right_ = (right); \
        if (left_ != right_) FAIL("%s is %lld, not %lld", #left, left_, right_); \
    } while (0)

#define CHECK_BELOW(left, right) \
    do { \
        long long left_ = (left), right_ = (right); \
        if (left_ >= right_) FAIL("%s is %lld, not below %lld", #left, left_, right_); \
    } while (0)

/* The call returns an error of this class, whose string holds `text`. Needs MPI_ERRORS_RETURN. */
#define CHECK_ERROR(call, class, text) \
    do { \
        char string_[MPI_MAX_ERROR_STRING]; \
        int code_ = (call), class_, length_; \
        MPI_Error_class(code_, &class_); \
        MPI_Error_string(code_, string_, &length_); \
        if (class_ != (class) || !strstr(string_, text)) \
            FAIL("%s gave \"%s\", not %s with \"%s\"", #call, string_, #class, text); \
    } while (0)

/* Every byte is what `fill` with this seed puts there. */
#define CHECK_FILLED(buffer, bytes, seed) \
    do { \
        size_t bytes_ = (bytes), at_ = first_wrong(buffer, bytes_, seed); \
        if (at_ < bytes_) FAIL("byte %zu of %zu in %s is wrong", at_, bytes_, #buffer); \
    } while (0)

/* Reads the job's shape, once MPI is running. */
static inline void started(void) {
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
}

static inline void start(void) {
    MPI_Init(NULL, NULL);
    started();
}

static inline int finish(void) { return MPI_Finalize(); }

/* A size or a number of repetitions, divided by TEST_SCALE. */
static inline int scaled(int full) {
    const char *scale = getenv("TEST_SCALE");
    return scale && atoi(scale) > 1 ? (full - 1) / atoi(scale) + 1 : full;
}

/* Has no short period, so a block that is in the wrong place shows. */
static inline unsigned char pattern(size_t at, int seed) {
    return (unsigned char)(((at + 1) * 0x9e3779b97f4a7c15u >> 56) + 37u * (unsigned)seed);
}

static inline void fill(void *buffer, size_t bytes, int seed) {
    for (size_t at = 0; at < bytes; at++) ((unsigned char *)buffer)[at] = pattern(at, seed);
}

static inline size_t first_wrong(const void *buffer, size_t bytes, int seed) {
    size_t at = 0;
    while (at < bytes && ((const unsigned char *)buffer)[at] == pattern(at, seed)) at++;
    return at;
}

/* Memory from malloc, filled. */
static inline void *filled(size_t bytes, int seed) {
    void *buffer = calloc(bytes + 1, 1);
    CHECK(buffer);
    fill(buffer, bytes, seed);
    return buffer;
}

/* One of the amounts of memory in /proc/self/status. */
static inline long status_bytes(const char *label) {
    char line[256];
    long kib = -1;
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(status);
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, label, strlen(label))) kib = atol(line + strlen(label));
    fclose(status);
    CHECK(kib >= 0);
    return kib * KIB;
}

/* Sends standard error to a file, until `warnings` gives what was written to it. */
static inline FILE *capture_warnings(int *saved) {
    FILE *file = tmpfile();
    CHECK(file && (*saved = dup(2)) >= 0 && dup2(fileno(file), 2) == 2);
    return file;
}

static inline const char *warnings(FILE *file, int saved) {
    static char text[4096];
    ssize_t length = pread(fileno(file), text, sizeof text - 1, 0);
    CHECK(dup2(saved, 2) == 2 && length >= 0);
    close(saved), fclose(file);
    text[length] = 0;
    return text;
}

/* Has the providers connect and fill their pools, before memory is measured. */
static inline void warm_up(void) {
    char *out = filled(ranks * 8 * KIB, 1), *in = filled(ranks * 8 * KIB, 2);
    MPI_Alltoall(out, 8 * KIB, MPI_BYTE, in, 8 * KIB, MPI_BYTE, WORLD);
    free(out), free(in);
}

static inline long resident_bytes(void) { return status_bytes("VmRSS:"); }
static inline long peak_bytes(void) { return status_bytes("VmHWM:"); }

static inline int count_of(const MPI_Status *status, MPI_Datatype type) {
    int count;
    MPI_Get_count(status, type, &count);
    return count;
}

#endif
