//! PMI's barrier among one host's ranks. The head joins the hosts.

use tramline_bootstrap::Server;

use super::state::Agent;
use crate::messages::ToHead;
use crate::tree::Published;

impl Agent {
    pub(super) fn enter_barrier(&mut self, index: usize) {
        if std::mem::replace(&mut self.ranks[index].is_in_barrier, true) || self.ranks[index].is_lost {
            return;
        }
        if !std::mem::replace(&mut self.is_barrier_begun, true) {
            self.head.send(&ToHead::BarrierBegun);
        }
        self.count_arrival();
    }

    /// No barrier waits for this rank any more.
    pub(super) fn mark_lost(&mut self, index: usize) {
        self.ranks[index].is_lost = true;
        if !self.ranks[index].is_in_barrier {
            self.count_arrival();
        }
    }

    fn count_arrival(&mut self) {
        self.arrived += 1;
        if self.arrived == self.ranks.len() {
            let has_others = self.ranks.len() < self.fetches.hosts.size() as usize;
            let fresh = self.server.take_fresh().into_iter().filter(|_| has_others);
            // Every rank reads rank 0's values, and another MPI's keys do not say where to fetch them.
            let (required, optional) =
                fresh.partition(|(key, _)| matches!(Server::publisher(key), None | Some((_, 0))));
            self.head.send(&ToHead::BarrierIn(Published::new(required, optional)));
        }
    }

    pub(super) fn release_barrier(&mut self) {
        self.is_barrier_begun = false;
        self.arrived = self.ranks.iter().filter(|rank| rank.is_lost).count();
        for index in 0..self.ranks.len() {
            self.ranks[index].is_in_barrier = false;
            self.ranks[index].replies.push(Server::BARRIER_OUT.as_bytes());
            self.flush_replies(index);
        }
    }
}
