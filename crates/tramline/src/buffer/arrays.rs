//! Arrays and views of the `ndarray` crate as buffers.

use bytemuck::Pod;
use ndarray::{ArrayBase, Data, DataMut, Dimension, RawData};

use super::{Buffer, BufferMut, Memory, MemoryMut};
use crate::object::Slice;
use crate::span::{Run, Span};

fn span<S: RawData, D: Dimension>(array: &ArrayBase<S, D>, start: *mut S::Elem) -> Span<'_> {
    let item = Run { start: start.cast(), len: size_of::<S::Elem>() };
    if array.is_standard_layout() {
        return Span::Run(Run { len: item.len * array.len(), ..item });
    }
    Span::Array { item, shape: Slice::new(array.shape()), strides: Slice::new(array.strides()) }
}

impl<S: Data<Elem: Pod>, D: Dimension> Memory for ArrayBase<S, D> {
    fn span(&self) -> Span<'_> {
        span(self, self.as_ptr().cast_mut())
    }
}

impl<S: DataMut<Elem: Pod>, D: Dimension> MemoryMut for ArrayBase<S, D> {
    fn span_mut(&mut self) -> Span<'_> {
        // This gives a shared array a copy of its own, which may have other strides.
        let start = self.as_mut_ptr();
        span(self, start)
    }
}

/// With the feature `ndarray`. The items go in logical order, the last index fastest, however they lie in memory.
///
/// ```
/// # tramline::launch(1, |world| {
/// use ndarray::{array, s};
/// let mut grid = array![[1, 2, 3], [4, 5, 6]];
/// let (edge, mut halo) = grid.multi_slice_mut((s![..;-1, 1], s![.., 0]));
/// world.send_recv(&edge, 0, &mut halo, 0, 0)?;
/// assert_eq!(grid, array![[5, 2, 3], [2, 5, 6]]);
/// # Ok(()) }).unwrap();
/// ```
impl<S: Data<Elem: Pod>, D: Dimension> Buffer for ArrayBase<S, D> {}

/// With the feature `ndarray`. A view that only reads cannot be received into:
///
/// ```compile_fail,E0277
/// fn race(world: &tramline::Comm, grid: &ndarray::Array2<u8>) -> tramline::Result<tramline::Status> {
///     world.recv(&mut grid.column(0), 0, 0)
/// }
/// ```
impl<S: DataMut<Elem: Pod>, D: Dimension> BufferMut for ArrayBase<S, D> {}
