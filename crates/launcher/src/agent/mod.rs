//! The agent: starts one host's ranks, serves them, and tells the head what becomes of them.

mod binding;
mod ends;
mod keeper;
mod news;
mod output;
mod rank;
mod requests;
mod spawn;
mod stops;
mod terminal;

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::iter::repeat_n;
use std::process::ChildStdin;
use std::time::{Duration, Instant};

use rustix::process::{PidfdFlags, Resource, getrlimit, pidfd_open};
use tramline_bootstrap::Server;

use crate::channel::{Backlog, Channel};
use crate::messages::{Input, Order, Plan, Report};
use crate::waiting::{Waiting, has_passed};
use crate::{Cause, Stream};
use keeper::Keeper;
use rank::{Process, Rank};
use spawn::{Seat, Started};

/// Ranks' writes wait while the head has this much output still to print.
const UNPRINTED_LIMIT: usize = 1 << 20;
/// How long a filter that a rank started, such as `tee`, may go on writing after the ranks have ended.
const LINGER: Duration = Duration::from_millis(500);
const STREAMS: [Stream; 2] = [Stream::Out, Stream::Err];

#[derive(Clone, Copy, PartialEq)]
enum Event {
    Head,
    Signal,
    End,
    Input,
    WrappedEnd(usize),
    Requests(usize),
    Output(usize, usize),
}

struct Agent {
    head: Channel,
    server: Server,
    ranks: Vec<Rank>,
    /// Dropped after the ranks.
    keeper: Option<Keeper>,
    /// How many ranks are in the barrier or lost.
    arrived: usize,
    keep_going: bool,
    /// The job's losses so far, as news.
    losses: String,
    /// The job's ranks that are stopped.
    stopped: BTreeSet<u32>,
    /// When to look for stopped ranks on this host, and how often.
    next_look: Instant,
    look_period: Duration,
    is_explaining: bool,
    has_failed: bool,
    unprinted: usize,
    /// Rank 0's input, and while a piece is on its way, that piece.
    input: Option<(ChildStdin, Option<Backlog>)>,
    /// When to kill what is left.
    deadline: Option<Instant>,
    patience: Option<Duration>,
}

/// Does what the head orders. An agent that is `alone` has its process to itself.
pub fn serve(mut head: Channel, alone: bool) -> io::Result<()> {
    let plan = loop {
        match head.receive()? {
            Some(Order::Start(plan)) => break plan,
            None if !head.is_closed() => {}
            _ => return Ok(()),
        }
        let mut waiting = Waiting::new();
        head.watch(&mut waiting, ());
        waiting.wait()?;
        head.fill();
    };
    head.patience = plan.patience;
    let mut agent = Agent {
        head,
        server: Server::new(plan.name.clone(), &plan.nodes),
        ranks: Vec::new(),
        keeper: alone.then(Keeper::new).transpose()?,
        arrived: 0,
        keep_going: plan.keep_going,
        losses: String::new(),
        stopped: BTreeSet::new(),
        next_look: Instant::now(),
        look_period: stops::period(plan.peer_timeout),
        is_explaining: false,
        has_failed: false,
        unprinted: 0,
        input: None,
        deadline: None,
        patience: plan.patience,
    };
    let trouble = |error| Cause::Launcher { status: 1, message: format!("cannot watch its ranks: {error}") };
    if let Err(cause) = agent.start(&plan).and_then(|()| agent.watch().map_err(trouble)) {
        agent.fail(None, cause);
    }
    agent.finish()
}

impl Agent {
    fn start(&mut self, plan: &Plan) -> Result<(), Cause> {
        let appnums =
            (0..).zip(&plan.programs).flat_map(|(appnum, program)| repeat_n(appnum, program.ranks as usize));
        let own: Vec<(usize, u32)> =
            appnums.enumerate().filter(|&(rank, _)| plan.nodes[rank] == plan.node).collect();
        let (needed, limit) =
            (3 * own.len() as u64 + 16, getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX));
        if needed > limit {
            let message =
                format!("needs {needed} descriptors for {} ranks, but `ulimit -n` is {limit}", own.len());
            return Err(Cause::Launcher { status: 1, message });
        }
        let shares = if plan.bind { binding::shares(own.len()) } else { Vec::new() };
        for (index, &(number, appnum)) in own.iter().enumerate() {
            let input = if number == 0 { plan.input } else { Input::Nothing };
            let seat = Seat {
                variables: [
                    ("PMI_RANK", number),
                    ("PMI_SIZE", plan.nodes.len()),
                    ("MPI_LOCALRANKID", index),
                    ("MPI_LOCALNRANKS", own.len()),
                ],
                input,
                terminal: plan.terminal,
                processors: shares.get(index).copied(),
                descriptors: self.keeper.as_ref().map(|keeper| keeper.descriptors),
                // Within the terminal's session, only the foreground group may read from it.
                leads_group: self.keeper.is_some() || input != Input::Inherited || !io::stdin().is_terminal(),
            };
            let program = &plan.programs[appnum as usize];
            let Started { child, pmi, out } = spawn::spawn(program, &seat)?;
            let process = Process { child, leads_group: seat.leads_group };
            let rank = Rank::new(number as u32, appnum, process, pmi, out, plan.prompts);
            rank.and_then(|rank| self.adopt(rank)).map_err(|error| spawn::explain(program, &error))?;
        }
        Ok(())
    }

    fn adopt(&mut self, mut rank: Rank) -> io::Result<()> {
        if self.keeper.is_none() {
            rank.end = Some(pidfd_open(rank.process.pid(), PidfdFlags::empty())?);
        }
        if let Some(pipe) = rank.process.child.stdin.take() {
            rustix::io::ioctl_fionbio(&pipe, true)?;
            self.input = Some((pipe, None));
        }
        self.ranks.push(rank);
        self.beat();
        Ok(())
    }

    fn beat(&mut self) {
        if self.head.owes_beat() {
            self.head.send(&Report::Beat);
        }
        self.head.flush();
    }

    fn wait(&self) -> io::Result<Vec<Event>> {
        let (mut waiting, now) = (Waiting::new(), Instant::now());
        self.head.watch(&mut waiting, Event::Head);
        waiting.until(self.deadline);
        waiting.until(Some(self.next_look));
        waiting.read(self.keeper.as_ref().map(|keeper| &keeper.signals.0), Event::Signal);
        waiting
            .write(self.input.as_ref().filter(|input| input.1.is_some()).map(|input| &input.0), Event::Input);
        for (index, rank) in self.ranks.iter().enumerate() {
            waiting.read(rank.end.as_ref(), Event::End);
            waiting.read(rank.wrapped.as_ref(), Event::WrappedEnd(index));
            waiting.until(rank.suspicion.as_ref().map(|suspicion| suspicion.0));
            match rank.replies.is_empty() {
                true => waiting.read(rank.requests.fd.as_ref(), Event::Requests(index)),
                false => waiting.write(rank.requests.fd.as_ref(), Event::Requests(index)),
            }
            for (stream, output) in
                rank.outputs.iter().enumerate().filter(|_| self.unprinted < UNPRINTED_LIMIT)
            {
                let pause = output.pause_until.filter(|&until| until > now);
                waiting
                    .read(output.inlet.fd.as_ref().filter(|_| pause.is_none()), Event::Output(index, stream));
                waiting.until(pause);
                waiting.until(output.due);
            }
        }
        waiting.wait()
    }

    /// Returns when the ranks have ended, or must be killed.
    fn watch(&mut self) -> io::Result<()> {
        loop {
            while let Some(order) = self.head.receive()? {
                self.obey(order);
            }
            self.feed();
            self.report_suspicions(false);
            self.report_explained();
            self.report_stops();
            if self.ranks.iter().all(|rank| !rank.is_running) {
                if self.ranks.iter().flat_map(|rank| &rank.outputs).all(|output| output.inlet.fd.is_none()) {
                    return Ok(());
                }
                self.deadline.get_or_insert_with(|| Instant::now() + LINGER);
            }
            if self.head.is_silent() {
                // A head that comes back must not take the ranks' end for a success.
                let message =
                    "ended its ranks, since the launcher was silent for TRAMLINE_PEER_TIMEOUT".into();
                self.fail(None, Cause::Launcher { status: 1, message });
                return Ok(());
            }
            if self.head.is_closed() || has_passed(self.deadline) {
                return Ok(());
            }
            self.beat();
            let events = self.wait()?;
            for &event in &events {
                match event {
                    Event::Head => self.head.fill(),
                    Event::Signal => self.take_signals()?,
                    Event::WrappedEnd(index) => self.note_wrapped_end(index),
                    Event::Requests(index) => self.answer(index),
                    Event::Output(index, stream) => self.relay(index, stream),
                    Event::End | Event::Input => {}
                }
            }
            if events.contains(&Event::End) {
                self.note_ends()?;
            }
            for (index, stream) in self.streams() {
                if has_passed(self.ranks[index].outputs[stream].due) {
                    self.relay(index, stream);
                }
            }
        }
    }

    fn streams(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        (0..self.ranks.len()).flat_map(|index| [(index, 0), (index, 1)])
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Learn(pairs) => self.server.learn(pairs),
            Order::Release => self.release(),
            Order::Input(bytes) if bytes.is_empty() => self.input = None,
            Order::Input(bytes) => {
                self.input.iter_mut().for_each(|input| input.1.get_or_insert_default().push(&bytes))
            }
            Order::Printed(len) => self.unprinted = self.unprinted.saturating_sub(len),
            Order::Signal(signal) => {
                // A head that stops its ranks stops too, and is not lost.
                self.head.patience = self.patience.filter(|_| signal != libc::SIGSTOP);
                self.signal(signal);
            }
            Order::Lost(rank, cause) => self.tell_of_loss(rank, cause),
            Order::Stopped { ranks, is_stopped } => self.tell_of_stops(ranks, is_stopped),
            Order::Explain => self.ask_to_explain(),
            Order::Stop { signal, grace } => {
                self.signal(signal);
                self.deadline = Some(Instant::now() + grace);
            }
            Order::Start(_) | Order::Beat => {}
        }
    }

    fn signal(&self, signal: i32) {
        self.ranks.iter().for_each(|rank| rank.process.signal(signal));
    }

    /// Gives rank 0 what it will take of its input. Once it has closed that, no more is asked for.
    fn feed(&mut self) {
        let Some((pipe, Some(piece))) = &mut self.input else { return };
        if !piece.flush(&*pipe) {
            self.input = None;
        } else if piece.is_empty() {
            self.input.iter_mut().for_each(|input| input.1 = None);
            self.head.send(&Report::InputTaken);
        }
    }

    fn relay(&mut self, index: usize, stream: usize) {
        if self.unprinted < UNPRINTED_LIMIT {
            let bytes = self.ranks[index].outputs[stream].read();
            self.print(index, stream, bytes);
        }
    }

    fn print(&mut self, index: usize, stream: usize, bytes: Vec<u8>) {
        if !bytes.is_empty() {
            self.unprinted += bytes.len();
            self.head.send(&Report::Output {
                rank: self.ranks[index].number,
                stream: STREAMS[stream],
                bytes,
            });
        }
    }

    fn finish(mut self) -> io::Result<()> {
        self.report_suspicions(true);
        self.ranks.iter_mut().for_each(|rank| rank.process.kill());
        for (index, stream) in self.streams() {
            let bytes = self.ranks[index].outputs[stream].close();
            self.print(index, stream, bytes);
        }
        // Large processes take long to die.
        self.head.flush();
        self.ranks.clear();
        self.keeper = None;
        self.head.send(&Report::Done);
        self.head.drain()
    }
}
