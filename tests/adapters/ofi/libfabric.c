/* A libfabric.so.1 that stands in for the adapters in adapters.h. The real library's TCP moves the bytes.
 *
 * The hints' provider, or else the variable STAND_IN, names the adapter. STAND_IN_INTERFACE replaces loopback.
 * A call that no right program makes ends the process with its reason, so that no test can overlook it.
 * Only the calls that Tramline makes exist. */
#define _GNU_SOURCE
#include "adapters.h"

#include <dlfcn.h>
#include <pthread.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define NEW(name, ...) ({ struct name *new = malloc(sizeof *new); *new = (struct name){__VA_ARGS__}; new; })
#define REAL(function) ((__typeof__(function) *)dlsym(library, #function))

struct fabric { struct fid_fabric fid, *real; const struct adapter *adapter; };
struct domain { struct fid_domain fid, *real; const struct adapter *adapter; struct fi_info *info; uint32_t keys; };
struct queue { struct fid_cq fid, *real; const struct adapter *adapter; struct endpoint *endpoint; };
struct endpoint { struct fid_ep fid, *real; const struct adapter *adapter; int regions; struct deferred *deferred; };
struct region {
    struct fid_mr fid, *real;
    struct domain *domain;
    struct endpoint *endpoint;
    const char *start;
    size_t len;
    uint64_t access, key;
};
/* A remote read or write whose lists are read later, as FI_ASYNC_IOV allows. */
struct deferred { struct deferred *next; struct fi_msg_rma message; uint64_t flags; bool writes; };

/* Makes a wrong call return its error instead. */
static bool is_forgiving;
static void *library;
static struct fi_info *tcp;

static int refuse(int error, const char *why) {
    if (is_forgiving) return -error;
    fprintf(stderr, "the stand-in refuses: %s\n", why);
    abort();
}

static void load(void) {
    library = dlopen("libfabric.so", RTLD_NOW);
    if (!library) refuse(FI_ENOENT, dlerror());
    struct fi_info *hints = REAL(fi_dupinfo)(NULL);
    hints->caps = FI_MSG | FI_RMA, hints->addr_format = FI_SOCKADDR_IN, hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->name = getenv("STAND_IN_INTERFACE") ?: "lo";
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    REAL(fi_getinfo)(FI_VERSION(1, 17), NULL, NULL, 0, hints, &tcp);
    while (tcp && strcmp(tcp->fabric_attr->prov_name, "tcp") && strcmp(tcp->fabric_attr->prov_name, "net"))
        tcp = tcp->next;
    if (!tcp) refuse(FI_ENODATA, "libfabric has no plain TCP");
}

uint32_t fi_version(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return FI_VERSION(2, 1);
}

struct fi_info *fi_dupinfo(const struct fi_info *info) { return fi_version(), REAL(fi_dupinfo)(info); }
void fi_freeinfo(struct fi_info *info) { REAL(fi_freeinfo)(info); }
const char *fi_strerror(int error) { return REAL(fi_strerror)(error); }

static struct fi_info *describe(const struct adapter *adapter, int number) {
    struct fi_info *info = fi_dupinfo(NULL);
    info->caps = FI_MSG | FI_RMA, info->mode = adapter->mode, info->addr_format = adapter->address_format;
    info->fabric_attr->prov_name = strdup(adapter->provider), info->fabric_attr->name = strdup(adapter->fabric);
    if (asprintf(&info->domain_attr->name, "%s%d%s", adapter->prefix, number, adapter->suffix) < 0) abort();
    info->domain_attr->mr_mode = adapter->mr_mode, info->domain_attr->mr_key_size = adapter->key_size;
    info->domain_attr->cq_data_size = adapter->cq_data_size, info->ep_attr->max_msg_size = adapter->max_msg_size;
    info->tx_attr->inject_size = adapter->inject_size, info->rx_attr->size = 512;
    return info;
}

/* The adapter's offers come first, and then the real library's. */
int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags, const struct fi_info *hints,
               struct fi_info **list) {
    const char *name = hints->fabric_attr->prov_name ?: getenv("STAND_IN") ?: "";
    struct fi_info **end = list;
    *list = NULL;
    for (const struct adapter *adapter = ADAPTERS; adapter < ADAPTERS + sizeof ADAPTERS / sizeof *ADAPTERS; adapter++) {
        bool is_met = !(adapter->mode & ~hints->mode) && !(adapter->mr_mode & ~hints->domain_attr->mr_mode);
        for (int number = 0; is_met && !strcmp(adapter->provider, name) && number < adapter->count; number++)
            *end = describe(adapter, number), end = &(*end)->next;
    }
    version = version < REAL(fi_version)() ? version : REAL(fi_version)();
    if (!hints->fabric_attr->prov_name) REAL(fi_getinfo)(version, node, service, flags, hints, end);
    return *list ? 0 : -FI_ENODATA;
}

/* Closes any of the objects above: each starts with libfabric's structure, whose context is the real object. */
static int close_object(struct fid *fid) {
    int error = fid->context ? fi_close(fid->context) : 0;
    free(fid);
    return error;
}

static int no_control(struct fid *, int, void *) { return -FI_ENOSYS; }
static struct fi_ops PLAIN = {.close = close_object, .control = no_control};

/* Memory regions. */

static int expose(struct region *region) {
    int error = fi_mr_reg(region->domain->real, region->start, region->len, region->access, 0, region->key, 0,
                          &region->real, NULL);
    region->fid.fid.context = region->real, region->fid.key = region->key;
    return error;
}

static int bind_region(struct fid *fid, struct fid *endpoint, uint64_t) {
    struct region *region = (struct region *)fid;
    region->endpoint = (struct endpoint *)endpoint, region->endpoint->regions++;
    return 0;
}

static int enable_region(struct fid *fid, int, void *) {
    struct region *region = (struct region *)fid;
    return region->endpoint ? expose(region) : refuse(FI_EINVAL, "enabling a region that is not bound");
}

static int close_region(struct fid *fid) {
    struct region *region = (struct region *)fid;
    if (region->endpoint) region->endpoint->regions--;
    return close_object(fid);
}

static int open_region(struct fid *fid, const void *start, size_t len, uint64_t access, uint64_t, uint64_t key,
                       uint64_t, struct fid_mr **out, void *) {
    static struct fi_ops ops = {.close = close_region, .bind = bind_region, .control = enable_region};
    struct domain *domain = (struct domain *)fid;
    const struct adapter *adapter = domain->adapter;
    if (adapter->needs_writable && madvise((void *)start, len, MADV_POPULATE_WRITE)) return -FI_EFAULT;
    if (adapter->mr_mode & FI_MR_PROV_KEY) key = (uint32_t)(++domain->keys * 2654435761u);
    struct region *region = NEW(region, .domain = domain, .start = start, .len = len, .access = access, .key = key);
    region->fid = (struct fid_mr){.fid.ops = &ops, .mem_desc = region, .key = FI_KEY_NOTAVAIL};
    *out = &region->fid;
    return adapter->mr_mode & FI_MR_ENDPOINT ? 0 : expose(region);
}

/* Messages, reads and writes. */

/* Checks an operation's local memory, and uses its context as the modes allow. */
static int begin(struct endpoint *endpoint, const char *start, size_t len, const struct region *region,
                 uint64_t access, void *context) {
    bool covers = region && start >= region->start && start + len <= region->start + region->len;
    if ((region || endpoint->adapter->mr_mode & FI_MR_LOCAL) && !(covers && region->access & access))
        return refuse(FI_EINVAL, "local memory that its descriptor does not cover");
    if (!(endpoint->adapter->mode & FI_CONTEXT2)) return 0;
    if (!context) return refuse(FI_EINVAL, "an operation with no context");
    memset(context, 0xa5, sizeof(struct fi_context2));
    return 0;
}

static ssize_t post_receive(struct fid_ep *fid, void *start, size_t len, void *region, fi_addr_t from, void *context) {
    struct endpoint *endpoint = (struct endpoint *)fid;
    return begin(endpoint, start, len, region, FI_RECV, context)
               ?: fi_recv(endpoint->real, start, len, NULL, from, context);
}

static ssize_t post_send(struct fid_ep *fid, const void *start, size_t len, void *region, fi_addr_t to, void *context) {
    struct endpoint *endpoint = (struct endpoint *)fid;
    if (len > endpoint->adapter->max_send) return refuse(FI_EMSGSIZE, "a send that is too long");
    return begin(endpoint, start, len, region, FI_SEND, context)
               ?: fi_send(endpoint->real, start, len, NULL, to, context);
}

/* TCP injects less than some adapters, so this sends a copy. Its context is the copy's address, made odd. */
static ssize_t inject(struct fid_ep *fid, const void *start, size_t len, fi_addr_t to) {
    struct endpoint *endpoint = (struct endpoint *)fid;
    if (len > endpoint->adapter->inject_size) return refuse(FI_EMSGSIZE, "an injection that is too long");
    char *copy = memcpy(malloc(len + 1), start, len);
    ssize_t error = fi_send(endpoint->real, copy, len, NULL, to, copy + 1);
    if (error) free(copy);
    return error;
}

static bool ends_injection(void *context) {
    bool is_odd = (uintptr_t)context % 2;
    if (is_odd) free((char *)context - 1);
    return is_odd;
}

static ssize_t forward(struct endpoint *endpoint, struct deferred *transfer) {
    transfer->message.desc = NULL;
    if (transfer->writes) return fi_writemsg(endpoint->real, &transfer->message, transfer->flags);
    return fi_readmsg(endpoint->real, &transfer->message, transfer->flags);
}

static ssize_t post_transfer(struct fid_ep *fid, const struct fi_msg_rma *message, uint64_t flags, bool writes) {
    struct endpoint *endpoint = (struct endpoint *)fid;
    const struct adapter *adapter = endpoint->adapter;
    const struct iovec *local = message->msg_iov;
    if (flags & FI_REMOTE_CQ_DATA) {
        if (adapter->write_data == REFUSES) return refuse(FI_EBADFLAGS, "completion data with a write");
        if (adapter->write_data == DROPS) flags &= ~FI_REMOTE_CQ_DATA;
    }
    int error = begin(endpoint, local->iov_base, local->iov_len, message->desc ? *message->desc : NULL,
                      writes ? FI_WRITE : FI_READ, message->context);
    struct deferred transfer = {.message = *message, .flags = flags, .writes = writes}, **end = &endpoint->deferred;
    if (error || !(adapter->mode & FI_ASYNC_IOV)) return error ?: forward(endpoint, &transfer);
    while (*end) end = &(*end)->next;
    *end = memcpy(malloc(sizeof transfer), &transfer, sizeof transfer);
    return 0;
}

static ssize_t post_read(struct fid_ep *fid, const struct fi_msg_rma *message, uint64_t flags) {
    return post_transfer(fid, message, flags, false);
}

static ssize_t post_write(struct fid_ep *fid, const struct fi_msg_rma *message, uint64_t flags) {
    return post_transfer(fid, message, flags, true);
}

/* Completion queues. */

static ssize_t read_queue(struct fid_cq *fid, void *out, size_t most) {
    struct queue *queue = (struct queue *)fid;
    for (struct deferred **link = &queue->endpoint->deferred, *transfer; (transfer = *link);) {
        if (forward(queue->endpoint, transfer) == -FI_EAGAIN) link = &transfer->next;
        else *link = transfer->next, free(transfer);
    }
    struct fi_cq_data_entry found[most], *entries = out;
    ssize_t count, kept = 0;
    while (!kept && (count = fi_cq_read(queue->real, found, most)) > 0) {
        for (ssize_t index = 0; index < count; index++) {
            struct fi_cq_data_entry *entry = &found[queue->adapter->reorders ? count - 1 - index : index];
            if (!ends_injection(entry->op_context)) entries[kept++] = *entry;
        }
    }
    return kept ?: count;
}

static ssize_t read_error(struct fid_cq *fid, struct fi_cq_err_entry *entry, uint64_t flags) {
    ssize_t count = fi_cq_readerr(((struct queue *)fid)->real, entry, flags);
    if (count > 0 && ends_injection(entry->op_context)) entry->op_context = NULL;
    return count;
}

static int open_queue(struct fid_domain *fid, struct fi_cq_attr *attributes, struct fid_cq **out, void *) {
    static struct fi_ops_cq ops = {.read = read_queue, .readerr = read_error};
    struct domain *domain = (struct domain *)fid;
    struct fid_cq *real = NULL;
    if (attributes->wait_obj != FI_WAIT_NONE && !domain->adapter->ignores_wait) return -FI_ENOSYS;
    int error = fi_cq_open(domain->real, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_DATA}, &real, NULL);
    *out = &NEW(queue, .fid = {{FI_CLASS_CQ, real, &PLAIN}, &ops}, .real = real, .adapter = domain->adapter)->fid;
    return error;
}

/* Endpoints, domains and fabrics. */

static int bind_endpoint(struct fid *fid, struct fid *other, uint64_t flags) {
    struct endpoint *endpoint = (struct endpoint *)fid;
    if (other->fclass == FI_CLASS_CQ) ((struct queue *)other)->endpoint = endpoint, other = other->context;
    return fi_ep_bind(endpoint->real, other, flags);
}

static int enable_endpoint(struct fid *fid, int, void *) { return fi_enable(fid->context); }
static int get_name(struct fid *fid, void *name, size_t *len) { return fi_getname(fid->context, name, len); }

static int close_endpoint(struct fid *fid) {
    bool is_bound = ((struct endpoint *)fid)->regions;
    return is_bound ? refuse(FI_EBUSY, "closing an endpoint that regions are bound to") : close_object(fid);
}

static int open_endpoint(struct fid_domain *fid, struct fi_info *, struct fid_ep **out, void *) {
    static struct fi_ops ops = {.close = close_endpoint, .bind = bind_endpoint, .control = enable_endpoint};
    static struct fi_ops_cm names = {.getname = get_name};
    static struct fi_ops_msg messages = {.recv = post_receive, .send = post_send, .inject = inject};
    static struct fi_ops_rma transfers = {.readmsg = post_read, .writemsg = post_write};
    struct domain *domain = (struct domain *)fid;
    struct fid_ep *real = NULL;
    int error = fi_endpoint(domain->real, domain->info, &real, NULL);
    struct fid_ep made = {.fid = {FI_CLASS_EP, real, &ops}, .cm = &names, .msg = &messages, .rma = &transfers};
    *out = &NEW(endpoint, .fid = made, .real = real, .adapter = domain->adapter)->fid;
    return error;
}

static int open_addresses(struct fid_domain *fid, struct fi_av_attr *attributes, struct fid_av **out, void *) {
    return fi_av_open(((struct domain *)fid)->real, attributes, out, NULL);
}

static int open_domain(struct fid_fabric *fid, struct fi_info *asked, struct fid_domain **out, void *) {
    static struct fi_ops_domain ops = {.av_open = open_addresses, .cq_open = open_queue, .endpoint = open_endpoint};
    static struct fi_ops_mr regions = {.reg = open_region};
    struct fabric *fabric = (struct fabric *)fid;
    /* The scheduler says which Slingshot adapters a job may use. */
    const char *allowed = strcmp(fabric->adapter->provider, "cxi") ? NULL : getenv("SLINGSHOT_DEVICES");
    if (allowed && !strstr(allowed, asked->domain_attr->name)) return -FI_ENOSYS;
    struct fi_info *info = fi_dupinfo(tcp);
    struct fid_domain *real = NULL;
    info->domain_attr->mr_mode = fabric->adapter->mr_mode & FI_MR_VIRT_ADDR;
    int error = fi_domain(fabric->real, info, &real, NULL);
    struct fid_domain made = {{FI_CLASS_DOMAIN, real, &PLAIN}, &ops, &regions};
    *out = &NEW(domain, .fid = made, .real = real, .adapter = fabric->adapter, .info = info)->fid;
    return error;
}

int fi_fabric(struct fi_fabric_attr *attributes, struct fid_fabric **out, void *context) {
    static struct fi_ops_fabric ops = {.domain = open_domain};
    for (const struct adapter *adapter = ADAPTERS; adapter < ADAPTERS + sizeof ADAPTERS / sizeof *ADAPTERS; adapter++) {
        if (strcmp(adapter->fabric, attributes->name)) continue;
        struct fid_fabric *real = NULL;
        int error = REAL(fi_fabric)(tcp->fabric_attr, &real, NULL);
        struct fid_fabric made = {.fid = {FI_CLASS_FABRIC, real, &PLAIN}, .ops = &ops};
        *out = &NEW(fabric, .fid = made, .real = real, .adapter = adapter)->fid;
        return error;
    }
    return REAL(fi_fabric)(attributes, out, context);
}
