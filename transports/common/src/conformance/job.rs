//! Drives the ranks of a job in turn, on one thread.

use std::os::fd::{AsRawFd, RawFd};
use std::time::{Duration, Instant};

use super::Outcome;
use super::memory::{Memory, Span};
use super::node::{Node, rouse};
use crate::{Provider, Rank};

/// How ranks wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// They poll all the time.
    Spin,
    /// An idle rank is armed, and is not polled until it is woken. A lost wake-up stalls the job.
    Sleep,
}

/// The ranks of one conformance check.
pub struct Job {
    /// Declared before `memory`, so that providers are dropped first.
    pub nodes: Vec<Node>,
    memory: Vec<Memory>,
    addresses: Vec<Vec<u8>>,
    descriptors: Vec<Vec<RawFd>>,
    pub deadline: Instant,
    pub pace: Pace,
    pub rng: fastrand::Rng,
}

fn descriptors(node: &Node) -> Vec<RawFd> {
    node.provider.descriptors().iter().map(AsRawFd::as_raw_fd).collect()
}

impl Job {
    pub fn new(providers: Vec<Box<dyn Provider>>, deadline: Instant) -> Job {
        let size = providers.len();
        let nodes: Vec<_> = (0..).zip(providers).map(|(rank, p)| Node::new(p, rank, size)).collect();
        Job {
            addresses: nodes.iter().map(|node| node.provider.address()).collect(),
            descriptors: nodes.iter().map(descriptors).collect(),
            nodes,
            memory: Vec::new(),
            deadline,
            pace: Pace::Spin,
            rng: fastrand::Rng::with_seed(1),
        }
    }

    /// Gives `rank` the address of each peer.
    pub fn insert_addresses(&mut self, rank: Rank) -> Outcome {
        for (peer, address) in (0..).zip(&self.addresses).filter(|&(peer, _)| peer != rank) {
            let path = self.nodes[rank as usize].provider.insert_address(peer, address);
            let path = path.map_err(|error| format!("rank {rank} refused the address of {peer}: {error}"))?;
            ensure!(!path.is_empty(), "insert_address did not describe the path");
        }
        Ok(())
    }

    /// Every ordered pair of different ranks.
    pub fn pairs(&self) -> Vec<(Rank, Rank)> {
        let size = self.nodes.len() as Rank;
        (0..size).flat_map(|a| (0..size).map(move |b| (a, b))).filter(|(a, b)| a != b).collect()
    }

    pub fn max_frame(&self) -> usize {
        self.nodes[0].provider.limits().max_frame
    }

    /// A length in `1..=most`, as likely to have any number of digits as another.
    pub fn any_length(&mut self, most: usize) -> usize {
        let bits = self.rng.u32(1..=most.ilog2() + 1);
        self.rng.usize(1..=most.min(1 << bits))
    }

    pub fn map(&mut self, len: usize, writable: bool) -> Outcome<Span> {
        let memory = Memory::new(len, self.rng.u64(..), writable)?;
        let span = memory.0;
        self.memory.push(memory);
        Ok(span)
    }

    /// Plans a frame. It is sent when its rank next takes a step.
    pub fn send(&mut self, from: Rank, to: Rank, len: usize) {
        self.nodes[from as usize].queue(to, len);
        self.nodes[to as usize].expect(from, len);
    }

    /// Drops the last rank's provider, as if its process had ended.
    pub fn end_last(&mut self) {
        self.nodes.pop();
        let rank = self.nodes.len() as Rank;
        self.nodes.iter_mut().for_each(|node| node.expected.gone.push(rank));
    }

    pub fn in_time(&self, goal: &str) -> Outcome {
        let states = || self.nodes.iter().map(Node::describe).collect::<Vec<_>>().join("; ");
        ensure!(Instant::now() < self.deadline, "timed out waiting for {goal}: {}", states());
        Ok(())
    }

    pub fn until(&mut self, goal: &str, reached: impl Fn(&[Node]) -> bool) -> Outcome {
        while !reached(&self.nodes) {
            self.in_time(goal)?;
            match self.pace {
                Pace::Spin => self.spin()?,
                Pace::Sleep => {
                    rouse(&mut self.nodes, self.deadline)?;
                    self.nodes.iter_mut().try_for_each(Node::step_or_doze)?;
                }
            }
        }
        Ok(())
    }

    fn spin(&mut self) -> Outcome {
        let mut busy = false;
        for node in &mut self.nodes {
            node.asleep = None;
            busy |= node.step()?;
        }
        if !busy {
            std::thread::yield_now();
        }
        Ok(())
    }

    /// Runs until all that was planned has arrived.
    pub fn deliver(&mut self) -> Outcome {
        self.until("delivery", |nodes| nodes.iter().all(Node::is_finished))
    }

    /// Brings up every path.
    pub fn connect(&mut self) -> Outcome {
        self.pairs().into_iter().for_each(|(from, to)| self.send(from, to, 8));
        self.finish()
    }

    /// Delivers, settles, and polls a little longer, in which nothing more may arrive.
    pub fn finish(&mut self) -> Outcome {
        self.deliver()?;
        self.until("is_settled", |nodes| nodes.iter().all(|node| node.provider.is_settled()))?;
        let end = Instant::now() + Duration::from_millis(3);
        while Instant::now() < end {
            self.spin()?;
        }
        let same = self.nodes.iter().zip(&self.descriptors).all(|(node, first)| descriptors(node) == *first);
        ensure!(same, "the descriptors changed");
        Ok(())
    }
}
