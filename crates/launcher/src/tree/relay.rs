//! The event loop of a process in the middle of the tree. To its parent it looks like one agent.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use super::{Agents, Barrier, Role};
use crate::agent::Orders;
use crate::connection::{Connection, Frame};
use crate::failure::{Cause, Failure};
use crate::fork::Standalone;
use crate::launch::Launch;
use crate::messages::{MAX_UNACKED_OUTPUT, Severity, ToAgent, ToHead};
use crate::poller::Poller;
use crate::signals;

/// A reason for the relay to wake.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Parent,
    Child(usize),
}

/// The process that passes messages between its parent and the agents of a subtree.
struct Relay {
    parent: Connection,
    parent_timeout: Option<Duration>,
    agents: Agents,
    barrier: Barrier,
    /// The output that waits for the parent to acknowledge earlier bytes: its host, its length and its message.
    outputs: VecDeque<(usize, usize, ToHead)>,
    unacked_output: usize,
    /// How many children have yet to say that their ranks have explained what they wait for.
    explaining: usize,
}

/// Starts the agents of a subtree, this host's among them, and serves them until all are done.
pub fn serve(mut parent: Connection, orders: Orders, standalone: Standalone) -> io::Result<()> {
    let Orders { subtree, starter, launch } = orders;
    // Like an agent, a relay neither stops nor dies with the head's process group.
    let _ = rustix::process::setsid();
    signals::restore_default(&[libc::SIGCHLD]);
    let (mut agents, parent_timeout) = (Agents::new(Role::Relay, starter), launch.head_timeout);
    let (own, for_others) =
        (Launch { head_timeout: None, ..launch.clone() }, ToAgent::Launch(Box::new(launch)));
    let started = agents.start_local(subtree.first, &subtree.hosts[0], own, Some(&standalone));
    let started = started.map_err(Failure::from).and_then(|()| {
        agents.start_others(
            subtree.first + 1,
            &subtree.hosts[1..],
            Frame::new(&for_others),
            Some(&standalone),
        )
    });
    drop((subtree, for_others));
    parent.set_timeout(parent_timeout);
    let (barrier, outputs) = Default::default();
    let mut relay =
        Relay { parent, parent_timeout, agents, barrier, outputs, unacked_output: 0, explaining: 0 };
    let mut poller = Poller::new()?;
    if let Err(Failure { cause, .. }) = started.and_then(|()| relay.run(&mut poller)) {
        relay.parent.send(&ToHead::Failed { rank: None, cause, severity: Severity::Fatal });
    }
    while relay.forward_output() {}
    let Relay { mut parent, agents, .. } = relay;
    parent.flush();
    agents.close();
    parent.send(&ToHead::Done);
    parent.drain(&mut poller, Event::Parent)
}

impl Relay {
    /// Returns when the children are done, or must be ended.
    fn run(&mut self, poller: &mut Poller<Event>) -> Result<(), Failure> {
        loop {
            while let Some(message) = self.parent.receive()? {
                self.on_parent_message(message);
            }
            for (host, message) in self.agents.take_messages() {
                self.on_child_message(host, message);
            }
            if let Some(published) = self.barrier.complete(self.agents.count()) {
                self.parent.send(&ToHead::BarrierIn(published));
            }
            while self.unacked_output < MAX_UNACKED_OUTPUT && self.forward_output() {}
            // The head of a job that is ending may never acknowledge the rest.
            let has_output = !self.outputs.is_empty() && !self.agents.is_terminating();
            if self.parent.is_closed() || !(self.agents.is_running() || has_output) {
                return Ok(());
            }
            if self.parent.is_silent() {
                return Err(Cause::silent_head().into());
            }
            if self.parent.is_heartbeat_due() {
                self.parent.send(&ToHead::Heartbeat);
            }
            self.parent.flush();
            self.parent.watch(poller, Event::Parent);
            self.agents.flush(|child, connection| connection.watch(poller, Event::Child(child)));
            for event in poller.wait()? {
                match event {
                    Event::Parent => self.parent.fill(),
                    Event::Child(child) => self.agents.receive(child),
                }
            }
        }
    }

    fn on_parent_message(&mut self, message: ToAgent) {
        match message {
            ToAgent::For(host, message) => self.agents.send(host, &message),
            ToAgent::Lookup(lookup) => self.agents.route(lookup),
            ToAgent::OutputAck(len) => self.unacked_output = self.unacked_output.saturating_sub(len),
            ToAgent::Signal(signal) => {
                self.parent.set_timeout(self.parent_timeout.filter(|_| signal != libc::SIGSTOP));
                self.agents.signal(signal);
            }
            ToAgent::Terminate { signal, grace } => self.agents.terminate(signal, grace),
            ToAgent::Explain => {
                self.explaining = self.agents.connected();
                self.agents.broadcast(&message);
            }
            ToAgent::Heartbeat => {}
            _ => self.agents.broadcast(&message),
        }
    }

    fn on_child_message(&mut self, host: usize, message: ToHead) {
        match message {
            ToHead::BarrierBegun if std::mem::replace(&mut self.barrier.is_begun, true) => {}
            ToHead::BarrierIn(published) => self.barrier.arrive(published),
            ToHead::Output { ref bytes, .. } => self.outputs.push_back((host, bytes.len(), message)),
            ToHead::Explained => {
                self.explaining = self.explaining.saturating_sub(1);
                if self.explaining == 0 {
                    self.parent.send(&message);
                }
            }
            ToHead::Lookup(_) | ToHead::Unstarted(_) => self.parent.send(&message),
            ToHead::Done => {}
            _ => self.parent.send(&ToHead::From(host, Box::new(message))),
        }
    }

    /// Passes on the oldest output, if there is any.
    fn forward_output(&mut self) -> bool {
        let Some((host, len, message)) = self.outputs.pop_front() else { return false };
        self.parent.send(&ToHead::From(host, Box::new(message)));
        self.unacked_output += len;
        self.agents.acknowledge(host, len);
        true
    }
}
