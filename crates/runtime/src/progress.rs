//! Making progress, and waiting for it.

use std::pin::pin;
use std::sync::PoisonError;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use tramline_engine::{FAST_PATHS, Guard, Wakeup};

use crate::backoff::{Backoff, Waiting};
use crate::coll::mismatch::AuditTimer;
use crate::diagnosis::About;
use crate::{Engine, Request, Result, Runtime, Status};

/// How often a wait polls before it starts to count time.
const SPINS: u32 = 128;

impl Runtime {
    /// Moves every operation on as far as it can go without waiting. Returns whether anything happened.
    pub fn progress(&self) -> bool {
        if self.advance_with(self.engine(), true) {
            self.0.helper.note_activity();
            return true;
        }
        self.0.helper.note_vain_poll();
        self.note_idle_poll();
        if self.0.waiting != Waiting::Spin {
            self.0.contention.tested_in_vain();
        }
        false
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
        let mut engine = self.engine();
        engine.end_watch();
        self.advance_with(engine, true)
    }

    /// `application` says that this is one of the application's threads, which may run its callbacks.
    #[inline(always)]
    pub(crate) fn advance_with(&self, mut engine: Guard<'_, Engine>, application: bool) -> bool {
        let mut moved = engine.poll();
        moved |= application && engine.note_waiting(false);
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

    /// Polls for a few microseconds, or until `is_done` holds, in the tightest loop that there is.
    #[inline(always)]
    pub(crate) fn spin_until(&self, is_done: impl Fn(&mut Engine) -> bool) {
        if FAST_PATHS
            && self.0.waiting == Waiting::Spin
            && !self.0.tasks.is_ready(true)
            && let Some(mut engine) = self.0.engine.lock_if_owner()
            && !is_done(&mut engine)
        {
            self.0.helper.note_activity();
            engine.note_waiting(false);
            for _ in 0..SPINS {
                if engine.poll() && is_done(&mut engine) || engine.has_woken() {
                    break;
                }
            }
        }
    }

    /// Makes progress until `done` returns true, and does not call it after that.
    ///
    /// The thread may fall asleep, so `done` must depend only on requests, on arrivals, and on shared
    /// memory whose writer notifies this rank. After changing anything else, call [`Runtime::wake_waiters`].
    #[inline]
    pub fn wait_until(&self, done: impl FnMut() -> bool) {
        self.wait_about(&Default::default, done);
    }

    /// As [`Runtime::wait_until`], for a wait that no open request explains. `about` says what it is for.
    #[inline]
    pub(crate) fn wait_about(&self, about: About<'_>, mut done: impl FnMut() -> bool) {
        if !done() {
            self.keep_waiting(about, &mut done, None);
        }
    }

    /// As [`Runtime::wait`], for at most `time`; `None` if the request goes on. It makes progress at least once.
    pub fn wait_for(&self, request: Request, time: Duration) -> Option<Result<Status>> {
        let (deadline, mut result) = (Instant::now().checked_add(time), self.take(request));
        if result.is_none() {
            let mut done = || {
                result = self.take(request);
                result.is_some() || deadline.is_some_and(|deadline| Instant::now() >= deadline)
            };
            self.keep_waiting(&Default::default, &mut done, deadline);
        }
        result
    }

    /// No sleep lasts beyond `deadline`, but only `done` ends the wait.
    fn keep_waiting(&self, about: About<'_>, done: &mut dyn FnMut() -> bool, deadline: Option<Instant>) {
        let (mut backoff, mut stalled) = (Backoff::default(), None);
        let mut audit = AuditTimer::Unset;
        let mut resting = None;
        loop {
            if self.advance() {
                backoff = Backoff::default();
                audit.renew();
                stalled = stalled.filter(|_| !self.0.stalls.note_events(&self.engine()));
                // Those that share this processor can do their part of a long copy only if this rank lets them.
                if self.0.waiting != Waiting::Spin && self.engine().has_helpers() {
                    std::thread::yield_now();
                }
            } else if backoff.is_over(self.0.waiting, &self.0.contention) {
                if deadline.is_none() && stalled.is_none() {
                    stalled = Some(self.0.stalls.begin());
                }
                resting.get_or_insert_with(|| self.0.helper.rest());
                if self.sleep_unless(about, done, deadline, &mut audit) {
                    return;
                }
            }
            if done() {
                return;
            }
        }
    }

    /// Sleeps until there may be news. Returns true, without sleeping, if `done` does.
    #[cold]
    fn sleep_unless(
        &self,
        about: About<'_>,
        done: &mut dyn FnMut() -> bool,
        deadline: Option<Instant>,
        audit: &mut AuditTimer,
    ) -> bool {
        let wakeups = || self.0.wakeups.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = wakeups().pop();
        let Some(wakeup) = spare.or_else(|| Wakeup::new().ok()) else {
            // No descriptor is left, so nothing could end a long sleep.
            std::thread::sleep(Duration::from_micros(200));
            return false;
        };
        let question = self.0.diagnosis.question();
        let sleep = {
            let mut engine = self.engine();
            self.0.stalls.note_events(&engine);
            if engine.note_waiting(true) { None } else { engine.prepare_sleep(&wakeup) }
        };
        let finished = sleep.is_some() && done();
        if let Some(sleep) = sleep.filter(|_| !finished && !self.0.tasks.is_ready(true)) {
            self.0.diagnosis.answer(question, about, deadline.is_some());
            // SAFETY: only `finalize` closes the providers, and no thread may be waiting then.
            unsafe { sleep.until(deadline.into_iter().chain(audit.start()).min()).wait() };
        }
        self.engine().finish_sleep(&wakeup);
        wakeups().push(wakeup);
        if !finished && audit.has_run_out() {
            self.audit();
        }
        finished
    }

    /// Makes every thread in [`Runtime::wait_until`] look at its condition again.
    pub fn wake_waiters(&self) {
        self.engine().wake_sleepers();
    }

    /// A provider may hold frames until the next poll. If this rank died after its part of a collective, they would
    /// fail the others' part in a job that keeps going.
    #[inline(always)]
    pub(crate) fn send_held_frames(&self) {
        if self.0.keeps_going {
            self.advance();
        }
    }

    /// Makes progress until the future, which waits only for this runtime, is ready.
    #[inline(always)]
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let (mut future, mut output) = (pin!(future), Poll::Pending);
        self.wait_until(|| {
            output = future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
            output.is_ready()
        });
        self.send_held_frames();
        let Poll::Ready(output) = output else { unreachable!("the wait ends only when the future is ready") };
        output
    }
}
