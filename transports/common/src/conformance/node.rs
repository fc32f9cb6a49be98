//! One rank: its provider, what it has to send, and what it expects.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};

use super::Outcome;
use super::memory::{Span, difference, fill};
use crate::{Armed, Error, Provider, Rank, Sink};

/// A copy that a provider was asked to make.
#[derive(Clone, Copy)]
pub struct Move {
    pub from: Span,
    pub to: Span,
}

impl Move {
    fn verify(&self, when: &str) -> Outcome {
        match difference(self.to.bytes(), self.from.bytes()) {
            Some(at) => Err(format!("byte {at} of {} was not in place at {when}", self.to.len)),
            None => Ok(()),
        }
    }
}

/// The frames still to pass one way between two ranks.
#[derive(Clone, Default)]
pub struct Flow {
    pub lengths: VecDeque<usize>,
    passed: u64,
    refused: bool,
}

impl Flow {
    /// Writes the next frame's bytes.
    fn advance(&mut self, from: Rank, to: Rank, frame: &mut [u8]) {
        match self.passed % 16 {
            // Bytes that a ring might mistake for its own marks.
            7 => frame.fill(0xff),
            15 => frame.fill(0),
            _ => fill(frame, u64::from(from) << 56 | u64::from(to) << 48 | self.passed),
        }
        self.passed += 1;
        self.lengths.pop_front();
    }
}

/// What a rank expects its provider to report. Anything else is a finding.
#[derive(Default)]
pub struct Expected {
    rank: Rank,
    pub frames: Vec<Flow>,
    pub transfers: HashMap<u64, (Rank, Move)>,
    pub notices: HashMap<(Rank, u32), Move>,
    /// The peers whose providers were dropped.
    pub gone: Vec<Rank>,
    pub failed: Vec<Rank>,
    reports: usize,
    finding: Option<String>,
    scratch: Vec<u8>,
}

impl Expected {
    fn judge(&mut self, report: impl FnOnce(&mut Self) -> Outcome) {
        self.reports += 1;
        if self.finding.is_none() {
            self.finding = report(self).err().map(|finding| format!("rank {}: {finding}", self.rank));
        }
    }
}

impl Sink for Expected {
    fn frame(&mut self, peer: Rank, bytes: &[u8]) {
        self.judge(|this| {
            let got = bytes.len();
            ensure!(!this.failed.contains(&peer), "a frame came from {peer} after it had failed");
            let flow = this.frames.get_mut(peer as usize).filter(|flow| !flow.lengths.is_empty());
            let flow = flow.ok_or_else(|| format!("{got} bytes came from {peer}, which sent nothing"))?;
            let (number, len) = (flow.passed, flow.lengths[0]);
            ensure!(got == len, "frame {number} from {peer} has {got} bytes, not {len}");
            this.scratch.resize(len, 0);
            flow.advance(peer, this.rank, &mut this.scratch);
            match difference(bytes, &this.scratch) {
                Some(at) => Err(format!("frame {number} from {peer} is wrong at byte {at} of {len}")),
                None => Ok(()),
            }
        });
    }

    fn done(&mut self, token: u64, result: Result<(), Error>) {
        self.judge(|this| {
            let (peer, copy) = this.transfers.remove(&token).ok_or(format!("unknown token {token:#x}"))?;
            match result {
                Ok(()) => copy.verify("done"),
                Err(_) if this.gone.contains(&peer) => Ok(()),
                Err(error) => Err(format!("a transfer of {} bytes with {peer} failed: {error}", copy.to.len)),
            }
        });
    }

    fn landed(&mut self, peer: Rank, notice: u32) {
        self.judge(|this| {
            ensure!(!this.failed.contains(&peer), "a write of {peer} landed after it had failed");
            let copy = this.notices.remove(&(peer, notice));
            copy.ok_or(format!("unknown notice {notice:#x} from {peer}"))?.verify("landed")
        });
    }

    fn failed(&mut self, peer: Rank, cause: Error) {
        self.judge(|this| {
            ensure!(this.gone.contains(&peer), "the live peer {peer} was reported as failed: {cause}");
            ensure!(!this.failed.contains(&peer), "peer {peer} was reported as failed twice");
            ensure!(!cause.0.is_empty(), "peer {peer} failed with no cause");
            this.failed.push(peer);
            Ok(())
        });
    }
}

/// One rank of a conformance check.
pub struct Node {
    pub provider: Box<dyn Provider>,
    pub outbox: Vec<Flow>,
    pub expected: Expected,
    /// Set while the provider is armed, with the time at which it asked to be polled anyway.
    pub asleep: Option<Option<Instant>>,
    naps: u64,
}

impl Node {
    pub fn new(provider: Box<dyn Provider>, rank: Rank, size: usize) -> Node {
        let flows = vec![Flow::default(); size];
        let expected = Expected { rank, frames: flows.clone(), ..Expected::default() };
        Node { provider, outbox: flows, expected, asleep: None, naps: 0 }
    }

    pub fn rank(&self) -> Rank {
        self.expected.rank
    }

    pub fn queue(&mut self, to: Rank, len: usize) {
        self.outbox[to as usize].lengths.push_back(len);
        self.asleep = None;
    }

    pub fn expect(&mut self, from: Rank, len: usize) {
        self.expected.frames[from as usize].lengths.push_back(len);
    }

    pub fn unsent(&self) -> usize {
        self.outbox.iter().map(|flow| flow.lengths.len()).sum()
    }

    pub fn awaited(&self) -> usize {
        self.expected.frames.iter().map(|flow| flow.lengths.len()).sum()
    }

    pub fn is_finished(&self) -> bool {
        self.unsent() + self.awaited() + self.expected.transfers.len() + self.expected.notices.len() == 0
    }

    pub fn describe(&self) -> String {
        format!(
            "rank {}{} has {} frames to send, awaits {} frames, {} transfers and {} notices, and is {}settled",
            self.rank(),
            if self.asleep.is_some() { " sleeps," } else { "" },
            self.unsent(),
            self.awaited(),
            self.expected.transfers.len(),
            self.expected.notices.len(),
            if self.provider.is_settled() { "" } else { "not " },
        )
    }

    /// Sends what fits. Like the engine, it asks again after a refusal only when `poll` has returned true.
    pub fn push(&mut self) -> Outcome {
        for (to, flow) in (0..).zip(&mut self.outbox) {
            while let Some(&len) = flow.lengths.front().filter(|_| !flow.refused) {
                let Some(frame) = self.provider.reserve(to, len) else {
                    flow.refused = true;
                    break;
                };
                ensure!(frame.len() == len, "reserve lent {} bytes, not {len}", frame.len());
                flow.advance(self.expected.rank, to, frame);
                self.provider.commit(to, len);
            }
        }
        Ok(())
    }

    pub fn poll(&mut self) -> Outcome<bool> {
        self.expected.reports = 0;
        let busy = self.provider.poll(&mut self.expected);
        self.expected.finding.take().map_or(Ok(()), Err)?;
        ensure!(busy || self.expected.reports == 0, "poll reported something, yet returned false");
        if busy {
            self.asleep = None;
            self.outbox.iter_mut().for_each(|flow| flow.refused = false);
        }
        Ok(busy)
    }

    pub fn step(&mut self) -> Outcome<bool> {
        self.push()?;
        self.poll()
    }

    /// Takes a step unless asleep, and falls asleep if nothing happened.
    pub fn step_or_doze(&mut self) -> Outcome {
        if self.asleep.is_some() || self.step()? {
            return Ok(());
        }
        if let Armed::Sleep(time) = self.provider.arm() {
            self.asleep = Some(time.map(|time| Instant::now() + time));
            self.naps += 1;
            if self.naps.is_multiple_of(3) {
                // A poll that finds nothing must leave the provider armed.
                self.poll()?;
            }
        }
        Ok(())
    }
}

/// Wakes the nodes whose descriptors are readable or whose time has come. If all sleep, waits for that,
/// but not past `deadline`. Returns how many were woken by a descriptor.
pub fn rouse(nodes: &mut [Node], deadline: Instant) -> Outcome<usize> {
    let now = Instant::now();
    let alarm = |node: &Node| node.asleep.map_or(Some(now), |time| time);
    let until = nodes.iter().filter_map(alarm).fold(deadline, Instant::min);
    let time = Timespec::try_from(until.saturating_duration_since(now).min(Duration::from_secs(3600)));
    let (owners, mut set): (Vec<_>, Vec<_>) = (nodes.iter().enumerate())
        .filter(|(_, node)| node.asleep.is_some())
        .flat_map(|(index, node)| node.provider.descriptors().into_iter().map(move |fd| (index, fd)))
        .map(|(index, fd)| (index, PollFd::from_borrowed_fd(fd, PollFlags::IN)))
        .unzip();
    match rustix::event::poll(&mut set, time.ok().as_ref()) {
        Ok(_) | Err(rustix::io::Errno::INTR) => {}
        Err(error) => return Err(format!("cannot sleep: {error}")),
    }
    ensure!(set.iter().all(|fd| !fd.revents().contains(PollFlags::NVAL)), "a descriptor is closed");
    let woken: Vec<_> =
        owners.into_iter().zip(set).filter(|x| !x.1.revents().is_empty()).map(|x| x.0).collect();
    let now = Instant::now();
    for (index, node) in nodes.iter_mut().enumerate() {
        if woken.contains(&index) || node.asleep.flatten().is_some_and(|time| time <= now) {
            node.asleep = None;
        }
    }
    Ok(woken.len())
}
