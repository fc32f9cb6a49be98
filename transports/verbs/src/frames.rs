//! Frames, packed into batches of one send each.
//!
//! A batch is a run of records. Each starts with a little-endian word: a frame's length, followed by its
//! bytes; [`NOTICE`] and a write's notice; [`LAST`]; or, alone in its batch, [`GRANT`] and a number of credits.
//!
//! Every message but a grant costs a credit, so a sender never finds the receiver without a buffer. Where there
//! is immediate data, that returns credits too, and can say that the message is one frame with no word before
//! it. An 8-byte MPI message is then 32 bytes, which mlx5 delivers inside the completion. A small frame that is
//! alone in its batch goes to the peer's [eager ring](crate::eager) instead, if that is open.

use tramline_transport::{Error, Rank, Sink};

use crate::link::{Batch, Link, Stage, Work};
use crate::peer::Mode;
use crate::provider::Verbs;
use crate::sys::verbs::*;
use crate::work_id::WorkId;

pub const HEADER: usize = 4;
pub const NOTICE: u32 = 1 << 31;
const GRANT: u32 = 1 << 30;
/// Nothing but grants will follow on this link.
pub const LAST: u32 = 1 << 29;
/// Immediate data holds credits in its low half. Above them are a byte for the eager ring, and this flag.
const LONE: u32 = 1 << 31;

/// So many frames to one peer between two polls leave at once. Later ones wait for company.
const PROMPT: u32 = 8;

/// What a batch was, besides its frames and notices.
enum Unpacked {
    Plain,
    Last,
    Grant(u32),
    Damaged,
}

/// Hands a batch's frames and notices to `sink`.
#[inline]
fn unpack(peer: Rank, mut batch: &[u8], sink: &mut dyn Sink) -> Unpacked {
    while !batch.is_empty() {
        let Some((word, rest)) = batch.split_first_chunk() else { return Unpacked::Damaged };
        batch = match u32::from_le_bytes(*word) {
            word @ NOTICE.. => {
                sink.landed(peer, word - NOTICE);
                rest
            }
            word @ GRANT.. => return Unpacked::Grant(word - GRANT),
            LAST => return Unpacked::Last,
            len => {
                let Some((frame, rest)) = rest.split_at_checked(len as usize) else {
                    return Unpacked::Damaged;
                };
                sink.frame(peer, frame);
                rest
            }
        };
    }
    Unpacked::Plain
}

impl Link {
    /// The credits that the peer should hold, if each peer's part of the shared buffers is `share`.
    #[inline]
    fn window(&self, share: u32) -> u32 {
        self.own_buffers.as_ref().map_or(share, |own| own.1)
    }

    /// Tops up the peer's credits, and returns what it must be told.
    #[inline]
    pub fn grant(&mut self, share: u32) -> u32 {
        let owed = self.window(share).saturating_sub(self.granted);
        self.granted += owed;
        owed
    }

    /// A grant returns at least half of the credits, so at most two are ever on their way.
    #[inline]
    fn owes_grant(&self, share: u32) -> bool {
        self.first && self.stage == Stage::Up && 2 * self.granted <= self.window(share)
    }
}

impl Verbs {
    #[inline]
    pub(crate) fn reserve_frame(&mut self, peer: Rank, len: usize) -> Option<&mut [u8]> {
        let Some(state) = self.peers.get(peer).filter(|state| state.mode == Mode::Connected) else {
            return self.reserve_datagram(peer, len);
        };
        let index = state.links.start;
        let Batch { slot, len: used, .. } = self.batch_with_room(index, HEADER + len)?;
        let buffers = &mut self.rails[self.links[index].rail].pool().buffers;
        Some(&mut buffers.slot(slot, used + HEADER + len)[used + HEADER..])
    }

    #[inline]
    pub(crate) fn commit_frame(&mut self, peer: Rank, len: usize) {
        self.counts.frames += 1;
        self.counts.frame_bytes += len as u64;
        let state = &mut self.peers[peer];
        if state.mode != Mode::Connected {
            return self.commit_datagram(peer, len);
        }
        state.usage.add(&mut self.traffic, 1);
        let index = state.links.start;
        self.append(index, len as u32, len);
        let link = &mut self.links[index];
        link.burst = (self.polls, if link.burst.0 == self.polls { link.burst.1 + 1 } else { 1 });
        // After a frame of over half a slot, its like would not fit.
        if link.burst.1 <= PROMPT || len > self.slot / 2 {
            self.send_batch(index, Work::Nothing);
        } else {
            self.list(index);
        }
    }

    #[inline]
    fn batch_with_room(&mut self, index: usize, bytes: usize) -> Option<Batch> {
        match self.links[index].batch {
            Some(batch) if batch.len + bytes <= self.slot => return Some(batch),
            Some(_) => self.send_batch(index, Work::Nothing),
            None => {}
        }
        if self.links[index].credits == 0 {
            return None;
        }
        let batch = self.open_batch(index)?;
        self.links[index].credits -= 1;
        Some(batch)
    }

    #[inline]
    fn open_batch(&mut self, index: usize) -> Option<Batch> {
        let link = &mut self.links[index];
        let rail = &mut self.rails[link.rail];
        // A peer whose device is slow to answer must leave slots for the others.
        if !link.has_room(rail, 1) || link.slots >= self.sizes.send_slots / 2 {
            return None;
        }
        let batch = Batch { slot: rail.pool().free.pop()?, len: 0, is_lone: false };
        rail.room -= 1;
        link.batch = Some(batch);
        Some(batch)
    }

    /// Adds a record to the open batch. Its `len` bytes after the word are there already.
    #[inline]
    fn append(&mut self, index: usize, word: u32, len: usize) {
        let link = &mut self.links[index];
        let batch = link.batch.as_mut().expect("commit follows reserve");
        let bytes = self.rails[link.rail].pool().buffers.slot(batch.slot, batch.len + HEADER);
        bytes[batch.len..].copy_from_slice(&word.to_le_bytes());
        batch.is_lone = batch.len == 0 && len > 0;
        batch.len += HEADER + len;
    }

    /// `if_inline` is what the completion ends if the slot is free at once.
    #[inline]
    fn send_batch(&mut self, index: usize, if_inline: Work) {
        let link = &mut self.links[index];
        let Some(Batch { slot, len, is_lone }) = link.batch.take() else { return };
        let rail = &mut self.rails[link.rail];
        rail.room += 1;
        let written = if is_lone { link.write_to_ring(rail, slot, len) } else { None };
        let pool = rail.pool();
        let mut buffer = pool.buffers.sge(slot, len);
        let mut request = written.unwrap_or(ibv_send_wr { opcode: IBV_WR_SEND, ..Default::default() });
        if written.is_some() {
            link.credits += 1;
            self.counts.ring_frames += 1;
        } else if link.own_buffers.is_none() {
            let flag = if is_lone { LONE } else { 0 };
            let immediate = link.grant(self.share) | u32::from(link.eager.cleared()) << 16 | flag;
            (request.opcode, request.imm_data) = (IBV_WR_SEND_WITH_IMM, immediate.to_be());
            if is_lone {
                (buffer.addr, buffer.length) = (buffer.addr + HEADER as u64, buffer.length - HEADER as u32);
            }
        }
        let work = if buffer.length as usize <= link.qp().inline {
            request.send_flags = IBV_SEND_INLINE;
            // No completion will tell a sender who found no slot.
            self.news |= pool.free.is_empty();
            pool.free.push(slot);
            self.counts.inline += 1;
            if_inline
        } else {
            link.slots += 1;
            Work::Slot(slot)
        };
        // SAFETY: the slot is not lent again before its completion or, if inline, before this returns.
        unsafe { self.post(index, request, buffer, work) };
    }

    /// Sends a link's notices, batch and credits. Returns whether some must wait for room.
    pub(crate) fn flush(&mut self, index: usize) -> bool {
        while let Some(&notice) = self.links[index].notices.front()
            && self.batch_with_room(index, HEADER).is_some()
        {
            self.links[index].notices.pop_front();
            self.append(index, notice, 0);
        }
        let state = &self.peers[self.links[index].peer];
        // A link is given up only when its last request is known to be complete.
        let work = if state.mode == Mode::Leaving { Work::Probe } else { Work::Nothing };
        let may_send_more = !state.leaving.has_heard_last;
        self.send_batch(index, work);
        let mut owes = may_send_more && self.links[index].owes_grant(self.share);
        if owes && self.open_batch(index).is_some() {
            let owed = self.links[index].grant(self.share);
            self.append(index, GRANT | owed, 0);
            self.send_batch(index, work);
            owes = false;
        }
        owes || !self.links[index].notices.is_empty()
    }

    /// Handles a completion of the shared receive queue.
    #[inline]
    pub(crate) fn receive_shared(&mut self, rail: usize, slot: u32, wc: &ibv_wc, sink: &mut dyn Sink) {
        if let Some(&index) = self.rails[rail].links.get(&wc.qp_num)
            && self.admit(index, wc)
            && self.read_ring(index, sink)
        {
            let (link, immediate) = (&mut self.links[index], u32::from_be(wc.imm_data));
            link.eager.note_receive();
            let mut unpacked = Unpacked::Plain;
            if wc.opcode == IBV_WC_RECV_RDMA_WITH_IMM {
                sink.landed(link.peer, immediate);
            } else {
                link.credits = link.credits.saturating_add(immediate & 0xffff);
                link.eager.note_cleared((immediate >> 16) as u8);
                let bytes = self.rails[rail].pool().buffers.slot(slot, wc.byte_len as usize);
                if immediate & LONE != 0 {
                    sink.frame(link.peer, bytes);
                    self.note_lone_frame(index, wc.byte_len as usize);
                } else {
                    unpacked = unpack(link.peer, bytes, sink);
                }
            }
            self.peers[self.links[index].peer].usage.add(&mut self.traffic, 1);
            self.account(index, unpacked);
        }
        if let Err(error) = self.rails[rail].pool().post(slot) {
            self.lose_rail(rail, &error);
        }
    }

    /// Handles a completion of a link's own receive queue.
    pub(crate) fn receive_own(&mut self, index: usize, slot: u32, wc: &ibv_wc, sink: &mut dyn Sink) {
        if !self.links[index].owns(wc) || !self.admit(index, wc) {
            return;
        }
        let link = &mut self.links[index];
        let (buffers, _) =
            link.own_buffers.as_mut().expect("only a link with buffers of its own has such slots");
        let unpacked = unpack(link.peer, buffers.slot(slot, wc.byte_len as usize), sink);
        match self.post_own(index, slot) {
            Ok(()) => self.account(index, unpacked),
            Err(error) => self.lose(index, &error.0),
        }
    }

    /// Counts the credit that a message cost or brought.
    #[inline]
    fn account(&mut self, index: usize, unpacked: Unpacked) {
        let link = &mut self.links[index];
        match unpacked {
            Unpacked::Plain => link.granted = link.granted.saturating_sub(1),
            Unpacked::Grant(credits) => link.credits = link.credits.saturating_add(credits),
            Unpacked::Last if link.own_buffers.is_none() => return self.hear_last(index),
            Unpacked::Last | Unpacked::Damaged => return self.lose(index, "it sent a damaged batch"),
        }
        if link.owes_grant(self.share) {
            self.list(index);
        }
    }

    /// Gives a slot of the link's own buffers, which nothing else uses now, to its receive queue.
    pub(crate) fn post_own(&self, index: usize, slot: u32) -> Result<(), Error> {
        let link = &self.links[index];
        let Some((buffers, _)) = &link.own_buffers else { return Ok(()) };
        let buffer = (WorkId::OwnSlot { link: index, slot }.pack(), buffers.whole(slot));
        // SAFETY: a receive slot is only read between its completion and this call.
        unsafe { link.qp().receive([buffer].into_iter()) }
    }

    /// Whether a receive's completion is to be believed.
    #[inline]
    fn admit(&mut self, index: usize, wc: &ibv_wc) -> bool {
        match wc.status {
            // Only an end that is up sends.
            IBV_WC_SUCCESS if self.links[index].stage < Stage::Up => self.come_up(index),
            IBV_WC_SUCCESS => {}
            // A peer may close its end when the job is over. If it is not, our next request fails.
            IBV_WC_WR_FLUSH_ERR => return false,
            _ => self.lose_by(index, wc),
        }
        self.links[index].stage == Stage::Up
    }
}
