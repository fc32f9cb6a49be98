//! Which bytes of the file a rank sees, as one gapless sequence.

use std::ops::Range;

use tramline_datatype::{Datatype, Element};
use tramline_runtime::{Class, Error, Result};

/// How values are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Representation {
    /// As in memory.
    Native,
    External32,
}

#[derive(Clone, Debug)]
pub struct View {
    displacement: i64,
    /// Bytes of the elementary type, in which offsets count.
    pub(crate) unit: usize,
    tile: Datatype,
    pub(crate) representation: Representation,
}

impl Default for View {
    fn default() -> View {
        View {
            displacement: 0,
            unit: 1,
            tile: Datatype::basic(Element::Byte),
            representation: Representation::Native,
        }
    }
}

impl View {
    /// The two types describe bytes in the file, so their sizes are those of `representation`.
    pub fn new(
        displacement: i64,
        etype: &Datatype,
        filetype: &Datatype,
        representation: Representation,
    ) -> Result<View> {
        let (unit, size) = (etype.size(), filetype.size());
        let (class, fault) = if displacement < 0 {
            (Class::Arg, format!("the displacement {displacement} is negative"))
        } else if unit == 0 {
            (Class::Type, "the etype is empty".into())
        } else if etype.true_lb() < 0 || !etype.is_ascending() {
            (Class::Type, "the etype's displacements must not be negative, and must not decrease".into())
        } else if size % unit != 0 {
            (Class::Type, format!("the filetype's {size} bytes are not a whole number of etypes of {unit}"))
        } else if filetype.true_lb() < 0 || !filetype.is_ascending() {
            (Class::Type, "the filetype's displacements must not be negative, and must not decrease".into())
        } else {
            return Ok(View { displacement, unit, tile: filetype.clone(), representation });
        };
        Err(Error::new(class, fault))
    }

    pub fn displacement(&self) -> i64 {
        self.displacement
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.tile.size() == 0
    }

    /// Whether the filetype covers a byte twice. A type can describe far more blocks than a program ever
    /// uses, so only the first are looked at.
    pub(crate) fn overlaps(&self) -> bool {
        const MAX_BLOCKS: usize = 1 << 16;
        let mut end = isize::MIN;
        let mut blocks = self.tile.blocks_at(0, self.tile.size()).take(MAX_BLOCKS);
        !self.is_empty()
            && blocks.any(|(offset, len)| offset < std::mem::replace(&mut end, offset + len as isize))
    }

    /// `len` bytes of the view, from `offset` etypes.
    pub(crate) fn part(&self, offset: i64, len: usize) -> Result<Part> {
        let start = || {
            let start = usize::try_from(offset).ok()?.checked_mul(self.unit)?;
            if len != 0 {
                let (low, reach) =
                    self.tile.span(start.checked_add(len)?.div_ceil(self.tile.size().max(1))).ok()?;
                self.displacement
                    .checked_add(low as i64)
                    .filter(|&low| low >= 0)?
                    .checked_add(reach as i64)?;
            }
            Some(start)
        };
        let start = start().ok_or_else(|| {
            Error::new(Class::Arg, format!("{len} bytes at offset {offset} lie outside a file's 2^63 bytes"))
        })?;
        Ok(Part { displacement: self.displacement, tile: self.tile.clone(), start, len })
    }

    /// Where in the file the etype at `offset` begins.
    pub fn byte_offset(&self, offset: i64) -> Result<i64> {
        Ok(self
            .part(crate::file::natural(offset, "offset")?, 1)?
            .blocks(0..1)
            .next()
            .map_or(self.displacement, |(at, _)| at as i64))
    }

    /// The offset of the first etype that begins at or after `size`.
    pub(crate) fn end(&self, size: u64) -> i64 {
        let (mut low, mut high) = (0, if self.is_empty() { 0 } else { i64::MAX });
        while low < high {
            let middle = low + (high - low) / 2;
            match self.byte_offset(middle) {
                Ok(at) if (at as u64) < size => low = middle + 1,
                _ => high = middle,
            }
        }
        low
    }
}

/// A range of a view that lies within a file's limits.
pub(crate) struct Part {
    displacement: i64,
    tile: Datatype,
    start: usize,
    pub len: usize,
}

/// The outline of a [`Part`] in the file.
pub(crate) struct Outline {
    pub range: Range<u64>,
    pub blocks: u64,
    /// Whether each block lies wholly after the one before.
    pub ordered: bool,
}

impl Part {
    /// The (file offset, length) of each block in `range` of this part.
    pub fn blocks(&self, range: Range<usize>) -> impl Iterator<Item = (u64, usize)> + Clone + Send {
        let blocks = self.tile.blocks_at(self.start + range.start, range.len());
        blocks.map(|(offset, len)| ((self.displacement + offset as i64) as u64, len))
    }

    pub fn outline(&self) -> Outline {
        let (mut start, mut end, mut blocks, mut ordered) = (u64::MAX, 0, 0, true);
        for (offset, len) in self.blocks(0..self.len) {
            ordered &= offset >= end;
            (start, end, blocks) = (start.min(offset), end.max(offset + len as u64), blocks + 1);
        }
        Outline { range: start.min(end)..end, blocks, ordered }
    }
}
