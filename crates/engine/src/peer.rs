//! What the engine keeps for each peer that it has talked to.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use tramline_transport::{Limits, PeerTable, Rank};

use crate::links::{Path, Route, Router};
use crate::numbered::NumberedQueue;
use crate::outbox::{Out, Stream};
use crate::requests::NOBODY;
use crate::stats::Traffic;
use crate::wire::{self, Control, MessageHeader};
use crate::{Fault, Request};

/// What an eager message costs in credit besides its payload: about its place in the unexpected queue.
pub const ENVELOPE_COST: usize = 128;
/// The credit that a rank gives out in all, unless that would leave a peer less than the least.
const ALL_CREDIT: usize = 64 << 20;
const MIN_CREDIT: usize = 256 << 10;
const MAX_CREDIT: usize = 4 << 20;

/// Where the rest of an eager message goes.
#[derive(Clone, Copy)]
pub enum Destination {
    Receive(Request),
    Unexpected(u32),
}

/// An eager message whose first frame has come, but not its last.
pub struct Partial {
    pub destination: Destination,
    pub at: usize,
    pub len: usize,
}

/// One peer's route, credit and queues.
pub struct Peer {
    pub route: Route,
    pub limits: Limits,
    /// The most payload in one frame.
    pub fragment: usize,
    /// The longest message that goes in one eager frame.
    pub single: usize,
    /// Bytes that may still be sent eagerly.
    pub credit: usize,
    /// Sends that have lacked credit since some last came.
    pub starved: usize,
    /// Whether a send has gone without credit since the peer last heard that this rank waits.
    pub lacked_credit: bool,
    /// Credit that is free again, but not yet returned. It is negative while the peer has an overdraft.
    pub owed: isize,
    pub allowance: usize,
    /// Frames that wait for room, in order.
    pub outbox: NumberedQueue<Out>,
    /// Chunks of large messages, which yield to the outbox.
    pub streams: VecDeque<Stream>,
    /// Whether the peer is on the list of those with something to send.
    listed: bool,
    pub partial: Option<Partial>,
    /// The messages whose bytes this rank has asked for with [`wire::FETCH`], in that order.
    pub fetched: NumberedQueue<Partial>,
    /// The peer's sends that wait for a match here, with their keys in the unexpected queue.
    pub waiting: FxHashMap<u32, u32>,
    pub lost: Option<Box<Fault>>,
    pub traffic: Traffic,
}

impl Peer {
    /// Whether a message of `len` bytes may go now, in one frame.
    #[inline(always)]
    pub fn admits(&self, len: usize) -> bool {
        len <= self.single && len + ENVELOPE_COST <= self.credit && self.outbox.is_empty()
    }

    /// Pays for an eager message.
    #[inline(always)]
    pub fn charge(&mut self, len: usize) {
        self.credit -= len + ENVELOPE_COST;
        self.traffic.eager.add(len);
    }
}

/// The peers that this rank has talked to. A peer's state is made on first contact.
pub struct Peers {
    all: PeerTable<Peer>,
    /// Stands for all the peers that have been forgotten, and has the sum of their traffic.
    forgotten: Option<Box<Peer>>,
    pub paths: Paths,
    /// Peers with something to send.
    pub backlog: Vec<Rank>,
    /// Once set, every new peer is lost from the start.
    pub closed: Option<Box<Fault>>,
}

/// What it takes to find the path to a new peer, and to make its state.
pub struct Paths {
    pub rank: Rank,
    pub size: u32,
    /// The ranks of this node, ascending.
    pub node: Vec<Rank>,
    pub router: Option<Router>,
    /// For `Own`, `Local` and each network.
    pub limits: Vec<Limits>,
    /// A bit for each network that has a peer.
    pub networks_in_use: u32,
    /// The network that reaches the processes of other jobs.
    pub foreign: Option<u8>,
}

impl Paths {
    #[cold]
    fn route(&self, peer: Rank) -> Route {
        assert!(peer < self.size || self.foreign.is_some(), "the job has no rank {peer}");
        let place = self.node.binary_search(&peer).ok();
        let path = match place {
            _ if peer == self.rank => Path::Own,
            Some(_) => Path::Local,
            None if peer >= self.size => Path::Network(self.foreign.unwrap_or(0)),
            None => Path::Network(self.router.as_ref().map_or(0, |router| router(peer))),
        };
        Route { peer, path, place: place.unwrap_or(0) }
    }
}

impl Peers {
    pub fn new(paths: Paths) -> Peers {
        Peers { all: PeerTable::default(), forgotten: None, paths, backlog: Vec::new(), closed: None }
    }

    /// How many ranks the job has.
    pub fn count(&self) -> usize {
        self.paths.size as usize
    }

    #[inline]
    pub fn path(&self, rank: Rank) -> Path {
        self.all.get(rank).map_or_else(|| self.paths.route(rank).path, |peer| peer.route.path)
    }

    #[inline(always)]
    pub fn known(&mut self, rank: Rank) -> Option<&mut Peer> {
        self.all.get_mut(rank)
    }

    /// Why nothing more can come from `rank`, which may be nobody.
    #[inline(always)]
    pub fn loss(&self, rank: Rank) -> Option<&Fault> {
        self.all.get(rank).map_or(&self.closed, |peer| &peer.lost).as_deref()
    }

    pub fn all_known(&self) -> impl Iterator<Item = &Peer> {
        self.all.values().chain(self.forgotten.as_deref())
    }

    /// Frees the state of a lost peer that nothing refers to any more.
    pub fn forget(&mut self, rank: Rank) {
        if self.all.get(rank).is_some_and(|peer| peer.lost.is_some() && !peer.listed)
            && let Some(mut peer) = self.all.remove(rank)
        {
            self.forgotten.iter().for_each(|earlier| peer.traffic.add(&earlier.traffic));
            self.forgotten = Some(peer);
        }
    }

    #[inline(always)]
    pub fn get(&mut self, rank: Rank) -> &mut Peer {
        self.all.slot(rank).get_or_insert_with(|| new_peer(rank, &mut self.paths, &self.closed))
    }

    /// The peer, put on the backlog because the caller is about to queue something for it.
    #[inline(always)]
    pub fn with_backlog(&mut self, rank: Rank) -> &mut Peer {
        if !std::mem::replace(&mut self.get(rank).listed, true) {
            self.backlog.push(rank);
        }
        self.get(rank)
    }

    /// Takes the peer at `index` off the backlog.
    pub fn unlist(&mut self, index: usize) {
        let rank = self.backlog.swap_remove(index);
        self.get(rank).listed = false;
    }

    #[inline(always)]
    pub fn queue(&mut self, rank: Rank, out: Out) {
        if self.get(rank).lost.is_none() {
            self.with_backlog(rank).outbox.push(out);
        }
    }

    pub fn queue_control(&mut self, rank: Rank, kind: u32, value: u32) {
        self.queue(rank, Out::Control(Control { kind, value }));
    }

    /// Says that this rank waits for `rank`, which may be nobody. A network provider notices the loss only of a
    /// peer that it has talked to, so a stranger is greeted.
    #[inline(always)]
    pub fn expect(&mut self, rank: Rank) {
        if rank != NOBODY && self.all.get(rank).is_none() {
            self.greet(rank);
        }
    }

    #[cold]
    fn greet(&mut self, rank: Rank) {
        if let Path::Network(_) = self.get(rank).route.path {
            self.queue_control(rank, wire::HELLO, 0);
        }
    }

    /// An eager message of `len` bytes from `rank` has been received.
    #[inline(always)]
    pub fn repay(&mut self, rank: Rank, len: usize) {
        let peer = self.get(rank);
        peer.owed += (len + ENVELOPE_COST) as isize;
        if peer.owed >= (peer.allowance / 4) as isize {
            self.return_credit(rank);
        }
    }

    #[cold]
    fn return_credit(&mut self, rank: Rank) {
        let owed = std::mem::take(&mut self.get(rank).owed);
        self.queue_control(rank, wire::CREDIT, owed as u32);
    }
}

#[cold]
fn new_peer(rank: Rank, paths: &mut Paths, closed: &Option<Box<Fault>>) -> Box<Peer> {
    let route = paths.route(rank);
    if let Path::Network(index) = route.path {
        paths.networks_in_use |= 1 << index;
    }
    let limits = paths.limits[route.path.index()];
    // Whole cache lines, so that every piece of a long message is aligned like the first.
    let fragment = (limits.max_frame - size_of::<MessageHeader>()) / 64 * 64;
    // A message of the eager limit must always come to fit, however much credit is held back in a batch.
    // Both ends must come to the same amount, and another job may have any size.
    let share = if rank < paths.size { ALL_CREDIT / paths.size as usize } else { 0 };
    let allowance = share.clamp(MIN_CREDIT, MAX_CREDIT).max(2 * limits.eager_limit);
    Box::new(Peer {
        route,
        limits,
        fragment,
        single: fragment.min(limits.eager_limit),
        credit: if closed.is_some() { 0 } else { allowance },
        starved: 0,
        lacked_credit: false,
        owed: 0,
        allowance,
        outbox: NumberedQueue::new(),
        streams: VecDeque::new(),
        listed: false,
        partial: None,
        fetched: NumberedQueue::new(),
        waiting: FxHashMap::default(),
        lost: closed.clone(),
        traffic: Traffic::default(),
    })
}
