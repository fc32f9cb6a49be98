//! From `infiniband/verbs.h`.

use std::ffi::{c_char, c_int, c_void};

pub type ibv_pd = c_void;
pub type ibv_ah = c_void;
pub type ibv_cq = c_void;
pub type ibv_srq = c_void;
pub type ibv_td = c_void;
type Post<Queue, Request> =
    Option<unsafe extern "C" fn(*mut Queue, *mut Request, *mut *mut Request) -> c_int>;
type Make<Attributes, Object> =
    Option<unsafe extern "C" fn(*mut ibv_context, *mut Attributes) -> *mut Object>;

constants! {
    i32 {
        IBV_TRANSPORT_IB = 0,
        IBV_TRANSPORT_IWARP = 1,
    }
    u8 {
        IBV_LINK_LAYER_ETHERNET = 2,
        IBV_QPF_GRH_REQUIRED = 1,
    }
    u16 {
        IBV_PCI_ATOMIC_OPERATION_8_BYTE_SIZE_SUP = 2,
    }
    u64 {
        IBV_QP_EX_WITH_RDMA_WRITE = 1,
        IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM = 1 << 1,
        IBV_QP_EX_WITH_SEND_WITH_IMM = 1 << 3,
        IBV_QP_EX_WITH_RDMA_READ = 1 << 4,
        IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP = 1 << 5,
        IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD = 1 << 6,
    }
    u32 {
        IBV_ATOMIC_GLOB = 2,
        IBV_PORT_ACTIVE = 4,
        IBV_GID_TYPE_ROCE_V2 = 2,
        IBV_ACCESS_LOCAL_WRITE = 1,
        IBV_ACCESS_REMOTE_WRITE = 2,
        IBV_ACCESS_REMOTE_READ = 4,
        IBV_ACCESS_REMOTE_ATOMIC = 8,
        IBV_ACCESS_RELAXED_ORDERING = 1 << 20,
        IBV_QPT_RC = 2,
        IBV_QPT_UD = 4,
        IBV_QP_INIT_ATTR_PD = 1,
        IBV_QP_INIT_ATTR_SEND_OPS_FLAGS = 1 << 6,
        IBV_QPS_INIT = 1,
        IBV_QPS_RTR = 2,
        IBV_QPS_RTS = 3,
        IBV_QPS_ERR = 6,
        IBV_QP_STATE = 1,
        IBV_QP_ACCESS_FLAGS = 1 << 3,
        IBV_QP_PKEY_INDEX = 1 << 4,
        IBV_QP_PORT = 1 << 5,
        IBV_QP_QKEY = 1 << 6,
        IBV_QP_AV = 1 << 7,
        IBV_QP_PATH_MTU = 1 << 8,
        IBV_QP_TIMEOUT = 1 << 9,
        IBV_QP_RETRY_CNT = 1 << 10,
        IBV_QP_RNR_RETRY = 1 << 11,
        IBV_QP_RQ_PSN = 1 << 12,
        IBV_QP_MAX_QP_RD_ATOMIC = 1 << 13,
        IBV_QP_MIN_RNR_TIMER = 1 << 15,
        IBV_QP_SQ_PSN = 1 << 16,
        IBV_QP_MAX_DEST_RD_ATOMIC = 1 << 17,
        IBV_QP_DEST_QPN = 1 << 20,
        IBV_WR_RDMA_WRITE = 0,
        IBV_WR_RDMA_WRITE_WITH_IMM = 1,
        IBV_WR_SEND = 2,
        IBV_WR_SEND_WITH_IMM = 3,
        IBV_WR_RDMA_READ = 4,
        IBV_WR_ATOMIC_CMP_AND_SWP = 5,
        IBV_WR_ATOMIC_FETCH_AND_ADD = 6,
        IBV_SEND_FENCE = 1,
        IBV_SEND_SIGNALED = 2,
        IBV_SEND_INLINE = 8,
        IBV_WC_SUCCESS = 0,
        IBV_WC_WR_FLUSH_ERR = 5,
        IBV_WC_REM_ACCESS_ERR = 10,
        IBV_WC_RETRY_EXC_ERR = 12,
        IBV_WC_RECV_RDMA_WITH_IMM = 129,
        IBV_EVENT_CQ_ERR = 0,
        IBV_EVENT_DEVICE_FATAL = 8,
        IBV_EVENT_PORT_ACTIVE = 9,
        IBV_EVENT_PORT_ERR = 10,
        IBV_EVENT_LID_CHANGE = 11,
        IBV_EVENT_SRQ_ERR = 14,
    }
}

structs! {
    struct ibv_device {
        _ops: [usize; 2],
        _node_type: i32,
        transport_type: i32,
        name: [c_char; 64],
        _uverbs: [c_char; 320],
        ibdev_path: [c_char; 256],
        _rest: (),
    }
    struct ibv_context {
        device: *mut ibv_device,
        _before: [usize; 11],
        poll_cq = "ops.poll_cq": Option<unsafe extern "C" fn(*mut ibv_cq, c_int, *mut ibv_wc) -> c_int>,
        req_notify_cq = "ops.req_notify_cq": Option<unsafe extern "C" fn(*mut ibv_cq, c_int) -> c_int>,
        _between: [usize; 7],
        post_srq_recv = "ops.post_srq_recv": Post<ibv_srq, ibv_recv_wr>,
        _after: [usize; 4],
        post_send = "ops.post_send": Post<ibv_qp, ibv_send_wr>,
        post_recv = "ops.post_recv": Post<ibv_qp, ibv_recv_wr>,
        _last: [usize; 5],
        _cmd_fd: c_int,
        async_fd: c_int,
        _vectors: c_int,
        _mutex: libc::pthread_mutex_t,
        abi_compat: usize,
    }
    struct verbs_context {
        _start: (),
        alloc_parent_domain: Make<ibv_parent_domain_init_attr, ibv_pd>,
        dealloc_td: Option<unsafe extern "C" fn(*mut ibv_td) -> c_int>,
        alloc_td: Make<u32, ibv_td>,
        _queues: [usize; 10],
        query_device_ex: Option<unsafe extern "C" fn(*mut ibv_context, *const u32, *mut ibv_device_attr_ex, usize) -> c_int>,
        _flows: [usize; 5],
        create_qp_ex: Make<ibv_qp_init_attr_ex, ibv_qp>,
        _xrc: [usize; 5],
        sz: usize,
        context: ibv_context,
    }
    struct ibv_parent_domain_init_attr {
        pd: *mut ibv_pd,
        td: *mut ibv_td,
        _allocator: [usize; 4],
    }
    struct ibv_device_attr {
        _identity: [u64; 12],
        _vendor: [u32; 4],
        max_qp_wr: u32,
        _caps: [u32; 4],
        max_cqe: u32,
        _regions: [u32; 2],
        max_qp_rd_atom: u32,
        _reads: [u32; 2],
        max_qp_init_rd_atom: u32,
        _max_ee_init_rd_atom: u32,
        atomic_cap: u32,
        _others: [u32; 11],
        max_srq: u32,
        max_srq_wr: u32,
        _max_srq_sge: u32,
        _keys: [u8; 3],
        phys_port_cnt: u8,
    }
    struct ibv_device_attr_ex {
        _orig_attr: ibv_device_attr,
        _caps: [u64; 19],
        fetch_add = "pci_atomic_caps.fetch_add": u16,
        _swap: u16,
        compare_swap = "pci_atomic_caps.compare_swap": u16,
        _rest: (),
    }
    struct ibv_port_attr {
        state: u32,
        _max_mtu: u32,
        active_mtu: u32,
        gid_tbl_len: u32,
        _port_cap_flags: u32,
        max_msg_sz: u32,
        _counters: [u32; 2],
        pkey_tbl_len: u16,
        lid: u16,
        _link: [u8; 10],
        link_layer: u8,
        flags: u8,
        // Later releases put a field in what is padding here.
        _spare: [u8; 8],
        _rest: (),
    }
    struct ibv_gid_entry {
        gid: [u64; 2],
        gid_index: u32,
        port_num: u32,
        gid_type: u32,
        ndev_ifindex: u32,
    }
    struct ibv_mr {
        _owner: [usize; 4],
        _handle: u32,
        lkey: u32,
        rkey: u32,
    }
    struct ibv_comp_channel {
        _context: usize,
        fd: c_int,
        _refcnt: c_int,
    }
    struct ibv_async_event {
        // For an event of a port, the low half is its number.
        element: u64,
        event_type: u32,
    }
    struct ibv_wc {
        wr_id: u64,
        status: u32,
        opcode: u32,
        vendor_err: u32,
        byte_len: u32,
        imm_data: u32,
        qp_num: u32,
        _source: [u32; 4],
    }
    struct ibv_srq_init_attr {
        _srq_context: usize,
        max_wr = "attr.max_wr": u32,
        max_sge = "attr.max_sge": u32,
        _srq_limit: u32,
    }
    struct ibv_qp_init_attr {
        _qp_context: usize,
        send_cq: *mut ibv_cq,
        recv_cq: *mut ibv_cq,
        srq: *mut ibv_srq,
        max_send_wr = "cap.max_send_wr": u32,
        max_recv_wr = "cap.max_recv_wr": u32,
        max_send_sge = "cap.max_send_sge": u32,
        max_recv_sge = "cap.max_recv_sge": u32,
        max_inline_data = "cap.max_inline_data": u32,
        qp_type: u32,
        _sq_sig_all: c_int,
    }
    struct ibv_qp_init_attr_ex {
        _qp_context: usize,
        send_cq: *mut ibv_cq,
        recv_cq: *mut ibv_cq,
        srq: *mut ibv_srq,
        max_send_wr = "cap.max_send_wr": u32,
        max_recv_wr = "cap.max_recv_wr": u32,
        max_send_sge = "cap.max_send_sge": u32,
        max_recv_sge = "cap.max_recv_sge": u32,
        max_inline_data = "cap.max_inline_data": u32,
        qp_type: u32,
        _sq_sig_all: c_int,
        comp_mask: u32,
        pd: *mut ibv_pd,
        _others: [u64; 7],
        send_ops_flags: u64,
    }
    struct ibv_qp {
        _owners: [usize; 6],
        _handle: u32,
        qp_num: u32,
        _kind: [u32; 2],
        _mutex: libc::pthread_mutex_t,
        _cond: libc::pthread_cond_t,
        _events_completed: u32,
    }
    struct ibv_qp_ex {
        _qp_base: ibv_qp,
        _comp_mask: u64,
        wr_id: u64,
        wr_flags: u32,
        wr_atomic_cmp_swp: Option<unsafe extern "C" fn(*mut ibv_qp_ex, u32, u64, u64, u64)>,
        wr_atomic_fetch_add: Option<unsafe extern "C" fn(*mut ibv_qp_ex, u32, u64, u64)>,
        _windows: [usize; 2],
        wr_rdma_read: Option<unsafe extern "C" fn(*mut ibv_qp_ex, u32, u64)>,
        wr_rdma_write: Option<unsafe extern "C" fn(*mut ibv_qp_ex, u32, u64)>,
        wr_rdma_write_imm: Option<unsafe extern "C" fn(*mut ibv_qp_ex, u32, u64, u32)>,
        _wr_send: usize,
        wr_send_imm: Option<unsafe extern "C" fn(*mut ibv_qp_ex, u32)>,
        _others: [usize; 4],
        wr_set_inline_data: Option<unsafe extern "C" fn(*mut ibv_qp_ex, *const c_void, usize)>,
        _wr_set_inline_data_list: usize,
        wr_set_sge: Option<unsafe extern "C" fn(*mut ibv_qp_ex, u32, u64, u32)>,
        _wr_set_sge_list: usize,
        wr_start: Option<unsafe extern "C" fn(*mut ibv_qp_ex)>,
        wr_complete: Option<unsafe extern "C" fn(*mut ibv_qp_ex) -> c_int>,
        _rest: (),
    }
    struct ibv_ah_attr {
        dgid = "grh.dgid": [u64; 2],
        _flow_label: u32,
        sgid_index = "grh.sgid_index": u8,
        hop_limit = "grh.hop_limit": u8,
        traffic_class = "grh.traffic_class": u8,
        _padding: u8,
        dlid: u16,
        _path: [u8; 3],
        is_global: u8,
        port_num: u8,
    }
    struct ibv_qp_attr {
        qp_state: u32,
        _cur_qp_state: u32,
        path_mtu: u32,
        _path_mig_state: u32,
        qkey: u32,
        rq_psn: u32,
        sq_psn: u32,
        dest_qp_num: u32,
        qp_access_flags: u32,
        _cap: [u32; 5],
        ah_attr: ibv_ah_attr,
        _alt_ah_attr: ibv_ah_attr,
        pkey_index: u16,
        _draining: [u8; 4],
        max_rd_atomic: u8,
        max_dest_rd_atomic: u8,
        min_rnr_timer: u8,
        port_num: u8,
        timeout: u8,
        retry_cnt: u8,
        rnr_retry: u8,
        _alternate: [u8; 2],
        _rate_limit: u32,
    }
    struct ibv_sge {
        addr: u64,
        length: u32,
        lkey: u32,
    }
    struct ibv_recv_wr {
        wr_id: u64,
        next: *const ibv_recv_wr,
        sg_list: *const ibv_sge,
        num_sge: c_int,
    }
    struct ibv_send_wr {
        wr_id: u64,
        next: *const ibv_send_wr,
        sg_list: *const ibv_sge,
        num_sge: c_int,
        opcode: u32,
        send_flags: u32,
        imm_data: u32,
        // For a datagram these three are `wr.ud`: the address handle, queue pair and key.
        remote_addr = "wr.rdma.remote_addr": u64,
        rkey = "wr.rdma.rkey": u32,
        remote_qkey = "wr.ud.remote_qkey": u32,
        // For an atomic the last two are the halves of `wr.atomic.compare_add`.
        swap = "wr.atomic.swap": u64,
        atomic_rkey = "wr.atomic.rkey": u32,
        _unions: [u64; 7],
    }
}

library! {
    "libibverbs.so.1" from "on Debian: libibverbs1 and ibverbs-providers";
    fn ibv_get_device_list(*mut c_int) -> *mut *mut ibv_device;
    fn ibv_free_device_list(*mut *mut ibv_device);
    fn ibv_open_device(*mut ibv_device) -> *mut ibv_context;
    fn ibv_close_device(*mut ibv_context) -> c_int;
    fn ibv_query_device(*mut ibv_context, *mut ibv_device_attr) -> c_int;
    fn ibv_query_port(*mut ibv_context, u8, *mut ibv_port_attr) -> c_int;
    fn _ibv_query_gid_table(*mut ibv_context, *mut ibv_gid_entry, usize, u32, usize) -> isize;
    fn ibv_query_pkey(*mut ibv_context, u8, c_int, *mut u16) -> c_int;
    fn ibv_get_async_event(*mut ibv_context, *mut ibv_async_event) -> c_int;
    fn ibv_ack_async_event(*mut ibv_async_event);
    fn ibv_fork_init() -> c_int;
    fn ibv_alloc_pd(*mut ibv_context) -> *mut ibv_pd;
    fn ibv_dealloc_pd(*mut ibv_pd) -> c_int;
    fn ibv_reg_mr_iova2(*mut ibv_pd, *mut c_void, usize, u64, u32) -> *mut ibv_mr;
    fn ibv_dereg_mr(*mut ibv_mr) -> c_int;
    fn ibv_create_comp_channel(*mut ibv_context) -> *mut ibv_comp_channel;
    fn ibv_destroy_comp_channel(*mut ibv_comp_channel) -> c_int;
    fn ibv_create_cq(*mut ibv_context, c_int, *mut c_void, *mut ibv_comp_channel, c_int) -> *mut ibv_cq;
    fn ibv_destroy_cq(*mut ibv_cq) -> c_int;
    fn ibv_get_cq_event(*mut ibv_comp_channel, *mut *mut ibv_cq, *mut *mut c_void) -> c_int;
    fn ibv_ack_cq_events(*mut ibv_cq, u32);
    fn ibv_create_srq(*mut ibv_pd, *mut ibv_srq_init_attr) -> *mut ibv_srq;
    fn ibv_destroy_srq(*mut ibv_srq) -> c_int;
    fn ibv_create_qp(*mut ibv_pd, *mut ibv_qp_init_attr) -> *mut ibv_qp;
    fn ibv_modify_qp(*mut ibv_qp, *mut ibv_qp_attr, u32) -> c_int;
    fn ibv_destroy_qp(*mut ibv_qp) -> c_int;
    fn ibv_create_ah(*mut ibv_pd, *mut ibv_ah_attr) -> *mut ibv_ah;
    fn ibv_destroy_ah(*mut ibv_ah) -> c_int;
    fn ibv_wc_status_str(u32) -> *const c_char;
}
