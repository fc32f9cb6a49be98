//! Sending what had to wait for room.

use bytemuck::bytes_of;
use tramline_transport::{Key, LocalProvider, Rank};

use crate::links::{Links, Path, Route};
use crate::overdraft::Stalls;
use crate::peer::{ENVELOPE_COST, Peer};
use crate::rendezvous::offer;
use crate::requests::{RequestState, Slot};
use crate::wire::{self, Control, MessageHeader, RemoteBuffer, Rts};
use crate::{Engine, Request};

/// The most frames that go to one peer before the engine looks at its arrivals again.
const BURST: usize = 32;
/// The same on a network, where a burst of small frames shares a packet, and large ones run out of room first.
const NETWORK_BURST: usize = 1024;
/// The most frame buffers that are kept for reuse.
const SPARE: usize = 64;

/// An entry in an outbox.
pub enum Out {
    /// A send. Whether it goes eagerly is decided when its turn comes, with the latest credit.
    Message {
        request: Request,
        synchronous: bool,
    },
    /// The place of a send that was cancelled.
    Cancelled,
    Control(Control),
    Frame(Vec<u8>),
}

/// A granted chunk of a send that goes in frames.
pub struct Stream {
    pub request: Request,
    pub chunk: u32,
    pub at: usize,
    pub end: usize,
}

/// What became of the first entry of a queue.
enum Step {
    Full,
    Partly,
    Gone,
    /// Gone, and its request has finished.
    Finished(Request),
}

impl<L: LocalProvider> Engine<L> {
    /// Returns whether anything was sent.
    #[inline(never)]
    pub(crate) fn send_backlog(&mut self) -> bool {
        let mut moved = false;
        let mut index = 0;
        while let Some(&rank) = self.core.peers.backlog.get(index) {
            let peer = self.core.peers.get(rank);
            let most = match peer.route.path {
                Path::Network(_) => NETWORK_BURST,
                // An exchange writes and reads frames in turn, which keeps both ranks busy in few cache lines.
                _ if peer.outbox.is_empty() && !self.core.chunks.is_empty() => 1,
                _ => BURST,
            };
            let sent = (0..most).take_while(|_| self.send_next(rank)).count();
            moved |= sent > 0;
            let peer = self.core.peers.get(rank);
            if peer.outbox.is_empty() && peer.streams.is_empty() {
                self.core.peers.unlist(index);
            } else {
                index += 1;
            }
        }
        self.core.has_progressed |= moved;
        moved
    }

    /// Sends one frame to `rank`, if there is one and it has room.
    fn send_next(&mut self, rank: Rank) -> bool {
        let Engine { links, core, .. } = self;
        let peer = core.peers.get(rank);
        let from_outbox = !peer.outbox.is_empty();
        let whole = |sent| if sent { Step::Gone } else { Step::Full };
        let step = match peer.outbox.front() {
            Some(&Out::Message { request, synchronous }) => match core.requests.active(request) {
                Some(slot) => {
                    let step = send_message(links, peer, &mut core.stalls, (request, slot), synchronous);
                    let started = &mut core.local_sends.started;
                    *started = started
                        .wrapping_add((slot.region.is_some() && peer.route.path == Path::Local).into());
                    step
                }
                None => Step::Gone,
            },
            Some(Out::Cancelled) => Step::Gone,
            Some(Out::Control(control)) => whole(links.send_bytes(&peer.route, bytes_of(control))),
            Some(Out::Frame(frame)) => whole(links.send_bytes(&peer.route, frame)),
            None => match peer.streams.front().map(|stream| core.requests.active(stream.request)) {
                // Grants that overlap end a send early, and its name may since have gone to another.
                Some(Some(slot))
                    if slot.state == RequestState::Sending && peer.streams[0].end <= slot.wanted =>
                {
                    send_stream(links, peer, slot)
                }
                Some(_) => Step::Gone,
                None => return false,
            },
        };
        if let Step::Full | Step::Partly = step {
            return matches!(step, Step::Partly);
        }
        if !from_outbox {
            peer.streams.pop_front();
        } else if let Some(Out::Frame(mut frame)) = peer.outbox.pop()
            && core.spare.len() < SPARE
        {
            frame.clear();
            core.spare.push(frame);
        }
        if let Step::Finished(request) = step {
            core.finish_transfer(request);
        }
        true
    }
}

fn send_message(
    links: &mut Links<impl LocalProvider>,
    peer: &mut Peer,
    stalls: &mut Stalls,
    (request, slot): (Request, &mut Slot),
    synchronous: bool,
) -> Step {
    let (len, started) = (slot.buf.len(), slot.state == RequestState::Sending);
    let is_eager = !synchronous && len <= peer.limits.eager_limit;
    if !started && (!is_eager || len + ENVELOPE_COST > peer.credit) {
        let mut name = request.to_bits();
        if is_eager {
            name |= wire::LACKS_CREDIT;
            stalls.note_lack(peer);
        }
        let is_paid_for = len <= peer.single && len + ENVELOPE_COST <= peer.credit;
        return if len <= wire::MAX_INLINE_RTS || is_paid_for {
            send_inline_rts(links, peer, name, slot)
        } else {
            send_rts(links, peer, name, slot)
        };
    }
    let first = MessageHeader { kind: wire::EAGER, detail: len as u32, envelope: slot.envelope };
    let part = peer.fragment.min(len - slot.moved);
    // SAFETY: the buffer of an active send is readable, and the part lies in it.
    let sent = unsafe {
        match started {
            true => links.send_part(
                &peer.route,
                Control { kind: wire::FRAGMENT, value: 0 },
                &slot.buf,
                slot.moved,
                part,
            ),
            false => links.send_part(&peer.route, first, &slot.buf, 0, part),
        }
    };
    if !sent {
        return Step::Full;
    }
    if !started {
        slot.state = RequestState::Sending;
        // No grant fits a send that wants nothing.
        slot.wanted = 0;
        peer.charge(len);
    }
    slot.moved += part;
    if slot.moved == len { Step::Finished(request) } else { Step::Partly }
}

fn send_inline_rts(
    links: &mut Links<impl LocalProvider>,
    peer: &mut Peer,
    name: u32,
    slot: &mut Slot,
) -> Step {
    let head = MessageHeader { kind: wire::INLINE_RTS, detail: name, envelope: slot.envelope };
    // SAFETY: the buffer of an active send is readable.
    if !unsafe { links.send_part(&peer.route, head, &slot.buf, 0, slot.buf.len()) } {
        return Step::Full;
    }
    slot.state = RequestState::AwaitingMatch;
    if slot.buf.len() > wire::MAX_INLINE_RTS {
        peer.credit -= slot.buf.len() + ENVELOPE_COST;
    }
    peer.traffic.announced.add(slot.buf.len());
    Step::Gone
}

fn send_rts(links: &mut Links<impl LocalProvider>, peer: &mut Peer, name: u32, slot: &mut Slot) -> Step {
    // A full network link is tried at every poll, which must not register the memory each time.
    let Route { path, peer: rank, .. } = peer.route;
    if matches!(path, Path::Network(_)) && links.provider(path).reserve(rank, size_of::<Rts>()).is_none() {
        return Step::Full;
    }
    let (start, len) = (slot.buf.contiguous(), slot.buf.len());
    let mut remote =
        RemoteBuffer { len: len as u64, address: start.map_or(0, |start| start as u64), key: Key::default() };
    // SAFETY: the region is released when the send finishes.
    let region = start.and_then(|start| unsafe { offer(links, peer, start, len) });
    remote.key = region.map(|region| region.key).unwrap_or_default();
    let head = MessageHeader { kind: wire::RTS, detail: name, envelope: slot.envelope };
    if !links.send_bytes(&peer.route, bytes_of(&Rts { head, remote })) {
        if let Some((region, memory)) = region.zip(links.provider(peer.route.path).remote()) {
            memory.release(region.id);
        }
        return Step::Full;
    }
    (slot.state, slot.region) = (RequestState::AwaitingMatch, region.map(|region| region.id));
    peer.traffic.announced.add(len);
    Step::Gone
}

fn send_stream(links: &mut Links<impl LocalProvider>, peer: &mut Peer, slot: &mut Slot) -> Step {
    let stream = &mut peer.streams[0];
    let part = peer.fragment.min(stream.end - stream.at);
    let head = Control { kind: wire::DATA, value: stream.chunk };
    // SAFETY: the buffer of an active send is readable, and the grant was checked to lie in it.
    if !unsafe { links.send_part(&peer.route, head, &slot.buf, stream.at, part) } {
        return Step::Full;
    }
    stream.at += part;
    slot.moved += part;
    peer.traffic.framed_bytes += part as u64;
    match (stream.at == stream.end, slot.moved >= slot.wanted && slot.busy == 0) {
        (false, _) => Step::Partly,
        (true, false) => Step::Gone,
        (true, true) => Step::Finished(stream.request),
    }
}
