//! Chooses how to write memory that somebody else read last.
//!
//! Between cores that share a cache, plain stores are fastest. Between cores that do not, taking each line from the
//! reader's cache costs several times as much as streaming it to memory. A hypervisor may move a core at any time, so
//! now and then each way is timed on real traffic.

use std::sync::atomic::{Ordering, fence};
use std::time::Instant;

/// Each way is timed once in this many writes.
const PERIOD: u32 = 64;
/// Fewer bytes do not repay the fence after streamed stores.
const MIN_LEN: usize = 2048;

/// What one writer has learnt of the two ways to store. Streaming must be `MARGIN` percent faster, since the reader
/// pays for it too.
#[derive(Default)]
pub struct Stores<const MARGIN: u32 = 30> {
    count: u32,
    streaming: bool,
    /// The last three timings of plain and of streamed stores, in nanoseconds a KiB.
    costs: [[u32; 3]; 2],
}

fn median([a, b, c]: [u32; 3]) -> u32 {
    a.min(b).max(a.max(b).min(c))
}

impl<const MARGIN: u32> Stores<MARGIN> {
    /// Has `write` store `len` bytes, and tells it whether to stream them.
    #[inline]
    pub fn write(&mut self, len: usize, write: impl FnOnce(bool)) {
        let (streaming, is_timed) = if len < MIN_LEN { (false, false) } else { self.next() };
        let began = is_timed.then(Instant::now);
        write(streaming);
        if let Some(began) = began {
            fence(Ordering::SeqCst);
            self.note(streaming, (began.elapsed().as_nanos() as usize * 1024 / len).min(1 << 20) as u32);
        }
    }

    /// Whether the next write streams, and whether it is timed.
    #[inline]
    fn next(&mut self) -> (bool, bool) {
        self.count = self.count.wrapping_add(1);
        let turn = self.count % PERIOD;
        if turn < 2 { (turn == 1, true) } else { (self.streaming, false) }
    }

    fn note(&mut self, streaming: bool, cost: u32) {
        let costs = &mut self.costs[usize::from(streaming)];
        *costs = [costs[1], costs[2], cost];
        self.streaming = 100 * median(self.costs[0]) > (100 + MARGIN) * median(self.costs[1]);
    }
}

#[test]
fn the_quicker_way_takes_over_and_one_slow_write_changes_nothing() {
    let mut stores = Stores::<30>::default();
    // How many of a period's writes stream, if plain and streamed ones cost as given.
    let mut period = |costs: [u32; 2]| {
        let mut write = || {
            let (streaming, is_timed) = stores.next();
            if is_timed {
                stores.note(streaming, costs[usize::from(streaming)]);
            }
            streaming
        };
        (0..PERIOD).filter(|_| write()).count() as u32
    };
    for (costs, streamed) in [([120, 100], 1), ([500, 100], PERIOD - 1), ([50, 100], 1)] {
        (0..4).for_each(|_| _ = period(costs));
        assert_eq!(period(costs), streamed, "{costs:?}");
    }
    assert_eq!([[100_000, 100], [50, 100], [50, 100]].map(period), [1; 3]);
}
