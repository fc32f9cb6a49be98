//! Credit beyond a peer's allowance, for programs that count on many small sends being buffered.
//!
//! MPI does not promise that, but every other implementation gives it. A send without credit waits for its
//! receive. If the sender's application then waits, the receiver is told. If the receiver's application goes on
//! calling the library without receiving anything from that sender, the receiver buffers the messages after all,
//! and gives more credit. So a receiver that is merely slow, or computes, still holds its senders back.

use tramline_transport::warn;
use tramline_transport::{LocalProvider, Rank};

use crate::engine::Core;
use crate::outbox::Out;
use crate::peer::{Destination, ENVELOPE_COST, Partial, Peer};
use crate::receive::Body;
use crate::requests::RequestState;
use crate::wire::{self, Malformed};
use crate::{Engine, Request};

/// The most that all peers together may overdraw.
const MAX_OVERDRAFT: usize = 256 << 20;
/// How often the application calls without receiving from a stalled sender before that gets an overdraft.
const CALLS_BEFORE_OVERDRAFT: u32 = 256;

/// Who waits for credit, in both directions.
#[derive(Default)]
pub struct Stalls {
    /// The peers that have [`Peer::lacked_credit`] set.
    receivers: Vec<Rank>,
    /// The peers that wait for this rank, each with the credit that it was owed at the last look.
    senders: Vec<(Rank, isize)>,
    /// The peers that may have an overdraft.
    debtors: Vec<Rank>,
    /// The application's calls since the last look at the senders.
    calls: u32,
    has_warned: bool,
}

impl Stalls {
    /// Notes that a send to `peer` goes without credit.
    pub fn note_lack(&mut self, peer: &mut Peer) {
        if !std::mem::replace(&mut peer.lacked_credit, true) {
            self.receivers.push(peer.route.peer);
        }
    }
}

impl<L: LocalProvider> Engine<L> {
    /// Says that the application waits or tests, and with `will_sleep` that it has done so for long. Returns
    /// whether that led to anything.
    #[inline(always)]
    pub fn note_waiting(&mut self, will_sleep: bool) -> bool {
        let Stalls { receivers, senders, .. } = &self.core.stalls;
        !(receivers.is_empty() && senders.is_empty()) && self.resolve_stalls(will_sleep)
    }

    #[cold]
    fn resolve_stalls(&mut self, will_sleep: bool) -> bool {
        let core = &mut self.core;
        core.tell_receivers();
        core.stalls.calls += 1;
        let mut has_received = false;
        if will_sleep || core.stalls.calls >= CALLS_BEFORE_OVERDRAFT {
            core.stalls.calls = 0;
            has_received = core.look_at_senders();
        }
        // A sender whose messages were received a moment ago needs a second look before this rank sleeps.
        self.catch_up() || has_received && will_sleep
    }
}

impl Core {
    /// Tells each receiver that this rank waits, once all that is queued for it has left.
    fn tell_receivers(&mut self) {
        self.stalls.receivers.retain(|&rank| {
            let peer = self.peers.get(rank);
            peer.lacked_credit = !peer.outbox.is_empty();
            let is_early = peer.lacked_credit;
            if !is_early {
                self.peers.queue_control(rank, wire::STALLED, 0);
            }
            is_early
        });
    }

    pub(crate) fn on_stalled(&mut self, rank: Rank) {
        let peer = self.peers.get(rank);
        if !peer.waiting.is_empty() && self.stalls.senders.iter().all(|sender| sender.0 != rank) {
            self.stalls.senders.push((rank, peer.owed));
        }
    }

    /// Gives an overdraft to each stalled sender from which nothing was received since the last look. Returns
    /// whether there are others.
    fn look_at_senders(&mut self) -> bool {
        let mut overdrawn = 0;
        self.stalls.debtors.retain(|&rank| {
            let owed = self.peers.get(rank).owed;
            overdrawn += owed.min(0).unsigned_abs();
            owed < 0
        });
        let (mut room, mut has_received) = (MAX_OVERDRAFT.saturating_sub(overdrawn), false);
        let mut senders = std::mem::take(&mut self.stalls.senders);
        senders.retain_mut(|(rank, owed)| {
            let peer = self.peers.get(*rank);
            if peer.waiting.is_empty() || peer.lost.is_some() {
                return false;
            }
            let is_flowing = peer.owed != *owed;
            has_received |= is_flowing;
            let is_stalled = is_flowing || !self.overdraw(*rank, &mut room);
            *owed = self.peers.get(*rank).owed;
            is_stalled
        });
        self.stalls.senders = senders;
        has_received
    }

    /// Buffers the messages of `rank` that lack credit, and gives it more, as far as `room` goes. Returns whether
    /// none of them is left waiting.
    fn overdraw(&mut self, rank: Rank, room: &mut usize) -> bool {
        let before = *room;
        let mut waiting = std::mem::take(&mut self.peers.get(rank).waiting);
        let mut is_complete = *room > 0;
        if is_complete {
            waiting.retain(|_, &mut key| {
                let body = &self.unexpected.get(key).1.body;
                if !body.waiting_send().is_some_and(|send| send.lacks_credit()) {
                    return true;
                }
                if *room == 0 {
                    is_complete = false;
                    return true;
                }
                *room = room.saturating_sub(body.len().saturating_add(ENVELOPE_COST));
                !self.buffer(rank, key)
            });
        }
        let peer = self.peers.get(rank);
        peer.waiting = waiting;
        if *room < before {
            // The overdraft doubles each time, but leaves most of what is free to other senders.
            let credit = peer.allowance.max(peer.owed.min(0).unsigned_abs()).min(*room / 4);
            (peer.owed, *room) = (peer.owed - credit as isize, *room - credit);
            if !self.stalls.debtors.contains(&rank) {
                self.stalls.debtors.push(rank);
            }
            self.peers.queue_control(rank, wire::CREDIT, credit as u32);
        }
        if !is_complete && !std::mem::replace(&mut self.stalls.has_warned, true) {
            warn!(
                "this rank holds {} MiB of messages that it has not received, which is the most, so the sends of \
                 rank {rank} wait until it receives some; post the receives earlier, or use MPI_Isend",
                MAX_OVERDRAFT >> 20
            );
        }
        is_complete
    }

    /// Turns the unexpected message `key` into an eager one, which lets its send finish. Returns false if it is
    /// too long for that.
    fn buffer(&mut self, rank: Rank, key: u32) -> bool {
        let (peer, body) = (self.peers.get(rank), &mut self.unexpected.get(key).1.body);
        let len = body.len();
        let (kind, send) = match *body {
            Body::InlineRts(send, len, bytes) => {
                *body = Body::Inline(len, bytes);
                (wire::FIN, send)
            }
            Body::AwaitingMatch(send, _) if len <= peer.limits.eager_limit => {
                *body = Body::Fetched(
                    peer.fetched.push(Partial { destination: Destination::Unexpected(key), at: 0, len }),
                    len,
                );
                (wire::FETCH, send)
            }
            _ => return false,
        };
        peer.owed -= (len + ENVELOPE_COST) as isize;
        self.peers.queue_control(rank, kind, send.request());
        true
    }

    pub(crate) fn on_fetch(&mut self, rank: Rank, send: u32) -> Result<(), Malformed> {
        let slot = self.announced(rank, send)?;
        // As for an eager message that has begun, no grant fits a send that wants nothing.
        (slot.state, slot.wanted) = (RequestState::Sending, 0);
        self.peers.queue(rank, Out::Message { request: Request::from_bits(send), synchronous: false });
        Ok(())
    }
}
