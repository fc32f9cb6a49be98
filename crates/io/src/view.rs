//! Which bytes of the file a rank sees, as one gapless sequence.

use std::ops::Range;

use tramline_datatype::{Datatype, Element};
use tramline_runtime::{Class, Error, Result};

/// A data representation: how values are stored in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Representation {
    /// As in memory.
    Native,
    External32,
}

/// A file view: copies of a filetype, one after another from a displacement.
#[derive(Clone, Debug)]
pub struct View {
    displacement: i64,
    /// Bytes of the elementary type, in which offsets count.
    pub(crate) etype_size: usize,
    filetype: Datatype,
    pub(crate) representation: Representation,
}

impl Default for View {
    fn default() -> View {
        View {
            displacement: 0,
            etype_size: 1,
            filetype: Datatype::basic(Element::Byte),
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
        let (etype_size, size) = (etype.size(), filetype.size());
        let (class, fault) = if displacement < 0 {
            (Class::Arg, format!("the displacement {displacement} is negative"))
        } else if etype_size == 0 {
            (Class::Type, "the etype is empty".into())
        } else if etype.true_lb() < 0 || !etype.is_ascending() {
            (Class::Type, "the etype's displacements must not be negative, and must not decrease".into())
        } else if size % etype_size != 0 {
            (
                Class::Type,
                format!("the filetype's {size} bytes are not a whole number of etypes of {etype_size}"),
            )
        } else if filetype.true_lb() < 0 || !filetype.is_ascending() {
            (Class::Type, "the filetype's displacements must not be negative, and must not decrease".into())
        } else {
            return Ok(View { displacement, etype_size, filetype: filetype.clone(), representation });
        };
        Err(Error::new(class, fault))
    }

    pub fn displacement(&self) -> i64 {
        self.displacement
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.filetype.size() == 0
    }

    /// Whether the filetype covers a byte twice. A type can describe far more blocks than a program ever
    /// uses, so only the first are looked at.
    pub(crate) fn overlaps(&self) -> bool {
        const MAX_BLOCKS: usize = 1 << 16;
        let mut end = isize::MIN;
        let mut blocks = self.filetype.blocks_at(0, self.filetype.size()).take(MAX_BLOCKS);
        !self.is_empty()
            && blocks.any(|(offset, len)| offset < std::mem::replace(&mut end, offset + len as isize))
    }

    /// `len` bytes of the view, from `offset` etypes.
    pub(crate) fn region(&self, offset: i64, len: usize) -> Result<Region> {
        let start = || {
            let start = usize::try_from(offset).ok()?.checked_mul(self.etype_size)?;
            if len != 0 {
                let (low, reach) =
                    self.filetype.span(start.checked_add(len)?.div_ceil(self.filetype.size().max(1))).ok()?;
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
        Ok(Region { displacement: self.displacement, filetype: self.filetype.clone(), start, len })
    }

    /// Where in the file the etype at `offset` begins.
    pub fn byte_offset(&self, offset: i64) -> Result<i64> {
        Ok(self
            .region(non_negative(offset, "offset")?, 1)?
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
pub(crate) struct Region {
    displacement: i64,
    filetype: Datatype,
    start: usize,
    pub len: usize,
}

/// The bytes of the file between which a [`Region`] lies, and its blocks in sum.
pub(crate) struct Bounds {
    pub range: Range<u64>,
    pub blocks: u64,
    /// Whether each block lies wholly after the one before.
    pub ordered: bool,
}

impl Region {
    /// The (file offset, length) of each block in `range` of this region.
    pub fn blocks(&self, range: Range<usize>) -> impl Iterator<Item = (u64, usize)> + Clone + Send {
        let blocks = self.filetype.blocks_at(self.start + range.start, range.len());
        blocks.map(|(offset, len)| ((self.displacement + offset as i64) as u64, len))
    }

    pub fn bounds(&self) -> Bounds {
        let (mut start, mut end, mut blocks, mut ordered) = (u64::MAX, 0, 0, true);
        for (offset, len) in self.blocks(0..self.len) {
            ordered &= offset >= end;
            (start, end, blocks) = (start.min(offset), end.max(offset + len as u64), blocks + 1);
        }
        Bounds { range: start.min(end)..end, blocks, ordered }
    }
}

pub(crate) fn non_negative(value: i64, name: &str) -> Result<i64> {
    if value < 0 { Err(Error::new(Class::Arg, format!("the {name} {value} is negative"))) } else { Ok(value) }
}
