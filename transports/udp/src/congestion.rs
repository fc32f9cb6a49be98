//! The round-trip time, and the receiver's limit on what may be in flight. The path's limit is in `cubic`.

use crate::cubic::MAX_WINDOW;
use crate::network::Micros;

/// The least that a sender may have in flight, whatever the crowd.
const MIN_CREDIT: usize = 3 << 10;
/// A receiver counts its senders over this time.
const EPOCH: Micros = 4_000;
/// Credit that was not renewed for this long has gone to other senders.
pub const CREDIT_LIFE: Micros = 2 * EPOCH;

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

/// What [`Credit`] knows of one sender.
#[derive(Default)]
pub struct Claim {
    /// The last epoch in which it sent.
    epoch: u64,
    is_writing: bool,
}

/// Shares a socket's receive buffer among those who are sending to it.
pub struct Credit {
    budget: usize,
    share: usize,
    epoch: u64,
    epoch_ends: Micros,
    senders: usize,
    senders_before: usize,
    /// How many senders are in the middle of a write. They count even while they do not run, or else each would
    /// come back with the credit of a lone sender.
    writers: usize,
}

impl Credit {
    pub fn new(receive_buffer: u32) -> Credit {
        let budget = Credit::budget(receive_buffer);
        let share = Credit::share_of(budget, 1);
        Credit { budget, share, epoch: 0, epoch_ends: 0, senders: 0, senders_before: 0, writers: 0 }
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

    /// Notes data from a sender.
    #[inline]
    pub fn count(&mut self, now: Micros, claim: &mut Claim) {
        if now >= self.epoch_ends {
            (self.epoch, self.epoch_ends) = (self.epoch + 1, now + EPOCH);
            self.senders_before = std::mem::take(&mut self.senders);
        }
        if claim.epoch != self.epoch {
            claim.epoch = self.epoch;
            self.senders += 1;
            self.divide();
        }
    }

    /// Notes whether a sender is in the middle of a write.
    #[inline]
    pub fn set_writing(&mut self, claim: &mut Claim, is_writing: bool) {
        if std::mem::replace(&mut claim.is_writing, is_writing) != is_writing {
            self.writers = if is_writing { self.writers + 1 } else { self.writers - 1 };
            self.divide();
        }
    }

    fn divide(&mut self) {
        self.share = Credit::share_of(self.budget, self.senders.max(self.senders_before).max(self.writers));
    }
}
