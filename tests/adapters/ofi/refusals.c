/* Makes the mistakes that each stand-in must punish, on an endpoint that talks to itself. */
#include "libfabric.c"

#define CHECK(claim) ((claim) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #claim), exit(1)))
/* The first call to an address waits for its connection. */
#define POST(call) ({ ssize_t result; while ((result = (call)) == -FI_EAGAIN) CHECK(!take(0)); result; })

enum { SIZE = 1 << 16, ALL_MODES = BASIC | FI_MR_LOCAL | FI_MR_ENDPOINT };
enum { ALL_ACCESS = FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE };

static struct fid_domain *domain;
static struct fid_cq *queue;
static struct fid_ep *endpoint;
static fi_addr_t self;
static struct fid_mr *region;
static _Alignas(4096) char memory[SIZE];
static struct fi_context2 contexts[4];
static struct fi_cq_data_entry entries[8];

static struct fi_info *offers(const char *provider, uint64_t mode, int mr_mode) {
    struct fi_info *hints = fi_allocinfo(), *list;
    hints->fabric_attr->prov_name = strdup(provider), hints->mode = mode, hints->domain_attr->mr_mode = mr_mode;
    return fi_getinfo(fi_version(), NULL, NULL, 0, hints, &list) ? NULL : list;
}

/* Polls once, and on until it has that many completions. */
static int take(int wanted) {
    int count = 0;
    do {
        ssize_t more = fi_cq_read(queue, entries + count, 8 - count);
        CHECK(more > 0 || more == -FI_EAGAIN);
        count += more > 0 ? more : 0;
    } while (count < wanted);
    return count;
}

static void open_on(struct fi_info *info) {
    struct fid_fabric *fabric;
    struct fid_av *addresses;
    char name[256];
    CHECK(!fi_fabric(info->fabric_attr, &fabric, NULL) && !fi_domain(fabric, info, &domain, NULL));
    int error = fi_cq_open(domain, &(struct fi_cq_attr){.wait_obj = FI_WAIT_FD}, &queue, NULL);
    CHECK((error ?: fi_control(&queue->fid, FI_GETWAIT, &error)) == -FI_ENOSYS);
    CHECK(!fi_cq_open(domain, &(struct fi_cq_attr){0}, &queue, NULL) && !fi_endpoint(domain, info, &endpoint, NULL));
    CHECK(!fi_av_open(domain, &(struct fi_av_attr){0}, &addresses, NULL) && !fi_ep_bind(endpoint, &addresses->fid, 0));
    CHECK(!fi_ep_bind(endpoint, &queue->fid, FI_SEND | FI_RECV) && !fi_enable(endpoint));
    CHECK(!fi_getname(&endpoint->fid, name, &(size_t){sizeof name}));
    CHECK(fi_av_insert(addresses, name, 1, &self, 0, NULL) == 1);
    CHECK(!fi_mr_reg(domain, memory, SIZE, ALL_ACCESS, 0, 7, 0, &region, NULL));
    CHECK(fi_inject(endpoint, memory, info->tx_attr->inject_size + 1, self) == -FI_EMSGSIZE);
}

static struct iovec local = {memory, 1};

/* Copies a byte to the next one, and asks for a completion at the target. */
static ssize_t write_with_data(uint64_t target) {
    static struct fi_rma_iov remote;
    remote = (struct fi_rma_iov){target, 1, region->key};
    struct fi_msg_rma message = {&local, &region->mem_desc, 1, self, &remote, 1, contexts, 5};
    return POST(fi_writemsg(endpoint, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE | FI_REMOTE_CQ_DATA));
}

static void slingshot(void) {
    CHECK(!offers("cxi", 0, BASIC | FI_MR_LOCAL));
    struct fi_info *info = offers("cxi", 0, ALL_MODES);
    open_on(info);
    CHECK(region->key == FI_KEY_NOTAVAIL && fi_mr_enable(region) == -FI_EINVAL);
    CHECK(!fi_mr_bind(region, &endpoint->fid, 0) && !fi_mr_enable(region));
    CHECK(region->key != FI_KEY_NOTAVAIL && region->key != 7);
    CHECK(write_with_data(1) == -FI_EBADFLAGS);
    CHECK(fi_close(&endpoint->fid) == -FI_EBUSY);
    CHECK(!fi_close(&region->fid) && !fi_close(&endpoint->fid));

    struct fid_fabric *fabric;
    setenv("SLINGSHOT_DEVICES", "cxi1", 1);
    CHECK(!fi_fabric(info->fabric_attr, &fabric, NULL) && fi_domain(fabric, info, &domain, NULL) == -FI_ENOSYS);
}

static void efa(void) {
    struct fi_info *direct = offers("efa", FI_CONTEXT2, ALL_MODES);
    CHECK(!strcmp(direct->fabric_attr->name, "efa-direct") && direct->ep_attr->max_msg_size > SIZE);
    open_on(direct);
    CHECK(fi_send(endpoint, memory, 16384, region->mem_desc, self, contexts) == -FI_EMSGSIZE);

    open_on(offers("efa", 0, ALL_MODES));
    CHECK(fi_send(endpoint, memory, 1, NULL, self, contexts) == -FI_EINVAL);
    CHECK(fi_recv(endpoint, memory + 1, SIZE, region->mem_desc, 0, contexts) == -FI_EINVAL);
    struct fid_mr *other;
    void *read_only = mmap(NULL, SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(fi_mr_reg(domain, read_only, SIZE, FI_WRITE | FI_REMOTE_READ, 0, 0, 0, &other, NULL) == -FI_EFAULT);
    CHECK(!write_with_data((uintptr_t)memory + 1) && take(2) == 2);
    for (int index = 0; index < 2; index++)
        CHECK(!fi_send(endpoint, memory, 1, region->mem_desc, self, &contexts[index]));
    CHECK(take(2) == 2 && entries[0].op_context == &contexts[1]);
}

static void omni_path(void) {
    CHECK(!offers("opx", FI_CONTEXT2, ALL_MODES) && !offers("opx", FI_ASYNC_IOV, ALL_MODES));
    open_on(offers("opx", FI_CONTEXT2 | FI_ASYNC_IOV, ALL_MODES));
    CHECK(fi_send(endpoint, memory, 1, NULL, self, NULL) == -FI_EINVAL);
    memory[0] = 1, memory[1] = 0, memory[2] = 2, contexts[0] = (struct fi_context2){0};
    CHECK(!write_with_data((uintptr_t)memory + 1) && contexts[0].internal[7]);
    local.iov_base = memory + 2;
    CHECK(take(1) == 1 && entries[0].op_context == contexts && !take(0));
    CHECK(memory[1] == 2);
}

int main(void) {
    is_forgiving = true;
    slingshot(), efa(), omni_path();
    return 0;
}
