//! What any thread may do with the node's shared memory: allocate from it, and wake a peer.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::Arc;

use rustix::fs::{FallocateFlags, fallocate};
use tramline_transport::Rank;

use crate::mapping::Mapping;
use crate::segment::{Segment, check_length};
use crate::sync::Ordering;

/// The ranks that share one segment, as one of them sees them.
pub struct Node {
    pub(crate) segment: Segment,
    /// This rank's place among the members.
    pub(crate) me: usize,
    /// The members' ranks, ascending.
    pub(crate) members: Vec<Rank>,
    pub(crate) wakeups: Vec<SocketAddr>,
    /// Readable when a peer has woken this rank.
    pub(crate) wakeup: UnixDatagram,
    pub(crate) single_copy: bool,
}

impl Node {
    /// The place of `rank` among the members, if it is one.
    pub fn place(&self, rank: Rank) -> Option<usize> {
        self.members.binary_search(&rank).ok()
    }

    /// How many members there are.
    pub fn size(&self) -> usize {
        self.members.len()
    }

    /// Whether the user lets ranks copy straight between their memories.
    pub fn allows_single_copy(&self) -> bool {
        self.single_copy
    }

    #[inline]
    pub(crate) fn notify(&self, place: usize) {
        self.notify_each([place]);
    }

    /// Call after storing, in shared memory, something that the members at `places` may wait for.
    #[inline]
    pub fn notify_each(&self, places: impl IntoIterator<Item = usize>) {
        self.segment.fences.light();
        places
            .into_iter()
            .filter(|&place| self.segment.doorbell(place).claim_wake())
            .for_each(|place| self.wake(place));
    }

    /// Has the next peer with news wake this rank. False if such news may be missed.
    #[must_use]
    pub fn prepare_sleep(&self) -> bool {
        self.segment.doorbell(self.me).prepare_sleep()
    }

    /// Whether no peer has set out to wake this rank since [`Node::prepare_sleep`].
    pub fn is_asleep(&self) -> bool {
        self.segment.doorbell(self.me).asleep.load(Ordering::Relaxed) != 0
    }

    /// Notifies every member.
    pub fn notify_all(&self) {
        self.notify_each(0..self.members.len());
    }

    #[cold]
    pub(crate) fn wake(&self, place: usize) {
        // Unread datagrams count against the sender's buffer, so a rank that wakes hundreds of peers can
        // run out. A fresh socket has room, unless the peer's queue is full: then it wakes anyway.
        if self.wakeup.send_to_addr(&[0], &self.wakeups[place]).is_err()
            && let Ok(spare) = UnixDatagram::unbound()
            && spare.set_nonblocking(true).is_ok()
        {
            let _ = spare.send_to_addr(&[0], &self.wakeups[place]);
        }
    }

    /// Sets aside zeroed memory, and gives its offset for [`Node::map`]; `len` is at least one.
    pub fn reserve(&self, len: usize) -> io::Result<u64> {
        let offset = self.claim(len)?;
        self.segment.back(offset, len).inspect_err(|_| self.free(offset, len)).map(|()| offset)
    }

    /// A range of the file, with no memory yet.
    fn claim(&self, len: usize) -> io::Result<u64> {
        check_fits_in_memory(len)?;
        // Offsets are never used twice, so a peer's stale mapping cannot reach a later block.
        let (heap_at, cursor) = (self.segment.heap_at, self.segment.heap_cursor());
        // A refusal must not use up the offsets that a smaller block could have.
        check_length(heap_at + cursor.load(Ordering::Relaxed) + len as u64)?;
        Ok(heap_at + cursor.fetch_add(whole_pages(len), Ordering::Relaxed))
    }

    /// Whether the range lies in what the members have ever reserved.
    pub(crate) fn has_reserved(&self, offset: u64, len: u64) -> bool {
        let end = offset.checked_sub(self.segment.heap_at).and_then(|start| start.checked_add(len));
        end.is_some_and(|end| end <= self.segment.heap_cursor().load(Ordering::Relaxed))
    }

    /// Gives reserved memory back to the system. Whoever still maps it reads zeroes.
    pub fn free(&self, offset: u64, len: usize) {
        let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        let _ = fallocate(&self.segment.file, flags, offset, whole_pages(len));
    }

    /// Maps memory that a member has reserved.
    pub fn map(&self, offset: u64, len: usize) -> io::Result<Mapping> {
        Mapping::shared(self.segment.file.as_fd(), offset, len)
    }

    /// Reserves and maps memory, which is freed when the block is dropped.
    pub fn allocate(self: &Arc<Self>, len: usize) -> io::Result<Block> {
        // The mapping comes first, because `ulimit -v` refuses that at no cost.
        let offset = self.claim(len)?;
        let block = Block { map: self.map(offset, len)?, offset, len, node: self.clone() };
        self.segment.back(offset, len).map(|()| block)
    }
}

/// Fails if `len` bytes are more than the machine's memory and swap together.
pub fn check_fits_in_memory(len: usize) -> io::Result<()> {
    let memory = rustix::system::sysinfo();
    let total = (memory.totalram + memory.totalswap) * u64::from(memory.mem_unit);
    if len as u64 > total {
        let cause = format!("{len} bytes are more than this host's memory and swap, which are {total} bytes");
        return Err(io::Error::new(io::ErrorKind::OutOfMemory, cause));
    }
    Ok(())
}

fn whole_pages(len: usize) -> u64 {
    len.next_multiple_of(rustix::param::page_size()) as u64
}

/// Shared memory that this rank allocated.
pub struct Block {
    map: Mapping,
    offset: u64,
    pub(crate) len: usize,
    pub(crate) node: Arc<Node>,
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
}

impl Drop for Block {
    fn drop(&mut self) {
        self.node.free(self.offset, self.len);
    }
}
