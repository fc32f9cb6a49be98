//! The provider's state, and its face to the engine.

use std::collections::VecDeque;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use slab::Slab;
use tramline_transport::regcache::{Cache, default_budget, pin_limit};
use tramline_transport::{Armed, Error, Limits, PeerTable, Provider, Rank, RemoteMemory, Resolver, Sink};

use crate::address::{self, Address, End, MAX_RAILS};
use crate::frames::HEADER;
use crate::ib::cm;
use crate::link::{Link, Stage};
use crate::progress::Clock;
use crate::rail::Rail;
use crate::sizes::{self, HEADROOM, Sizes};
use crate::transfer::{Moving, Registration};
use crate::{Config, port};

const RAIL_COUNTERS: [&str; MAX_RAILS] = [
    "rail0_rdma_bytes",
    "rail1_rdma_bytes",
    "rail2_rdma_bytes",
    "rail3_rdma_bytes",
    "rail4_rdma_bytes",
    "rail5_rdma_bytes",
    "rail6_rdma_bytes",
    "rail7_rdma_bytes",
];

/// One peer's links, and what waits for them.
#[derive(Default)]
pub(crate) struct Peer {
    /// Our rail and the peer's, for each link that there can be.
    pub routes: Vec<(usize, End)>,
    /// Empty until first use.
    pub links: Range<usize>,
    /// Transfers that wait for links to come up.
    pub waiting: VecDeque<usize>,
    pub lost: Option<Error>,
    /// Whether its process is known to be stopped, so that it cannot answer a call.
    pub is_stopped: bool,
}

/// What the next poll tells the engine.
pub(crate) enum Report {
    Done(u64, Result<(), Error>),
    Failed(Rank, Error),
}

/// Counts for `TRAMLINE_STATS`.
#[derive(Default)]
pub(crate) struct Counts {
    pub connections: u64,
    pub frames: u64,
    pub frame_bytes: u64,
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
    /// Dropped before the memory that they use.
    pub(crate) links: Vec<Link>,
    pub(crate) cache: Cache<Registration>,
    pub(crate) rails: Vec<Rail>,
    pub(crate) manager: Option<Arc<cm::Channel>>,
    pub(crate) transfers: Slab<Moving>,
    /// The links that may have something to post.
    pub(crate) listed: Vec<usize>,
    /// The links to lost peers whose queue pairs the device may still be working on.
    pub(crate) closing: Vec<usize>,
    pub(crate) reports: Vec<Report>,
    pub(crate) clock: Clock,
    pub(crate) polls: u32,
    /// Whether anything has happened that no poll has told of.
    pub(crate) news: bool,
    pub(crate) armed: bool,
    pub(crate) counts: Counts,
}

impl Verbs {
    pub(crate) fn open(config: Config) -> Result<Verbs, Error> {
        let sizes = Sizes::within(pin_limit());
        let (mut rails, mut manager, mut failures) = (Vec::new(), None, Vec::new());
        for port in port::find(config.interface.as_deref(), config.force_rdma_cm)? {
            let name = port.name.clone();
            let opened = Rail::open(port, rails.len(), &config, &sizes, &mut manager).and_then(|mut rail| {
                if rails.is_empty() {
                    rail.carry_frames(&sizes)?;
                }
                Ok(rail)
            });
            match opened {
                Ok(rail) => rails.push(rail),
                Err(error) => failures.push(format!("{name}: {error}")),
            }
        }
        if rails.is_empty() {
            return Err(Error(failures.swap_remove(0)));
        }
        for failure in failures {
            tramline_transport::warn!("verbs: going on without {failure}");
        }
        let budget = default_budget();
        Ok(Verbs {
            sizes,
            slot: sizes.slot,
            chunk: sizes::chunk(budget, rails.len()),
            resolver: None,
            peers: PeerTable::default(),
            links: Vec::new(),
            // A page counts against the limit once for each rail.
            cache: Cache::new(budget / rails.len()),
            rails,
            manager,
            transfers: Slab::new(),
            listed: Vec::new(),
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

    /// Keeps what is sent within a peer's receive buffers of `size` bytes. Call it before the first frame.
    pub fn limit_buffer_size(&mut self, size: usize) {
        self.slot = self.slot.min(size);
    }

    /// What is kept for a peer, which is made if this is the first contact.
    pub(crate) fn peer(&mut self, rank: Rank) -> &mut Peer {
        self.peers.slot(rank).get_or_insert_default()
    }

    fn ends(&self) -> Vec<End> {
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
        let (ours, Address { slot, ends: theirs }) = (self.ends(), Address::decode(address)?);
        let routes: Vec<_> = if self.config.rank < peer {
            address::pair(&ours, &theirs)
                .into_iter()
                .map(|[near, far]| (usize::from(near.rail), far))
                .collect()
        } else {
            address::pair(&theirs, &ours)
                .into_iter()
                .map(|[far, near]| (usize::from(near.rail), far))
                .collect()
        };
        let Some(&(first, _)) = routes.first() else {
            return Err(address::no_network(&ours, &theirs));
        };
        self.rails[first].carry_frames(&self.sizes)?;
        self.limit_buffer_size(slot);
        let path = |&(rail, far): &(usize, End)| format!("{} to {far}", self.rails[rail].name);
        let paths: Vec<_> = routes.iter().map(path).collect();
        self.peer(peer).routes = routes;
        Ok(paths.join(", "))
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
        let rails = self.rails.iter().map(|rail| rail.completions.descriptor());
        rails.chain(self.manager.iter().map(|manager| manager.descriptor())).collect()
    }

    fn is_settled(&self) -> bool {
        let is_idle = |link: &Link| link.sent.is_empty() && link.batch.is_none() && link.notices.is_empty();
        self.transfers.is_empty() && self.links.iter().all(|link| link.stage == Stage::Dead || is_idle(link))
    }

    fn abandon(&mut self, peer: Rank, cause: &Error) {
        match self.peer(peer).links.clone().next() {
            Some(link) => self.lose(link, &cause.0),
            None => self.peers[peer].lost = Some(cause.clone()),
        }
    }

    fn set_stopped(&mut self, peer: Rank, is_stopped: bool) {
        self.peer(peer).is_stopped = is_stopped;
    }

    fn remote(&mut self) -> Option<&mut dyn RemoteMemory> {
        Some(self)
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        let mut counters = vec![
            ("connections", self.counts.connections),
            ("frames", self.counts.frames),
            ("frame_bytes", self.counts.frame_bytes),
            ("work_requests", self.counts.work_requests),
            ("inline_requests", self.counts.inline),
            ("signalled_requests", self.counts.signalled),
            ("probes", self.counts.probes),
            ("refused_registrations", self.counts.refused_registrations),
        ];
        counters.extend(RAIL_COUNTERS.into_iter().zip(self.rails.iter().map(|rail| rail.moved)));
        counters.extend(self.cache.stats().counters());
        counters
    }
}
