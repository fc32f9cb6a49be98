//! Starting a send.

use tramline_datatype::Buf;
use tramline_transport::Rank;

use crate::links::Path;
use crate::outbox::Out;
use crate::peer::ENVELOPE_COST;
use crate::requests::RequestState;
use crate::wire::{self, MessageHeader};
use crate::{Engine, Envelope, Fault, Request};

/// This many sends in a row without credit are a flood.
const FLOOD: usize = 256;

impl Engine {
    /// As [`Engine::try_send`], for a message that fits one line of shared memory.
    ///
    /// # Safety
    /// `start` must be readable for `len` bytes.
    #[inline(always)]
    pub unsafe fn try_send_tiny(
        &mut self,
        to: Rank,
        envelope: Envelope,
        start: *const u8,
        len: usize,
    ) -> bool {
        let (Some(peer), Some(shm)) = (self.core.peers.known(to), &mut self.links.shm) else { return false };
        if peer.route.path != Path::Shm || !peer.admits(len) {
            return false;
        }
        // SAFETY: the caller's promise.
        let sent = unsafe {
            shm.send_line(
                peer.route.place,
                MessageHeader { kind: wire::EAGER, detail: len as u32, envelope },
                start,
                len,
            )
        };
        if sent {
            peer.charge(len);
        }
        sent
    }

    /// Sends a small message at once, with no request, if nothing stands in its way.
    ///
    /// # Safety
    /// `buf` must be readable.
    #[inline(always)]
    pub unsafe fn try_send(&mut self, to: Rank, envelope: Envelope, buf: &Buf) -> bool {
        let (Some(peer), Some(start), len) = (self.core.peers.known(to), buf.contiguous(), buf.len()) else {
            return false;
        };
        if !peer.admits(len) {
            return false;
        }
        let head = MessageHeader { kind: wire::EAGER, detail: len as u32, envelope };
        // SAFETY: the caller's promise.
        let sent = unsafe { self.links.send(peer.route, bytemuck::bytes_of(&head), start, len) };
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
        // SAFETY: the caller's promise.
        if !synchronous && unsafe { self.try_send(to, envelope, &buf) } {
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
