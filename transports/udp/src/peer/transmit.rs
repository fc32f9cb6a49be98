//! Deciding what to send to a peer, and sending it.

use tramline_transport::Access;

use super::Peer;
use crate::congestion::CREDIT_LIFE;
use crate::network::{Micros, NEVER, Network, SendError};
use crate::outbox::{MAX_HELD, Piece};
use crate::path::Route;
use crate::port::Port;
use crate::ranges::Span;
use crate::wire::{HEADER, Header, MAX_GSO_BATCH, MAX_GSO_BATCH_BYTES, flag, kind};

/// How many GSO batches leave before the socket is read again.
const BATCH: usize = 4;
/// How long to wait when the send buffer is full.
const PAUSE: Micros = 50;
/// The most spans in an acknowledgement, which must fit the narrowest path.
pub(super) const MAX_SPANS: usize = 56;

impl Peer {
    /// Sends what the windows allow. Returns whether anything left, and whether more could now.
    #[inline]
    pub fn pump<N: Network>(&mut self, port: &mut Port<N>, now: Micros) -> (bool, bool) {
        let Some(route) = self.path.route().filter(|_| now >= self.resume_at) else { return (false, false) };
        for sent in 0..BATCH {
            let Some((span, window)) = self.choose(route, now) else { return (sent > 0, false) };
            if self.send(port, route, span, window, now).is_err() {
                self.resume_at = now + PAUSE;
                return (sent > 0, false);
            }
        }
        (true, true)
    }

    /// The bytes of the next GSO batch, and the window: lost bytes first, then new ones.
    #[inline]
    fn choose(&mut self, route: Route, now: Micros) -> Option<(Span, usize)> {
        let unsent = self.in_flight.sent()..self.outbox.end();
        let lost = self.in_flight.lost(now);
        let taken = if lost.is_some() { self.in_flight.under_way() } else { self.in_flight.bytes() };
        let placed = lost.or((!unsent.is_empty()).then_some(unsent));
        let wanted = placed.as_ref().map_or_else(|| self.outbox.waiting(), |s| (s.end - s.start) as usize);
        if wanted == 0 {
            return None;
        }
        if self.in_flight.bytes() == 0 && now > self.credit_at + CREDIT_LIFE {
            self.credit = self.unasked_credit;
        }
        let window = self.credit.min(self.in_flight.window());
        let room = window.saturating_sub(taken);
        let step = route.size - HEADER;
        let len = if wanted <= step.min(room) {
            wanted
        } else {
            // GSO batches of even length let the receiver work on one while the next is sent.
            let longest = (MAX_GSO_BATCH.min(MAX_GSO_BATCH_BYTES / route.size) * step)
                .min(window / 2)
                .min(self.in_flight.max_burst());
            let whole = |len: usize| if len > step { len - len % step } else { len };
            let even = wanted.div_ceil(wanted.div_ceil(whole(longest))).next_multiple_of(step);
            let len = even.min(whole(longest)).min(wanted);
            if room < len.min(window / 3) {
                return None;
            }
            if room < len { whole(room) } else { len }
        };
        let start = placed.map(|span| span.start).unwrap_or_else(|| {
            self.outbox.place(len);
            self.in_flight.sent()
        });
        Some((start..start + len as u64, window))
    }

    /// Sends the first bytes of `span`. It fails only if the socket is full.
    #[inline]
    fn send<N: Network>(
        &mut self,
        port: &mut Port<N>,
        route: Route,
        span: Span,
        window: usize,
        now: Micros,
    ) -> Result<(), SendError> {
        let mut header = Header { seq: span.start, ..self.next_header(port, kind::STREAM) };
        let is_again = span.start < self.in_flight.sent();
        let piece = self.outbox.piece(span.clone());
        let (len, mut flags, window) = match piece {
            Piece::Stream(bytes) => (bytes.len(), 0, window.min(MAX_HELD)),
            Piece::Write { len, flags, .. } => (len, flags, window),
        };
        let is_urgent = is_again || flags & flag::LAST != 0 || self.in_flight.needs_ack(len, window);
        flags |= if is_urgent { flag::URGENT } else { 0 };
        let result = match piece {
            Piece::Stream(bytes) => {
                (header.first, header.second) = (self.inbox.all(), self.seen);
                let is_partial = !self.inbox.also().is_empty();
                header.flags = if is_partial { flag::PARTIAL } else { 0 };
                let result = if len + HEADER <= route.size.min(4096) {
                    port.send(self.rank, route.to, Header { flags: header.flags | flags, ..header }, bytes)
                        .map(|()| None)
                } else {
                    // SAFETY: the bytes are borrowed for the call.
                    unsafe { port.send_gso_batch(self.rank, route, header, flags, (bytes.as_ptr(), len)) }
                };
                if result.is_ok() && !is_partial && self.duplicated == self.duplicated_told {
                    self.ack_at = NEVER;
                }
                result
            }
            Piece::Write { write, offset, is_void, .. } => {
                header.first = u64::from(write.label) << 32 | u64::from(write.to_region);
                let from = write.from.wrapping_add(offset);
                // The region that answers a read may be released at any time.
                match port
                    .regions
                    .find(write.from_region, from, len as u64, Access::Read)
                    .filter(|_| !is_void)
                {
                    Some(start) => {
                        (header.kind, header.second) = (kind::BULK, write.to.wrapping_add(offset));
                        // SAFETY: the bytes are registered, and nothing releases them during the call.
                        unsafe {
                            if is_again {
                                port.send_snapshot(self.rank, route, header, flags, (start, len))
                            } else {
                                port.send_gso_batch(self.rank, route, header, flags, (start, len))
                            }
                        }
                    }
                    None => {
                        self.outbox.void(span.start);
                        let header = Header { kind: kind::VOID, flags, second: len as u64, ..header };
                        port.send(self.rank, route.to, header, &[]).map(|()| None)
                    }
                }
            }
        };
        let end = span.start + len as u64;
        match result {
            Err(SendError::Full) => return Err(SendError::Full),
            Ok(Some(loan)) => self.loans.push_back((end, loan)),
            Ok(None) | Err(SendError::Refused(_)) => {}
        }
        self.in_flight.left(span.start..end, self.serial, is_urgent, now);
        port.counters.gso_batches_sent += 1;
        port.counters.bytes_sent += len as u64;
        if is_again {
            self.in_flight.repair(span.start..end, self.serial, route.size, now);
            port.counters.retransmissions += 1;
            port.counters.bytes_resent += len as u64;
        }
        Ok(())
    }

    /// Sends the acknowledgement that was demanded or is overdue, if any.
    #[inline]
    pub fn send_due_ack<N: Network>(&mut self, port: &mut Port<N>, now: Micros) {
        if now >= self.ack_at {
            self.send_ack(port, 0);
        }
    }

    /// With [`flag::URGENT`] this also asks for one in return.
    pub(super) fn send_ack<N: Network>(&mut self, port: &mut Port<N>, mut flags: u8) {
        let Some(route) = self.path.route() else { return };
        let (all, also) = (self.inbox.all(), self.inbox.also());
        let mut spans = [[0u32; 2]; MAX_SPANS];
        let mut count = 0;
        for (slot, span) in spans.iter_mut().zip(also) {
            let (Ok(start), Ok(end)) = ((span.start - all).try_into(), (span.end - all).try_into()) else {
                break;
            };
            (*slot, count) = ([start, end], count + 1);
        }
        flags |= if count < also.len() { flag::PARTIAL } else { 0 };
        self.duplicated_told = self.duplicated;
        let header = Header {
            flags,
            seq: self.duplicated,
            first: all,
            second: self.seen,
            ..self.next_header(port, kind::ACK)
        };
        // If it does not leave, the peer asks again.
        let _ = port.send(self.rank, route.to, header, bytemuck::cast_slice(&spans[..count]));
        self.ack_at = NEVER;
        *if flags & flag::URGENT == 0 {
            &mut port.counters.acks_sent
        } else {
            &mut port.counters.acks_asked
        } += 1;
    }
}
