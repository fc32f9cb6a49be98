//! Whether a rank is blocked: a thread sleeps in a wait that has no deadline, and nothing happens.
//!
//! Only waits that have gone to sleep take part, so messages pay nothing for this.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tramline_bootstrap::Blocked;
use tramline_engine::Wakeup;

use crate::call_site::call_site;
use crate::diagnosis::{About, LEAVING, waits_in};
use crate::{Engine, Runtime};

/// A rank that cannot answer within this has something in flight, or is busy elsewhere, as in a signal's handler.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(1);
const ANSWER_POLL: Duration = Duration::from_millis(10);

/// Which of the program's threads may call the library while one waits in it. Later ones allow more.
#[derive(Clone, Copy)]
pub enum Callers {
    /// None, by the thread level that the program asked for, unless it has called from a second thread anyway.
    One = 1,
    /// Any that exist. This holds if the program has said nothing.
    Existing,
    /// The program asked for `MPI_THREAD_MULTIPLE`.
    Many,
}

/// The rank's stalled threads, and the question to them whether they still are.
#[derive(Default)]
pub(crate) struct Stalls {
    threads: AtomicUsize,
    /// How many stalls have ended, and the engine's count of events when a thread last looked.
    ended: AtomicU64,
    events: AtomicU64,
    /// The highest [`Callers`] so far.
    callers: AtomicU8,
    is_asked: AtomicBool,
    /// Wakes the thread that fell asleep last.
    sleeper: Mutex<Option<Wakeup>>,
    answer: Mutex<Option<Blocked>>,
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

    fn sleeper(&self) -> MutexGuard<'_, Option<Wakeup>> {
        self.sleeper.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn answer(&self) -> MutexGuard<'_, Option<Blocked>> {
        self.answer.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Runtime {
    /// Says which threads may call. Of several such statements, the one that allows most holds.
    pub fn allow_callers(&self, callers: Callers) {
        self.0.stalls.callers.fetch_max(callers as u8, SeqCst);
    }

    fn is_leaving(&self) -> bool {
        self.0.diagnosis.is_leaving.load(SeqCst)
    }

    /// A number that names the rank's present stall, if it is in one. This does not touch the engine's lock.
    pub(crate) fn stall(&self) -> Option<u64> {
        let stalls = &self.0.stalls;
        ((stalls.threads.load(SeqCst) > 0 || self.is_leaving()) && !self.expects_other_jobs())
            .then(|| stalls.ended.load(SeqCst) + stalls.events.load(SeqCst))
    }

    /// Whether a thread that is not blocked might yet call the library.
    pub(crate) fn has_other_callers(&self) -> bool {
        let stalls = &self.0.stalls;
        let callers = stalls.callers.load(SeqCst);
        // Tramline's own are the helper thread and the control thread.
        let known = stalls.threads.load(SeqCst) + usize::from(self.0.helper.is_running()) + 1;
        let has_threads = || std::fs::read_dir("/proc/self/task").map_or(true, |tasks| tasks.count() > known);
        let keeps_to_one = callers == Callers::One as u8 && self.0.engine.is_biased();
        !self.is_leaving() && (callers == Callers::Many as u8 || !keeps_to_one && has_threads())
    }

    /// The rank's account, if it is still in that stall and nothing that it sent is in flight. The stalled thread
    /// polls once more, and writes the account itself: only it has its stack, and the engine's lock stays biased.
    pub(crate) fn confirm_stall(&self, stall: u64) -> Option<Blocked> {
        let (stalls, began) = (&self.0.stalls, Instant::now());
        let goes_on = || self.stall() == Some(stall);
        *stalls.answer() = None;
        stalls.is_asked.store(true, SeqCst);
        while goes_on() && stalls.answer().is_none() {
            // Once a thread has taken the question, it may need long to read the program's symbols.
            if began.elapsed() > ANSWER_TIMEOUT && stalls.is_asked.swap(false, SeqCst) {
                break;
            } else if self.is_leaving() {
                self.answer(|| Blocked {
                    lines: vec![LEAVING.into()],
                    is_leaving: true,
                    ..Blocked::default()
                });
            } else {
                stalls.sleeper().iter().for_each(Wakeup::signal);
            }
            std::thread::sleep(ANSWER_POLL);
        }
        stalls.is_asked.store(false, SeqCst);
        stalls.answer().take().filter(|_| goes_on())
    }

    /// A stalled thread's part of [`Runtime::confirm_stall`], just before it sleeps on `wakeup`.
    pub(crate) fn answer_if_asked(&self, about: About<'_>, wakeup: &Wakeup) {
        *self.0.stalls.sleeper() = Some(wakeup.clone());
        self.answer(|| {
            let (what, rank) = about();
            let site = call_site().map(|site| format!(", called from {site}")).unwrap_or_default();
            Blocked {
                lines: vec![waits_in(&what) + &site],
                awaited: Vec::from_iter(rank),
                ..Blocked::default()
            }
        });
    }

    /// If the question is open and nothing is in flight, answers with `wait` and the open operations.
    fn answer(&self, wait: impl FnOnce() -> Blocked) {
        let stalls = &self.0.stalls;
        let is_settled = || {
            let mut engine = self.engine();
            !stalls.note_events(&engine) && engine.is_settled()
        };
        if stalls.is_asked.load(SeqCst) && is_settled() && stalls.is_asked.swap(false, SeqCst) {
            let (mut blocked, operations) = (wait(), self.list_operations());
            blocked.lines.extend(operations.lines);
            blocked.awaited.extend(operations.awaited);
            *stalls.answer() = Some(blocked);
        }
    }
}
