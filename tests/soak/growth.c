/* Compares what the process holds in the last quarter of the run with the first half, which is the warm-up.
 * Queues come and go, so growth means that the least at the end is above the most in the warm-up. */
#include "soak.h"

#include <dirent.h>
#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

/* The whole process allocates through these, so that even a leak of a few bytes shows in the count. */
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);
static _Atomic long live;

static void *counted(void *block) {
    live += block != NULL;
    return block;
}

void *malloc(size_t len) { return counted(__libc_malloc(len)); }
void *calloc(size_t count, size_t len) { return counted(__libc_calloc(count, len)); }
void *memalign(size_t align, size_t len) { return counted(__libc_memalign(align, len)); }
void *aligned_alloc(size_t align, size_t len) { return memalign(align, len); }
int posix_memalign(void **block, size_t align, size_t len) { return (*block = memalign(align, len)) ? 0 : ENOMEM; }
void *realloc(void *block, size_t len) { return block ? __libc_realloc(block, len ? len : 1) : malloc(len); }

void free(void *block) {
    live -= block != NULL;
    __libc_free(block);
}

static long blocks(void) { return live; }

static long heap(void) {
    struct mallinfo2 info = mallinfo2();
    return (info.uordblks + info.hblkhd) >> 10;
}

static long resident(void) {
    long pages;
    malloc_trim(0);
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%*s %ld", &pages) == 1);
    fclose(file);
    return pages * (sysconf(_SC_PAGESIZE) >> 10);
}

static long mappings(void) {
    long lines = 0;
    FILE *file = fopen("/proc/self/maps", "r");
    CHECK(file);
    for (int letter; (letter = getc_unlocked(file)) != EOF;) lines += letter == '\n';
    fclose(file);
    return lines;
}

static long descriptors(void) {
    long count = 0;
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static struct {
    const char *name;
    long (*measure)(void);
    /* A table that reaches a new largest size is no leak. */
    long slack;
    /* What a short warm-up may not have seen: remains of freed objects, and the collectives' scratch. */
    long short_slack;
    long early, late;
} gauges[] = {
    {"heap blocks", blocks, 128, 1024, 0, -1},
    {"KiB of heap", heap, 4096, 32768, 0, -1},
    {"KiB resident", resident, 16384, 32768, 0, -1},
    {"mappings", mappings, 32, 0, 0, -1},
    {"descriptors", descriptors, 0, 0, 0, -1},
};
enum { GAUGES = sizeof gauges / sizeof *gauges };

void sample(double progress) {
    for (int i = 0; i < GAUGES; i++) {
        long now = gauges[i].measure();
        if (progress <= 0.5 && now > gauges[i].early) gauges[i].early = now;
        if (progress >= 0.75 && (gauges[i].late < 0 || now < gauges[i].late)) gauges[i].late = now;
    }
}

const char *judge_growth(long steps) {
    static char text[256];
    for (int i = 0, at = 0; i < GAUGES; i++) {
        long early = gauges[i].early, late = gauges[i].late;
        if (late > early + gauges[i].slack + (steps < 20000 ? gauges[i].short_slack : 0))
            fail("growth from %ld to %ld %s", early, late, gauges[i].name);
        at += snprintf(text + at, sizeof text - at, "%s%ld to %ld %s", i ? ", " : "", early, late, gauges[i].name);
    }
    return text;
}
