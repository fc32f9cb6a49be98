//! A communicator of this program's runtime or of its host's, and the calls on it.

use std::ffi::c_void;
use std::ptr::null_mut;

use tramline_bridge::{Call, Callback, Entry, Handle, Reply, SYMBOL, Span, execute};
use tramline_runtime::{Class, Mode, Request, is_fork_child};

use crate::{Error, ErrorKind, Result};

/// A request that has not been freed.
#[derive(Clone, Copy, Debug)]
pub struct Ticket(pub u32);

/// A communicator of this program's runtime, or of the host's.
pub struct Endpoint {
    handle: Handle,
    /// `None` if the runtime is this crate's own.
    host: Option<Entry>,
}

// SAFETY: the runtime's communicators may be used from any thread.
unsafe impl Send for Endpoint {}
// SAFETY: the runtime's communicators take calls from several threads at once.
unsafe impl Sync for Endpoint {}

unsafe extern "C" fn keep_error(slot: *mut c_void, class: u8, peer: i64, text: *const u8, len: usize) {
    // SAFETY: the host passes its message, and the slot that `call_host` gave it.
    let (text, slot) = unsafe { (std::slice::from_raw_parts(text, len), &mut *slot.cast::<Option<Error>>()) };
    let class = Class::ALL.get(usize::from(class)).copied().unwrap_or(Class::Other);
    *slot = Some(Error::of_class(class, String::from_utf8_lossy(text), peer.try_into().ok()));
}

unsafe fn call_host(host: Entry, handle: Handle, call: &Call) -> Result<Reply> {
    let (mut reply, mut error) = (Reply::default(), None::<Error>);
    // SAFETY: the caller's promise; `error` outlives the call.
    unsafe {
        host(handle, call, &mut reply, &Callback { function: keep_error, data: (&raw mut error).cast() })
    };
    error.map_or(Ok(reply), Err)
}

/// The entry of the Tramline library that this process has loaded.
fn find_host() -> Option<Entry> {
    [c"libmpi_abi.so.1", c"libmpi.so.12"].into_iter().find_map(|name| {
        // SAFETY: nothing new is loaded, the library is never closed, and the symbol has this type.
        unsafe {
            let library = libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            let symbol = if library.is_null() { null_mut() } else { libc::dlsym(library, SYMBOL.as_ptr()) };
            std::mem::transmute::<*mut c_void, Option<Entry>>(symbol)
        }
    })
}

impl Endpoint {
    pub fn own(comm: tramline_runtime::Comm) -> (Endpoint, Reply) {
        let reply = Reply::from(comm);
        (Endpoint { handle: reply.handle, host: None }, reply)
    }

    pub fn adopt(handle: usize) -> Result<(Endpoint, Reply)> {
        let missing = "this process has not loaded Tramline's MPI library, or an older one; build the host with this release's mpicc";
        let host = find_host().ok_or_else(|| Error::new(ErrorKind::Other, missing, None))?;
        // SAFETY: this call needs no communicator, and the host checks the handle.
        let reply = unsafe { call_host(host, null_mut(), &Call::Adopt(handle)) }?;
        Ok((Endpoint { handle: reply.handle, host: Some(host) }, reply))
    }

    pub fn split(&self, color: Option<u32>, key: i32) -> Result<Option<(Endpoint, Reply)>> {
        // SAFETY: the call has no memory.
        let reply = unsafe { self.call(Call::Split { color: color.map_or(-1, i64::from), key }) }?;
        Ok((!reply.handle.is_null()).then(|| (Endpoint { handle: reply.handle, host: self.host }, reply)))
    }

    /// The communicator itself, for the calls that are worth inlining. A child of `fork` gets none, and
    /// [`Endpoint::call`] refuses it.
    #[inline(always)]
    pub fn native(&self) -> Option<&tramline_runtime::Comm> {
        // SAFETY: without a host, the handle is a box that `drop` frees.
        (self.host.is_none() && !is_fork_child()).then(|| unsafe { &*self.handle.cast() })
    }

    /// # Safety
    /// As for [`execute`].
    #[inline(never)]
    pub unsafe fn call(&self, call: Call) -> Result<Reply> {
        // SAFETY: the caller's promise, and the handle belongs to that runtime.
        unsafe {
            match self.host {
                None => execute(self.handle, &call).map_err(Error::of),
                Some(host) => call_host(host, self.handle, &call),
            }
        }
    }

    /// Sends a few bytes at once, if that is quick.
    ///
    /// # Safety
    /// `data` must be readable.
    #[inline(always)]
    pub unsafe fn try_send(&self, data: Span, to: i32, tag: i32) -> bool {
        // SAFETY: the one run is readable, and is copied before this returns.
        matches!(self.native(), Some(comm) if data.blocks == 1 && unsafe { comm.try_send_tiny(data.start, data.len, to, tag) })
    }

    /// # Safety
    /// `data` must stay readable until the ticket has been waited for.
    #[inline(never)]
    pub unsafe fn start_send(&self, data: Span, to: i32, tag: i32) -> Result<Ticket> {
        // SAFETY: `data` stays readable until the request has been waited for.
        Ok(Ticket(unsafe {
            match self.native() {
                Some(comm) => data
                    .buf()
                    .and_then(|buf| comm.isend(buf, to, tag, Mode::Standard, 0))
                    .map_err(Error::of)?
                    .to_bits(),
                None => self.call(Call::Send { data, to, tag })?.request,
            }
        }))
    }

    /// # Safety
    /// `data` must stay writable, and otherwise unused, until the ticket has been waited for.
    #[inline(always)]
    pub unsafe fn start_receive(&self, data: Span, from: i32, tag: i32) -> Result<Ticket> {
        // SAFETY: `data` stays writable until the request has been waited for.
        unsafe {
            if let (Some(comm), 1) = (self.native(), data.blocks)
                && let Some(request) = comm.try_post(data.start, data.len, from, tag, 0)
            {
                return Ok(Ticket(request.to_bits()));
            }
            self.start_any_receive(data, from, tag)
        }
    }

    #[inline(never)]
    unsafe fn start_any_receive(&self, data: Span, from: i32, tag: i32) -> Result<Ticket> {
        // SAFETY: `data` stays writable until the request has been waited for.
        Ok(Ticket(unsafe {
            match self.native() {
                Some(comm) => {
                    data.buf().and_then(|buf| comm.irecv(buf, from, tag, 0)).map_err(Error::of)?.to_bits()
                }
                None => self.call(Call::Receive { data, from, tag })?.request,
            }
        }))
    }

    /// Whatever this returns, the request is over.
    #[inline(always)]
    pub fn wait(&self, Ticket(request): Ticket) -> Result<Reply> {
        match self.native() {
            Some(comm) => {
                tramline_runtime::note_call(&"a wait for a transfer");
                comm.runtime().wait(Request::from_bits(request)).map(Reply::from).map_err(Error::of)
            }
            // SAFETY: the call has no memory.
            None => unsafe { self.call(Call::Wait { request, nanoseconds: u64::MAX }) },
        }
    }

    /// Frees the request if it has succeeded, and says whether it did so.
    #[inline(always)]
    pub fn try_free(&self, Ticket(request): Ticket) -> bool {
        let Some(comm) = self.native() else { return false };
        matches!(comm.runtime().take_if_sound(Request::from_bits(request)), std::task::Poll::Ready(Some(_)))
    }

    /// `None` if the request goes on.
    pub fn wait_for(&self, Ticket(request): Ticket, time: std::time::Duration) -> Option<Result<Reply>> {
        let nanoseconds = time.as_nanos().try_into().unwrap_or(u64::MAX);
        // SAFETY: the call has no memory.
        finished(unsafe { self.call(Call::Wait { request, nanoseconds }) })
    }

    pub fn cancel(&self, Ticket(request): Ticket) {
        // SAFETY: the call has no memory.
        let _ = unsafe { self.call(Call::Cancel { request }) };
    }
}

/// The result of a call that need not have found its request finished.
pub fn finished(result: Result<Reply>) -> Option<Result<Reply>> {
    result.map(|reply| reply.done.then_some(reply)).transpose()
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        // SAFETY: nothing uses the handle after this.
        let _ = unsafe { self.call(Call::Release) };
    }
}
