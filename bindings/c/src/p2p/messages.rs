//! Sends and receives.

use crate::prelude::*;
use tramline_runtime::Mode;

type Out<'a> = Ptr<'a, RequestHandle>;

const fn mode(is_synchronous: bool) -> Mode {
    if is_synchronous { Mode::Synchronous } else { Mode::Standard }
}

#[inline(always)]
pub fn send<const SYNCHRONOUS: bool>(buf: SendBuf, dest: i32, tag: i32, comm: CommHandle) -> Result<()> {
    let (comm, buf) = (&comm.get()?.comm, buf.checked()?);
    // SAFETY: MPI has the program leave the buffer alone until this call returns.
    Ok(unsafe { comm.send(&buf, dest, tag, mode(SYNCHRONOUS)) }?)
}

#[inline(always)]
pub fn isend<const SYNCHRONOUS: bool>(
    buf: PendingSend,
    dest: i32,
    tag: i32,
    comm: CommHandle,
    out: Out,
) -> Result<()> {
    let (cookie, comm, buf) = (comm.cookie(), &comm.get()?.comm, buf.checked()?);
    // SAFETY: MPI has the program leave the buffer alone until the request is complete.
    out.start(|| unsafe { comm.isend(buf, dest, tag, mode(SYNCHRONOUS), cookie) })
}

pub fn send_init<const SYNCHRONOUS: bool>(
    buf: PendingSend,
    dest: i32,
    tag: i32,
    handle: CommHandle,
    out: Out,
) -> Result<()> {
    let (buf, comm) = (buf.checked()?, handle.get()?.comm.clone());
    comm.check_send(dest, tag)?;
    let cookie = handle.cookie();
    out.set_persistent(handle, move || {
        // SAFETY: MPI has the program leave the buffers alone from each start until the request is complete.
        Ok(unsafe { comm.isend(buf.clone(), dest, tag, mode(SYNCHRONOUS), cookie) }?)
    })
}

#[inline(always)]
pub fn recv(buf: RecvBuf, source: i32, tag: i32, comm: CommHandle, status: Ptr<CStatus>) -> Result<()> {
    let (comm, buf) = (&comm.get()?.comm, buf.checked()?);
    // SAFETY: MPI has the program leave the buffer alone until this call returns.
    status.conclude(unsafe { comm.recv(&buf, source, tag) })
}

#[inline(always)]
pub fn irecv(buf: PendingRecv, source: i32, tag: i32, comm: CommHandle, out: Out) -> Result<()> {
    let (cookie, comm, buf) = (comm.cookie(), &comm.get()?.comm, buf.checked()?);
    // SAFETY: MPI has the program leave the buffer alone until the request is complete.
    out.start(|| unsafe { comm.irecv(buf, source, tag, cookie) })
}

pub fn recv_init(buf: PendingRecv, source: i32, tag: i32, comm: CommHandle, out: Out) -> Result<()> {
    let (handle, comm, buf) = (comm, comm.get()?.comm.clone(), buf.checked()?);
    comm.check_recv(source, tag)?;
    // SAFETY: MPI has the program leave the buffers alone from each start until the request is complete.
    out.set_persistent(handle, move || Ok(unsafe { comm.irecv(buf.clone(), source, tag, handle.cookie()) }?))
}

pub fn sendrecv(
    sent: SendBuf,
    dest: i32,
    send_tag: i32,
    buf: RecvBuf,
    source: i32,
    tag: i32,
    comm: CommHandle,
    status: Ptr<CStatus>,
) -> Result<()> {
    let (comm, buf) = (&comm.get()?.comm, buf.checked()?);
    let sent = Some(sent.checked()?);
    // SAFETY: MPI has the program leave the buffers alone until this call returns.
    status.conclude(unsafe { comm.sendrecv(sent, (dest, send_tag), &buf, (source, tag)) })
}

pub fn isendrecv(
    sent: PendingSend,
    dest: i32,
    send_tag: i32,
    buf: PendingRecv,
    source: i32,
    tag: i32,
    comm: CommHandle,
    out: Out,
) -> Result<()> {
    let (cookie, comm, buf) = (comm.cookie(), &comm.get()?.comm, buf.checked()?);
    let sent = Some(sent.checked()?);
    // SAFETY: MPI has the program leave the buffers alone until the request is complete.
    out.start(|| unsafe { comm.isendrecv(sent, (dest, send_tag), buf, (source, tag), cookie) })
}

pub fn sendrecv_replace(
    buf: RecvBuf,
    dest: i32,
    send_tag: i32,
    source: i32,
    tag: i32,
    comm: CommHandle,
    status: Ptr<CStatus>,
) -> Result<()> {
    let (comm, buf) = (&comm.get()?.comm, buf.checked()?);
    // SAFETY: MPI has the program leave the buffer alone until this call returns.
    status.conclude(unsafe { comm.sendrecv(None, (dest, send_tag), &buf, (source, tag)) })
}

pub fn isendrecv_replace(
    buf: PendingRecv,
    dest: i32,
    send_tag: i32,
    source: i32,
    tag: i32,
    comm: CommHandle,
    out: Out,
) -> Result<()> {
    let (cookie, comm, buf) = (comm.cookie(), &comm.get()?.comm, buf.checked()?);
    // SAFETY: MPI has the program leave the buffer alone until the request is complete.
    out.start(|| unsafe { comm.isendrecv(None, (dest, send_tag), buf, (source, tag), cookie) })
}
