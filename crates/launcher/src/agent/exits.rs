//! Finding out that ranks have ended, and how.

use std::collections::HashSet;
use std::io;
use std::time::{Duration, Instant};

use mio::Interest;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::rank::PmiState;
use super::state::{Agent, Event, LINGER};
use crate::failure::Cause;
use crate::messages::ToHead;
use crate::poller::has_passed;
use crate::signals;

/// One SIGCHLD can stand for any number of children, so all are asked. So that this is not done for each of very
/// many ranks, such scans are a millisecond apart for every so many ranks.
const RANKS_PER_MILLISECOND: usize = 128;

impl Agent {
    pub(super) fn on_signals(&mut self) -> io::Result<()> {
        while let Some(signal) = self.subreaper.as_ref().and_then(|subreaper| subreaper.signals.next()) {
            if signal != libc::SIGCHLD {
                let message = format!("had its agent ended by {}", signals::name(signal));
                self.fail(None, Cause::Launcher { status: 128 | signal as u8, message });
                self.terminate(signal, LINGER);
            }
        }
        if has_passed(self.next_exit_scan) {
            return self.scan_for_exits();
        }
        self.poller.wake_at(self.next_exit_scan, Event::Signal);
        Ok(())
    }

    fn scan_for_exits(&mut self) -> io::Result<()> {
        (0..self.ranks.len()).try_for_each(|index| self.check_exit(index))?;
        if let Some(subreaper) = self.subreaper.as_ref().filter(|_| self.running_ranks > 0) {
            let ranks: HashSet<_> = self.ranks.iter().map(|rank| rank.process.pid()).collect();
            subreaper.reap_orphans(|pid| ranks.contains(&pid));
        }
        self.next_exit_scan =
            Instant::now() + Duration::from_millis((self.ranks.len() / RANKS_PER_MILLISECOND) as u64);
        Ok(())
    }

    /// Reports a rank's end, if its process has ended since the last call.
    pub(super) fn check_exit(&mut self, index: usize) -> io::Result<()> {
        let rank = &mut self.ranks[index];
        if !rank.is_running {
            return Ok(());
        }
        let Some(cause) = rank.process.exit_cause()? else {
            if let Some(pidfd) = &rank.pidfd {
                self.poller.watch(pidfd, Interest::READABLE, Event::Exit(index));
            }
            return Ok(());
        };
        (rank.is_running, rank.pidfd) = (false, None);
        self.running_ranks -= 1;
        // Its last request may be an abort.
        self.serve_pmi(index);
        self.ranks[index].client_pidfd = None;
        match (cause, self.ranks[index].state) {
            (_, PmiState::Aborted) => {}
            (Cause::Exited(0), PmiState::Initialized) => self.fail(Some(index), Cause::Unfinalized),
            (Cause::Exited(0), _) => self.head.send(&ToHead::Exited(self.ranks[index].number)),
            (cause, _) => self.fail(Some(index), cause),
        }
        Ok(())
    }

    /// Acts if the program under a rank's wrapper has ended. Only the wrapper knows how, and it may soon tell.
    pub(super) fn check_client_exit(&mut self, index: usize) {
        let rank = &mut self.ranks[index];
        let Some(pidfd) = &rank.client_pidfd else { return };
        if poll(&mut [PollFd::new(pidfd, PollFlags::IN)], Some(&Timespec::default())) != Ok(1) {
            return self.poller.watch(pidfd, Interest::READABLE, Event::ClientExit(index));
        }
        rank.client_pidfd = None;
        let was_initialized = rank.state == PmiState::Initialized;
        self.serve_pmi(index);
        if was_initialized && self.ranks[index].state == PmiState::Initialized {
            self.defer_failure(index, Cause::Unfinalized);
        }
    }
}
