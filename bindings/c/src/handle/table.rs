//! The table of objects. Looking one up takes two loads and no lock; creating and freeing take a lock.
//!
//! A handle that is not predefined is the face's mark, a set bit, 7 bits of generation and 22 of index.
//! The kind shifts the index, so that predefined handles of all kinds find slots of their own in the
//! same way. With that third bit clear, the low 29 bits are a request of the runtime's.

use super::{Handle, Kind};
use crate::abi::MARK;
use crate::prelude::*;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

const INDEX_BITS: u32 = 22;
const INDEX_MASK: u32 = (1 << INDEX_BITS) - 1;
const GENERATIONS: u32 = 128;
/// The low bits of a predefined handle are less than this.
const SLOTS_PER_KIND: u32 = 1 << 14;
/// Freed slots wait until there are this many, so a stale handle stays stale for 128 times as many frees.
const RESTING: usize = 1024;
/// A freed communicator stays in memory for this many more, as another thread may be blocked on it.
const LINGERING: usize = 256;

/// Each is null or a counted pointer to an `Object`. Pages that are never used take no memory.
static SLOTS: [AtomicPtr<Owner>; 1 << INDEX_BITS] = [const { AtomicPtr::new(std::ptr::null_mut()) }; _];
static SPARE: Mutex<Spare> =
    Mutex::new(Spare { unused: 16 * SLOTS_PER_KIND, freed: VecDeque::new(), lingering: VecDeque::new() });

struct Spare {
    unused: u32,
    /// Each slot's index and next generation.
    freed: VecDeque<(u32, u32)>,
    lingering: VecDeque<Arc<dyn Send + Sync>>,
}

/// A handle of any kind: whose error handler an error goes to.
#[derive(Clone, Copy, PartialEq)]
pub struct Owner(u64);

impl Owner {
    pub const NONE: Owner = Owner(0);

    /// The handle that is in a slot now; see [`Handle::cookie`].
    pub fn from_cookie(cookie: u32) -> Owner {
        let slot = SLOTS[(cookie & INDEX_MASK) as usize].load(Ordering::Acquire);
        // SAFETY: a slot's object is alive, and starts with its `Owner`.
        unsafe { slot.as_ref() }.copied().unwrap_or(Owner::NONE)
    }

    /// # Safety
    /// `handle` is null or readable.
    pub unsafe fn behind<K: Kind>(handle: *const Handle<K>) -> Owner {
        // SAFETY: as the caller says.
        unsafe { handle.as_ref() }.map_or(Owner::NONE, |handle| handle.owner())
    }

    pub fn handle<K: Kind>(self) -> Option<Handle<K>> {
        ((self.0 >> 32) as u32 == K::ID).then(|| Handle::from_bits(self.0 as u32))
    }
}

/// A value that has, or had, a handle. It always lives in an `Arc`.
#[repr(C)]
pub struct Object<K> {
    name: Owner,
    /// How many times the handle must be released.
    holders: AtomicU32,
    value: K,
}

impl<K> std::ops::Deref for Object<K> {
    type Target = K;

    #[inline(always)]
    fn deref(&self) -> &K {
        &self.value
    }
}

impl<K: Kind> Object<K> {
    #[inline(always)]
    pub fn handle(&self) -> Handle<K> {
        Handle::from_bits(self.name.0 as u32)
    }

    /// Keeps the object, though not its handle, past a free.
    pub fn share(&self) -> Arc<Self> {
        // SAFETY: every object is made by `Handle::install`, in an `Arc`.
        unsafe {
            Arc::increment_strong_count(self);
            Arc::from_raw(self)
        }
    }
}

impl<K: Kind> Handle<K> {
    pub fn new(value: K) -> Result<Self> {
        let mut spare = lock(&SPARE);
        let (index, generation) = if spare.freed.len() < RESTING && spare.unused <= INDEX_MASK {
            spare.unused += 1;
            (spare.unused - 1, 0)
        } else if let Some(slot) = spare.freed.pop_front() {
            slot
        } else {
            let most = spare.unused - 16 * SLOTS_PER_KIND;
            fail!(MPI_ERR_NO_MEM, "{most} objects have handles, which is the limit; free some")
        };
        let handle =
            Self::from_bits(MARK | 1 << 29 | generation << INDEX_BITS | (index - K::ID * SLOTS_PER_KIND));
        handle.install(value);
        Ok(handle)
    }

    /// Makes this handle, which is predefined or new, name `value`.
    pub fn install(self, value: K) {
        let object = Arc::new(Object { name: self.owner(), holders: AtomicU32::new(1), value });
        self.slot().store(Arc::into_raw(object).cast_mut().cast(), Ordering::Release);
    }

    #[inline(always)]
    pub fn owner(self) -> Owner {
        Owner(u64::from(K::ID) << 32 | u64::from(self.bits()))
    }

    /// The owner in 32 bits, for a request to carry: the index of its slot.
    #[inline(always)]
    pub fn cookie(self) -> u32 {
        self.bits().wrapping_add(K::ID * SLOTS_PER_KIND) & INDEX_MASK
    }

    #[inline(always)]
    fn slot(self) -> &'static AtomicPtr<Owner> {
        &SLOTS[self.cookie() as usize]
    }

    #[inline(always)]
    pub fn find(self) -> Option<&'static Object<K>> {
        let object = self.slot().load(Ordering::Acquire);
        // SAFETY: a slot's object is alive and starts with its `Owner`, which holds its kind. MPI forbids
        // freeing a handle while another thread is passing it to a call.
        unsafe { (*object.as_ref()? == self.owner()).then(|| &*object.cast()) }
    }

    /// Makes the handle stay valid for one more [`Handle::release`].
    pub fn retain(self) -> Result<Self> {
        self.get()?.holders.fetch_add(1, Ordering::Relaxed);
        Ok(self)
    }

    /// Whether the next [`Handle::release`] ends the handle.
    pub fn is_last(self) -> bool {
        !self.is_predefined() && self.find().is_some_and(|object| object.holders.load(Ordering::Acquire) == 1)
    }

    /// Undoes [`Handle::new`] or [`Handle::retain`]. What [`Handle::get`] gave must not be used after it.
    pub fn release(self) -> Result<()> {
        let object = self.get()?;
        if self.is_predefined() || object.holders.fetch_sub(1, Ordering::AcqRel) != 1 {
            return Ok(());
        }
        let mut last: Option<Arc<dyn Send + Sync>> = self.uninstall().map(|object| object as _);
        let mut spare = lock(&SPARE);
        spare.freed.push_back((self.cookie(), ((self.bits() >> INDEX_BITS) + 1) % GENERATIONS));
        if K::CLASS == MPI_ERR_COMM {
            spare.lingering.extend(last.take());
            if spare.lingering.len() > LINGERING {
                last = spare.lingering.pop_front();
            }
        }
        // Dropping an object may release other handles.
        drop(spare);
        drop(last);
        Ok(())
    }

    /// Undoes [`Handle::install`].
    pub fn uninstall(self) -> Option<Arc<Object<K>>> {
        self.find()?;
        let object = self.slot().swap(std::ptr::null_mut(), Ordering::AcqRel);
        // SAFETY: the slot's count is ours now, and `find` checked the kind.
        (!object.is_null()).then(|| unsafe { Arc::from_raw(object.cast()) })
    }
}
