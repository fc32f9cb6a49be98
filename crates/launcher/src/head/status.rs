//! The head's part in `tramline status`: it gathers every rank's answer.

use std::collections::BTreeMap;
use std::time::Instant;

use mio::Interest;
use tramline_bootstrap::status::{ANSWER_TIMEOUT, Activity, Asker, StatusListener};
use tramline_settings::debug;

use super::Event;
use crate::messages::ToAgent;
use crate::poller::{Poller, has_passed};
use crate::tree::Agents;

/// Those who wait to hear what the ranks are doing, and the answers so far.
pub struct Status {
    listener: Option<StatusListener>,
    size: u32,
    askers: Vec<Asker>,
    deadline: Option<Instant>,
    answers: BTreeMap<u32, Activity>,
}

impl Status {
    /// A job runs even if nobody can ask about it.
    pub fn new(size: u32) -> Status {
        let listener = StatusListener::open(std::process::id(), size, None);
        let listener =
            listener.inspect_err(|error| debug!("cannot listen for `tramline status`: {error}")).ok();
        Status { listener, size, askers: Vec::new(), deadline: None, answers: BTreeMap::new() }
    }

    /// Takes new questions, ends the present one if its time is up, and says when to call again.
    pub(super) fn advance(&mut self, agents: &mut Agents, poller: &mut Poller<Event>) {
        if has_passed(self.deadline) {
            self.reply();
        }
        if let Some(listener) = &self.listener
            && let Ok(askers) = listener.accept()
        {
            self.askers.extend(askers);
            poller.watch(listener, Interest::READABLE, Event::Status);
        }
        if self.deadline.is_none() && !self.askers.is_empty() {
            self.deadline = Some(Instant::now() + ANSWER_TIMEOUT);
            agents.broadcast(&ToAgent::Describe);
        }
        poller.wake_at(self.deadline, Event::Status);
    }

    pub fn on_described(&mut self, activity: Activity) {
        if self.deadline.is_some() && activity.rank < self.size {
            self.answers.insert(activity.rank, activity);
            if self.answers.len() == self.size as usize {
                self.reply();
            }
        }
    }

    fn reply(&mut self) {
        let answer = |rank| self.answers.remove(&rank).unwrap_or_else(|| Activity::silent(rank));
        let activities: Vec<_> = (0..self.size).map(answer).collect();
        self.askers.drain(..).for_each(|asker| asker.tell(&activities));
        self.deadline = None;
    }
}
