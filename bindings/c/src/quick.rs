//! The usual case of the calls that programs make millions of.
//!
//! Each function does the whole call and returns true, or does nothing and returns false. So it needs no
//! error handling.

use crate::datatype::{FIRST_PAGE, plain_bytes, plain_element, plain_run};
use crate::prelude::*;
use crate::rma::fast_paths;
use crate::rma::transfers::is_comparable;
use tramline_datatype::Op;
use tramline_runtime::Request;

type Type = DatatypeHandle;

#[inline(always)]
pub fn send<const PENDING: bool>(buf: Buffer<false, PENDING>, dest: i32, tag: i32, comm: CommHandle) -> bool {
    let Some(len) = buf.plain_run() else { return false };
    // SAFETY: the program's buffer holds its items.
    unsafe {
        comm.briefly(
            #[inline(always)]
            |object| object.comm.try_send(buf.address(), len, dest, tag).then_some(()),
        )
    }
    .is_some()
}

#[inline(always)]
pub fn isend(buf: PendingSend, dest: i32, tag: i32, comm: CommHandle, out: Ptr<RequestHandle>) -> bool {
    !out.is_null() && send(buf, dest, tag, comm) && out.set_running(Request::SENT).is_ok()
}

#[inline(always)]
pub fn recv(buf: RecvBuf, source: i32, tag: i32, comm: CommHandle, status: Ptr<CStatus>) -> bool {
    let Some(len) = buf.plain_run() else { return false };
    // SAFETY: the program's buffer has room for its items.
    let found = unsafe {
        comm.briefly(
            #[inline(always)]
            |object| object.comm.try_recv(buf.address(), len, source, tag),
        )
    };
    found.map(|found| status.report(&found)).is_some()
}

#[inline(always)]
pub fn irecv(buf: PendingRecv, source: i32, tag: i32, comm: CommHandle, out: Ptr<RequestHandle>) -> bool {
    let (Some(len), false) = (buf.plain_run(), out.is_null()) else { return false };
    // SAFETY: the program keeps its buffer until the request is complete.
    let request = unsafe {
        comm.briefly(
            #[inline(always)]
            |object| object.comm.try_post(buf.address(), len, source, tag, comm.cookie()),
        )
    };
    request.is_some_and(|request| out.set_running(request).is_ok())
}

#[inline(always)]
pub fn put(
    buf: PendingSend,
    rank: i32,
    disp: Count,
    their_items: Count,
    their_ty: Type,
    win: WinHandle,
) -> bool {
    let Some(len) = same_run(buf.address(), (buf.items(), buf.datatype()), (their_items, their_ty)) else {
        return false;
    };
    // SAFETY: the program's buffer holds its items, and a fast path is forgotten when its epoch ends.
    unsafe {
        fast_paths::find(win, rank).is_some_and(|fast_path| fast_path.put(buf.address(), len, disp as isize))
    }
}

#[inline(always)]
pub fn get(
    buf: PendingRecv,
    rank: i32,
    disp: Count,
    their_items: Count,
    their_ty: Type,
    win: WinHandle,
) -> bool {
    let Some(len) = same_run(buf.address(), (buf.items(), buf.datatype()), (their_items, their_ty)) else {
        return false;
    };
    // SAFETY: the program's buffers hold their items, and a fast path is forgotten when its epoch ends.
    unsafe {
        fast_paths::find(win, rank).is_some_and(|fast_path| fast_path.get(buf.address(), len, disp as isize))
    }
}

#[inline(always)]
fn flush(rank: i32, win: WinHandle, is_local: bool) -> bool {
    // SAFETY: the fast path is not used after this call.
    unsafe { fast_paths::find(win, rank) }.is_some_and(|fast_path| fast_path.flush(is_local))
}

#[inline(always)]
pub fn win_flush(rank: i32, win: WinHandle) -> bool {
    flush(rank, win, false)
}

#[inline(always)]
pub fn win_flush_local(rank: i32, win: WinHandle) -> bool {
    flush(rank, win, true)
}

/// # Safety
/// Each address that the operation uses leads to its items.
#[inline(always)]
unsafe fn update(
    at: Address,
    old: Option<Address>,
    items: Count,
    ty: Type,
    rank: i32,
    disp: Count,
    op: OpHandle,
    win: WinHandle,
) -> bool {
    let op = match op {
        _ if op == MPI_SUM => Op::Sum,
        _ if op == MPI_REPLACE => Op::Replace,
        _ if op == MPI_NO_OP && old.is_some() => Op::NoOp,
        _ => return false,
    };
    let len = if op == Op::NoOp { plain_bytes(items, ty) } else { plain_run(at, items, ty) };
    let Some(len) = len else { return false };
    // SAFETY: the program's buffers hold their items, and a fast path is forgotten when its epoch ends.
    unsafe {
        fast_paths::find(win, rank)
            .is_some_and(|path| path.update((op, plain_element(ty)), at, old, len, disp as isize))
    }
}

#[inline(always)]
pub fn accumulate(
    buf: PendingSend,
    rank: i32,
    disp: Count,
    their_items: Count,
    their_ty: Type,
    op: OpHandle,
    win: WinHandle,
) -> bool {
    let (items, ty) = (buf.items(), buf.datatype());
    // SAFETY: the buffer holds these items.
    items == their_items
        && ty == their_ty
        && unsafe { update(buf.address(), None, items, ty, rank, disp, op, win) }
}

/// # Safety
/// Each address that the operation uses leads to its items.
#[inline(always)]
pub unsafe fn fetch_and_op(
    at: Address,
    old: Address,
    ty: Type,
    rank: i32,
    disp: Count,
    op: OpHandle,
    win: WinHandle,
) -> bool {
    // SAFETY: each address leads to one item.
    plain_run(old, 1, ty).is_some() && unsafe { update(at, Some(old), 1, ty, rank, disp, op, win) }
}

/// # Safety
/// Each address that the operation uses leads to its items.
#[inline(always)]
pub unsafe fn compare_and_swap(
    new: Address,
    expected: Address,
    old: Address,
    ty: Type,
    rank: i32,
    disp: Count,
    win: WinHandle,
) -> bool {
    let Some(len) = plain_run(new.min(expected).min(old), 1, ty) else {
        return false;
    };
    // SAFETY: the program's buffers hold their items, and a fast path is forgotten when its epoch ends.
    is_comparable(plain_element(ty))
        && unsafe {
            fast_paths::find(win, rank)
                .is_some_and(|path| path.swap([new, expected], old, len, disp as isize))
        }
}

/// The length of a run of predefined items that is the same at both ends.
#[inline(always)]
fn same_run(at: Address, ours: (Count, Type), theirs: (Count, Type)) -> Option<usize> {
    if ours.0 != theirs.0 || ours.1 != theirs.1 || (at as isize) < FIRST_PAGE as isize {
        return None;
    }
    plain_bytes(ours.0, ours.1)
}
