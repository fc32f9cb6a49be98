//! Buffers that a collective divides among the ranks.

use std::marker::PhantomData;

use bytemuck::Pod;
use tramline_runtime::coll::Blocks;

use crate::object::Slice;
use crate::span::Run;
use crate::{Error, Result};

/// [`Parts`], as they pass to the runtime's copy of this crate.
#[derive(Clone, Copy)]
#[repr(C, u8)]
pub enum Layout<'a> {
    /// The first of several parts that follow each other.
    Even(Run),
    Listed(Slice<'a, Run>),
}

impl Layout<'_> {
    pub fn is_uniform(self) -> bool {
        matches!(self, Layout::Even(_))
    }

    #[inline(always)]
    pub fn blocks(self) -> Blocks {
        match self {
            Layout::Even(first) => Blocks::bytes(first.start, first.len),
            Layout::Listed(runs) => Blocks::listed(runs.iter().map(|run| run.buf())),
        }
    }
}

/// Items in parts, one for each peer. `B` is the borrow of the items.
pub struct Parts<B> {
    first: Run,
    /// Empty if the parts are equally long and follow each other.
    listed: Vec<Run>,
    count: usize,
    borrow: PhantomData<B>,
}

impl<B> Parts<B> {
    /// For a rank at which the buffer has no meaning.
    pub const UNUSED: Self = Parts { first: Run::EMPTY, listed: Vec::new(), count: 0, borrow: PhantomData };

    #[inline]
    fn divided(whole: Run, count: usize, len: usize) -> Result<Self> {
        if len.checked_mul(count) != Some(whole.len) {
            let problem =
                format!("{count} parts of {len} bytes do not make up a buffer of {} bytes", whole.len);
            return Err(Error::invalid(problem));
        }
        Ok(Parts { first: Run { len, ..whole }, count, ..Parts::UNUSED })
    }

    /// The layout, which must have `count` parts.
    #[inline]
    pub fn layout(&self, count: usize) -> Result<Layout<'_>> {
        if self.count != count {
            return Err(Error::invalid(format!("there are {} parts for {count} ranks", self.count)));
        }
        Ok(if self.listed.is_empty() {
            Layout::Even(self.first)
        } else {
            Layout::Listed(Slice::new(&self.listed))
        })
    }
}

impl<'a, T: Pod> Parts<&'a [T]> {
    /// `count` parts of `len` items, which must be all of `items`.
    pub fn even(items: &'a [T], count: usize, len: usize) -> Result<Self> {
        Parts::divided(Run::of(items), count, len.saturating_mul(size_of::<T>()))
    }

    /// There must be `count` parts.
    pub fn listed(parts: &'a [impl AsRef<[T]>], count: usize) -> Result<Self> {
        let listed = parts.iter().map(|part| Run::of(part.as_ref())).collect();
        let parts = Parts { listed, count: parts.len(), ..Parts::UNUSED };
        parts.layout(count)?;
        Ok(parts)
    }

    /// How many items each listed part has.
    pub fn lens(&self) -> Vec<usize> {
        self.listed.iter().map(|run| run.len / size_of::<T>().max(1)).collect()
    }
}

impl<'a, T: Pod> Parts<&'a mut [T]> {
    /// `count` parts of `len` items, which must be all of `items`.
    pub fn even_mut(items: &'a mut [T], count: usize, len: usize) -> Result<Self> {
        Parts::divided(Run::of_mut(items), count, len.saturating_mul(size_of::<T>()))
    }

    pub fn listed_mut(parts: &'a mut [Vec<T>]) -> Self {
        let listed = parts.iter_mut().map(|part| Run::of_mut(part)).collect();
        Parts { listed, count: parts.len(), ..Parts::UNUSED }
    }
}
