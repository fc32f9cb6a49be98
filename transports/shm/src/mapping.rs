//! An owned mapping of memory.

use std::io;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::ptr::{NonNull, null_mut};

use rustix::mm::{
    Advice, MapFlags, MremapFlags, ProtFlags, madvise, mmap, mmap_anonymous, mremap_fixed, munmap,
};
use tramline_transport::memcheck::AlwaysDefined;

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// Readable and writable pages, unmapped on drop.
#[derive(Debug)]
pub struct Mapping {
    start: NonNull<u8>,
    len: usize,
    always_defined: Option<AlwaysDefined>,
}

// SAFETY: a mapping only hands out a raw pointer; whoever uses that answers for the access.
unsafe impl Send for Mapping {}
// SAFETY: a shared reference only reads the address and the length.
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
        Ok(Mapping {
            start: NonNull::new(start).ok_or(io::ErrorKind::OutOfMemory)?,
            len,
            always_defined: None,
        })
    }

    /// Tells Valgrind that peers reuse this memory for messages. See [`AlwaysDefined`].
    pub fn for_messages(mut self) -> Mapping {
        self.always_defined = AlwaysDefined::new(self.start(), self.len);
        self
    }

    /// Moves the pages to `start` for good, in place of what is there.
    ///
    /// # Safety
    /// Whoever uses that range must expect these pages.
    pub(crate) unsafe fn replace(self, start: *mut u8) -> io::Result<()> {
        // SAFETY: these pages are ours to move, and the users of the range at `start` expect them.
        unsafe { mremap_fixed(self.start().cast(), self.len, self.len, MremapFlags::MAYMOVE, start.cast()) }?;
        std::mem::forget(self);
        Ok(())
    }

    /// Enters the pages of `part` into the page table together, which is far cheaper than a write fault for each.
    pub(crate) fn populate(&self, part: Range<usize>) {
        let start = self.start().wrapping_add(part.start);
        // SAFETY: the advice changes no contents. Linux 5.14 and later know it.
        let _ = unsafe { madvise(start.cast(), part.len(), Advice::LinuxPopulateRead) };
    }

    /// The first byte, on a page boundary.
    #[inline(always)]
    pub fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        self.always_defined = None;
        // SAFETY: this value owns the range, and pointers into it may not outlive it.
        let _ = unsafe { munmap(self.start.as_ptr().cast(), self.len) };
    }
}
