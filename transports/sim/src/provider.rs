//! A rank's view of the simulation.

use std::cell::Cell;
use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::time::Duration;

use tramline_shm::Shm;
use tramline_transport::{Armed, Error, InsertAddress, Limits, Provider, Rank, RemoteMemory, Resolver, Sink};
use tramline_udp::{
    Address, Config, Endpoint, Gather, Host, InterfaceAddress, Loan, Micros, Network, SendError,
};

use crate::world::{FIRST_PORT, Packet, World};

/// After this many fruitless polls in a row, a rank is taken to be waiting.
const IDLE_POLLS: u32 = 4;
/// In case it is not, it gets a turn again after this long.
const MAX_WAIT: Duration = Duration::from_millis(250);
/// The same with shared memory, since a poll that found something only there counts as fruitless.
const MAX_WAIT_SHARING: Duration = Duration::from_millis(1);

thread_local! {
    static IDLE: Cell<u32> = const { Cell::new(0) };
}

/// A rank's clock, and its stand-in for the launcher.
pub struct Process {
    /// This rank.
    pub rank: Rank,
    /// How many ranks there are.
    pub size: u32,
    /// The plan's seed.
    pub seed: u64,
    shm: Cell<Option<Shm>>,
    world: Arc<World>,
}

impl Process {
    pub(crate) fn new(world: &Arc<World>, rank: Rank, shm: Option<Shm>) -> Process {
        Process { rank, size: world.plan.ranks, seed: world.plan.seed, shm: shm.into(), world: world.clone() }
    }

    /// Takes this rank's provider within its host, if the plan shares memory.
    pub fn shm(&self) -> Option<Shm> {
        self.shm.take()
    }

    /// The virtual time.
    pub fn now(&self) -> Micros {
        self.world.now()
    }

    /// Stops this rank for a time, as `SIGSTOP` would.
    pub fn stop_for(&self, time: Duration) {
        self.world.wait(self.rank, time.as_micros() as u64, false);
    }

    /// Calls `poll` until every rank has come here. This takes no time and sends nothing.
    pub fn meet(&self, mut poll: impl FnMut()) {
        let complete = self.world.join_meeting();
        while !self.world.has_met(complete) {
            poll();
        }
        IDLE.set(0);
    }
}

/// One rank's connection to the virtual network.
struct Wire {
    world: Arc<World>,
    rank: Rank,
    loans: HashMap<u32, Arc<AtomicBool>>,
    lent: u32,
    /// A byte that changes just before each GSO batch is read.
    counter: Option<Arc<AtomicU8>>,
}

impl Network for Wire {
    fn now(&self) -> Micros {
        self.world.now()
    }

    fn send(&mut self, to: SocketAddr, datagram: &[u8]) -> Result<(), SendError> {
        let packet = Packet { bytes: datagram.to_vec(), cut: None, is_reclaimed: Arc::default() };
        self.world.send(self.rank, to, vec![packet])
    }

    unsafe fn send_gso_batch(&mut self, to: SocketAddr, batch: &[Gather]) -> Result<Option<Loan>, SendError> {
        self.counter.as_ref().map(|counter| counter.fetch_add(1, Relaxed));
        let is_reclaimed = Arc::<AtomicBool>::default();
        let cut = Some((batch[0][0].iov_len + batch[0][1].iov_len, batch[0][0].iov_len));
        let packets = batch.chunks(if self.world.plan.offloads { batch.len() } else { 1 }).map(|datagrams| {
            let parts = datagrams.as_flattened().iter();
            // SAFETY: the caller promises that every part is readable.
            let parts =
                parts.map(|part| unsafe { std::slice::from_raw_parts(part.iov_base.cast(), part.iov_len) });
            Packet { bytes: parts.collect::<Vec<&[u8]>>().concat(), cut, is_reclaimed: is_reclaimed.clone() }
        });
        self.world.send(self.rank, to, packets.collect())?;
        self.lent += 1;
        self.loans.insert(self.lent, is_reclaimed);
        Ok(Some(Loan(self.lent)))
    }

    fn reclaim(&mut self, Loan(number): Loan) {
        self.loans.remove(&number).expect("a loan comes back once").store(true, Relaxed);
    }

    fn receive(&mut self, buffer: &mut [u8]) -> Option<usize> {
        let bytes = self.world.receive(self.rank)?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        Some(bytes.len())
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}

/// Every rank's address, as one rank sees them.
struct AddressBook {
    rank: Rank,
    addresses: Arc<[Vec<u8>]>,
}

impl Resolver for AddressBook {
    fn resolve(&self, peer: Rank, insert: InsertAddress) -> Result<(), Error> {
        let address = self.addresses.get(peer as usize).filter(|_| peer != self.rank);
        address.map_or(Ok(()), |address| insert(address).map(drop))
    }
}

/// The UDP provider on the virtual network. Polling it in vain lets the other ranks run, and time
/// pass, for just as long as the real provider would ask to sleep.
pub struct Sim(Endpoint<Wire>);

impl Sim {
    pub(crate) fn open_all(world: &Arc<World>) -> Vec<Sim> {
        let plan = &world.plan;
        let open = |rank: Rank| {
            let host = rank / plan.per_host;
            let host = Host {
                name: format!("host{host}"),
                identity: host.into(),
                loopback: Some(InterfaceAddress {
                    ip: Ipv4Addr::LOCALHOST.into(),
                    prefix: 8,
                    mtu: 65_536,
                    speed: 0,
                }),
                addresses: (plan.addresses)(host),
            };
            let port = (FIRST_PORT + rank % plan.per_host) as u16;
            let address = Address { port, receive_buffer: plan.receive_buffer, host };
            let (size, job_key, peer_timeout) = (plan.ranks, plan.seed, plan.peer_timeout);
            let wire = Wire { world: world.clone(), rank, loans: HashMap::new(), lent: 0, counter: None };
            Sim(Endpoint::new(
                &Config { rank, size, job_key, interface: None, ports: Default::default(), peer_timeout },
                address,
                wire,
            ))
        };
        let mut all: Vec<_> = (0..plan.ranks).map(open).collect();
        let addresses: Arc<[_]> = all.iter().map(Provider::address).collect();
        for (rank, provider) in (0..).zip(&mut all) {
            provider.0.set_resolver(Arc::new(AddressBook { rank, addresses: addresses.clone() }));
        }
        all
    }

    /// Adds to `counter` whenever a GSO batch has its checksums and is about to be read, as a busy thread would.
    pub fn keep_changing(&mut self, counter: Arc<AtomicU8>) {
        self.0.network().counter = Some(counter);
    }

    /// How many of the network's buffers the provider has not given back.
    pub fn loans(&mut self) -> usize {
        self.0.network().loans.len()
    }

    /// One of the provider's counts.
    pub fn count(&self, name: &str) -> u64 {
        self.counters().into_iter().find(|counter| counter.0 == name).expect("a counter's name").1
    }
}

impl Provider for Sim {
    fn name(&self) -> &'static str {
        "sim"
    }

    fn limits(&self) -> Limits {
        self.0.limits()
    }

    fn address(&self) -> Vec<u8> {
        self.0.address()
    }

    fn insert_address(&mut self, peer: Rank, address: &[u8]) -> Result<String, Error> {
        self.0.insert_address(peer, address)
    }

    fn reserve(&mut self, peer: Rank, len: usize) -> Option<&mut [u8]> {
        self.0.reserve(peer, len)
    }

    fn commit(&mut self, peer: Rank, len: usize) {
        IDLE.set(0);
        self.0.commit(peer, len);
    }

    fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        if IDLE.get() >= IDLE_POLLS
            && let Armed::Sleep(time) = self.0.arm()
        {
            let Wire { world, rank, .. } = self.0.network();
            let (node, mut time) = (world.nodes.get(*rank as usize), time.unwrap_or(MAX_WAIT));
            if node.is_some_and(|node| node.prepare_sleep()) {
                time = time.min(MAX_WAIT_SHARING);
            }
            world.wait(*rank, time.as_micros() as u64, true);
            if node.is_some() {
                IDLE.set(0);
            }
        }
        let happened = self.0.poll(sink);
        IDLE.set(if happened { 0 } else { IDLE.get() + 1 });
        happened
    }

    fn arm(&mut self) -> Armed {
        Armed::Ready
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        Vec::new()
    }

    fn is_settled(&self) -> bool {
        self.0.is_settled()
    }

    fn abandon(&mut self, peer: Rank, cause: &Error) {
        self.0.abandon(peer, cause);
    }

    fn set_stopped(&mut self, peer: Rank, is_stopped: bool) {
        self.0.set_stopped(peer, is_stopped);
    }

    fn remote(&mut self) -> Option<&mut dyn RemoteMemory> {
        IDLE.set(0);
        self.0.remote()
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        self.0.counters()
    }
}
