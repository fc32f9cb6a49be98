//! Views with gaps.

use std::marker::PhantomData;

use bytemuck::Pod;

use super::{Buffer, BufferMut, Memory, MemoryMut};
use crate::span::{Run, Span};
use crate::{Error, Result};

/// Evenly spaced blocks of a slice, such as a column of a matrix. The items between them are not touched.
///
/// ```
/// # tramline::launch(1, |world| {
/// use tramline::Strided;
/// let matrix = [1, 2, 3, 4, 5, 6];
/// world.send(&Strided::new(&matrix[1..], 2, 1, 3)?, 0, 0)?;
/// let mut other = [0; 6];
/// world.recv(&mut Strided::new_mut(&mut other, 2, 1, 3)?, 0, 0)?;
/// assert_eq!(other, [2, 0, 0, 5, 0, 0]);
/// # Ok(()) }).unwrap();
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Strided<S> {
    /// The address of the first block. Not a slice, since the gaps may belong to other views.
    start: usize,
    blocks: usize,
    /// A block's length and the stride, in bytes.
    len: usize,
    stride: usize,
    borrow: PhantomData<S>,
}

impl<S> Strided<S> {
    /// So many blocks of so many items, with that stride, from `start` on.
    ///
    /// # Safety
    /// The blocks must be borrowed as `S` says.
    pub(super) unsafe fn unchecked<T>((start, blocks, block, stride): (*mut T, usize, usize, usize)) -> Self {
        let [len, stride] = [block, stride].map(|items| items.saturating_mul(size_of::<T>()));
        Strided { start: start.expose_provenance(), blocks, len, stride, borrow: PhantomData }
    }
}

fn check_fit(len: usize, blocks: usize, block: usize, stride: usize) -> Result<()> {
    let end = blocks.checked_sub(1).map_or(Some(0), |last| last.checked_mul(stride)?.checked_add(block));
    if block > stride || end.is_none_or(|end| end > len) {
        let problem =
            format!("{blocks} blocks of {block} items, {stride} apart, overlap or do not fit in {len} items");
        return Err(Error::invalid(problem));
    }
    Ok(())
}

impl<'a, T: Pod> Strided<&'a [T]> {
    /// `blocks` blocks of `block` items, which start `stride` items apart. They must fit, and not overlap.
    ///
    /// ```
    /// assert!(tramline::Strided::new(&[0u8; 7], 3, 1, 3).is_ok());
    /// assert!(tramline::Strided::new(&[0u8; 6], 3, 1, 3).is_err());
    /// ```
    pub fn new(items: &'a [T], blocks: usize, block: usize, stride: usize) -> Result<Self> {
        check_fit(items.len(), blocks, block, stride)?;
        // SAFETY: the blocks lie in the slice, which is borrowed for `'a`.
        Ok(unsafe { Strided::unchecked((items.as_ptr().cast_mut(), blocks, block, stride)) })
    }
}

impl<'a, T: Pod> Strided<&'a mut [T]> {
    /// As [`Strided::new`], to receive into.
    ///
    /// ```
    /// assert!(tramline::Strided::new_mut(&mut [0u8; 8], 2, 3, 2).is_err());
    /// ```
    pub fn new_mut(items: &'a mut [T], blocks: usize, block: usize, stride: usize) -> Result<Self> {
        check_fit(items.len(), blocks, block, stride)?;
        // SAFETY: the blocks lie in the slice, which is borrowed mutably for `'a`.
        Ok(unsafe { Strided::unchecked((items.as_mut_ptr(), blocks, block, stride)) })
    }
}

impl<S> Memory for Strided<S> {
    fn span(&self) -> Span<'_> {
        let first = Run { start: std::ptr::with_exposed_provenance_mut(self.start), len: self.len };
        match self.blocks {
            0 => Span::Run(Run::EMPTY),
            1 => Span::Run(first),
            count => Span::Strided { first, count, stride: self.stride },
        }
    }
}

impl<T: Pod> MemoryMut for Strided<&mut [T]> {
    fn span_mut(&mut self) -> Span<'_> {
        self.span()
    }
}

impl<T: Pod> Buffer for Strided<&[T]> {}
impl<T: Pod> Buffer for Strided<&mut [T]> {}
impl<T: Pod> BufferMut for Strided<&mut [T]> {}
