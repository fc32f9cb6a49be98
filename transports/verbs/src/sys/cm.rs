//! From `rdma/rdma_cma.h`.

use std::ffi::{c_char, c_int, c_void};

use super::verbs::{ibv_context, ibv_pd, ibv_qp, ibv_qp_init_attr};

constants! {
    u32 {
        RDMA_PS_TCP = 0x106,
        RDMA_CM_EVENT_ADDR_RESOLVED = 0,
        RDMA_CM_EVENT_ROUTE_RESOLVED = 2,
        RDMA_CM_EVENT_CONNECT_REQUEST = 4,
        RDMA_CM_EVENT_REJECTED = 8,
        RDMA_CM_EVENT_ESTABLISHED = 9,
    }
    c_int {
        RDMA_OPTION_ID = 0,
        RDMA_OPTION_ID_ACK_TIMEOUT = 3,
    }
}

structs! {
    struct rdma_event_channel {
        fd: c_int,
    }
    struct rdma_cm_id {
        verbs: *mut ibv_context,
        _channel: usize,
        context: usize,
        qp: *mut ibv_qp,
        _rest: (),
    }
    struct rdma_conn_param {
        private_data: *const u8,
        private_data_len: u8,
        responder_resources: u8,
        initiator_depth: u8,
        _flow_control: u8,
        retry_count: u8,
        rnr_retry_count: u8,
        _srq: u8,
        _qp_num: u32,
    }
    struct rdma_cm_event {
        id: *mut rdma_cm_id,
        _listen_id: usize,
        event: u32,
        status: c_int,
        conn = "param.conn": rdma_conn_param,
        _rest: (),
    }
}

library! {
    "librdmacm.so.1" from "on Debian: librdmacm1";
    fn rdma_create_event_channel() -> *mut rdma_event_channel;
    fn rdma_destroy_event_channel(*mut rdma_event_channel);
    fn rdma_create_id(*mut rdma_event_channel, *mut *mut rdma_cm_id, usize, u32) -> c_int;
    fn rdma_destroy_id(*mut rdma_cm_id) -> c_int;
    fn rdma_set_option(*mut rdma_cm_id, c_int, c_int, *const c_void, usize) -> c_int;
    fn rdma_bind_addr(*mut rdma_cm_id, *const c_void) -> c_int;
    fn rdma_listen(*mut rdma_cm_id, c_int) -> c_int;
    fn rdma_get_src_port(*mut rdma_cm_id) -> u16;
    fn rdma_resolve_addr(*mut rdma_cm_id, *const c_void, *const c_void, c_int) -> c_int;
    fn rdma_resolve_route(*mut rdma_cm_id, c_int) -> c_int;
    fn rdma_create_qp(*mut rdma_cm_id, *mut ibv_pd, *mut ibv_qp_init_attr) -> c_int;
    fn rdma_connect(*mut rdma_cm_id, *mut rdma_conn_param) -> c_int;
    fn rdma_accept(*mut rdma_cm_id, *mut rdma_conn_param) -> c_int;
    fn rdma_reject(*mut rdma_cm_id, *const c_void, u8) -> c_int;
    fn rdma_get_cm_event(*mut rdma_event_channel, *mut *mut rdma_cm_event) -> c_int;
    fn rdma_ack_cm_event(*mut rdma_cm_event) -> c_int;
    fn rdma_event_str(u32) -> *const c_char;
}
