//! Chooses how a large message moves within a node: read straight from its sender, or in frames.
//!
//! A read is one copy, but may cost a system call and the pinning of each page. Frames are two copies, on two cores
//! at once. Which is quicker depends on the processor, the kernel, where the ranks run, whether the application
//! touches its buffers and whether the sender is busy. So the receiver times whole transfers, for each size, and now
//! and then tries the other way.
//!
//! That fails while a rank sends large messages too: a read then ends sooner because it holds up the peer's message.
//! Both cores are busy either way, and frames cost them less, so those are used.

use std::time::Instant;

/// Sizes are told apart by their logarithm, below this. Larger messages are always read: a trial would cost too much,
/// and their fresh pages come sooner if both ranks take the faults.
const SIZES: usize = 26;
/// Messages of this many bytes in all outgrow a core's share of the cache, so storing past it is quicker.
pub const BEYOND_CACHE: usize = 8 << 20;
/// After a round in which this rank was sending too, this many more count as exchanges. In some of them, one way may
/// be over before the other begins.
const EXCHANGES: u8 = 4;
/// A trial lasts this many rounds. The first only warms the caches.
const TRIAL: u32 = 3;
/// The rounds before the first trial, and the least and the most between later ones.
const FIRST_PERIOD: u32 = 4;
const MIN_PERIOD: u32 = 16;
const MAX_PERIOD: u32 = 1024;
/// A read must be this much quicker. It leaves the buffers' lines in the other rank's cache, which the application
/// pays for later.
const MARGIN: f32 = 1.15;

/// The receiver's rule for single copies.
pub enum SingleCopy {
    /// For messages of at least this many bytes.
    From(usize),
    /// Where it has been quicker.
    Measured(Box<[History; SIZES]>),
}

/// What is known of one size of message. A *round* lasts while any such message is under way.
#[derive(Clone, Copy)]
pub struct History {
    is_read: bool,
    is_trial: bool,
    /// The seconds a byte of the last two rounds in frames, and of the last two that were read.
    costs: [[f32; 2]; 2],
    period: u32,
    /// The rounds since the last trial began or ended.
    rounds: u32,
    under_way: u32,
    began: Option<Instant>,
    bytes: usize,
    /// How many more rounds count as exchanges, the present one included.
    exchanges: u8,
    /// [`Sends::finished`] when the round began.
    sends: u32,
}

/// Counts this rank's own rendezvous sends within the node.
#[derive(Clone, Copy, Default)]
pub struct Sends {
    pub started: u32,
    pub finished: u32,
}

impl History {
    const NEW: History = History {
        is_read: true,
        is_trial: false,
        costs: [[f32::INFINITY; 2]; 2],
        period: FIRST_PERIOD,
        rounds: 0,
        under_way: 0,
        began: None,
        bytes: 0,
        exchanges: 0,
        sends: 0,
    };

    fn end_round(&mut self, cost: f32) {
        let costs = &mut self.costs[usize::from(self.is_read)];
        *costs = [costs[1], cost];
        self.rounds += 1;
        let [framed, read] = self.costs.map(|[first, second]| first.min(second));
        let is_best = self.is_read == (read * MARGIN < framed);
        if self.is_trial && self.rounds == TRIAL {
            self.period = if is_best { MIN_PERIOD } else { MAX_PERIOD.min(4 * self.period) };
            (self.is_trial, self.is_read, self.rounds) = (false, self.is_read == is_best, 0);
        } else if !self.is_trial && (self.rounds >= self.period || !is_best && self.rounds >= MIN_PERIOD) {
            (self.is_trial, self.is_read, self.rounds) = (true, !self.is_read, 0);
        }
    }
}

impl SingleCopy {
    pub fn new(from: Option<usize>) -> SingleCopy {
        from.map_or_else(|| SingleCopy::Measured(Box::new([History::NEW; SIZES])), SingleCopy::From)
    }

    fn history(&mut self, len: usize) -> Option<&mut History> {
        match self {
            SingleCopy::From(_) => None,
            SingleCopy::Measured(sizes) => sizes.get_mut(len.checked_ilog2()? as usize),
        }
    }

    /// Whether to read a message of `len` bytes, which starts now. If [`SingleCopy::finish`] does not follow, messages
    /// of that size keep their present way.
    pub fn start(&mut self, len: usize, sends: Sends) -> bool {
        if let SingleCopy::From(from) = *self {
            return len >= from;
        }
        self.history(len).is_none_or(|history| {
            if history.under_way == 0 {
                (history.began, history.sends) = (Some(Instant::now()), sends.finished);
                if sends.started != sends.finished {
                    history.exchanges = EXCHANGES;
                }
            }
            history.under_way += 1;
            history.bytes += len;
            history.is_read && history.exchanges == 0
        })
    }

    /// Whether the frames of a message of `len` bytes, which has started, are best stored past the cache.
    pub fn is_beyond_cache(&mut self, len: usize) -> bool {
        self.history(len).map_or(len, |history| history.under_way as usize * len) >= BEYOND_CACHE
    }

    /// A message of `len` bytes has arrived whole.
    pub fn finish(&mut self, len: usize, sends: Sends) {
        let Some(history) = self.history(len) else { return };
        history.under_way -= 1;
        if let Some(began) = history.began.take_if(|_| history.under_way == 0) {
            let bytes = std::mem::take(&mut history.bytes);
            match history.exchanges {
                _ if sends.started != history.sends => history.exchanges = EXCHANGES,
                0 => history.end_round(began.elapsed().as_secs_f32() / bytes as f32),
                _ => history.exchanges -= 1,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of `rounds` were read, if frames and reads cost as given, and a change of way costs extra once.
    fn reads(history: &mut History, rounds: usize, costs: [f32; 2]) -> usize {
        let mut before = history.is_read;
        let mut round = || {
            let is_read = history.is_read;
            let cold = if std::mem::replace(&mut before, is_read) == is_read { 1.0 } else { 10.0 };
            history.end_round(cold * costs[usize::from(is_read)]);
            is_read
        };
        (0..rounds).filter(|_| round()).count()
    }

    #[test]
    fn the_quicker_way_takes_nearly_all_rounds() {
        assert!(reads(&mut { History::NEW }, 2000, [1.0, 2.0]) < 20);
        assert!(reads(&mut { History::NEW }, 2000, [2.0, 1.0]) > 1980);
    }

    #[test]
    fn a_way_that_becomes_slow_is_soon_left() {
        let mut history = History::NEW;
        reads(&mut history, 5000, [1.0, 2.0]);
        assert!(reads(&mut history, 100, [50.0, 2.0]) > 70);
    }

    #[test]
    fn a_way_that_becomes_quick_is_found() {
        let mut history = History::NEW;
        reads(&mut history, 5000, [1.0, 2.0]);
        reads(&mut history, MAX_PERIOD as usize + 10, [1.0, 0.5]);
        assert!(reads(&mut history, 100, [1.0, 0.5]) > 90);
    }

    #[test]
    fn the_first_messages_and_the_largest_are_read() {
        let mut rule = SingleCopy::new(None);
        for (len, count) in [(1 << 20, FIRST_PERIOD), (1 << SIZES, 100)] {
            for _ in 0..count {
                assert!(rule.start(len, Sends::default()));
                rule.finish(len, Sends::default());
            }
        }
        assert!(!rule.start(1 << 20, Sends::default()), "a trial is due");
    }

    #[test]
    fn messages_are_beyond_the_cache_only_while_enough_are_under_way() {
        const LEN: usize = BEYOND_CACHE / 2;
        let mut rule = SingleCopy::new(None);
        rule.start(LEN, Sends::default());
        assert!(!rule.is_beyond_cache(LEN));
        rule.start(LEN, Sends::default());
        assert!(rule.is_beyond_cache(LEN));
        rule.finish(LEN, Sends::default());
        assert!(!rule.is_beyond_cache(LEN));
    }

    #[test]
    fn an_exchange_goes_in_frames_whether_its_send_or_its_receive_starts_first() {
        const LEN: usize = 1 << 17;
        let sends = |started, finished| Sends { started, finished };
        let mut rule = SingleCopy::new(None);
        assert!(!rule.start(LEN, sends(1, 0)));
        rule.finish(LEN, sends(1, 1));
        assert!(!rule.start(LEN, sends(1, 1)));
        rule.finish(LEN, sends(2, 1));
        for _ in 0..EXCHANGES {
            assert!(!rule.start(LEN, sends(2, 2)));
            rule.finish(LEN, sends(2, 2));
        }
        assert!(rule.start(LEN, sends(2, 2)));
    }
}
