//! The locks of one member of a window that is wholly in shared memory.
//!
//! Each names its holders, so that a waiter can take it from one that has died.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::Comm;

/// The most members of such a window.
pub const MAX_MEMBERS: usize = 4096;
/// How often a rank looks at a busy word before it yields.
const LOOKS: u32 = 200;

/// The locks on one member's part of a window, in shared memory. All zeroes is unlocked.
#[repr(C, align(128))]
pub struct Control {
    /// One more than the member that has the lock to itself, or is about to.
    owner: AtomicU32,
    waiters: AtomicU32,
    /// One more than the member that is in the middle of an atomic operation.
    updater: AtomicU32,
    /// A bit for each member that shares the lock, or is about to.
    sharers: [AtomicU64; MAX_MEMBERS / 64],
}

/// A guard during whose life no other rank or thread runs an atomic operation on the member's memory.
pub struct AtomicGuard<'a>(&'a Control);

impl Drop for AtomicGuard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.updater.store(0, Release);
    }
}

/// Clears a word that names a member who has died.
fn take_from_dead(word: &AtomicU32, comm: &Comm) {
    let holder = word.load(Relaxed);
    if holder != 0 && comm.loss_of(holder as usize - 1).is_some() {
        let _ = word.compare_exchange(holder, 0, SeqCst, Relaxed);
    }
}

impl Control {
    fn is_shared(&self, comm: &Comm) -> bool {
        self.sharers[..comm.size().div_ceil(64)].iter().any(|word| word.load(SeqCst) != 0)
    }

    fn is_shared_by(&self, rank: usize) -> bool {
        self.sharers[rank / 64].load(Relaxed) >> (rank % 64) & 1 != 0
    }

    fn stop_sharing(&self, rank: usize) {
        self.sharers[rank / 64].fetch_and(!(1 << (rank % 64)), SeqCst);
    }

    /// Each side shows itself and then looks for the other, so at least one of them backs off.
    fn try_lock(&self, comm: &Comm, exclusive: bool) -> bool {
        let rank = comm.rank();
        let is_barred = || if exclusive { self.is_shared(comm) } else { self.owner.load(SeqCst) != 0 };
        if is_barred()
            || exclusive && self.owner.compare_exchange(0, rank as u32 + 1, SeqCst, SeqCst).is_err()
        {
            return false;
        } else if !exclusive {
            self.sharers[rank / 64].fetch_or(1 << (rank % 64), SeqCst);
        }
        let is_held = !is_barred();
        if !is_held {
            self.unlock(comm, exclusive);
        }
        is_held
    }

    /// `comm` is the window's, and this is the control of its rank `target`.
    pub fn lock(&self, comm: &Comm, target: usize, exclusive: bool) {
        if self.try_lock(comm, exclusive) {
            return;
        }
        let sharers = || (0..comm.size()).filter(|&rank| self.is_shared_by(rank));
        let about = || {
            let holder = (self.owner.load(Relaxed) as usize).checked_sub(1).or_else(|| sharers().next());
            let held = holder.map(|rank| format!(", which rank {rank} holds")).unwrap_or_default();
            let what = format!("the lock on rank {target} of {}{held}", comm.title());
            (what, holder.and_then(|rank| comm.group().get(rank)))
        };
        self.waiters.fetch_add(1, SeqCst);
        comm.runtime().wait_about(&about, || {
            if comm.require_whole().is_err() {
                take_from_dead(&self.owner, comm);
                sharers()
                    .filter(|&rank| comm.loss_of(rank).is_some())
                    .for_each(|rank| self.stop_sharing(rank));
            }
            self.try_lock(comm, exclusive)
        });
        self.waiters.fetch_sub(1, Relaxed);
    }

    pub fn unlock(&self, comm: &Comm, exclusive: bool) {
        if exclusive {
            self.owner.store(0, SeqCst)
        } else {
            self.stop_sharing(comm.rank())
        }
        if self.waiters.load(SeqCst) > 0 {
            comm.runtime().0.node.iter().for_each(|node| node.notify_all());
            // A rank that polls a flag under this lock would otherwise take it again before a waiter can.
            std::thread::yield_now();
        }
    }

    #[inline(always)]
    pub fn try_lock_atomics(&self, rank: u32) -> Option<AtomicGuard<'_>> {
        self.updater.compare_exchange(0, rank + 1, Acquire, Relaxed).ok().map(|_| AtomicGuard(self))
    }

    #[inline(always)]
    pub fn lock_atomics(&self, comm: &Comm) -> AtomicGuard<'_> {
        loop {
            match self.try_lock_atomics(comm.rank() as u32) {
                Some(guard) => return guard,
                None => self.await_atomics(comm),
            }
        }
    }

    #[cold]
    fn await_atomics(&self, comm: &Comm) {
        if (0..LOOKS).all(|_| self.updater.load(Relaxed) != 0) {
            take_from_dead(&self.updater, comm);
            std::thread::yield_now();
        }
    }
}
