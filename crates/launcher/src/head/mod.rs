//! The head: starts an agent on each host, joins their barriers, and decides how the job ends.

mod heartbeat;
mod link;
mod printer;

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::time::{Duration, Instant};

use libc::{SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP, SIGTTIN, SIGUSR1, SIGUSR2};
use rustix::io::Errno;
use tramline_settings::debug;

use crate::channel::CHUNK;
use crate::messages::{Input, Need, Order, Pairs, Plan, Report};
use crate::placement::{Node, place};
use crate::signals::{self, Signals};
use crate::waiting::{Waiting, has_passed};
use crate::{Cause, Failure, Sink, Spec, Stream};
use heartbeat::Heartbeat;
use link::Link;
use printer::{Piece, Printer};

/// How long ranks have to end after another has failed, and after a signal or the timeout.
const AFTER_FAILURE: Duration = Duration::from_millis(250);
const AFTER_SIGNAL: Duration = Duration::from_secs(1);
/// How long they have, before that, to say what they wait for.
const TO_EXPLAIN: Duration = Duration::from_secs(1);
/// How long after that the head waits for a silent host, or for a reader that takes none of the last output.
/// It waits less for a reader after a signal, when a person may be waiting, and for both after a second one.
const LAST_WORDS: Duration = Duration::from_secs(3);
const IN_A_HURRY: Duration = Duration::from_millis(500);
/// The most keys and values in one message.
const MAX_PAIRS: usize = 1024;

/// Stands for the caller's promise that the process has one thread, and no work but this job.
pub struct Alone;

#[derive(Clone, Copy)]
enum Event {
    Signal,
    Printed,
    Input,
    Agent(usize),
}

struct Head<'a> {
    spec: &'a Spec,
    nodes: Vec<Node>,
    /// By node, until its agent is done.
    links: Vec<Option<Link>>,
    /// Agents that are done. Waiting for their processes to go is left until the end.
    done: Vec<Link>,
    signals: Option<Signals>,
    heartbeat: Option<Heartbeat>,
    sink: Option<Sink>,
    /// Started by the first output.
    printer: Option<Printer>,
    /// Whether rank 0 is on another host, and ready for more input.
    wants_input: bool,
    barrier: Barrier,
    /// The first rank that ended well, and its node.
    ended: Option<(u32, usize)>,
    failure: Option<Failure>,
    is_stopping: bool,
    time_limit: Option<Instant>,
    inquiry: Option<Inquiry>,
    /// When to stop waiting for the sink.
    leave_at: Option<Instant>,
    /// How far each piece that the sink takes puts that off.
    reader_patience: Duration,
}

#[derive(Default)]
struct Barrier {
    is_entered: bool,
    full_nodes: usize,
    pairs: Pairs,
}

/// The ranks have been asked what they wait for, and get `signal` when they have said it.
struct Inquiry {
    signal: i32,
    silent_nodes: usize,
    until: Instant,
}

pub fn run(spec: &Spec, sink: Sink, alone: Option<Alone>) -> Result<(), Failure> {
    let (nodes, ranks) = place(spec)?;
    let mut head = Head {
        spec,
        links: nodes.iter().map(|_| None).collect(),
        wants_input: spec.stdin && !nodes[0].is_local,
        nodes,
        done: Vec::new(),
        signals: None,
        heartbeat: None,
        sink: Some(sink),
        printer: None,
        barrier: Barrier::default(),
        ended: None,
        failure: None,
        is_stopping: false,
        time_limit: spec.timeout.and_then(|limit| Instant::now().checked_add(limit)),
        inquiry: None,
        leave_at: None,
        reader_patience: Duration::ZERO,
    };
    let led = head.start(&ranks, alone).and_then(|()| Ok(head.lead()?));
    head.heartbeat = None;
    head.links.into_iter().flatten().for_each(|link| drop(link.close(false)));
    head.done.into_iter().for_each(|link| drop(link.close(true)));
    if head.signals.is_some() {
        signals::block_only(&[]);
    }
    head.failure.map_or(led, Err)
}

impl Head<'_> {
    fn start(&mut self, ranks: &[u32], alone: Option<Alone>) -> Result<(), Failure> {
        // The fork comes first, so that it inherits no other agent's descriptors.
        if let Some(local) = self.nodes.iter().position(|node| node.is_local) {
            self.links[local] = Some(Link::local(alone.as_ref())?);
        }
        if alone.is_some() {
            // With SIGTTIN blocked, a job in the background finds its input ended, and is not stopped.
            let mut caught = vec![SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGTTIN];
            caught.extend(Some(SIGHUP).filter(|&signal| !signals::is_ignored(signal)));
            self.signals = Some(Signals::catch(&caught)?);
        }
        let name = format!("tramline-{:016x}", RandomState::new().hash_one(std::process::id()));
        for (index, node) in self.nodes.iter().enumerate() {
            debug!(
                "host {} has {} ranks",
                node.name,
                ranks.iter().filter(|&&at| at as usize == index).count()
            );
            let mut programs = self.spec.programs.clone();
            let link = match &mut self.links[index] {
                Some(link) => link,
                none => {
                    for program in &mut programs {
                        let directory = program.directory.take().unwrap_or(".".into());
                        program.directory = Some(std::path::absolute(directory)?.into());
                    }
                    none.insert(Link::remote(self.spec, &node.name)?)
                }
            };
            link.channel.send(&Order::Start(Plan {
                name: name.clone(),
                programs,
                nodes: ranks.to_vec(),
                node: index as u32,
                bind: self.spec.bind,
                input: match (self.spec.stdin, node.is_local) {
                    (false, _) => Input::Nothing,
                    (true, true) => Input::Inherited,
                    (true, false) => Input::Carried,
                },
                prompts: self.spec.prompts,
                terminal: self.spec.terminal,
                keep_going: self.spec.keep_going,
                peer_timeout: self.spec.peer_timeout,
                patience: link.channel.patience,
            }));
        }
        if let Some(alone) = alone.filter(|_| self.nodes.iter().any(|node| !node.is_local)) {
            self.heartbeat = Some(Heartbeat::start(&alone, &mut self.links, self.spec.peer_timeout / 4)?);
        }
        Ok(())
    }

    fn lead(&mut self) -> io::Result<()> {
        let stdin = io::stdin();
        loop {
            self.flush();
            let is_running = self.links.iter().any(Option::is_some);
            let is_printing = self.printer.as_ref().is_some_and(|printer| printer.pending > 0);
            if !is_running && (!is_printing || has_passed(self.leave_at)) {
                return Ok(());
            }
            let mut waiting = Waiting::new();
            waiting.until(self.time_limit);
            waiting.until(self.inquiry.as_ref().map(|inquiry| inquiry.until));
            waiting.until(self.leave_at.filter(|_| !is_running));
            waiting.read(self.signals.as_ref().map(|signals| &signals.0), Event::Signal);
            waiting.read(self.printer.as_ref().map(|printer| &printer.bell), Event::Printed);
            waiting.read(self.wants_input.then_some(&stdin), Event::Input);
            for (node, link) in self.links.iter().enumerate() {
                link.iter().for_each(|link| link.channel.watch(&mut waiting, Event::Agent(node)));
            }
            for event in waiting.wait()? {
                match event {
                    Event::Signal => self.take_signals(),
                    Event::Printed => self.take_receipts(),
                    Event::Input => self.carry_input(),
                    Event::Agent(node) => self.hear(node)?,
                }
            }
            self.keep_time();
        }
    }

    fn flush(&mut self) {
        self.links.iter_mut().flatten().for_each(|link| link.channel.flush());
    }

    fn tell(&mut self, node: usize, order: &Order) {
        self.links[node].iter_mut().for_each(|link| link.channel.send(order));
    }

    fn tell_all(&mut self, order: &Order) {
        (0..self.links.len()).for_each(|node| self.tell(node, order));
    }

    fn stop(&mut self, signal: i32, grace: Duration) {
        debug!("ending the ranks with {}, and SIGKILL after {grace:?}", signals::name(signal));
        let last_words = if signal == SIGKILL { IN_A_HURRY } else { LAST_WORDS };
        self.is_stopping = true;
        self.tell_all(&Order::Stop { signal, grace });
        for slot in &mut self.links {
            slot.take_if(|link| link.is_connecting()).map(|link| link.close(false));
            if let Some(Link { channel, .. }) = slot {
                channel.heard = Instant::now();
                channel.patience = channel.patience.map(|_| grace + last_words);
            }
        }
    }

    fn fail(&mut self, failure: Failure) {
        self.failure.get_or_insert(failure);
        if !self.is_stopping {
            self.stop(SIGTERM, AFTER_FAILURE);
        }
    }

    fn blame(&self, node: usize, rank: Option<u32>, cause: Cause) -> Failure {
        Failure { rank, host: Some(self.nodes[node].name.clone()), cause }
    }

    /// Gives up on a host, for the reason given, or else for the way its agent ended.
    fn lose(&mut self, node: usize, why: Option<String>) {
        if let Some(how) = self.links[node].take().map(|link| link.close(false)) {
            self.fail(self.blame(node, None, Cause::Launcher { status: 1, message: why.unwrap_or(how) }));
        }
    }

    /// Ends the job from outside. The second time, the ranks get no grace.
    fn interrupt(&mut self, cause: Cause, signal: i32) {
        self.failure.get_or_insert(cause.into());
        self.end_with(signal);
    }

    /// As [`Head::interrupt`], for a job that may be stuck: the ranks first say what they wait for.
    fn inquire(&mut self, cause: Cause, signal: i32) {
        if self.is_stopping || self.inquiry.is_some() {
            return self.interrupt(cause, signal);
        }
        self.failure.get_or_insert(cause.into());
        let silent_nodes = self.links.iter().flatten().filter(|link| !link.is_connecting()).count();
        self.inquiry = Some(Inquiry { signal, silent_nodes, until: Instant::now() + TO_EXPLAIN });
        self.tell_all(&Order::Explain);
    }

    fn end_with(&mut self, signal: i32) {
        self.inquiry = None;
        let (signal, grace) =
            if self.is_stopping { (SIGKILL, Duration::ZERO) } else { (signal, AFTER_SIGNAL) };
        self.stop(signal, grace);
        let is_timeout = matches!(self.failure, Some(Failure { cause: Cause::TimedOut(_), .. }));
        let patience = if is_timeout && signal != SIGKILL { LAST_WORDS } else { IN_A_HURRY };
        self.reader_patience = if signal == SIGKILL { Duration::ZERO } else { patience };
        self.leave_at = Some(Instant::now() + grace + patience);
    }

    fn keep_time(&mut self) {
        if has_passed(self.time_limit) {
            self.time_limit = None;
            self.inquire(Cause::TimedOut(self.spec.timeout.unwrap_or_default()), SIGTERM);
        }
        let is_over = |inquiry: &mut Inquiry| inquiry.silent_nodes == 0 || has_passed(Some(inquiry.until));
        if let Some(Inquiry { signal, .. }) = self.inquiry.take_if(is_over) {
            self.end_with(signal);
        }
        for node in 0..self.links.len() {
            let Some(link) = &mut self.links[node] else { continue };
            if link.channel.is_silent() {
                // If the head was held up, word may have come meanwhile.
                link.channel.fill();
            }
            if link.channel.is_silent() {
                let seconds = self.spec.peer_timeout.as_secs_f64();
                self.lose(node, Some(format!("has been silent for {seconds} s (TRAMLINE_PEER_TIMEOUT)")));
            } else if link.channel.owes_beat() {
                link.channel.send(&Order::Beat);
            }
        }
    }

    fn take_signals(&mut self) {
        while let Some(signal) = self.signals.as_ref().and_then(Signals::next) {
            match signal {
                SIGUSR1 | SIGUSR2 => self.tell_all(&Order::Signal(signal)),
                SIGTSTP => {
                    self.tell_all(&Order::Signal(SIGSTOP));
                    self.flush();
                    signals::send(std::process::id() as i32, SIGSTOP);
                    self.tell_all(&Order::Signal(SIGCONT));
                    self.links.iter_mut().flatten().for_each(|link| link.channel.heard = Instant::now());
                }
                SIGTTIN => {}
                // `timeout` signals both its child and its group, and that is one request.
                SIGTERM | SIGHUP if self.leave_at.is_some() => {}
                SIGQUIT => self.inquire(Cause::Interrupted(signal), signal),
                _ => self.interrupt(Cause::Interrupted(signal), signal),
            }
        }
    }

    fn take_receipts(&mut self) {
        for (node, len, result) in self.printer.as_mut().map(Printer::receipts).unwrap_or_default() {
            self.tell(node, &Order::Printed(len));
            self.leave_at = self.leave_at.map(|time| time.max(Instant::now() + self.reader_patience));
            if let Err(error) = result {
                let status =
                    if error.kind() == io::ErrorKind::BrokenPipe { 128 | libc::SIGPIPE as u8 } else { 1 };
                self.fail(Failure::launcher(status, format!("cannot write the job's output: {error}")));
            }
        }
    }

    fn carry_input(&mut self) {
        let mut bytes = vec![0; 4 * CHUNK];
        match rustix::io::read(io::stdin(), &mut bytes) {
            Err(Errno::AGAIN | Errno::INTR) => return,
            read => bytes.truncate(read.unwrap_or(0)),
        }
        self.wants_input = false;
        self.tell(0, &Order::Input(bytes));
    }

    fn hear(&mut self, node: usize) -> io::Result<()> {
        self.links[node].iter_mut().for_each(|link| link.channel.fill());
        while let Some(link) = &mut self.links[node] {
            match link.receive() {
                Ok(Some(report)) => self.note(node, report)?,
                Ok(None) if link.channel.is_closed() => self.lose(node, None),
                Ok(None) => break,
                Err(why) => self.lose(node, Some(why)),
            }
        }
        Ok(())
    }

    fn print(&mut self, piece: Piece) -> io::Result<()> {
        if let Some(sink) = self.sink.take() {
            self.printer = Some(Printer::start(sink)?);
        }
        if let Some(printer) = &mut self.printer {
            printer.print(piece);
        }
        Ok(())
    }

    fn note(&mut self, node: usize, report: Report) -> io::Result<()> {
        self.log(node, &report);
        match report {
            Report::Waiting => self.barrier.is_entered = true,
            Report::Arrived(pairs) => {
                self.barrier.pairs.extend(pairs.into_iter().filter(|_| self.nodes.len() > 1));
                self.arrive();
            }
            Report::Output { rank, stream, bytes } => self.print(Piece { node, rank, stream, bytes })?,
            Report::InputTaken => self.wants_input = true,
            Report::Ended(rank) => self.ended = self.ended.or(Some((rank, node))),
            Report::Failed { rank: Some(rank), cause, need: Need::Missed } => {
                self.go_on(node, rank, cause)?
            }
            Report::Failed { rank, cause, need: Need::None } => {
                self.ended = self.ended.or(rank.map(|rank| (rank, node)));
                self.failure = self.failure.take().or(Some(self.blame(node, rank, cause)));
            }
            Report::Failed { rank, cause, .. } => self.fail(self.blame(node, rank, cause)),
            Report::Stopped { ranks, is_stopped } => self.tell_all(&Order::Stopped { ranks, is_stopped }),
            Report::Explained => {
                self.inquiry
                    .iter_mut()
                    .for_each(|asked| asked.silent_nodes = asked.silent_nodes.saturating_sub(1));
            }
            Report::Done => self.done.extend(self.links[node].take()),
            Report::Beat => {}
        }
        if let Some((rank, node)) = self.ended.filter(|_| self.barrier.is_entered) {
            self.fail(self.blame(node, Some(rank), Cause::Absent));
        }
        Ok(())
    }

    fn log(&self, node: usize, report: &Report) {
        let host = &self.nodes[node].name;
        match report {
            Report::Waiting => debug!("a rank on {host} is in the launcher's barrier"),
            Report::Arrived(_) => debug!("all ranks on {host} are in the launcher's barrier"),
            Report::Ended(rank) => debug!("rank {rank} on {host} exited with status 0"),
            Report::Failed { rank, cause, .. } => debug!("{}", self.blame(node, *rank, cause.clone())),
            Report::Done => debug!("the agent on {host} is done"),
            _ => {}
        }
    }

    /// Tells the ranks and the user that a rank has died. Its failure is still the job's.
    fn go_on(&mut self, node: usize, rank: u32, cause: Cause) -> io::Result<()> {
        let told = format!("on {} it {}", self.nodes[node].name, Failure::from(cause.clone()));
        let failure = self.blame(node, Some(rank), cause);
        let bytes = format!("tramline: {failure}; the job goes on without it\n").into_bytes();
        self.failure.get_or_insert(failure);
        if self.is_stopping {
            return Ok(());
        }
        self.tell_all(&Order::Lost(rank, told));
        self.print(Piece { node, rank, stream: Stream::Err, bytes })
    }

    /// A host whose ranks are all lost arrives once, and no rank passes more than one barrier after that.
    fn arrive(&mut self) {
        self.barrier.full_nodes += 1;
        if self.barrier.full_nodes == self.nodes.len() {
            let pairs = std::mem::take(&mut self.barrier).pairs;
            pairs.chunks(MAX_PAIRS).for_each(|some| self.tell_all(&Order::Learn(some.to_vec())));
            self.tell_all(&Order::Release);
        }
    }
}
