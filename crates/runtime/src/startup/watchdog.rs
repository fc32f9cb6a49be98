//! The control thread's part in finding a deadlock: it tells the launcher when this rank has long been blocked.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use tramline_bootstrap::{Job, Stall};
use tramline_settings::OnDeadlock;

use crate::Runtime;

const TICK: Duration = Duration::from_secs(1);
/// A stall is told when it has lasted this many ticks. Ticks are counted, so time for which the process was stopped is not.
const TICKS: u32 = 4;
/// A process that uses this much processor time in a tick has a thread that computes.
const COMPUTING: Duration = Duration::from_millis(100);

/// What the control thread has seen of the rank's stalls.
pub struct Watchdog {
    on_deadlock: OnDeadlock,
    next_tick: Instant,
    stall: Option<u64>,
    /// For how many ticks that stall has lasted.
    ticks: u32,
    processor_time: Duration,
}

fn processor_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

impl Watchdog {
    /// `None` if nobody would act on what it says.
    pub fn new(job: &Job, on_deadlock: OnDeadlock) -> Option<Watchdog> {
        (job.has_own_launcher() && on_deadlock != OnDeadlock::Ignore).then(|| Watchdog {
            on_deadlock,
            next_tick: Instant::now() + TICK,
            stall: None,
            ticks: 0,
            processor_time: Duration::ZERO,
        })
    }

    /// How long until [`Watchdog::tick`] is due.
    pub fn time_left(&self) -> Duration {
        self.next_tick.saturating_duration_since(Instant::now())
    }

    pub fn tick(&mut self, job: &Job, runtime: &Runtime) {
        self.next_tick = Instant::now() + TICK;
        let Some(stall) = runtime.stall() else { return self.restart(job, None) };
        let before = std::mem::replace(&mut self.processor_time, processor_time());
        let is_computing = || self.processor_time - before > COMPUTING && runtime.has_other_callers();
        if self.stall != Some(stall) || is_computing() {
            return self.restart(job, Some(stall));
        }
        self.ticks = self.ticks.saturating_add(1);
        if self.ticks == TICKS {
            job.tell_stall(&Stall::Begun);
        }
    }

    /// Answers the launcher's question with this number, unless the end of the stall has answered it.
    pub fn confirm(&mut self, job: &Job, runtime: &Runtime, question: u32) {
        let stall = self.stall.filter(|_| self.ticks >= TICKS);
        let Some(mut blocked) = stall.and_then(|stall| runtime.confirm_stall(stall)) else {
            return self.restart(job, None);
        };
        if self.on_deadlock == OnDeadlock::Report {
            blocked.objection = Some("TRAMLINE_DEADLOCK is `report`".into());
        } else if runtime.has_other_callers() {
            blocked.objection = Some(format!("another thread of rank {} may still call MPI", runtime.rank()));
        }
        // Reading the program's symbols is no sign of a thread that computes.
        self.processor_time = processor_time();
        job.tell_stall(&Stall::Confirmed(question, blocked));
    }

    fn restart(&mut self, job: &Job, stall: Option<u64>) {
        if self.ticks >= TICKS {
            job.tell_stall(&Stall::Ended);
        }
        (self.stall, self.ticks) = (stall, 0);
    }
}
