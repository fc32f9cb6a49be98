//! All that differs between the binary interfaces: constants, the form of a handle, and the status.

#[cfg_attr(mpich, path = "mpich.rs")]
#[cfg_attr(openmpi, path = "openmpi.rs")]
#[cfg_attr(not(any(mpich, openmpi)), path = "standard.rs")]
mod face;

use std::ffi::c_int;
use std::sync::atomic::AtomicUsize;

pub use constants::*;
pub use face::*;

#[allow(dead_code, non_upper_case_globals, clippy::identity_op)]
mod constants {
    use crate::handle::*;
    use std::ffi::c_int;
    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}

/// The name of this interface, as a C string. By this symbol the auditor in `bindings/loader` knows Tramline.
#[unsafe(export_name = "tramline_face")]
static NAME: [u8; 16] = {
    let mut name = [0; 16];
    name.split_at_mut(FACE.len()).0.copy_from_slice(FACE.as_bytes());
    name
};

/// Pointers that a Fortran library sets to the addresses of its sentinels, for C to compare with.
macro_rules! fortran_sentinels {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        static $name: AtomicUsize = AtomicUsize::new(MPI_STATUS_IGNORE);
    )*};
}

fortran_sentinels!(MPI_F_STATUS_IGNORE MPI_F_STATUSES_IGNORE MPI_F08_STATUS_IGNORE MPI_F08_STATUSES_IGNORE);

/// Exports a copy callback that keeps an attribute's value, or drops it, under each of these names.
#[cfg(any(mpich, openmpi))]
macro_rules! copy_callbacks {
    (keep = $keep:literal: $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(_: Word, _: c_int, _: usize, value: usize, copy: *mut usize, flag: *mut c_int) -> c_int {
            // SAFETY: a copy callback is given places for its two results.
            unsafe {
                *flag = $keep.into();
                if $keep {
                    *copy = value;
                }
            }
            super::MPI_SUCCESS
        }
    )*};
}

#[cfg(any(mpich, openmpi))]
use copy_callbacks;

/// A C rank as the runtime spells it, which is as the standard ABI does.
#[inline(always)]
pub fn rank_in(rank: c_int) -> i32 {
    if IS_STANDARD || !(-4..0).contains(&rank) { rank } else { SPECIAL_RANKS_IN[!rank as usize] }
}

/// The inverse of [`rank_in`].
#[inline(always)]
pub fn rank_out(rank: i32) -> c_int {
    if IS_STANDARD || !(-4..0).contains(&rank) { rank } else { SPECIAL_RANKS_OUT[!rank as usize] }
}

pub const IS_STANDARD: bool = !cfg!(any(mpich, openmpi));

/// This interface's ranks for the runtime's -1 to -4. The one that has no name is invalid in both.
const SPECIAL_RANKS_OUT: [c_int; 4] =
    [MPI_ANY_SOURCE, -10 - MPI_ANY_SOURCE - MPI_PROC_NULL - MPI_ROOT, MPI_PROC_NULL, MPI_ROOT];

const SPECIAL_RANKS_IN: [i32; 4] = {
    let (mut inverse, mut index) = ([0; 4], 0);
    while index < 4 {
        inverse[!SPECIAL_RANKS_OUT[index] as usize] = !(index as i32);
        index += 1;
    }
    inverse
};

/// A C tag as the runtime spells it. This is its own inverse.
#[inline(always)]
pub fn tag_in(tag: c_int) -> i32 {
    if MPI_ANY_TAG == -1 && (-2..0).contains(&tag) { -3 - tag } else { tag }
}

pub use tag_in as tag_out;
