//! Moves an InfiniBand or RoCE peer from datagrams to links and back, with its frames in order.
//!
//! The two ends have no roles, so it does not matter if both start at once. They speak in [`Control`]s, which
//! travel among the frames in datagrams, and so arrive once and in order.
//!
//! To connect, each end sends `OFFER` with its queue pair, and `READY` once it has pointed that at the other's.
//! An end that has heard `READY` holds its frames back until its datagrams have been delivered, and then uses the link.
//!
//! To part, each end holds its frames back, finishes its transfers, and ends the first link with a last record.
//! When it has heard the other's, and its own requests are complete, it sends `DONE`. An end that has both sent
//! and heard `DONE` destroys its queue pairs, and uses datagrams again.

use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use tramline_transport::{Armed, Error, Provider, Rank, Sink};

use crate::eager::Eager;
use crate::frames::LAST;
use crate::ib::Receives;
use crate::link::{Stage, Work};
use crate::peer::{Leaving, Mode};
use crate::provider::Verbs;
use crate::sizes::{RETRIES, ack_timeout};
use crate::sys::verbs::*;

/// The code for 0.64 ms: how long a sender waits after it found no receive buffer. That is rare, and happens
/// only while peers hold credits from a time when fewer shared the buffers.
const NOT_READY_TIMER: u8 = 12;
/// The count of tries at a peer with no buffer that means for ever.
const FOR_EVER: u8 = 7;

/// While a timer of the datagram protocol is this near, as when an acknowledgement is owed, every poll runs it.
const SOON: Duration = Duration::from_millis(2);

/// In datagrams, each frame ends with a byte that says whose it is: the engine's, or one of these.
const FRAME: u8 = 0;
const OFFER: u8 = 1;
const READY: u8 = 2;
/// The sender has no room for the link, or could not set it up.
const REFUSE: u8 = 3;
const DONE: u8 = 4;

/// What one end tells the other about their links.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Control {
    /// In an offer, its first packet sequence number. In an answer, that of the offer that it answers.
    psn: u32,
    /// The queue pair that is offered, or the credits of an end that is ready.
    value: u32,
    /// The link's place among the peer's.
    route: u16,
    /// In an offer, the sender's eager ring, or zero.
    ring: u8,
    kind: u8,
}

/// Stands between the datagram protocol and the engine, and keeps what is for the provider.
struct Sorter<'a> {
    sink: &'a mut dyn Sink,
    /// Who sent each frame, and what it said if it was a control.
    heard: &'a mut Vec<(Rank, Option<Control>)>,
    silent: Vec<Rank>,
}

impl Sink for Sorter<'_> {
    fn frame(&mut self, peer: Rank, bytes: &[u8]) {
        if let Some((&FRAME, frame)) = bytes.split_last() {
            self.sink.frame(peer, frame);
            self.heard.push((peer, None));
        } else {
            self.heard.push((peer, bytemuck::try_pod_read_unaligned(bytes).ok()));
        }
    }

    fn done(&mut self, token: u64, result: Result<(), Error>) {
        self.sink.done(token, result);
    }

    fn landed(&mut self, peer: Rank, notice: u32) {
        self.sink.landed(peer, notice);
    }

    fn failed(&mut self, peer: Rank, _: Error) {
        self.silent.push(peer);
    }
}

impl Verbs {
    /// Lends room for a frame to a peer that is not connected.
    #[inline(never)]
    pub(crate) fn reserve_datagram(&mut self, peer: Rank, len: usize) -> Option<&mut [u8]> {
        if !matches!(self.meet(peer), Mode::Datagrams | Mode::Connecting) {
            return None;
        }
        if self.is_managed(peer) {
            self.note_use(peer, 0);
            return None;
        }
        let (kind, frame) = self.datagrams.reserve(peer, len + 1)?.split_last_mut()?;
        *kind = FRAME;
        Some(frame)
    }

    #[inline(never)]
    pub(crate) fn commit_datagram(&mut self, peer: Rank, len: usize) {
        self.datagrams.commit(peer, len + 1);
        self.are_datagrams_due = true;
        self.counts.datagram_frames += 1;
        self.note_use(peer, 1);
    }

    /// Runs the datagram protocol on all that has arrived.
    pub(crate) fn serve_datagrams(&mut self, sink: &mut dyn Sink) {
        let mut heard = std::mem::take(&mut self.heard);
        let mut sorter = Sorter { sink, heard: &mut heard, silent: Vec::new() };
        self.news |= self.datagrams.poll(&mut sorter);
        while self.datagrams.network().has_arrivals() {
            self.news |= self.datagrams.poll(&mut sorter);
        }
        let silent = sorter.silent;
        self.are_datagrams_due = match self.datagrams.arm() {
            Armed::Ready => true,
            Armed::Sleep(time) => time.is_some_and(|time| time < SOON),
        };
        for (peer, control) in heard.drain(..) {
            match control {
                Some(control) => self.hear(peer, control),
                None => self.peers[peer].usage.add(&mut self.traffic, 1),
            }
        }
        self.heard = heard;
        for peer in silent {
            let refusal = self.datagrams.network().refusal.as_ref().map(|refusal| format!(" ({refusal})"));
            let cause = super::no_answer(self.config.peer_timeout) + &refusal.unwrap_or_default();
            self.lose_on(peer, self.peers[peer].routes[0], &cause);
        }
    }

    fn tell(&mut self, peer: Rank, control: Control) {
        self.peers[peer].controls.push_back(control);
        self.watch(peer);
        self.send_controls(peer);
    }

    fn tell_about(&mut self, index: usize, kind: u8, psn: u32, value: u32) {
        let peer = self.links[index].peer;
        let route = (index - self.peers[peer].links.start) as u16;
        let ring = self.links[index].eager.ring().unwrap_or(0);
        self.tell(peer, Control { psn, value, route, ring, kind });
    }

    fn send_controls(&mut self, peer: Rank) {
        let controls = &mut self.peers[peer].controls;
        while let Some(control) = controls.front()
            && let Some(room) = self.datagrams.reserve(peer, size_of::<Control>())
        {
            room.copy_from_slice(bytemuck::bytes_of(control));
            self.datagrams.commit(peer, size_of::<Control>());
            self.are_datagrams_due = true;
            controls.pop_front();
        }
    }

    /// Has every poll look whether the peer can move on, until it is in a lasting mode.
    pub(super) fn watch(&mut self, peer: Rank) {
        if !std::mem::replace(&mut self.peers[peer].is_changing, true) {
            self.changing.push(peer);
        }
    }

    /// Makes a link's queue pair.
    fn prepare(&mut self, index: usize) -> Result<(), Error> {
        let link = &self.links[index];
        let rail = &self.rails[link.rail];
        let attributes = ibv_qp_attr {
            port_num: rail.source.number,
            pkey_index: rail.source.partition_index,
            qp_access_flags: rail.domain.with_atomics(IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE),
            ..Default::default()
        };
        let shared = rail.pool.as_ref().filter(|_| link.first).and_then(|pool| pool.shared.clone());
        self.make_qp(index, shared.map_or(Receives::Own(1), Receives::Shared))?;
        // Late packets of an earlier connection, to a queue pair of the same number, will be out of sequence.
        self.last_psn = self.last_psn.wrapping_add(0x9e_3779) & 0xff_ffff;
        let link = &mut self.links[index];
        link.psn = self.last_psn;
        if link.first {
            link.eager = Eager::new(&mut self.rails[link.rail]);
        }
        link.qp().enter(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS, &attributes)
    }

    fn send_offer(&mut self, index: usize) {
        let link = &self.links[index];
        self.tell_about(index, OFFER, link.psn, link.qp().number);
    }

    /// Starts to connect an idle link.
    pub(super) fn offer_link(&mut self, index: usize) -> Result<(), Error> {
        self.prepare(index).map(|()| self.send_offer(index))
    }

    fn hear(&mut self, peer: Rank, Control { psn, value, route, ring, kind }: Control) {
        let state = &mut self.peers[peer];
        if state.mode == Mode::Lost || usize::from(route) >= state.routes.len() {
            return;
        }
        if kind == DONE {
            state.leaving.is_done_there = state.mode == Mode::Leaving;
            // Its next word may be a new offer.
            return self.move_on(peer);
        }
        if kind == OFFER {
            return self.consider_offer(peer, route, psn, value, ring);
        }
        let Some(index) = state.links.clone().nth(route.into()).filter(|_| state.mode != Mode::Leaving)
        else {
            return;
        };
        let link = &mut self.links[index];
        match (kind, link.stage) {
            _ if link.psn != psn || link.given_up => {}
            (READY, Stage::Ready) if link.first => {
                link.credits = value;
                self.come_up(index);
            }
            // No datagram has tried this pair of rails.
            (READY, Stage::Ready) => self.probe(index, Work::Trial),
            (REFUSE, Stage::Calling | Stage::Ready) if link.first => self.stay_with_datagrams(peer),
            (REFUSE, Stage::Calling | Stage::Ready) => self.note(index, Err(Error("it refused".into()))),
            _ => {}
        }
    }

    fn consider_offer(&mut self, peer: Rank, route: u16, psn: u32, qp: u32, ring: u8) {
        let refusal = Control { psn, route, kind: REFUSE, ..Control::default() };
        let mode = self.peers[peer].mode;
        match mode {
            // It will hear our last record.
            Mode::Leaving => return,
            Mode::Datagrams if route > 0 || !self.has_room_for(peer) => return self.tell(peer, refusal),
            _ => {}
        }
        let index = self.links_to(peer).start + usize::from(route);
        let is_new = self.links[index].stage == Stage::Idle;
        if self.links[index].stage > Stage::Calling || self.links[index].given_up {
            return self.tell(peer, refusal);
        }
        self.advance(index, Stage::Ready);
        let prepared = if is_new { self.prepare(index) } else { Ok(()) };
        if let Err(error) = prepared.and_then(|()| self.aim(index, qp, psn)) {
            self.tell(peer, refusal);
            return self.note(index, Err(error));
        }
        self.links[index].eager.pair_with(ring);
        if is_new {
            self.send_offer(index);
        }
        let credits = self.links[index].grant(self.share);
        self.tell_about(index, READY, psn, credits);
    }

    /// Points a link's queue pair at the peer's.
    fn aim(&self, index: usize, dest_qp_num: u32, rq_psn: u32) -> Result<(), Error> {
        let link = &self.links[index];
        let rail = &self.rails[link.rail];
        let reads = rail.end.reads.min(link.far.reads);
        let attributes = ibv_qp_attr {
            ah_attr: rail.source.path(&link.far),
            path_mtu: rail.end.mtu.min(link.far.mtu).into(),
            dest_qp_num,
            rq_psn,
            sq_psn: link.psn,
            max_rd_atomic: reads,
            max_dest_rd_atomic: reads,
            min_rnr_timer: NOT_READY_TIMER,
            timeout: ack_timeout(self.config.peer_timeout),
            retry_cnt: RETRIES,
            rnr_retry: FOR_EVER,
            ..Default::default()
        };
        let path = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN;
        let receiving = IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
        let retries = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY;
        link.qp().enter(IBV_QPS_RTR, path | receiving, &attributes)?;
        link.qp().enter(IBV_QPS_RTS, retries | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC, &attributes)
    }

    /// Ends a try at a first link, which one end could not have.
    pub(super) fn stay_with_datagrams(&mut self, peer: Rank) {
        self.peers[peer].usage.note_answer(false);
        self.drop_links(peer);
    }

    fn drop_links(&mut self, peer: Rank) {
        self.peers[peer].links.clone().for_each(|index| self.close_link(index));
        self.peers[peer].leaving = Leaving::default();
        self.set_mode(peer, Mode::Datagrams);
        self.dispatch(peer);
    }

    /// Starts to give up a peer's links.
    pub(super) fn leave(&mut self, peer: Rank) {
        self.set_mode(peer, Mode::Leaving);
        self.counts.disconnections += 1;
        self.watch(peer);
        self.dispatch(peer);
    }

    /// The peer has sent its last record on this link.
    #[cold]
    pub(crate) fn hear_last(&mut self, index: usize) {
        let peer = self.links[index].peer;
        self.peers[peer].leaving.has_heard_last = true;
        self.open_rings.retain(|&open| open != index);
        if self.peers[peer].mode != Mode::Leaving {
            self.leave(peer);
        }
    }

    /// Moves on the peers whose links are being made or given up.
    pub(crate) fn serve_changing(&mut self) {
        for peer in std::mem::take(&mut self.changing) {
            self.move_on(peer);
            let state = &mut self.peers[peer];
            state.is_changing = matches!(state.mode, Mode::Connecting | Mode::Draining | Mode::Leaving)
                || !state.controls.is_empty();
            self.changing.extend(state.is_changing.then_some(peer));
        }
    }

    fn move_on(&mut self, peer: Rank) {
        self.send_controls(peer);
        let state = &mut self.peers[peer];
        if state.mode == Mode::Draining && state.controls.is_empty() && self.datagrams.has_delivered(peer) {
            state.usage.note_answer(true);
            self.set_mode(peer, Mode::Connected);
            return self.dispatch(peer);
        }
        if state.mode != Mode::Leaving {
            return;
        }
        let (links, leaving) = (state.links.clone(), &mut state.leaving);
        if state.transfers == 0 && !std::mem::replace(&mut leaving.has_said_last, true) {
            self.links[links.start].notices.push_back(LAST);
            return self.list(links.start);
        }
        let is_idle = self.links[links].iter().all(|link| link.is_idle());
        if leaving.has_said_last && leaving.has_heard_last && is_idle && !leaving.is_done_here {
            leaving.is_done_here = true;
            self.tell(peer, Control { kind: DONE, ..Control::default() });
        }
        if let Leaving { is_done_here: true, is_done_there: true, .. } = self.peers[peer].leaving {
            self.drop_links(peer);
        }
    }
}
