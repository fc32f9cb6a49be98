//! Reporting failures to the head, at once or after a wait for a better account.

use std::time::{Duration, Instant};

use super::rank::PmiState;
use super::state::{Agent, Event};
use crate::failure::Cause;
use crate::messages::{Severity, ToHead};
use crate::poller::has_passed;

/// How long a failure's report waits for a better one.
const REPORT_DELAY: Duration = Duration::from_millis(200);

impl Agent {
    /// Reports a failure of one rank, or else of the host.
    pub(super) fn fail(&mut self, index: Option<usize>, cause: Cause) {
        self.has_failed = true;
        let rank = index.map(|index| &self.ranks[index]);
        let severity = match rank {
            Some(rank) if rank.is_lost => return,
            Some(rank) if rank.state == PmiState::Finalized => Severity::Harmless,
            Some(rank) if self.keep_going && rank.state == PmiState::Started => Severity::Harmless,
            Some(rank) if self.keep_going && rank.listens => Severity::Recoverable,
            None if self.keep_going => Severity::Recoverable,
            _ => Severity::Fatal,
        };
        self.head.send(&ToHead::Failed { rank: rank.map(|rank| rank.number), cause, severity });
        if let Some(index) = index.filter(|_| severity == Severity::Recoverable) {
            self.mark_lost(index);
            self.forget_stalls(index);
        }
    }

    /// Reports a rank's failure a little later, since a better account of it may come first.
    pub(super) fn defer_failure(&mut self, index: usize, cause: Cause) {
        self.ranks[index].deferred_failure = Some((Instant::now() + REPORT_DELAY, cause));
        self.check_deferred_failure(index);
    }

    pub(super) fn check_deferred_failure(&mut self, index: usize) {
        match self.ranks[index].deferred_failure {
            Some((due, _)) if !has_passed(due) => self.poller.wake_at(due, Event::DeferredFailure(index)),
            _ => self.report_deferred_failure(index),
        }
    }

    pub(super) fn report_deferred_failure(&mut self, index: usize) {
        if let Some((_, cause)) = self.ranks[index].deferred_failure.take() {
            self.fail(Some(index), cause);
        }
    }
}
