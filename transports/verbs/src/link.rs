//! One connection, and the account of its send queue.

use std::collections::VecDeque;
use std::time::Duration;

use tramline_transport::{Error, Rank};

use crate::address::End;
use crate::ib::{AddressHandle, Buffers, QueuePair, cm};
use crate::provider::{Report, Verbs};
use crate::rail::{RAIL_DEPTH, Rail, WorkId};
use crate::sys::verbs::*;
use crate::transfer::Piece;

/// At least one work request in so many asks for a completion.
const SIGNAL_EVERY: u32 = 16;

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
    Slot(u32),
    /// A piece of the transfer with this index.
    Piece(usize),
}

/// Frames that wait for company in a send slot. A batch holds all the room that posting it takes.
#[derive(Clone, Copy)]
pub struct Batch {
    pub slot: u32,
    pub len: usize,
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
    pub handle: Option<AddressHandle>,
    /// Its own receive buffers, where rdma_cm connects.
    pub ring: Option<Buffers>,

    /// Work requests that are not known to be complete, oldest first.
    pub sent: VecDeque<Work>,
    /// How many are known to be.
    retired: u32,
    /// How many at the end of `sent` will bring no completion.
    pub unsignalled: u32,
    /// Send slots that it holds.
    pub slots: u32,
    pub batch: Option<Batch>,
    /// The number of the last poll before it sent, and the frames since.
    pub burst: (u32, u32),
    pub pieces: VecDeque<Piece>,
    pub notices: VecDeque<u32>,
    /// Where there is a ring: messages that the peer has buffers for, and ours that it has not heard of.
    pub credits: u32,
    pub owed: u32,
    /// Whether it is in the list of links that have something to post.
    pub listed: bool,

    /// How long it has been connecting or, once up, has posted nothing.
    pub waited: Duration,
    /// The value of `waited` at which to ask for a connection again.
    pub ask_again: Duration,
    /// Whether it has posted since the last tick.
    pub stirred: bool,
    /// Whether transfers have stopped waiting for it to connect.
    pub given_up: bool,
}

impl Link {
    pub fn new(peer: Rank, rail: usize, far: End, first: bool) -> Link {
        Link { peer, rail, far, first, ..Link::default() }
    }

    #[inline]
    pub fn qp(&self) -> &QueuePair {
        self.qp.as_ref().expect("a link that is connecting or up has a queue pair")
    }

    /// Whether `count` more work requests may be posted.
    #[inline]
    pub fn has_room(&self, rail: &Rail, count: u32) -> bool {
        let taken = self.sent.len() as u32 + u32::from(self.batch.is_some());
        self.stage == Stage::Up && rail.room >= count && taken + count <= rail.link_depth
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
        request.wr_id =
            WorkId::Sent { link: index, serial: link.retired.wrapping_add(link.sent.len() as u32) }.pack();
        self.counts.work_requests += 1;
        // SAFETY: the caller's promise.
        if let Err(error) = unsafe { link.qp().send(request, buffer) } {
            self.lose(index, &error.0);
        }
    }

    /// Reads a byte of the peer's. Once that is complete, all that was posted before is in place there,
    /// and the peer's device is alive.
    pub(crate) fn probe(&mut self, index: usize, work: Work) {
        let link = &self.links[index];
        let (remote_addr, rkey) = (link.far.probe, link.far.probe_key);
        let request = ibv_send_wr { opcode: IBV_WR_RDMA_READ, remote_addr, rkey, ..Default::default() };
        self.counts.probes += 1;
        // SAFETY: nobody looks at the byte.
        unsafe { self.post(index, request, self.rails[link.rail].probes.sge(1, 1), work) };
    }

    /// Ends the work requests up to `serial`.
    pub(crate) fn retire(&mut self, index: usize, serial: u32) {
        while self.links[index].retired != serial
            && let Some(work) = self.links[index].sent.pop_front()
        {
            let link = &mut self.links[index];
            let rail = &mut self.rails[link.rail];
            link.retired = link.retired.wrapping_add(1);
            rail.room += 1;
            match work {
                Work::Nothing | Work::Probe => {}
                Work::Slot(slot) => {
                    link.slots -= 1;
                    rail.pool().free.push(slot);
                }
                Work::Piece(transfer) => self.piece_done(transfer),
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

    /// Gives up the peer of a link for good, and ends all that was under way with it.
    #[cold]
    pub(crate) fn lose(&mut self, index: usize, cause: &str) {
        let Link { peer, rail, far, stage, .. } = self.links[index];
        if stage == Stage::Dead {
            return;
        }
        let error = Error(format!("lost rank {peer} at {far} over {}: {cause}", self.rails[rail].name));
        for link in &mut self.links[self.peers[peer].links.clone()] {
            let rail = &mut self.rails[link.rail];
            link.stage = Stage::Dead;
            // The device starts nothing new after this, and gives back the receive buffers that it holds.
            if link.qp.as_ref().is_some_and(|qp| qp.enter(IBV_QPS_ERR, 0, &Default::default()).is_err()) {
                link.qp = None;
            }
            for work in link.sent.drain(..).chain(link.batch.take().map(|batch| Work::Slot(batch.slot))) {
                rail.room += 1;
                if let Work::Slot(slot) = work {
                    rail.pool().free.push(slot);
                }
            }
            link.pieces.clear();
            link.notices.clear();
        }
        self.closing.extend(self.peers[peer].links.clone());
        self.fail_transfers(peer, &error);
        self.reports.push(Report::Failed(peer, error.clone()));
        self.peers[peer].lost = Some(error);
    }
}
