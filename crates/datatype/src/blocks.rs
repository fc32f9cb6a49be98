//! Lists a type's gapless blocks, lazily and without allocating.

use crate::Datatype;
use crate::plan::{Plan, Run, Shape, seek};

/// An iterator over the contiguous blocks of some items.
/// Yields (offset, bytes) in pack order. Neighbours are merged, and no block is empty.
#[derive(Clone)]
pub struct Blocks<'a> {
    ty: &'a Datatype,
    /// Packed bytes up to the end of `ahead`.
    position: usize,
    end: usize,
    ahead: Option<(isize, usize)>,
    leaf: Leaf<'a>,
}

/// What remains of the innermost loop. When that ends, the next is sought from the root.
#[derive(Clone, Copy)]
enum Leaf<'a> {
    Strided { offset: isize, len: usize, stride: isize, count: usize },
    Runs { base: isize, runs: &'a [Run] },
}

impl<'a> Leaf<'a> {
    /// The loop whose next run holds packed byte `position` of `count` items, and how far into
    /// that run the byte lies.
    fn find(item: &'a Plan, stride: isize, count: usize, base: isize, position: usize) -> (Leaf<'a>, usize) {
        let (index, within) = (position / item.size, position % item.size);
        let base = base.wrapping_add(stride.wrapping_mul(index as isize)).wrapping_add(item.offset);
        match &item.shape {
            Shape::Run => {
                (Leaf::Strided { offset: base, len: item.size, stride, count: count - index }, within)
            }
            Shape::Repeat { stride, item: inner } => {
                Leaf::find(inner, *stride, item.size / inner.size, base, within)
            }
            Shape::Watched(ty, _) => Leaf::find(&ty.0.plan, 0, 1, base, within),
            Shape::Runs(runs) => {
                let runs = seek(runs, within, |run| run.before);
                (Leaf::Runs { base, runs }, within - runs[0].before)
            }
            Shape::List(parts) => {
                let part = &seek(parts, within, |part| part.before)[0];
                Leaf::find(&part.plan, 0, 1, base, within - part.before)
            }
        }
    }

    #[inline]
    fn next(&mut self) -> Option<(isize, usize)> {
        match self {
            Leaf::Strided { offset, len, stride, count } => {
                *count = count.checked_sub(1)?;
                Some((std::mem::replace(offset, offset.wrapping_add(*stride)), *len))
            }
            Leaf::Runs { base, runs } => {
                runs.split_off_first().map(|run| (base.wrapping_add(run.offset), run.len))
            }
        }
    }
}

impl Datatype {
    /// The blocks of `count` items.
    pub fn blocks(&self, count: usize) -> Blocks<'_> {
        self.blocks_at(0, self.size().saturating_mul(count))
    }

    /// The blocks that hold `len` packed bytes from `position`, of as many items as that takes.
    pub fn blocks_at(&self, position: usize, len: usize) -> Blocks<'_> {
        let end = if self.size() == 0 { position } else { position.saturating_add(len) };
        let (leaf, ahead) = (Leaf::Runs { base: 0, runs: &[] }, None);
        let mut blocks = Blocks { ty: self, position, end, ahead, leaf };
        blocks.ahead = match self.run(usize::MAX) {
            Some(offset) if end > position => {
                blocks.position = end;
                Some((offset.wrapping_add_unsigned(position), end - position))
            }
            _ => blocks.advance(),
        };
        blocks
    }
}

impl Blocks<'_> {
    #[inline]
    fn advance(&mut self) -> Option<(isize, usize)> {
        if self.position == self.end {
            return None;
        }
        let (offset, len) = self.leaf.next().or_else(|| {
            let skip;
            (self.leaf, skip) = Leaf::find(&self.ty.0.plan, self.ty.extent(), usize::MAX, 0, self.position);
            self.leaf.next().map(|(offset, len)| (offset.wrapping_add_unsigned(skip), len - skip))
        })?;
        let len = len.min(self.end - self.position);
        self.position += len;
        Some((offset, len))
    }
}

impl Iterator for Blocks<'_> {
    type Item = (isize, usize);

    #[inline]
    fn next(&mut self) -> Option<(isize, usize)> {
        let (offset, mut len) = self.ahead?;
        loop {
            self.ahead = self.advance();
            match self.ahead {
                Some((next, more)) if next == offset.wrapping_add_unsigned(len) => len += more,
                _ => return Some((offset, len)),
            }
        }
    }
}
