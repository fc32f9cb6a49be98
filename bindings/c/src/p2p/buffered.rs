//! Buffered sends, and the buffers that a program attaches to a communicator, a session or the process.
//!
//! Only a buffer's size is used: it bounds the copies, which are on the heap.

use crate::comm::CommObject;
use crate::prelude::*;
use crate::session::{self, Session};
use tramline_datatype::Buf;
use tramline_runtime::{PROC_NULL, Request, SendBuffer, Status};

/// A buffer for buffered sends, with the address and size that the program gave.
#[derive(Clone)]
struct Attachment {
    address: usize,
    size: Count,
    buffer: SendBuffer,
}

/// A place for a buffer.
pub struct Attached(Mutex<Option<Attachment>>);

pub static PROCESS: Attached = Attached::new();

/// A kind of object that has such a place.
pub trait Holder: Kind {
    fn attached(&self) -> &Attached;
}

impl Holder for CommObject {
    fn attached(&self) -> &Attached {
        &self.attached
    }
}

impl Holder for Session {
    fn attached(&self) -> &Attached {
        &self.attached
    }
}

impl Attached {
    pub const fn new() -> Attached {
        Attached(Mutex::new(None))
    }

    fn buffer(&self) -> Option<SendBuffer> {
        lock(&self.0).as_ref().map(|attachment| attachment.buffer.clone())
    }

    fn attach(&self, address: Address, bytes: Count) -> Result<()> {
        let (address, mut place) = (address.addr(), lock(&self.0));
        ensure!(place.is_none(), MPI_ERR_BUFFER, "a buffer is attached already; detach it first");
        let (size, room) = match address {
            MPI_BUFFER_AUTOMATIC => (0, usize::MAX),
            _ => (bytes, size(bytes, "size")?),
        };
        ensure!(
            address != 0 || size == 0,
            MPI_ERR_BUFFER,
            "the buffer is a null pointer, but size is {size}"
        );
        *place = Some(Attachment { address, size, buffer: SendBuffer::new(room) });
        Ok(())
    }

    fn detach(&self, address: Ptr<Address>, size: Wide) -> Result<()> {
        let attachment = lock(&self.0).clone();
        let (start, bytes) = attachment.map_or((0, 0), |attachment| (attachment.address, attachment.size));
        address.set(start as Address).and(size.set(bytes))?;
        let flushed = self.flush();
        *lock(&self.0) = None;
        flushed
    }

    fn iflush(&self, cookie: u32) -> Result<Request> {
        Ok(match self.buffer() {
            Some(buffer) => buffer.flush(runtime()?, cookie)?,
            None => runtime()?.finished(Ok(Status::EMPTY), cookie)?,
        })
    }

    /// Waits until the messages have left.
    pub fn flush(&self) -> Result<()> {
        if self.buffer().is_some() {
            runtime()?.wait(self.iflush(0)?)?;
        }
        Ok(())
    }
}

/// Uses the communicator's buffer if it has one, and else the first other that has room.
///
/// # Safety
/// `buf` is readable.
unsafe fn send(object: &CommObject, buf: &Buf, dest: i32, tag: i32) -> Result<()> {
    object.comm.check_send(dest, tag)?;
    if dest == PROC_NULL {
        return Ok(());
    }
    let mut buffers = Vec::from_iter(object.attached.buffer());
    if buffers.is_empty() {
        buffers.extend(PROCESS.buffer());
        buffers.extend(lock(&session::OPEN).iter().filter_map(|(_, session)| session.attached.buffer()));
    }
    let mut refusal = None;
    for buffer in buffers {
        // SAFETY: `buf` is readable, and is copied before this returns.
        match unsafe { buffer.send(&object.comm, buf, dest, tag) } {
            Ok(()) => return Ok(()),
            Err(error) => refusal = refusal.or(Some(error)),
        }
    }
    Err(refusal
        .map_or_else(|| error!(MPI_ERR_BUFFER, "no buffer is attached; call MPI_Buffer_attach"), Error::from))
}

pub fn bsend<const PENDING: bool>(
    buf: Buffer<false, PENDING>,
    dest: i32,
    tag: i32,
    comm: CommHandle,
) -> Result<()> {
    // SAFETY: a `Buffer` is readable during its call.
    unsafe { send(&*comm.get()?, &buf.checked()?, dest, tag) }
}

pub fn ibsend(
    buf: PendingSend,
    dest: i32,
    tag: i32,
    comm: CommHandle,
    out: Ptr<RequestHandle>,
) -> Result<()> {
    out.checked()?;
    bsend(buf, dest, tag, comm)?;
    out.set_running(runtime()?.finished(Ok(Status::EMPTY), comm.cookie())?)
}

pub fn bsend_init(
    buf: PendingSend,
    dest: i32,
    tag: i32,
    comm: CommHandle,
    out: Ptr<RequestHandle>,
) -> Result<()> {
    let (object, buf) = (comm.get()?.share(), buf.checked()?);
    object.comm.check_send(dest, tag)?;
    out.set_persistent(comm, move || {
        // SAFETY: the program keeps the buffer for as long as the request.
        unsafe { send(&object, &buf, dest, tag) }?;
        Ok(runtime()?.finished(Ok(Status::EMPTY), comm.cookie())?)
    })
}

pub fn attach<K: Holder>(holder: Handle<K>, address: Address, size: Count) -> Result<()> {
    holder.get()?.attached().attach(address, size)
}

pub fn detach<K: Holder>(holder: Handle<K>, address: Ptr<Address>, size: Wide) -> Result<()> {
    holder.get()?.attached().detach(address, size)
}

pub fn flush<K: Holder>(holder: Handle<K>) -> Result<()> {
    holder.get()?.attached().flush()
}

pub fn iflush<K: Holder>(holder: Handle<K>, out: Ptr<RequestHandle>) -> Result<()> {
    out.checked()?;
    out.set_running(holder.get()?.attached().iflush(holder.cookie())?)
}

pub fn process_attach(address: Address, size: Count) -> Result<()> {
    PROCESS.attach(address, size)
}

pub fn process_detach(address: Ptr<Address>, size: Wide) -> Result<()> {
    PROCESS.detach(address, size)
}

pub fn process_flush() -> Result<()> {
    PROCESS.flush()
}

pub fn process_iflush(out: Ptr<RequestHandle>) -> Result<()> {
    out.checked()?;
    out.set_running(PROCESS.iflush(0)?)
}
