//! Reads and writes: striped and split over links, or copied through datagrams.

use tramline_transport::{Atomic, Error, Rank, RegionId, RemoteMemory, SmallTransfer, Transfer};
use tramline_udp::direct::key_of;

use crate::address::MAX_RAILS;
use crate::connect::WORTH_A_LINK;
use crate::frames::NOTICE;
use crate::ib::atomic_request;
use crate::link::{Link, Stage, Work};
use crate::peer::{Mode, Peer};
use crate::provider::{Report, Verbs};
use crate::rail::Rail;
use crate::remote::{Keys, in_cache, in_datagrams};
use crate::sizes::STRIPED;
use crate::sys::verbs::*;

/// Room on a link that transfers leave for frames.
const FOR_FRAMES: u32 = 8;
/// One read proves at most so many writes.
const MAX_UNPROBED: usize = 16;

/// Where a device finds the local bytes of a transfer.
#[derive(Clone, Copy)]
enum Local {
    Region(RegionId),
    /// In a send slot of the first link's rail, which they are copied to or from.
    Slot(u32),
}

/// A transfer under way.
pub struct Moving {
    peer: Rank,
    token: u64,
    opcode: u32,
    /// What a read also does to its word.
    atomic: Option<Atomic>,
    place: Local,
    local: usize,
    remote: u64,
    keys: Keys,
    len: usize,
    /// The notice, unless the write carries it.
    notice: Option<u32>,
    immediate: u32,
    /// Pieces that are not complete.
    left: usize,
}

/// What one work request moves.
#[derive(Clone, Copy)]
pub struct Piece {
    transfer: usize,
    offset: usize,
    len: usize,
}

/// Where each stripe of `len` bytes ends, in proportion to `rates`.
fn stripe_ends(len: usize, rates: impl Iterator<Item = u32> + Clone) -> impl Iterator<Item = usize> {
    let all: u128 = rates.clone().map(u128::from).sum();
    rates.scan(0, move |sum, rate| {
        *sum += u128::from(rate);
        Some(((len as u128 * *sum / all) as usize).next_multiple_of(4096).min(len))
    })
}

impl Link {
    fn has_room_for_piece(&self, rail: &Rail) -> bool {
        self.has_room(rail, 2 + FOR_FRAMES.min(rail.link_depth / 4))
    }
}

impl Verbs {
    pub(crate) fn start(&mut self, transfer: Transfer, opcode: u32, notice: Option<u32>) {
        let Transfer { peer, region, local, key, remote, len, token } = transfer;
        if !matches!(self.meet(peer), Mode::Unknown | Mode::Lost) {
            self.note_use(peer, (len >> 12).clamp(1, WORTH_A_LINK as usize) as u32);
        }
        let state = &mut self.peers[peer];
        if matches!(state.mode, Mode::Unknown | Mode::Lost) {
            let error =
                state.lost.clone().unwrap_or_else(|| Error(format!("verbs does not reach rank {peer}")));
            return self.reports.push(Report::Done(token, Err(error)));
        }
        let (place, local, keys) = (Local::Region(region), local.expose_provenance(), bytemuck::cast(key));
        let moving = Moving {
            peer,
            token,
            opcode,
            atomic: None,
            place,
            local,
            remote,
            keys,
            len,
            notice,
            immediate: 0,
            left: 0,
        };
        state.waiting.push_back(self.transfers.insert(moving));
        self.dispatch(peer);
    }

    /// Starts a transfer through a send slot, if the peer's first link can take it at once.
    ///
    /// # Safety
    /// As for `RemoteMemory::try_write`, `try_read` or `try_atomic`.
    pub(crate) unsafe fn start_small(
        &mut self,
        transfer: SmallTransfer,
        opcode: u32,
        atomic: Option<Atomic>,
    ) -> bool {
        let SmallTransfer { peer, local, key, remote, len, token } = transfer;
        let Some(state) = self.peers.get_mut(peer).filter(|state| state.mode == Mode::Connected) else {
            return false;
        };
        let index = state.links.start;
        let link = &mut self.links[index];
        let is_clear = link.pieces.is_empty() && link.has_room_for_piece(&self.rails[link.rail]);
        let pool = self.rails[link.rail].pool();
        // Frames must always find a slot.
        if len > self.slot || !is_clear || pool.free.len() <= self.sizes.send_slots as usize / 2 {
            return false;
        }
        let Some(slot) = pool.free.pop() else { return false };
        if opcode == IBV_WR_RDMA_WRITE {
            // SAFETY: the caller's promise, and the slot is as long.
            unsafe { local.copy_to_nonoverlapping(pool.buffers.slot(slot, len).as_mut_ptr(), len) };
        }
        let (place, local, keys) = (Local::Slot(slot), local.expose_provenance(), bytemuck::cast(key));
        let moving = Moving {
            peer,
            token,
            opcode,
            atomic,
            place,
            local,
            remote,
            keys,
            len,
            notice: None,
            immediate: 0,
            left: 1,
        };
        link.pieces.push_back(Piece { transfer: self.transfers.insert(moving), offset: 0, len });
        state.transfers += 1;
        state.usage.add(&mut self.traffic, 1);
        if self.post_pieces(index, true) {
            self.list(index);
        }
        true
    }

    /// Starts the peer's waiting transfers, unless the links that they need are on their way.
    pub(crate) fn dispatch(&mut self, peer: Rank) {
        while let Some(&transfer) = self.peers[peer].waiting.front() {
            let Peer { mode, ref links, .. } = self.peers[peer];
            let is_striped = mode == Mode::Connected && self.transfers[transfer].len >= STRIPED;
            let is_uncalled = |&index: &usize| self.links[index].stage == Stage::Idle;
            if let Some(index) = links.clone().filter(|_| is_striped).find(is_uncalled) {
                // If that fails at once, it starts the waiting transfers itself.
                self.call(index);
                continue;
            }
            match mode {
                Mode::Datagrams | Mode::Leaving => self.copy_in_datagrams(transfer),
                Mode::Connected if self.cut_up(transfer) => self.peers[peer].transfers += 1,
                _ => break,
            }
            self.peers[peer].waiting.pop_front();
        }
        for index in self.peers[peer].links.clone() {
            if self.post_pieces(index, false) {
                self.list(index);
            }
        }
    }

    fn copy_in_datagrams(&mut self, transfer: usize) {
        let Moving { peer, token, opcode, place, local, remote, keys, len, notice, .. } =
            self.transfers.remove(transfer);
        let Local::Region(region) = place else { unreachable!("a small transfer never waits") };
        let (region, local) = (in_datagrams(region), std::ptr::with_exposed_provenance_mut(local));
        let transfer = Transfer { peer, region, local, key: key_of(keys[MAX_RAILS]), remote, len, token };
        self.counts.datagram_transfer_bytes += len as u64;
        self.are_datagrams_due = true;
        // SAFETY: the caller of `write` or `read` keeps the memory registered until it is done.
        unsafe {
            if opcode == IBV_WR_RDMA_READ {
                self.datagrams.read(transfer);
            } else {
                self.datagrams.write(transfer, notice);
            }
        }
    }

    /// Cuts a transfer into pieces, if the links that it needs are up.
    fn cut_up(&mut self, transfer: usize) -> bool {
        let Moving { peer, len, .. } = self.transfers[transfer];
        let links = self.peers[peer].links.clone();
        let wanted = if len >= STRIPED { links } else { links.start..links.start + 1 };
        if self.links[wanted.clone()].iter().any(|link| link.stage != Stage::Up && !link.given_up) {
            return false;
        }
        let mut rates = [0; MAX_RAILS];
        for (rate, link) in rates.iter_mut().zip(&self.links[wanted.clone()]) {
            *rate =
                if link.stage == Stage::Up { link.far.rate.min(self.rails[link.rail].end.rate) } else { 0 };
        }
        let (moving, mut offset) = (&mut self.transfers[transfer], 0);
        for (link, end) in self.links[wanted].iter_mut().zip(stripe_ends(len, rates.into_iter())) {
            let rail = &self.rails[link.rail];
            while offset < end {
                let len = (end - offset).min(link.far.max_message.min(rail.end.max_message) as usize);
                // Otherwise the notice is sent when every piece is in place.
                if len == moving.len
                    && link.first
                    && link.credits > 0
                    && !rail.is_managed()
                    && let Some(notice) = moving.notice.take()
                {
                    link.credits -= 1;
                    (moving.opcode, moving.immediate) = (IBV_WR_RDMA_WRITE_WITH_IMM, notice.to_be());
                }
                link.pieces.push_back(Piece { transfer, offset, len });
                (offset, moving.left) = (offset + len, moving.left + 1);
            }
        }
        true
    }

    /// Returns whether something must wait for room or, unless `is_urgent`, for the next poll.
    ///
    /// A write is complete when iWARP has buffered it, or when the peer's device has it, which may be before the
    /// peer's processor can see it. Only a read that follows proves it. One with immediate data needs no proof,
    /// since the peer learns of it by a completion.
    pub(crate) fn post_pieces(&mut self, index: usize, mut is_urgent: bool) -> bool {
        while let Some(&Piece { transfer, offset, len }) = self.links[index].pieces.front() {
            let (link, moving) = (&mut self.links[index], &self.transfers[transfer]);
            let rail = &mut self.rails[link.rail];
            if !link.has_room_for_piece(rail) {
                break;
            }
            link.pieces.pop_front();
            rail.moved += len as u64;
            let mut request = ibv_send_wr {
                opcode: moving.opcode,
                imm_data: moving.immediate,
                remote_addr: moving.remote + offset as u64,
                rkey: moving.keys[usize::from(link.far.rail)],
                ..Default::default()
            };
            if let Some(atomic) = moving.atomic {
                request = atomic_request(atomic, request.remote_addr, request.rkey);
            }
            let buffer = match moving.place {
                Local::Slot(slot) => rail.pool().buffers.sge(slot, len),
                Local::Region(region) => {
                    let lkey = self.cache.get(in_cache(region))[link.rail].lkey;
                    ibv_sge { addr: (moving.local + offset) as u64, length: len as u32, lkey }
                }
            };
            let mut work = Work::Piece(transfer);
            if moving.opcode == IBV_WR_RDMA_WRITE {
                link.unproven.push_back(transfer);
                (link.unprobed, work) = (link.unprobed + 1, Work::Nothing);
                is_urgent |= moving.notice.is_some();
                request.send_flags = if len <= link.qp().inline { IBV_SEND_INLINE } else { 0 };
            }
            // SAFETY: the caller of `write` or `read` keeps the memory registered until it is done, and a slot
            // is not lent again before that.
            unsafe { self.post(index, request, buffer, work) };
            if self.links[index].unprobed >= MAX_UNPROBED {
                self.prove(index);
            }
        }
        if is_urgent {
            self.prove(index);
        }
        !self.links[index].pieces.is_empty() || self.links[index].unprobed > 0
    }

    fn prove(&mut self, index: usize) {
        let link = &mut self.links[index];
        if link.unprobed > 0 && link.has_room(&self.rails[link.rail], 1) {
            let count = std::mem::take(&mut link.unprobed);
            self.probe(index, Work::Proof(count));
        }
    }

    pub(crate) fn piece_done(&mut self, transfer: usize) {
        self.transfers[transfer].left -= 1;
        if self.transfers[transfer].left > 0 {
            return;
        }
        let Moving { peer, token, opcode, atomic, place, local, len, notice, .. } =
            self.transfers.remove(transfer);
        self.reports.push(Report::Done(token, Ok(())));
        self.peers[peer].transfers -= 1;
        let index = self.peers[peer].links.start;
        self.links[index].atomics -= u32::from(atomic.is_some());
        if let Local::Slot(slot) = place {
            let pool = self.rails[self.links[index].rail].pool();
            if opcode == IBV_WR_RDMA_READ && local != 0 {
                let to = std::ptr::with_exposed_provenance_mut::<u8>(local);
                // SAFETY: the caller of `try_read` keeps that many bytes writable until it hears of this.
                unsafe { to.copy_from_nonoverlapping(pool.buffers.slot(slot, len).as_ptr(), len) };
            }
            pool.free.push(slot);
        }
        if let Some(notice) = notice {
            self.links[index].notices.push_back(NOTICE | notice);
            self.list(index);
        }
    }

    pub(crate) fn fail_transfers(&mut self, peer: Rank, error: &Error) {
        let state = &mut self.peers[peer];
        state.waiting.clear();
        self.transfers.retain(|_, moving| {
            if moving.peer == peer {
                self.reports.push(Report::Done(moving.token, Err(error.clone())));
                // A read may land in its slot until the queue pair is destroyed.
                if let Local::Slot(slot) = moving.place {
                    self.closing_slots.push((state.routes[0].0, slot));
                }
            }
            moving.peer != peer
        });
    }
}

#[test]
fn stripes_follow_the_rates_and_cover_everything() {
    let ends = |len, rates: &[u32]| stripe_ends(len, rates.iter().copied()).collect::<Vec<_>>();
    assert_eq!(ends(1 << 20, &[100, 0, 300, 0]), [1 << 18, 1 << 18, 1 << 20, 1 << 20]);
    assert_eq!(ends((1 << 40) + 1, &[u32::MAX; 2]), [1 << 39, (1 << 40) + 1]);
    assert_eq!(ends(5, &[1, 0]), [5, 5]);
}
