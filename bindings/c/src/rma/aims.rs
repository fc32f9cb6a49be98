//! Remembers where recent one-sided calls went.
//!
//! From a handle to a target's memory is a chain of five loads, and a processor that may not speculate
//! past stores pays for that chain on every put. From here it is one load.

use crate::prelude::*;
use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use tramline_runtime::{Aim, Window, this_thread};

const PLACES: usize = 16;

#[repr(align(64))]
struct Place(UnsafeCell<(u64, u64, Aim)>);

// SAFETY: only the thread in `OWNER` touches a place.
unsafe impl Sync for Place {}

/// The first thread that made one. The others do without.
static OWNER: AtomicUsize = AtomicUsize::new(0);
/// Changes whenever an epoch may have ended.
static ERA: AtomicU64 = AtomicU64::new(1);
/// By rank: an era, a window and a rank, and their aim.
static AIMS: [Place; PLACES] = [const { Place(UnsafeCell::new((0, 0, Aim::NOWHERE))) }; _];

#[inline(always)]
fn name(win: WinHandle, rank: i32) -> u64 {
    u64::from(win.bits()) << 32 | u64::from(rank as u32)
}

#[cold]
#[inline(always)]
fn missed() -> Option<&'static Aim> {
    None
}

#[inline(always)]
pub fn find(win: WinHandle, rank: i32) -> Option<&'static Aim> {
    if OWNER.load(Relaxed) != this_thread() {
        return None;
    }
    // SAFETY: this thread is the owner, and is done with the aim before it remembers another.
    let (era, key, aim) = unsafe { &*AIMS[rank as usize % PLACES].0.get() };
    if *era != ERA.load(Relaxed) || *key != name(win, rank) {
        // A branch, where a conditional move would make the aim's address wait for the comparison.
        return missed();
    }
    Some(aim)
}

#[inline(always)]
pub fn remember(win: WinHandle, window: &Window, rank: i32) {
    let (me, era) = (this_thread(), ERA.load(Relaxed));
    let owner = OWNER.load(Relaxed);
    if (owner == me || owner == 0 && OWNER.compare_exchange(0, me, Relaxed, Relaxed).is_ok())
        && let Some(aim) = window.aim(rank)
    {
        // SAFETY: this thread is the owner.
        unsafe { *AIMS[rank as usize % PLACES].0.get() = (era, name(win, rank), aim) };
    }
}

/// Call before anything that may end an epoch or a window.
pub fn forget() {
    ERA.fetch_add(1, Relaxed);
}
