//! How ranks end, and which account of it the head gets.

use std::io;
use std::time::{Duration, Instant};

use super::rank::Stage;
use super::{Agent, LINGER};
use crate::messages::{Need, Order, Report};
use crate::waiting::has_passed;
use crate::{Cause, signals};

/// How long a failure's report waits for a better one.
pub const HEARING: Duration = Duration::from_millis(200);

impl Agent {
    /// Reports a failure of one rank, or else of the host.
    pub(super) fn fail(&mut self, index: Option<usize>, cause: Cause) {
        self.has_failed = true;
        let rank = index.map(|index| &self.ranks[index]);
        let need = match rank {
            Some(rank) if rank.is_lost => return,
            Some(rank) if rank.stage == Stage::Finalized => Need::None,
            Some(rank) if self.keep_going && rank.stage == Stage::Started => Need::None,
            Some(rank) if self.keep_going && rank.listens => Need::Missed,
            _ => Need::Vital,
        };
        self.head.send(&Report::Failed { rank: rank.map(|rank| rank.number), cause, need });
        if let Some(index) = index.filter(|_| need == Need::Missed) {
            self.excuse(index);
        }
    }

    pub(super) fn take_signals(&mut self) -> io::Result<()> {
        while let Some(signal) = self.keeper.as_ref().and_then(|keeper| keeper.signals.next()) {
            if signal != libc::SIGCHLD {
                let message = format!("had its agent ended by {}", signals::name(signal));
                self.fail(None, Cause::Launcher { status: 128 | signal as u8, message });
                self.obey(Order::Stop { signal, grace: LINGER });
            }
        }
        self.note_ends()?;
        if let Some(keeper) = self.keeper.as_ref().filter(|_| self.ranks.iter().any(|rank| rank.is_running)) {
            keeper.reap_orphans(|pid| self.ranks.iter().any(|rank| rank.process.pid() == pid));
        }
        Ok(())
    }

    pub(super) fn note_ends(&mut self) -> io::Result<()> {
        for index in 0..self.ranks.len() {
            if self.ranks[index].is_running
                && let Some(fate) = self.ranks[index].process.fate()?
            {
                (self.ranks[index].is_running, self.ranks[index].end) = (false, None);
                // Its last words may be an abort.
                self.answer(index);
                self.ranks[index].wrapped = None;
                match (fate, self.ranks[index].stage) {
                    (_, Stage::Aborted) => {}
                    (Cause::Exited(0), Stage::Joined) => self.fail(Some(index), Cause::Unfinalized),
                    (Cause::Exited(0), _) => self.head.send(&Report::Ended(self.ranks[index].number)),
                    (fate, _) => self.fail(Some(index), fate),
                }
            }
        }
        Ok(())
    }

    /// The program under a rank's wrapper has ended. Only the wrapper knows how, and it may soon tell.
    pub(super) fn note_wrapped_end(&mut self, index: usize) {
        let was_joined =
            self.ranks[index].wrapped.take().is_some() && self.ranks[index].stage == Stage::Joined;
        self.answer(index);
        let rank = &mut self.ranks[index];
        if was_joined && rank.stage == Stage::Joined {
            rank.suspicion = Some((Instant::now() + HEARING, Cause::Unfinalized));
        }
    }

    /// Reports the failures that have waited long enough, or `all`.
    pub(super) fn report_suspicions(&mut self, all: bool) {
        for index in 0..self.ranks.len() {
            if let Some((_, cause)) =
                self.ranks[index].suspicion.take_if(|(due, _)| all || has_passed(Some(*due)))
            {
                self.fail(Some(index), cause);
            }
        }
    }
}
