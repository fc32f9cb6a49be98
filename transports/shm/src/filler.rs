//! Chooses how to write large payloads into a ring.
//!
//! Between cores that share a cache, plain stores are fastest. Between cores that do not, taking each
//! line from the reader's cache costs about twice as much as streaming it to memory. A hypervisor may
//! move a core at any time, so now and then each way is timed on real traffic.

use std::sync::atomic::{Ordering, fence};
use std::time::Instant;

use crate::copy::{copy, stream};

/// Smaller payloads always take plain stores.
pub const LARGE: usize = 2048;
/// Each way is timed once in this many payloads.
const PERIOD: u32 = 64;

#[derive(Default)]
pub struct Filler {
    count: u32,
    streaming: bool,
    /// The last three timings of plain and of streamed stores, in nanoseconds a KiB.
    costs: [[u32; 3]; 2],
}

fn median([a, b, c]: [u32; 3]) -> u32 {
    a.min(b).max(a.max(b).min(c))
}

impl Filler {
    /// Whether the caller should write the next payload with plain stores of its own, rather than `fill`.
    pub fn steps_aside(&mut self) -> bool {
        let aside = !self.streaming && self.count.wrapping_add(1) % PERIOD >= 2;
        self.count = self.count.wrapping_add(aside.into());
        aside
    }

    /// # Safety
    /// As for [`std::ptr::copy_nonoverlapping`].
    pub unsafe fn fill(&mut self, from: *const u8, to: *mut u8, len: usize) {
        self.count = self.count.wrapping_add(1);
        let turn = self.count % PERIOD;
        let streaming = if turn < 2 { turn == 1 } else { self.streaming };
        let began = (turn < 2).then(Instant::now);
        // SAFETY: the caller's promise.
        unsafe { if streaming { stream(from, to, len) } else { copy(from, to, len) } }
        if let Some(began) = began {
            fence(Ordering::SeqCst);
            let costs = &mut self.costs[usize::from(streaming)];
            costs.rotate_left(1);
            costs[2] = (began.elapsed().as_nanos() as usize * 1024 / len).min(1 << 20) as u32;
            // The reader pays for streamed lines too, so streaming must win clearly.
            self.streaming = 4 * median(self.costs[0]) > 5 * median(self.costs[1]);
        }
    }
}
