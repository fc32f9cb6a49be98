//! The agent's part in finding a deadlock, and in `tramline status`: it speaks to the head for its host's ranks.

use std::collections::{BTreeMap, BTreeSet};

use tramline_bootstrap::status::Activity;
use tramline_bootstrap::{Blocked, LauncherEvent, Stall};

use super::rank::PmiState;
use super::state::Agent;
use crate::messages::ToHead;
use crate::processes::is_stopped;

/// Which of the host's living ranks are stalled, by their index.
#[derive(Default)]
pub struct Stalls {
    stalled: BTreeSet<usize>,
    /// How many ranks have died in a job that goes on.
    lost: usize,
    /// Whether the head has last been told that all are stalled.
    is_told: bool,
    /// The number of the head's question, and the ranks' answers to it so far.
    question: Option<(u32, BTreeMap<usize, Blocked>)>,
}

impl Agent {
    pub(super) fn on_stall(&mut self, index: usize, stall: Stall) {
        let stalls = &mut self.stalls;
        match stall {
            _ if self.ranks[index].is_lost => return,
            Stall::Described(activity) => return self.head.send(&ToHead::Described(activity)),
            Stall::Begun => _ = stalls.stalled.insert(index),
            Stall::Ended => _ = stalls.stalled.remove(&index),
            Stall::Confirmed(number, blocked) => {
                if let Some((_, answers)) = stalls.question.as_mut().filter(|(asked, _)| *asked == number) {
                    answers.insert(index, blocked);
                }
            }
        }
        self.report_stalls();
    }

    /// Leaves a rank that has just been lost out of the count.
    pub(super) fn forget_stalls(&mut self, index: usize) {
        self.stalls.lost += 1;
        self.stalls.stalled.remove(&index);
        self.stalls.question.iter_mut().for_each(|(_, answers)| _ = answers.remove(&index));
        self.report_stalls();
    }

    /// Tells the head if the host has become stalled or ceased to be, and passes on a full set of answers.
    fn report_stalls(&mut self) {
        let (stalls, ranks) = (&mut self.stalls, &self.ranks);
        let living = ranks.len() - stalls.lost;
        let is_stalled = stalls.stalled.len() == living;
        if std::mem::replace(&mut stalls.is_told, is_stalled) != is_stalled {
            stalls.question = None;
            self.head.send(&ToHead::Stalled(is_stalled));
        }
        if let Some((number, answers)) = stalls.question.take_if(|(_, answers)| answers.len() == living) {
            let answers = answers.into_iter().map(|(index, blocked)| (ranks[index].number, blocked));
            self.head.send(&ToHead::Confirmed(number, answers.collect()));
        }
    }

    pub(super) fn ask_to_confirm(&mut self, number: u32) {
        if self.stalls.is_told {
            self.stalls.question = Some((number, BTreeMap::new()));
            self.notify(&LauncherEvent::Confirm(number));
            // A host whose ranks are all lost has its answers already.
            self.report_stalls();
        }
    }

    /// Asks the ranks what they are doing, and answers for those that cannot.
    pub(super) fn ask_to_describe(&mut self) {
        for rank in &self.ranks {
            let summary = match rank.state {
                _ if rank.is_lost || !rank.is_running => "ended",
                _ if is_stopped(rank.client_pid.unwrap_or(rank.process.pid().as_raw_pid())) => {
                    "stopped, as in a debugger"
                }
                _ if rank.takes_events() => continue,
                PmiState::Started => "before MPI_Init",
                PmiState::Initialized => "in MPI_Init",
                PmiState::Finalized => "after MPI_Finalize",
                PmiState::Aborted => "aborting",
            };
            self.head.send(&ToHead::Described(Activity::new(rank.number, summary)));
        }
        self.notify(&LauncherEvent::Describe);
    }
}
