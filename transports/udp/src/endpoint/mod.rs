//! One rank's end of the protocol: hands datagrams and time to its peers, as a [`Provider`].

pub mod direct;
mod remote;
mod roster;

use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashSet;
use tramline_transport::{Armed, Error, Limits, Provider, Rank, RemoteMemory, Resolver, Sink};

use crate::Config;
use crate::address::{Address, Directory};
use crate::network::{Micros, NEVER, Network};
use crate::outbox::{FRAME, MAX_HELD};
use crate::port::Port;
use roster::Roster;

const LIMITS: Limits =
    Limits { max_frame: (64 << 10) + 256, eager_limit: 64 << 10, remote_threshold: 16 << 10, chunk: 1 << 28 };
/// A frame is part of a burst if it comes within this time of the last send, with no poll between.
const BURST_GAP: Micros = 5;
/// A burst's frames leave once they are this many bytes, or have waited this long.
const BURST_BYTES: usize = 32 << 10;
const BURST_TIME: Micros = 100;
/// The most receives in one poll.
const BATCH: usize = 32;
/// Timers wait for the socket to be drained, but not for more polls than this.
const TIMER_DELAY: u32 = 16;

/// The provider, on any [`Network`].
pub struct Endpoint<N> {
    port: Port<N>,
    roster: Roster,
    buffer: Box<[u8]>,
    /// Transfers that failed as they were started.
    failures: Vec<(u64, Error)>,
    /// The ranks that the launcher has seen stopped, whether or not they are in use yet.
    stopped: FxHashSet<Rank>,
    polls: u64,
    timers_put_off: u32,
    peer_timeout: Micros,
    last_tick: Micros,
}

impl<N: Network> Endpoint<N> {
    /// An endpoint that peers reach as `address` says.
    pub fn new(config: &Config, address: Address, network: N) -> Endpoint<N> {
        Endpoint {
            last_tick: network.now(),
            port: Port::new(network, config.rank, config.job_key, address.receive_buffer),
            roster: Roster::new(Directory::new(address, config.size)),
            buffer: vec![0; 1 << 16].into(),
            failures: Vec::new(),
            stopped: FxHashSet::default(),
            polls: 0,
            timers_put_off: 0,
            peer_timeout: config.peer_timeout.as_micros().min(1 << 60) as Micros,
        }
    }

    /// The network that it runs on.
    pub fn network(&mut self) -> &mut N {
        &mut self.port.network
    }

    /// Sends a peer what may leave now. Returns whether any data did.
    #[inline]
    fn serve(&mut self, rank: Rank, now: Micros) -> bool {
        let Some((peer, agenda)) = self.roster.find(rank) else { return false };
        let (has_sent, has_more) = peer.pump(&mut self.port, now);
        peer.send_due_ack(&mut self.port, now);
        peer.pace.held = 0;
        if has_sent {
            (peer.pace.sent_at, peer.pace.sent_after) = (self.port.network.now(), self.polls);
        }
        if has_more {
            agenda.make_ready(peer);
        }
        agenda.set_timer(peer, now);
        has_sent
    }

    /// Serves the peers that are ready. Those that have still more stay so.
    #[inline]
    fn serve_ready(&mut self) -> bool {
        let mut has_sent = false;
        for _ in 0..self.roster.agenda.ready.len() {
            if let Some(rank) = self.roster.next_ready() {
                has_sent |= self.serve(rank, self.port.network.now());
            }
        }
        has_sent
    }

    /// Reads the socket once. Returns whether it had anything, and if so whether that was ours.
    #[inline]
    fn receive(&mut self, sink: &mut dyn Sink) -> Option<bool> {
        let len = self.port.network.receive(&mut self.buffer)?;
        let now = self.port.network.now();
        let (mut bytes, mut is_ours) = (&self.buffer[..len], false);
        while !bytes.is_empty() {
            let before = bytes.len();
            match self.port.checksummer.open(&mut bytes, self.port.rank) {
                Some((header, payload)) => {
                    if let Some((peer, agenda)) = self.roster.meet(header.from) {
                        self.port.counters.datagrams_received += 1;
                        peer.receive(&mut self.port, (&header, payload), now, sink);
                        is_ours = true;
                        if peer.has_work(now) {
                            agenda.make_ready(peer);
                        }
                        agenda.set_timer(peer, now);
                    }
                }
                None => {
                    self.port.counters.rejected += 1;
                    if bytes.len() == before {
                        break;
                    }
                }
            }
        }
        Some(is_ours)
    }

    #[inline]
    fn has_failures(&self) -> bool {
        !self.failures.is_empty() || !self.roster.unreachable.is_empty()
    }

    fn tick_period(&self) -> Micros {
        (self.peer_timeout / 32).clamp(1_000, 250_000)
    }

    fn deadline(&self) -> Micros {
        let tick = if self.roster.in_use().is_empty() { NEVER } else { self.last_tick + self.tick_period() };
        self.roster.agenda.deadline.min(tick)
    }

    #[cold]
    fn run_timers(&mut self, now: Micros, sink: &mut dyn Sink) -> bool {
        let mut happened = now >= self.last_tick + self.tick_period() && self.tick(now, sink);
        for rank in self.roster.take_due(now) {
            if let Some((peer, _)) = self.roster.find(rank) {
                peer.run_timers(&mut self.port, now);
                happened |= self.serve(rank, now);
            }
        }
        happened
    }

    /// Runs every peer's slow timers. Returns whether one was lost.
    fn tick(&mut self, now: Micros, sink: &mut dyn Sink) -> bool {
        let elapsed = (now - std::mem::replace(&mut self.last_tick, now)).min(2 * self.tick_period());
        let hosts = self.roster.peers().map(|peer| peer.host());
        let hosts_up: FxHashSet<u64> = hosts.filter_map(|(host, is_up)| is_up.then_some(host)).collect();
        let (mut has_lost, peers) = (false, self.roster.in_use().len());
        for rank in self.roster.in_use().to_vec() {
            let Some((peer, agenda)) = self.roster.find(rank) else { continue };
            if self.stopped.contains(&rank) {
                peer.excuse();
            }
            let is_host_up = hosts_up.contains(&peer.host().0);
            match peer.tick(&mut self.port, now, elapsed, self.peer_timeout, (is_host_up, peers)) {
                Ok(()) => agenda.set_timer(peer, now),
                Err(cause) => {
                    let tokens = self.lose(rank, &cause);
                    sink.failed(rank, cause.clone());
                    tokens.into_iter().for_each(|token| sink.done(token, Err(cause.clone())));
                    has_lost = true;
                }
            }
        }
        has_lost
    }

    /// Forgets a peer for good, and returns the tokens of the transfers that this ends.
    fn lose(&mut self, rank: Rank, cause: &Error) -> Vec<u64> {
        let Some(mut peer) = self.roster.lose(rank, cause.clone()) else { return Vec::new() };
        peer.close(&mut self.port);
        peer.tokens().collect()
    }
}

impl<N: Network> Provider for Endpoint<N> {
    fn name(&self) -> &'static str {
        "udp"
    }

    fn limits(&self) -> Limits {
        LIMITS
    }

    fn address(&self) -> Vec<u8> {
        self.roster.directory.own.encode()
    }

    fn insert_address(&mut self, peer: Rank, address: &[u8]) -> Result<String, Error> {
        self.roster.directory.add(peer, address)
    }

    fn set_resolver(&mut self, resolver: Arc<dyn Resolver>) {
        self.roster.resolver = Some(resolver);
    }

    #[inline]
    fn reserve(&mut self, peer: Rank, len: usize) -> Option<&mut [u8]> {
        let outbox = &mut self.roster.meet(peer)?.0.outbox;
        outbox.has_room(len).then(|| outbox.reserve(FRAME, len))
    }

    #[inline]
    fn commit(&mut self, rank: Rank, len: usize) {
        let Some((peer, agenda)) = self.roster.find(rank) else { return };
        peer.outbox.commit(len);
        let held = peer.pace.held;
        peer.pace.held += 1;
        let is_enough = peer.outbox.unplaced() >= BURST_BYTES;
        // Deep in a burst, even the clock is too dear to read for every frame.
        if !is_enough && held > 2 && held % 32 != 0 {
            return;
        }
        // In a flood, each acknowledgement frees room for a batch. If its first frame left alone, the batches
        // would split again and again.
        if !is_enough && !peer.outbox.has_room(MAX_HELD / 2) {
            return agenda.make_ready(peer);
        }
        let now = self.port.network.now();
        let patience = if held == 0 { BURST_GAP } else { BURST_TIME };
        if is_enough || peer.pace.sent_after != self.polls || now > peer.pace.sent_at + patience {
            self.serve(rank, now);
        } else {
            agenda.make_ready(peer);
        }
    }

    fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        let mut happened = self.has_failures();
        if happened {
            self.roster.unreachable.drain(..).for_each(|(rank, cause)| sink.failed(rank, cause));
            self.failures.drain(..).for_each(|(token, cause)| sink.done(token, Err(cause)));
        }
        happened |= self.serve_ready();
        // One arrival is reported at once: finding the socket empty would cost another system call.
        let mut is_drained = false;
        for _ in 0..BATCH {
            match self.receive(sink) {
                Some(false) => continue,
                Some(true) => {
                    self.serve_ready();
                    happened = true;
                }
                None => is_drained = true,
            }
            break;
        }
        self.timers_put_off += 1;
        if is_drained || self.timers_put_off >= TIMER_DELAY {
            self.timers_put_off = 0;
            let now = self.port.network.now();
            if now >= self.deadline() {
                happened |= self.run_timers(now, sink);
            }
        }
        self.polls += 1;
        happened
    }

    fn arm(&mut self) -> Armed {
        let (now, deadline) = (self.port.network.now(), self.deadline());
        if now >= deadline || !self.roster.agenda.ready.is_empty() || self.has_failures() {
            return Armed::Ready;
        }
        Armed::Sleep((deadline != NEVER).then(|| Duration::from_micros(deadline - now)))
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.port.network.descriptor().into_iter().collect()
    }

    fn is_settled(&self) -> bool {
        self.roster.is_settled()
    }

    fn abandon(&mut self, rank: Rank, cause: &Error) {
        let tokens = self.lose(rank, cause);
        self.failures.extend(tokens.into_iter().map(|token| (token, cause.clone())));
    }

    fn set_stopped(&mut self, rank: Rank, is_stopped: bool) {
        if is_stopped {
            self.stopped.insert(rank);
        } else {
            self.stopped.remove(&rank);
        }
    }

    fn remote(&mut self) -> Option<&mut dyn RemoteMemory> {
        Some(self)
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        self.port.counters.named()
    }
}
