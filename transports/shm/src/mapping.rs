//! An owned mapping of memory.

use std::io;
use std::os::fd::BorrowedFd;
use std::ptr::{NonNull, null_mut};

use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// Readable and writable pages, unmapped on drop.
#[derive(Debug)]
pub struct Mapping {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: a mapping only hands out a raw pointer; whoever uses that answers for the access.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub(crate) fn shared(file: BorrowedFd<'_>, offset: u64, len: usize) -> io::Result<Mapping> {
        // SAFETY: the kernel picks the address, so nothing is replaced.
        Self::new(unsafe { mmap(null_mut(), len, READ_WRITE, MapFlags::SHARED, file, offset) }?.cast(), len)
    }

    /// Zeroed memory that only this process sees; `len` is at least one.
    pub fn private(len: usize) -> io::Result<Mapping> {
        // SAFETY: the kernel picks the address, so nothing is replaced.
        Self::new(unsafe { mmap_anonymous(null_mut(), len, READ_WRITE, MapFlags::PRIVATE) }?.cast(), len)
    }

    fn new(start: *mut u8, len: usize) -> io::Result<Mapping> {
        Ok(Mapping { start: NonNull::new(start).ok_or(io::ErrorKind::OutOfMemory)?, len })
    }

    /// The first byte, on a page boundary.
    #[inline(always)]
    pub fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this value owns the range, and pointers into it may not outlive it.
        let _ = unsafe { munmap(self.start.as_ptr().cast(), self.len) };
    }
}
