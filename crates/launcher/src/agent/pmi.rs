//! The agent as its ranks' PMI server.

use mio::Interest;
use rustix::process::{PidfdFlags, pidfd_open};
use tramline_bootstrap::{Action, Line, MAX_REQUEST, Reply, Server, Stall, reply_line};

use super::rank::{PmiState, Rank};
use super::state::{Agent, Event};
use crate::failure::Cause;
use crate::messages::ToHead;
use crate::spec::Stream;

impl Agent {
    /// Answers what a rank has asked.
    pub(super) fn serve_pmi(&mut self, index: usize) {
        let rank = &mut self.ranks[index];
        if rank.state != PmiState::Initialized
            && let Some(client) = rank.next_sender()
        {
            rank.client_pid = Some(client.as_raw_pid());
            if client != rank.process.pid() {
                rank.client_pidfd = pidfd_open(client, PidfdFlags::empty()).ok();
            }
            if let Some(pidfd) = &rank.client_pidfd {
                self.poller.watch(pidfd, Interest::READABLE, Event::ClientExit(index));
            }
        }
        rank.requests.fill();
        while let Some(line) = self.ranks[index].requests.line() {
            self.answer(index, Line(line));
        }
        if self.ranks[index].requests.bytes.len() > MAX_REQUEST {
            self.act(index, Action::Refuse("a line with no end".into()));
        }
        self.flush_replies(index);
    }

    /// Answers from what this host knows.
    pub(super) fn answer_now(&mut self, index: usize, request: &Line) {
        self.warn_of_other_mpi(index, request);
        let action = self.server.handle(self.ranks[index].appnum, request);
        self.act(index, action);
    }

    /// Gives a rank the head's answer to its request.
    pub(super) fn pass_reply(&mut self, rank: u32, number: u32, reply: &Reply) {
        if let Some(index) = self.ranks.iter().position(|own| own.number == rank) {
            self.ranks[index].replies.push(reply_line(number, reply).as_bytes());
            self.flush_replies(index);
        }
    }

    /// Tells the user, once for the job, if a request shows that rank 0 has not loaded Tramline.
    fn warn_of_other_mpi(&mut self, index: usize, request: &Line) {
        let is_foreign =
            || request.get("cmd") == Some("put") && request.get("key").and_then(Server::publisher).is_none();
        if self.expects_tramline && self.ranks[index].number == 0 && is_foreign() {
            self.expects_tramline = false;
            let text = "tramline: warning: the job is NOT running on Tramline: another MPI is linked into the program \
                statically or under an unknown name; link it dynamically, or pass --own-mpi\n";
            self.head.send(&ToHead::Output { rank: 0, stream: Stream::Err, bytes: text.into() });
        }
    }

    fn act(&mut self, index: usize, action: Action) {
        let rank = &mut self.ranks[index];
        let cause = match action {
            Action::Reply(reply) => return rank.replies.push(reply.as_bytes()),
            Action::Join(reply) => {
                rank.state = PmiState::Initialized;
                return rank.replies.push(reply.as_bytes());
            }
            Action::Finalize(reply) => {
                rank.state = PmiState::Finalized;
                rank.replies.push(reply.as_bytes());
                return self.on_stall(index, Stall::Ended);
            }
            Action::Barrier => return self.enter_barrier(index),
            Action::Listen => return self.add_listener(index),
            Action::Explained => return rank.owes_explanation = false,
            Action::Stall(stall) => return self.on_stall(index, stall),
            Action::Request(number, request) => {
                return self.head.send(&ToHead::Request { rank: rank.number, number, request });
            }
            Action::Connected(is_connected) => {
                return self.head.send(&ToHead::Connected { rank: rank.number, is_connected });
            }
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
        rank.state = PmiState::Aborted;
        // A rank often aborts because it saw another die, and then that death is the failure to report.
        if !self.has_failed && self.ranks.iter().any(Rank::is_dying) {
            self.defer_failure(index, cause);
        } else {
            self.fail(Some(index), cause);
        }
    }
}
