use super::*;
use std::hint::black_box;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

struct Count(u64);

impl UnlockHook for Count {
    fn before_unlock(&mut self, _: bool) -> bool {
        true
    }
}

fn bump(mut count: Guard<'_, Count>) {
    count.0 = black_box(black_box(count.0) + 1);
}

#[test]
fn no_update_is_lost_between_the_owner_and_the_helper() {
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

#[test]
fn a_thread_that_is_inside_gets_no_second_guard() {
    let lock = Lock::new(Count(0));
    // The first entry takes the mutex, and the second goes by the bias.
    for _ in 0..2 {
        let _guard = lock.enter();
        assert!(lock.lock_if_owner().is_none());
    }
    assert!(lock.lock_if_owner().is_some());
}

#[test]
#[should_panic(expected = "take it again")]
fn an_owner_that_enters_twice_panics() {
    let lock = Lock::new(Count(0));
    drop(lock.enter());
    let _both = (lock.enter(), lock.enter());
}

#[test]
fn the_helper_leaves_the_lock_to_an_owner_that_is_back() {
    let lock = Lock::new(Count(0));
    let as_helper = |step: &(dyn Fn() -> bool + Sync)| std::thread::scope(|scope| scope.spawn(step).join());
    drop(lock.enter());
    assert!(as_helper(&|| lock.borrow().is_some()).unwrap());
    assert!(as_helper(&|| lock.borrow_again().is_some()).unwrap());
    drop(lock.enter());
    assert!(as_helper(&|| lock.borrow_again().is_none()).unwrap());
    assert!(lock.is_biased());
}
