//! Arrays, each with the length that the function table gives it.

use super::Name;
use super::pointer::{Output, null};
use crate::prelude::*;
use std::marker::PhantomData;

/// An array of the program's. One that is null, or a constant such as `MPI_UNWEIGHTED`, has no items.
#[derive(Clone, Copy)]
pub struct Array<'a, T, const WRITABLE: bool = false> {
    first: Ptr<'a, T, WRITABLE>,
    len: usize,
}

/// An [`Array`] that may be written.
pub type ArrayMut<'a, T> = Array<'a, T, true>;

/// The room for a string that is an output.
pub type TextMut<'a> = ArrayMut<'a, u8>;

impl<'a, T: Copy, const WRITABLE: bool> Array<'a, T, WRITABLE> {
    /// # Safety
    /// While `raw` is borrowed, it is in the first page or leads to `len` items, if that is positive. No other
    /// thread writes them, and this one may if they are `WRITABLE`.
    #[inline(always)]
    pub unsafe fn new(raw: &'a *mut T, len: Count, name: Name) -> Self {
        let first = Ptr { raw: *raw, name, call: PhantomData };
        Array { first, len: if first.is_null() { 0 } else { len.max(0) as usize } }
    }

    /// For comparing with constants.
    pub fn addr(self) -> usize {
        self.first.raw.addr()
    }

    /// One item, which is null if the array is too short.
    #[inline(always)]
    pub fn at(self, index: usize) -> Ptr<'a, T, WRITABLE> {
        let raw = if index < self.len { self.first.raw.wrapping_add(index) } else { std::ptr::null_mut() };
        Ptr { raw, ..self.first }
    }

    /// Gives `len`, unless the array lacks that many items. So an empty array may be null.
    #[inline(always)]
    pub fn holds(self, len: usize) -> Result<usize> {
        if len <= self.len { Ok(len) } else { Err(null(self.first.name)) }
    }

    /// Every item.
    pub fn items(self) -> impl Iterator<Item = T> {
        (0..self.len).map_while(move |index| self.at(index).get().ok())
    }

    /// A copy of the first `len` items.
    pub fn to_vec(self, len: usize) -> Result<Vec<T>> {
        let mut items = Vec::with_capacity(self.holds(len)?);
        items.extend(self.items().take(len));
        Ok(items)
    }
}

impl<'a, T: Output> ArrayMut<'a, T> {
    /// For calling an implementation with items of our own.
    pub fn over(items: &'a mut [T]) -> Self {
        let first = Ptr { raw: items.as_mut_ptr(), name: &"an array", call: PhantomData };
        Array { first, len: items.len() }
    }

    /// Writes all of `values`, from the first item on.
    pub fn write(self, values: impl IntoIterator<Item = T>) -> Result<()> {
        values.into_iter().enumerate().try_for_each(|(index, value)| self.at(index).set(value))
    }
}

impl<'a, const WRITABLE: bool> Array<'a, c_int, WRITABLE> {
    /// The status that these integers are in Fortran.
    pub fn as_status(self) -> Result<Ptr<'a, CStatus, WRITABLE>> {
        self.holds(size_of::<CStatus>().div_ceil(size_of::<c_int>()))?;
        Ok(Ptr { raw: self.first.raw.cast(), name: self.first.name, call: PhantomData })
    }
}

impl TextMut<'_> {
    /// Writes what fits of `text`, and a terminator. Returns the string's length.
    pub fn set_text(self, text: &[u8]) -> Result<c_int> {
        let text = &text[..text.len().min(self.len.saturating_sub(1))];
        self.write(text.iter().copied().chain([0])).map(|()| text.len() as c_int)
    }

    /// [`TextMut::set_text`] where `room` gave the capacity, and gets what all of `text` would need.
    pub fn offer_text(self, text: &[u8], room: Ptr<c_int>) -> Result<()> {
        if size(room.get()?, room.name)? != 0 {
            self.set_text(text)?;
        }
        room.set(text.len() as c_int + 1)
    }
}

/// An array of integers that are `int` in a function's plain form and 64 bits in its large-count one.
#[derive(Clone, Copy)]
pub enum Wides<'a> {
    Int(Array<'a, c_int>),
    Large(Array<'a, i64>),
}

impl<'a> From<Array<'a, c_int>> for Wides<'a> {
    fn from(array: Array<'a, c_int>) -> Self {
        Wides::Int(array)
    }
}

impl<'a> From<Array<'a, i64>> for Wides<'a> {
    fn from(array: Array<'a, i64>) -> Self {
        Wides::Large(array)
    }
}

impl Wides<'_> {
    #[inline]
    pub fn get(self, index: usize) -> Result<Count> {
        match self {
            Wides::Int(array) => array.at(index).get().map(Count::from),
            Wides::Large(array) => array.at(index).get(),
        }
    }

    /// A copy of the first `len` items.
    pub fn to_vec(self, len: usize) -> Result<Vec<Count>> {
        match self {
            Wides::Int(array) => Ok(array.to_vec(len)?.into_iter().map(Count::from).collect()),
            Wides::Large(array) => array.to_vec(len),
        }
    }
}
