//! How a job ends early: which failure counts, which signal the ranks get, and how long the head waits.

use std::time::{Duration, Instant};

use libc::{SIGKILL, SIGTERM};
use tramline_settings::debug;

use crate::failure::{Cause, Failure};
use crate::messages::ToAgent;
use crate::poller::has_passed;
use crate::signals;
use crate::tree::Agents;

/// How long ranks have to end after another has failed, and after a signal or the timeout.
const FAILURE_GRACE: Duration = Duration::from_millis(250);
const SIGNAL_GRACE: Duration = Duration::from_secs(1);
/// How long they have, before that, to say what they wait for.
const DIAGNOSIS_TIMEOUT: Duration = Duration::from_secs(1);
/// How long after that the head waits for a reader that takes none of the last output. It waits less after a
/// signal, when a person may be waiting.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(3);
const SHORT_DRAIN_TIMEOUT: Duration = Duration::from_millis(500);

/// A job's first failure, and the progress of ending the job.
#[derive(Default)]
pub struct Termination {
    pub failure: Option<Failure>,
    /// Whether the ranks have been told to end.
    pub is_begun: bool,
    /// The signal that they were last told to end with, until the head has passed it on to spawned jobs.
    pub last_signal: Option<i32>,
    /// The job's timeout, and when it is up.
    time_limit: Option<(Duration, Instant)>,
    diagnosis: Option<Diagnosis>,
    /// When to stop waiting for the sink, in a job that is ended from outside.
    pub sink_deadline: Option<Instant>,
    /// How far each chunk that the sink takes puts that off.
    sink_timeout: Duration,
}

/// A request to the ranks to say what they wait for. They get `signal` when they have said it.
struct Diagnosis {
    signal: i32,
    pending_hosts: usize,
    deadline: Instant,
}

impl Termination {
    pub fn new(timeout: Option<Duration>) -> Termination {
        let time_limit = timeout.and_then(|limit| Some((limit, Instant::now().checked_add(limit)?)));
        Termination { time_limit, ..Termination::default() }
    }

    /// Whether the ranks have been told to end, or are about to be.
    pub fn is_under_way(&self) -> bool {
        self.is_begun || self.diagnosis.is_some()
    }

    /// Makes this the job's failure, unless it has one.
    pub fn record(&mut self, failure: Failure) {
        self.failure.get_or_insert(failure);
    }

    /// Ends the job for a failure within it.
    pub fn fail(&mut self, agents: &mut Agents, failure: Failure) {
        self.record(failure);
        if !self.is_begun {
            self.terminate(agents, SIGTERM, FAILURE_GRACE);
        }
    }

    /// Ends the job from outside. The second time, the ranks get no grace period.
    pub fn interrupt(&mut self, agents: &mut Agents, cause: Cause, signal: i32) {
        self.record(cause.into());
        self.end_with(agents, signal);
    }

    /// As [`Termination::interrupt`], for a job that may be stuck: the ranks first say what they wait for.
    pub fn diagnose(&mut self, agents: &mut Agents, cause: Cause, signal: i32) {
        if self.is_under_way() {
            return self.interrupt(agents, cause, signal);
        }
        self.record(cause.into());
        let deadline = Instant::now() + DIAGNOSIS_TIMEOUT;
        self.diagnosis = Some(Diagnosis { signal, pending_hosts: agents.connected(), deadline });
        agents.broadcast(&ToAgent::Explain);
    }

    /// One host's ranks have said what they wait for.
    pub fn on_explained(&mut self) {
        if let Some(diagnosis) = &mut self.diagnosis {
            diagnosis.pending_hosts = diagnosis.pending_hosts.saturating_sub(1);
        }
    }

    /// The sink has taken a chunk.
    pub fn on_output(&mut self) {
        self.sink_deadline = self.sink_deadline.map(|time| time.max(Instant::now() + self.sink_timeout));
    }

    /// When [`Termination::advance`] next has work.
    pub fn deadline(&self) -> Option<Instant> {
        let diagnosis = self.diagnosis.as_ref().map(|diagnosis| diagnosis.deadline);
        self.time_limit.map(|(_, time)| time).into_iter().chain(diagnosis).min()
    }

    /// Acts on the job's timeout, and on the end of a diagnosis.
    pub fn advance(&mut self, agents: &mut Agents) {
        if let Some((limit, _)) = self.time_limit.take_if(|(_, time)| has_passed(*time)) {
            self.diagnose(agents, Cause::TimedOut(limit), SIGTERM);
        }
        let is_over =
            |diagnosis: &mut Diagnosis| diagnosis.pending_hosts == 0 || has_passed(diagnosis.deadline);
        if let Some(Diagnosis { signal, .. }) = self.diagnosis.take_if(is_over) {
            self.end_with(agents, signal);
        }
    }

    fn end_with(&mut self, agents: &mut Agents, signal: i32) {
        self.diagnosis = None;
        let (signal, grace) = if self.is_begun { (SIGKILL, Duration::ZERO) } else { (signal, SIGNAL_GRACE) };
        self.terminate(agents, signal, grace);
        let is_timeout = matches!(self.failure, Some(Failure { cause: Cause::TimedOut(_), .. }));
        let timeout = if is_timeout && signal != SIGKILL { DRAIN_TIMEOUT } else { SHORT_DRAIN_TIMEOUT };
        self.sink_timeout = if signal == SIGKILL { Duration::ZERO } else { timeout };
        self.sink_deadline = Some(Instant::now() + grace + timeout);
    }

    fn terminate(&mut self, agents: &mut Agents, signal: i32, grace: Duration) {
        debug!("ending the ranks with {}, and SIGKILL after {grace:?}", signals::name(signal));
        (self.is_begun, self.last_signal) = (true, Some(signal));
        agents.terminate(signal, grace);
    }
}
