//! Watches the heap, so that a length in an input cannot decide how much is allocated.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Two engines may each hold one unfinished eager message of up to 4 MiB.
const MAX: usize = 16 << 20;
/// What each byte of input may add: it can start an operation or copy a datagram.
const PER_BYTE: usize = 4 << 10;

static TAKEN: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(TAKEN.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        TAKEN.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(start, layout) }
    }
}

/// Calls `run`, and panics if that took too much of the heap at any time.
pub fn bounded(run: fn(&[u8]) -> bool, bytes: &[u8]) -> bool {
    let before = TAKEN.load(Relaxed);
    PEAK.store(before, Relaxed);
    let is_deep = run(bytes);
    let peak = PEAK.load(Relaxed) - before;
    assert!(peak <= MAX + PER_BYTE * bytes.len(), "{} bytes of input took {peak} of memory", bytes.len());
    is_deep
}
