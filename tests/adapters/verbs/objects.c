/* Making, changing and destroying verbs objects, with the checks that the kernel and the drivers make. */
#include "fabric.h"

#include <sys/mman.h>

/* A completion channel, and the one queue that it serves. */
struct wakeups { struct ibv_comp_channel public; int index; struct ibv_cq *cq; };

static long round_up(long value, long unit) { return (value + unit - 1) / unit * unit; }

static long power_of_two(long least) {
    long power = 1;
    while (power < least) power *= 2;
    return power;
}

static void release(struct entry *entry, void *object, long pinned) {
    enter();
    entry->owner = 0;
    leave();
    pin(-pinned);
    free(object);
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context) {
    struct pd *pd = calloc(1, sizeof *pd);
    *pd = (struct pd){{.context = context}, pd, 0};
    return &pd->public;
}

int ibv_dealloc_pd(struct ibv_pd *public) {
    struct pd *pd = (struct pd *)public;
    if (pd->users) fatal("a protection domain was freed before its parent domain");
    pd->base->users -= pd->base != pd;
    return free(pd), 0;
}

static long pages_of(const void *start, size_t length) {
    long page = getpagesize();
    return round_up((long)start % page + length, page);
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *start, size_t length, uint64_t iova, unsigned access) {
    bool is_written = access & IBV_ACCESS_LOCAL_WRITE;
    if (!length || iova != (uint64_t)start || (access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC) && !is_written)) return refuse(EINVAL);
    char *page = (char *)start - (long)start % getpagesize();
    if (msync(page, pages_of(start, length), MS_ASYNC)) return refuse(EFAULT);
    /* Pinning faults every page in. Hundreds of ranks in one test cannot afford that, so a job must ask for it. */
    size_t faulted = getenv("STAND_IN_FAULTS_IN") ? pages_of(start, length) : 1;
    if (madvise(page, faulted, is_written ? MADV_POPULATE_WRITE : MADV_POPULATE_READ)) return refuse(EFAULT);
    if (!pin(pages_of(start, length))) return refuse(ENOMEM);
    struct ibv_mr *mr = calloc(1, sizeof *mr);
    enter();
    int index = TAKE(regions);
    struct region *region = &fabric->regions[index];
    *region = (struct region){region->entry, (uint64_t)pd, iova, length, access};
    unsigned key = region->entry.use << 16 | index;
    leave();
    *mr = (struct ibv_mr){pd->context, pd, start, length, index, key, key};
    return mr;
}

int ibv_dereg_mr(struct ibv_mr *mr) {
    return release(&fabric->regions[mr->handle].entry, mr, pages_of(mr->addr, mr->length)), 0;
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context) {
    struct wakeups *channel = calloc(1, sizeof *channel);
    channel->public = (struct ibv_comp_channel){.context = context, .fd = open_channel(&channel->index)};
    return &channel->public;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel) {
    close(channel->fd);
    return release(&fabric->channels[((struct wakeups *)channel)->index].entry, channel, 0), 0;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int size, void *data, struct ibv_comp_channel *channel, int vector) {
    if (size < 1 || size > adapters[adapter_of(context)].max_cqe || vector) return refuse(EINVAL);
    long pinned = power_of_two(size + 1) * 64;
    if (!pin(pinned)) return refuse(ENOMEM);
    struct cq *cq = calloc(1, sizeof *cq);
    enter();
    *cq = (struct cq){{.context = context, .channel = channel, .cq_context = data, .cqe = size}, TAKE(cqs), .pinned = pinned};
    struct completions *queue = &fabric->cqs[cq->index];
    queue->capacity = size < MAX_COMPLETIONS ? size : MAX_COMPLETIONS;
    queue->first = queue->count = queue->is_armed = 0;
    queue->channel = ((struct wakeups *)channel)->index;
    leave();
    if (adapters[adapter_of(context)].has_pci_atomics) start_atomics(cq);
    return ((struct wakeups *)channel)->cq = &cq->public;
}

int ibv_destroy_cq(struct ibv_cq *public) {
    struct cq *cq = (struct cq *)public;
    if (public->comp_events_completed) fatal("destroying a completion queue would wait for its events to be acknowledged");
    if (adapters[adapter_of(public->context)].has_pci_atomics) stop_atomics(cq);
    return release(&fabric->cqs[cq->index].entry, cq, cq->pinned), 0;
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **data) {
    counts.system_calls++;
    if (read(channel->fd, &(char){0}, 1) != 1) return -1;
    *cq = ((struct wakeups *)channel)->cq, *data = (*cq)->cq_context;
    (*cq)->comp_events_completed++;
    return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned count) { cq->comp_events_completed -= count; }

static int new_receives(unsigned capacity) {
    if (capacity > MAX_RECEIVES) fatal("the stand-in has no receive queue so deep");
    int index = TAKE(rqs);
    fabric->rqs[index].capacity = capacity, fabric->rqs[index].count = 0;
    return index;
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr) {
    if (!adapters[adapter_of(pd->context)].max_srq) return refuse(EOPNOTSUPP);
    struct srq *srq = calloc(1, sizeof *srq);
    enter();
    *srq = (struct srq){{.context = pd->context, .pd = pd}, new_receives(attr->attr.max_wr)};
    leave();
    return &srq->public;
}

int ibv_destroy_srq(struct ibv_srq *srq) { return release(&fabric->rqs[((struct srq *)srq)->index].entry, srq, 0), 0; }

struct ibv_qp *create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr, uint64_t operations) {
    int adapter = adapter_of(pd->context);
    bool is_reliable = attr->qp_type == IBV_QPT_RC, is_iwarp = adapters[adapter].kind == IWARP;
    if (!is_reliable && (is_iwarp || attr->qp_type != IBV_QPT_UD)) return refuse(EINVAL);
    /* As rdma-core's mlx5_calc_sq_size reckons. A Chelsio work request is 320 bytes, with 40 of its own. */
    long own = is_iwarp ? 40 : operations ? 52 : is_reliable ? 196 : 68;
    long size = is_iwarp ? 320 : round_up(own + attr->cap.max_inline_data, 64);
    if (attr->cap.max_inline_data > size - own || size > 512) return refuse(EINVAL);
    if (attr->cap.max_send_wr > MAX_DEPTH || size - own > MAX_INLINE) fatal("the stand-in has no send queue so large");
    long pinned = round_up(power_of_two(attr->cap.max_send_wr * size) + (attr->srq ? 0 : attr->cap.max_recv_wr * 16), 4096);
    if (!pin(pinned)) return refuse(ENOMEM);
    attr->cap.max_inline_data = size - own;

    struct qp *qp = calloc(1, sizeof *qp);
    enter();
    struct cq *cq = (struct cq *)attr->recv_cq;
    qp->public = (struct ibv_qp){.context = pd->context, .pd = pd, .recv_cq = attr->recv_cq, .qp_type = attr->qp_type};
    qp->index = TAKE(qps), qp->pinned = pinned, qp->operations = operations;
    qp->next = cq->receivers, cq->receivers = qp;
    struct pair *pair = &fabric->qps[qp->index];
    memset(&pair->pd, 0, offsetof(struct pair, ring) - offsetof(struct pair, pd));
    pair->pd = (uint64_t)((struct pd *)pd)->base, pair->adapter = adapter, pair->type = attr->qp_type;
    pair->send_cq = ((struct cq *)attr->send_cq)->index, pair->recv_cq = ((struct cq *)attr->recv_cq)->index;
    pair->has_srq = attr->srq;
    pair->rq = attr->srq ? ((struct srq *)attr->srq)->index : new_receives(attr->cap.max_recv_wr);
    pair->depth = attr->cap.max_send_wr, pair->max_inline = attr->cap.max_inline_data;
    qp->public.qp_num = number_of(pair);
    counts.connections += is_reliable;
    leave();
    return &qp->public;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr) { return create_qp(pd, attr, 0); }

/* What each step up demands, and allows, from Linux's qp_state_table. */
static int attributes_for(enum ibv_qp_type type, enum ibv_qp_state state) {
    int init = IBV_QP_PKEY_INDEX | IBV_QP_PORT;
    if (type == IBV_QPT_UD) return state == IBV_QPS_INIT ? init | IBV_QP_QKEY : state == IBV_QPS_RTS ? IBV_QP_SQ_PSN : 0;
    if (state == IBV_QPS_INIT) return init | IBV_QP_ACCESS_FLAGS;
    if (state == IBV_QPS_RTR)
        return IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    return IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC;
}

static bool is_valid_path(const struct adapter *adapter, const struct ibv_ah_attr *path) {
    return path->port_num == 1 && (adapter->kind == ROCE ? path->is_global && path->grh.sgid_index < 4 : path->dlid != 0);
}

static int modify(struct pair *pair, const struct ibv_qp_attr *attr, int mask) {
    const struct adapter *adapter = &adapters[pair->adapter];
    struct ibv_qp_attr *own = &pair->attr;
    if (attr->qp_state == IBV_QPS_ERR) return fail(pair), resume_stalled(), 0;
    if (adapter->kind == IWARP || attr->qp_state != own->qp_state + 1) return EINVAL;
    if (mask != (IBV_QP_STATE | attributes_for(pair->type, attr->qp_state))) return EINVAL;
    if (mask & IBV_QP_PORT) {
        /* A key with the top bit set needs a privilege. */
        if (attr->port_num != 1 || attr->pkey_index >= LENGTH(adapter->pkeys) || attr->qkey >> 31) return EINVAL;
        *own = *attr;
    }
    if (mask & IBV_QP_AV) {
        if (!is_valid_path(adapter, &attr->ah_attr) || attr->path_mtu > adapter->mtu || attr->rq_psn >> 24) return EINVAL;
        if (attr->max_dest_rd_atomic > adapter->max_reads) return EINVAL;
        own->ah_attr = attr->ah_attr, own->dest_qp_num = attr->dest_qp_num, own->rq_psn = attr->rq_psn;
    }
    if (mask & IBV_QP_SQ_PSN) own->sq_psn = attr->sq_psn, own->rnr_retry = attr->rnr_retry;
    own->qp_state = attr->qp_state;
    return 0;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask) {
    enter();
    counts.system_calls++;
    int error = modify(&fabric->qps[((struct qp *)qp)->index], attr, mask);
    leave();
    return error;
}

int ibv_destroy_qp(struct ibv_qp *public) {
    struct qp *qp = (struct qp *)public;
    struct pair *pair = &fabric->qps[qp->index];
    enter();
    fail(pair);
    struct qp **link = &((struct cq *)public->recv_cq)->receivers;
    while (*link != qp) link = &(*link)->next;
    *link = qp->next;
    /* As mlx5 does, drop its completions, even those that hold buffers of a shared receive queue. */
    struct completions *cq = &fabric->cqs[pair->recv_cq];
    unsigned kept = 0;
    for (unsigned at = 0; at < cq->count; at++) {
        unsigned from = (cq->first + at) % cq->capacity;
        if (cq->ring[from].wc.qp_num != public->qp_num) cq->ring[(cq->first + kept++) % cq->capacity] = cq->ring[from];
    }
    cq->count = kept;
    if (!pair->has_srq) fabric->rqs[pair->rq].entry.owner = 0;
    counts.connections -= pair->type == IBV_QPT_RC;
    resume_stalled();
    leave();
    return release(&pair->entry, qp, qp->pinned), 0;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *path) {
    if (!is_valid_path(&adapters[adapter_of(pd->context)], path)) return refuse(EINVAL);
    struct ah *ah = calloc(1, sizeof *ah);
    *ah = (struct ah){{.context = pd->context, .pd = pd}, *path};
    counts.address_handles++;
    return &ah->public;
}

int ibv_destroy_ah(struct ibv_ah *ah) { return counts.address_handles--, free(ah), 0; }
