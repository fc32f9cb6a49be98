//! The atomics and fences of the ring and the doorbell. The loom tests swap this module for loom's.

pub use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};
use std::sync::atomic::{compiler_fence, fence};

use rustix::thread::{MembarrierCommand, membarrier};

/// A pair of fences that order a store before a later load, one in each of two processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fences {
    /// Both sides use a full fence. Best when ranks sleep often.
    Symmetric,
    /// The frequent side pays nothing, and the rare side interrupts its processor.
    Asymmetric,
}

impl Fences {
    /// Lets other processes use [`Fences::Asymmetric`] with this one, if the kernel allows.
    pub fn offer_asymmetric() -> bool {
        membarrier(MembarrierCommand::RegisterGlobalExpedited).is_ok()
    }

    /// The frequent side.
    #[inline(always)]
    pub fn light(self) {
        match self {
            Fences::Symmetric => fence(Ordering::SeqCst),
            Fences::Asymmetric => compiler_fence(Ordering::SeqCst),
        }
    }

    /// The rare side, if it must not interrupt other processors. False if that orders nothing against the frequent side.
    #[must_use]
    pub fn local(self) -> bool {
        fence(Ordering::SeqCst);
        self == Fences::Symmetric
    }

    /// The rare side. False if the kernel refused, so that nothing is ordered.
    #[must_use]
    pub fn heavy(self) -> bool {
        fence(Ordering::SeqCst);
        self == Fences::Symmetric || membarrier(MembarrierCommand::GlobalExpedited).is_ok()
    }
}
