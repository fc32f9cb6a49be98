//! Which of the bytes sent to a peer have arrived, are on their way, or were lost.
//!
//! Each GSO batch has a serial number, and acknowledgements echo the highest that arrived. Bytes that a
//! later GSO batch overtook are lost. No timer sends data again: an overdue acknowledgement is asked for
//! with a bare header, and the answer shows what is missing.

use std::collections::VecDeque;

use crate::congestion::RoundTrip;
use crate::cubic::Cubic;
use crate::network::{Micros, NEVER};
use crate::ranges::{Ranges, Span, first_gap};

/// How long a receiver waits for data of its own to carry an acknowledgement.
pub const ACK_DELAY: Micros = 250;
const MAX_PATIENCE: Micros = 200_000;
/// Overtaken bytes get up to this long to turn up, or two round trips if that is more.
const MAX_GRACE: Micros = 500;
/// What a GSO batch takes of a receive buffer besides its bytes.
const GSO_BATCH_COST: usize = 512;

/// Bytes that left in one GSO batch, and are neither acknowledged nor taken for lost.
struct InFlightRange {
    span: Span,
    serial: u64,
    left_at: Micros,
}

impl InFlightRange {
    fn cost(&self) -> usize {
        (self.span.end - self.span.start) as usize + GSO_BATCH_COST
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

/// The last congestion event. Losses among the GSO batches that left before it belong to it (RFC 9002, section 7.3.2).
#[derive(Default)]
struct Recovery {
    /// The serial of its first repair.
    first_serial: u64,
    bytes_resent: usize,
}

/// Finds congestion events in which nothing was lost, by the bytes that the peer got twice (RFC 3708).
#[derive(Default)]
struct Audit {
    /// All the bytes ever sent again, and all that came twice.
    resent: u64,
    duplicated: u64,
    /// When the events in question began, and how many bytes of their repairs may have been needed.
    began_at: Micros,
    unexplained: u64,
    /// Whether the events before them had repairs that may have been needed. Nothing is undone then: the duplicates
    /// may be theirs, and the queue is likely to be full.
    follows_loss: bool,
}

/// A sender's account of the bytes that one peer has not acknowledged.
pub struct InFlight {
    /// In the order of their serials.
    flying: VecDeque<InFlightRange>,
    in_flight: usize,
    /// The part of that which a later GSO batch overtook, but which lies beyond the gaps that fit an acknowledgement.
    unjudged: usize,
    lost: Ranges,
    /// Every byte below this has arrived.
    acked: u64,
    /// No byte from this on was ever sent.
    sent: u64,
    /// The highest serial of a GSO batch that lost something.
    lost_serial: u64,
    recovery: Recovery,
    audit: Audit,
    cubic: Cubic,
    round_trip: RoundTrip,
    /// How long overtaken bytes get to turn up. It is zero until the path is seen to reorder.
    grace: Micros,
    /// Oldest first: until this time, the lost bytes from this place on may be merely late.
    graces: VecDeque<(Micros, u64)>,
    ask_at: Micros,
    asked: u32,
    /// What was sent since an acknowledgement was last demanded.
    unheeded: usize,
}

impl InFlight {
    pub fn new(first_window: usize) -> InFlight {
        InFlight {
            flying: VecDeque::new(),
            in_flight: 0,
            unjudged: 0,
            lost: Ranges::default(),
            acked: 0,
            sent: 0,
            lost_serial: 0,
            recovery: Recovery::default(),
            audit: Audit::default(),
            cubic: Cubic::new(first_window),
            round_trip: RoundTrip::default(),
            grace: 0,
            graces: VecDeque::new(),
            ask_at: 0,
            asked: 0,
            unheeded: 0,
        }
    }

    pub fn acked(&self) -> u64 {
        self.acked
    }

    pub fn sent(&self) -> u64 {
        self.sent
    }

    pub fn bytes(&self) -> usize {
        self.in_flight
    }

    /// What may still be in the network. Repairs wait for this alone: only they can bring the rest into view.
    pub fn under_way(&self) -> usize {
        self.in_flight - self.unjudged
    }

    pub fn window(&self) -> usize {
        self.cubic.window()
    }

    pub fn max_burst(&self) -> usize {
        self.cubic.max_burst()
    }

    /// Whether sending `len` more bytes calls for an acknowledgement, to keep `window` open.
    pub fn needs_ack(&self, len: usize, window: usize) -> bool {
        self.unheeded + len + GSO_BATCH_COST >= window / 3
    }

    /// The first bytes to send again now.
    #[inline]
    pub fn lost(&mut self, now: Micros) -> Option<Span> {
        let first = self.lost.spans().first()?;
        while self.graces.front().is_some_and(|&(end, _)| end <= now) {
            self.graces.pop_front();
        }
        Some(first.start..first.end.min(self.surely_lost_below())).filter(|span| !span.is_empty())
    }

    fn surely_lost_below(&self) -> u64 {
        self.graces.front().map_or(u64::MAX, |&(_, start)| start)
    }

    /// Lost bytes are leaving again, in datagrams of `size` bytes. Only now is it clear that they were not just late.
    #[cold]
    pub fn repair(&mut self, span: Span, serial: u64, size: usize, now: Micros) {
        if self.lost_serial >= self.recovery.first_serial {
            self.recovery = Recovery { first_serial: serial, ..Recovery::default() };
            // Events that follow before late bytes could turn up are judged, and undone, together.
            if self.audit.unexplained == 0 || now > self.audit.began_at + MAX_GRACE {
                self.audit.follows_loss = self.audit.unexplained > 0;
                (self.audit.began_at, self.audit.unexplained) = (now, 0);
                self.cubic.save();
            }
            self.cubic.on_congestion(size);
        }
        let surely_lost = self.lost.spans().iter().take_while(|span| span.start < self.surely_lost_below());
        let missing: u64 = surely_lost.map(|span| span.end - span.start).sum();
        self.cubic.on_loss(self.recovery.bytes_resent + missing as usize);
        self.recovery.bytes_resent += (span.end - span.start) as usize;
        self.audit.resent += span.end - span.start;
        self.audit.unexplained += span.end - span.start;
        self.lost.remove(span);
    }

    #[inline]
    pub fn left(&mut self, span: Span, serial: u64, is_urgent: bool, now: Micros) {
        self.sent = self.sent.max(span.end);
        let range = InFlightRange { span, serial, left_at: now };
        self.in_flight += range.cost();
        self.unheeded = if is_urgent { 0 } else { self.unheeded + range.cost() };
        self.flying.push_back(range);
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
            if ack.echo >= self.recovery.first_serial {
                self.cubic.on_ack(arrived, in_flight, self.round_trip.mean(), now);
            }
            self.asked = 0;
            self.ask_at = now + self.patience() + if self.unheeded == 0 { 0 } else { ACK_DELAY };
        }
    }

    /// Splits each in-flight range that the peer could have seen into what arrived, what was overtaken, and a
    /// tail of which it says nothing.
    fn sort_out(&mut self, ack: &Ack, now: Micros, arrived: &mut usize) {
        let known = if ack.is_partial { ack.also.last().map_or(ack.all, |s| s.end) } else { u64::MAX };
        let mut kept = 0;
        let seen = self.flying.partition_point(|range| range.serial <= ack.echo);
        for index in 0..seen {
            let range = &mut self.flying[index];
            let Span { start, end } = range.span;
            let judged = if range.serial < ack.echo {
                known
            } else {
                // The rest of the echoed GSO batch may be just behind.
                ack.also.iter().rev().find(|s| s.start < end).map_or(ack.all, |s| s.end)
            };
            let judged = judged.clamp(start, end);
            let mut got = judged - start;
            let mut at = start.max(ack.all);
            while let Some(gap) = first_gap(ack.also, at..judged) {
                (at, got) = (gap.end, got - (gap.end - gap.start));
                if self.lost.is_empty() {
                    self.graces.clear();
                }
                if self.grace > 0 && self.graces.back().is_none_or(|&(end, _)| end < now + self.grace) {
                    self.graces.push_back((now + self.grace, gap.start));
                }
                self.lost.insert(gap);
                self.lost_serial = self.lost_serial.max(range.serial);
            }
            if got > 0 && range.serial == ack.echo {
                self.round_trip.sample(now - range.left_at);
            }
            *arrived += got as usize;
            self.in_flight -= range.cost();
            if judged < end {
                range.span.start = judged;
                self.in_flight += range.cost();
                self.unjudged += if range.serial < ack.echo { range.cost() } else { 0 };
                self.flying.swap(kept, index);
                kept += 1;
            }
        }
        self.flying.drain(kept..seen);
    }

    /// The peer has got `total` bytes twice by now. If we sent them twice, they were late and not lost.
    pub fn count_duplicates(&mut self, total: u64) {
        let audit = &mut self.audit;
        let new = total.saturating_sub(audit.duplicated);
        audit.duplicated += new;
        // More than we sent again means that the network makes copies, and then they prove nothing.
        if new == 0 || total > audit.resent {
            return;
        }
        let mean = self.round_trip.mean();
        self.grace = (2 * self.grace + mean / 4).min(MAX_GRACE.max(2 * mean));
        if (1..=new).contains(&audit.unexplained) && !audit.follows_loss {
            self.cubic.undo();
        }
        audit.unexplained = audit.unexplained.saturating_sub(new);
    }

    /// Called now and then, so that a path that stopped reordering gets quick repairs again.
    pub fn relax(&mut self) {
        self.grace /= 2;
    }

    /// Returns the memory of a peer that is no longer busy.
    pub fn trim(&mut self) {
        self.flying.shrink_to_fit();
        self.graces.shrink_to_fit();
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
        if self.lost.is_empty() {
            return ask;
        }
        self.graces.iter().find(|&&(end, _)| end > now).map_or(ask, |&(end, _)| ask.min(end))
    }
}

#[test]
fn overtaken_batches_that_no_acknowledgement_describes_leave_room_for_repairs() {
    let mut in_flight = InFlight::new(1 << 20);
    (0..10).for_each(|batch| in_flight.left(batch * 1000..(batch + 1) * 1000, batch + 1, false, 0));
    let also = std::slice::from_ref(&(1000..2000));
    for _ in 0..2 {
        in_flight.acknowledge(&Ack { all: 0, also, is_partial: true, echo: 11 }, 1);
        assert_eq!(in_flight.lost(1), Some(0..1000));
        assert_eq!((in_flight.bytes(), in_flight.under_way()), (8 * (1000 + GSO_BATCH_COST), 0));
    }
    in_flight.repair(0..1000, 12, 1000, 2);
    in_flight.left(0..1000, 12, true, 2);
    assert_eq!(in_flight.under_way(), 1000 + GSO_BATCH_COST);
}

#[test]
fn a_reduction_is_undone_by_its_own_duplicates_and_not_by_those_of_an_earlier_one() {
    for (events, is_undone) in [(1, true), (2, false)] {
        let mut in_flight = InFlight::new(1 << 20);
        let mut before = 0;
        for event in 0..events {
            (before, in_flight.lost_serial) = (in_flight.window(), event + 1);
            in_flight.lost.insert(0..1000);
            in_flight.repair(0..1000, event + 2, 1000, event * 2 * MAX_GRACE);
            assert!(in_flight.window() < before);
        }
        in_flight.count_duplicates(1000);
        assert_eq!(in_flight.window() == before, is_undone);
    }
}
