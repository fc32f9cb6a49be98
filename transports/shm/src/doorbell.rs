//! How a rank hears of frames on rings that it does not poll, and how it sleeps without missing one.
//!
//! Both are the same handshake: one side stores news, fences, and loads a flag; the other stores the
//! flag, fences, and looks for news. At least one of them sees the other's store.

use crate::sync::{AtomicU8, Fences, Ordering};

/// A rank's flags, which its peers read after every frame and seldom write.
#[derive(Clone, Copy)]
pub struct Doorbell<'a> {
    /// The rank sleeps, or is about to, and nobody has set out to wake it.
    pub asleep: &'a AtomicU8,
    /// Some peer has raised its flag since the rank last looked.
    pub rung: &'a AtomicU8,
    pub fences: Fences,
}

impl Doorbell<'_> {
    /// A peer's part after publishing a frame; `raised` is its own flag at this doorbell, which stays up
    /// while the rank polls its ring. Returns whether the peer must wake the rank.
    #[inline(always)]
    #[must_use]
    pub fn announce(self, raised: &AtomicU8) -> bool {
        self.fences.light();
        if raised.load(Ordering::Relaxed) == 0 {
            raised.store(1, Ordering::Release);
            self.rung.swap(1, Ordering::AcqRel);
            self.fences.light();
        }
        self.claim_wake()
    }

    /// A peer's part after any other store that the rank may wait for, and a light fence. Returns whether
    /// the peer must wake the rank.
    #[inline(always)]
    pub fn claim_wake(self) -> bool {
        self.asleep.load(Ordering::Relaxed) != 0 && self.asleep.swap(0, Ordering::AcqRel) != 0
    }

    /// Whether the rank must look at the flags.
    #[inline(always)]
    pub fn is_rung(self) -> bool {
        self.rung.load(Ordering::Relaxed) != 0
    }

    /// Call before looking at the flags.
    pub fn answer(self) {
        self.rung.swap(0, Ordering::AcqRel);
    }

    /// Lowers flags. If this returns true, the rank may stop polling those rings that it then finds
    /// empty; for the others it raises the flag again.
    #[must_use]
    pub fn lower<'f>(self, flags: impl Iterator<Item = &'f AtomicU8>) -> bool {
        flags.for_each(|raised| raised.store(0, Ordering::Relaxed));
        self.fences.heavy()
    }

    /// If this returns true and the rank then finds no news, it may sleep. Otherwise a peer that has just missed the
    /// flag may have news in its store buffer, and the rank must look once more when that has drained.
    #[must_use]
    pub fn prepare_sleep(self) -> bool {
        self.asleep.store(1, Ordering::Relaxed);
        self.fences.local()
    }
}
