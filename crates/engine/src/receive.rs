//! Receives, probes, and eager messages on arrival.

use std::collections::hash_map::Entry;

use tramline_datatype::Buf;
use tramline_transport::copy::{copy, stream};
use tramline_transport::{LocalProvider, Rank};

use crate::engine::Core;
use crate::links::Path;
use crate::peer::{Destination, Partial, Peer};
use crate::requests::{NOBODY, RequestState, Slot};
use crate::wire::{self, Malformed, MessageHeader, RemoteBuffer, split};
use crate::{Engine, Envelope, FAST_PATHS, Fault, Request, Status};

/// Payloads up to this size wait in the queue itself.
const INLINE: usize = wire::MAX_INLINE_RTS;

/// A message that came before its receive.
pub struct Message {
    pub arrival: Arrival,
    pub body: Body,
}

/// Who sent a message, and its number among all that have come to this rank. The numbers wrap.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub peer: Rank,
    pub number: u32,
}

/// What this rank holds of an unexpected message.
pub enum Body {
    Inline(u8, [u8; INLINE]),
    /// The bytes so far, and the whole length.
    Stored(Vec<u8>, usize),
    /// The send, and what it holds.
    AwaitingMatch(WaitingSend, RemoteBuffer),
    /// The send, and all that it holds.
    InlineRts(WaitingSend, u8, [u8; INLINE]),
    /// The same for a longer message, which has cost credit.
    StoredRts(WaitingSend, Vec<u8>),
    /// The message's number among those fetched from its sender, and its length. No byte has come yet.
    Fetched(usize, usize),
    /// All the bytes of a message that was received and put back. Its credit has been returned.
    PutBack(Vec<u8>),
}

/// A peer's send that waits for its match, as its first frame names it.
#[derive(Clone, Copy)]
pub struct WaitingSend(pub u32);

impl WaitingSend {
    /// The sender's request.
    pub fn request(self) -> u32 {
        self.0 & !wire::LACKS_CREDIT
    }

    pub fn lacks_credit(self) -> bool {
        self.0 & wire::LACKS_CREDIT != 0
    }
}

impl Body {
    pub fn len(&self) -> usize {
        match *self {
            Body::Inline(len, _) | Body::InlineRts(_, len, _) => len.into(),
            Body::Stored(_, len) | Body::Fetched(_, len) => len,
            Body::AwaitingMatch(_, remote) => remote.len as usize,
            Body::PutBack(ref bytes) | Body::StoredRts(_, ref bytes) => bytes.len(),
        }
    }

    /// The send, if that waits for the match.
    pub fn waiting_send(&self) -> Option<WaitingSend> {
        match *self {
            Body::AwaitingMatch(send, _) | Body::InlineRts(send, ..) | Body::StoredRts(send, _) => Some(send),
            _ => None,
        }
    }
}

/// The bytes as the queue holds them, if they are few enough.
#[inline(always)]
fn inlined(bytes: &[u8]) -> Option<[u8; INLINE]> {
    let mut inline = [0; INLINE];
    inline.get_mut(..bytes.len())?.copy_from_slice(bytes);
    Some(inline)
}

impl Slot {
    /// Pairs a receive with a message of `sent` bytes.
    #[inline(always)]
    pub(crate) fn accept(&mut self, Arrival { peer, number }: Arrival, envelope: Envelope, sent: usize) {
        self.number = number as usize;
        self.wanted = sent.min(self.buf.len());
        (self.state, self.peer, self.status) =
            (RequestState::Receiving, peer, Status::of(envelope, self.wanted));
        if sent > self.wanted {
            self.truncate(sent);
        }
    }

    #[cold]
    fn truncate(&mut self, sent: usize) {
        self.fault = Some(Box::new(Fault::Truncated { status: self.status, sent }));
    }

    /// Stores the message's bytes from `at` on, as far as the receive wants them.
    #[inline(always)]
    pub(crate) fn store(&mut self, at: usize, bytes: &[u8]) {
        let len = bytes.len().min(self.wanted.saturating_sub(at));
        // SAFETY: the buffer of an active receive is writable, and `wanted` is within it.
        unsafe { crate::bytes::write(&self.buf, at, bytes.as_ptr(), len) };
    }

    /// As [`Slot::store`], with non-temporal stores.
    pub(crate) fn store_past_cache(&mut self, at: usize, bytes: &[u8]) {
        match self.buf.contiguous().filter(|_| at + bytes.len() <= self.wanted) {
            // SAFETY: the buffer of an active receive is writable, and `wanted` is within it.
            Some(start) => unsafe { stream(bytes.as_ptr(), start.add(at), bytes.len()) },
            None => self.store(at, bytes),
        }
    }
}

impl<L: LocalProvider> Engine<L> {
    /// Receives straight from the ring of `from`, with no request, if the next frame there is the whole
    /// message and comes within `tries` looks.
    ///
    /// # Safety
    /// `start` must be writable for `len` bytes.
    #[inline(always)]
    pub unsafe fn try_receive(
        &mut self,
        from: Rank,
        pattern: Envelope,
        start: *mut u8,
        len: usize,
        tries: u32,
    ) -> Option<Status> {
        let core = &mut self.core;
        // Now and then the long way is taken, so that other peers are served.
        if !FAST_PATHS || core.shortcuts == 0 || !core.posted.is_empty() || !core.peers.backlog.is_empty() {
            return None;
        }
        let route = core.peers.known(from)?.route;
        if route.path != Path::Local || core.unexpected.find(pattern).is_some() {
            return None;
        }
        let status = self.links.local.as_mut()?.take_next(
            route.place,
            tries,
            #[inline(always)]
            |frame| {
                let (head, bytes) = split::<MessageHeader>(frame).ok()?;
                let whole = head.kind == wire::EAGER && head.detail as usize == bytes.len();
                if !(whole && pattern.accepts(head.envelope) && bytes.len() <= len) {
                    return None;
                }
                // SAFETY: the caller's promise, and the bytes fit.
                unsafe { copy(bytes.as_ptr(), start, bytes.len()) };
                Some(Status::of(head.envelope, bytes.len()))
            },
        );
        // A receive that has waited in vain does not try again before the next poll.
        core.shortcuts = status.map_or(0, |_| core.shortcuts - 1);
        core.peers.repay(from, status?.len);
        status
    }

    /// As [`Engine::receive`], if that takes no search and no new memory.
    ///
    /// # Safety
    /// As for [`Engine::receive`].
    #[inline(always)]
    pub unsafe fn try_post(
        &mut self,
        from: Rank,
        pattern: Envelope,
        start: *mut u8,
        len: usize,
        cookie: u32,
    ) -> Option<Request> {
        let core = &mut self.core;
        if !FAST_PATHS
            || !core.unexpected.is_empty()
            || core.peers.known(from).is_none_or(|peer| peer.lost.is_some())
            || !core.requests.has_spare()
            || !core.posted.has_room()
        {
            return None;
        }
        let (request, slot) = core.requests.open(RequestState::Posted, from, cookie).ok()?;
        // A free slot's buffer is empty, so there is nothing to drop.
        std::mem::forget(std::mem::replace(&mut slot.buf, Buf::bytes(start, len)));
        slot.envelope = pattern;
        core.posted.push(pattern, request);
        Some(request)
    }

    /// Starts a receive. `from` is the sender's rank in the job, unless any may send.
    ///
    /// # Safety
    /// `buf` must stay writable, and otherwise unused, until the request finishes.
    #[inline(always)]
    pub unsafe fn receive(
        &mut self,
        from: Option<Rank>,
        pattern: Envelope,
        buf: Buf,
        cookie: u32,
    ) -> Result<Request, Box<Fault>> {
        let core = &mut self.core;
        let (request, slot) = core.requests.open(RequestState::Posted, from.unwrap_or(NOBODY), cookie)?;
        (slot.buf, slot.envelope) = (buf, pattern);
        if let Some(key) = core.unexpected.find(pattern) {
            self.deliver(key, request);
        } else if let Some(fault) = core.peers.loss(slot.peer) {
            slot.fault = Some(Box::new(fault.clone()));
            core.requests.finish(request);
        } else {
            core.posted.push(pattern, request);
            core.peers.expect(from.unwrap_or(NOBODY));
        }
        Ok(request)
    }

    #[inline(always)]
    fn find_unexpected(&mut self, pattern: Envelope) -> Option<u32> {
        let key = self.core.unexpected.find(pattern);
        self.core.is_probed = key.is_none();
        key
    }

    /// Describes the message that a receive for `pattern` would get now.
    pub fn probe(&mut self, pattern: Envelope) -> Option<Status> {
        let key = self.find_unexpected(pattern)?;
        let (envelope, message) = self.core.unexpected.get(key);
        Some(Status::of(envelope, message.body.len()))
    }

    /// As [`Engine::probe`], and keeps the message from every other receive. The request stands for it.
    pub fn claim(&mut self, pattern: Envelope) -> Result<Option<(Request, Status)>, Box<Fault>> {
        let Some(key) = self.find_unexpected(pattern) else { return Ok(None) };
        let (request, slot) = self.core.requests.open(RequestState::Claimed, NOBODY, 0)?;
        let (envelope, message) = self.core.unexpected.get(key);
        let status = Status::of(envelope, message.body.len());
        (slot.envelope, slot.number) = (envelope, key as usize);
        self.core.unexpected.hide(key);
        Ok(Some((request, status)))
    }

    /// Makes a request from [`Engine::claim`] the receive of its message.
    ///
    /// # Safety
    /// As for [`Engine::receive`].
    pub unsafe fn receive_claimed(&mut self, request: Request, buf: Buf) -> Result<(), Box<Fault>> {
        let slot = self.core.requests.get(request).filter(|slot| slot.state == RequestState::Claimed);
        let slot = slot.ok_or_else(|| Box::new(Fault::Stale(request)))?;
        slot.buf = buf;
        let key = slot.number as u32;
        self.deliver(key, request);
        Ok(())
    }

    /// Frees a receive that has finished. If it got a whole message, that is in `bytes`, and goes to the next receive
    /// as if this one had never been made.
    pub fn put_back(&mut self, request: Request, bytes: &[u8]) {
        let Some(&mut Slot { peer, number, envelope, .. }) = self.core.requests.get(request) else { return };
        let Some(Ok(Status { source, tag, len, cancelled: false })) = self.take(request) else { return };
        let (core, envelope) = (&mut self.core, Envelope { source, tag, ..envelope });
        let arrival = Arrival { peer, number: number as u32 };
        let message = Message { arrival, body: Body::PutBack(bytes[..len].to_vec()) };
        let is_older = |other: &Message| (other.arrival.number.wrapping_sub(arrival.number) as i32) < 0;
        let key = core.unexpected.put_back(envelope, message, is_older);
        if let Some(request) = core.posted.take(envelope) {
            self.deliver(key, request);
        }
        self.core.has_progressed = true;
    }

    /// Gives the unexpected message `key` to a new receive.
    #[inline(never)]
    fn deliver(&mut self, key: u32, request: Request) {
        let core = &mut self.core;
        let (envelope, Message { arrival, body }) = core.unexpected.remove(key);
        let Some(slot) = core.requests.active(request) else { return };
        let (peer, len) = (arrival.peer, body.len());
        slot.accept(arrival, envelope, len);
        let bytes = match &body {
            Body::Inline(_, bytes) | Body::InlineRts(_, _, bytes) => Some(&bytes[..len]),
            Body::Stored(bytes, _) | Body::StoredRts(_, bytes) | Body::PutBack(bytes) => Some(&bytes[..]),
            Body::AwaitingMatch(..) | Body::Fetched(..) => None,
        };
        bytes.into_iter().for_each(|bytes| slot.store(0, bytes));
        let sender = core.peers.get(peer);
        if let Some(send) = body.waiting_send() {
            sender.waiting.remove(&send.request());
        }
        if let Body::InlineRts(send, ..) | Body::StoredRts(send, _) = body {
            core.inline_rts_taken(peer, request, send, len);
        } else if let Body::PutBack(_) = body {
            core.requests.finish(request);
        } else if bytes.is_some_and(|bytes| bytes.len() == len) {
            core.requests.finish(request);
            core.peers.repay(peer, len);
        } else if sender.lost.is_some() {
            slot.fault = sender.lost.clone();
            core.requests.finish(request);
        } else if let Body::AwaitingMatch(send, remote) = body {
            core.start_rendezvous(request, send.request(), remote);
        } else if let Body::Fetched(number, _) = body {
            sender
                .fetched
                .get_mut(number)
                .into_iter()
                .for_each(|rest| rest.destination = Destination::Receive(request));
        } else if let Some(partial) = &mut sender.partial {
            partial.destination = Destination::Receive(request);
        }
        self.catch_up();
    }
}

impl Core {
    /// Numbers a message that has just come from `peer`.
    #[inline(always)]
    pub(crate) fn arrival(&mut self, peer: Rank) -> Arrival {
        self.arrivals = self.arrivals.wrapping_add(1);
        Arrival { peer, number: self.arrivals }
    }

    #[inline(always)]
    pub(crate) fn on_eager(
        &mut self,
        peer: Rank,
        head: MessageHeader,
        bytes: &[u8],
    ) -> Result<(), Malformed> {
        let len = head.detail as usize;
        if bytes.len() != len {
            return self.on_first_part(peer, head, bytes);
        }
        let arrival = self.arrival(peer);
        let Some(request) = self.posted.take(head.envelope) else {
            self.keep(arrival, head.envelope, bytes, len);
            return Ok(());
        };
        let slot = self.requests.active(request).ok_or(Malformed)?;
        slot.accept(arrival, head.envelope, len);
        slot.store(0, bytes);
        self.received(peer, request, len);
        Ok(())
    }

    #[inline(always)]
    fn received(&mut self, peer: Rank, request: Request, len: usize) {
        self.requests.finish(request);
        self.peers.repay(peer, len);
        self.should_stop_polling = self.posted.is_empty();
    }

    #[inline(never)]
    fn keep(&mut self, arrival: Arrival, envelope: Envelope, bytes: &[u8], len: usize) -> u32 {
        let body = if let Some(inline) = inlined(bytes).filter(|_| bytes.len() == len) {
            Body::Inline(len as u8, inline)
        } else {
            let mut stored = Vec::with_capacity(len);
            stored.extend_from_slice(bytes);
            Body::Stored(stored, len)
        };
        self.should_stop_polling = std::mem::take(&mut self.is_probed);
        self.unexpected.push(envelope, Message { arrival, body })
    }

    #[inline(never)]
    fn on_first_part(&mut self, peer: Rank, head: MessageHeader, bytes: &[u8]) -> Result<(), Malformed> {
        let (len, sender) = (head.detail as usize, self.peers.get(peer));
        if bytes.len() > len || len > sender.allowance || sender.partial.is_some() {
            return Err(Malformed);
        }
        let arrival = self.arrival(peer);
        let destination = match self.posted.take(head.envelope) {
            Some(request) => {
                let slot = self.requests.active(request).ok_or(Malformed)?;
                slot.accept(arrival, head.envelope, len);
                slot.store(0, bytes);
                Destination::Receive(request)
            }
            None => Destination::Unexpected(self.keep(arrival, head.envelope, bytes, len)),
        };
        self.peers.get(peer).partial = Some(Partial { destination, at: bytes.len(), len });
        Ok(())
    }

    pub(crate) fn on_inline_rts(
        &mut self,
        peer: Rank,
        head: MessageHeader,
        bytes: &[u8],
    ) -> Result<(), Malformed> {
        let (arrival, send) = (self.arrival(peer), WaitingSend(head.detail));
        let Some(request) = self.posted.take(head.envelope) else {
            let body = match inlined(bytes) {
                Some(inline) => Body::InlineRts(send, bytes.len() as u8, inline),
                None => Body::StoredRts(send, bytes.to_vec()),
            };
            return self.keep_waiting(arrival, head, body);
        };
        let slot = self.requests.active(request).ok_or(Malformed)?;
        slot.accept(arrival, head.envelope, bytes.len());
        slot.store(0, bytes);
        self.inline_rts_taken(peer, request, send, bytes.len());
        Ok(())
    }

    fn inline_rts_taken(&mut self, peer: Rank, request: Request, send: WaitingSend, len: usize) {
        self.taken(peer, request, send.request());
        if len > INLINE {
            self.peers.repay(peer, len);
        }
    }

    /// Puts a message whose send waits for the match into the unexpected queue.
    pub(crate) fn keep_waiting(
        &mut self,
        arrival: Arrival,
        head: MessageHeader,
        body: Body,
    ) -> Result<(), Malformed> {
        let Entry::Vacant(entry) =
            self.peers.get(arrival.peer).waiting.entry(WaitingSend(head.detail).request())
        else {
            return Err(Malformed);
        };
        entry.insert(self.unexpected.push(head.envelope, Message { arrival, body }));
        Ok(())
    }

    pub(crate) fn on_fragment(&mut self, peer: Rank, bytes: &[u8]) -> Result<(), Malformed> {
        let Peer { partial: open, fetched, .. } = self.peers.get(peer);
        if open.is_none() {
            *open = fetched.pop();
        }
        let Partial { destination, at, len } =
            open.take_if(|part| bytes.len() <= part.len - part.at).ok_or(Malformed)?;
        let whole = at + bytes.len() == len;
        *open = (!whole).then_some(Partial { destination, at: at + bytes.len(), len });
        match destination {
            Destination::Receive(request) => {
                self.requests.active(request).ok_or(Malformed)?.store(at, bytes);
                if whole {
                    self.received(peer, request, len);
                }
            }
            Destination::Unexpected(key) => {
                let body = &mut self.unexpected.get(key).1.body;
                if let Body::Fetched(..) = body {
                    *body = Body::Stored(Vec::with_capacity(len), len);
                }
                if let Body::Stored(stored, _) = body {
                    stored.extend_from_slice(bytes);
                }
            }
        }
        Ok(())
    }
}
