//! Work requests through the `ibv_wr_*` functions, which write straight into the send queue.

use std::ffi::c_int;

use tramline_transport::Atomic;

use super::Domain;
use crate::sys::verbs::*;

pub const DRIVER: &str = "every driver has the data path's functions";

/// A request to carry out `atomic` on the word at `remote_addr`.
pub fn atomic_request(atomic: Atomic, remote_addr: u64, atomic_rkey: u32) -> ibv_send_wr {
    let (opcode, compare_add, swap) = match atomic {
        Atomic::Add(addend) => (IBV_WR_ATOMIC_FETCH_AND_ADD, addend, 0),
        Atomic::Swap { expected, new } => (IBV_WR_ATOMIC_CMP_AND_SWP, expected, new),
    };
    let [rkey, remote_qkey] = bytemuck::cast(compare_add);
    ibv_send_wr { opcode, remote_addr, rkey, remote_qkey, swap, atomic_rkey, ..Default::default() }
}

/// Makes a reliable queue pair for [`post`], if the driver can, and updates how much it takes inline.
pub(super) fn create_qp(domain: &Domain, plain: &mut ibv_qp_init_attr) -> Option<*mut ibv_qp> {
    const TRANSFERS: u64 =
        IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
    const ATOMICS: u64 = IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
    let mut attributes = ibv_qp_init_attr_ex {
        send_cq: plain.send_cq,
        recv_cq: plain.recv_cq,
        srq: plain.srq,
        max_send_wr: plain.max_send_wr,
        max_recv_wr: plain.max_recv_wr,
        max_send_sge: plain.max_send_sge,
        max_recv_sge: plain.max_recv_sge,
        max_inline_data: plain.max_inline_data,
        qp_type: IBV_QPT_RC,
        comp_mask: IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
        pd: domain.for_queues(),
        send_ops_flags: IBV_QP_EX_WITH_SEND_WITH_IMM
            | TRANSFERS
            | if domain.has_atomics { ATOMICS } else { 0 },
        ..Default::default()
    };
    // SAFETY: all that the attributes point to is alive.
    let qp = unsafe { domain.context.extension()?.create_qp_ex?(domain.context.raw(), &mut attributes) };
    (!qp.is_null()).then(|| {
        plain.max_inline_data = attributes.max_inline_data;
        qp
    })
}

/// Posts one request, and returns zero or an error number.
///
/// # Safety
/// The queue pair must come from [`create_qp`]. The rest is as for [`QueuePair::send`](super::QueuePair::send).
#[inline]
pub(super) unsafe fn post(qp: *mut ibv_qp_ex, request: &ibv_send_wr, buffer: ibv_sge) -> c_int {
    let ibv_send_wr { remote_addr, rkey, imm_data, swap, atomic_rkey, .. } = *request;
    let compare_add = bytemuck::cast([rkey, request.remote_qkey]);
    // SAFETY: the driver has these functions for the operations that the queue pair was made for.
    unsafe {
        (*qp).wr_start.expect(DRIVER)(qp);
        ((*qp).wr_id, (*qp).wr_flags) = (request.wr_id, request.send_flags);
        match request.opcode {
            IBV_WR_SEND_WITH_IMM => (*qp).wr_send_imm.expect(DRIVER)(qp, imm_data),
            IBV_WR_RDMA_READ => (*qp).wr_rdma_read.expect(DRIVER)(qp, rkey, remote_addr),
            IBV_WR_RDMA_WRITE => (*qp).wr_rdma_write.expect(DRIVER)(qp, rkey, remote_addr),
            IBV_WR_RDMA_WRITE_WITH_IMM => {
                (*qp).wr_rdma_write_imm.expect(DRIVER)(qp, rkey, remote_addr, imm_data)
            }
            IBV_WR_ATOMIC_FETCH_AND_ADD => {
                (*qp).wr_atomic_fetch_add.expect(DRIVER)(qp, atomic_rkey, remote_addr, compare_add)
            }
            IBV_WR_ATOMIC_CMP_AND_SWP => {
                (*qp).wr_atomic_cmp_swp.expect(DRIVER)(qp, atomic_rkey, remote_addr, compare_add, swap)
            }
            _ => unreachable!("only links that rdma_cm connects send without immediate data"),
        }
        if request.send_flags & IBV_SEND_INLINE != 0 {
            (*qp).wr_set_inline_data.expect(DRIVER)(qp, buffer.addr as *const _, buffer.length as usize);
        } else {
            (*qp).wr_set_sge.expect(DRIVER)(qp, buffer.lkey, buffer.addr, buffer.length);
        }
        (*qp).wr_complete.expect(DRIVER)(qp)
    }
}
