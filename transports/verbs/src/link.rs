//! One connection, and the account of its send queue.

use std::collections::VecDeque;
use std::time::Duration;

use tramline_transport::Rank;

use crate::address::End;
use crate::eager::Eager;
use crate::ib::{Buffers, QueuePair, cm};
use crate::provider::Verbs;
use crate::rail::{RAIL_DEPTH, Rail};
use crate::send_order::SendOrder;
use crate::sys::verbs::*;
use crate::transfer::Piece;
use crate::work_id::WorkId;

/// At least one work request in so many asks for a completion.
const SIGNAL_EVERY: u32 = 32;

/// How far a link's connection has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    #[default]
    Idle,
    /// We have asked the peer to connect.
    Calling,
    /// Our end can receive, but the peer's may not yet.
    Ready,
    Up,
    /// The peer is lost.
    Dead,
}

/// What the completion of a work request ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    /// Nothing, so the completion need not be asked for.
    Nothing,
    /// Nothing, but we want to hear of it.
    Probe,
    /// The doubt whether a further link leads anywhere.
    Trial,
    Slot(u32),
    /// A piece of the transfer with this index.
    Piece(usize),
    /// So many of the link's unproven writes.
    Proof(usize),
    /// The question how much the peer has written to the eager ring.
    Count,
}

/// Frames that wait for company in a send slot. A batch holds all the room that posting it takes.
#[derive(Clone, Copy)]
pub struct Batch {
    pub slot: u32,
    pub len: usize,
    /// Whether it holds one frame and nothing else.
    pub is_lone: bool,
}

/// A connection to one peer over one rail.
#[derive(Default)]
pub struct Link {
    pub peer: Rank,
    pub rail: usize,
    pub far: End,
    /// Whether it is the peer's first link, which carries the frames.
    pub first: bool,
    pub stage: Stage,
    // Dropped in this order: the device must be done with the rest before they go.
    pub qp: Option<QueuePair>,
    pub id: Option<cm::Id>,
    /// Its own receive buffers, where rdma_cm connects, and the credits that they are good for.
    pub own_buffers: Option<(Buffers, u32)>,
    pub eager: Eager,
    /// The first packet sequence number of our end, which also tells one connection from the next.
    pub psn: u32,

    /// Work requests that are not known to be complete, oldest first.
    pub sent: VecDeque<Work>,
    /// How many are known to be.
    retired: u32,
    order: SendOrder,
    /// How many at the end of `sent` will bring no completion.
    pub unsignalled: u32,
    /// Atomics that are not known to be complete.
    pub atomics: u32,
    /// Send slots that it holds.
    pub slots: u32,
    pub batch: Option<Batch>,
    /// The number of the last poll before it sent, and the frames since.
    pub burst: (u32, u32),
    pub pieces: VecDeque<Piece>,
    /// The transfers of the writes that are not known to be in place, and how many at the end no read follows.
    pub unproven: VecDeque<usize>,
    pub unprobed: usize,
    /// Records of one word that wait for room.
    pub notices: VecDeque<u32>,
    /// How many more messages the peer has buffers for, and how many more we have told it to send.
    pub credits: u32,
    pub granted: u32,
    /// Whether it is in the list of links that have something to post.
    pub listed: bool,

    /// How long it has been connecting or, once up, has posted nothing.
    pub waited: Duration,
    /// Why rdma_cm's last call failed, and the value of `waited` at which to call again.
    pub setback: Option<(String, Duration)>,
    /// Whether it has posted since the last tick.
    pub stirred: bool,
    /// Whether transfers have stopped waiting for it to connect.
    pub given_up: bool,
    /// Whether rdma_cm has said that the connection is over.
    pub is_closed: bool,
}

impl Link {
    pub fn new(peer: Rank, rail: usize, far: End, first: bool) -> Link {
        Link { peer, rail, far, first, ..Link::default() }
    }

    #[inline]
    pub fn qp(&self) -> &QueuePair {
        self.qp.as_ref().expect("a link that is connecting or up has a queue pair")
    }

    /// Whether a completion is for the queue pair that it has now.
    #[inline]
    pub fn owns(&self, wc: &ibv_wc) -> bool {
        self.qp.as_ref().is_some_and(|qp| qp.number == wc.qp_num)
    }

    /// Whether `count` more work requests may be posted.
    #[inline]
    pub fn has_room(&self, rail: &Rail, count: u32) -> bool {
        let taken = self.sent.len() as u32 + u32::from(self.batch.is_some());
        self.stage == Stage::Up && rail.room >= count as i32 && taken + count <= rail.link_depth
    }

    /// Whether all that it was given has arrived.
    pub fn is_idle(&self) -> bool {
        self.stage != Stage::Up || self.sent.is_empty() && self.batch.is_none() && self.notices.is_empty()
    }
}

impl Verbs {
    /// Posts a work request that the link has room for. If that fails, the peer is lost.
    ///
    /// # Safety
    /// As for [`QueuePair::send`].
    #[inline]
    pub(crate) unsafe fn post(
        &mut self,
        index: usize,
        mut request: ibv_send_wr,
        buffer: ibv_sge,
        work: Work,
    ) {
        let link = &mut self.links[index];
        let rail = &mut self.rails[link.rail];
        rail.room -= 1;
        link.sent.push_back(work);
        link.stirred = true;
        link.unsignalled += 1;
        // The last test keeps many links' unsignalled requests from taking all of a rail's room.
        if work != Work::Nothing
            || link.unsignalled >= SIGNAL_EVERY.min(rail.link_depth / 2)
            || rail.room < RAIL_DEPTH / 2
        {
            request.send_flags |= IBV_SEND_SIGNALED;
            link.unsignalled = 0;
            self.counts.signalled += 1;
        } else {
            self.clock.hurry = true;
        }
        let serial = link.retired.wrapping_add(link.sent.len() as u32);
        // Otherwise the peer might act on a later frame before its device has carried out the atomic.
        if link.atomics > 0 {
            request.send_flags |= IBV_SEND_FENCE;
        }
        match request.opcode {
            IBV_WR_RDMA_READ => {
                debug_assert!(work != Work::Nothing);
                link.order.note_read(serial);
            }
            IBV_WR_ATOMIC_FETCH_AND_ADD | IBV_WR_ATOMIC_CMP_AND_SWP => link.atomics += 1,
            IBV_WR_SEND_WITH_IMM | IBV_WR_RDMA_WRITE_WITH_IMM => link.eager.note_send(),
            _ => {}
        }
        request.wr_id = WorkId::Sent { link: index, serial }.pack();
        self.counts.work_requests += 1;
        // SAFETY: the caller keeps the buffer valid for as long as the device may use it.
        if let Err(error) = unsafe { link.qp().send(request, buffer) } {
            self.lose(index, &error.0);
        }
    }

    /// Reads a byte of the peer's. Once that is complete, all that was posted before is in place there,
    /// and the peer's device is alive.
    pub(crate) fn probe(&mut self, index: usize, work: Work) {
        let link = &self.links[index];
        let (remote_addr, rkey) = (link.far.exposed, link.far.exposed_key);
        let request = ibv_send_wr { opcode: IBV_WR_RDMA_READ, remote_addr, rkey, ..Default::default() };
        self.counts.probes += 1;
        // SAFETY: nobody looks at the byte.
        unsafe { self.post(index, request, self.rails[link.rail].exposed.sge(0, 1), work) };
    }

    /// Ends the work requests that the completion of `serial` shows to be over.
    pub(crate) fn retire(&mut self, index: usize, serial: u32) {
        let last = self.links[index].order.complete(serial);
        while self.links[index].retired != last
            && let Some(work) = self.links[index].sent.pop_front()
        {
            let link = &mut self.links[index];
            let rail = &mut self.rails[link.rail];
            link.retired = link.retired.wrapping_add(1);
            rail.room += 1;
            match work {
                Work::Nothing | Work::Probe => {}
                Work::Trial => self.come_up(index),
                Work::Count => link.eager.note_answer(),
                Work::Slot(slot) => {
                    link.slots -= 1;
                    rail.pool().free.push(slot);
                }
                Work::Piece(transfer) => self.piece_done(transfer),
                Work::Proof(count) => {
                    for _ in 0..count {
                        let transfer = self.links[index].unproven.pop_front();
                        transfer.into_iter().for_each(|transfer| self.piece_done(transfer));
                    }
                }
            }
        }
    }

    /// Has the next poll post what waits on this link.
    #[inline]
    pub(crate) fn list(&mut self, index: usize) {
        if !std::mem::replace(&mut self.links[index].listed, true) {
            self.listed.push(index);
        }
    }

    /// Makes a link idle again, and drops all that it holds. The next poll destroys its queue pair.
    #[cold]
    pub(crate) fn close_link(&mut self, index: usize) {
        let Link { peer, rail, far, first, listed, .. } = self.links[index];
        let mut link =
            std::mem::replace(&mut self.links[index], Link { listed, ..Link::new(peer, rail, far, first) });
        self.open_rings.retain(|&open| open != index);
        let rail = &mut self.rails[rail];
        for work in link.sent.drain(..).chain(link.batch.take().map(|batch| Work::Slot(batch.slot))) {
            rail.room += 1;
            if let Work::Slot(slot) = work {
                rail.pool().free.push(slot);
            }
        }
        if let Some(qp) = &link.qp {
            rail.links.remove(&qp.number);
            // The device starts nothing new after this, and gives back the receive buffers that it holds.
            // If it fails, destroying the queue pair will stop the device all the same.
            _ = qp.enter(IBV_QPS_ERR, 0, &Default::default());
        }
        if let Some(id) = &mut link.id {
            id.set_tag(usize::MAX);
        }
        self.closing.push(link);
    }
}
