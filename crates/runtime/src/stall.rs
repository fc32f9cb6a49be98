//! Whether a rank is blocked: a thread sleeps in a wait that has no deadline, and nothing happens.
//!
//! Only waits that have gone to sleep take part, so messages pay nothing for this.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tramline_bootstrap::Blocked;

use crate::{Engine, Runtime};

/// Which of the program's threads may call the library while one waits in it. Later ones allow more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Callers {
    /// None, by the thread level that the program asked for, unless it has called from a second thread anyway.
    One,
    /// Any that exist. This holds if the program has said nothing.
    Existing,
    /// The program asked for `MPI_THREAD_MULTIPLE`.
    Many,
}

/// The rank's stalled threads, and which others might end their waits.
#[derive(Default)]
pub(crate) struct Stalls {
    threads: AtomicUsize,
    /// How many stalls have ended, and the engine's count of events when a thread last looked.
    ended: AtomicU64,
    events: AtomicU64,
    /// The most that the program has allowed so far.
    callers: Mutex<Option<Callers>>,
}

/// A guard that a thread holds from its first sleep in a wait until something happens.
pub(crate) struct Stalled<'a>(&'a Stalls);

impl Drop for Stalled<'_> {
    fn drop(&mut self) {
        self.0.ended.fetch_add(1, SeqCst);
        self.0.threads.fetch_sub(1, SeqCst);
    }
}

impl Stalls {
    pub fn begin(&self) -> Stalled<'_> {
        self.threads.fetch_add(1, SeqCst);
        Stalled(self)
    }

    /// Returns whether anything has come since the last call.
    pub fn note_events(&self, engine: &Engine) -> bool {
        self.events.swap(engine.events(), SeqCst) != engine.events()
    }

    fn callers(&self) -> MutexGuard<'_, Option<Callers>> {
        self.callers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Runtime {
    /// Says which threads may call. Of several such statements, the one that allows most holds.
    pub fn allow_callers(&self, callers: Callers) {
        let mut allowed = self.0.stalls.callers();
        *allowed = allowed.max(Some(callers));
    }

    /// A number that names the rank's present stall, if it is in one. This does not touch the engine's lock.
    pub(crate) fn stall(&self) -> Option<u64> {
        let stalls = &self.0.stalls;
        let is_waiting = stalls.threads.load(SeqCst) > 0 || self.is_leaving();
        (is_waiting && !self.expects_other_jobs())
            .then(|| stalls.ended.load(SeqCst) + stalls.events.load(SeqCst))
    }

    /// Whether a thread that is not blocked might yet call the library.
    pub(crate) fn has_other_callers(&self) -> bool {
        let stalls = &self.0.stalls;
        // Tramline's own are the helper thread and the control thread.
        let known = stalls.threads.load(SeqCst) + usize::from(self.0.helper.is_running()) + 1;
        let callers = *stalls.callers();
        match callers {
            _ if self.is_leaving() => false,
            Some(Callers::Many) => true,
            Some(Callers::One) if !self.0.engine.is_shared() => false,
            _ => std::fs::read_dir("/proc/self/task").map_or(true, |tasks| tasks.count() > known),
        }
    }

    /// The rank's account, if it is still in that stall when each stalled thread has polled once more, and nothing
    /// that it sent is in flight.
    pub(crate) fn confirm_stall(&self, stall: u64) -> Option<Blocked> {
        let stalls = &self.0.stalls;
        let waits = self.ask_waiters();
        let have_all_polled =
            waits.iter().filter(|wait| !wait.has_deadline).count() == stalls.threads.load(SeqCst);
        let is_settled = {
            let mut engine = self.0.engine.visit();
            stalls.note_events(&engine);
            engine.is_settled()
        };
        let goes_on = || self.stall() == Some(stall);
        (have_all_polled && is_settled && goes_on()).then(|| self.account(&waits, true)).filter(|_| goes_on())
    }
}
