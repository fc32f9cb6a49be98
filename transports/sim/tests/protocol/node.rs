//! A rank that records all that its provider reports.

use std::collections::{BTreeMap, VecDeque};

use tramline_sim::{Process, Sim};
use tramline_transport::{Access, Error, Key, Provider, Rank, Region, Sink, Transfer};

#[derive(Default)]
pub struct Log {
    pub frames: BTreeMap<Rank, VecDeque<Vec<u8>>>,
    pub done: BTreeMap<u64, Result<(), Error>>,
    pub landed: Vec<(Rank, u32)>,
    pub failed: Vec<(Rank, String)>,
}

impl Sink for Log {
    fn frame(&mut self, peer: Rank, bytes: &[u8]) {
        self.frames.entry(peer).or_default().push_back(bytes.to_vec());
    }

    fn done(&mut self, token: u64, result: Result<(), Error>) {
        assert!(self.done.insert(token, result).is_none(), "transfer {token} ended twice");
    }

    fn landed(&mut self, peer: Rank, notice: u32) {
        self.landed.push((peer, notice));
    }

    fn failed(&mut self, peer: Rank, cause: Error) {
        self.failed.push((peer, cause.0));
    }
}

pub fn pattern(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// A peer's registered memory.
#[derive(Clone, Copy)]
pub struct Far {
    pub peer: Rank,
    pub key: Key,
    pub start: u64,
}

pub struct Node<'a> {
    pub process: &'a Process,
    pub sim: Sim,
    pub log: Log,
    pub memory: Vec<u8>,
    pub region: Region,
}

impl<'a> Node<'a> {
    /// A rank that has registered `len` bytes of `pattern(rank)`.
    pub fn new(process: &'a Process, mut sim: Sim, len: usize) -> Node<'a> {
        let mut memory = pattern(process.rank.into(), len.max(1));
        // SAFETY: the node drops the provider before the memory.
        let region =
            unsafe { sim.remote().unwrap().register(memory.as_mut_ptr(), memory.len(), Access::ReadWrite) };
        Node { process, sim, log: Log::default(), memory, region: region.unwrap() }
    }

    pub fn wait(&mut self, is_over: impl Fn(&Node) -> bool) {
        while !is_over(self) {
            assert_eq!(self.log.failed, []);
            self.sim.poll(&mut self.log);
        }
    }

    pub fn idle_until(&mut self, time: u64) {
        self.wait(|node| node.process.now() >= time);
    }

    pub fn send(&mut self, peer: Rank, bytes: &[u8]) {
        while self.sim.reserve(peer, bytes.len()).map(|frame| frame.copy_from_slice(bytes)).is_none() {
            assert_eq!(self.log.failed, []);
            self.sim.poll(&mut self.log);
        }
        self.sim.commit(peer, bytes.len());
    }

    pub fn receive(&mut self, peer: Rank) -> Vec<u8> {
        self.wait(|node| node.log.frames.get(&peer).is_some_and(|frames| !frames.is_empty()));
        self.log.frames.get_mut(&peer).unwrap().pop_front().unwrap()
    }

    /// Swaps keys with a peer.
    pub fn greet(&mut self, peer: Rank) -> Far {
        self.send(peer, &[&self.region.key.0[..], &(self.memory.as_ptr() as u64).to_le_bytes()].concat());
        self.await_key(peer)
    }

    pub fn await_key(&mut self, peer: Rank) -> Far {
        let address = self.receive(peer);
        Far {
            peer,
            key: Key(address[..32].try_into().unwrap()),
            start: u64::from_le_bytes(address[32..].try_into().unwrap()),
        }
    }

    fn transfer(&mut self, far: Far, (here, there, len): (usize, usize, usize), token: u64) -> Transfer {
        let (local, remote) = (self.memory[here..][..len].as_mut_ptr(), far.start + there as u64);
        Transfer { peer: far.peer, region: self.region.id, local, key: far.key, remote, len, token }
    }

    /// Writes (local offset, remote offset, length), with the token as its notice.
    pub fn write(&mut self, far: Far, range: (usize, usize, usize), token: u64) {
        let transfer = self.transfer(far, range, token);
        // SAFETY: the local range is in the region.
        unsafe { self.sim.remote().unwrap().write(transfer, Some(token as u32)) };
    }

    pub fn read(&mut self, far: Far, range: (usize, usize, usize), token: u64) {
        let transfer = self.transfer(far, range, token);
        // SAFETY: the local range is in the region.
        unsafe { self.sim.remote().unwrap().read(transfer) };
    }

    pub fn outcome(&mut self, token: u64) -> Result<(), Error> {
        self.wait(|node| node.log.done.contains_key(&token));
        self.log.done.remove(&token).unwrap()
    }

    pub fn meet(&mut self) {
        self.process.meet(|| _ = self.sim.poll(&mut self.log));
    }

    /// Ends as a job does, and checks that nothing came that was not expected.
    pub fn finish(&mut self) {
        self.wait(|node| node.sim.is_settled());
        self.meet();
        assert!(self.log.frames.values().all(VecDeque::is_empty), "a frame came twice");
        assert_eq!(self.log.failed, []);
    }
}
