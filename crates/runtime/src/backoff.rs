//! When a waiting rank spins, yields and sleeps.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// How a rank waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waiting {
    /// Each rank has a processor: spin, later yield, and at last sleep.
    Spin,
    /// Ranks outnumber processors: yield, and later sleep.
    Yield,
    /// A quota would punish spinning: yield a little, and soon sleep.
    Sleep,
}

/// How many fruitless polls pass between looks at the clock.
const POLLS_A_LOOK: u32 = 32;
const TESTS_A_YIELD: u64 = 64;
/// A yield that takes this long gave a whole time slice to somebody who computes.
const SLICE: Duration = Duration::from_micros(700);
/// For this long after such a yield, waits sleep instead: a sleeper gets the processor back at once.
const YIELD_PAUSE: Duration = Duration::from_millis(20);

/// What a rank has learnt about who else wants its processor.
pub struct Contention {
    began: Instant,
    /// Until when not to yield, in microseconds since `began`.
    until: AtomicU64,
    vain_tests: AtomicU64,
}

impl Default for Contention {
    fn default() -> Self {
        Contention { began: Instant::now(), until: 0.into(), vain_tests: 0.into() }
    }
}

impl Contention {
    /// The caller may be spinning on a test while the rank that it waits for has no processor. But it may as
    /// well test between small pieces of work, and must not lose a time slice each time.
    pub fn tested_in_vain(&self) {
        let count = self.vain_tests.load(Relaxed) + 1;
        self.vain_tests.store(count, Relaxed);
        if count.is_multiple_of(TESTS_A_YIELD) {
            std::thread::yield_now();
        }
    }

    fn micros(&self, time: Instant) -> u64 {
        (time - self.began).as_micros() as u64
    }
}

/// The back-off of one stretch of fruitless polls: spin, yield, and then sleep.
#[derive(Default)]
pub struct Backoff {
    polls: u32,
    /// When the clock was first read.
    since: Option<Instant>,
    /// Whether the spinning is over.
    yielding: bool,
}

impl Backoff {
    /// Call after a fruitless poll. It may yield, and returns whether to sleep.
    #[inline(always)]
    pub fn is_over(&mut self, waiting: Waiting, contention: &Contention) -> bool {
        self.polls = self.polls.wrapping_add(1);
        (self.yielding || waiting != Waiting::Spin || self.polls.is_multiple_of(POLLS_A_LOOK))
            && self.look(waiting, contention)
    }

    fn look(&mut self, waiting: Waiting, contention: &Contention) -> bool {
        let (spin, stay_awake) = match waiting {
            Waiting::Spin => (100, 5000),
            Waiting::Yield => (0, 2000),
            Waiting::Sleep => (0, 50),
        };
        let now = Instant::now();
        let waited = (now - *self.since.get_or_insert(now)).as_micros();
        self.yielding = waited >= spin;
        if !self.yielding {
            return false;
        } else if waited >= stay_awake || contention.micros(now) < contention.until.load(Relaxed) {
            return true;
        }
        std::thread::yield_now();
        let back = Instant::now();
        if back - now > SLICE {
            contention.until.store(contention.micros(back + YIELD_PAUSE), Relaxed);
        }
        false
    }
}
