//! How a collective's buffer divides among the ranks.

use std::sync::Arc;

use tramline_datatype::{Buf, Datatype};

/// User memory with one block for each peer.
#[derive(Clone)]
pub struct Blocks(Layout);

/// The ways in which blocks can lie in memory.
#[derive(Clone)]
enum Layout {
    Runs { start: usize, len: usize, stride: isize },
    Typed { base: usize, count: usize, ty: Datatype },
    Listed(Arc<[Buf]>),
    Repeated(Buf),
}

impl Blocks {
    /// For a rank at which the argument has no meaning.
    pub const UNUSED: Blocks = Blocks(Layout::Runs { start: 0, len: 0, stride: 0 });

    /// Blocks of `len` bytes, one after another.
    #[inline]
    pub fn bytes(start: *mut u8, len: usize) -> Blocks {
        Blocks(Layout::Runs { start: start as usize, len, stride: len as isize })
    }

    /// Blocks of `count` items, one after another.
    #[inline]
    pub fn regular(base: *mut u8, count: usize, ty: &Datatype) -> Blocks {
        Blocks(match ty.run(count) {
            Some(offset) => Layout::Runs {
                start: base.wrapping_offset(offset) as usize,
                len: count * ty.size(),
                stride: ty.extent().wrapping_mul(count as isize),
            },
            None => Layout::Typed { base: base as usize, count, ty: ty.clone() },
        })
    }

    /// Blocks of any size and place, in rank order. A block beyond the list is empty.
    pub fn listed(blocks: impl IntoIterator<Item = Buf>) -> Blocks {
        Blocks(Layout::Listed(blocks.into_iter().collect()))
    }

    /// The same block for every peer. Only for sending.
    #[inline]
    pub fn repeated(block: Buf) -> Blocks {
        Blocks(Layout::Repeated(block))
    }

    /// The block for peer `index`.
    #[inline]
    pub fn get(&self, index: usize) -> Buf {
        let at = |base: usize, stride: isize| {
            (base as *mut u8).wrapping_offset(stride.wrapping_mul(index as isize))
        };
        match &self.0 {
            &Layout::Runs { start, len, stride } => Buf::bytes(at(start, stride), len),
            Layout::Typed { base, count, ty } => {
                Buf::typed(at(*base, ty.extent().wrapping_mul(*count as isize)), *count, ty)
            }
            Layout::Listed(blocks) => blocks.get(index).cloned().unwrap_or(Buf::EMPTY),
            Layout::Repeated(block) => block.clone(),
        }
    }

    /// The first `count` blocks as one run of bytes, if they lie so.
    #[inline]
    pub fn joined(&self, count: usize) -> Option<Buf> {
        match self.0 {
            Layout::Runs { start, len, stride } if stride == len as isize => {
                Some(Buf::bytes(start as *mut u8, len.checked_mul(count)?))
            }
            _ => None,
        }
    }
}

/// How many packed bytes of a reduce-scatter's result each rank gets.
#[derive(Clone)]
pub enum Shares {
    Even(usize),
    /// One length for each rank of the local group.
    Listed(Arc<[usize]>),
}

impl Shares {
    pub(super) fn get(&self, rank: usize) -> usize {
        match self {
            Shares::Even(len) => *len,
            Shares::Listed(lens) => lens.get(rank).copied().unwrap_or(0),
        }
    }

    /// Where the share of `rank` starts in the whole vector.
    pub(super) fn start(&self, rank: usize) -> usize {
        match self {
            Shares::Even(len) => len * rank,
            Shares::Listed(lens) => lens.iter().take(rank).sum(),
        }
    }
}
