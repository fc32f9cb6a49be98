//! How much may be in flight: the path's share, and the receiver's.

use crate::network::Micros;

/// The least that a sender may have in flight, whatever the losses or the crowd.
const MIN_CREDIT: usize = 3 << 10;
const MIN_WINDOW: usize = 16 << 10;
const FIRST_WINDOW: usize = 256 << 10;
const MAX_WINDOW: usize = 2 << 20;
/// A receiver counts its senders over this time.
const EPOCH: Micros = 4_000;
/// Credit that was not renewed for this long has gone to other senders.
pub const CREDIT_LIFE: Micros = 2 * EPOCH;

/// The congestion window.
///
/// It shrinks by exactly the bytes that were lost, and grows by 1/32 of those that arrive, plus one
/// datagram a round trip. So random loss below 3% leaves it wide open, while a full queue, which
/// drops all the excess, holds it at what the path carries.
pub struct Window {
    size: usize,
    has_lost: bool,
}

impl Default for Window {
    fn default() -> Self {
        Window { size: FIRST_WINDOW, has_lost: false }
    }
}

impl Window {
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn arrived(&mut self, bytes: usize, in_flight: usize) {
        if in_flight >= self.size / 8 {
            let growth = if self.has_lost { bytes / 32 + 1400 * bytes / self.size } else { bytes };
            self.size = (self.size + growth).min(MAX_WINDOW);
        }
    }

    pub fn lost(&mut self, bytes: usize) {
        self.has_lost = true;
        self.size = self.size.saturating_sub(bytes).max(MIN_WINDOW);
    }
}

/// The round-trip time, with the peer's delay in polling.
pub struct RoundTrip {
    mean: Micros,
    deviation: Micros,
}

impl Default for RoundTrip {
    fn default() -> Self {
        RoundTrip { mean: 200, deviation: 100 }
    }
}

impl RoundTrip {
    pub fn mean(&self) -> Micros {
        self.mean
    }

    pub fn sample(&mut self, time: Micros) {
        // A rank that was stopped or computing tells little about the path.
        let time = time.min(2 * self.mean + 100);
        self.deviation = (3 * self.deviation + self.mean.abs_diff(time)) / 4;
        self.mean = (7 * self.mean + time).div_ceil(8);
    }

    /// When an answer is overdue.
    pub fn patience(&self) -> Micros {
        (self.mean + 4 * self.deviation).max(150)
    }
}

/// Shares a socket's receive buffer among those who are sending to it.
pub struct Credit {
    budget: usize,
    share: usize,
    epoch: u64,
    epoch_ends: Micros,
    senders: usize,
    senders_before: usize,
}

impl Credit {
    pub fn new(receive_buffer: u32) -> Credit {
        let budget = Credit::budget(receive_buffer);
        let share = Credit::share_of(budget, 1);
        Credit { budget, share, epoch: 0, epoch_ends: 0, senders: 0, senders_before: 0 }
    }

    /// The kernel charges up to twice a datagram's length, and gives back late.
    fn budget(receive_buffer: u32) -> usize {
        receive_buffer as usize / 20 * 9
    }

    fn share_of(budget: usize, senders: usize) -> usize {
        (budget / senders.max(1)).clamp(MIN_CREDIT, MAX_WINDOW)
    }

    /// What may be sent to a rank without hearing from it: every other rank might do so at once.
    pub fn unasked(receive_buffer: u32, ranks: u32) -> usize {
        Credit::share_of(Credit::budget(receive_buffer), ranks as usize - 1)
    }

    /// What each sender may have in flight now.
    pub fn share(&self) -> usize {
        self.share
    }

    /// Notes data from a sender, who keeps `counted_in` for us.
    #[inline]
    pub fn count(&mut self, now: Micros, counted_in: &mut u64) {
        if now >= self.epoch_ends {
            (self.epoch, self.epoch_ends) = (self.epoch + 1, now + EPOCH);
            self.senders_before = std::mem::take(&mut self.senders);
        }
        if *counted_in != self.epoch {
            *counted_in = self.epoch;
            self.senders += 1;
            self.share = Credit::share_of(self.budget, self.senders.max(self.senders_before));
        }
    }
}
