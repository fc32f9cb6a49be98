//! A biased lock, with asymmetric fences.
//!
//! The first application thread to use the lock becomes its owner, and enters by plain stores. Any other thread takes
//! a mutex and revokes the bias. After the helper thread has done so, the owner takes the bias back; after a second
//! application thread has, the lock stays an ordinary one.
//!
//! At most one [`Guard`] exists at a time, because:
//!
//! - `bias` changes only under the mutex, and is zero for as long as a guard holds the mutex.
//! - Only the owner writes `inside`. It sets that, fences, and then reads `bias`. A thread that revokes clears `bias`,
//!   fences, and then reads `inside`. So at least one of the two sees the other.
//! - The owner does not enter while `inside` is set, and the mutex is not reentrant.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::PoisonError;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::sync::{
    AtomicBool, AtomicUsize, Mutex, MutexGuard, enable_heavy_fence, heavy_fence, light_fence, this_thread,
    yield_now,
};

/// A value under a [`Lock`] that wants to know when other threads may be waiting on it.
pub trait UnlockHook {
    /// A thread that held the mutex is leaving. If it `is_owner` and this returns true, it takes the bias back, and comes and
    /// goes without this call from now on.
    fn before_unlock(&mut self, is_owner: bool) -> bool;
}

/// The thread that the lock favours.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    NotYet,
    Thread(usize),
    Never,
}

/// A mutex that costs one thread next to nothing. It is not reentrant.
pub struct Lock<T> {
    /// The thread that may enter without the mutex, or zero.
    bias: AtomicUsize,
    /// Whether that thread has entered so.
    inside: AtomicBool,
    /// The thread that calls [`Lock::borrow`].
    helper: AtomicUsize,
    owner: Mutex<Owner>,
    value: UnsafeCell<T>,
}

// SAFETY: only a guard reaches the value, and one exists at a time, as with a mutex.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T: UnlockHook> Lock<T> {
    /// Make the lock before starting threads, since that is slow afterwards.
    pub fn new(value: T) -> Self {
        Lock {
            bias: AtomicUsize::new(0),
            inside: AtomicBool::new(false),
            helper: AtomicUsize::new(0),
            owner: Mutex::new(if enable_heavy_fence() { Owner::NotYet } else { Owner::Never }),
            value: UnsafeCell::new(value),
        }
    }

    /// Waits until this thread is the one inside. If it is inside already, this panics or never returns.
    #[inline(always)]
    pub fn enter(&self) -> Guard<'_, T> {
        match self.lock_if_owner() {
            Some(guard) => guard,
            None => Guard::new(self, Some(self.lock_slowly(this_thread()))),
        }
    }

    /// Enters, if the lock is biased to this thread and that is not inside already.
    #[inline(always)]
    pub fn lock_if_owner(&self) -> Option<Guard<'_, T>> {
        let me = this_thread();
        if self.bias.load(Relaxed) == me && !self.inside.load(Relaxed) {
            self.inside.store(true, Relaxed);
            light_fence();
            if self.bias.load(Acquire) == me {
                return Some(Guard::new(self, None));
            }
            self.inside.store(false, Release);
        }
        None
    }

    #[cold]
    fn lock_slowly(&self, me: usize) -> MutexGuard<'_, Owner> {
        let mut owner = self.revoke();
        while self.inside.load(Acquire) {
            assert!(*owner != Owner::Thread(me), "a thread that holds the lock tried to take it again");
            yield_now();
        }
        // The helper runs tasks, which enter like any other code.
        if me != self.helper.load(Relaxed) && *owner != Owner::Thread(me) {
            *owner = if *owner == Owner::NotYet { Owner::Thread(me) } else { Owner::Never };
        }
        owner
    }

    fn revoke(&self) -> MutexGuard<'_, Owner> {
        let owner = self.owner.lock().unwrap_or_else(PoisonError::into_inner);
        if self.bias.swap(0, SeqCst) != 0 {
            heavy_fence();
        }
        owner
    }

    /// Enters as the helper thread, unless the owner is inside.
    pub fn borrow(&self) -> Option<Guard<'_, T>> {
        // Only a hint, which spares a thread in a long call to its provider the cost of a revocation.
        if self.inside.load(Relaxed) {
            return None;
        }
        let owner = self.revoke();
        self.helper.store(this_thread(), Relaxed);
        (!self.inside.load(Acquire)).then(|| Guard::new(self, Some(owner)))
    }

    /// As [`Lock::borrow`], unless the owner has taken the bias back since then.
    pub fn borrow_again(&self) -> Option<Guard<'_, T>> {
        let owner = self.owner.lock().unwrap_or_else(PoisonError::into_inner);
        (!self.is_biased() && !self.inside.load(Acquire)).then(|| Guard::new(self, Some(owner)))
    }

    /// Enters as a thread that only has a look now and then, so that the owner takes the bias back afterwards.
    pub fn visit(&self) -> Guard<'_, T> {
        let owner = self.revoke();
        while self.inside.load(Acquire) {
            yield_now();
        }
        Guard::new(self, Some(owner))
    }

    /// Whether the lock has become an ordinary one for good.
    pub fn is_shared(&self) -> bool {
        *self.owner.lock().unwrap_or_else(PoisonError::into_inner) == Owner::Never
    }

    /// Whether the owner has the lock to itself.
    #[inline(always)]
    pub fn is_biased(&self) -> bool {
        self.bias.load(Relaxed) != 0
    }

    /// Makes the lock an ordinary one for good, which is cheaper when threads take turns all the time.
    pub fn unbias(&self) {
        *self.revoke() = Owner::Never;
    }
}

/// Access to the value of a [`Lock`], until this is dropped.
pub struct Guard<'a, T: UnlockHook> {
    lock: &'a Lock<T>,
    /// The mutex, unless the owner has entered without it.
    held: Option<MutexGuard<'a, Owner>>,
    /// Threads may share a guard only if they may share the value.
    lent: PhantomData<&'a mut T>,
}

impl<'a, T: UnlockHook> Guard<'a, T> {
    #[inline(always)]
    fn new(lock: &'a Lock<T>, held: Option<MutexGuard<'a, Owner>>) -> Self {
        Guard { lock, held, lent: PhantomData }
    }
}

#[cold]
fn unlock_slowly<T: UnlockHook>(lock: &Lock<T>, held: MutexGuard<'_, Owner>) {
    let is_owner = *held == Owner::Thread(this_thread());
    // SAFETY: the guard is gone, and no other can be made while the mutex is held and the bias is zero.
    if unsafe { &mut *lock.value.get() }.before_unlock(is_owner) && is_owner {
        lock.bias.store(this_thread(), Relaxed);
    }
}

impl<T: UnlockHook> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        match self.held.take() {
            None => self.lock.inside.store(false, Release),
            Some(held) => unlock_slowly(self.lock, held),
        }
    }
}

impl<T: UnlockHook> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this is the only guard, and the reference does not outlive it.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T: UnlockHook> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard, and it is borrowed mutably for as long as the reference.
        unsafe { &mut *self.lock.value.get() }
    }
}
