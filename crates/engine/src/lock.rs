//! A lock that is biased to one thread.
//!
//! The first application thread to use the lock enters by plain stores. Any other thread takes a mutex
//! and revokes the bias with `membarrier`. After the helper thread has done so, the owner thread takes the
//! bias back; after a second application thread has, the lock stays an ordinary one.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize, compiler_fence};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::thread::{MembarrierCommand, membarrier};

/// A value that wants to know when other threads may be waiting on it.
pub trait UnlockHook {
    /// A thread that held the mutex is leaving. `is_owner` says that it is the owner thread, which
    /// will come and go unannounced from now on.
    fn before_unlock(&mut self, is_owner: bool);
}

/// The thread that the lock favours.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    NotYet,
    Thread(usize),
    Never,
}

/// See the module's description.
pub struct Lock<T> {
    /// The thread that may enter without the mutex, or zero.
    bias: AtomicUsize,
    /// Whether that thread is inside. No other thread writes this.
    inside: AtomicBool,
    /// The thread that borrows the lock.
    helper: AtomicUsize,
    owner: Mutex<Owner>,
    value: UnsafeCell<T>,
}

// SAFETY: the protocol admits one thread at a time, like a mutex.
unsafe impl<T: Send> Sync for Lock<T> {}

/// A number that no other living thread has, without a call into the dynamic loader.
#[inline(always)]
pub fn this_thread() -> usize {
    let pointer: usize;
    // SAFETY: reads the thread pointer, which the platform's ABI keeps there.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, fs:0", out(reg) pointer, options(nostack, pure, nomem, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, pure, nomem, preserves_flags));
    }
    pointer
}

impl<T: UnlockHook> Lock<T> {
    /// Make the lock before starting threads: registering for `membarrier` is slow afterwards.
    pub fn new(value: T) -> Self {
        let can_bias = membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok();
        Lock {
            bias: AtomicUsize::new(0),
            inside: AtomicBool::new(false),
            helper: AtomicUsize::new(0),
            owner: Mutex::new(if can_bias { Owner::NotYet } else { Owner::Never }),
            value: UnsafeCell::new(value),
        }
    }

    /// Waits until this thread is the one inside. The lock is not reentrant.
    #[inline(always)]
    pub fn enter(&self) -> Guard<'_, T> {
        match self.lock_if_owner() {
            Some(guard) => guard,
            None => Guard { lock: self, held: Some(self.lock_slowly(this_thread())) },
        }
    }

    /// Enters, if the lock is biased to this thread.
    #[inline(always)]
    pub fn lock_if_owner(&self) -> Option<Guard<'_, T>> {
        let me = this_thread();
        if self.bias.load(Relaxed) == me {
            self.inside.store(true, Relaxed);
            compiler_fence(SeqCst);
            if self.bias.load(Acquire) == me {
                return Some(Guard { lock: self, held: None });
            }
            self.inside.store(false, Release);
        }
        None
    }

    #[cold]
    fn lock_slowly(&self, me: usize) -> MutexGuard<'_, Owner> {
        let mut owner = self.revoke();
        while self.inside.load(Acquire) {
            std::thread::yield_now();
        }
        if me == self.helper.load(Relaxed) {
            // The helper runs tasks, which enter like any other code.
        } else if *owner == Owner::NotYet || *owner == Owner::Thread(me) {
            *owner = Owner::Thread(me);
            self.bias.store(me, Relaxed);
        } else {
            *owner = Owner::Never;
        }
        owner
    }

    fn revoke(&self) -> MutexGuard<'_, Owner> {
        let owner = self.owner.lock().unwrap_or_else(PoisonError::into_inner);
        if self.bias.swap(0, SeqCst) != 0 {
            // Now the owner thread either sees the zero, or has its `inside` seen here.
            while membarrier(MembarrierCommand::PrivateExpedited).is_err() {
                std::thread::yield_now();
            }
        }
        owner
    }

    /// Enters as the helper thread, unless the owner thread is inside.
    pub fn borrow(&self) -> Option<Guard<'_, T>> {
        // Only a hint, which spares a thread in a long call to its provider the cost of a revocation.
        if self.inside.load(Relaxed) {
            return None;
        }
        let owner = self.revoke();
        self.helper.store(this_thread(), Relaxed);
        (!self.inside.load(Acquire)).then(|| Guard { lock: self, held: Some(owner) })
    }

    /// Whether the owner thread has the lock to itself.
    #[inline(always)]
    pub fn is_biased(&self) -> bool {
        self.bias.load(Relaxed) != 0
    }

    /// Makes the lock an ordinary one for good, which is cheaper when threads take turns all the time.
    pub fn unbias(&self) {
        *self.revoke() = Owner::Never;
    }
}

/// Access to the value.
pub struct Guard<'a, T: UnlockHook> {
    lock: &'a Lock<T>,
    held: Option<MutexGuard<'a, Owner>>,
}

#[cold]
fn unlock_slowly<T: UnlockHook>(lock: &Lock<T>, held: MutexGuard<'_, Owner>) {
    // SAFETY: `held` still excludes every other thread, and the guard is gone.
    unsafe { &mut *lock.value.get() }.before_unlock(lock.is_biased());
    drop(held);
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
        // SAFETY: a guard exists only while its thread is the one inside.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T: UnlockHook> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as for `deref`.
        unsafe { &mut *self.lock.value.get() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::hint::black_box;

    struct Count(u64);

    impl UnlockHook for Count {
        fn before_unlock(&mut self, _: bool) {}
    }

    fn bump(mut count: Guard<'_, Count>) {
        count.0 = black_box(black_box(count.0) + 1);
    }

    #[test]
    fn no_update_is_lost_between_the_home_thread_and_the_helper() {
        let (lock, stop) = (Lock::new(Count(0)), AtomicBool::new(false));
        let mut total = 0;
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::iter::repeat_with(|| lock.borrow()).flatten().take(2000).for_each(|guard| {
                    bump(guard);
                    std::thread::sleep(std::time::Duration::from_micros(1));
                });
                stop.store(true, Relaxed);
            });
            while !stop.load(Relaxed) {
                bump(lock.enter());
                total += 1;
                (0..20).for_each(|_| std::hint::spin_loop());
            }
        });
        assert_eq!(lock.enter().0, total + 2000);
    }

    #[test]
    fn a_second_application_thread_ends_the_bias() {
        let lock = Lock::new(Count(0));
        std::thread::scope(|scope| {
            scope.spawn(|| (0..100_000).for_each(|_| bump(lock.enter())));
            (0..100_000).for_each(|_| bump(lock.enter()));
        });
        assert_eq!(lock.enter().0, 200_000);
        assert!(!lock.is_biased());
    }
}
