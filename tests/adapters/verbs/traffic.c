/* Posting work requests, carrying them out, and polling for their completions. */
#include "fabric.h"

#include <signal.h>
#include <sys/uio.h>

/* A datagram is received behind room for its routing header. */
enum { ROUTING = 40 };
/* In place of a completion's status: the request must wait for a receive. */
enum { NOT_READY = -1 };

/* Bytes in some process. */
struct place { pid_t owner; uint64_t address; };

unsigned number_of(const struct pair *qp) { return (qp->entry.use * LENGTH(fabric->qps) + (qp - fabric->qps)) & 0xffffff; }

static struct pair *find_pair(unsigned number) {
    struct pair *qp = &fabric->qps[number % LENGTH(fabric->qps)];
    return qp->entry.owner && number_of(qp) == number ? qp : NULL;
}

static bool allows(const struct pair *qp, unsigned key, uint64_t address, uint64_t length, unsigned access) {
    const struct region *region = &fabric->regions[key & 0xffff];
    bool is_ours = region->entry.owner == qp->entry.owner && region->pd == qp->pd;
    bool is_inside = address >= region->start && address + length <= region->start + region->length;
    return is_ours && (uint16_t)region->entry.use == key >> 16 && is_inside && (region->access & access) == access;
}

/* Fails if a process has ended. */
static bool copy(struct place to, struct place from, size_t length) {
    static char between[1 << 16];
    pid_t self = getpid();
    for (size_t at = 0, part; at < length; at += part) {
        part = from.owner == self || length - at < sizeof between ? length - at : sizeof between;
        struct iovec here = {between, part}, source = {(void *)(from.address + at), part}, target = {(void *)(to.address + at), part};
        if (from.owner == self) here = source;
        else if (process_vm_readv(from.owner, &here, 1, &source, 1, 0) != (ssize_t)part) return false;
        if (process_vm_writev(to.owner, &here, 1, &target, 1, 0) != (ssize_t)part) return false;
    }
    return true;
}

static struct place here(void *address) { return (struct place){getpid(), (uint64_t)address}; }

static void complete(int index, struct ibv_wc wc, unsigned serial) {
    struct completions *cq = &fabric->cqs[index];
    if (cq->count == cq->capacity) fatal("a completion queue overran");
    if (!cq->count) cq->first = 0;
    unsigned at = (cq->first + cq->count) % cq->capacity;
    cq->ring[at].wc = wc, cq->ring[at].serial = serial;
    __atomic_add_fetch(&cq->count, 1, __ATOMIC_RELEASE);
    if (cq->is_armed) cq->is_armed = false, signal_channel(cq->channel);
}

/* Completes a queue pair's next receive. A failure's completion says nothing but whose it is. */
static void complete_receive(struct pair *qp, struct ibv_wc wc) {
    struct receives *rq = &fabric->rqs[qp->rq];
    wc.wr_id = rq->ring[rq->first].wr_id, wc.qp_num = number_of(qp);
    rq->first = (rq->first + 1) % MAX_RECEIVES, rq->count--;
    complete(qp->recv_cq, wc, 0);
}

static void complete_send(struct pair *qp, int status) {
    struct ibv_send_wr *wr = &qp->ring[qp->executed++ % MAX_DEPTH].wr;
    if (status || wr->send_flags & IBV_SEND_SIGNALED)
        complete(qp->send_cq, (struct ibv_wc){.wr_id = wr->wr_id, .status = status, .qp_num = number_of(qp)}, qp->executed);
}

static void set_stalled(struct pair *qp, bool is_stalled) {
    fabric->stalled += is_stalled - qp->is_stalled;
    qp->is_stalled = is_stalled;
}

void fail(struct pair *qp) {
    qp->attr.qp_state = IBV_QPS_ERR;
    set_stalled(qp, false);
    while (qp->executed != qp->posted) complete_send(qp, IBV_WC_WR_FLUSH_ERR);
    while (!qp->has_srq && fabric->rqs[qp->rq].count) complete_receive(qp, (struct ibv_wc){.status = IBV_WC_WR_FLUSH_ERR});
}

/* Whether a packet gets from one queue pair to another. Of two members of a partition, one must be a full one. */
static bool reaches(const struct pair *from, const struct ibv_ah_attr *path, const struct pair *to) {
    if (!to || to->type != from->type || adapter_at(from->adapter, path) != to->adapter) return false;
    if (to->attr.qp_state != IBV_QPS_RTR && to->attr.qp_state != IBV_QPS_RTS) return false;
    uint16_t ours = adapters[from->adapter].pkeys[from->attr.pkey_index], theirs = adapters[to->adapter].pkeys[to->attr.pkey_index];
    return adapters[from->adapter].kind == IWARP || (!((ours ^ theirs) & 0x7fff) && (ours | theirs) & 0x8000);
}

/* Puts a message in the next receive buffer, after `skip` bytes. */
static int deliver(struct pair *to, const struct request *request, struct place from, unsigned skip) {
    struct receives *rq = &fabric->rqs[to->rq];
    struct ibv_sge sge = rq->ring[rq->first].sge;
    unsigned length = skip + request->sge.length;
    if (length > sge.length || !allows(to, sge.lkey, sge.addr, length, IBV_ACCESS_LOCAL_WRITE)) {
        complete_receive(to, (struct ibv_wc){.status = length > sge.length ? IBV_WC_LOC_LEN_ERR : IBV_WC_LOC_PROT_ERR});
        return fail(to), IBV_WC_REM_INV_REQ_ERR;
    }
    if (!copy((struct place){to->entry.owner, sge.addr + skip}, from, request->sge.length)) return IBV_WC_RETRY_EXC_ERR;
    uint32_t immediate = request->wr.opcode == IBV_WR_SEND_WITH_IMM ? request->wr.imm_data : 0xdeadbeef;
    complete_receive(to, (struct ibv_wc){.opcode = IBV_WC_RECV, .byte_len = length, .imm_data = immediate});
    return IBV_WC_SUCCESS;
}

static int send_datagram(struct pair *qp, const struct request *request, struct place from) {
    const struct adapter *adapter = &adapters[qp->adapter];
    if (request->sge.length > 128u << adapter->mtu) return IBV_WC_LOC_LEN_ERR;
    struct pair *to = find_pair(request->wr.wr.ud.remote_qpn);
    bool is_lost = adapter->loss && ++qp->datagrams % adapter->loss == 0;
    if (!is_lost && reaches(qp, &request->path, to) && to->attr.qkey == request->wr.wr.ud.remote_qkey && fabric->rqs[to->rq].count)
        deliver(to, request, from, ROUTING);
    return IBV_WC_SUCCESS;
}

static int reach_memory(struct pair *to, const struct request *request, struct place local) {
    const struct ibv_send_wr *wr = &request->wr;
    unsigned length = request->sge.length;
    unsigned access = wr->opcode == IBV_WR_RDMA_READ ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
    struct place remote = {to->entry.owner, wr->wr.rdma.remote_addr};
    if (!(to->attr.qp_access_flags & access) || !allows(to, wr->wr.rdma.rkey, remote.address, length, access))
        return fail(to), IBV_WC_REM_ACCESS_ERR;
    if (wr->opcode == IBV_WR_RDMA_READ) return copy(local, remote, length) ? IBV_WC_SUCCESS : IBV_WC_RETRY_EXC_ERR;
    if (wr->opcode == IBV_WR_RDMA_WRITE) {
        to->held.length = length < HELD ? length : HELD;
        length -= to->held.length;
        to->held.address = remote.address + length;
        copy(here(to->held.bytes), (struct place){local.owner, local.address + length}, to->held.length);
    }
    if (kill(to->entry.owner, 0) || !copy(remote, local, length)) return IBV_WC_RETRY_EXC_ERR;
    if (wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
        complete_receive(to, (struct ibv_wc){.opcode = IBV_WC_RECV_RDMA_WITH_IMM, .byte_len = length, .imm_data = wr->imm_data});
    return IBV_WC_SUCCESS;
}

static bool is_atomic(enum ibv_wr_opcode opcode) {
    return opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

static int update_word(struct pair *to, const struct ibv_send_wr *wr, struct place local) {
    uint64_t address = wr->wr.atomic.remote_addr, old;
    if (!adapters[to->adapter].has_pci_atomics) fatal("this adapter's atomics would undo the processor's");
    if (address % 8) return fail(to), IBV_WC_REM_INV_REQ_ERR;
    if (!(to->attr.qp_access_flags & IBV_ACCESS_REMOTE_ATOMIC) || !allows(to, wr->wr.atomic.rkey, address, 8, IBV_ACCESS_REMOTE_ATOMIC))
        return fail(to), IBV_WC_REM_ACCESS_ERR;
    return ask_for_atomic(to, wr, &old) && copy(local, here(&old), 8) ? IBV_WC_SUCCESS : IBV_WC_RETRY_EXC_ERR;
}

static void show_held(struct pair *qp) {
    copy((struct place){qp->entry.owner, qp->held.address}, here(qp->held.bytes), qp->held.length);
    qp->held.length = 0;
}

/* Returns the status of its completion. */
static int carry_out(struct pair *qp, struct request *request) {
    enum ibv_wr_opcode opcode = request->wr.opcode;
    struct place local = {qp->entry.owner, request->sge.addr};
    /* iWARP writes the answer to a read as if the peer did. */
    unsigned written = adapters[qp->adapter].kind == IWARP ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_LOCAL_WRITE;
    if (request->wr.send_flags & IBV_SEND_INLINE) local = here(request->bytes);
    else if (!allows(qp, request->sge.lkey, local.address, request->sge.length, opcode >= IBV_WR_RDMA_READ ? written : 0))
        return IBV_WC_LOC_PROT_ERR;
    if (qp->type == IBV_QPT_UD) return send_datagram(qp, request, local);

    struct pair *to = find_pair(qp->attr.dest_qp_num);
    bool is_paired = reaches(qp, &qp->attr.ah_attr, to) && to->attr.dest_qp_num == number_of(qp);
    if (!is_paired || to->attr.rq_psn != qp->attr.sq_psn || qp->must_listen) return IBV_WC_RETRY_EXC_ERR;
    to->must_listen = false;
    if (opcode < IBV_WR_RDMA_READ && opcode != IBV_WR_RDMA_WRITE && !fabric->rqs[to->rq].count) {
        counts.not_ready += !qp->is_stalled;
        return qp->attr.rnr_retry == 7 ? NOT_READY : IBV_WC_RNR_RETRY_EXC_ERR;
    }
    show_held(to);
    if (is_atomic(opcode)) return update_word(to, &request->wr, local);
    bool is_send = opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM;
    return is_send ? deliver(to, request, local, 0) : reach_memory(to, request, local);
}

static void run(struct pair *qp) {
    while (qp->attr.qp_state != IBV_QPS_ERR && qp->executed != qp->posted) {
        int status = carry_out(qp, &qp->ring[qp->executed % MAX_DEPTH]);
        set_stalled(qp, status == NOT_READY);
        if (status == NOT_READY) return;
        complete_send(qp, status);
        if (status) qp->attr.qp_state = IBV_QPS_ERR;
    }
    if (qp->attr.qp_state == IBV_QPS_ERR) fail(qp);
}

void resume_stalled(void) {
    for (unsigned at = 1, left = fabric->stalled; left; at++)
        if (fabric->qps[at].is_stalled) left--, run(&fabric->qps[at]);
}

static int queue_send(struct pair *qp, const struct ibv_send_wr *wr) {
    bool is_send = wr->opcode == IBV_WR_SEND || wr->opcode == IBV_WR_SEND_WITH_IMM;
    bool has_immediate = wr->opcode == IBV_WR_SEND_WITH_IMM || wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
    bool is_inline = wr->send_flags & IBV_SEND_INLINE;
    if (qp->attr.qp_state < IBV_QPS_RTS || wr->num_sge != 1 || wr->opcode > IBV_WR_ATOMIC_FETCH_AND_ADD) return EINVAL;
    if (is_atomic(wr->opcode) && (adapters[qp->adapter].kind == IWARP || wr->sg_list->length != 8)) return EINVAL;
    if ((qp->type == IBV_QPT_UD && !is_send) || (adapters[qp->adapter].kind == IWARP && has_immediate)) return EINVAL;
    if (is_inline && (wr->opcode >= IBV_WR_RDMA_READ || wr->sg_list->length > qp->max_inline)) return EINVAL;
    /* To mlx5, a length of zero means 2 GiB. */
    if (!wr->sg_list->length || wr->sg_list->length > 1 << 30) return EINVAL;
    if (qp->posted - qp->freed == qp->depth) return ENOMEM;
    struct request *request = &qp->ring[qp->posted++ % MAX_DEPTH];
    request->wr = *wr, request->sge = *wr->sg_list;
    if (qp->type == IBV_QPT_UD) request->path = ((struct ah *)wr->wr.ud.ah)->path;
    if (is_inline) memcpy(request->bytes, (void *)request->sge.addr, request->sge.length);
    counts.work_requests++;
    counts.reads += wr->opcode == IBV_WR_RDMA_READ;
    counts.atomics += is_atomic(wr->opcode);
    /* mlx5 delivers these inside the completion. */
    counts.small_sends += is_send && request->sge.length <= 32;
    return 0;
}

static int post_send(struct ibv_qp *public, struct ibv_send_wr *wr, struct ibv_send_wr **bad) {
    struct pair *qp = &fabric->qps[((struct qp *)public)->index];
    int error = 0;
    enter();
    counts.doorbells++;
    counts.locked_posts += &((struct pd *)public->pd)->base->public == public->pd;
    while (wr && !(error = queue_send(qp, wr))) wr = wr->next;
    run(qp);
    leave();
    return *bad = wr, error;
}

static int post_receives(int index, struct pair *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad) {
    struct receives *rq = &fabric->rqs[index];
    enter();
    counts.receive_doorbells++;
    for (; wr && rq->count < rq->capacity; wr = wr->next) {
        unsigned at = (rq->first + rq->count++) % MAX_RECEIVES;
        rq->ring[at].wr_id = wr->wr_id, rq->ring[at].sge = *wr->sg_list;
    }
    if (qp && qp->attr.qp_state == IBV_QPS_ERR) fail(qp);
    resume_stalled();
    leave();
    return *bad = wr, wr ? ENOMEM : 0;
}

static int post_recv(struct ibv_qp *public, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad) {
    struct pair *qp = &fabric->qps[((struct qp *)public)->index];
    return qp->has_srq || qp->attr.qp_state == IBV_QPS_RESET ? EINVAL : post_receives(qp->rq, qp, wr, bad);
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad) {
    return post_receives(((struct srq *)srq)->index, NULL, wr, bad);
}

static int poll_cq(struct ibv_cq *public, int most, struct ibv_wc *found) {
    struct cq *own = (struct cq *)public;
    struct completions *cq = &fabric->cqs[own->index];
    for (struct qp *qp = ++own->polls % HELD_POLLS ? NULL : own->receivers; qp; qp = qp->next)
        if (__atomic_load_n(&fabric->qps[qp->index].held.length, __ATOMIC_RELAXED)) enter(), show_held(&fabric->qps[qp->index]), leave();
    if (!__atomic_load_n(&cq->count, __ATOMIC_ACQUIRE)) return 0;
    int count = 0;
    enter();
    for (; count < most && cq->count; count++, cq->count--, cq->first = (cq->first + 1) % cq->capacity) {
        found[count] = cq->ring[cq->first].wc;
        struct pair *qp = find_pair(found[count].qp_num);
        if (qp && cq->ring[cq->first].serial) qp->freed = cq->ring[cq->first].serial;
    }
    counts.completions += count;
    leave();
    return count;
}

static int req_notify_cq(struct ibv_cq *cq, int solicited_only) {
    enter();
    fabric->cqs[((struct cq *)cq)->index].is_armed = !solicited_only;
    leave();
    return 0;
}

const struct ibv_context_ops data_path = {
    .poll_cq = poll_cq, .req_notify_cq = req_notify_cq, .post_srq_recv = post_srq_recv, .post_send = post_send, .post_recv = post_recv,
};
