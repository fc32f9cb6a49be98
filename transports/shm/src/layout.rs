//! Where a frame's bytes lie, if they do not simply follow its mark.
//!
//! Moving a cache line between cores costs far more than copying it, so a frame is laid out to spare moves:
//!
//! - A large body starts at the same offset in a line as its source. The processor then writes whole lines without
//!   fetching them from the core that read them last.
//! - A frame of more than two lines goes into a *cell* if its writer has one. The two ranks of a pair share their
//!   cells, and a cell belongs to the rank that read it last, whose cache it is still in. So where both ranks send, a
//!   line moves once for each use, instead of twice. Where only one does, it soon has no cell, and its frames follow
//!   their marks in the ring.

use crate::ring::LINE;

/// The note in a frame's mark. From the lowest bits up: the length, the skipped bytes, one more than the cell, and
/// whether the frame is private.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Layout(pub u32);

impl Layout {
    /// A frame for the engine that directly follows its mark.
    pub const PLAIN: Layout = Layout(0);

    const PRIVATE: u32 = 1 << 31;

    /// `len` bytes, `skip` bytes into a cell or behind the mark.
    pub fn new(len: usize, skip: usize, cell: Option<u8>) -> Layout {
        Layout(len as u32 | (skip as u32) << 16 | cell.map_or(0, |cell| u32::from(cell) + 1) << 22)
    }

    /// A frame for the provider itself, which directly follows its mark.
    pub fn private(len: usize) -> Layout {
        Layout(len as u32 | Self::PRIVATE)
    }

    pub fn len(self) -> usize {
        usize::from(self.0 as u16)
    }

    pub fn skip(self) -> usize {
        (self.0 >> 16) as usize % LINE
    }

    #[inline(always)]
    pub fn cell(self) -> Option<u8> {
        ((self.0 >> 22) as u8).checked_sub(1)
    }

    #[inline(always)]
    pub fn is_private(self) -> bool {
        self.0 & Self::PRIVATE != 0
    }
}
