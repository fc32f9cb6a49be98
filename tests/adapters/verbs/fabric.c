/* The file that processes share, the wake-ups between them, and the counts. */
#include "fabric.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

struct fabric *fabric;
struct counts counts;

void fatal(const char *what) {
    fprintf(stderr, "verbs stand-in: %s\n", what);
    abort();
}

const char *folder(void) {
    const char *folder = getenv("STAND_IN_FOLDER");
    if (!folder) fatal("run this under scripts/verbs-stand-in");
    return folder;
}

static void attach(void) {
    char path[4096];
    snprintf(path, sizeof path, "%s/fabric", folder());
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0 || flock(file, LOCK_EX) || ftruncate(file, sizeof *fabric)) fatal("cannot make the fabric's file");
    fabric = mmap(NULL, sizeof *fabric, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (fabric == MAP_FAILED) fatal("cannot map the fabric's file");
    if (!fabric->is_ready) {
        pthread_mutexattr_t kind;
        pthread_mutexattr_init(&kind);
        pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
        pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
        pthread_mutex_init(&fabric->lock, &kind);
        sem_init(&fabric->atomic.done, 1, 0);
        fabric->is_ready = true;
    }
    flock(file, LOCK_UN);
    close(file);
}

void enter(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, attach);
    if (pthread_mutex_lock(&fabric->lock) == EOWNERDEAD) pthread_mutex_consistent(&fabric->lock);
}

void leave(void) { pthread_mutex_unlock(&fabric->lock); }

/* Entry 0 is never used, so zero means none. */
int take_entry(void *table, size_t size, int count) {
    for (int index = 1; index < count; index++) {
        struct entry *entry = (struct entry *)((char *)table + index * size);
        if (entry->owner) continue;
        entry->owner = getpid();
        entry->use++;
        return index;
    }
    fatal("a table is full");
}

static int open_fifo(int index, bool is_new) {
    char path[4096];
    snprintf(path, sizeof path, "%s/channel%d", folder(), index);
    if (is_new) unlink(path), mkfifo(path, 0600);
    int fifo = open(path, O_RDWR | O_CLOEXEC);
    if (fifo < 0) fatal("cannot open a channel's FIFO");
    return fifo;
}

int open_channel(int *index) {
    enter();
    *index = TAKE(channels);
    fabric->channels[*index].count = 0;
    int fifo = open_fifo(*index, true);
    leave();
    return fifo;
}

void signal_channel(int index) {
    int fifo = open_fifo(index, false);
    if (write(fifo, "", 1) != 1) fatal("cannot signal a channel");
    close(fifo);
}

/* Charges or, if negative, refunds pinned memory, as the kernel does against `ulimit -l`. */
bool pin(long bytes) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2] = {0};
    struct rlimit limit;
    syscall(SYS_capget, &header, sets);
    getrlimit(RLIMIT_MEMLOCK, &limit);
    bool is_exempt = bytes < 0 || sets[0].effective & 1 << CAP_IPC_LOCK;
    enter();
    counts.system_calls++;
    bool fits = is_exempt || (rlim_t)(counts.pinned + bytes) <= limit.rlim_cur;
    if (fits) counts.pinned += bytes;
    if (counts.pinned > counts.peak_pinned) counts.peak_pinned = counts.pinned;
    leave();
    return fits;
}

/* For tests in this process: the count with this name. */
long stand_in_count(const char *wanted) {
#define FIND(name) if (!strcmp(wanted, #name)) return counts.name;
    COUNTS(FIND)
    fatal("no such count");
}

/* For tests of jobs: with STAND_IN_COUNTS set, each process that used an adapter prints its counts as it ends. */
__attribute__((destructor)) static void print_counts(void) {
    if (!getenv("STAND_IN_COUNTS") || !counts.peak_pinned) return;
#define PRINT(name) fprintf(stderr, "stand-in: %s: %ld\n", #name, counts.name);
    COUNTS(PRINT)
}
