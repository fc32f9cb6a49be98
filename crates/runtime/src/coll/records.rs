//! Small blocks of many ranks in one message.
//!
//! A record is a 16-bit length and that many bytes, or a mark which says that the block is too large and
//! comes in a message of its own. So each sender decides alone, and the receiver always learns of it.

use super::memory::{Data, Span};
use super::transfers::out_of_step;
use crate::Result;

const APART: u16 = u16::MAX;
const HEADER: usize = size_of::<u16>();

/// The largest block that travels as a record.
#[derive(Clone, Copy)]
pub(super) struct Limit(usize);

impl Limit {
    /// For blocks that move along a tree.
    pub fn for_tree(ranks: usize) -> Limit {
        Limit(((512 << 10) / ranks).clamp(32, 1024))
    }

    /// For an all-to-all, in which every rank holds a record for every other.
    pub fn for_all_pairs(ranks: usize) -> Limit {
        Limit(((64 << 10) / ranks).clamp(16, 256))
    }

    pub fn admits(self, block: &Data) -> bool {
        block.len() <= self.0
    }

    /// The most records that a rank passes on for others, so that its memory does not grow with the job.
    pub fn most_forwarded(self) -> usize {
        (64 << 10) / self.room(1)
    }

    /// The most bytes that `count` records take.
    pub fn room(self, count: usize) -> usize {
        count * (HEADER + self.0)
    }

    /// Writes the record of `block` at the start of `out`, and gives its length.
    pub fn put(self, out: Span, block: &Data) -> usize {
        if !self.admits(block) {
            out.store(APART);
            return HEADER;
        }
        out.store(block.len() as u16);
        block.read(0, out.after(HEADER).first(block.len()));
        HEADER + block.len()
    }
}

/// A cursor that reads records one after another.
pub(super) struct Records<'a>(pub Span<'a>);

impl<'a> Records<'a> {
    /// The next block, or `None` if it comes apart.
    pub fn block(&mut self) -> Result<Option<Span<'a>>> {
        let len = self.bytes(HEADER)?.load::<u16>();
        (len != APART).then(|| self.bytes(len.into())).transpose()
    }

    /// The length of all blocks, if they have the same and none comes apart.
    pub fn common_len(mut self) -> Option<usize> {
        let len = self.block().ok()??.len();
        while self.0.len() > 0 {
            self.block().ok()?.filter(|block| block.len() == len)?;
        }
        Some(len)
    }

    /// Moves the blocks together, so that they are no records any more, and gives them.
    pub fn strip(mut self) -> Result<Span<'a>> {
        let (all, mut len) = (self.0, 0);
        while self.0.len() > 0 {
            let block = self.block()?.ok_or_else(out_of_step)?;
            all.after(len).copy_from(block);
            len += block.len();
        }
        Ok(all.first(len))
    }

    /// The next `count` records as they are.
    pub fn raw(&mut self, count: usize) -> Result<Span<'a>> {
        let all = self.0;
        for _ in 0..count {
            self.block()?;
        }
        Ok(all.first(all.len() - self.0.len()))
    }

    fn bytes(&mut self, len: usize) -> Result<Span<'a>> {
        if len > self.0.len() {
            return Err(out_of_step());
        }
        let bytes = self.0.first(len);
        self.0 = self.0.after(len);
        Ok(bytes)
    }
}
