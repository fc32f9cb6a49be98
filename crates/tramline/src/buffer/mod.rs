//! Memory that messages are sent from and received into.

#[cfg(feature = "ndarray")]
mod arrays;
mod rectangles;
mod strided;

use bytemuck::Pod;
pub use strided::Strided;

use crate::span::{Run, Span};

mod sealed {
    pub trait Memory {
        fn span(&self) -> super::Span<'_>;
    }

    pub trait MemoryMut {
        fn span_mut(&mut self) -> super::Span<'_>;
    }
}

pub(crate) use sealed::{Memory, MemoryMut};

/// Memory to send from: a slice, array or `Vec` of plain data, or a [`Strided`] view of one. With the feature
/// `ndarray`, also an array or a view of that crate.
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
            fn span(&self) -> Span<'_> {
                Span::Run(Run::of::<T>(self))
            }
        }

        impl<$($generics)*> MemoryMut for $type {
            #[inline(always)]
            fn span_mut(&mut self) -> Span<'_> {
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
