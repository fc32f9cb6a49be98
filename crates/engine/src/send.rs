//! Starting a send.

use tramline_datatype::Buf;
use tramline_transport::{LocalProvider, Rank};

use crate::outbox::Out;
use crate::peer::ENVELOPE_COST;
use crate::requests::RequestState;
use crate::wire::{self, MessageHeader};
use crate::{Engine, Envelope, FAST_PATHS, Fault, Request};

/// This many sends in a row without credit are a flood.
const FLOOD: usize = 256;

impl<L: LocalProvider> Engine<L> {
    /// The fast path: sends a message of one frame at once, with no request, if nothing stands in its way.
    ///
    /// # Safety
    /// `start` must be readable for `len` bytes.
    #[inline(always)]
    pub unsafe fn try_send(&mut self, to: Rank, envelope: Envelope, start: *const u8, len: usize) -> bool {
        let Some(peer) = self.core.peers.known(to).filter(|peer| FAST_PATHS && peer.admits(len)) else {
            return false;
        };
        let head = MessageHeader { kind: wire::EAGER, detail: len as u32, envelope };
        // SAFETY: `start` is readable for `len` bytes, and no provider keeps it.
        let sent = unsafe { self.links.send(&peer.route, head, start, len) };
        if sent {
            peer.charge(len);
        }
        sent
    }

    /// Starts a send. A `synchronous` one finishes only once it has been matched.
    ///
    /// # Safety
    /// `buf` must stay readable until the request finishes.
    #[inline(always)]
    pub unsafe fn send(
        &mut self,
        to: Rank,
        envelope: Envelope,
        buf: Buf,
        synchronous: bool,
        cookie: u32,
    ) -> Result<Request, Box<Fault>> {
        self.end_watch();
        if let (false, Some(start)) = (synchronous, buf.contiguous())
            // SAFETY: `buf` is readable, by the caller's promise.
            && unsafe { self.try_send(to, envelope, start, buf.len()) }
        {
            return Ok(Request::SENT);
        }
        let (request, _) = self.core.requests.open(RequestState::Done, to, cookie)?;
        self.queue_send(request, to, envelope, buf, synchronous);
        Ok(request)
    }

    #[inline(never)]
    fn queue_send(&mut self, request: Request, to: Rank, envelope: Envelope, buf: Buf, synchronous: bool) {
        let peer = self.core.peers.get(to);
        if buf.len() <= peer.limits.eager_limit && buf.len() + ENVELOPE_COST > peer.credit {
            // The credit may be waiting to be read. But a poll ends a burst, so a flood looks only now and then.
            peer.starved += 1;
            if peer.starved < FLOOD || peer.starved.is_multiple_of(FLOOD) {
                self.poll();
            }
        }
        let Some(slot) = self.core.requests.get(request) else { return };
        slot.fault = self.core.peers.get(to).lost.clone();
        if slot.fault.is_none() {
            (slot.state, slot.envelope, slot.buf, slot.moved) = (RequestState::Queued, envelope, buf, 0);
            slot.number = self.core.peers.with_backlog(to).outbox.push(Out::Message { request, synchronous });
            self.catch_up();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Config, Fabric};

    #[test]
    fn a_synchronous_send_brings_its_bytes_waits_for_its_match_and_gives_its_credit_back() {
        let fabric = Fabric { size: 1, ..Fabric::default() };
        let mut engine = Engine::<tramline_shm::Shm>::new(0, fabric, Config::default());
        let envelope = Envelope { context: 0, source: 0, tag: 0 };
        for len in [wire::MAX_INLINE_RTS, wire::MAX_INLINE_RTS + 1, 4000] {
            for way in ["posted", "unexpected", "cancelled"] {
                let (mut sent, mut got) = (vec![7u8; len], vec![0u8; len]);
                let (from, to) = (Buf::bytes(sent.as_mut_ptr(), len), Buf::bytes(got.as_mut_ptr(), len));
                // SAFETY: the buffer outlives the receive.
                let post =
                    |engine: &mut Engine<_>| unsafe { engine.receive(Some(0), envelope, to.clone(), 0) };
                let mut receive = (way == "posted").then(|| post(&mut engine));
                // SAFETY: the buffer outlives the send.
                let send = unsafe { engine.send(0, envelope, from, true, 0) }.unwrap();
                while engine.poll() {}
                assert_eq!(engine.is_active(send), way != "posted");
                match way {
                    "unexpected" => receive = Some(post(&mut engine)),
                    "cancelled" => engine.cancel(send),
                    _ => {}
                }
                while engine.poll() {}
                assert_eq!(engine.take(send).unwrap().unwrap().cancelled, receive.is_none());
                if let Some(receive) = receive {
                    assert_eq!((engine.take(receive.unwrap()).unwrap().unwrap().len, got), (len, sent));
                }
                let peer = engine.core.peers.get(0);
                assert_eq!(peer.credit + peer.owed as usize, peer.allowance, "{len} bytes, {way}");
            }
        }
    }
}
