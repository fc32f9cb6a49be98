/* What each stand-in takes from a real adapter's provider in libfabric 2.1, unless a comment says otherwise. */
#include <rdma/fabric.h>
#include <stdbool.h>

/* One fabric of one provider. */
struct adapter {
    const char *provider, *fabric;
    /* Its domains' names: a number below `count` between these two. */
    const char *prefix, *suffix;
    int count;
    uint32_t address_format;
    /* What the application must accept. */
    uint64_t mode;
    int mr_mode;
    size_t key_size, cq_data_size, inject_size;
    /* The size limit that it states, and the one that sends have. */
    size_t max_msg_size, max_send;
    /* What becomes of FI_REMOTE_CQ_DATA on a write. */
    enum { CARRIES, REFUSES, DROPS } write_data;
    /* Whether fi_cq_open takes a wait object, which FI_GETWAIT then refuses. */
    bool ignores_wait;
    /* Whether messages arrive in any order. */
    bool reorders;
    /* Whether it registers all memory for writing. */
    bool needs_writable;
};

#define BASIC (FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY)

static const struct adapter ADAPTERS[] = {
    /* prov/cxi: cxip_info.c, cxip_rma.c, cxip_mr.c and cxip_ep.c. Early versions have no wait object. */
    {.provider = "cxi", .fabric = "cxi", .prefix = "cxi", .suffix = "", .count = 4, .address_format = FI_ADDR_CXI,
     .mr_mode = FI_MR_PROV_KEY | FI_MR_ALLOCATED | FI_MR_ENDPOINT,
     .key_size = 8, .cq_data_size = 8, .inject_size = 192, .max_msg_size = UINT32_MAX, .max_send = UINT32_MAX,
     .write_data = REFUSES},
    /* prov/efa: efa_prov_info.c, efa_user_info.c, efa_mr.c and rdm/efa_rdm_cq.c. */
    {.provider = "efa", .fabric = "efa-direct", .prefix = "efa_", .suffix = "-rdm", .count = 4,
     .address_format = FI_ADDR_EFA, .mode = FI_CONTEXT2, .mr_mode = BASIC | FI_MR_LOCAL,
     .key_size = 4, .cq_data_size = 4, .inject_size = 32, .max_msg_size = 1 << 30, .max_send = 8928,
     .reorders = true, .needs_writable = true},
    {.provider = "efa", .fabric = "efa", .prefix = "efa_", .suffix = "-rdm", .count = 4,
     .address_format = FI_ADDR_EFA, .mr_mode = BASIC | FI_MR_LOCAL,
     .key_size = 4, .cq_data_size = 4, .inject_size = 8192, .max_msg_size = SIZE_MAX, .max_send = SIZE_MAX,
     .reorders = true, .needs_writable = true},
    /* prov/opx: fi_opx_init.c, fi_opx_domain.c and fi_opx_cq.c. FI_CONTEXT2 and the lost data are from before 2.1. */
    {.provider = "opx", .fabric = "OPX-100", .prefix = "ib", .suffix = "", .count = 2, .address_format = FI_ADDR_OPX,
     .mode = FI_CONTEXT2 | FI_ASYNC_IOV, .mr_mode = FI_MR_VIRT_ADDR,
     .key_size = 8, .cq_data_size = 4, .inject_size = 16, .max_msg_size = SIZE_MAX, .max_send = SIZE_MAX,
     .write_data = DROPS, .ignores_wait = true},
};
