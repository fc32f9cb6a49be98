//! The locks of one member of a window that is wholly in shared memory.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};

use crate::Runtime;

const EXCLUSIVE: u32 = 1 << 31;

/// All zeroes is unlocked.
#[repr(C, align(128))]
pub struct Control {
    /// `EXCLUSIVE`, or how many ranks share the lock.
    holders: AtomicU32,
    waiters: AtomicU32,
    /// Held for the length of one atomic operation.
    updating: AtomicBool,
}

impl Control {
    fn try_lock(&self, exclusive: bool) -> bool {
        let next = |holders| match exclusive {
            true => (holders == 0).then_some(EXCLUSIVE),
            false => (holders < EXCLUSIVE).then(|| holders + 1),
        };
        self.holders.fetch_update(SeqCst, SeqCst, next).is_ok()
    }

    pub fn lock(&self, runtime: &Runtime, exclusive: bool) {
        if !self.try_lock(exclusive) {
            self.waiters.fetch_add(1, SeqCst);
            runtime.wait_until(|| self.try_lock(exclusive));
            self.waiters.fetch_sub(1, Relaxed);
        }
    }

    pub fn unlock(&self, runtime: &Runtime, exclusive: bool) {
        self.holders.fetch_sub(if exclusive { EXCLUSIVE } else { 1 }, SeqCst);
        if self.waiters.load(SeqCst) > 0 {
            runtime.0.node.iter().for_each(|node| node.nudge_all());
            // A rank that polls a flag under this lock would otherwise take it again before a waiter can.
            std::thread::yield_now();
        }
    }

    /// Runs `update` while no other rank or thread runs one on this member's memory.
    #[inline(always)]
    pub fn atomically(&self, update: impl FnOnce()) {
        while self.updating.swap(true, Acquire) {
            if (0..200).all(|_| self.updating.load(Relaxed)) {
                std::thread::yield_now();
            }
        }
        update();
        self.updating.store(false, Release);
    }
}
