//! The stacks of many coroutines, in one mapping.
//!
//! A mapping for each, with a guard page, would reach `vm.max_map_count` near 32,000 ranks.

use std::ffi::c_void;

use corosensei::stack::{Stack, StackPointer};
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect, munmap};

/// The bytes of one stack. Only the pages that it uses take memory.
const SIZE: usize = 512 << 10;
/// The lowest bytes of each, which may not be touched.
const GUARD: usize = 64 << 10;
/// From Linux 6.13 on, this makes guard pages without splitting a mapping.
const MADV_GUARD_INSTALL: libc::c_int = 102;

/// One stack for each rank.
pub struct Stacks {
    start: *mut c_void,
    count: usize,
    has_guards: bool,
}

/// One of the [`Stacks`], by its lowest address.
pub struct Slot(StackPointer);

// SAFETY: the bounds are those of mapped, aligned memory, and `Stacks::slot` says when it has a guard.
unsafe impl Stack for Slot {
    fn base(&self) -> StackPointer {
        self.0.saturating_add(SIZE)
    }

    fn limit(&self) -> StackPointer {
        self.0
    }
}

impl Stacks {
    pub fn new(count: usize) -> Stacks {
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE | MapFlags::STACK;
        // SAFETY: the mapping is new, and the guards lie in it.
        unsafe {
            let start =
                mmap_anonymous(std::ptr::null_mut(), count * SIZE, ProtFlags::READ | ProtFlags::WRITE, flags);
            let start = start.expect("address space for the stacks");
            let guard = |index| libc::madvise(start.byte_add(index * SIZE), GUARD, MADV_GUARD_INSTALL) == 0;
            Stacks { start, count, has_guards: (0..count).all(guard) }
        }
    }

    /// # Safety
    /// One coroutine uses it, which runs only within [`Stacks::guarded`] for this index, and ends before the stacks.
    pub unsafe fn slot(&self, index: usize) -> Slot {
        assert!(index < self.count);
        Slot(StackPointer::new(self.start.expose_provenance() + index * SIZE).expect("a mapping is not null"))
    }

    /// Calls `run` while this stack has a guard. On an older kernel no other has one meanwhile.
    pub fn guarded<T>(&self, index: usize, run: impl FnOnce() -> T) -> T {
        assert!(index < self.count);
        let protect = |flags| {
            if !self.has_guards {
                // SAFETY: the guard lies in the mapping, and holds nothing.
                unsafe { mprotect(self.start.byte_add(index * SIZE), GUARD, flags) }.expect("a guard page");
            }
        };
        protect(MprotectFlags::empty());
        let result = run();
        protect(MprotectFlags::READ | MprotectFlags::WRITE);
        result
    }
}

impl Drop for Stacks {
    fn drop(&mut self) {
        // SAFETY: the coroutines have ended, as `slot` demands.
        let _ = unsafe { munmap(self.start, self.count * SIZE) };
    }
}
