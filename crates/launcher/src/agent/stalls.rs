//! The agent's part in finding a deadlock: it speaks to the head for all ranks of its host.

use std::collections::{BTreeMap, BTreeSet};

use tramline_bootstrap::{Blocked, LauncherEvent, Stall};

use super::state::Agent;
use crate::messages::ToHead;

/// Which of the host's ranks are stalled, by their index.
#[derive(Default)]
pub struct Stalls {
    stalled: BTreeSet<usize>,
    /// Whether the head has last been told that all are.
    is_told: bool,
    /// The number of the head's question, and the ranks' answers to it so far.
    question: Option<(u32, BTreeMap<usize, Blocked>)>,
}

impl Agent {
    pub(super) fn on_stall(&mut self, index: usize, stall: Stall) {
        let stalls = &mut self.stalls;
        match stall {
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

    /// Tells the head if the host has become stalled or ceased to be, and passes on a full set of answers.
    pub(super) fn report_stalls(&mut self) {
        let (stalls, ranks) = (&mut self.stalls, &self.ranks);
        let living = || (0..ranks.len()).filter(|&index| !ranks[index].is_lost);
        let is_stalled = living().all(|index| stalls.stalled.contains(&index));
        if std::mem::replace(&mut stalls.is_told, is_stalled) != is_stalled {
            stalls.question = None;
            self.head.send(&ToHead::Stalled(is_stalled));
        }
        let is_answered =
            |(_, answers): &mut (u32, BTreeMap<_, _>)| living().all(|index| answers.contains_key(&index));
        if let Some((number, answers)) = stalls.question.take_if(is_answered) {
            let answers = answers.into_iter().map(|(index, blocked)| (ranks[index].number, blocked));
            self.head.send(&ToHead::Confirmed(number, answers.collect()));
        }
    }

    pub(super) fn ask_to_confirm(&mut self, number: u32) {
        if self.stalls.is_told {
            self.stalls.question = Some((number, BTreeMap::new()));
            self.notify(&LauncherEvent::Confirm(number));
        }
    }
}
