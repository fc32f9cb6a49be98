//! The agent as its ranks' PMI server.

use std::time::Instant;

use rustix::process::{PidfdFlags, pidfd_open};
use tramline_bootstrap::{Action, Line, Server};

use super::Agent;
use super::ends::HEARING;
use super::rank::{Rank, Stage};
use crate::Cause;
use crate::messages::Report;

const MAX_REQUEST: usize = 1 << 20;

impl Agent {
    /// Answers what a rank has asked.
    pub(super) fn answer(&mut self, index: usize) {
        let rank = &mut self.ranks[index];
        if rank.stage != Stage::Joined
            && let Some(asker) = rank.next_asker()
        {
            rank.member = Some(asker.as_raw_pid());
            if asker != rank.process.pid() {
                rank.wrapped = pidfd_open(asker, PidfdFlags::empty()).ok();
            }
        }
        rank.requests.fill();
        while let Some(line) = self.ranks[index].requests.line() {
            let action = self.server.handle(self.ranks[index].appnum, &Line(line));
            self.act(index, action);
        }
        if self.ranks[index].requests.bytes.len() > MAX_REQUEST {
            self.act(index, Action::Refuse("a line with no end".into()));
        }
        self.ranks[index].flush_replies();
    }

    fn act(&mut self, index: usize, action: Action) {
        let rank = &mut self.ranks[index];
        let cause = match action {
            Action::Reply(reply) => return rank.replies.push(reply.as_bytes()),
            Action::Join(reply) => {
                rank.stage = Stage::Joined;
                return rank.replies.push(reply.as_bytes());
            }
            Action::Finalize(reply) => {
                rank.stage = Stage::Finalized;
                return rank.replies.push(reply.as_bytes());
            }
            Action::Barrier => return self.arrive(index),
            Action::Listen => {
                rank.listens = true;
                let news = self.losses.clone() + &self.stops_so_far();
                return self.ranks[index].replies.push(news.as_bytes());
            }
            Action::Explained => return rank.owes_explanation = false,
            Action::Abort { code, message, alone } => {
                rank.listens &= alone;
                Cause::Aborted { code, message }
            }
            Action::Refuse(what) => {
                rank.listens = false;
                rank.requests.bytes.clear();
                Cause::Launcher {
                    status: 1,
                    message: format!("sent a PMI request that is not supported: {what}"),
                }
            }
        };
        rank.stage = Stage::Aborted;
        // A rank often aborts because it saw another die, and then the death is the news.
        if !self.has_failed && self.ranks.iter().any(Rank::is_dying) {
            self.ranks[index].suspicion = Some((Instant::now() + HEARING, cause));
        } else {
            self.fail(Some(index), cause);
        }
    }

    fn arrive(&mut self, index: usize) {
        if std::mem::replace(&mut self.ranks[index].is_in_barrier, true) || self.ranks[index].is_lost {
            return;
        } else if !self.ranks.iter().enumerate().any(|(other, rank)| other != index && rank.is_in_barrier) {
            self.head.send(&Report::Waiting);
        }
        self.count_arrival();
    }

    fn count_arrival(&mut self) {
        self.arrived += 1;
        if self.arrived == self.ranks.len() {
            self.head.send(&Report::Arrived(self.server.take_fresh()));
        }
    }

    /// No barrier waits for this rank any more.
    pub(super) fn excuse(&mut self, index: usize) {
        self.ranks[index].is_lost = true;
        if !self.ranks[index].is_in_barrier {
            self.count_arrival();
        }
    }

    pub(super) fn release(&mut self) {
        self.arrived = self.ranks.iter().filter(|rank| rank.is_lost).count();
        for rank in &mut self.ranks {
            rank.is_in_barrier = false;
            rank.replies.push(Server::BARRIER_OUT.as_bytes());
            rank.flush_replies();
        }
    }
}
