//! Frames, packed into batches of one send each.
//!
//! A batch is a run of records. Each starts with a little-endian word: a frame's length, followed by its
//! bytes; or [`NOTICE`] and a write's notice; or, alone in its batch, [`GRANT`] and a number of credits.

use tramline_transport::{Error, Rank, Sink};

use crate::link::{Batch, Stage, Work};
use crate::provider::Verbs;
use crate::rail::WorkId;
use crate::sys::verbs::*;

pub const HEADER: usize = 4;
const NOTICE: u32 = 1 << 31;
const GRANT: u32 = 1 << 30;

/// So many frames to one peer between two polls leave at once. Later ones wait for company.
const PROMPT: u32 = 8;

/// Hands a batch's records to `sink`. Returns the credits that it grants, or `None` if it is damaged.
#[inline]
fn unpack(peer: Rank, mut batch: &[u8], sink: &mut dyn Sink) -> Option<u32> {
    while !batch.is_empty() {
        let (word, rest) = batch.split_first_chunk()?;
        batch = match u32::from_le_bytes(*word) {
            word @ NOTICE.. => {
                sink.landed(peer, word - NOTICE);
                rest
            }
            word @ GRANT.. => return Some(word - GRANT),
            len => {
                let (frame, rest) = rest.split_at_checked(len as usize)?;
                sink.frame(peer, frame);
                rest
            }
        };
    }
    Some(0)
}

impl Verbs {
    #[inline]
    pub(crate) fn reserve_frame(&mut self, peer: Rank, len: usize) -> Option<&mut [u8]> {
        let index = self.first_link(peer)?;
        let Batch { slot, len: used } = self.batch_with_room(index, HEADER + len)?;
        let buffers = &mut self.rails[self.links[index].rail].pool().buffers;
        Some(&mut buffers.slot(slot, used + HEADER + len)[used + HEADER..])
    }

    #[inline]
    pub(crate) fn commit_frame(&mut self, peer: Rank, len: usize) {
        let index = self.peers[peer].links.start;
        self.append(index, len as u32, len);
        self.counts.frames += 1;
        self.counts.frame_bytes += len as u64;
        let link = &mut self.links[index];
        link.burst = (self.polls, if link.burst.0 == self.polls { link.burst.1 + 1 } else { 1 });
        // After a frame of over half a slot, its like would not fit.
        if link.burst.1 <= PROMPT || len > self.slot / 2 {
            self.send_batch(index);
        }
    }

    #[inline]
    fn batch_with_room(&mut self, index: usize, bytes: usize) -> Option<Batch> {
        match self.links[index].batch {
            Some(batch) if batch.len + bytes <= self.slot => return Some(batch),
            Some(_) => self.send_batch(index),
            None => {}
        }
        let link = &self.links[index];
        let cost = u32::from(link.ring.is_some());
        if link.credits < cost {
            return None;
        }
        let batch = self.open_batch(index)?;
        self.links[index].credits -= cost;
        Some(batch)
    }

    #[inline]
    fn open_batch(&mut self, index: usize) -> Option<Batch> {
        let link = &mut self.links[index];
        let rail = &mut self.rails[link.rail];
        // A peer that is slow to receive must leave slots for the others.
        if !link.has_room(rail, 1) || link.slots >= self.sizes.send_slots / 2 {
            return None;
        }
        let batch = Batch { slot: rail.pool().free.pop()?, len: 0 };
        rail.room -= 1;
        link.batch = Some(batch);
        self.list(index);
        Some(batch)
    }

    /// Adds a record to the open batch. Its `len` bytes after the word are there already.
    #[inline]
    fn append(&mut self, index: usize, word: u32, len: usize) {
        let link = &mut self.links[index];
        let batch = link.batch.as_mut().expect("commit follows reserve");
        let bytes = self.rails[link.rail].pool().buffers.slot(batch.slot, batch.len + HEADER);
        bytes[batch.len..].copy_from_slice(&word.to_le_bytes());
        batch.len += HEADER + len;
    }

    #[inline]
    fn send_batch(&mut self, index: usize) {
        let link = &mut self.links[index];
        let Some(Batch { slot, len }) = link.batch.take() else { return };
        let rail = &mut self.rails[link.rail];
        rail.room += 1;
        let pool = rail.pool();
        let mut request = ibv_send_wr { opcode: IBV_WR_SEND, ..Default::default() };
        let work = if len <= link.qp().inline {
            request.send_flags = IBV_SEND_INLINE;
            // No completion will tell a sender who found no slot.
            self.news |= pool.free.is_empty();
            pool.free.push(slot);
            self.counts.inline += 1;
            Work::Nothing
        } else {
            link.slots += 1;
            Work::Slot(slot)
        };
        let buffer = pool.buffers.sge(slot, len);
        // SAFETY: the slot is not lent again before its completion or, if inline, before this returns.
        unsafe { self.post(index, request, buffer, work) };
    }

    /// Sends a link's notices, batch and credits. Returns whether some must wait for room.
    pub(crate) fn flush(&mut self, index: usize) -> bool {
        while let Some(&notice) = self.links[index].notices.front()
            && self.batch_with_room(index, HEADER).is_some()
        {
            self.links[index].notices.pop_front();
            self.append(index, NOTICE | notice, 0);
        }
        self.send_batch(index);
        // A grant returns at least half of the credits, so at most two are ever on their way.
        let link = &self.links[index];
        let mut owes = link.stage == Stage::Up && 2 * link.owed >= self.sizes.credits;
        if owes && self.open_batch(index).is_some() {
            let owed = std::mem::take(&mut self.links[index].owed);
            self.append(index, GRANT | owed, 0);
            self.send_batch(index);
            owes = false;
        }
        owes || !self.links[index].notices.is_empty()
    }

    /// Handles a completion of the shared receive queue.
    #[inline]
    pub(crate) fn receive_shared(&mut self, rail: usize, slot: u32, wc: &ibv_wc, sink: &mut dyn Sink) {
        if let Some(&index) = self.rails[rail].links.get(&wc.qp_num)
            && self.admit(index, wc)
        {
            let peer = self.links[index].peer;
            if wc.opcode == IBV_WC_RECV_RDMA_WITH_IMM {
                sink.landed(peer, u32::from_be(wc.imm_data));
            } else if unpack(peer, self.rails[rail].pool().buffers.slot(slot, wc.byte_len as usize), sink)
                .is_none()
            {
                self.lose(index, "it sent a damaged batch");
            }
        }
        if let Err(error) = self.rails[rail].pool().post(slot) {
            self.lose_rail(rail, &error);
        }
    }

    /// Handles a completion of a link's own receive queue.
    pub(crate) fn receive_own(&mut self, index: usize, slot: u32, wc: &ibv_wc, sink: &mut dyn Sink) {
        if !self.admit(index, wc) {
            return;
        }
        let link = &mut self.links[index];
        let ring = link.ring.as_mut().expect("only a ring has such slots");
        match unpack(link.peer, ring.slot(slot, wc.byte_len as usize), sink) {
            Some(0) => link.owed += 1,
            Some(granted) => link.credits += granted,
            None => return self.lose(index, "it sent a damaged batch"),
        }
        self.list(index);
        if let Err(error) = self.post_own(index, slot) {
            self.lose(index, &error.0);
        }
    }

    /// Gives a slot of the link's ring, which nothing else uses now, to its receive queue.
    pub(crate) fn post_own(&self, index: usize, slot: u32) -> Result<(), Error> {
        let link = &self.links[index];
        let Some(ring) = &link.ring else { return Ok(()) };
        // SAFETY: a receive slot is only read between its completion and this call.
        unsafe { link.qp().receive(WorkId::OwnSlot { link: index, slot }.pack(), ring.whole(slot)) }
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
