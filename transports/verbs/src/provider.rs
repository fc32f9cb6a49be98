//! The provider's state, and its face to the engine.

use std::os::fd::BorrowedFd;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use slab::Slab;
use tramline_transport::regcache::{Cache, default_budget, pin_limit};
use tramline_transport::{
    Armed, Error, Limits, PeerTable, Provider, Rank, RegionId, RemoteMemory, Resolver, Sink, warn,
};
use tramline_udp::Endpoint;

use crate::address::{Address, End, MAX_RAILS};
use crate::connect::Control;
use crate::datagrams::Datagrams;
use crate::frames::HEADER;
use crate::ib::{cm, prepare_for_forks};
use crate::link::Link;
use crate::peer::{Mode, Peer};
use crate::progress::Clock;
use crate::rail::Rail;
use crate::remote::Registration;
use crate::sizes::{self, HEADROOM, Sizes};
use crate::transfer::Moving;
use crate::{Config, port};

const RAIL_COUNTERS: [&str; MAX_RAILS] = [
    "rail0_rdma_bytes",
    "rail1_rdma_bytes",
    "rail2_rdma_bytes",
    "rail3_rdma_bytes",
    "rail4_rdma_bytes",
    "rail5_rdma_bytes",
    "rail6_rdma_bytes",
];

/// What the next poll tells the engine.
pub(crate) enum Report {
    Done(u64, Result<(), Error>),
    Failed(Rank, Error),
}

/// Counts for `TRAMLINE_STATS`.
#[derive(Default)]
pub(crate) struct Counts {
    pub connections: u64,
    pub disconnections: u64,
    pub failed_connections: u64,
    pub most_linked: u64,
    pub frames: u64,
    pub datagram_frames: u64,
    pub datagram_transfer_bytes: u64,
    pub frame_bytes: u64,
    pub ring_frames: u64,
    pub atomics: u64,
    pub work_requests: u64,
    pub inline: u64,
    pub signalled: u64,
    pub probes: u64,
    pub refused_registrations: u64,
}

/// The verbs provider.
pub struct Verbs {
    pub(crate) config: Config,
    pub(crate) sizes: Sizes,
    /// The smallest receive buffer in the job.
    pub(crate) slot: usize,
    chunk: usize,
    pub(crate) resolver: Option<Arc<dyn Resolver>>,
    pub(crate) peers: PeerTable<Peer>,
    /// The peers that have links, and those among them whose links are being made or given up.
    pub(crate) linked: Vec<Rank>,
    pub(crate) changing: Vec<Rank>,
    /// The credits of each peer that shares the receive buffers.
    pub(crate) share: u32,
    /// All the use of all peers so far.
    pub(crate) traffic: u64,
    pub(crate) last_psn: u32,
    /// Dropped before the memory that they use.
    pub(crate) links: Vec<Link>,
    /// Closed links whose queue pairs the device may still be working on, and the rails' slots that it may write.
    pub(crate) closing: Vec<Link>,
    pub(crate) closing_slots: Vec<(usize, u32)>,
    pub(crate) datagrams: Endpoint<Datagrams>,
    /// Whether the next poll must run the datagram protocol. Otherwise only some polls look at its timers.
    pub(crate) are_datagrams_due: bool,
    /// Empty between polls, and kept for its memory.
    pub(crate) heard: Vec<(Rank, Option<Control>)>,
    pub(crate) cache: Cache<Registration>,
    /// The lengths of the messages that wait for peers to read them, and how many more bytes may.
    pub(crate) offered: FxHashMap<RegionId, usize>,
    pub(crate) offerable: usize,
    pub(crate) rails: Vec<Rail>,
    pub(crate) manager: Option<Arc<cm::Channel>>,
    pub(crate) transfers: Slab<Moving>,
    /// The links that may have something to post.
    pub(crate) listed: Vec<usize>,
    /// The links whose eager rings may be written to.
    pub(crate) open_rings: Vec<usize>,
    /// How often the rank has prepared to sleep.
    pub(crate) sleeps: u32,
    pub(crate) reports: Vec<Report>,
    pub(crate) clock: Clock,
    pub(crate) polls: u32,
    /// Whether anything has happened that no poll has told of.
    pub(crate) news: bool,
    /// Whether the next poll is the first since the rank prepared to sleep, and so must find out what woke it.
    pub(crate) armed: bool,
    pub(crate) counts: Counts,
}

impl Verbs {
    pub(crate) fn open(config: Config) -> Result<Verbs, Error> {
        let ports = port::find(config.interface.as_deref(), config.force_rdma_cm)?;
        if let Err(error) = prepare_for_forks() {
            warn!("verbs: {error}; if the program forks, set RDMAV_FORK_SAFE=1");
        }
        let sizes = Sizes::within(pin_limit(), ports.len());
        let (mut rails, mut queues, mut manager, mut failures) = (Vec::new(), Vec::new(), None, Vec::new());
        for port in ports {
            let name = port.name.clone();
            let opened =
                Rail::open(port, rails.len(), &config, &sizes, &mut manager).and_then(|mut opened| {
                    if rails.is_empty() {
                        opened.0.carry_frames(&sizes)?;
                    }
                    Ok(opened)
                });
            match opened {
                Ok((rail, queue)) => {
                    rails.push(rail);
                    queues.push(queue);
                }
                Err(error) => failures.push(format!("{name}: {error}")),
            }
        }
        if rails.is_empty() {
            return Err(Error(failures.swap_remove(0)));
        }
        for failure in failures {
            warn!("verbs: going on without {failure}");
        }
        let budget = default_budget();
        let Config { rank, size, job_key, ports, peer_timeout, .. } = config;
        let protocol = tramline_udp::Config { rank, size, job_key, interface: None, ports, peer_timeout };
        Ok(Verbs {
            sizes,
            slot: sizes.slot,
            chunk: sizes::chunk(budget, rails.len()),
            resolver: None,
            peers: PeerTable::default(),
            linked: Vec::new(),
            changing: Vec::new(),
            share: sizes.share(1),
            traffic: 0,
            last_psn: job_key as u32,
            links: Vec::new(),
            closing_slots: Vec::new(),
            datagrams: Endpoint::direct(&protocol, rails[0].end.datagram_slots, Datagrams::new(queues)),
            are_datagrams_due: false,
            heard: Vec::new(),
            offered: FxHashMap::default(),
            offerable: budget / rails.len() / 4,
            // A page counts against the limit once for each rail.
            cache: Cache::new(budget / rails.len()),
            rails,
            manager,
            transfers: Slab::new(),
            listed: Vec::new(),
            open_rings: Vec::new(),
            sleeps: 0,
            closing: Vec::new(),
            reports: Vec::new(),
            clock: Clock::new(config.peer_timeout),
            polls: 0,
            news: false,
            armed: false,
            counts: Counts::default(),
            config,
        })
    }

    /// Keeps stale registrations from now on, so that a test can show that it would notice them.
    #[doc(hidden)]
    pub fn switch_off_invalidation(&mut self) {
        self.cache.switch_off_invalidation();
    }

    /// Lowers the bound on connected peers, so that a test can pass it with few ranks.
    #[doc(hidden)]
    pub fn limit_connections(&mut self, peers: usize) {
        self.sizes.connections = peers;
    }

    /// Keeps what is sent within a peer's receive buffers of `size` bytes. Call it before the first frame.
    pub fn limit_buffer_size(&mut self, size: usize) {
        self.slot = self.slot.min(size);
    }

    pub(crate) fn ends(&self) -> Vec<End> {
        self.rails.iter().map(|rail| rail.end).collect()
    }
}

impl Provider for Verbs {
    fn name(&self) -> &'static str {
        "verbs"
    }

    fn limits(&self) -> Limits {
        let round = self.slot.saturating_sub(HEADROOM);
        Limits {
            max_frame: self.slot - HEADER,
            eager_limit: round,
            remote_threshold: round,
            chunk: self.chunk,
        }
    }

    fn address(&self) -> Vec<u8> {
        Address { slot: self.sizes.slot, ends: self.ends() }.encode()
    }

    fn insert_address(&mut self, peer: Rank, address: &[u8]) -> Result<String, Error> {
        self.add_routes(peer, address)
    }

    fn set_resolver(&mut self, resolver: Arc<dyn Resolver>) {
        self.resolver = Some(resolver);
    }

    fn reserve(&mut self, peer: Rank, len: usize) -> Option<&mut [u8]> {
        self.reserve_frame(peer, len)
    }

    fn commit(&mut self, peer: Rank, len: usize) {
        self.commit_frame(peer, len);
    }

    fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        self.progress(sink)
    }

    fn arm(&mut self) -> Armed {
        self.prepare_to_sleep()
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        let rails = self
            .rails
            .iter()
            .flat_map(|rail| [rail.completions.descriptor(), rail.domain.context.descriptor()]);
        rails.chain(self.manager.iter().map(|manager| manager.descriptor())).collect()
    }

    fn is_settled(&self) -> bool {
        let is_idle = |&peer: &Rank| self.links[self.peers[peer].links.clone()].iter().all(Link::is_idle);
        let are_links_idle =
            self.transfers.is_empty() && self.changing.is_empty() && self.linked.iter().all(is_idle);
        are_links_idle && self.datagrams.is_settled()
    }

    fn abandon(&mut self, peer: Rank, cause: &Error) {
        let state = self.peer(peer);
        match state.routes.first() {
            Some(&route) => self.lose_on(peer, route, &cause.0),
            None => (state.mode, state.lost) = (Mode::Lost, Some(cause.clone())),
        }
    }

    fn set_stopped(&mut self, peer: Rank, is_stopped: bool) {
        let state = self.peer(peer);
        state.is_stopped = is_stopped;
        let mode = state.mode;
        self.set_mode(peer, mode);
        self.clock.hurry = true;
    }

    fn remote(&mut self) -> Option<&mut dyn RemoteMemory> {
        Some(self)
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        let mut counters = vec![
            ("connections", self.counts.connections),
            ("disconnections", self.counts.disconnections),
            ("failed_connections", self.counts.failed_connections),
            ("peak_connected_peers", self.counts.most_linked),
            ("datagram_frames", self.counts.datagram_frames),
            ("datagram_transfer_bytes", self.counts.datagram_transfer_bytes),
            ("frames", self.counts.frames),
            ("frame_bytes", self.counts.frame_bytes),
            ("ring_frames", self.counts.ring_frames),
            ("atomics", self.counts.atomics),
            ("work_requests", self.counts.work_requests),
            ("inline_requests", self.counts.inline),
            ("signalled_requests", self.counts.signalled),
            ("probes", self.counts.probes),
            ("refused_registrations", self.counts.refused_registrations),
        ];
        counters.extend(RAIL_COUNTERS.into_iter().zip(self.rails.iter().map(|rail| rail.moved)));
        let is_wanted = |counter: &(&str, u64)| ["datagrams sent", "retransmissions"].contains(&counter.0);
        counters.extend(self.datagrams.counters().into_iter().filter(is_wanted));
        counters.extend(self.cache.stats().counters());
        counters
    }
}
