//! All that differs between the two binary interfaces: constants, a handle's width, and the status.

use std::ffi::c_int;

pub use constants::*;

#[allow(dead_code)]
mod constants {
    use crate::handle::*;
    use std::ffi::c_int;
    include!(concat!(env!("OUT_DIR"), "/constants.rs"));

    #[cfg(mpich)]
    pub const MPIX_C_FLOAT16: DatatypeHandle = Handle::from_bits(0x4c00_0246);
    #[cfg(mpich)]
    pub const MPIX_BFLOAT16: DatatypeHandle = Handle::from_bits(0x4c00_024c);
}

#[cfg(not(mpich))]
mod face {
    use std::ffi::c_int;

    pub const FACE: &str = "standard ABI";
    /// What C holds a handle in.
    pub type Word = usize;
    /// The top two bits of each handle that is not predefined.
    pub const MARK: u32 = 0x4000_0000;

    #[repr(C)]
    #[derive(Clone, Copy, Default)]
    pub struct CStatus {
        pub source: c_int,
        pub tag: c_int,
        pub error: c_int,
        pub low: u32,
        pub high_and_cancelled: u32,
        unused: [u32; 3],
    }
}

#[cfg(mpich)]
mod face {
    use std::ffi::{c_int, c_void};

    pub const FACE: &str = "MPICH ABI";
    pub type Word = u32;
    pub const MARK: u32 = 0xc000_0000;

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
        ($($name:ident = $value:expr;)*) => { $(#[unsafe(no_mangle)] static $name: usize = $value;)* };
    }

    variables! {
        MPI_UNWEIGHTED = super::MPI_UNWEIGHTED;
        MPI_WEIGHTS_EMPTY = super::MPI_WEIGHTS_EMPTY;
        MPI_T_PVAR_ALL_HANDLES = super::MPI_T_PVAR_ALL_HANDLES;
        MPI_F_STATUS_IGNORE = super::MPI_STATUS_IGNORE;
        MPI_F_STATUSES_IGNORE = super::MPI_STATUSES_IGNORE;
        MPI_F08_STATUS_IGNORE = super::MPI_STATUS_IGNORE;
        MPI_F08_STATUSES_IGNORE = super::MPI_STATUSES_IGNORE;
    }

    /// What `MPI_COMM_DUP_FN` and its kin stand for in MPICH's header.
    #[unsafe(no_mangle)]
    unsafe extern "C" fn MPIR_Dup_fn(
        _object: c_int,
        _keyval: c_int,
        _state: *mut c_void,
        value: usize,
        copy: *mut usize,
        flag: *mut c_int,
    ) -> c_int {
        // SAFETY: a copy callback is given places for its two results.
        unsafe { (*copy, *flag) = (value, 1) };
        super::MPI_SUCCESS
    }
}

pub use face::*;

/// A C rank as the runtime spells it, which is as the standard ABI does.
#[inline(always)]
pub fn rank_in(rank: c_int) -> i32 {
    // MPI_PROC_NULL, MPI_ANY_SOURCE, MPI_ROOT, and a value that is invalid in both.
    if cfg!(mpich) && (-4..0).contains(&rank) { [-3, -1, -4, -2][!rank as usize] } else { rank }
}

/// The inverse of [`rank_in`].
#[inline(always)]
pub fn rank_out(rank: i32) -> c_int {
    if cfg!(mpich) && (-4..0).contains(&rank) { [-2, -4, -1, -3][!rank as usize] } else { rank }
}

/// A C tag as the runtime spells it. This is its own inverse.
#[inline(always)]
pub fn tag_in(tag: c_int) -> i32 {
    if cfg!(mpich) && (-2..0).contains(&tag) { -3 - tag } else { tag }
}

pub use tag_in as tag_out;
