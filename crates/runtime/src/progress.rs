//! Making progress, and waiting for it.

use std::pin::pin;
use std::sync::PoisonError;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use tramline_engine::{Alarm, Engine, Guard};

use crate::Runtime;

/// How a rank waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waiting {
    /// Each rank has a processor: spin, later yield, and at last sleep.
    Spin,
    /// Ranks outnumber processors: yield, and later sleep.
    Yield,
    /// A quota would punish spinning: yield a little, and soon sleep.
    Sleep,
}

impl Waiting {
    /// How long to wait before yielding, and before sleeping.
    fn patience(self) -> (Duration, Duration) {
        let (spin, stay_awake) = match self {
            Waiting::Spin => (100, 5000),
            Waiting::Yield => (0, 2000),
            Waiting::Sleep => (0, 50),
        };
        (Duration::from_micros(spin), Duration::from_micros(stay_awake))
    }
}

/// How many fruitless polls pass between looks at the clock.
const POLLS_A_LOOK: u32 = 32;

impl Runtime {
    /// Moves every operation on as far as it can go without waiting. Returns whether anything happened.
    pub fn progress(&self) -> bool {
        let moved = self.advance();
        if !moved && self.0.waiting != Waiting::Spin {
            // The caller may be spinning on a test while the rank that it waits for has no processor.
            std::thread::yield_now();
        }
        moved
    }

    /// For a wait that ended without polling, the `count`th of its kind: keeps the helper thread out, and
    /// now and then does its work.
    #[inline(always)]
    pub(crate) fn stay_active(&self, count: u32) {
        self.0.helper.note_activity();
        if count.is_multiple_of(16) {
            self.advance();
        }
    }

    #[inline(always)]
    fn advance(&self) -> bool {
        self.0.helper.note_activity();
        self.advance_with(self.engine(), true)
    }

    /// `application` says that this is one of the application's threads, which may run its callbacks.
    #[inline(always)]
    pub(crate) fn advance_with(&self, mut engine: Guard<'_, Engine>, application: bool) -> bool {
        let mut moved = engine.poll();
        if engine.has_woken() {
            let woken = engine.take_woken();
            drop(engine);
            woken.into_iter().for_each(Waker::wake);
            moved = true;
        } else {
            drop(engine);
        }
        if self.0.tasks.is_ready(application) {
            moved |= self.run_tasks(application);
        }
        moved
    }

    /// Makes progress until `done` returns true, and does not call it after that.
    ///
    /// The thread may fall asleep, so `done` must depend only on requests, on arrivals, and on shared
    /// memory whose writer nudges this rank. After changing anything else, call [`Runtime::wake_waiters`].
    #[inline]
    pub fn wait_until(&self, mut done: impl FnMut() -> bool) {
        if !done() {
            self.keep_waiting(&mut done);
        }
    }

    fn keep_waiting(&self, done: &mut dyn FnMut() -> bool) {
        let (spin, stay_awake) = self.0.waiting.patience();
        let (mut idle, mut since, mut waited) = (0u32, None, Duration::ZERO);
        loop {
            if self.advance() {
                (idle, since, waited) = (0, None, Duration::ZERO);
            } else {
                idle = idle.wrapping_add(1);
                if idle.is_multiple_of(POLLS_A_LOOK) {
                    waited = since.get_or_insert_with(Instant::now).elapsed();
                }
                if waited >= stay_awake {
                    if self.sleep_unless(done) {
                        return;
                    }
                } else if waited >= spin {
                    std::thread::yield_now();
                }
            }
            if done() {
                return;
            }
        }
    }

    /// Sleeps until there may be news. Returns true, without sleeping, if `done` does.
    #[cold]
    fn sleep_unless(&self, done: &mut dyn FnMut() -> bool) -> bool {
        let alarms = || self.0.alarms.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = alarms().pop();
        let Some(alarm) = spare.or_else(|| Alarm::new().ok()) else {
            // No descriptor is left, so nothing could end a long sleep.
            std::thread::sleep(Duration::from_micros(200));
            return false;
        };
        let bed = self.engine().lie_down(&alarm);
        let finished = bed.is_some() && done();
        if let Some(bed) = bed.filter(|_| !finished && !self.0.tasks.is_ready(true)) {
            let _resting = self.0.helper.rest();
            // SAFETY: only `finalize` closes the providers, and no thread may be waiting then.
            unsafe { bed.sleep() };
        }
        self.engine().rise(&alarm);
        alarms().push(alarm);
        finished
    }

    /// Makes every thread in [`Runtime::wait_until`] look at its condition again.
    pub fn wake_waiters(&self) {
        self.engine().stir();
    }

    /// Makes progress until the future, which waits only for this runtime, is ready.
    #[inline]
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let (mut future, mut output) = (pin!(future), Poll::Pending);
        self.wait_until(|| {
            output = future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
            output.is_ready()
        });
        let Poll::Ready(output) = output else { unreachable!("the wait ends only when the future is ready") };
        output
    }
}
