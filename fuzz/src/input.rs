//! An input, read as a series of choices. Once it is used up, every choice is the first.

use std::ops::{Bound, RangeBounds};

pub struct Input<'a>(pub &'a [u8]);

/// Methods that choose from a range of up to 65,536 numbers. They have the names of `fastrand`'s, so that
/// the datatypes' model takes either.
macro_rules! ranged {
    ($($number:ident)*) => {$(
        pub fn $number(&mut self, range: impl RangeBounds<$number>) -> $number {
            let start = if let Bound::Included(&start) = range.start_bound() { start } else { 0 };
            let count = match range.end_bound() {
                Bound::Included(&end) => (end - start) as usize + 1,
                Bound::Excluded(&end) => (end - start) as usize,
                Bound::Unbounded => 256,
            };
            let high = if count > 256 { usize::from(self.byte()) << 8 } else { 0 };
            start + ((high | usize::from(self.byte())) % count) as $number
        }
    )*};
}

impl<'a> Input<'a> {
    ranged!(u8 usize isize);

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    pub fn bool(&mut self) -> bool {
        self.byte() & 1 == 1
    }

    pub fn choice<'t, T>(&mut self, all: &'t [T]) -> Option<&'t T> {
        all.get(self.usize(..all.len().max(1)))
    }

    /// Any number, but mostly a small one, or one near a power of two or its negative.
    pub fn number(&mut self) -> u64 {
        match self.byte() {
            small @ ..128 => (small / 4).into(),
            128..160 => self.usize(..=0xffff) as u64,
            160..192 => (self.isize(-128..128)) as u64,
            192..224 => (1u64 << self.u8(..64)).wrapping_add_signed(self.isize(-8..8) as i64),
            224..240 => (1u64 << self.u8(..64)).wrapping_neg(),
            240.. => u64::from_le_bytes(std::array::from_fn(|_| self.byte())),
        }
    }

    /// Sets or moves a field of four or eight bytes among the first `within`, or changes the length.
    pub fn damage(&mut self, bytes: &mut Vec<u8>, within: usize) {
        let (how, width) = (self.u8(..6), if self.bool() { 8 } else { 4 });
        let at = self.usize(..within / width) * width;
        match (how, bytes.get_mut(at..at + width)) {
            (..4, Some(field)) => {
                let mut old = [0; 8];
                old[..width].copy_from_slice(field);
                let base = if how < 2 { u64::from_le_bytes(old) } else { 0 };
                field.copy_from_slice(&base.wrapping_add(self.number()).to_le_bytes()[..width]);
            }
            (4, _) => bytes.truncate(at + self.usize(..width)),
            _ => bytes.resize(bytes.len().saturating_add_signed(self.isize(-64..64)), 0x33),
        }
    }
}
