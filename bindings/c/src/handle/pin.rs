//! Pins keep an object in memory while a call uses it, even if another thread frees its handle.
//!
//! This is biased reference counting (Choi, Shull and Torrellas, 2018). Each slot counts the pins of the home
//! thread, which is the first to communicate, apart from all others'. The home thread counts with plain
//! stores, and any other thread that frees an object pays for that with `membarrier`. The quickest calls
//! only set a hazard pointer (Michael, 2004). Predefined objects are never dropped, and need neither.

use super::home::{HAZARD, HOME};
use super::table::{self, Object, Slot};
use crate::comm::CommObject;
use crate::prelude::*;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::compiler_fence;
use tramline_runtime::this_thread;

/// While this lives, its slot keeps the object that it had. It stays on its thread.
pub struct Pin {
    /// `None` for a predefined object.
    slot: Option<&'static Slot>,
    at_home: bool,
    not_send: PhantomData<*const ()>,
}

impl Pin {
    pub const NONE: Pin = Pin { slot: None, at_home: false, not_send: PhantomData };

    #[inline]
    fn new(slot: &'static Slot) -> Pin {
        let at_home = HOME.load(Relaxed) == this_thread();
        if at_home {
            slot.home_pins.store(slot.home_pins.load(Relaxed).wrapping_add(1), Relaxed);
            compiler_fence(SeqCst);
        } else {
            slot.pins.fetch_add(1, SeqCst);
        }
        Pin { slot: Some(slot), at_home, not_send: PhantomData }
    }

    /// Pins the owner of a request that is still open.
    #[inline]
    pub fn of_cookie(cookie: u32) -> Pin {
        if cookie < table::PREDEFINED_SLOTS { Pin::NONE } else { Pin::new(table::slot(cookie)) }
    }
}

#[inline]
fn unpin(slot: &'static Slot, at_home: bool) {
    if at_home {
        slot.home_pins.store(slot.home_pins.load(Relaxed).wrapping_sub(1), Release);
        compiler_fence(SeqCst);
    } else {
        slot.pins.fetch_sub(1, SeqCst);
    }
    if slot.name.load(SeqCst) == 0 {
        table::collect(slot);
    }
}

impl Drop for Pin {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(slot) = self.slot {
            unpin(slot, self.at_home);
        }
    }
}

/// An object that is pinned.
pub struct Ref<K> {
    object: NonNull<Object<K>>,
    _pin: Pin,
}

impl<K> std::ops::Deref for Ref<K> {
    type Target = Object<K>;

    #[inline(always)]
    fn deref(&self) -> &Object<K> {
        // SAFETY: the object is predefined, or was in the slot when that was pinned.
        unsafe { self.object.as_ref() }
    }
}

impl<K> Ref<K> {
    /// Keeps the object, though not its handle, past a free and on any thread.
    pub fn share(&self) -> Arc<Object<K>> {
        // SAFETY: the pointer is from `Arc::into_raw`, and the pin keeps that count.
        unsafe {
            Arc::increment_strong_count(self.object.as_ptr());
            Arc::from_raw(self.object.as_ptr())
        }
    }
}

impl<K: Kind> Handle<K> {
    /// The object, if the handle is valid. Predefined ones may not have been made yet.
    #[inline(always)]
    pub fn find(self) -> Option<Ref<K>> {
        let slot = table::slot(self.cookie());
        let pin = if self.is_predefined() { Pin::NONE } else { Pin::new(slot) };
        Some(Ref { object: slot.lookup(self)?, _pin: pin })
    }

    /// The freed communicator whose error handler this thread is in, if that is this one.
    pub(super) fn find_revived(self) -> Option<Ref<K>> {
        let slot = table::slot(self.cookie());
        let pin = table::is_revived(self.owner()).then(|| Pin::new(slot))?;
        Some(Ref { object: NonNull::new(slot.object.load(Acquire))?.cast(), _pin: pin })
    }
}

impl CommHandle {
    /// Runs `call` on the communicator, if this is the home thread and the gate is open.
    ///
    /// # Safety
    /// `call` does not unwind, call the program, or call this again.
    #[inline(always)]
    pub unsafe fn briefly<T>(self, call: impl FnOnce(&CommObject) -> Option<T>) -> Option<T> {
        if !crate::gate::is_open_at_home() {
            return None;
        }
        HAZARD.store(self.cookie(), Relaxed);
        compiler_fence(SeqCst);
        let result = match table::slot(self.cookie()).lookup(self) {
            // SAFETY: no communicator is dropped while the hazard pointer names its slot.
            Some(object) => call(unsafe { object.as_ref() }),
            None => None,
        };
        HAZARD.store(0, Release);
        result
    }
}
