//! What any thread may do with the node's shared memory: allocate from it, and wake a peer.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::Arc;

use rustix::fs::{FallocateFlags, fallocate};
use tramline_transport::Rank;

use crate::mapping::Mapping;
use crate::segment::Segment;
use crate::sync::Ordering;

/// The ranks that share one segment, as one of them sees them.
pub struct Node {
    pub(crate) segment: Segment,
    /// This rank's place among the members.
    pub(crate) me: usize,
    /// The members' ranks, ascending.
    pub(crate) members: Vec<Rank>,
    pub(crate) alarms: Vec<SocketAddr>,
    /// Readable when a peer has woken this rank.
    pub(crate) alarm: UnixDatagram,
}

impl Node {
    /// The place of `rank` among the members, if it is one.
    pub fn place(&self, rank: Rank) -> Option<usize> {
        self.members.binary_search(&rank).ok()
    }

    /// Call after storing, in shared memory, something that the member at `place` may wait for.
    #[inline]
    pub fn nudge(&self, place: usize) {
        if self.segment.door(place).nudge() {
            self.wake(place);
        }
    }

    /// Nudges every other member.
    pub fn nudge_all(&self) {
        (0..self.members.len()).filter(|&place| place != self.me).for_each(|place| self.nudge(place));
    }

    #[cold]
    pub(crate) fn wake(&self, place: usize) {
        // Unread datagrams count against the sender's buffer, so a rank that wakes hundreds of peers can
        // run out. A fresh socket has room, unless the peer's queue is full: then it wakes anyway.
        if self.alarm.send_to_addr(&[0], &self.alarms[place]).is_err()
            && let Ok(spare) = UnixDatagram::unbound()
            && spare.set_nonblocking(true).is_ok()
        {
            let _ = spare.send_to_addr(&[0], &self.alarms[place]);
        }
    }

    /// Allocates zeroed memory that other members can [`map`](Node::map); `len` is at least one.
    pub fn allocate(self: &Arc<Self>, len: usize) -> io::Result<Block> {
        let memory = rustix::system::sysinfo();
        if len as u64 / u64::from(memory.mem_unit) > memory.totalram + memory.totalswap {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        let len = len.next_multiple_of(rustix::param::page_size());
        // Offsets are never used twice, so a peer's stale mapping cannot reach a later block.
        let offset =
            self.segment.heap_at + self.segment.heap_cursor().fetch_add(len as u64, Ordering::Relaxed);
        let block = Block { map: self.map(offset, len)?, offset, len, node: self.clone() };
        self.segment.back(offset, len)?;
        Ok(block)
    }

    /// Maps the block that a member allocated at `offset`.
    pub fn map(&self, offset: u64, len: usize) -> io::Result<Mapping> {
        Mapping::shared(self.segment.file.as_fd(), offset, len)
    }
}

/// Shared memory that this rank allocated. Dropping it gives the pages back to the system; a peer
/// that still maps them reads zeroes.
pub struct Block {
    map: Mapping,
    offset: u64,
    len: usize,
    node: Arc<Node>,
}

impl Block {
    /// The first byte, on a page boundary.
    pub fn start(&self) -> *mut u8 {
        self.map.start()
    }

    /// What peers pass to [`Node::map`].
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Keeps the pages for as long as the job runs, for peers that may still read them.
    pub fn abandon(&mut self) {
        self.len = 0;
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.len > 0 {
            let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            let _ = fallocate(&self.node.segment.file, flags, self.offset, self.len as u64);
        }
    }
}
