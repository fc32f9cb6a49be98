//! Which of the bytes sent to a peer have arrived, are on their way, or were lost.
//!
//! Each train has a serial number, and acknowledgements echo the highest that arrived. Bytes that a
//! later train overtook are lost. No timer sends data again: an overdue acknowledgement is asked for
//! with a bare header, and the answer shows what is missing.

use std::collections::VecDeque;

use crate::congestion::{RoundTrip, Window};
use crate::network::{Micros, NEVER};
use crate::ranges::{Ranges, Span, first_gap};

/// How long a receiver waits for data of its own to carry an acknowledgement.
pub const ACK_DELAY: Micros = 250;
const MAX_PATIENCE: Micros = 200_000;
/// What a train takes of a receive buffer besides its bytes.
const TRAIN_COST: usize = 512;

struct Flight {
    span: Span,
    serial: u64,
    left_at: Micros,
}

impl Flight {
    fn cost(&self) -> usize {
        (self.span.end - self.span.start) as usize + TRAIN_COST
    }
}

/// What a peer says it has.
pub struct Ack<'a> {
    /// Every byte below this.
    pub all: u64,
    /// And these.
    pub also: &'a [Span],
    /// And more, beyond the last of those.
    pub is_partial: bool,
    /// The highest serial that it saw.
    pub echo: u64,
}

#[derive(Default)]
pub struct Flights {
    /// In the order of their serials.
    flying: VecDeque<Flight>,
    in_flight: usize,
    /// The part of that which a later train overtook, but which lies beyond the gaps that fit an acknowledgement.
    unjudged: usize,
    lost: Ranges,
    /// Every byte below this has arrived.
    acked: u64,
    /// No byte from this on was ever sent.
    sent: u64,
    window: Window,
    round_trip: RoundTrip,
    /// How long overtaken bytes get to turn up. It is zero until the path is seen to reorder.
    grace: Micros,
    resend_at: Micros,
    ask_at: Micros,
    asked: u32,
    /// What was sent since an acknowledgement was last demanded.
    unheeded: usize,
}

impl Flights {
    pub fn acked(&self) -> u64 {
        self.acked
    }

    pub fn sent(&self) -> u64 {
        self.sent
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight
    }

    /// What may still be in the network. Repairs wait for this alone: only they can bring the rest into view.
    pub fn under_way(&self) -> usize {
        self.in_flight - self.unjudged
    }

    pub fn window(&self) -> usize {
        self.window.size()
    }

    /// Whether sending `len` more bytes calls for an acknowledgement, to keep `window` open.
    pub fn needs_ack(&self, len: usize, window: usize) -> bool {
        self.unheeded + len + TRAIN_COST >= window / 3
    }

    /// The first bytes to send again now.
    pub fn lost(&self, now: Micros) -> Option<Span> {
        self.lost.spans().first().filter(|_| now >= self.resend_at).cloned()
    }

    #[inline]
    pub fn left(&mut self, span: Span, serial: u64, is_urgent: bool, now: Micros) {
        if span.start < self.sent {
            self.window.lost((span.end - span.start) as usize);
            self.lost.remove(span.clone());
        } else {
            self.sent = span.end;
        }
        let flight = Flight { span, serial, left_at: now };
        self.in_flight += flight.cost();
        self.unheeded = if is_urgent { 0 } else { self.unheeded + flight.cost() };
        self.flying.push_back(flight);
        self.ask_at = now + self.patience() + if is_urgent { 0 } else { ACK_DELAY };
    }

    fn patience(&self) -> Micros {
        (self.round_trip.patience() << (self.asked / 2).min(12)).min(MAX_PATIENCE)
    }

    #[inline]
    pub fn acknowledge(&mut self, ack: &Ack, now: Micros) {
        if ack.all < self.acked || ack.all > self.sent || self.acked == self.sent {
            return;
        }
        let in_flight = self.in_flight;
        let mut arrived = 0;
        self.unjudged = 0;
        if ack.all == self.sent {
            if let Some(last) = self.flying.back().filter(|last| last.serial == ack.echo) {
                self.round_trip.sample(now - last.left_at);
            }
            self.flying.clear();
            (self.in_flight, arrived) = (0, in_flight);
        } else {
            self.sort_out(ack, now, &mut arrived);
        }
        if !self.lost.is_empty() {
            self.lost.remove(0..ack.all);
            ack.also.iter().for_each(|span| self.lost.remove(span.clone()));
        }
        self.acked = ack.all;
        self.unheeded = self.unheeded.min(self.in_flight);
        if arrived > 0 {
            self.window.arrived(arrived, in_flight);
            self.asked = 0;
            self.ask_at = now + self.patience() + if self.unheeded == 0 { 0 } else { ACK_DELAY };
        }
    }

    /// Splits each flight that the peer could have seen into what arrived, what was overtaken, and a
    /// tail of which it says nothing.
    fn sort_out(&mut self, ack: &Ack, now: Micros, arrived: &mut usize) {
        let known = if ack.is_partial { ack.also.last().map_or(ack.all, |s| s.end) } else { u64::MAX };
        let mut kept = 0;
        let seen = self.flying.partition_point(|flight| flight.serial <= ack.echo);
        for index in 0..seen {
            let flight = &mut self.flying[index];
            let Span { start, end } = flight.span;
            let judged = if flight.serial < ack.echo {
                known
            } else {
                // The rest of the echoed train may be just behind.
                ack.also.iter().rev().find(|s| s.start < end).map_or(ack.all, |s| s.end)
            };
            let judged = judged.clamp(start, end);
            let mut got = judged - start;
            let mut at = start.max(ack.all);
            while let Some(gap) = first_gap(ack.also, at..judged) {
                (at, got) = (gap.end, got - (gap.end - gap.start));
                if self.lost.is_empty() {
                    self.resend_at = now + self.grace;
                }
                self.lost.insert(gap);
            }
            if got > 0 && flight.serial == ack.echo {
                self.round_trip.sample(now - flight.left_at);
            }
            *arrived += got as usize;
            self.in_flight -= flight.cost();
            if judged < end {
                flight.span.start = judged;
                self.in_flight += flight.cost();
                self.unjudged += if flight.serial < ack.echo { flight.cost() } else { 0 };
                self.flying.swap(kept, index);
                kept += 1;
            }
        }
        self.flying.drain(kept..seen);
    }

    /// The peer got bytes twice, so they were late and not lost.
    pub fn resent_needlessly(&mut self) {
        let mean = self.round_trip.mean();
        self.grace = (self.grace + mean / 4).min(2 * mean);
    }

    /// Called now and then, so that a path that stopped reordering gets quick repairs again.
    pub fn relax(&mut self) {
        self.grace /= 2;
    }

    /// Whether to ask for an acknowledgement now.
    pub fn is_overdue(&mut self, now: Micros) -> bool {
        let is_overdue = !self.flying.is_empty() && now >= self.ask_at;
        if is_overdue {
            self.asked += 1;
            self.ask_at = now + self.patience();
        }
        is_overdue
    }

    #[inline]
    pub fn deadline(&self, now: Micros) -> Micros {
        let ask = if self.flying.is_empty() { NEVER } else { self.ask_at };
        if self.resend_at > now { ask.min(self.resend_at) } else { ask }
    }
}

#[test]
fn overtaken_trains_that_no_acknowledgement_describes_leave_room_for_repairs() {
    let mut flights = Flights::default();
    (0..10).for_each(|train| flights.left(train * 1000..(train + 1) * 1000, train + 1, false, 0));
    let also = std::slice::from_ref(&(1000..2000));
    for _ in 0..2 {
        flights.acknowledge(&Ack { all: 0, also, is_partial: true, echo: 11 }, 1);
        assert_eq!(flights.lost(1), Some(0..1000));
        assert_eq!((flights.in_flight(), flights.under_way()), (8 * (1000 + TRAIN_COST), 0));
    }
    flights.left(0..1000, 12, true, 2);
    assert_eq!(flights.under_way(), 1000 + TRAIN_COST);
}
