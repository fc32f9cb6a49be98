//! Acting on a peer's datagrams.

use bytemuck::{Pod, Zeroable};
use tramline_transport::info;
use tramline_transport::{Error, Rank, Sink};

use super::Peer;
use super::transmit::MAX_SPANS;
use crate::in_flight::{ACK_DELAY, Ack};
use crate::inbox::{Arrival, Verdict};
use crate::network::{Micros, Network};
use crate::outbox::{FRAME, Write};
use crate::port::Port;
use crate::ranges::Span;
use crate::wire::{HEADER, Header, flag, kind};

/// The record that asks for a write in return.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ReadRequest {
    pub from: u64,
    pub to: u64,
    pub len: u64,
    pub from_region: u32,
    pub to_region: u32,
    pub label: u64,
}

fn outcome(is_whole: bool, peer: Rank) -> Result<(), Error> {
    match is_whole {
        true => Ok(()),
        false => Err(Error(format!("the memory of a transfer with rank {peer} is no longer registered"))),
    }
}

impl Peer {
    /// Takes a datagram whose checksum is good. One that came before changes nothing.
    #[inline]
    pub fn receive<N: Network>(
        &mut self,
        port: &mut Port<N>,
        (header, payload): (&Header, &[u8]),
        now: Micros,
        sink: &mut dyn Sink,
    ) {
        let is_fresh = header.serial() > self.seen;
        if is_fresh {
            (self.seen, self.silent_for) = (header.serial(), 0);
            (self.credit, self.credit_at) = (header.credit().max(2048), now);
        }
        match header.kind {
            kind::STREAM => {
                self.take_ack(port, header, &[], now, sink);
                self.take_data(port, (header, payload), is_fresh, now, sink);
            }
            kind::BULK | kind::VOID => self.take_data(port, (header, payload), is_fresh, now, sink),
            kind::ACK => {
                let mut spans = [const { 0..0 }; MAX_SPANS];
                let place = |offset: u32| header.first.saturating_add(offset.into());
                for (span, pair) in spans.iter_mut().zip(payload.chunks_exact(8)) {
                    let [start, end] = bytemuck::pod_read_unaligned(pair);
                    *span = place(start)..place(end);
                }
                let spans = &spans[..MAX_SPANS.min(payload.len() / 8)];
                if spans.iter().flat_map(|span| [span.start, span.end]).is_sorted_by(|a, b| a < b) {
                    self.take_ack(port, header, spans, now, sink);
                }
                if is_fresh && header.has(flag::URGENT) {
                    self.ack_at = now;
                }
            }
            kind::REFUSAL => self.outbox.void(header.seq),
            kind::PROBE if header.serial() == self.seen => {
                let (seq, first, second) = (header.seq, (HEADER + payload.len()) as u64, header.serial());
                let answer = Header { seq, first, second, ..self.next_header(port, kind::ANSWER) };
                for to in self.path.ways_back() {
                    let _ = port.send(self.rank, to, answer, &[]);
                }
                // The peer may be searching because our acknowledgements do not reach it.
                if is_fresh {
                    self.path.doubt(now, self.serial + 1);
                }
            }
            kind::ANSWER => {
                if let Some(route) =
                    self.path.answered(header.seq as usize, header.first as usize, header.second, now)
                {
                    info!(
                        "udp: rank {} answers at {}, in datagrams of {} bytes",
                        self.rank, route.to, route.size
                    );
                }
            }
            _ => {}
        }
    }

    #[inline]
    fn take_ack<N: Network>(
        &mut self,
        port: &mut Port<N>,
        header: &Header,
        also: &[Span],
        now: Micros,
        sink: &mut dyn Sink,
    ) {
        if header.serial() <= self.seen_ack {
            return;
        }
        self.seen_ack = header.serial();
        if header.kind == kind::ACK {
            self.in_flight.count_duplicates(header.seq);
        }
        let ack = Ack { all: header.first, also, is_partial: header.has(flag::PARTIAL), echo: header.second };
        self.in_flight.acknowledge(&ack, now);
        while self.loans.front().is_some_and(|&(end, _)| end <= self.in_flight.acked()) {
            self.loans.pop_front().into_iter().for_each(|(_, loan)| port.network.reclaim(loan));
        }
        self.outbox
            .release(self.in_flight.acked(), |token, landed| sink.done(token, outcome(landed, self.rank)));
    }

    #[inline]
    fn take_data<N: Network>(
        &mut self,
        port: &mut Port<N>,
        (header, payload): (&Header, &[u8]),
        is_fresh: bool,
        now: Micros,
        sink: &mut dyn Sink,
    ) {
        let Peer { rank, inbox, outbox, reads, .. } = self;
        let verdict = inbox.accept(header, payload, &port.regions, &mut |arrival| match arrival {
            Arrival::Record { kind: FRAME, body } => sink.frame(*rank, body),
            Arrival::Record { body, .. } => {
                if let Ok(ReadRequest { from, to, len: len @ 1.., from_region, to_region, label }) =
                    bytemuck::try_pod_read_unaligned(body)
                {
                    let (label, flags) = (label as u32, flag::REPLY);
                    outbox.push(Write { from_region, from, to_region, to, len, label, flags, token: None });
                }
            }
            Arrival::WriteEnded { label, flags, is_whole } => {
                if flags & flag::NOTICE != 0 && is_whole {
                    sink.landed(*rank, label);
                } else if flags & flag::REPLY != 0
                    && let Some(token) = reads.remove(&label)
                {
                    sink.done(token, outcome(is_whole, *rank));
                }
            }
        });
        match verdict {
            Verdict::Duplicate => {
                port.counters.duplicates += 1;
                self.duplicated += payload.len() as u64;
                self.ack_at = self.ack_at.min(if is_fresh { now } else { now + ACK_DELAY });
            }
            Verdict::Refused => {
                if let Some(route) = self.path.route().filter(|_| is_fresh) {
                    let refusal = Header { seq: header.seq, ..self.next_header(port, kind::REFUSAL) };
                    let _ = port.send(self.rank, route.to, refusal, &[]);
                }
            }
            Verdict::Next | Verdict::Astray => {
                port.credit.count(now, &mut self.claim);
                if header.kind != kind::STREAM && verdict == Verdict::Next {
                    port.credit.set_writing(&mut self.claim, !header.has(flag::LAST));
                } else if header.has(flag::LAST) {
                    port.credit.set_writing(&mut self.claim, false);
                }
                let is_urgent = verdict == Verdict::Astray || header.has(flag::URGENT);
                self.ack_at = self.ack_at.min(if is_urgent { now } else { now + ACK_DELAY });
            }
        }
    }
}
