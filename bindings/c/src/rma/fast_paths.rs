//! Remembers where recent one-sided calls went.
//!
//! From a handle to a target's memory is a chain of five loads, and a processor that may not speculate
//! past stores pays for that chain on every put. From here it is one load.

use crate::prelude::*;
use std::cell::UnsafeCell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use tramline_runtime::{RmaFastPath, Window, this_thread};

const PLACES: usize = 16;
/// The name of no target, since no window has that many ranks.
const NOBODY: u64 = i32::MAX as u64;

/// One entry: a window and a rank, and their fast path.
#[repr(align(64))]
struct Place(UnsafeCell<(u64, RmaFastPath)>);

// SAFETY: only the thread in `OWNER` touches a place.
unsafe impl Sync for Place {}

/// The first thread that made one. The others do without.
static OWNER: AtomicUsize = AtomicUsize::new(0);
/// The same, or zero if an epoch may have ended since the places were filled.
static VALID_FOR: AtomicUsize = AtomicUsize::new(0);
/// By rank: a window and a rank, and their fast path.
static FAST_PATHS: [Place; PLACES] = [const { Place(UnsafeCell::new((NOBODY, RmaFastPath::NOWHERE))) }; _];

#[inline(always)]
fn name(win: WinHandle, rank: i32) -> u64 {
    u64::from(win.bits()) << 32 | u64::from(rank as u32)
}

#[cold]
#[inline(always)]
fn missed() -> Option<&'static RmaFastPath> {
    None
}

/// # Safety
/// The caller is done with the result before it calls [`remember`].
#[inline(always)]
pub unsafe fn find(win: WinHandle, rank: i32) -> Option<&'static RmaFastPath> {
    if VALID_FOR.load(Relaxed) != this_thread() {
        return None;
    }
    // SAFETY: this thread is the owner, and is done with the fast path before it remembers another.
    let (key, fast_path) = unsafe { &*FAST_PATHS[rank as usize % PLACES].0.get() };
    if *key != name(win, rank) {
        // A branch, where a conditional move would make the fast path's address wait for the comparison.
        return missed();
    }
    Some(fast_path)
}

#[inline(always)]
pub fn remember(win: WinHandle, window: &Window, rank: i32) {
    if (VALID_FOR.load(Relaxed) == this_thread() || start_afresh())
        && let Some(fast_path) = window.fast_path(rank)
    {
        // SAFETY: this thread is the owner.
        unsafe { *FAST_PATHS[rank as usize % PLACES].0.get() = (name(win, rank), fast_path) };
    }
}

/// Empties the places, if this thread is the owner or can become it.
fn start_afresh() -> bool {
    let (me, owner) = (this_thread(), OWNER.load(Relaxed));
    let is_owner = owner == me || owner == 0 && OWNER.compare_exchange(0, me, Relaxed, Relaxed).is_ok();
    if is_owner {
        VALID_FOR.store(me, Relaxed);
        // SAFETY: this thread is the owner.
        FAST_PATHS.iter().for_each(|place| unsafe { (*place.0.get()).0 = NOBODY });
    }
    is_owner
}

/// Call before anything that may end an epoch or a window.
pub fn forget() {
    VALID_FOR.store(0, Relaxed);
}
