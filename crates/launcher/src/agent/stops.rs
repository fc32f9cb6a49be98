//! Finding the ranks that are stopped, as at a breakpoint, so that their silence is not taken for a loss.
//!
//! A debugger's stop is reported to the debugger alone, so the agent looks in `/proc` now and then.

use std::time::{Duration, Instant};

use super::state::Agent;
use crate::messages::ToHead;
use crate::poller::has_passed;
use crate::processes::is_stopped;

impl Agent {
    /// Reports the ranks that have stopped or gone on since the last scan, if another is due.
    pub(super) fn report_stops(&mut self) {
        if !has_passed(self.next_stop_scan) {
            return;
        }
        let period = (self.peer_timeout / 8).clamp(Duration::from_millis(10), Duration::from_secs(5));
        self.next_stop_scan = Instant::now() + period;
        let mut changed = [Vec::new(), Vec::new()];
        for rank in &mut self.ranks {
            let now = rank.is_running && rank.client_pid.is_some_and(is_stopped);
            if std::mem::replace(&mut rank.is_stopped, now) != now {
                changed[usize::from(now)].push(rank.number);
            }
        }
        for (ranks, is_stopped) in
            changed.into_iter().zip([false, true]).filter(|(ranks, _)| !ranks.is_empty())
        {
            self.head.send(&ToHead::Stopped { ranks, is_stopped });
        }
    }
}
