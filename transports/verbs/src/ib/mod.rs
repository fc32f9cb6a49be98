//! Owned verbs objects. Each keeps alive what it was made from, so they may be dropped in any order.

pub mod cm;
mod device;
mod memory;
mod posting;
mod queues;

use std::ffi::c_int;
use std::io;
use std::os::fd::BorrowedFd;

use tramline_transport::Error;

pub use device::{AddressHandle, Context, Domain, prepare_for_forks};
pub use memory::{Buffers, MemoryRegion};
pub use posting::atomic_request;
pub use queues::{Completions, MAX_CHAIN, QueuePair, Receives, SharedQueue, describe_status};

/// A C object and the function that ends it.
struct Owned<T, R = c_int> {
    raw: *mut T,
    destroy: unsafe extern "C" fn(*mut T) -> R,
}

// SAFETY: both libraries may be called from any thread.
unsafe impl<T, R> Send for Owned<T, R> {}
// SAFETY: the libraries lock their objects but for queues in a thread domain, which the provider uses only
// through `&mut`.
unsafe impl<T, R> Sync for Owned<T, R> {}

impl<T, R> Owned<T, R> {
    /// Takes what a constructor returned: null, with `errno` set, if it failed.
    fn new(raw: *mut T, destroy: unsafe extern "C" fn(*mut T) -> R, what: &str) -> Result<Self, Error> {
        if raw.is_null() {
            return Err(failure(what, io::Error::last_os_error()));
        }
        Ok(Owned { raw, destroy })
    }
}

impl<T, R> Drop for Owned<T, R> {
    fn drop(&mut self) {
        // SAFETY: the object is ours, and all that was made from it has gone.
        unsafe { (self.destroy)(self.raw) };
    }
}

#[cold]
fn failure(what: &str, cause: io::Error) -> Error {
    let what = format!("cannot {what}");
    Error(match cause.raw_os_error() {
        // A limit of zero gives EPERM.
        Some(libc::ENOMEM | libc::EPERM) => tramline_transport::regcache::explain_refusal(&what, &cause),
        _ => format!("{what}: {cause}"),
    })
}

/// Takes a status: zero, an error number, or a negative number with `errno` set.
#[inline]
fn check(status: c_int, what: &str) -> Result<(), Error> {
    match status {
        0 => Ok(()),
        1.. => Err(failure(what, io::Error::from_raw_os_error(status))),
        _ => Err(failure(what, io::Error::last_os_error())),
    }
}

fn never_block(fd: BorrowedFd) -> Result<(), Error> {
    rustix::io::ioctl_fionbio(fd, true).map_err(|cause| failure("set up an event channel", cause.into()))
}
