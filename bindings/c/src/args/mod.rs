//! C's arguments as the implementations take them.
//!
//! An entry point holds the program's promise that its pointers are good, and puts that promise into these
//! types, whose constructors are `unsafe`. Each knows how much memory it leads to and whether that may be
//! written, and cannot outlive the call. A function that uses the memory behind a bare [`Address`] is `unsafe`.

mod array;
mod buffer;
pub mod lengths;
mod pointer;

pub use array::{Array, ArrayMut, TextMut, Wides};
pub use buffer::{Buffer, PendingRecv, PendingSend, RecvBuf, SendBuf};
pub use pointer::{Input, Output, Ptr, Terminated, Text, Wide};

use crate::prelude::*;

/// `MPI_Count`, `MPI_Aint` or `MPI_Offset`, or an `int` that stands for one.
pub type Count = i64;
/// A `void *`.
pub type Address = *mut u8;
/// A parameter's name, for messages.
type Name = &'static &'static str;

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

impl From<Address> for Callback {
    fn from(address: Address) -> Callback {
        Callback(address.expose_provenance())
    }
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
