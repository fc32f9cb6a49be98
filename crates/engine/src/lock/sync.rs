//! What the lock needs of the system. The loom tests swap this module for loom's.

pub use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};
pub use std::sync::{Mutex, MutexGuard};
pub use std::thread::yield_now;

use rustix::thread::{MembarrierCommand, membarrier};

/// A number other than zero that no other living thread has, without a call into the dynamic loader.
#[inline(always)]
pub fn this_thread() -> usize {
    let pointer: usize;
    // SAFETY: reads the thread pointer, which the platform's ABI keeps there.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, fs:0", out(reg) pointer, options(nostack, pure, nomem, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, pure, nomem, preserves_flags));
    }
    pointer
}

/// Whether [`heavy_fence`] works. This is slow once the process has several threads.
pub fn enable_heavy_fence() -> bool {
    membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok()
}

/// Costs nothing, and counts as a full fence against another thread's [`heavy_fence`].
#[inline(always)]
pub fn light_fence() {
    compiler_fence(SeqCst);
}

/// Makes every thread of the process run a full fence.
pub fn heavy_fence() {
    while membarrier(MembarrierCommand::PrivateExpedited).is_err() {
        yield_now();
    }
}
