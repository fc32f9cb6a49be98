//! The agent's event loop: it serves one host's ranks, and tells the head what becomes of them.

mod barrier;
mod exits;
mod failures;
mod fetch;
mod launch;
mod notify;
mod output;
mod pmi;
mod rank;
mod spawn;
mod stalls;
mod state;
mod stdio;
mod stops;
mod subreaper;
mod terminal;

use std::io;
use std::time::Instant;

use mio::Interest;
use tramline_bootstrap::Server;

use crate::connection::Connection;
use crate::failure::Cause;
use crate::launch::Launch;
use crate::messages::{ToAgent, ToHead};
use crate::poller::has_passed;
use crate::tree::{Starter, Subtree};
use state::{Agent, Event, LINGER};

/// The first two messages to an agent or a relay.
pub struct Orders {
    pub subtree: Subtree,
    pub starter: Starter,
    pub launch: Launch,
}

impl Orders {
    /// Gives `None` if the job has ended before they came.
    pub fn receive(head: &mut Connection) -> io::Result<Option<Orders>> {
        let Some(ToAgent::Hosts(subtree, starter)) = head.wait_for_message()? else { return Ok(None) };
        let Some(ToAgent::Launch(launch)) = head.wait_for_message()? else { return Ok(None) };
        Ok(Some(Orders { subtree, starter, launch: *launch }))
    }
}

/// Does what the head asks. A standalone agent has its process to itself.
pub fn serve(mut head: Connection, is_standalone: bool) -> io::Result<()> {
    Orders::receive(&mut head)?.map_or(Ok(()), |orders| obey(head, orders, is_standalone))
}

/// As [`serve`], once the orders have come.
pub fn obey(head: Connection, Orders { subtree, launch, .. }: Orders, is_standalone: bool) -> io::Result<()> {
    let (index, host) = (subtree.first as u32, &subtree.hosts[0]);
    let server =
        Server::new(launch.name.clone(), &launch.mapping).within(launch.universe, launch.parent.clone());
    let mut agent = Agent::new(head, server, &launch, subtree.first, is_standalone)?;
    let broken = |error| Cause::Launcher { status: 1, message: format!("cannot watch its ranks: {error}") };
    if let Err(cause) = agent.start_ranks(&launch, index, host).and_then(|()| agent.run().map_err(broken)) {
        agent.fail(None, cause);
    }
    agent.finish()
}

impl Agent {
    /// Returns when the ranks have ended, or must be killed.
    fn run(&mut self) -> io::Result<()> {
        if let Some(subreaper) = &self.subreaper {
            self.poller.watch(&subreaper.signals, Interest::READABLE, Event::Signal);
        }
        loop {
            while let Some(message) = self.head.receive()? {
                self.on_message(message);
            }
            self.forward_stdin();
            self.forward_outputs();
            self.report_explained();
            self.report_stops();
            if self.running_ranks == 0 {
                if self.open_outputs == 0 {
                    return Ok(());
                }
                self.deadline.get_or_insert_with(|| Instant::now() + LINGER);
            }
            if self.head.is_silent() {
                self.fail(None, Cause::silent_head());
                return Ok(());
            }
            if self.head.is_closed() || has_passed(self.deadline) {
                return Ok(());
            }
            self.flush_head();
            self.head.watch(&mut self.poller, Event::Head);
            self.poller.wake_at(self.deadline, Event::Other);
            self.poller.wake_at(self.next_stop_scan, Event::Other);
            for event in self.poller.wait()? {
                match event {
                    Event::Head => self.head.fill(),
                    Event::Signal => self.on_signals()?,
                    Event::ClientExit(index) => self.check_client_exit(index),
                    Event::Pmi(index) => self.serve_pmi(index),
                    Event::Output(index, stream) => self.on_output(index, stream),
                    Event::Exit(index) => self.check_exit(index)?,
                    Event::DeferredFailure(index) => self.check_deferred_failure(index),
                    Event::Other => {}
                }
            }
        }
    }

    fn on_message(&mut self, message: ToAgent) {
        match message {
            ToAgent::KeyValues(key_values) => self.server.learn(key_values),
            ToAgent::BarrierOut => self.release_barrier(),
            ToAgent::Stdin(bytes) => self.queue_stdin(&bytes),
            ToAgent::OutputAck(len) => self.unacked_output = self.unacked_output.saturating_sub(len),
            ToAgent::Signal(signal) => {
                // A head that stops its ranks stops too, and is not lost.
                self.head.set_timeout(self.head_timeout.filter(|_| signal != libc::SIGSTOP));
                self.signal(signal);
            }
            ToAgent::Lost(rank, cause) => self.notify_of_loss(rank, cause),
            ToAgent::Stopped { ranks, is_stopped } => self.notify_of_stops(ranks, is_stopped),
            ToAgent::Explain => self.ask_to_explain(),
            ToAgent::Describe => self.ask_to_describe(),
            ToAgent::Confirm(number) => self.ask_to_confirm(number),
            ToAgent::Reply { rank, number, reply } => self.pass_reply(rank, number, &reply),
            ToAgent::Terminate { signal, grace } => self.terminate(signal, grace),
            ToAgent::Lookup(lookup) => self.on_lookup(lookup),
            ToAgent::Hosts(..) | ToAgent::For(..) | ToAgent::Launch(_) | ToAgent::Heartbeat => {}
        }
    }

    fn finish(mut self) -> io::Result<()> {
        (0..self.ranks.len()).for_each(|index| self.report_deferred_failure(index));
        self.ranks.iter_mut().for_each(|rank| rank.process.kill());
        self.close_outputs();
        if !self.stdin.is_empty() {
            self.head.send(&ToHead::StdinClosed);
        }
        // Large processes take long to die.
        self.head.flush();
        self.ranks.clear();
        self.subreaper = None;
        self.head.send(&ToHead::Done);
        self.head.drain(&mut self.poller, Event::Head)
    }
}
