//! Remote reads and writes with both ranks copying: plainly if the other's memory is shared, and else by system call.
//!
//! The rank that starts a transfer cuts it into pieces and invites the peer. The two take pieces from
//! opposite ends until none is left, so a busy peer delays nothing. The lower rank always works from the
//! front: when a buffer goes back and forth, each half stays in one core's cache.

use std::collections::VecDeque;
use std::io;

use bytemuck::{Pod, Zeroable};
use slab::Slab;
use tramline_transport::{
    Access, Error, Key, LocalProvider, Rank, Region, RegionId, RemoteMemory, Sink, Transfer,
};

use crate::reuse::Reuse;
use crate::segment::PairMemory;
use crate::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::views::Views;
use crate::{BlockRef, Shm, meet::Address};
use tramline_transport::pages::prepare_in_steps;

/// Below twice this, a second system call costs more than the help saves.
const MIN_PIECE: usize = 16 << 10;
/// Bounds how long one poll copies, and how long the faster rank waits for the slower.
const MAX_PIECE: usize = 512 << 10;
/// Piece numbers take this many bits, twice, in the shared word; a serial number takes the rest.
const PIECE_BITS: u32 = 16;
/// Set in the helper's account when one of its copies failed.
const FAILED: u64 = 1 << 63;

/// The provider's own frame: a request for help, or the notice of a write if `len` is zero.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct CopyRequest {
    /// Tells this transfer's pieces from a later one's; or the notice.
    serial: u32,
    /// Whether the bytes go to the invited rank.
    inbound: u32,
    region: u64,
    helper_at: u64,
    owner_at: u64,
    len: u64,
    owner_block: BlockRef,
}

/// What a [`Key`] holds.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RemoteKey {
    region: u64,
    share: BlockRef,
}

/// A transfer that this rank has started.
struct CopyJob {
    transfer: Transfer,
    writing: bool,
    notice: Option<u32>,
    /// Set once the job has started.
    serial: Option<u32>,
    /// Pieces that this rank has taken.
    taken: usize,
    /// The peer's account of its pieces, when this rank last looked.
    helped: u64,
    result: io::Result<()>,
}

/// One rank's registered memory, its transfers, and those that it helps with.
#[derive(Default)]
pub struct CooperativeCopies {
    regions: Slab<(usize, usize, Access)>,
    /// The jobs with each member that has any; only the first is under way. The member that has waited longest for
    /// a piece comes first.
    queues: Vec<(usize, VecDeque<CopyJob>)>,
    /// Whether the last poll invited a peer, or saw that one had copied.
    is_helped: bool,
    /// Requests for help that this rank is working on, by member.
    helping: Vec<(usize, CopyRequest)>,
    serials: u32,
    reuse: Reuse,
    views: Views,
    pub bytes: u64,
}

// SAFETY: the pointers in the jobs are registered memory, which any thread may copy.
unsafe impl Send for CooperativeCopies {}

impl CooperativeCopies {
    #[inline(always)]
    pub fn is_idle(&self) -> bool {
        self.queues.is_empty() && self.helping.is_empty()
    }

    #[inline]
    pub fn has_helpers(&self) -> bool {
        self.queues.len() > 1 && self.is_helped
    }
}

/// Whether the key's memory is a block of the segment.
pub fn is_shared(key: Key) -> bool {
    bytemuck::cast::<_, RemoteKey>(key).share.len != 0
}

fn piece_size(len: usize) -> usize {
    let half = len.div_ceil(2).next_multiple_of(4096);
    let piece = if len < 2 * MIN_PIECE { len } else { half.min(MAX_PIECE) };
    piece.max(len.div_ceil((1 << PIECE_BITS) - 1))
}

/// Takes the first or the last piece of the transfer with this serial number.
fn take(pair: &PairMemory, serial: u32, front: bool) -> Option<usize> {
    let bounds = |word: u64| (word >> PIECE_BITS & 0xffff, word & 0xffff);
    let before = pair.untaken().fetch_update(AcqRel, Acquire, |word| {
        let (first, end) = bounds(word);
        (word >> 32 == u64::from(serial) && first < end)
            .then(|| if front { word + (1 << PIECE_BITS) } else { word - 1 })
    });
    before.ok().map(bounds).map(|(first, end)| if front { first } else { end - 1 } as usize)
}

/// # Safety
/// `local` must be valid for `len` bytes, and writable unless `writing`.
unsafe fn cross_copy(pid: i32, local: usize, remote: u64, len: usize, writing: bool) -> io::Result<()> {
    let mut done = 0;
    while done < len {
        let here = libc::iovec { iov_base: (local + done) as *mut _, iov_len: len - done };
        let there = libc::iovec { iov_base: (remote as usize + done) as *mut _, iov_len: len - done };
        let call = if writing { libc::process_vm_writev } else { libc::process_vm_readv };
        // SAFETY: the caller's promise; the kernel checks the other process's range.
        match unsafe { call(pid, &here, 1, &there, 1, 0) } {
            moved @ 1.. => done += moved as usize,
            _ => return Err(io::Error::last_os_error()),
        }
    }
    Ok(())
}

/// Whether the process that the address names is reachable, and is the one that made the address.
pub fn probe(address: &Address) -> bool {
    let mut name = 0u64;
    // SAFETY: `name` is eight writable bytes.
    address.name_at != 0
        && unsafe { cross_copy(address.pid, &raw mut name as usize, address.name_at, 8, false) }.is_ok()
        && name == address.name
}

impl Shm {
    /// Copies to or from the member at `place`, whose range may lie in `share`.
    ///
    /// # Safety
    /// As for [`cross_copy`].
    unsafe fn copy_piece(
        &mut self,
        place: usize,
        local: usize,
        (remote, share): (u64, BlockRef),
        len: usize,
        writing: bool,
    ) -> io::Result<()> {
        // SAFETY: the caller's promise, and a view holds the remote range.
        unsafe {
            match self.copies.views.find(&self.node, share, remote, len) {
                Some(view) if writing => view.copy_from(local as *const u8, len),
                Some(view) => view.copy_to(local as *mut u8, len),
                None => return cross_copy(self.members[place].address.pid, local, remote, len, writing),
            }
        }
        Ok(())
    }

    /// Copies a piece for each peer that asks, and one of this rank's own. Returns whether anything happened.
    pub(crate) fn advance_copies(&mut self, sink: &mut dyn Sink) -> bool {
        let mut helping = std::mem::take(&mut self.copies.helping);
        let mut moved = !helping.is_empty();
        helping.retain(|(place, request)| self.help(*place, request));
        self.copies.helping = helping;
        let mut queues = std::mem::take(&mut self.copies.queues);
        self.copies.is_helped = false;
        // Every peer is invited before this rank starts to copy.
        for (place, queue) in &mut queues {
            if let Some(job) = queue.front_mut().filter(|job| job.serial.is_none()) {
                self.start(*place, job);
            }
        }
        let mut served = None;
        queues.retain_mut(|(place, queue)| {
            let Some(job) = queue.front_mut() else { return false };
            let (stepped, finished) = self.step(*place, job, served.is_none());
            served = served.or(stepped.then_some(*place));
            moved |= stepped || finished;
            if let Some(job) = finished.then(|| queue.pop_front()).flatten() {
                let peer = job.transfer.peer;
                let explain =
                    |error| Error(format!("cannot copy to or from the memory of rank {peer}: {error}"));
                self.copies.bytes += job.transfer.len as u64;
                sink.done(job.transfer.token, job.result.map_err(explain));
            }
            !queue.is_empty()
        });
        if let Some(at) = queues.iter().position(|(place, _)| Some(*place) == served) {
            queues[at..].rotate_left(1);
        }
        self.copies.queues = queues;
        moved
    }

    /// Offers the job's pieces to the peer.
    fn start(&mut self, place: usize, job: &mut CopyJob) {
        let Transfer { local, remote, len, key, .. } = job.transfer;
        let Some(pair) = self.writer(place).map(|out| out.ring.lines) else { return };
        self.copies.serials = self.copies.serials.wrapping_add(1);
        let (serial, pieces) = (self.copies.serials, len.div_ceil(piece_size(len)));
        job.serial = Some(serial);
        pair.helped().store(0, Relaxed);
        pair.untaken().store(u64::from(serial) << 32 | pieces as u64, Release);
        if pieces > 1 {
            let request = CopyRequest {
                serial,
                inbound: job.writing.into(),
                region: bytemuck::cast::<_, RemoteKey>(key).region,
                helper_at: remote,
                owner_at: local as u64,
                len: len as u64,
                owner_block: self.node.block_of(local, len),
            };
            // Without room for the request, this rank copies every piece.
            let (filled, is_peer_at_back) = (if job.writing { 0 } else { len }, self.node.me < place);
            prepare_in_steps(local as usize, filled, is_peer_at_back, || {
                self.copies.is_helped |= self.send_private(place, bytemuck::bytes_of(&request));
            });
        }
    }

    /// Returns whether a piece was copied, and whether the job has ended.
    fn step(&mut self, place: usize, job: &mut CopyJob, may_copy: bool) -> (bool, bool) {
        let Transfer { local, remote, len, key, .. } = job.transfer;
        let Some((pair, serial)) = self.writer(place).map(|out| out.ring.lines).zip(job.serial) else {
            job.result = Err(io::Error::other("it is lost"));
            return (false, true);
        };
        let (piece, RemoteKey { share, .. }) = (piece_size(len), bytemuck::cast(key));
        let pieces = len.div_ceil(piece);
        let taken = may_copy.then(|| take(&pair, serial, self.node.me < place)).flatten();
        if let Some(index) = taken {
            job.taken += 1;
            let at = index * piece;
            if job.result.is_ok() {
                let (remote, len) = ((remote + at as u64, share), piece.min(len - at));
                // SAFETY: the piece lies in the transfer, whose memory the caller keeps registered.
                job.result = unsafe { self.copy_piece(place, local as usize + at, remote, len, job.writing) };
            }
        }
        let helped = pair.helped().load(Acquire);
        self.copies.is_helped |= std::mem::replace(&mut job.helped, helped) != helped;
        if job.taken + ((helped & !FAILED) as usize) < pieces {
            return (taken.is_some(), false);
        }
        if helped & FAILED != 0 {
            job.result = Err(io::Error::other("the peer could not copy its share"));
        }
        let told = match job.notice.filter(|_| job.result.is_ok()) {
            Some(serial) => {
                self.send_private(place, bytemuck::bytes_of(&CopyRequest { serial, ..Zeroable::zeroed() }))
            }
            None => true,
        };
        (taken.is_some(), told)
    }

    /// Copies a piece for the member at `place`. Returns whether there may be more.
    fn help(&mut self, place: usize, request: &CopyRequest) -> bool {
        let (start, len) = (request.helper_at as usize, request.len as usize);
        let inbound = request.inbound != 0;
        // The region may be gone by now, but then so is the transfer.
        let allowed =
            self.copies.regions.get(request.region as usize).is_some_and(|&(base, size, access)| {
                start >= base
                    && len <= size
                    && start - base <= size - len
                    && (!inbound || access == Access::ReadWrite)
            });
        let Some(pair) = self.members[place].reader.as_ref().map(|ring| ring.lines) else { return false };
        if !allowed || !self.can_copy(place) {
            return false;
        }
        let Some(index) = take(&pair, request.serial, self.node.me < place) else { return false };
        let piece = piece_size(len);
        let at = index * piece;
        let remote = (request.owner_at.wrapping_add(at as u64), request.owner_block);
        // SAFETY: the range was checked against a registered region, and the piece against the range.
        let copied = at < len
            && unsafe { self.copy_piece(place, start + at, remote, piece.min(len - at), !inbound) }.is_ok();
        if !copied {
            pair.helped().fetch_or(FAILED, Relaxed);
        }
        pair.helped().fetch_add(1, Release);
        copied && len > 2 * piece
    }

    /// Takes in one of the provider's own frames.
    pub(crate) fn private_frame(
        copies: &mut CooperativeCopies,
        place: usize,
        peer: Rank,
        bytes: &[u8],
        sink: &mut dyn Sink,
    ) {
        match bytemuck::try_pod_read_unaligned::<CopyRequest>(bytes) {
            Ok(CopyRequest { len: 0, serial, .. }) => sink.landed(peer, serial),
            Ok(request) => {
                if request.owner_block.len == 0 {
                    copies.reuse.note(request.helper_at as usize, request.len as usize);
                }
                copies.helping.push((place, request));
            }
            Err(_) => {}
        }
    }

    fn enqueue(&mut self, transfer: Transfer, writing: bool, notice: Option<u32>) {
        let place = self.place(transfer.peer);
        if !is_shared(transfer.key) {
            self.copies.reuse.note(transfer.local as usize, transfer.len);
        }
        let job = CopyJob { transfer, writing, notice, serial: None, taken: 0, helped: 0, result: Ok(()) };
        match self.copies.queues.iter_mut().find(|(member, _)| *member == place) {
            Some((_, queue)) => queue.push_back(job),
            None => self.copies.queues.push((place, VecDeque::from([job]))),
        }
    }
}

/// Use only with peers for which [`LocalProvider::can_copy`] holds.
impl RemoteMemory for Shm {
    unsafe fn register(&mut self, start: *mut u8, len: usize, access: Access) -> Result<Region, Error> {
        let id = self.copies.regions.insert((start as usize, len, access)) as u64;
        let key: Key = bytemuck::cast(RemoteKey { region: id, share: self.node.block_of(start, len) });
        Ok(Region { id: RegionId(id), key })
    }

    fn release(&mut self, region: RegionId) {
        self.copies.regions.try_remove(region.0 as usize);
    }

    unsafe fn write(&mut self, transfer: Transfer, notice: Option<u32>) {
        self.enqueue(transfer, true, notice);
    }

    unsafe fn read(&mut self, transfer: Transfer) {
        self.enqueue(transfer, false, None);
    }
}
