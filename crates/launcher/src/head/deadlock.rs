//! Finding a deadlock, in the two waves of termination detection (Mattern, "Algorithms for distributed termination
//! detection", 1987).
//!
//! Once every host has said that its ranks are stalled, each rank is asked twice to confirm that nothing has come
//! since, and that all it sent has arrived. After the first wave nothing is in flight, and the second shows that
//! nothing arrived during the first.

use std::collections::{BTreeMap, BTreeSet};

use tramline_bootstrap::{Blocked, Deadlock};

use crate::messages::ToAgent;
use crate::tree::Agents;

/// The head's view of the hosts' stalls.
#[derive(Default)]
pub struct Detector {
    /// How many hosts are not lost, and which of them are stalled.
    hosts: usize,
    stalled: BTreeSet<usize>,
    /// The number of the latest question, and how many hosts have yet to answer it. None have if it is void.
    question: u32,
    pending_hosts: usize,
    is_second_wave: bool,
    answers: BTreeMap<u32, Blocked>,
    has_found: bool,
}

impl Detector {
    pub fn new(hosts: usize) -> Detector {
        Detector { hosts, ..Detector::default() }
    }

    pub fn on_stalled(&mut self, agents: &mut Agents, host: usize, is_stalled: bool) {
        _ = if is_stalled { self.stalled.insert(host) } else { self.stalled.remove(&host) };
        self.restart(agents);
    }

    pub fn lose_host(&mut self, agents: &mut Agents, host: usize) {
        self.hosts -= 1;
        self.on_stalled(agents, host, false);
    }

    /// Voids the question, since something has changed, and begins anew if all hosts are stalled.
    pub fn restart(&mut self, agents: &mut Agents) {
        self.is_second_wave = false;
        self.ask(agents);
    }

    fn ask(&mut self, agents: &mut Agents) {
        self.answers.clear();
        self.pending_hosts = 0;
        if self.stalled.len() == self.hosts && !self.has_found {
            (self.question, self.pending_hosts) = (self.question.wrapping_add(1), self.hosts);
            agents.broadcast(&ToAgent::Confirm(self.question));
        }
    }

    /// Takes one host's answers. It gives a deadlock at most once in a job.
    pub fn on_confirmed(
        &mut self,
        agents: &mut Agents,
        question: u32,
        answers: Vec<(u32, Blocked)>,
    ) -> Option<Deadlock> {
        if question != self.question || self.pending_hosts == 0 {
            return None;
        }
        self.answers.extend(answers);
        self.pending_hosts -= 1;
        // If all ranks are finalizing, they only wait for the launcher.
        if self.pending_hosts > 0 || self.answers.values().all(|rank| rank.is_leaving) {
            return None;
        }
        if !std::mem::replace(&mut self.is_second_wave, true) {
            self.ask(agents);
            return None;
        }
        self.has_found = true;
        Some(Deadlock(std::mem::take(&mut self.answers)))
    }
}
