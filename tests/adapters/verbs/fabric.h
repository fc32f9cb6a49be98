/* A stand-in for libibverbs and librdmacm that takes on real adapters' limits and refusals.
 *
 * Queues live in one file that all processes map, under one lock. Whoever posts a work request carries it out, with
 * process_vm_writev. So it needs no kernel driver, and says nothing about time or about which pages are pinned.
 * scripts/verbs-stand-in builds it, and runs a command on it. */
#ifndef FABRIC_H
#define FABRIC_H

#define _GNU_SOURCE
#include <errno.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define INTERNAL __attribute__((visibility("hidden")))
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

enum kind { INFINIBAND, ROCE, IWARP };

/* One model of adapter, and how its network is set up. */
struct adapter {
    const char *name;
    enum kind kind;
    enum ibv_mtu mtu;
    int max_qp_wr, max_cqe, max_srq, max_reads;
    uint16_t pkeys[3];
    /* Of each queue pair's datagrams, one in so many is lost, if this is not zero. */
    unsigned loss;
    /* Its cable leads nowhere. */
    bool is_cut_off;
    /* Its atomics go over PCI Express as such. Other adapters read the word and then write it. */
    bool has_pci_atomics;
};

enum { MAX_DEPTH = 256, MAX_RECEIVES = 1024, MAX_INLINE = 320, MAX_COMPLETIONS = 1 << 16, HELD = 8, HELD_POLLS = 64 };

/* The start of every entry in a table. An owner of zero marks a free one. */
struct entry {
    pid_t owner;
    /* Counts the entry's uses, so that a stale number or key finds nothing. */
    unsigned use;
};

/* A memory region. */
struct region {
    struct entry entry;
    uint64_t pd, start, length;
    unsigned access;
};

/* A completion queue. */
struct completions {
    struct entry entry;
    unsigned capacity, first, count;
    int channel;
    bool is_armed;
    /* Wakes the thread that carries out atomics in the queue's owner. */
    sem_t atomic_asked;
    /* Polling a send's completion frees the send queue up to `serial`. */
    struct { struct ibv_wc wc; unsigned serial; } ring[MAX_COMPLETIONS];
};

/* A receive queue, shared or not. */
struct receives {
    struct entry entry;
    unsigned capacity, first, count;
    struct { uint64_t wr_id; struct ibv_sge sge; } ring[MAX_RECEIVES];
};

/* A work request in a send queue. */
struct request {
    struct ibv_send_wr wr;
    struct ibv_sge sge;
    struct ibv_ah_attr path;
    char bytes[MAX_INLINE];
};

/* A queue pair. */
struct pair {
    struct entry entry;
    uint64_t pd;
    int adapter, send_cq, recv_cq, rq;
    enum ibv_qp_type type;
    struct ibv_qp_attr attr;
    bool has_srq, is_stalled;
    /* On iWARP, the end that accepted may not send until it has received. */
    bool must_listen;
    unsigned depth, max_inline, posted, executed, freed, datagrams;
    /* The end of the last write to arrive, which the processor cannot see until another request follows, or it
     * has polled for a while. */
    struct { uint64_t address; unsigned length; char bytes[HELD]; } held;
    struct request ring[MAX_DEPTH];
};

/* What rdma_cm has to tell one of its channels. */
struct news {
    int type, id, listener, length;
    char data[56];
};

/* A completion channel, or one of rdma_cm. A FIFO with its number holds a byte for each event. */
struct channel {
    struct entry entry;
    unsigned first, count;
    struct news ring[1024];
};

/* An id of rdma_cm. `local` is its address in its owner. */
struct id {
    struct entry entry;
    void *local;
    int channel, destination, peer, qp;
    bool is_listening;
};

/* All that the processes share. */
struct fabric {
    pthread_mutex_t lock;
    bool is_ready;
    unsigned stalled, calls;
    /* The one atomic that is under way. */
    struct { struct ibv_send_wr wr; uint64_t old; sem_t done; } atomic;
    struct region regions[1 << 16];
    struct id ids[4096];
    struct channel channels[1024];
    struct receives rqs[4096];
    struct pair qps[1 << 15];
    struct completions cqs[1024];
};

/* What this process has done and holds, for `stand_in_count`. */
#define COUNTS(each) \
    each(work_requests) each(doorbells) each(receive_doorbells) each(completions) each(system_calls) \
    each(small_sends) each(reads) each(not_ready) each(pinned) each(peak_pinned) each(connections) \
    each(address_handles) each(fork_inits) each(atomics) each(locked_posts) each(direct_posts)
#define FIELD(name) long name;
struct counts { COUNTS(FIELD) };

/* The library's own objects. Each holds what the caller sees. */
struct context { struct verbs_context extension; int adapter, event_count; struct ibv_async_event events[8]; struct context *next; };
struct pd { struct ibv_pd public; struct pd *base; int users; };
struct cq { struct ibv_cq public; int index; long pinned; unsigned polls; struct qp *receivers; pthread_t atomics; };
struct srq { struct ibv_srq public; int index; };
struct qp {
    union { struct ibv_qp public; struct ibv_qp_ex extended; };
    int index;
    long pinned;
    /* The next that receives on the same completion queue. */
    struct qp *next;
    /* The operations that it was made for, if it is extended, and the request that is being built. */
    uint64_t operations;
    struct ibv_send_wr built;
    struct ibv_sge built_sge;
};
struct ah { struct ibv_ah public; struct ibv_ah_attr path; };

INTERNAL extern const struct adapter adapters[6];
INTERNAL extern struct fabric *fabric;
INTERNAL extern struct counts counts;

/* fabric.c */
INTERNAL const char *folder(void);
INTERNAL void enter(void);
INTERNAL void leave(void);
INTERNAL _Noreturn void fatal(const char *what);
INTERNAL int take_entry(void *table, size_t size, int count);
#define TAKE(table) take_entry(fabric->table, sizeof *fabric->table, LENGTH(fabric->table))
INTERNAL int open_channel(int *index);
INTERNAL void signal_channel(int index);
INTERNAL bool pin(long bytes);

/* devices.c */
#define CONTEXT(public) ((struct context *)((char *)(public) - offsetof(struct context, extension.context)))
INTERNAL int adapter_of(struct ibv_context *context);
INTERNAL int adapter_at(int from, const struct ibv_ah_attr *path);
INTERNAL struct ibv_context *open_adapter(int adapter);

/* objects.c */
INTERNAL struct ibv_qp *create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr, uint64_t operations);

/* extended.c */
INTERNAL void extend(struct verbs_context *extension);

/* atomics.c */
INTERNAL void start_atomics(struct cq *cq);
INTERNAL void stop_atomics(struct cq *cq);
INTERNAL bool ask_for_atomic(const struct pair *to, const struct ibv_send_wr *wr, uint64_t *old);

/* traffic.c */
INTERNAL extern const struct ibv_context_ops data_path;
INTERNAL unsigned number_of(const struct pair *qp);
INTERNAL void fail(struct pair *qp);
INTERNAL void resume_stalled(void);

static inline void *refuse(int error) {
    errno = error;
    return NULL;
}

#endif
