//! The provider's state, and its face to the engine.

mod receive;
mod send;

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytemuck::Pod;
use tramline_transport::{
    Armed, Error, Key, Limits, LocalProvider, Provider, Rank, RemoteMemory, Sink, Stores,
};

use self::send::Outgoing;
use crate::copies::{CooperativeCopies, probe};
use crate::layout::Layout;
use crate::meet::Address;
use crate::node::Node;
use crate::prefetcher::Prefetcher;
use crate::ring::Reader;
use crate::segment::{MAX_FRAME, PairMemory};

/// From this length on, a body is [aligned like its source](crate::layout), and may take its writer's last cell.
const LARGE: usize = 1536;
/// The sleep when a wake-up cannot be relied on.
const NAP: Duration = Duration::from_micros(200);
/// A sender does not fence, so a frame whose sender has just missed the flag of a sleeper may not be visible yet.
/// `membarrier` would settle that by interrupting every rank of the node. Instead the sleeper looks after the first
/// of these times, which is enough in practice, and again after the second, which is enough by far.
const STORE_DELAY: Duration = Duration::from_micros(3);
const MAX_STORE_DELAY: Duration = Duration::from_millis(10);

/// What a rank keeps for one rank of its node.
pub(crate) struct Member {
    pub address: Address,
    writer: Option<Outgoing>,
    pub reader: Option<Reader<PairMemory>>,
    prefetcher: Prefetcher,
    /// The cells that this rank may write, with the one that it read last at the end.
    cells: Vec<u8>,
    /// How to write the long frames that find no cell.
    stores: Stores,
    polled: bool,
    /// Whether a frame came since the last look for quiet rings.
    lively: bool,
    /// The length of a frame that found no room.
    refused: Option<usize>,
    can_copy: Option<bool>,
    lost: bool,
}

/// One rank's end of the provider. Its own methods name a peer by its place in the [`Node`].
pub struct Shm {
    pub(crate) members: Vec<Member>,
    pub(crate) node: Arc<Node>,
    pub(crate) copies: CooperativeCopies,
    /// The members whose rings are polled.
    polled: Vec<usize>,
    /// The members that refused a frame.
    full: Vec<usize>,
    polls: u32,
    /// When this rank raised its flag to sleep, unless no frame can have missed that.
    asleep_since: Option<Instant>,
    failures: Vec<(Rank, Error)>,
    /// Where a body with gaps is packed on its way to a ring.
    scratch: Vec<u8>,
    /// Peers read this to see whether they can copy from this process.
    _name: Box<u64>,
}

impl Shm {
    pub(crate) fn new(node: Arc<Node>, addresses: Vec<Address>, name: Box<u64>) -> Shm {
        let copying = addresses[node.me].name_at != 0;
        let member = |address| Member {
            address,
            writer: None,
            reader: None,
            prefetcher: Prefetcher::default(),
            cells: Vec::new(),
            stores: Stores::default(),
            polled: false,
            lively: false,
            refused: None,
            can_copy: (!copying).then_some(false),
            lost: false,
        };
        Shm {
            members: addresses.into_iter().map(member).collect(),
            node,
            copies: CooperativeCopies::default(),
            polled: Vec::new(),
            full: Vec::new(),
            polls: 0,
            asleep_since: None,
            failures: Vec::new(),
            scratch: Vec::new(),
            _name: name,
        }
    }

    /// The node's shared memory.
    pub fn node(&self) -> &Arc<Node> {
        &self.node
    }

    pub(crate) fn place(&self, peer: Rank) -> usize {
        self.node.place(peer).expect("the peer is on this node")
    }
}

impl LocalProvider for Shm {
    fn members(&self) -> Vec<Rank> {
        self.node.members.clone()
    }

    #[inline(always)]
    unsafe fn send<H: Pod>(&mut self, place: usize, head: H, body: *const u8, len: usize) -> bool {
        // SAFETY: `body` is readable for `len` bytes, by the caller's promise.
        unsafe { self.send_frame(place, head, body, len) }
    }

    fn send_packed<H: Pod>(&mut self, place: usize, head: H, len: usize, pack: impl FnOnce(*mut u8)) -> bool {
        self.pack_frame(place, head, len, pack)
    }

    #[inline(always)]
    fn take_next<T>(&mut self, place: usize, tries: u32, take: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        self.take_frame(place, tries, take)
    }

    #[inline(always)]
    fn poll_until<S: Sink>(&mut self, sink: &mut S, enough: impl FnMut(&mut S) -> bool) -> bool {
        self.poll_rings(sink, enough)
    }

    fn can_copy(&mut self, place: usize) -> bool {
        let member = &mut self.members[place];
        *member.can_copy.get_or_insert_with(|| probe(&member.address))
    }

    fn is_shared(&self, key: Key) -> bool {
        crate::copies::is_shared(key)
    }

    #[inline]
    fn has_helpers(&self) -> bool {
        self.copies.has_helpers()
    }
}

/// Lets a `dyn Sink` stand where a sized one is wanted.
struct Forward<'a>(&'a mut dyn Sink);

impl Sink for Forward<'_> {
    fn frame(&mut self, peer: Rank, bytes: &[u8]) {
        self.0.frame(peer, bytes);
    }
    fn done(&mut self, token: u64, result: Result<(), Error>) {
        self.0.done(token, result);
    }
    fn landed(&mut self, peer: Rank, notice: u32) {
        self.0.landed(peer, notice);
    }
    fn failed(&mut self, peer: Rank, cause: Error) {
        self.0.failed(peer, cause);
    }
}

impl Provider for Shm {
    fn name(&self) -> &'static str {
        "shm"
    }

    fn limits(&self) -> Limits {
        Limits { max_frame: MAX_FRAME, eager_limit: 64 << 10, remote_threshold: 64 << 10, chunk: 1 << 30 }
    }

    fn address(&self) -> Vec<u8> {
        bytemuck::bytes_of(&self.members[self.node.me].address).to_vec()
    }

    fn insert_address(&mut self, peer: Rank, address: &[u8]) -> Result<String, Error> {
        let member = self
            .node
            .place(peer)
            .filter(|&place| bytemuck::bytes_of(&self.members[place].address) == address);
        member.map(|_| "it is on this node".into()).ok_or_else(|| Error("it is on another node".into()))
    }

    fn reserve(&mut self, peer: Rank, len: usize) -> Option<&mut [u8]> {
        assert!(len <= MAX_FRAME);
        let start = self.claim(self.place(peer), len)?;
        // SAFETY: the claim gave this rank `len` bytes at `start`, until the commit.
        Some(unsafe { std::slice::from_raw_parts_mut(start, len) })
    }

    fn commit(&mut self, peer: Rank, len: usize) {
        self.publish(self.place(peer), len, Layout::PLAIN);
    }

    fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        self.poll_until(&mut Forward(sink), |_| false)
    }

    fn arm(&mut self) -> Armed {
        // The wake-up may have been meant for another thread of this rank, so it counts as news.
        let mut woken = false;
        while self.node.wakeup.recv(&mut [0]).is_ok() {
            woken = true;
        }
        if woken {
            return Armed::Ready;
        }
        if !self.node.is_asleep() {
            self.asleep_since = (!self.node.prepare_sleep()).then(Instant::now);
            while self.asleep_since.is_some_and(|since| since.elapsed() < STORE_DELAY) {
                std::hint::spin_loop();
            }
        }
        let doubt = self.asleep_since.and_then(|since| MAX_STORE_DELAY.checked_sub(since.elapsed()));
        match self.has_news() {
            true => Armed::Ready,
            false => Armed::Sleep((!self.copies.is_idle()).then_some(NAP).or(doubt)),
        }
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.node.wakeup.as_fd()]
    }

    fn is_settled(&self) -> bool {
        self.copies.is_idle()
    }

    fn abandon(&mut self, peer: Rank, _: &Error) {
        let place = self.place(peer);
        let member = &mut self.members[place];
        (member.lost, member.writer, member.can_copy) = (true, None, Some(false));
    }

    fn remote(&mut self) -> Option<&mut dyn RemoteMemory> {
        if self.members[self.node.me].address.name_at == 0 { None } else { Some(self) }
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        vec![("bytes copied across processes", self.copies.bytes)]
    }
}
