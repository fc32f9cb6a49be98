use bytemuck::Pod;

use crate::span::{Run, Span};
use crate::{Error, Result};

mod sealed {
    pub trait Memory {
        fn span(&self) -> super::Span;
    }

    pub trait MemoryMut {
        fn span_mut(&mut self) -> super::Span;
    }
}

pub(crate) use sealed::{Memory, MemoryMut};

/// Memory to send from: a slice, array or `Vec` of plain data, or a [`Strided`] view of one.
///
/// ```
/// # tramline::launch(1, |world| {
/// fn to_myself(world: &tramline::Comm, data: &impl tramline::Buffer) -> tramline::Result<()> {
///     world.send(data, world.rank(), 0)
/// }
/// to_myself(&world, &[1u8, 2])?;
/// assert_eq!(world.recv_vec::<u8>(0, 0)?.0, [1, 2]);
/// # Ok(()) }).unwrap();
/// ```
///
/// A type with padding, pointers or invalid bit patterns is not plain data:
///
/// ```compile_fail,E0277
/// fn receive(world: &tramline::Comm) -> tramline::Result<tramline::Status> {
///     world.recv(&mut [false], 0, 0)
/// }
/// ```
pub trait Buffer: Memory {}

/// Memory to receive into.
///
/// ```
/// # tramline::launch(1, |world| {
/// fn fill(world: &tramline::Comm, data: &mut impl tramline::BufferMut) -> tramline::Result<usize> {
///     Ok(world.recv(data, 0, 0)?.bytes)
/// }
/// world.send(&[1u32], 0, 0)?;
/// assert_eq!(fill(&world, &mut vec![0u32; 4])?, 4);
/// # Ok(()) }).unwrap();
/// ```
pub trait BufferMut: Buffer + MemoryMut {}

macro_rules! buffers {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        impl<$($generics)*> Memory for $type {
            #[inline(always)]
            fn span(&self) -> Span {
                Span::Run(Run::of::<T>(self))
            }
        }

        impl<$($generics)*> MemoryMut for $type {
            #[inline(always)]
            fn span_mut(&mut self) -> Span {
                Span::Run(Run::of_mut::<T>(self))
            }
        }

        impl<$($generics)*> Buffer for $type {}
        impl<$($generics)*> BufferMut for $type {}
    )*};
}

buffers! {
    [T: Pod] [T];
    [T: Pod] Vec<T>;
    [T: Pod, const N: usize] [T; N];
}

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
    items: S,
    blocks: usize,
    block: usize,
    stride: usize,
}

impl<S> Strided<S> {
    fn checked(items: S, len: usize, blocks: usize, block: usize, stride: usize) -> Result<Self> {
        let end = blocks.checked_sub(1).map_or(Some(0), |last| last.checked_mul(stride)?.checked_add(block));
        if block > stride || end.is_none_or(|end| end > len) {
            let problem = format!(
                "{blocks} blocks of {block} items, {stride} apart, overlap or do not fit in {len} items"
            );
            return Err(Error::invalid(problem));
        }
        // What no block uses must not overflow as bytes.
        Ok(Strided { items, blocks, block: block.min(len), stride: stride.min(len) })
    }

    fn at<T>(&self, start: *const T) -> Span {
        let (len, stride) = (self.block * size_of::<T>(), self.stride * size_of::<T>());
        Span::Strided { first: Run { start: start.cast_mut().cast(), len }, count: self.blocks, stride }
    }
}

impl<'a, T: Pod> Strided<&'a [T]> {
    /// `blocks` blocks of `block` items, which start `stride` items apart. They must fit, and not overlap.
    ///
    /// ```
    /// assert!(tramline::Strided::new(&[0u8; 7], 3, 1, 3).is_ok());
    /// assert!(tramline::Strided::new(&[0u8; 6], 3, 1, 3).is_err());
    /// ```
    pub fn new(items: &'a [T], blocks: usize, block: usize, stride: usize) -> Result<Self> {
        Strided::checked(items, items.len(), blocks, block, stride)
    }
}

impl<'a, T: Pod> Strided<&'a mut [T]> {
    /// As [`Strided::new`], to receive into.
    ///
    /// ```
    /// assert!(tramline::Strided::new_mut(&mut [0u8; 8], 2, 3, 2).is_err());
    /// ```
    pub fn new_mut(items: &'a mut [T], blocks: usize, block: usize, stride: usize) -> Result<Self> {
        let len = items.len();
        Strided::checked(items, len, blocks, block, stride)
    }
}

impl<T: Pod> Memory for Strided<&[T]> {
    fn span(&self) -> Span {
        self.at(self.items.as_ptr())
    }
}

impl<T: Pod> Memory for Strided<&mut [T]> {
    fn span(&self) -> Span {
        self.at(self.items.as_ptr())
    }
}

impl<T: Pod> MemoryMut for Strided<&mut [T]> {
    fn span_mut(&mut self) -> Span {
        let start = self.items.as_mut_ptr();
        self.at(start)
    }
}

impl<T: Pod> Buffer for Strided<&[T]> {}
impl<T: Pod> Buffer for Strided<&mut [T]> {}
impl<T: Pod> BufferMut for Strided<&mut [T]> {}
