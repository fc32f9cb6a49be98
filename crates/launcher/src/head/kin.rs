//! The head's dealings with the other jobs of its [family](crate::family).

use mio::Interest;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tramline_bootstrap::Request;

use super::{Event, Head};
use crate::failure::{Cause, Failure};
use crate::family::{Asker, Order};
use crate::messages::ToAgent;
use crate::spec::program_of_rank;

impl Head<'_> {
    pub(super) fn on_request(&mut self, host: usize, rank: u32, number: u32, request: Request) {
        // A launcher that has its process to itself is the agent of the spawned ranks on this host.
        if self.signals.is_some() && matches!(request, Request::Spawn { .. }) {
            let limit = getrlimit(Resource::Nofile);
            let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
        }
        let programs = &self.spec.programs;
        let Some(program) = programs.get(program_of_rank(programs)(rank)).cloned() else { return };
        let ancestor = self.child.as_ref().map_or(rank, |child| child.ancestor);
        let (asker, head) =
            (Asker { program, host: self.hosts[host].name.clone(), ancestor }, self.mailbox.address());
        self.family.serve(
            asker,
            request,
            Box::new(move |reply| head.send(Order::Reply { host, rank, number, reply })),
        );
    }

    /// A rank of a spawned job is connected to another job, or no longer. The first time, the job has started up.
    pub(super) fn on_connected(&mut self, rank: u32, is_connected: bool) {
        if is_connected {
            self.disconnected.remove(&rank);
        } else {
            self.disconnected.insert(rank);
        }
        if let Some(respond) =
            self.child.as_mut().filter(|_| rank == 0).and_then(|child| child.respond.take())
        {
            respond(Ok(Vec::new()));
        }
    }

    /// Notes that the job is being ended for this failure.
    pub(super) fn note_fatal(&mut self, failure: &Failure) {
        let is_connected = match failure.rank {
            Some(rank) => !self.disconnected.contains(&rank),
            None => self.disconnected.len() < self.spec.size() as usize,
        };
        if let Some(child) = self.child.as_mut().filter(|_| !self.termination.is_begun) {
            child.failed_connected = is_connected;
            self.family.note_failing(child, self.spec, failure);
        }
    }

    /// Sends the ranks a signal. The first job's head has it sent to the spawned jobs too.
    pub(super) fn signal(&mut self, signal: i32) {
        self.agents.signal(signal);
        if self.child.is_none() {
            self.family.tell_all(&Order::Signal(signal));
        }
    }

    /// Ends the spawned jobs as the first is being ended.
    pub(super) fn pass_on_end(&mut self) {
        if let Some(signal) = self.termination.last_signal.take().filter(|_| self.child.is_none()) {
            self.family.end(signal);
        }
    }

    pub(super) fn on_orders(&mut self) {
        for order in self.mailbox.take() {
            match order {
                Order::Reply { host, rank, number, reply } => {
                    self.agents.send(host, &ToAgent::Reply { rank, number, reply })
                }
                Order::Signal(signal) => self.agents.signal(signal),
                Order::End(signal) => {
                    self.termination.interrupt(self.agents, Cause::Interrupted(signal), signal)
                }
                Order::Failed { failure, is_fatal: true } => self.termination.fail(self.agents, failure),
                Order::Failed { failure, is_fatal: false } => self.termination.record(failure),
                Order::Ended => {}
            }
        }
        self.poller.watch(&self.mailbox, Interest::READABLE, Event::Order);
    }
}
