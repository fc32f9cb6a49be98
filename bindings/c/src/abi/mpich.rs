//! MPICH's binary interface, which MVAPICH and Intel MPI share.

use crate::handle::{DatatypeHandle, ErrhandlerHandle, Handle};
use std::ffi::c_int;

pub const FACE: &str = "MPICH ABI";
/// What C holds a handle in.
pub type Word = u32;
/// The top two bits of each handle that is not predefined.
pub const MARK: u32 = 0xc000_0000;

pub const MPIX_C_FLOAT16: DatatypeHandle = Handle::from_bits(0x4c00_0246);
pub const MPIX_BFLOAT16: DatatypeHandle = Handle::from_bits(0x4c00_024c);
/// Intel MPI's name and number for `MPIX_BFLOAT16`.
pub const MPIX_C_BF16: DatatypeHandle = Handle::from_bits(0x4c00_0247);

/// `MPI::ERRORS_THROW_EXCEPTIONS`. The C++ bindings throw when a call returns an error.
pub const THROW_EXCEPTIONS: ErrhandlerHandle = Handle::from_bits(0x5400_0002);

/// `MPI_Status`, as MPICH lays it out.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct CStatus {
    pub low: u32,
    pub high_and_cancelled: u32,
    pub source: c_int,
    pub tag: c_int,
    pub error: c_int,
}

/// Pointers that MPICH's header declares as variables.
macro_rules! variables {
    ($($name:ident)*) => { $(#[unsafe(no_mangle)] static $name: usize = super::$name;)* };
}

variables!(MPI_UNWEIGHTED MPI_WEIGHTS_EMPTY MPI_T_PVAR_ALL_HANDLES);

// What `MPI_COMM_DUP_FN` and its kin stand for in MPICH's header.
super::copy_callbacks!(keep = true: MPIR_Dup_fn);
