//! The real lock under loom, which tries every interleaving that the memory model allows.

#[path = "../src/lock/biased.rs"]
mod biased;

/// Loom has no `membarrier`, so both sides of the asymmetric fence are full fences here.
mod sync {
    pub use loom::sync::atomic::{AtomicBool, AtomicUsize};
    use loom::sync::atomic::{Ordering::SeqCst, fence};
    pub use loom::sync::{Mutex, MutexGuard};
    pub use loom::thread::yield_now;

    pub fn this_thread() -> usize {
        loom::thread_local!(static NAME: Box<u8> = Box::new(0));
        NAME.with(|name| std::ptr::from_ref(&**name).addr())
    }

    pub fn enable_heavy_fence() -> bool {
        true
    }

    pub fn light_fence() {
        fence(SeqCst);
    }

    pub fn heavy_fence() {
        fence(SeqCst);
    }
}

use biased::{Guard, Lock, UnlockHook};
use loom::cell::Cell;
use loom::sync::Arc;
use loom::thread;

/// A count that loom checks for data races.
struct Count(Cell<u32>);

impl UnlockHook for Count {
    fn before_unlock(&mut self, _: bool) -> bool {
        self.0.set(self.0.get());
        true
    }
}

fn bump(count: Guard<'_, Count>) {
    count.0.set(count.0.get() + 1);
}

/// The owner enters twice while `other` runs, which says how often it has counted.
fn race(other: fn(&Lock<Count>) -> u32, is_biased_afterwards: bool) {
    loom::model(move || {
        let lock = Arc::new(Lock::new(Count(Cell::new(0))));
        drop(lock.enter());
        assert!(lock.is_biased());
        let shared = lock.clone();
        let thread = thread::spawn(move || other(&shared));
        (0..2).for_each(|_| bump(lock.enter()));
        let others = thread.join().unwrap();
        assert_eq!(lock.enter().0.get(), 2 + others);
        assert_eq!(lock.is_biased(), is_biased_afterwards);
        assert_eq!(lock.is_shared(), !is_biased_afterwards);
    });
}

#[test]
fn the_owner_and_a_second_thread_exclude_each_other() {
    race(|lock| (0..2).map(|_| bump(lock.enter())).count() as u32, false);
}

#[test]
fn the_owner_and_the_helper_exclude_each_other() {
    race(|lock| (0..2).filter_map(|_| lock.borrow().map(bump)).count() as u32, true);
}

#[test]
fn the_owner_and_a_helper_that_stays_exclude_each_other() {
    race(
        |lock| [lock.borrow().map(bump), lock.borrow_again().map(bump)].iter().flatten().count() as u32,
        true,
    );
}

#[test]
fn ending_the_bias_waits_for_an_owner_that_is_inside() {
    let unbias_and_enter = |lock: &Lock<Count>| {
        lock.unbias();
        bump(lock.enter());
        1
    };
    race(unbias_and_enter, false);
}

#[test]
fn a_visitor_waits_for_the_owner_and_leaves_it_the_bias() {
    race(|lock| (0..2).map(|_| bump(lock.visit())).count() as u32, true);
}
