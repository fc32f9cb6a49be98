//! Descriptions of memory. Like raw pointers, they neither own nor borrow what they describe.

use tramline_datatype::{Buf, Datatype, Element};
use tramline_runtime::{Class, Error, Result};

use crate::object::Slice;

/// Bytes without gaps.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Run {
    pub start: *mut u8,
    pub len: usize,
}

impl Run {
    pub const EMPTY: Run = Run { start: std::ptr::dangling_mut(), len: 0 };

    /// The bytes of `items`, to read.
    #[inline(always)]
    pub fn of<T>(items: &[T]) -> Run {
        Run { start: items.as_ptr().cast_mut().cast(), len: size_of_val(items) }
    }

    /// The bytes of `items`, to read or write.
    #[inline(always)]
    pub fn of_mut<T>(items: &mut [T]) -> Run {
        Run { len: size_of_val(items), start: items.as_mut_ptr().cast() }
    }

    #[inline(always)]
    pub fn buf(self) -> Buf {
        Buf::bytes(self.start, self.len)
    }
}

/// The bytes of a buffer, which may have gaps. The lifetime is that of the description, not of the bytes.
#[derive(Clone, Copy)]
#[repr(C, u8)]
pub enum Span<'a> {
    Run(Run),
    /// `count` runs as long as `first`, which start `stride` bytes apart.
    Strided {
        first: Run,
        count: usize,
        stride: usize,
    },
    /// Items like `item`, with `shape` of them in each dimension, `strides` items apart. The last varies fastest.
    Array {
        item: Run,
        shape: Slice<'a, usize>,
        strides: Slice<'a, isize>,
    },
}

impl Span<'_> {
    /// The memory as the runtime describes it.
    #[inline(always)]
    pub fn buf(self) -> Result<Buf> {
        if let Span::Run(run) = self { Ok(run.buf()) } else { self.with_gaps() }
    }

    fn with_gaps(self) -> Result<Buf> {
        let byte = Datatype::basic(Element::Byte);
        let (first, layout) = match self {
            Span::Run(run) => return Ok(run.buf()),
            Span::Strided { first, count, stride } => {
                (first, Datatype::hvector(count, first.len, stride as isize, &byte))
            }
            Span::Array { item, shape, strides } => {
                let wrap = |inner: tramline_datatype::Result<Datatype>,
                            (&count, &stride): (&usize, &isize)| {
                    Datatype::hvector(count, 1, stride.wrapping_mul(item.len as isize), &inner?)
                };
                (
                    item,
                    shape.iter().zip(strides.iter()).rev().fold(Datatype::contiguous(item.len, &byte), wrap),
                )
            }
        };
        Ok(Buf::typed(first.start, 1, &layout.map_err(|error| Error::new(Class::Type, error.to_string()))?))
    }
}
