//! Sends and receives. In each `unsafe` call, the program keeps its buffer for as long as MPI asks.

use crate::prelude::*;
use tramline_datatype::Buf;
use tramline_runtime::Mode;

type Out = Ptr<RequestHandle>;

#[inline(always)]
fn blocking(
    mode: Mode,
    at: Address,
    items: Count,
    ty: DatatypeHandle,
    dest: i32,
    tag: i32,
    comm: CommHandle,
) -> Result<()> {
    let (comm, buf) = (&comm.get()?.comm, buffer(at, items, ty)?);
    // SAFETY: MPI has the program leave the buffer alone until this call returns.
    Ok(unsafe { comm.send(&buf, dest, tag, mode) }?)
}

#[inline(always)]
fn immediate(
    mode: Mode,
    at: Address,
    items: Count,
    ty: DatatypeHandle,
    dest: i32,
    tag: i32,
    comm: CommHandle,
    out: Out,
) -> Result<()> {
    let (cookie, comm, buf) = (comm.cookie(), &comm.get()?.comm, buffer(at, items, ty)?);
    // SAFETY: MPI has the program leave the buffer alone until the request is complete.
    out.start(|| unsafe { comm.isend(buf, dest, tag, mode, cookie) })
}

fn persistent(mode: Mode, buf: Buf, dest: i32, tag: i32, handle: CommHandle, out: Out) -> Result<()> {
    let comm = handle.get()?.comm.clone();
    comm.check_send(dest, tag)?;
    let cookie = handle.cookie();
    // SAFETY: MPI has the program leave the buffers alone from each start until the request is complete.
    out.set_persistent(handle, move || Ok(unsafe { comm.isend(buf.clone(), dest, tag, mode, cookie) }?))
}

#[inline(always)]
pub fn send(
    at: Address,
    items: Count,
    ty: DatatypeHandle,
    dest: i32,
    tag: i32,
    comm: CommHandle,
) -> Result<()> {
    blocking(Mode::Standard, at, items, ty, dest, tag, comm)
}

#[inline(always)]
pub fn isend(
    at: Address,
    items: Count,
    ty: DatatypeHandle,
    dest: i32,
    tag: i32,
    comm: CommHandle,
    out: Out,
) -> Result<()> {
    immediate(Mode::Standard, at, items, ty, dest, tag, comm, out)
}

pub fn send_init(
    at: Address,
    items: Count,
    ty: DatatypeHandle,
    dest: i32,
    tag: i32,
    comm: CommHandle,
    out: Out,
) -> Result<()> {
    persistent(Mode::Standard, buffer(at, items, ty)?, dest, tag, comm, out)
}

pub fn ssend(
    at: Address,
    items: Count,
    ty: DatatypeHandle,
    dest: i32,
    tag: i32,
    comm: CommHandle,
) -> Result<()> {
    blocking(Mode::Synchronous, at, items, ty, dest, tag, comm)
}

pub fn issend(
    at: Address,
    items: Count,
    ty: DatatypeHandle,
    dest: i32,
    tag: i32,
    comm: CommHandle,
    out: Out,
) -> Result<()> {
    immediate(Mode::Synchronous, at, items, ty, dest, tag, comm, out)
}

pub fn ssend_init(
    at: Address,
    items: Count,
    ty: DatatypeHandle,
    dest: i32,
    tag: i32,
    comm: CommHandle,
    out: Out,
) -> Result<()> {
    persistent(Mode::Synchronous, buffer(at, items, ty)?, dest, tag, comm, out)
}

#[inline(always)]
pub fn recv(
    at: Address,
    items: Count,
    ty: DatatypeHandle,
    source: i32,
    tag: i32,
    comm: CommHandle,
    status: Ptr<CStatus>,
) -> Result<()> {
    let (comm, buf) = (&comm.get()?.comm, buffer(at, items, ty)?);
    // SAFETY: MPI has the program leave the buffer alone until this call returns.
    status.conclude(unsafe { comm.recv(&buf, source, tag) })
}

#[inline(always)]
pub fn irecv(
    at: Address,
    items: Count,
    ty: DatatypeHandle,
    source: i32,
    tag: i32,
    comm: CommHandle,
    out: Out,
) -> Result<()> {
    let (cookie, comm, buf) = (comm.cookie(), &comm.get()?.comm, buffer(at, items, ty)?);
    // SAFETY: MPI has the program leave the buffer alone until the request is complete.
    out.start(|| unsafe { comm.irecv(buf, source, tag, cookie) })
}

pub fn recv_init(
    at: Address,
    items: Count,
    ty: DatatypeHandle,
    source: i32,
    tag: i32,
    comm: CommHandle,
    out: Out,
) -> Result<()> {
    let (handle, comm, buf) = (comm, comm.get()?.comm.clone(), buffer(at, items, ty)?);
    comm.check_recv(source, tag)?;
    // SAFETY: MPI has the program leave the buffers alone from each start until the request is complete.
    out.set_persistent(handle, move || Ok(unsafe { comm.irecv(buf.clone(), source, tag, handle.cookie()) }?))
}

pub fn sendrecv(
    send_at: Address,
    send_items: Count,
    send_ty: DatatypeHandle,
    dest: i32,
    send_tag: i32,
    at: Address,
    items: Count,
    ty: DatatypeHandle,
    source: i32,
    tag: i32,
    comm: CommHandle,
    status: Ptr<CStatus>,
) -> Result<()> {
    let (comm, buf) = (&comm.get()?.comm, buffer(at, items, ty)?);
    let sent = Some(buffer(send_at, send_items, send_ty)?);
    // SAFETY: MPI has the program leave the buffers alone until this call returns.
    status.conclude(unsafe { comm.sendrecv(sent, (dest, send_tag), &buf, (source, tag)) })
}

pub fn isendrecv(
    send_at: Address,
    send_items: Count,
    send_ty: DatatypeHandle,
    dest: i32,
    send_tag: i32,
    at: Address,
    items: Count,
    ty: DatatypeHandle,
    source: i32,
    tag: i32,
    comm: CommHandle,
    out: Out,
) -> Result<()> {
    let (cookie, comm, buf) = (comm.cookie(), &comm.get()?.comm, buffer(at, items, ty)?);
    let sent = Some(buffer(send_at, send_items, send_ty)?);
    // SAFETY: MPI has the program leave the buffers alone until the request is complete.
    out.start(|| unsafe { comm.isendrecv(sent, (dest, send_tag), buf, (source, tag), cookie) })
}

pub fn sendrecv_replace(
    at: Address,
    items: Count,
    ty: DatatypeHandle,
    dest: i32,
    send_tag: i32,
    source: i32,
    tag: i32,
    comm: CommHandle,
    status: Ptr<CStatus>,
) -> Result<()> {
    let (comm, buf) = (&comm.get()?.comm, buffer(at, items, ty)?);
    // SAFETY: MPI has the program leave the buffer alone until this call returns.
    status.conclude(unsafe { comm.sendrecv(None, (dest, send_tag), &buf, (source, tag)) })
}

pub fn isendrecv_replace(
    at: Address,
    items: Count,
    ty: DatatypeHandle,
    dest: i32,
    send_tag: i32,
    source: i32,
    tag: i32,
    comm: CommHandle,
    out: Out,
) -> Result<()> {
    let (cookie, comm, buf) = (comm.cookie(), &comm.get()?.comm, buffer(at, items, ty)?);
    // SAFETY: MPI has the program leave the buffer alone until the request is complete.
    out.start(|| unsafe { comm.isendrecv(None, (dest, send_tag), buf, (source, tag), cookie) })
}
