//! Probes, and the messages that matched probes set aside.

use crate::prelude::*;
use tramline_runtime::{ANY_TAG, Message, PROC_NULL, Request, Status};

/// The kind of a message's handle. It has no object: its bits are the runtime's request that stands for the message.
pub enum MessageObject {}

pub fn probe(source: i32, tag: i32, comm: CommHandle, status: Ptr<CStatus>) -> Result<()> {
    status.conclude(comm.get()?.comm.probe(source, tag))
}

pub fn iprobe(source: i32, tag: i32, comm: CommHandle, flag: Ptr<c_int>, status: Ptr<CStatus>) -> Result<()> {
    let found = comm.get()?.comm.iprobe(source, tag)?;
    flag.set_flag(found.inspect(|found| status.report(found)).is_some())
}

fn hold(
    (message, found): (Message, Status),
    comm: CommHandle,
    out: Ptr<MessageHandle>,
    status: Ptr<CStatus>,
) -> Result<()> {
    status.report(&found);
    let request = message.request(comm.cookie());
    out.set(request.map_or(MPI_MESSAGE_NO_PROC, |request| Handle::from_bits(MARK | request.to_bits())))
}

pub fn mprobe(
    source: i32,
    tag: i32,
    comm: CommHandle,
    out: Ptr<MessageHandle>,
    status: Ptr<CStatus>,
) -> Result<()> {
    out.checked()?;
    let object = comm.get()?;
    hold(object.comm.claim(source, tag)?, comm, out, status)
}

pub fn improbe(
    source: i32,
    tag: i32,
    comm: CommHandle,
    flag: Ptr<c_int>,
    out: Ptr<MessageHandle>,
    status: Ptr<CStatus>,
) -> Result<()> {
    flag.set_flag(false).and(out.set(MPI_MESSAGE_NULL))?;
    let object = comm.get()?;
    let Some(found) = object.comm.iclaim(source, tag)? else { return Ok(()) };
    flag.set_flag(true).and(hold(found, comm, out, status))
}

/// # Safety
/// Unless the buffer is `PENDING`, the caller waits for the request.
unsafe fn receive<const PENDING: bool>(
    buf: Buffer<true, PENDING>,
    slot: Ptr<MessageHandle>,
) -> Result<Request> {
    let handle = slot.get()?;
    if handle == MPI_MESSAGE_NO_PROC {
        count(buf.items())?;
        slot.set(MPI_MESSAGE_NULL)?;
        return Ok(runtime()?.finished(Ok(Status { source: PROC_NULL, tag: ANY_TAG, ..Status::EMPTY }), 0)?);
    }
    let (runtime, request) = (runtime()?, Request::from_bits(handle.bits() ^ MARK));
    let Some(cookie) = runtime.cookie(request) else { return Err(handle.invalid()) };
    let buf = buf.checked().map_err(|error| error.on(Owner::from_cookie(cookie)))?;
    // SAFETY: the program keeps its buffer until the receive has finished.
    unsafe { runtime.receive_claimed(request, buf) }.map_err(|_| handle.invalid())?;
    slot.set(MPI_MESSAGE_NULL).map(|()| request)
}

pub fn mrecv(buf: RecvBuf, message: Ptr<MessageHandle>, status: Ptr<CStatus>) -> Result<()> {
    // SAFETY: `conclude` waits for the request.
    crate::request::completion::conclude(unsafe { receive(buf, message) }?, status)
}

pub fn imrecv(buf: PendingRecv, message: Ptr<MessageHandle>, out: Ptr<RequestHandle>) -> Result<()> {
    out.checked()?;
    // SAFETY: the buffer is pending.
    out.set_running(unsafe { receive(buf, message) }?)
}
