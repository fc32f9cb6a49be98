//! Remote reads and writes with both ranks copying: plainly if the other's memory is shared, and else by system call.
//!
//! The rank that starts a transfer cuts it into pieces and invites the peer. The two take pieces from
//! opposite ends until none is left, so a busy peer delays nothing. The lower rank always works from the
//! front: when a buffer goes back and forth, each half stays in one core's cache.

use std::collections::VecDeque;
use std::io;

use bytemuck::{Pod, Zeroable};
use slab::Slab;
use tramline_transport::{Access, Error, Key, Rank, Region, RegionId, RemoteMemory, Sink, Transfer};

use crate::pages::prepare_in_steps;
use crate::reuse::Reuse;
use crate::segment::Channel;
use crate::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::views::Views;
use crate::{Share, Shm, meet::Card};

/// Below twice this, a second system call costs more than the help saves.
const SMALLEST_PIECE: usize = 16 << 10;
/// Bounds how long one poll copies, and how long the faster rank waits for the slower.
const LARGEST_PIECE: usize = 512 << 10;
/// Piece numbers take this many bits, twice, in the shared word; a ticket takes the rest.
const PIECE_BITS: u32 = 16;
/// Set in the helper's account when one of its copies failed.
const FAILED: u64 = 1 << 63;

/// The provider's own frame: an invitation, or the notice of a write if `len` is zero.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Invitation {
    /// Tells this transfer's pieces from a later one's; or the notice.
    ticket: u32,
    /// Whether the bytes go to the invited rank.
    inbound: u32,
    region: u64,
    invited_at: u64,
    inviter_at: u64,
    len: u64,
    inviter_share: Share,
}

/// What a [`Key`] holds.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Permit {
    region: u64,
    share: Share,
}

struct Job {
    transfer: Transfer,
    writing: bool,
    notice: Option<u32>,
    /// Set once the job has started.
    ticket: Option<u32>,
    /// Pieces that this rank has taken.
    taken: usize,
    /// The peer's account of its pieces, when this rank last looked.
    helped: u64,
    result: io::Result<()>,
}

#[derive(Default)]
pub struct Joint {
    regions: Slab<(usize, usize, Access)>,
    /// The jobs with each member that has any; only the first is under way. The member that has waited longest for
    /// a piece comes first.
    queues: Vec<(usize, VecDeque<Job>)>,
    /// Whether the last poll invited a peer, or saw that one had copied.
    is_helped: bool,
    /// Invitations that this rank is working on, by member.
    helping: Vec<(usize, Invitation)>,
    tickets: u32,
    reuse: Reuse,
    views: Views,
    pub bytes: u64,
}

// SAFETY: the pointers in the jobs are registered memory, which any thread may copy.
unsafe impl Send for Joint {}

impl Joint {
    #[inline(always)]
    pub fn is_idle(&self) -> bool {
        self.queues.is_empty() && self.helping.is_empty()
    }
}

fn piece_size(len: usize) -> usize {
    let half = len.div_ceil(2).next_multiple_of(4096);
    let piece = if len < 2 * SMALLEST_PIECE { len } else { half.min(LARGEST_PIECE) };
    piece.max(len.div_ceil((1 << PIECE_BITS) - 1))
}

/// Takes the first or the last piece of the transfer with this ticket.
fn take(channel: &Channel, ticket: u32, front: bool) -> Option<usize> {
    let bounds = |word: u64| (word >> PIECE_BITS & 0xffff, word & 0xffff);
    let before = channel.untaken().fetch_update(AcqRel, Acquire, |word| {
        let (first, end) = bounds(word);
        (word >> 32 == u64::from(ticket) && first < end)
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

/// Whether the process that the card names is reachable, and is the one that made the card.
pub fn probe(card: &Card) -> bool {
    let mut name = 0u64;
    // SAFETY: `name` is eight writable bytes.
    card.name_at != 0
        && unsafe { cross_copy(card.pid, &raw mut name as usize, card.name_at, 8, false) }.is_ok()
        && name == card.name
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
        (remote, share): (u64, Share),
        len: usize,
        writing: bool,
    ) -> io::Result<()> {
        // SAFETY: the caller's promise, and a view holds the remote range.
        unsafe {
            match self.joint.views.find(&self.node, share, remote, len) {
                Some(view) if writing => view.copy_from(local as *const u8, len),
                Some(view) => view.copy_to(local as *mut u8, len),
                None => return cross_copy(self.members[place].card.pid, local, remote, len, writing),
            }
        }
        Ok(())
    }

    /// Whether several peers are copying for this rank, or have just been asked to.
    #[inline]
    pub fn has_helpers(&self) -> bool {
        self.joint.queues.len() > 1 && self.joint.is_helped
    }

    /// Copies a piece for each peer that asks, and one of this rank's own. Returns whether anything happened.
    pub(crate) fn advance_joint(&mut self, sink: &mut dyn Sink) -> bool {
        let mut helping = std::mem::take(&mut self.joint.helping);
        let mut moved = !helping.is_empty();
        helping.retain(|(place, invitation)| self.help(*place, invitation));
        self.joint.helping = helping;
        let mut queues = std::mem::take(&mut self.joint.queues);
        self.joint.is_helped = false;
        // Every peer is invited before this rank starts to copy.
        for (place, queue) in &mut queues {
            if let Some(job) = queue.front_mut().filter(|job| job.ticket.is_none()) {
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
                self.joint.bytes += job.transfer.len as u64;
                sink.done(job.transfer.token, job.result.map_err(explain));
            }
            !queue.is_empty()
        });
        if let Some(at) = queues.iter().position(|(place, _)| Some(*place) == served) {
            queues[at..].rotate_left(1);
        }
        self.joint.queues = queues;
        moved
    }

    /// Offers the job's pieces to the peer.
    fn start(&mut self, place: usize, job: &mut Job) {
        let Transfer { local, remote, len, key, .. } = job.transfer;
        let Some(channel) = self.writer(place).map(|out| out.ring.lines) else { return };
        self.joint.tickets = self.joint.tickets.wrapping_add(1);
        let (ticket, pieces) = (self.joint.tickets, len.div_ceil(piece_size(len)));
        job.ticket = Some(ticket);
        channel.helped().store(0, Relaxed);
        channel.untaken().store(u64::from(ticket) << 32 | pieces as u64, Release);
        if pieces > 1 {
            let invitation = Invitation {
                ticket,
                inbound: job.writing.into(),
                region: bytemuck::cast::<_, Permit>(key).region,
                invited_at: remote,
                inviter_at: local as u64,
                len: len as u64,
                inviter_share: self.node.share_of(local, len),
            };
            // Without room for the invitation, this rank copies every piece.
            let (filled, is_peer_at_back) = (if job.writing { 0 } else { len }, self.node.me < place);
            prepare_in_steps(local as usize, filled, is_peer_at_back, || {
                self.joint.is_helped |= self.send_private(place, bytemuck::bytes_of(&invitation));
            });
        }
    }

    /// Returns whether a piece was copied, and whether the job has ended.
    fn step(&mut self, place: usize, job: &mut Job, may_copy: bool) -> (bool, bool) {
        let Transfer { local, remote, len, key, .. } = job.transfer;
        let Some((channel, ticket)) = self.writer(place).map(|out| out.ring.lines).zip(job.ticket) else {
            job.result = Err(io::Error::other("it is lost"));
            return (false, true);
        };
        let (piece, Permit { share, .. }) = (piece_size(len), bytemuck::cast(key));
        let pieces = len.div_ceil(piece);
        let taken = may_copy.then(|| take(&channel, ticket, self.node.me < place)).flatten();
        if let Some(index) = taken {
            job.taken += 1;
            let at = index * piece;
            if job.result.is_ok() {
                let (remote, len) = ((remote + at as u64, share), piece.min(len - at));
                // SAFETY: the piece lies in the transfer, whose memory the caller keeps registered.
                job.result = unsafe { self.copy_piece(place, local as usize + at, remote, len, job.writing) };
            }
        }
        let helped = channel.helped().load(Acquire);
        self.joint.is_helped |= std::mem::replace(&mut job.helped, helped) != helped;
        if job.taken + ((helped & !FAILED) as usize) < pieces {
            return (taken.is_some(), false);
        }
        if helped & FAILED != 0 {
            job.result = Err(io::Error::other("the peer could not copy its share"));
        }
        let told = match job.notice.filter(|_| job.result.is_ok()) {
            Some(ticket) => {
                self.send_private(place, bytemuck::bytes_of(&Invitation { ticket, ..Zeroable::zeroed() }))
            }
            None => true,
        };
        (taken.is_some(), told)
    }

    /// Copies a piece for the member at `place`. Returns whether there may be more.
    fn help(&mut self, place: usize, invitation: &Invitation) -> bool {
        let (start, len) = (invitation.invited_at as usize, invitation.len as usize);
        let inbound = invitation.inbound != 0;
        // The region may be gone by now, but then so is the transfer.
        let allowed =
            self.joint.regions.get(invitation.region as usize).is_some_and(|&(base, size, access)| {
                start >= base
                    && len <= size
                    && start - base <= size - len
                    && (!inbound || access == Access::ReadWrite)
            });
        let Some(channel) = self.members[place].reader.as_ref().map(|ring| ring.lines) else { return false };
        if !allowed || !self.can_copy_at(place) {
            return false;
        }
        let Some(index) = take(&channel, invitation.ticket, self.node.me < place) else { return false };
        let piece = piece_size(len);
        let at = index * piece;
        let remote = (invitation.inviter_at.wrapping_add(at as u64), invitation.inviter_share);
        // SAFETY: the range was checked against a registered region, and the piece against the range.
        let copied = at < len
            && unsafe { self.copy_piece(place, start + at, remote, piece.min(len - at), !inbound) }.is_ok();
        if !copied {
            channel.helped().fetch_or(FAILED, Relaxed);
        }
        channel.helped().fetch_add(1, Release);
        copied && len > 2 * piece
    }

    /// Takes in one of the provider's own frames.
    pub(crate) fn private_frame(
        joint: &mut Joint,
        place: usize,
        peer: Rank,
        bytes: &[u8],
        sink: &mut dyn Sink,
    ) {
        match bytemuck::try_pod_read_unaligned::<Invitation>(bytes) {
            Ok(Invitation { len: 0, ticket, .. }) => sink.landed(peer, ticket),
            Ok(invitation) => {
                if invitation.inviter_share.len == 0 {
                    joint.reuse.note(invitation.invited_at as usize, invitation.len as usize);
                }
                joint.helping.push((place, invitation));
            }
            Err(_) => {}
        }
    }

    fn enqueue(&mut self, transfer: Transfer, writing: bool, notice: Option<u32>) {
        let place = self.place(transfer.peer);
        if bytemuck::cast::<_, Permit>(transfer.key).share.len == 0 {
            self.joint.reuse.note(transfer.local as usize, transfer.len);
        }
        let job = Job { transfer, writing, notice, ticket: None, taken: 0, helped: 0, result: Ok(()) };
        match self.joint.queues.iter_mut().find(|(member, _)| *member == place) {
            Some((_, queue)) => queue.push_back(job),
            None => self.joint.queues.push((place, VecDeque::from([job]))),
        }
    }
}

/// Use only with peers for which [`Shm::can_copy`] holds.
impl RemoteMemory for Shm {
    unsafe fn register(&mut self, start: *mut u8, len: usize, access: Access) -> Result<Region, Error> {
        let id = self.joint.regions.insert((start as usize, len, access)) as u64;
        let key: Key = bytemuck::cast(Permit { region: id, share: self.node.share_of(start, len) });
        Ok(Region { id: RegionId(id), key })
    }

    fn release(&mut self, region: RegionId) {
        self.joint.regions.try_remove(region.0 as usize);
    }

    unsafe fn write(&mut self, transfer: Transfer, notice: Option<u32>) {
        self.enqueue(transfer, true, notice);
    }

    unsafe fn read(&mut self, transfer: Transfer) {
        self.enqueue(transfer, false, None);
    }
}
