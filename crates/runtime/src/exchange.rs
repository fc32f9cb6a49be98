//! A send and a receive as one operation.

use tramline_datatype::Buf;

use crate::{Class, Comm, Error, Mode, PROC_NULL, Request, Result, Status};

/// A peer and a tag.
pub type Route = (i32, i32);

/// A packed copy of a buffer.
pub struct Snapshot(Vec<u8>);

impl Snapshot {
    /// # Safety
    /// `buf` must be readable.
    pub unsafe fn of(buf: &Buf) -> Result<Snapshot> {
        let (mut bytes, len) = (Vec::new(), buf.len());
        let refused = |_| Error::new(Class::NoMem, format!("there is no memory for a copy of {len} bytes"));
        bytes.try_reserve_exact(len).map_err(refused)?;
        // SAFETY: the caller's promise, and the vector has room for what this writes.
        unsafe {
            buf.read_raw(0, bytes.as_mut_ptr(), len);
            bytes.set_len(len);
        }
        Ok(Snapshot(bytes))
    }

    /// The copy, which is only to be read.
    pub fn buf(&self) -> Buf {
        Buf::bytes(self.0.as_ptr().cast_mut(), self.0.len())
    }
}

impl Comm {
    /// Sends `out` and receives `into` at once. With no `out`, it sends what `into` held. They may overlap.
    ///
    /// # Safety
    /// As for [`Comm::send`] and [`Comm::recv`].
    #[inline]
    pub unsafe fn sendrecv(&self, out: Option<Buf>, to: Route, into: &Buf, from: Route) -> Result<Status> {
        self.check_recv(from.0, from.1)?;
        // SAFETY: the caller's promise, and the copy outlives the send.
        unsafe {
            let (send, _copy) = self.start_exchange(out, to, into)?;
            let received = self.recv(into, from.0, from.1);
            self.runtime.wait(send).and(received)
        }
    }

    /// Starts [`Comm::sendrecv`].
    ///
    /// # Safety
    /// As for [`Comm::isend`] and [`Comm::irecv`].
    pub unsafe fn isendrecv(
        &self,
        out: Option<Buf>,
        to: Route,
        into: Buf,
        from: Route,
        cookie: u32,
    ) -> Result<Request> {
        self.check_recv(from.0, from.1)?;
        self.check_send(to.0, to.1)?;
        let comm = self.clone();
        let both = async move {
            // SAFETY: the caller's promise, and the copy outlives the send.
            let (send, _copy) = unsafe { comm.start_exchange(out, to, &into) }?;
            let send = comm.runtime.pending(send);
            // SAFETY: `into` stays writable until the request, which ends with this task, has finished.
            let received = comm.runtime.pending(unsafe { comm.irecv(into, from.0, from.1, 0) }?).await;
            send.await.and(received)
        };
        self.runtime.spawn(both, true, cookie)
    }

    #[inline(always)]
    unsafe fn start_exchange(
        &self,
        out: Option<Buf>,
        to: Route,
        into: &Buf,
    ) -> Result<(Request, Option<Snapshot>)> {
        let (out, copy) = match out {
            _ if to.0 == PROC_NULL => (Buf::EMPTY, None),
            Some(out) if !out.overlaps(into) => (out, None),
            out => {
                // SAFETY: a buffer to receive into is readable too.
                let copy = unsafe { Snapshot::of(out.as_ref().unwrap_or(into)) }?;
                (copy.buf(), Some(copy))
            }
        };
        // SAFETY: the caller keeps its buffer, and the copy, until the send has finished.
        Ok((unsafe { self.isend(out, to.0, to.1, Mode::Standard, 0) }?, copy))
    }
}
