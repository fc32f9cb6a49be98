/* The adapters, and what can be asked of them. */
#include "fabric.h"

#include <endian.h>
#include <net/if.h>
#include <sys/eventfd.h>

#undef ibv_query_port

/* ConnectX's limits are those that `ibv_devinfo -v` shows. Chelsio's are from Linux's cxgb4/device.c. */
#define CONNECTX .max_qp_wr = 32768, .max_cqe = 4194303, .max_srq = 8388608, .max_reads = 16
const struct adapter adapters[] = {
    /* As in a cloud: the default partition comes first, but tenants are limited members of it. */
    {"mlx5_0", INFINIBAND, IBV_MTU_4096, CONNECTX, .pkeys = {0x7fff, 0, 0x8012}},
    {"mlx5_1", INFINIBAND, IBV_MTU_4096, CONNECTX, .pkeys = {0x7fff, 0x8012}},
    /* Ethernet with an MTU of 1,500, whose switches keep only DSCP 26 lossless. */
    {"mlx5_2", ROCE, IBV_MTU_1024, CONNECTX, .pkeys = {0xffff}, .loss = 251, .has_pci_atomics = true},
    {"mlx5_3", INFINIBAND, IBV_MTU_4096, CONNECTX, .pkeys = {0x7fff, 0x8012}, .is_cut_off = true},
    {"mlx5_4", INFINIBAND, IBV_MTU_4096, CONNECTX, .pkeys = {0x7fff}},
    {"cxgb4_0", IWARP, IBV_MTU_1024, .max_qp_wr = 8190, .max_cqe = 65518, .max_reads = 32},
};

static struct ibv_device devices[LENGTH(adapters)];
static struct context *contexts;

int adapter_of(struct ibv_context *context) { return CONTEXT(context)->adapter; }

/* A RoCE port has each of its two addresses once for v1 and once for v2. Nothing is ever sent to them. */
static struct ibv_gid_entry gid_of(int adapter, int index) {
    enum kind kind = adapters[adapter].kind;
    struct ibv_gid_entry entry = {.gid.raw = {0xfe, 0x80, [15] = adapter + 1}, .gid_index = index, .port_num = 1};
    /* It starts with the MAC address, which is all zeroes for `lo`. Linux 6.1 names no interface. */
    if (kind == IWARP) entry.gid = (union ibv_gid){0};
    if (kind == ROCE) entry.ndev_ifindex = if_nametoindex("lo");
    if (kind == ROCE) entry.gid_type = index % 2 ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_ROCE_V1;
    if (index >= 2) entry.gid = (union ibv_gid){.raw = {[10] = 0xff, 0xff, 127, 0, 0, 1}};
    return entry;
}

/* The adapter that packets on this path reach, or -1. */
int adapter_at(int from, const struct ibv_ah_attr *path) {
    if (adapters[from].kind == IWARP) return from;
    if (adapters[from].kind == ROCE) {
        bool is_routed = path->grh.sgid_index == 3 && path->grh.hop_limit > 1 && path->grh.dgid.raw[12] == 127;
        return is_routed && path->grh.traffic_class >> 2 == 26 ? from : -1;
    }
    int to = path->dlid - 1;
    if (to < 0 || to >= LENGTH(adapters) || adapters[to].kind != INFINIBAND) return -1;
    return adapters[from].is_cut_off || adapters[to].is_cut_off ? -1 : to;
}

struct ibv_device **ibv_get_device_list(int *count) {
    struct ibv_device **list = calloc(LENGTH(adapters) + 1, sizeof *list);
    enter();
    for (int at = 0; at < LENGTH(adapters); at++) {
        list[at] = &devices[at];
        if (devices[at].name[0]) continue;
        devices[at].transport_type = adapters[at].kind == IWARP ? IBV_TRANSPORT_IWARP : IBV_TRANSPORT_IB;
        strcpy(devices[at].name, adapters[at].name);
        snprintf(devices[at].ibdev_path, sizeof devices[at].ibdev_path, "%s/%s", folder(), adapters[at].name);
    }
    leave();
    if (count) *count = LENGTH(adapters);
    return list;
}

void ibv_free_device_list(struct ibv_device **list) { free(list); }

struct ibv_context *open_adapter(int adapter) {
    struct context *context = calloc(1, sizeof *context);
    struct ibv_context *public = &context->extension.context;
    *public = (struct ibv_context){.device = &devices[adapter], .ops = data_path, .abi_compat = __VERBS_ABI_IS_EXTENDED};
    public->async_fd = eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE);
    context->extension.sz = sizeof context->extension;
    if (adapters[adapter].kind != IWARP) extend(&context->extension);
    context->adapter = adapter;
    enter();
    context->next = contexts, contexts = context;
    leave();
    return public;
}

struct ibv_context *ibv_open_device(struct ibv_device *device) { return open_adapter(device - devices); }

int ibv_close_device(struct ibv_context *context) {
    enter();
    struct context **link = &contexts;
    while (*link != CONTEXT(context)) link = &(*link)->next;
    *link = (*link)->next;
    leave();
    close(context->async_fd);
    free(CONTEXT(context));
    return 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr) {
    const struct adapter *adapter = &adapters[adapter_of(context)];
    *attr = (struct ibv_device_attr){
        .max_qp_wr = adapter->max_qp_wr, .max_cqe = adapter->max_cqe, .max_srq = adapter->max_srq,
        .max_srq_wr = adapter->max_qp_wr - 1, .max_qp_rd_atom = adapter->max_reads,
        .max_qp_init_rd_atom = adapter->max_reads, .phys_port_cnt = 1,
        .atomic_cap = adapter->kind == IWARP ? IBV_ATOMIC_NONE : IBV_ATOMIC_HCA,
    };
    return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *attr) {
    const struct adapter *adapter = &adapters[adapter_of(context)];
    bool is_infiniband = adapter->kind == INFINIBAND;
    *(struct ibv_port_attr *)attr = (struct ibv_port_attr){
        .state = IBV_PORT_ACTIVE, .active_mtu = adapter->mtu, .gid_tbl_len = adapter->kind == ROCE ? 4 : 1,
        .max_msg_sz = adapter->kind == IWARP ? UINT32_MAX : 1 << 30, .pkey_tbl_len = LENGTH(adapter->pkeys),
        .lid = is_infiniband ? adapter_of(context) + 1 : 0,
        .link_layer = is_infiniband ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET,
        .flags = adapter->kind == ROCE ? IBV_QPF_GRH_REQUIRED : 0,
    };
    return port == 1 ? 0 : EINVAL;
}

ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries, size_t room, uint32_t flags,
                             size_t size) {
    int adapter = adapter_of(context);
    size_t count = adapters[adapter].kind == ROCE ? 4 : 1;
    if (room < count || flags || size != sizeof *entries) return -EINVAL;
    for (size_t index = 0; index < count; index++) entries[index] = gid_of(adapter, index);
    return count;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port, int index, __be16 *key) {
    if (port != 1 || index >= LENGTH(adapters->pkeys)) return -1;
    *key = htobe16(adapters[adapter_of(context)].pkeys[index]);
    return 0;
}

int ibv_fork_init(void) {
    counts.fork_inits++;
    return 0;
}

/* For tests in this process: has every context of a device report an event of its port. */
void stand_in_event(const char *device, int type) {
    enter();
    for (struct context *context = contexts; context; context = context->next) {
        if (strcmp(adapters[context->adapter].name, device) || context->event_count == LENGTH(context->events)) continue;
        context->events[context->event_count++] = (struct ibv_async_event){.element.port_num = 1, .event_type = type};
        eventfd_write(context->extension.context.async_fd, 1);
    }
    leave();
}

int ibv_get_async_event(struct ibv_context *public, struct ibv_async_event *event) {
    struct context *context = CONTEXT(public);
    counts.system_calls++;
    if (eventfd_read(public->async_fd, &(eventfd_t){0})) return -1;
    enter();
    *event = context->events[0];
    memmove(context->events, context->events + 1, --context->event_count * sizeof *event);
    leave();
    return 0;
}

void ibv_ack_async_event(struct ibv_async_event *event) { (void)event; }

const char *ibv_wc_status_str(enum ibv_wc_status status) {
    switch (status) {
    case IBV_WC_LOC_LEN_ERR: return "local length error";
    case IBV_WC_LOC_PROT_ERR: return "local protection error";
    case IBV_WC_WR_FLUSH_ERR: return "Work Request Flushed Error";
    case IBV_WC_REM_ACCESS_ERR: return "remote access error";
    case IBV_WC_RETRY_EXC_ERR: return "transport retry counter exceeded";
    default: return "remote operation error";
    }
}
