//! Telling the job which ranks are stopped, as at a breakpoint, so that their silence is not taken for a loss.
//!
//! A debugger's stop is reported to the debugger alone, so the agent looks in `/proc` now and then.

use std::time::{Duration, Instant};

use tramline_bootstrap::LauncherEvent;

use super::Agent;
use crate::messages::Report;
use crate::processes::is_stopped;
use crate::waiting::has_passed;

/// The time between two looks.
pub fn period(peer_timeout: Duration) -> Duration {
    (peer_timeout / 8).clamp(Duration::from_millis(10), Duration::from_secs(5))
}

impl Agent {
    /// Reports the ranks that have stopped or gone on since the last look, if another is due.
    pub(super) fn report_stops(&mut self) {
        if !has_passed(Some(self.next_look)) {
            return;
        }
        self.next_look = Instant::now() + self.look_period;
        let mut changed = [Vec::new(), Vec::new()];
        for rank in &mut self.ranks {
            let now = rank.is_running && rank.member.is_some_and(is_stopped);
            if std::mem::replace(&mut rank.is_stopped, now) != now {
                changed[usize::from(now)].push(rank.number);
            }
        }
        for (ranks, is_stopped) in
            changed.into_iter().zip([false, true]).filter(|(ranks, _)| !ranks.is_empty())
        {
            self.head.send(&Report::Stopped { ranks, is_stopped });
        }
    }

    pub(super) fn tell_of_stops(&mut self, ranks: Vec<u32>, is_stopped: bool) {
        for rank in &ranks {
            if is_stopped {
                self.stopped.insert(*rank)
            } else {
                self.stopped.remove(rank)
            };
        }
        self.spread(&LauncherEvent::Stopped { ranks, is_stopped });
    }

    /// For a rank that has only now begun to listen.
    pub(super) fn stops_so_far(&self) -> String {
        let news = LauncherEvent::Stopped { ranks: self.stopped.iter().copied().collect(), is_stopped: true };
        if self.stopped.is_empty() { String::new() } else { news.line() }
    }
}
