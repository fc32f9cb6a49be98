//! The head's event loop: it takes the agents' messages, the user's signals and standard input.

mod deadlock;
mod hosts_lost;
mod kin;
mod launch;
mod output;
mod status;
mod stdin;
mod termination;

use std::collections::HashSet;
use std::io;

use libc::{SIGCONT, SIGHUP, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP, SIGTTIN, SIGUSR1, SIGUSR2};
use mio::Interest;
use tramline_bootstrap::{Deadlock, HostMap};
use tramline_settings::debug;

use crate::failure::{Cause, Failure};
use crate::family::{Child, Family, Mailbox, Order, Report};
use crate::fork::Standalone;
use crate::messages::{Severity, ToAgent, ToHead};
use crate::placement::{JobHost, place};
use crate::poller::{Poller, has_passed};
use crate::signals::{self, SignalFd};
use crate::spec::{Sink, Spec, Stream};
use crate::tree::{Agents, Barrier, Role, Starter};
use deadlock::Detector;
use hosts_lost::HostStates;
use output::{OutputChunk, OutputThread};
use status::Status;
use stdin::Readers;
use termination::Termination;

/// The most keys and values in one message.
const MAX_KEY_VALUES: usize = 1024;

/// How long the heads of spawned jobs have to stop their ranks, before this process stops.
const STOP_DELAY: std::time::Duration = std::time::Duration::from_millis(100);

/// A reason for the head to wake. Those of one turn are handled in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Signal,
    OutputAck,
    Order,
    Stdin,
    Agent(usize),
    Status,
    Timer,
}

/// The state of a job whose agents have been started.
struct Head<'a> {
    spec: &'a Spec,
    family: &'a Family,
    mailbox: Mailbox,
    /// Only if the job was spawned.
    child: Option<&'a mut Child>,
    /// The ranks of a spawned job that are connected to no other job.
    disconnected: HashSet<u32>,
    hosts: &'a [JobHost],
    mapping: &'a HostMap,
    host_states: HostStates,
    agents: &'a mut Agents,
    termination: &'a mut Termination,
    poller: Poller<Event>,
    signals: Option<SignalFd>,
    /// The first output starts the thread, which takes the sink.
    sink: Option<Sink>,
    output: Option<OutputThread>,
    readers: Readers,
    barrier: Barrier,
    detector: Detector,
    status: Status,
    /// The first rank that ended well, and its host.
    first_exit: Option<(u32, usize)>,
}

/// Runs a job, and those that it spawns.
pub fn run(spec: &Spec, sink: Sink, standalone: Option<Standalone>) -> Result<(), Failure> {
    let mailbox = Mailbox::new()?;
    let head = mailbox.address();
    let family = Family::new(spec.clone(), sink, move |report| {
        head.send(match report {
            Report::Failed { failure, is_fatal } => Order::Failed { failure, is_fatal },
            Report::Failing(failure) => Order::Failed { failure, is_fatal: false },
            Report::Ended => Order::Ended,
        })
    });
    let ended = lead(spec, &family, mailbox, None, standalone);
    // Jobs are left only if this head has broken down.
    family.end(libc::SIGKILL);
    family.finish();
    ended
}

/// Runs a job that another of its family has spawned.
pub fn run_spawned(spec: &Spec, family: &Family, mailbox: Mailbox, child: &mut Child) -> Result<(), Failure> {
    lead(spec, family, mailbox, Some(child), None)
}

fn lead(
    spec: &Spec,
    family: &Family,
    mailbox: Mailbox,
    child: Option<&mut Child>,
    standalone: Option<Standalone>,
) -> Result<(), Failure> {
    let sink = family.sink(child.as_ref().map(|child| child.ancestor));
    let ((hosts, mapping), is_standalone) = (place(spec)?, standalone.is_some());
    let starter = Starter {
        remote: spec.remote.clone(),
        agent: spec.agent.clone(),
        fan_out: spec.fan_out,
        timeout: spec.peer_timeout,
    };
    let (mut agents, mut termination) = (Agents::new(Role::Head, starter), Termination::new(spec.timeout));
    let started = launch::start_agents(spec, &hosts, &mapping, &mut agents, standalone);
    let result = started.and_then(|signals| {
        let mut head = Head {
            spec,
            family,
            mailbox,
            child,
            disconnected: HashSet::new(),
            hosts: &hosts,
            mapping: &mapping,
            host_states: HostStates::default(),
            agents: &mut agents,
            termination: &mut termination,
            poller: Poller::new()?,
            signals,
            sink: Some(sink),
            output: None,
            readers: Readers::new(spec, &hosts),
            barrier: Barrier::default(),
            detector: Detector::new(hosts.len()),
            status: Status::new(mapping.size()),
            first_exit: None,
        };
        Ok(head.run()?)
    });
    agents.close();
    if is_standalone {
        signals::block_only(&[]);
    }
    termination.failure.map_or(result, Err)
}

impl Head<'_> {
    fn run(&mut self) -> io::Result<()> {
        if let Some(signals) = &self.signals {
            self.poller.watch(signals, Interest::READABLE, Event::Signal);
        }
        self.watch_stdin();
        self.on_orders();
        self.status.advance(self.agents, &mut self.poller);
        loop {
            self.flush();
            self.pass_on_end();
            if !self.agents.is_running() && (self.child.is_some() || !self.family.has_jobs()) {
                // A job tells of its failure just before it ends.
                self.on_orders();
                let is_written = self.output.as_ref().is_none_or(|output| output.pending == 0);
                if is_written || has_passed(self.termination.sink_deadline) {
                    return Ok(());
                }
                self.poller.wake_at(self.termination.sink_deadline, Event::Timer);
            }
            self.poller.wake_at(self.termination.deadline(), Event::Timer);
            for event in self.poller.wait()? {
                match event {
                    Event::Signal => self.on_signals(),
                    Event::OutputAck => self.on_output_acks(),
                    Event::Order => self.on_orders(),
                    Event::Stdin => self.forward_stdin(),
                    Event::Agent(host) => self.on_agent(host)?,
                    Event::Status => self.status.advance(self.agents, &mut self.poller),
                    Event::Timer => {}
                }
            }
            self.termination.advance(self.agents);
        }
    }

    fn flush(&mut self) {
        self.agents.flush(|host, connection| connection.watch(&mut self.poller, Event::Agent(host)));
    }

    fn on_signals(&mut self) {
        while let Some(signal) = self.signals.as_ref().and_then(SignalFd::next) {
            match signal {
                SIGUSR1 | SIGUSR2 => self.signal(signal),
                SIGTSTP => {
                    self.signal(SIGSTOP);
                    self.flush();
                    if self.family.has_jobs() {
                        std::thread::sleep(STOP_DELAY);
                    }
                    signals::send(std::process::id() as i32, SIGSTOP);
                    self.signal(SIGCONT);
                }
                SIGTTIN => {}
                // `timeout` signals both its child and its group, and that is one request.
                SIGTERM | SIGHUP if self.termination.sink_deadline.is_some() => {}
                SIGQUIT => self.termination.diagnose(self.agents, Cause::Interrupted(signal), signal),
                _ => self.termination.interrupt(self.agents, Cause::Interrupted(signal), signal),
            }
        }
    }

    fn write_output(&mut self, chunk: OutputChunk) -> io::Result<()> {
        if let Some(sink) = self.sink.take() {
            self.output = Some(OutputThread::start(sink, self.poller.waker(Event::OutputAck)?)?);
        }
        if let Some(output) = &mut self.output {
            output.write(chunk);
        }
        Ok(())
    }

    fn on_output_acks(&mut self) {
        for (host, len, result) in self.output.as_mut().map(OutputThread::take_acks).unwrap_or_default() {
            self.agents.acknowledge(host, len);
            self.termination.on_output();
            if let Err(error) = result {
                let status =
                    if error.kind() == io::ErrorKind::BrokenPipe { 128 | libc::SIGPIPE as u8 } else { 1 };
                let message = format!("cannot write the job's output: {error}");
                self.termination.fail(self.agents, Failure::launcher(status, message));
            }
        }
    }

    /// Takes what an agent or a relay has sent.
    fn on_agent(&mut self, child: usize) -> io::Result<()> {
        self.agents.receive(child);
        // Acting on a loss may leave further messages.
        while let messages = self.agents.take_messages()
            && !messages.is_empty()
        {
            messages.into_iter().try_for_each(|(host, message)| self.on_message(host, message))?;
        }
        if let Some(published) = self.barrier.complete(self.agents.count()) {
            for some in published.into_key_values().chunks(MAX_KEY_VALUES) {
                self.agents.broadcast(&ToAgent::KeyValues(some.to_vec()));
            }
            self.agents.broadcast(&ToAgent::BarrierOut);
        }
        Ok(())
    }

    fn on_message(&mut self, host: usize, message: ToHead) -> io::Result<()> {
        self.log(host, &message);
        match message {
            _ if !self.host_states.heeds(host, &message) => {}
            ToHead::Listening => _ = self.host_states.dispensable.insert(host),
            ToHead::HostsLost(hosts, cause) => self.lose_hosts(host, hosts, cause)?,
            ToHead::Failed { rank: None, cause, severity: Severity::Recoverable } => {
                self.lose_hosts(host, vec![host], cause)?
            }
            ToHead::BarrierBegun => self.barrier.is_begun = true,
            ToHead::BarrierIn(published) => self.barrier.arrive(published),
            ToHead::Output { rank, stream, bytes } => {
                self.write_output(OutputChunk { host, rank, stream, bytes })?
            }
            ToHead::StdinAck => self.on_stdin_ack(host),
            ToHead::StdinClosed => self.on_stdin_closed(host),
            ToHead::Exited(rank) => self.first_exit = self.first_exit.or(Some((rank, host))),
            ToHead::Failed { rank: Some(rank), cause, severity: Severity::Recoverable } => {
                self.lose_rank(host, rank, cause)?
            }
            ToHead::Failed { rank, cause, severity: Severity::Harmless } => {
                self.first_exit = self.first_exit.or(rank.map(|rank| (rank, host)));
                self.termination.record(self.failure(host, rank, cause));
            }
            ToHead::Failed { rank, cause, .. } => self.fail(host, rank, cause),
            ToHead::Stopped { ranks, is_stopped } => {
                self.agents.broadcast(&ToAgent::Stopped { ranks, is_stopped })
            }
            ToHead::Explained => self.termination.on_explained(),
            ToHead::Stalled(is_stalled) => self.detector.on_stalled(self.agents, host, is_stalled),
            ToHead::Described(activity) => self.status.on_described(activity),
            ToHead::Confirmed(question, answers) => {
                if let Some(deadlock) = self.detector.on_confirmed(self.agents, question, answers) {
                    self.report(host, &deadlock)?;
                }
            }
            ToHead::Request { rank, number, request } => self.on_request(host, rank, number, request),
            ToHead::Connected { rank, is_connected } => self.on_connected(rank, is_connected),
            // The tree has seen to these.
            ToHead::Done
            | ToHead::Heartbeat
            | ToHead::From(..)
            | ToHead::Unstarted(_)
            | ToHead::Lookup(_) => {}
        }
        if let Some((rank, host)) = self.first_exit.filter(|_| self.barrier.is_begun) {
            self.fail(host, Some(rank), Cause::Absent);
        }
        Ok(())
    }

    fn log(&self, host: usize, message: &ToHead) {
        let name = &self.hosts[host].name;
        match message {
            ToHead::BarrierBegun => debug!("a rank on {name} is in the launcher's barrier"),
            ToHead::BarrierIn(_) => {
                debug!("all ranks on {name}, and on hosts that it started, are in the launcher's barrier")
            }
            ToHead::Exited(rank) => debug!("rank {rank} on {name} exited with status 0"),
            ToHead::Failed { rank, cause, .. } => debug!("{}", self.failure(host, *rank, cause.clone())),
            ToHead::Done => debug!("the agent on {name} is done"),
            _ => {}
        }
    }

    fn failure(&self, host: usize, rank: Option<u32>, cause: Cause) -> Failure {
        Failure { rank, host: Some(self.hosts[host].name.clone()), cause }
    }

    fn fail(&mut self, host: usize, rank: Option<u32>, cause: Cause) {
        let failure = self.failure(host, rank, cause);
        self.note_fatal(&failure);
        self.termination.fail(self.agents, failure);
    }

    /// Prints who waits for whom, and ends the job unless it might still go on.
    fn report(&mut self, host: usize, deadlock: &Deadlock) -> io::Result<()> {
        if self.termination.is_under_way() {
            return Ok(());
        }
        for (rank, line) in deadlock.report() {
            let bytes = format!("tramline: {line}\n").into_bytes();
            self.write_output(OutputChunk { host, rank, stream: Stream::Err, bytes })?;
        }
        if deadlock.objection().is_none() {
            self.termination.fail(self.agents, Cause::Deadlock.into());
        }
        Ok(())
    }

    /// Tells the ranks and the user that a rank has died, and the job goes on. Its failure is still the job's.
    fn lose_rank(&mut self, host: usize, rank: u32, cause: Cause) -> io::Result<()> {
        let reason = format!("on {} it {}", self.hosts[host].name, Failure::from(cause.clone()));
        let failure = self.failure(host, Some(rank), cause);
        let bytes = format!("tramline: {failure}; the job goes on without it\n").into_bytes();
        self.termination.record(failure);
        if self.termination.is_begun {
            return Ok(());
        }
        self.agents.broadcast(&ToAgent::Lost(rank, reason));
        self.detector.restart(self.agents);
        self.write_output(OutputChunk { host, rank, stream: Stream::Err, bytes })
    }
}
