/* The newer functions of mlx5's driver: thread domains, the extended attributes, and the ibv_wr_* calls. */
#include "fabric.h"

static struct ibv_td *alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr) {
    if (attr->comp_mask) return refuse(EINVAL);
    struct ibv_td *td = malloc(sizeof *td);
    td->context = context;
    return td;
}

static int dealloc_td(struct ibv_td *td) { return free(td), 0; }

static struct ibv_pd *alloc_parent_domain(struct ibv_context *context, struct ibv_parent_domain_init_attr *attr) {
    if (attr->comp_mask || !attr->td || attr->td->context != context || attr->pd->context != context) return refuse(EINVAL);
    struct pd *parent = (struct pd *)ibv_alloc_pd(context);
    parent->base = (struct pd *)attr->pd;
    parent->base->users++;
    return &parent->public;
}

static int query_device_ex(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
                           struct ibv_device_attr_ex *attr, size_t size) {
    if ((input && input->comp_mask) || size < sizeof attr->orig_attr) return EINVAL;
    struct ibv_device_attr_ex all = {0};
    ibv_query_device(context, &all.orig_attr);
    uint16_t sizes = IBV_PCI_ATOMIC_OPERATION_4_BYTE_SIZE_SUP | IBV_PCI_ATOMIC_OPERATION_8_BYTE_SIZE_SUP;
    if (adapters[adapter_of(context)].has_pci_atomics) all.pci_atomic_caps = (struct ibv_pci_atomic_caps){sizes, sizes, sizes};
    memcpy(attr, &all, size < sizeof all ? size : sizeof all);
    return 0;
}

/* Begins a request. Its identifier and flags count as they are now. */
static struct ibv_send_wr *build(struct ibv_qp_ex *extended, uint64_t operation, enum ibv_wr_opcode opcode) {
    struct qp *qp = (struct qp *)extended;
    if (!(qp->operations & operation)) fatal("the queue pair was not made for this operation");
    qp->built = (struct ibv_send_wr){.wr_id = extended->wr_id, .sg_list = &qp->built_sge, .opcode = opcode};
    qp->built.send_flags = extended->wr_flags & ~IBV_SEND_INLINE;
    return &qp->built;
}

static struct ibv_send_wr *aim(struct ibv_send_wr *wr, uint32_t rkey, uint64_t address) {
    wr->wr.rdma.rkey = rkey, wr->wr.rdma.remote_addr = address;
    return wr;
}

static void wr_send_imm(struct ibv_qp_ex *qp, __be32 immediate) {
    build(qp, IBV_QP_EX_WITH_SEND_WITH_IMM, IBV_WR_SEND_WITH_IMM)->imm_data = immediate;
}

static void wr_rdma_read(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address) {
    aim(build(qp, IBV_QP_EX_WITH_RDMA_READ, IBV_WR_RDMA_READ), rkey, address);
}

static void wr_rdma_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address) {
    aim(build(qp, IBV_QP_EX_WITH_RDMA_WRITE, IBV_WR_RDMA_WRITE), rkey, address);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, __be32 immediate) {
    aim(build(qp, IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_WRITE_WITH_IMM), rkey, address)->imm_data = immediate;
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, uint64_t addend) {
    struct ibv_send_wr *wr = build(qp, IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_FETCH_AND_ADD);
    wr->wr.atomic = (__typeof__(wr->wr.atomic)){address, addend, 0, rkey};
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, uint64_t expected, uint64_t new) {
    struct ibv_send_wr *wr = build(qp, IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP, IBV_WR_ATOMIC_CMP_AND_SWP);
    wr->wr.atomic = (__typeof__(wr->wr.atomic)){address, expected, new, rkey};
}

static void wr_set_sge(struct ibv_qp_ex *extended, uint32_t lkey, uint64_t address, uint32_t length) {
    struct qp *qp = (struct qp *)extended;
    qp->built_sge = (struct ibv_sge){address, length, lkey};
    qp->built.num_sge++;
}

static void wr_set_inline_data(struct ibv_qp_ex *qp, void *address, size_t length) {
    wr_set_sge(qp, 0, (uint64_t)address, length);
    ((struct qp *)qp)->built.send_flags |= IBV_SEND_INLINE;
}

static void wr_start(struct ibv_qp_ex *qp) { ((struct qp *)qp)->built.num_sge = 0; }

/* It takes one request for each doorbell. */
static int wr_complete(struct ibv_qp_ex *qp) {
    __atomic_add_fetch(&counts.direct_posts, 1, __ATOMIC_RELAXED);
    return data_path.post_send(&qp->qp_base, &((struct qp *)qp)->built, &(struct ibv_send_wr *){0});
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr) {
    bool is_known = attr->comp_mask == (IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) && attr->qp_type == IBV_QPT_RC;
    if (!is_known || attr->pd->context != context) return refuse(EINVAL);
    struct qp *qp = (struct qp *)create_qp(attr->pd, (struct ibv_qp_init_attr *)attr, attr->send_ops_flags);
    if (!qp) return NULL;
#define SET(function) qp->extended.function = function
    SET(wr_start), SET(wr_complete), SET(wr_set_sge), SET(wr_set_inline_data), SET(wr_send_imm);
    SET(wr_rdma_read), SET(wr_rdma_write), SET(wr_rdma_write_imm), SET(wr_atomic_fetch_add), SET(wr_atomic_cmp_swp);
    return &qp->public;
}

void extend(struct verbs_context *extension) {
    extension->alloc_td = alloc_td, extension->dealloc_td = dealloc_td, extension->alloc_parent_domain = alloc_parent_domain;
    extension->query_device_ex = query_device_ex, extension->create_qp_ex = create_qp_ex;
}
