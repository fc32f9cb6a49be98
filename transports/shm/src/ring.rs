//! A ring of cache lines with one writer and one reader.
//!
//! A frame starts on a line of its own, whose first word is the ready mark, and the reader polls that
//! word. A frame never wraps: it runs on into slack behind the ring, and its lines count as if it had.

use crate::sync::{AtomicU64, Ordering};

/// Bytes in a line.
pub const LINE: usize = 64;
/// Bytes in the ready mark.
pub const MARK: usize = 8;

// A mark holds the frame's length in its low 16 bits, then one of two lap bits, and a note in its high half.
const LAP: u64 = 1 << 16;
const LAPS: u64 = LAP | LAP << 1;

/// The memory that the two ends share. It starts zeroed.
pub trait Lines {
    /// How many lines the ring has, without the slack: a power of two.
    fn count(&self) -> usize;
    /// The first word of line `index % count`.
    fn mark(&self, index: usize) -> &AtomicU64;
    /// How many lines the reader has given back.
    fn consumed(&self) -> &AtomicU64;
}

/// Where a frame is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    /// Its first line.
    pub line: usize,
    /// Its length in bytes, after the mark.
    pub len: usize,
    /// What its writer put into the mark besides.
    pub note: u32,
}

#[inline(always)]
fn lines_for(len: usize) -> u64 {
    ((MARK + len - 1) / LINE + 1) as u64
}

#[inline(always)]
fn lap_bit(position: u64, count: usize) -> u64 {
    if position & count as u64 == 0 { LAP } else { LAP << 1 }
}

/// The writing end. A frame may take at most half of the lines, and is shorter than 64 KiB.
pub struct Writer<L> {
    pub lines: L,
    position: u64,
    /// The writer may use lines before this position. One more stays free, for clearing.
    limit: u64,
    /// Lines whose first word may hold payload, which must not pass for a mark.
    tainted: Box<[bool]>,
}

impl<L: Lines> Writer<L> {
    pub fn new(lines: L) -> Self {
        let count = lines.count();
        Writer { lines, position: 0, limit: count as u64 - 1, tainted: vec![false; count].into() }
    }

    /// The line at which a frame of `len` bytes may be written, if there is room.
    #[inline(always)]
    pub fn claim(&mut self, len: usize) -> Option<usize> {
        let count = self.tainted.len();
        let end = self.position + lines_for(len);
        if end > self.limit {
            self.limit = self.lines.consumed().load(Ordering::Acquire) + count as u64 - 1;
            if end > self.limit {
                return None;
            }
        }
        Some(self.position as usize & (count - 1))
    }

    /// Makes the frame that was just claimed and written visible, and gives its line.
    #[inline(always)]
    pub fn publish(&mut self, len: usize, note: u32) -> usize {
        let count = self.tainted.len();
        let start = self.position;
        let span = lines_for(len);
        self.position += span;
        if span > 1 {
            self.taint(start as usize + 1, span as usize - 1);
        }
        let next = self.position as usize & (count - 1);
        if self.tainted[next] {
            self.tainted[next] = false;
            self.lines.mark(next).store(0, Ordering::Relaxed);
        }
        let mark = len as u64 | u64::from(note) << 32 | lap_bit(start, count);
        self.lines.mark(start as usize).store(mark, Ordering::Release);
        start as usize & (count - 1)
    }

    fn taint(&mut self, from: usize, lines: usize) {
        let count = self.tainted.len();
        let from = from & (count - 1);
        let straight = lines.min(count - from);
        self.tainted[from..from + straight].fill(true);
        self.tainted[..lines - straight].fill(true);
    }
}

/// The reading end.
pub struct Reader<L> {
    pub lines: L,
    position: u64,
    /// The position at which lines are next given back.
    report_at: u64,
}

impl<L: Lines> Reader<L> {
    pub fn new(lines: L) -> Self {
        let report_at = lines.count() as u64 / 4;
        Reader { lines, position: 0, report_at }
    }

    /// The line at which the next frame will start.
    #[inline(always)]
    pub fn line(&self) -> usize {
        self.position as usize & (self.lines.count() - 1)
    }

    /// The next frame, if it is ready.
    #[inline(always)]
    pub fn peek(&self) -> Option<Frame> {
        let count = self.lines.count();
        let mark = self.lines.mark(self.position as usize).load(Ordering::Acquire);
        (mark & LAPS == lap_bit(self.position, count)).then_some(Frame {
            line: self.line(),
            len: usize::from(mark as u16),
            note: (mark >> 32) as u32,
        })
    }

    /// Moves past a frame of `len` bytes. Returns true when that gave a batch of lines back.
    #[inline(always)]
    pub fn release(&mut self, len: usize) -> bool {
        self.position += lines_for(len);
        let due = self.position >= self.report_at;
        if due {
            self.report_at = self.position + self.lines.count() as u64 / 4;
            self.lines.consumed().store(self.position, Ordering::Release);
        }
        due
    }
}
