//! Chooses how to write memory that somebody else read last.
//!
//! Between cores that share a cache, plain stores are fastest. Between cores that do not, taking each line from the
//! reader's cache costs several times as much as streaming it to memory. A hypervisor may move a core at any time, so
//! now and then each way is timed on real traffic.

use std::sync::atomic::{Ordering, fence};
use std::time::Instant;

/// Each way is timed once in this many writes.
const PERIOD: u32 = 64;
/// Streaming must be this many percent faster, since the reader pays for it too.
const MARGIN: u32 = 100;

/// What one writer has learnt of the two ways to store.
#[derive(Default)]
pub struct Stores {
    count: u32,
    streaming: bool,
    /// The last three timings of plain and of streamed stores, in nanoseconds a KiB.
    costs: [[u32; 3]; 2],
}

fn median([a, b, c]: [u32; 3]) -> u32 {
    a.min(b).max(a.max(b).min(c))
}

impl Stores {
    /// Has `write` store `len` bytes, which are not none, and tells it whether to stream them.
    #[inline]
    pub fn write(&mut self, len: usize, write: impl FnOnce(bool)) {
        self.count = self.count.wrapping_add(1);
        let turn = self.count % PERIOD;
        let streaming = if turn < 2 { turn == 1 } else { self.streaming };
        let began = (turn < 2).then(Instant::now);
        write(streaming);
        if let Some(began) = began {
            fence(Ordering::SeqCst);
            let costs = &mut self.costs[usize::from(streaming)];
            costs.rotate_left(1);
            costs[2] = (began.elapsed().as_nanos() as usize * 1024 / len).min(1 << 20) as u32;
            self.streaming = 100 * median(self.costs[0]) > (100 + MARGIN) * median(self.costs[1]);
        }
    }
}
