//! The table of objects. Looking one up takes no lock; creating and freeing do. An object whose handle is
//! freed stays until its last user is done.
//!
//! A handle that is not predefined is the face's mark, a set bit, 7 bits of generation and 22 of index.
//! The kind shifts the index, so that predefined handles of all kinds find slots of their own in the
//! same way. With that third bit clear, the low 29 bits are a request of the runtime's.

use super::home::{HAZARD, synchronize};
use super::{Handle, Kind};
use crate::abi::MARK;
use crate::comm::CommObject;
use crate::prelude::*;
use std::any::Any;
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicPtr, AtomicU16, AtomicU32, Ordering, fence};

const INDEX_BITS: u32 = 22;
const INDEX_MASK: u32 = (1 << INDEX_BITS) - 1;
const GENERATIONS: u32 = 128;
/// The low bits of a predefined handle are less than this.
const SLOTS_PER_KIND: u32 = 1 << 14;
pub(super) const PREDEFINED_SLOTS: u32 = 16 * SLOTS_PER_KIND;
/// Freed slots wait until there are this many, so a stale handle stays stale for 128 times as many frees.
const RESTING: usize = 1024;
/// Each free of a communicator pays for looking at this many requests.
const REQUESTS_PER_FREE: usize = 256;

/// The place of one object.
pub(super) struct Slot {
    /// Null, or a counted pointer to an `Object`. It outlasts the name until the last user is done.
    pub object: AtomicPtr<Owner>,
    /// The bits of the handle, or zero once that is freed. With the slot's index they also tell the kind.
    pub name: AtomicU32,
    pub home_pins: AtomicU16,
    pub pins: AtomicU16,
}

/// Pages that are never used take no memory.
static SLOTS: [Slot; 1 << INDEX_BITS] = [const {
    Slot {
        object: AtomicPtr::new(null_mut()),
        name: AtomicU32::new(0),
        home_pins: AtomicU16::new(0),
        pins: AtomicU16::new(0),
    }
}; _];

#[inline(always)]
pub(super) fn slot(index: u32) -> &'static Slot {
    &SLOTS[(index & INDEX_MASK) as usize]
}

impl Slot {
    /// Whether a call uses the slot's object. If the name is erased, call [`synchronize`] first.
    fn is_pinned(&self) -> bool {
        self.home_pins.load(Ordering::Acquire) != 0
            || self.pins.load(Ordering::SeqCst) != 0
            || HAZARD.load(Ordering::Acquire) == self.index()
    }

    pub fn index(&self) -> u32 {
        ((std::ptr::from_ref(self).addr() - SLOTS.as_ptr().addr()) / size_of::<Slot>()) as u32
    }

    /// The object, if `handle`, whose slot this is, names it. It stays only if the slot was pinned before.
    #[inline(always)]
    pub fn lookup<K: Kind>(&self, handle: Handle<K>) -> Option<NonNull<Object<K>>> {
        if self.name.load(Ordering::SeqCst) != handle.bits() {
            return None;
        }
        NonNull::new(self.object.load(Ordering::Acquire).cast())
    }
}

/// An object of any kind whose handle is freed.
struct Retired {
    owner: Owner,
    object: Arc<dyn Any + Send + Sync>,
}

/// The free slots, and the freed objects that cannot be dropped yet.
struct Spare {
    unused: u32,
    /// Each slot's index and next generation.
    freed: VecDeque<(u32, u32)>,
    /// By index, the objects that wait for their last pin to go.
    pinned: BTreeMap<u32, Retired>,
    /// By index, the freed communicators. Each also waits for its requests, whose errors go to its handler.
    comms: BTreeMap<u32, Retired>,
    /// How many of those may gather before they are looked at again.
    comms_allowed: usize,
}

static SPARE: Mutex<Spare> = Mutex::new(Spare {
    unused: PREDEFINED_SLOTS,
    freed: VecDeque::new(),
    pinned: BTreeMap::new(),
    comms: BTreeMap::new(),
    comms_allowed: 0,
});

impl Spare {
    /// Empties the slot of an object that has no user. Drop the object outside the lock: that may free others.
    fn recycle(&mut self, index: u32, retired: &Retired) {
        slot(index).object.store(null_mut(), Ordering::Release);
        self.freed.push_back((index, ((retired.owner.0 as u32 >> INDEX_BITS) + 1) % GENERATIONS));
    }

    /// Takes out the freed communicators that no call, request or message uses.
    fn sweep_comms(&mut self) -> Vec<Retired> {
        let is_unused =
            |index, retired: &Retired| !slot(index).is_pinned() && Arc::strong_count(&retired.object) == 1;
        synchronize();
        let unused = self.comms.iter().filter(|&(&index, retired)| is_unused(index, retired));
        let mut unused: BTreeSet<u32> = unused.map(|(&index, _)| index).collect();
        // Whoever had one of these has made its last request by now.
        fence(Ordering::Acquire);
        let walked = runtime().map_or(0, |runtime| runtime.each_cookie(|cookie| _ = unused.remove(&cookie)));
        // A wait pins the communicator before it closes the request.
        unused.retain(|&index| !slot(index).is_pinned());
        let mut dropped = Vec::new();
        for index in unused {
            dropped.extend(self.comms.remove(&index).inspect(|retired| self.recycle(index, retired)));
        }
        self.comms_allowed = 2 * self.comms.len() + walked / REQUESTS_PER_FREE;
        dropped
    }
}

/// Drops the slot's object if its handle is freed and no pin is left.
#[cold]
#[inline(never)]
pub(super) fn collect(slot: &Slot) {
    let (index, mut spare) = (slot.index(), lock(&SPARE));
    if !spare.pinned.contains_key(&index) {
        return;
    }
    synchronize();
    if !slot.is_pinned() {
        let last = spare.pinned.remove(&index).inspect(|retired| spare.recycle(index, retired));
        drop(spare);
        drop(last);
    }
}

thread_local! {
    static REVIVED: Cell<Owner> = const { Cell::new(Owner::NONE) };
}

pub(super) fn is_revived(owner: Owner) -> bool {
    REVIVED.get() == owner
}

/// While this lives, the handle of a freed communicator works on this thread, for its error handler to use.
pub struct Revival {
    before: Owner,
    _object: Option<Arc<dyn Any + Send + Sync>>,
}

impl Revival {
    /// For any other `owner`, no freed handle works.
    pub fn of(owner: Owner) -> Revival {
        let object = owner.handle::<CommObject>().filter(|comm| comm.find().is_none()).and_then(|comm| {
            let spare = lock(&SPARE);
            spare
                .comms
                .get(&comm.cookie())
                .filter(|found| found.owner == owner)
                .map(|found| found.object.clone())
        });
        Revival {
            before: REVIVED.replace(if object.is_some() { owner } else { Owner::NONE }),
            _object: object,
        }
    }
}

impl Drop for Revival {
    fn drop(&mut self) {
        REVIVED.set(self.before);
    }
}

/// A handle of any kind: whose error handler an error goes to.
#[derive(Clone, Copy, PartialEq)]
pub struct Owner(u64);

impl Owner {
    pub const NONE: Owner = Owner(0);

    /// The handle that is in a slot now; see [`Handle::cookie`].
    pub fn from_cookie(cookie: u32) -> Owner {
        let _spare = (cookie >= PREDEFINED_SLOTS).then(|| lock(&SPARE));
        // SAFETY: a slot keeps its object for good or while the lock is held, and that starts with its `Owner`.
        unsafe { slot(cookie).object.load(Ordering::Acquire).as_ref() }.copied().unwrap_or(Owner::NONE)
    }

    /// # Safety
    /// `handle` is null or readable.
    pub unsafe fn behind<K: Kind>(handle: *const Handle<K>) -> Owner {
        // SAFETY: a pointer that is not null leads to a readable handle.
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
            let most = spare.unused - PREDEFINED_SLOTS;
            fail!(MPI_ERR_NO_MEM, "{most} objects have handles, which is the limit; free some")
        };
        let handle =
            Self::from_bits(MARK | 1 << 29 | generation << INDEX_BITS | (index - K::ID * SLOTS_PER_KIND));
        handle.install(value);
        Ok(handle)
    }

    /// Makes this handle name `value` in place of its object, unless it has been freed.
    ///
    /// # Safety
    /// `value` must keep that object alive, since a call that has pinned the slot may be using it.
    pub unsafe fn replace(self, value: K) {
        let _spare = lock(&SPARE);
        if let Some(old) = self.slot().lookup(self) {
            self.install(value);
            // SAFETY: this was the slot's count, and `value` has another.
            unsafe { Arc::decrement_strong_count(old.as_ptr()) };
        }
    }

    /// Makes this handle, which is predefined or new, name `value`.
    pub fn install(self, value: K) {
        let object = Arc::new(Object { name: self.owner(), holders: AtomicU32::new(1), value });
        self.slot().object.store(Arc::into_raw(object).cast_mut().cast(), Ordering::Release);
        self.slot().name.store(self.bits(), Ordering::Release);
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
    fn slot(self) -> &'static Slot {
        slot(self.cookie())
    }

    /// Adds `step` to the number of holders, unless that is zero. Gives the object, and the number before.
    fn count_holders(self, step: i32) -> Result<(Ref<K>, u32)> {
        let object = self.get()?;
        let change = |holders: u32| (holders != 0).then(|| holders.wrapping_add_signed(step));
        match object.holders.fetch_update(Ordering::AcqRel, Ordering::Acquire, change) {
            Ok(before) => Ok((object, before)),
            Err(_) => Err(self.invalid()),
        }
    }

    /// Makes the handle stay valid for one more [`Handle::release`].
    pub fn retain(self) -> Result<Self> {
        self.count_holders((!self.is_predefined()).into()).map(|_| self)
    }

    /// Whether the next [`Handle::release`] ends the handle.
    pub fn is_last(self) -> bool {
        !self.is_predefined() && self.find().is_some_and(|object| object.holders.load(Ordering::Acquire) == 1)
    }

    /// Undoes [`Handle::new`] or [`Handle::retain`].
    pub fn release(self) -> Result<()> {
        if self.is_predefined() {
            return self.get().map(drop);
        }
        if self.count_holders(-1)?.1 != 1 {
            return Ok(());
        }
        let (slot, mut spare) = (self.slot(), lock(&SPARE));
        slot.name.store(0, Ordering::SeqCst);
        // SAFETY: only the last holder gets here, and it takes over the slot's count.
        let object = unsafe { Arc::from_raw(slot.object.load(Ordering::Acquire).cast::<Object<K>>()) };
        let retired = Retired { owner: self.owner(), object };
        if K::ID == CommObject::ID {
            spare.comms.insert(self.cookie(), retired);
            let dropped = (spare.comms.len() > spare.comms_allowed).then(|| spare.sweep_comms());
            drop(spare);
            drop(dropped);
        } else {
            spare.pinned.insert(self.cookie(), retired);
            drop(spare);
            collect(slot);
        }
        Ok(())
    }

    /// Ends a predefined handle. Its object is never dropped, since calls use it without a pin.
    pub fn uninstall(self) {
        // A name that no handle with this slot has.
        self.slot().name.store(!self.bits(), Ordering::Release);
    }
}
