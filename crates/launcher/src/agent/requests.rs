//! The agent as its ranks' PMI server.

use std::time::Instant;

use rustix::process::{PidfdFlags, pidfd_open};
use tramline_bootstrap::{Action, Line, Server};

use super::Agent;
use super::ends::HEARING;
use super::rank::{Rank, Stage};
use crate::Cause;
use crate::messages::{Pairs, Report};

const LONGEST_REQUEST: usize = 1 << 20;

impl Agent {
    /// Answers what a rank has asked.
    pub(super) fn answer(&mut self, index: usize) {
        let rank = &mut self.ranks[index];
        if rank.stage != Stage::Joined
            && let Some(asker) = rank.next_asker().filter(|&asker| asker != rank.process.pid())
        {
            rank.wrapped = pidfd_open(asker, PidfdFlags::empty()).ok();
        }
        rank.requests.fill();
        while let Some(line) = self.ranks[index].requests.line() {
            let action = self.server.handle(self.ranks[index].appnum, &Line(line));
            self.act(index, action);
        }
        if self.ranks[index].requests.bytes.len() > LONGEST_REQUEST {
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
            Action::Barrier => return self.arrive(),
            Action::Abort { code, message } => Cause::Aborted { code, message },
            Action::Refuse(what) => {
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

    fn arrive(&mut self) {
        self.arrived += 1;
        if self.arrived == self.ranks.len() {
            self.head.send(&Report::Arrived(self.server.take_fresh()));
        } else if self.arrived == 1 {
            self.head.send(&Report::Waiting);
        }
    }

    pub(super) fn release(&mut self, pairs: Pairs) {
        self.server.learn(pairs);
        self.arrived = 0;
        for rank in &mut self.ranks {
            rank.replies.push(Server::BARRIER_OUT.as_bytes());
            rank.flush_replies();
        }
    }
}
