//! Pointers to one item or one string.

use super::Name;
use crate::datatype::FIRST_PAGE;
use crate::prelude::*;
use std::ffi::CStr;
use std::marker::PhantomData;

/// A pointer to one item of the program's. It may be null, or a constant such as `MPI_STATUS_IGNORE`.
///
/// It gives out no references, so two of them may lead to the same item.
pub struct Ptr<'a, T, const WRITABLE: bool = true> {
    pub(super) raw: *mut T,
    pub(super) name: Name,
    pub(super) call: PhantomData<&'a ()>,
}

/// A [`Ptr`] to an item that may only be read.
pub type Input<'a, T> = Ptr<'a, T, false>;

/// The first byte of a string that ends with a NUL.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Terminated(u8);

/// A string that is an input.
pub type Text<'a> = Input<'a, Terminated>;

impl<T, const WRITABLE: bool> Clone for Ptr<'_, T, WRITABLE> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const WRITABLE: bool> Copy for Ptr<'_, T, WRITABLE> {}

#[cold]
#[inline(never)]
pub(super) fn null(name: Name) -> Error {
    error!(MPI_ERR_ARG, "{name} is a null pointer")
}

/// A value that can be stored for the program to read.
pub trait Output: Copy {
    #[inline(always)]
    fn for_c(self) -> Self {
        self
    }
}

impl Output for u8 {}
impl Output for c_int {}
impl Output for i64 {}
impl Output for usize {}
impl Output for Address {}
impl Output for CStatus {}

impl<K: Kind> Output for Handle<K> {
    #[inline(always)]
    fn for_c(self) -> Self {
        self.to_c()
    }
}

impl<'a, T: Copy, const WRITABLE: bool> Ptr<'a, T, WRITABLE> {
    /// # Safety
    /// While `raw` is borrowed, it is in the first page or leads to an item, or to a whole string of [`Terminated`].
    /// No other thread writes that, and this one may if it is `WRITABLE`.
    #[inline(always)]
    pub unsafe fn new(raw: &'a *mut T, name: Name) -> Self {
        Ptr { raw: *raw, name, call: PhantomData }
    }

    /// Whether it is null, or a constant that stands for no memory.
    #[inline(always)]
    pub fn is_null(self) -> bool {
        self.raw.addr() < FIRST_PAGE
    }

    /// The pointer, unless it is null.
    #[inline(always)]
    pub fn checked(self) -> Result<*mut T> {
        if self.is_null() { Err(null(self.name)) } else { Ok(self.raw) }
    }

    #[inline(always)]
    pub fn get(self) -> Result<T> {
        // SAFETY: a `Ptr` that is not null leads to a readable item.
        Ok(unsafe { self.checked()?.read_unaligned() })
    }
}

impl<'a, T: Output> Ptr<'a, T> {
    /// For calling an implementation with a variable of our own.
    #[cfg(any(mpich, openmpi))]
    pub fn to(item: &'a mut T) -> Self {
        Ptr { raw: item, name: &"an output", call: PhantomData }
    }

    #[inline(always)]
    pub fn set(self, value: T) -> Result<()> {
        // SAFETY: a writable `Ptr` that is not null leads to an item that no reference leads to.
        unsafe { self.checked()?.write_unaligned(value.for_c()) };
        Ok(())
    }
}

impl Ptr<'_, c_int> {
    #[inline(always)]
    pub fn set_flag(self, flag: bool) -> Result<()> {
        self.set(flag.into())
    }
}

impl<'a> Text<'a> {
    /// The string, without its terminator.
    pub fn text(self) -> Result<&'a [u8]> {
        // SAFETY: a `Text` that is not null ends with a NUL, and does not change during the call.
        Ok(unsafe { CStr::from_ptr(self.checked()?.cast()) }.to_bytes())
    }
}

/// A pointer to an integer that is an `int` in a function's plain form and 64 bits in its large-count one.
#[derive(Clone, Copy)]
pub enum Wide<'a> {
    Int(Ptr<'a, c_int>),
    Large(Ptr<'a, i64>),
}

impl<'a> From<Ptr<'a, c_int>> for Wide<'a> {
    fn from(pointer: Ptr<'a, c_int>) -> Self {
        Wide::Int(pointer)
    }
}

impl<'a> From<Ptr<'a, i64>> for Wide<'a> {
    fn from(pointer: Ptr<'a, i64>) -> Self {
        Wide::Large(pointer)
    }
}

impl Wide<'_> {
    #[inline]
    pub fn get(self) -> Result<Count> {
        match self {
            Wide::Int(pointer) => pointer.get().map(Count::from),
            Wide::Large(pointer) => pointer.get(),
        }
    }

    /// Fails with `MPI_ERR_VALUE_TOO_LARGE` if the value does not fit.
    #[inline]
    pub fn set(self, value: Count) -> Result<()> {
        match (self, c_int::try_from(value)) {
            (Wide::Large(pointer), _) => pointer.set(value),
            (Wide::Int(pointer), Ok(value)) => pointer.set(value),
            (Wide::Int(Ptr { name, .. }), Err(_)) => {
                fail!(MPI_ERR_VALUE_TOO_LARGE, "{name} is {value}, too large for an int; use the _c function")
            }
        }
    }

    /// Gives `MPI_UNDEFINED` if there is no value or it does not fit.
    #[inline]
    pub fn set_or_undefined(self, value: Option<Count>) -> Result<()> {
        let fits = |&value: &Count| matches!(self, Wide::Large(_)) || c_int::try_from(value).is_ok();
        self.set(value.filter(fits).unwrap_or(MPI_UNDEFINED.into()))
    }
}
