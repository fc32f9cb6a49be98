//! Fetching ring lines ahead of time when messages flow one way.
//!
//! In a burst, the writer asks for lines before it fills them and the reader before it reads them, so many
//! cross between the cores at once. In a dialogue that would only take lines from the side that needs them.

use crate::ring::{LINE, MARK, Reader};
use crate::segment::PairMemory;
use tramline_transport::copy::{prefetch, prefetch_for_write};

const WRITE_AHEAD: usize = 16;
/// Less than the writer's lead, or the reader would take lines that are still to be written.
const READ_AHEAD: usize = 8;
/// About half a microsecond.
const REST: usize = 20;
/// Longer frames keep the processor's own prefetcher busy.
const MAX_LINES: usize = 33;
/// This many frames in a row start a burst. A dialogue often has two: an answer, and the next question.
const BURST: i8 = 3;

/// A count of the frames in a row that went to a peer or, if negative, came from it; up to one more than [`BURST`].
#[derive(Default)]
pub struct Prefetcher(i8);

/// Calls `fetch` for the lines that come within `lead` lines with the `nth` frame in a row.
#[inline(always)]
fn ahead(nth: i8, pair: &PairMemory, line: usize, span: usize, lead: usize, fetch: impl Fn(*const u8)) {
    if nth > BURST && span == 1 {
        fetch(pair.payload(line + lead));
    } else if nth >= BURST && span <= MAX_LINES {
        let first = if nth == BURST { span } else { span.max(lead) };
        (first..span + lead).for_each(|step| fetch(pair.payload(line + step)));
    }
}

#[inline(always)]
fn span(len: usize) -> usize {
    (MARK + len - 1) / LINE + 1
}

/// Asks for a frame's lines after its first, so that they come side by side instead of as the copy reaches them.
#[inline(always)]
pub fn fetch_frame(start: *const u8, len: usize) {
    (1..span(len).min(MAX_LINES)).for_each(|step| prefetch(start.wrapping_add(step * LINE)));
}

impl Prefetcher {
    /// A frame of `len` bytes has been written at `line`.
    #[inline(always)]
    pub fn wrote(&mut self, pair: &PairMemory, line: usize, len: usize) {
        self.0 = self.0.clamp(0, BURST) + 1;
        ahead(self.0, pair, line, span(len), WRITE_AHEAD.max(2 * span(len)), prefetch_for_write);
    }

    /// The ring is empty. In a burst, this lets the writer get ahead again: a reader on its heels makes it
    /// fetch every line twice.
    ///
    /// In a dialogue, the `lines` after the next mark are watched with it. Those of a short frame then come back from the writer
    /// together with the mark, instead of after it.
    #[inline(always)]
    pub fn caught_up(&mut self, ring: &Reader<PairMemory>, lines: usize) {
        if self.0 < -BURST {
            self.0 = 0;
            (0..REST).for_each(|_| std::hint::spin_loop());
        }
        if self.0 > 0 {
            (1..=lines).for_each(|step| prefetch(ring.lines.payload(ring.line() + step)));
        }
    }

    /// A frame of `len` bytes is about to be read at `line`.
    #[inline(always)]
    pub fn reads(&mut self, pair: &PairMemory, line: usize, len: usize) {
        self.0 = if span(len) > MAX_LINES { 0 } else { self.0.clamp(-BURST, 0) - 1 };
        fetch_frame(pair.payload(line), len);
        ahead(-self.0, pair, line, span(len), READ_AHEAD, prefetch);
    }
}
