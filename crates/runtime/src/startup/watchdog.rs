//! The control thread's part in finding a deadlock: it sees when this rank has long been blocked.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use tramline_bootstrap::{Blocked, Job, Stall};
use tramline_settings::OnDeadlock;

use crate::Runtime;

const TICK: Duration = Duration::from_secs(1);
/// A stall is told when it has lasted this many ticks. Ticks are counted, so time for which the process was stopped is not.
const TICKS: u32 = 4;
/// A process that uses this much processor time in a tick has a thread that computes.
const COMPUTING: Duration = Duration::from_millis(100);

/// What the control thread has seen of the rank's stalls. It tells Tramline's launcher, if there is one, when a long
/// one begins and ends.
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
    pub fn new(on_deadlock: OnDeadlock) -> Watchdog {
        let next_tick = Instant::now() + TICK;
        Watchdog { on_deadlock, next_tick, stall: None, ticks: 0, processor_time: Duration::ZERO }
    }

    /// How long until [`Watchdog::tick`] is due, if it ever is.
    pub fn time_left(&self) -> Option<Duration> {
        (self.on_deadlock != OnDeadlock::Ignore)
            .then(|| self.next_tick.saturating_duration_since(Instant::now()))
    }

    /// The rank's stall at the last tick, if that had lasted long.
    pub fn long_stall(&self) -> Option<u64> {
        self.stall.filter(|_| self.ticks >= TICKS)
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

    /// The rank's account, if its long stall goes on and nothing is in flight. Otherwise the stall counts as ended.
    pub fn confirm(&mut self, job: &Job, runtime: &Runtime) -> Option<Blocked> {
        let Some(mut blocked) = self.long_stall().and_then(|stall| runtime.confirm_stall(stall)) else {
            self.restart(job, None);
            return None;
        };
        if self.on_deadlock == OnDeadlock::Report {
            blocked.objection = Some("TRAMLINE_DEADLOCK is `report`".into());
        } else if runtime.has_other_callers() {
            blocked.objection = Some(format!("another thread of rank {} may still call MPI", runtime.rank()));
        }
        // Reading the program's symbols is no sign of a thread that computes.
        self.processor_time = processor_time();
        Some(blocked)
    }

    fn restart(&mut self, job: &Job, stall: Option<u64>) {
        if self.ticks >= TICKS {
            job.tell_stall(&Stall::Ended);
        }
        (self.stall, self.ticks) = (stall, 0);
    }
}
