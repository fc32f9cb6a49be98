//! The provider: its state, its event loop and its timers.

use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tramline_transport::regcache::{Cache, default_budget, explain_refusal};
use tramline_transport::{
    Armed, Error, Limits, MIN_FRAME, PeerTable, Provider, Rank, RemoteMemory, Resolver, Sink,
};

use crate::Config;
use crate::adapters::{nearest_first, only_adapters};
use crate::address::Address;
use crate::choice::candidates;
use crate::fabric::{Code, Completion, Endpoint, Offer, Registration};
use crate::loss::{Evidence, Loss};
use crate::peer::{Health, Peer, TICKS};
use crate::pool::{Buffer, Operation, Pool};
use crate::sizes::Sizes;
use crate::transfers::Transfers;
use crate::wire::{HEADER, NoticeCode, PING, WORD};

/// This many frames to a peer between two polls leave at once; later ones wait for company.
const LONE_FRAMES: u32 = 2;
/// How long an acknowledgement waits for a message to ride on.
const ACK_DELAY: Duration = Duration::from_millis(2);
/// Sleeps that no descriptor would end grow from the first of these to the second.
const NAPS: (Duration, Duration) = (Duration::from_micros(30), Duration::from_millis(1));
/// Software providers run their timers, such as for retransmission, only when they are polled.
const MAX_SLEEP: Duration = Duration::from_millis(100);
const POLLS_PER_CLOCK: u64 = 32;

/// Counts for `TRAMLINE_STATS`.
#[derive(Default)]
pub(crate) struct Counts {
    pub frames: u64,
    pub messages: u64,
    pub injected: u64,
    pub acknowledgements: u64,
    pub reordered: u64,
    pub strays: u64,
    pub pieces: u64,
    pub remote_bytes: u64,
}

impl Counts {
    /// The calls that libfabric has taken.
    fn started(&self) -> u64 {
        self.messages + self.pieces + self.acknowledgements
    }
}

/// One rank's libfabric endpoint.
pub struct Ofi {
    // These four are dropped in this order: libfabric lets go of our memory before it is freed.
    pub(crate) endpoint: Endpoint<Operation>,
    pub(crate) cache: Cache<Registration>,
    pub(crate) pool: Pool,
    pub(crate) transfers: Transfers,

    pub(crate) sizes: Sizes,
    pub(crate) rank: Rank,
    pub(crate) size: u32,
    pub(crate) job: u32,
    pub(crate) notice_code: NoticeCode,
    address: Address,
    resolver: Option<Arc<dyn Resolver>>,
    pub(crate) peers: PeerTable<Peer>,
    in_use: Vec<Rank>,
    /// The peers that have something to send.
    listed: Vec<Rank>,
    pub(crate) losses: Vec<Loss>,
    /// Whether any peer has been lost.
    pub(crate) has_lost: bool,
    pub(crate) unposted: Vec<Buffer>,
    completions: Vec<Completion<Operation>>,

    polls: u64,
    /// Whether `reserve` has refused since a buffer was last freed.
    pub(crate) has_refused: bool,
    /// Whether `poll` must return true, since there is room again.
    pub(crate) has_news: bool,
    /// Whether a frame waits only for company.
    has_burst: bool,
    /// Whether a peer may be owed an acknowledgement.
    pub(crate) owes: bool,
    ack_time: Option<Instant>,
    peer_timeout: Duration,
    tick_time: Instant,
    /// The poll at which the clock is next read.
    clock_poll: u64,
    nap: Duration,
    pub(crate) counts: Counts,
}

/// Loads libfabric, and opens an endpoint on the best provider that fits `config`.
pub fn open(config: Config) -> Result<Ofi, Error> {
    open_nearest(candidates(config.provider.as_deref(), config.interface.as_deref())?, &config)
}

/// As [`open`], but only on an adapter of the kinds that [`has_hardware`](crate::has_hardware) finds.
pub fn open_adapter(config: Config) -> Result<Ofi, Error> {
    let offers = candidates(config.provider.as_deref(), config.interface.as_deref())?;
    open_nearest(only_adapters(offers)?, &config)
}

/// A job may be allowed only some of a host's adapters, so this tries the others if the nearest refuses.
fn open_nearest(offers: Vec<Offer>, config: &Config) -> Result<Ofi, Error> {
    let mut tries = nearest_first(offers, config.rank).into_iter().map(|offer| open_offer(offer, config));
    let first = tries.next().expect("there is at least one candidate");
    first.or_else(|error| tries.find_map(Result::ok).ok_or(error))
}

fn open_offer(offer: Offer, config: &Config) -> Result<Ofi, Error> {
    let facts = offer.facts.clone();
    let (place, sizes) = (facts.place(), Sizes::new(&facts));
    if sizes.message < HEADER + WORD + MIN_FRAME || facts.inject_size < HEADER {
        return Err(Error(format!("{place} has too small messages; pick another with FI_PROVIDER")));
    }
    let endpoint = Endpoint::open(offer, config.job_key >> 32)?;
    let name = endpoint.name().map_err(|code| Error(format!("{place} has no address: {code}")))?;
    let mut ofi = Ofi {
        endpoint,
        // A registration that pins nothing costs less than watching its memory would.
        cache: Cache::new(if facts.pins { default_budget() } else { 0 }),
        pool: Pool::new(sizes.message, sizes.buffers),
        transfers: Transfers::default(),
        sizes,
        rank: config.rank,
        size: config.size,
        job: config.job_key as u32,
        notice_code: NoticeCode::new(config.size, facts.write_data_bits()),
        address: Address::new(&facts, sizes.message, name),
        resolver: None,
        peers: PeerTable::default(),
        in_use: Vec::new(),
        listed: Vec::new(),
        losses: Vec::new(),
        has_lost: false,
        unposted: Vec::new(),
        completions: Vec::new(),
        polls: 0,
        has_refused: false,
        has_news: false,
        has_burst: false,
        owes: false,
        ack_time: None,
        peer_timeout: config.peer_timeout,
        tick_time: Instant::now() + config.peer_timeout / TICKS,
        clock_poll: 0,
        nap: NAPS.0,
        counts: Counts::default(),
    };
    // One more than is posted, so that the pool has buffers to send from even if it can never grow.
    let buffers = (0..=sizes.receives).map(|_| ofi.pool.take(&mut ofi.endpoint));
    ofi.unposted = (buffers.collect::<Result<_, _>>())
        .map_err(|code| Error(explain_refusal(&format!("{place} cannot register message buffers"), &code)))?;
    ofi.pool.give_back(ofi.unposted.swap_remove(0));
    ofi.post_receives().map_err(|code| Error(format!("{place} cannot receive: {code}")))?;
    Ok(ofi)
}

impl Ofi {
    /// Whether the peer has an address and is not lost. The first call looks the address up.
    #[inline]
    pub(crate) fn reaches(&mut self, rank: Rank) -> bool {
        self.peers.get(rank).is_some_and(|peer| peer.address.is_some()) || self.resolve(rank)
    }

    #[cold]
    fn resolve(&mut self, rank: Rank) -> bool {
        if !std::mem::replace(&mut self.peers.slot(rank).get_or_insert_default().is_resolved, true)
            && let Some(resolver) = self.resolver.clone()
            && let Err(cause) = resolver.resolve(rank, &mut |address| self.insert_address(rank, address))
        {
            self.losses.push(Loss::new(rank, Evidence::Disconnected, cause.0));
        }
        self.peers[rank].address.is_some()
    }

    #[inline]
    pub(crate) fn mark_in_use(&mut self, rank: Rank) {
        if !std::mem::replace(&mut self.peers[rank].in_use, true) {
            self.add_peer_in_use(rank);
        }
    }

    #[cold]
    fn add_peer_in_use(&mut self, rank: Rank) {
        self.in_use.push(rank);
        if self.sizes.receives + self.in_use.len() <= self.sizes.max_receives {
            self.unposted.extend(self.pool.take(&mut self.endpoint));
        }
    }

    /// Has `poll` flush a peer until it has nothing more to send.
    #[inline]
    pub(crate) fn list(&mut self, rank: Rank) {
        self.mark_in_use(rank);
        if !std::mem::replace(&mut self.peers[rank].listed, true) {
            self.listed.push(rank);
        }
    }

    fn flush_listed(&mut self) {
        let mut index = 0;
        while let Some(&rank) = self.listed.get(index) {
            self.flush(rank);
            let peer = &mut self.peers[rank];
            peer.listed = peer.has_output();
            if peer.listed {
                index += 1;
            } else {
                self.listed.swap_remove(index);
            }
        }
    }

    /// Judges a call that libfabric did not take. If it was only busy, the peer stays listed for another try.
    pub(crate) fn refused_by_libfabric(&mut self, rank: Rank, what: &str, code: Code) {
        if code != Code::AGAIN {
            self.condemn(rank, Evidence::Disconnected, format!("{what} failed: {code}"));
        }
    }

    #[inline]
    pub(crate) fn complete(&mut self, completion: Completion<Operation>, sink: &mut dyn Sink) {
        match completion {
            Completion::Ended(Operation::Message(buffer), result) => {
                match (self.pool.reclaim(buffer), result) {
                    (Some(rank), result) => {
                        self.free(rank, buffer);
                        if let Err(code) = result {
                            self.condemn(rank, Evidence::Disconnected, format!("a send failed: {code}"));
                        }
                    }
                    (None, result) => {
                        // A failed receive names no sender. That rank misses its acknowledgement, and we its answers.
                        if let Ok(len) = result {
                            self.receive(buffer, len, sink);
                        }
                        self.unposted.push(buffer);
                    }
                }
            }
            Completion::Ended(Operation::Piece(slot), result) => self.end_piece(slot, result),
            Completion::Written(data) => {
                let (rank, notice) = self.notice_code.unpack(data);
                if self.peers.get(rank).is_some_and(|peer| peer.address.is_some()) {
                    sink.landed(rank, notice);
                }
            }
            Completion::Unnamed => {}
        }
    }

    fn run_timers(&mut self) {
        self.clock_poll = self.polls + POLLS_PER_CLOCK;
        let now = Instant::now();
        if self.owes && *self.ack_time.get_or_insert(now + ACK_DELAY) <= now {
            (self.owes, self.ack_time) = (false, None);
            for index in 0..self.in_use.len() {
                let rank = self.in_use[index];
                if self.peers[rank].owed() > 0 {
                    self.peers[rank].must_tell = true;
                    self.list(rank);
                }
            }
        }
        if self.tick_time <= now {
            self.tick_time = now + self.peer_timeout / TICKS;
            self.cache.sweep();
            for index in 0..self.in_use.len() {
                self.tick(self.in_use[index]);
            }
        }
    }

    fn tick(&mut self, rank: Rank) {
        let peer = &mut self.peers[rank];
        match peer.tick() {
            Health::Unknown if peer.address.is_some() => {
                peer.words.push_back(PING);
                self.list(rank);
            }
            Health::Lost => {
                let cure = "if it is only slow, raise TRAMLINE_PEER_TIMEOUT";
                self.condemn(
                    rank,
                    Evidence::Silent,
                    format!("it has not answered for {:?}; {cure}", self.peer_timeout),
                );
            }
            _ => {}
        }
    }
}

impl Provider for Ofi {
    fn name(&self) -> &'static str {
        "ofi"
    }

    fn limits(&self) -> Limits {
        self.sizes.limits()
    }

    fn address(&self) -> Vec<u8> {
        self.address.encode()
    }

    fn insert_address(&mut self, peer: Rank, address: &[u8]) -> Result<String, Error> {
        let address = self.endpoint.insert(&self.address.peer_name(address)?);
        let path = self.endpoint.facts().place();
        let address =
            address.map_err(|code| Error(format!("{path} refuses the address of rank {peer}: {code}")))?;
        let peer = self.peers.slot(peer).get_or_insert_default();
        (peer.address, peer.is_resolved) = (Some(address), true);
        Ok(path)
    }

    fn set_resolver(&mut self, resolver: Arc<dyn Resolver>) {
        self.resolver = Some(resolver);
    }

    #[inline]
    fn reserve(&mut self, peer: Rank, len: usize) -> Option<&mut [u8]> {
        if self.reaches(peer) && self.make_room(peer, WORD + len) {
            return Some(&mut self.room(peer, WORD + len)[WORD..]);
        }
        self.has_refused = true;
        None
    }

    #[inline]
    fn commit(&mut self, peer: Rank, len: usize) {
        self.end_record(peer, len as u32, WORD + len);
        self.counts.frames += 1;
        let burst = &mut self.peers[peer].burst;
        *burst = (self.polls, if burst.0 == self.polls { burst.1.saturating_add(1) } else { 1 });
        // A frame that fills most of a message has no company to wait for.
        if burst.1 <= LONE_FRAMES || len > self.pool.buffer_size() / 2 {
            self.send_drafts(peer);
        }
        if self.peers[peer].drafts.is_empty() {
            self.mark_in_use(peer);
        } else {
            self.has_burst = true;
            self.list(peer);
        }
    }

    fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        self.polls += 1;
        let started = self.counts.started();
        if self.polls >= self.clock_poll {
            self.run_timers();
        }
        self.has_burst = false;
        self.flush_listed();

        let mut completions = std::mem::take(&mut self.completions);
        // Buffers go back now and not when they are emptied, so that an answer leaves first.
        let health = self.post_receives().and_then(|()| self.endpoint.progress(&mut completions));
        let mut busy = !completions.is_empty();
        completions.drain(..).for_each(|completion| self.complete(completion, sink));
        self.completions = completions;
        if let Err(code) = health
            && !self.endpoint.is_closed()
        {
            self.condemn_all(&format!("the endpoint failed: {code}"));
        }
        if busy {
            self.flush_listed();
        }

        busy |= !self.transfers.ended.is_empty();
        self.transfers.ended.drain(..).for_each(|(token, result)| sink.done(token, result));
        if !self.losses.is_empty() {
            busy |= self.report_losses(sink);
        }
        busy |= std::mem::take(&mut self.has_news) || started != self.counts.started();
        if busy {
            self.nap = NAPS.0;
        }
        busy
    }

    fn arm(&mut self) -> Armed {
        self.clock_poll = 0;
        if self.has_news || self.has_burst || !self.transfers.ended.is_empty() {
            return Armed::Ready;
        }
        if self.endpoint.is_closed() && self.losses.is_empty() {
            return Armed::Sleep(None);
        }
        // After an error they stay unposted, and `poll` reports it.
        let _ = self.post_receives();
        let wakes = match self.endpoint.descriptor().is_some().then(|| self.endpoint.arm()) {
            Some(Err(Code::AGAIN)) => return Armed::Ready,
            armed => matches!(armed, Some(Ok(_))),
        };
        // No event says that libfabric would now take a call that it refused.
        let longest =
            if !wakes || !self.listed.is_empty() || !self.unposted.is_empty() || !self.losses.is_empty() {
                self.nap = (self.nap * 5 / 4).min(NAPS.1);
                self.nap
            } else if self.is_settled() {
                MAX_SLEEP
            } else {
                NAPS.1
            };
        let now = Instant::now();
        let ack_time = if self.owes { *self.ack_time.get_or_insert(now + ACK_DELAY) } else { self.tick_time };
        Armed::Sleep(Some(ack_time.min(self.tick_time).saturating_duration_since(now).min(longest)))
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.endpoint.descriptor().into_iter().collect()
    }

    fn is_settled(&self) -> bool {
        // A peer would wait for an acknowledgement that this rank still owed when it stopped polling.
        let is_settled = |peer: &Peer| peer.is_settled() && (peer.owed() == 0 || peer.address.is_none());
        self.in_use.iter().all(|&rank| is_settled(&self.peers[rank]))
    }

    fn abandon(&mut self, peer: Rank, cause: &Error) {
        self.condemn(peer, Evidence::Dead, cause.0.clone());
    }

    fn disconnect(&mut self, peer: Rank, cause: &Error) {
        self.condemn(peer, Evidence::Silent, cause.0.clone());
    }

    fn set_stopped(&mut self, peer: Rank, is_stopped: bool) {
        self.peers.slot(peer).get_or_insert_default().is_stopped = is_stopped;
    }

    fn remote(&mut self) -> Option<&mut dyn RemoteMemory> {
        Some(self)
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        let counts = &self.counts;
        let mut named = vec![
            ("frames", counts.frames),
            ("sends", counts.messages),
            ("injected_sends", counts.injected),
            ("acknowledgements", counts.acknowledgements),
            ("reordered", counts.reordered),
            ("strays", counts.strays),
            ("rma_operations", counts.pieces),
            ("rma_bytes", counts.remote_bytes),
            ("buffer_bytes", self.pool.total_bytes() as u64),
        ];
        named.extend(self.cache.stats().counters());
        named
    }
}
