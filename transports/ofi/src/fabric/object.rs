//! The life of a libfabric object.

use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::Arc;

use super::library::Code;
use super::sys::{FI_ENABLE, fid};

pub type Parent = Arc<dyn Send + Sync>;

/// An open libfabric object, whose structure `T` starts with a `fid`. It keeps open what it depends on.
pub struct Object<T> {
    pub raw: *mut T,
    _parents: Vec<Parent>,
}

// SAFETY: all objects of a domain belong to one provider, which one thread at a time calls. That is what
// `FI_THREAD_DOMAIN` demands.
unsafe impl<T> Send for Object<T> {}
// SAFETY: only the thread that holds the provider calls through a shared one.
unsafe impl<T> Sync for Object<T> {}

impl<T> Object<T> {
    /// # Safety
    /// Unless `open` returns an error, it must store a new object.
    pub unsafe fn open(parents: Vec<Parent>, open: impl FnOnce(*mut *mut T) -> c_int) -> Result<Self, Code> {
        let mut raw = null_mut();
        Code::check(open(&mut raw) as isize).map(|_| Object { raw, _parents: parents })
    }

    pub fn fid(&self) -> *mut fid {
        self.raw.cast()
    }

    pub fn bind<U>(&self, other: &Object<U>, flags: u64) -> Result<usize, Code> {
        // SAFETY: both are open.
        Code::check(unsafe { ((*(*self.fid()).ops).bind)(self.fid(), other.fid(), flags) } as isize)
    }

    pub fn enable(&self) -> Result<usize, Code> {
        // SAFETY: it is open, and this command takes no argument.
        Code::check(unsafe { ((*(*self.fid()).ops).control)(self.fid(), FI_ENABLE, null_mut()) } as isize)
    }
}

impl<T> Drop for Object<T> {
    fn drop(&mut self) {
        // SAFETY: it is open, and all that depended on it is closed.
        unsafe { ((*(*self.fid()).ops).close)(self.fid()) };
    }
}
