//! C's arguments as the implementations take them.
//!
//! Only entry points make these, from what the program passed. The methods are safe on the terms that MPI
//! sets for every caller: a pointer that is not null leads to as many items as the other arguments say.

use crate::prelude::*;
use std::ffi::{CStr, c_void};

/// `MPI_Count`, `MPI_Aint` or `MPI_Offset`, or an `int` that stands for one.
pub type Count = i64;
/// A `void *`.
pub type Address = *mut u8;
/// A parameter's name, for messages.
type Name = &'static &'static str;

/// A pointer to one item or to an array, for input or output.
pub struct Ptr<T> {
    raw: *mut T,
    name: Name,
}

impl<T> Clone for Ptr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ptr<T> {}

#[cold]
#[inline(never)]
fn null(name: Name) -> Error {
    error!(MPI_ERR_ARG, "{name} is a null pointer")
}

/// A value that can be stored for the program to read.
pub trait Output: Copy {
    /// Whether it needs no [`Output::for_c`], in any face.
    const IS_PLAIN: bool = true;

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
    const IS_PLAIN: bool = false;

    #[inline(always)]
    fn for_c(self) -> Self {
        self.to_c()
    }
}

impl<T: Copy> Ptr<T> {
    pub fn is_null(self) -> bool {
        self.raw.is_null()
    }

    /// For comparing with constants such as `MPI_UNWEIGHTED`.
    pub fn addr(self) -> usize {
        self.raw.addr()
    }

    /// The pointer, unless it is null.
    #[inline(always)]
    pub fn checked(self) -> Result<*mut T> {
        if self.raw.is_null() { Err(null(self.name)) } else { Ok(self.raw) }
    }

    pub fn cast<U>(self) -> Ptr<U> {
        Ptr { raw: self.raw.cast(), name: self.name }
    }

    pub fn at(self, index: usize) -> Ptr<T> {
        Ptr { raw: self.raw.wrapping_add(index), ..self }
    }

    #[inline(always)]
    pub fn get(self) -> Result<T> {
        // SAFETY: MPI requires a pointer that is not null to lead to a readable item.
        Ok(unsafe { self.checked()?.read_unaligned() })
    }

    #[inline(always)]
    pub fn set(self, value: T) -> Result<()>
    where
        T: Output,
    {
        // SAFETY: MPI requires an output that is not null to lead to a writable item.
        unsafe { self.checked()?.write_unaligned(value.for_c()) };
        Ok(())
    }

    /// The array's first `len` items. An empty array may be null.
    #[inline]
    pub fn slice<'a>(self, len: usize) -> Result<&'a [T]> {
        // SAFETY: MPI requires the array to have as many items as the other arguments say, and not to change during the
        // call.
        Ok(if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.checked()?, len) } })
    }

    #[inline]
    pub fn slice_mut<'a>(self, len: usize) -> Result<&'a mut [T]>
    where
        T: Output,
    {
        const { assert!(T::IS_PLAIN, "store each handle with `set`") };
        // SAFETY: see the module; MPI forbids an output to overlap another argument.
        Ok(if len == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(self.checked()?, len) } })
    }
}

impl Ptr<c_int> {
    #[inline(always)]
    pub fn set_flag(self, flag: bool) -> Result<()> {
        self.set(flag.into())
    }
}

impl Ptr<u8> {
    /// A C string, without its terminator.
    pub fn text<'a>(self) -> Result<&'a [u8]> {
        // SAFETY: MPI requires a string argument to end with a NUL.
        Ok(unsafe { CStr::from_ptr(self.checked()?.cast()) }.to_bytes())
    }

    /// Writes what fits of `text`, and a terminator, in `capacity` bytes. Returns the string's length.
    pub fn set_text(self, text: &[u8], capacity: c_int) -> Result<c_int> {
        if capacity <= 0 {
            return Ok(0);
        }
        let len = text.len().min(capacity as usize - 1);
        let out = self.slice_mut(len + 1)?;
        out[..len].copy_from_slice(&text[..len]);
        out[len] = 0;
        Ok(len as c_int)
    }

    /// [`Ptr::set_text`] where `room` gives the capacity, and gets what all of `text` would need.
    pub fn offer_text(self, text: &[u8], room: Ptr<c_int>) -> Result<()> {
        self.set_text(text, size(room.get()?, room.name)? as c_int)?;
        room.set(text.len() as c_int + 1)
    }
}

/// A pointer to integers that are `int` in a function's plain form and 64 bits in its large-count one.
#[derive(Clone, Copy)]
pub enum Wide {
    Int(Ptr<c_int>),
    Large(Ptr<i64>),
}

impl Wide {
    #[inline]
    pub fn at(self, index: usize) -> Wide {
        match self {
            Wide::Int(pointer) => Wide::Int(pointer.at(index)),
            Wide::Large(pointer) => Wide::Large(pointer.at(index)),
        }
    }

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

    pub fn to_vec(self, len: usize) -> Result<Vec<Count>> {
        Ok(match self {
            Wide::Int(pointer) => pointer.slice(len)?.iter().map(|&value| value.into()).collect(),
            Wide::Large(pointer) => pointer.slice(len)?.to_vec(),
        })
    }
}

/// A pointer to a function of the program's, or one of the constants that stand for one.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Callback(pub usize);

impl Callback {
    /// # Safety
    /// `F` is the `unsafe extern "C-unwind" fn` type that MPI gives this callback.
    pub unsafe fn cast<F: Copy>(self) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<usize>()) };
        // SAFETY: the address is not null, and the caller vouches for the type.
        (self.0 != 0).then(|| unsafe { std::mem::transmute_copy(&self.0) })
    }
}

/// Which of a collective's three functions was called.
#[derive(Clone, Copy)]
pub enum Form {
    Blocking,
    Immediate(Ptr<RequestHandle>),
    Persistent(InfoHandle, Ptr<RequestHandle>),
}

/// A count of items, or `MPI_ERR_COUNT` if it is negative.
#[inline(always)]
pub fn count(value: impl Into<Count>) -> Result<usize> {
    let value = value.into();
    ensure!(value >= 0, MPI_ERR_COUNT, "count {value} is negative");
    Ok(value as usize)
}

/// Any other number that cannot be negative, or `MPI_ERR_ARG`.
#[inline(always)]
pub fn size(value: impl Into<Count>, name: &'static str) -> Result<usize> {
    let value = value.into();
    ensure!(value >= 0, MPI_ERR_ARG, "{name} {value} is negative");
    Ok(value as usize)
}

/// Turns a C argument into whichever type the implementation declares for it.
pub trait FromC<C> {
    fn from_c(value: C, name: Name) -> Self;
}

impl<T> FromC<*mut T> for Ptr<T> {
    #[inline(always)]
    fn from_c(raw: *mut T, name: Name) -> Self {
        Ptr { raw, name }
    }
}

macro_rules! from_c {
    ($($from:ty => $to:ty, |$value:ident, $name:pat_param| $body:expr;)*) => {$(
        impl FromC<$from> for $to {
            #[inline(always)]
            fn from_c($value: $from, $name: Name) -> Self {
                $body
            }
        }
    )*};
}

from_c! {
    c_int => c_int, |value, _| value;
    c_int => Count, |value, _| value.into();
    *mut c_void => Callback, |raw, _| Callback(raw as usize);
    *mut c_void => Address, |raw, _| raw.cast();
    *mut c_void => Ptr<Address>, |raw, name| Ptr { raw: raw.cast(), name };
    *mut c_void => Ptr<u8>, |raw, name| Ptr { raw: raw.cast(), name };
    *mut c_int => Wide, |raw, name| Wide::Int(Ptr { raw, name });
    *mut i64 => Wide, |raw, name| Wide::Large(Ptr { raw, name });
}
