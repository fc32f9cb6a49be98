//! MPI 5.0's standard binary interface.

use std::ffi::c_int;

pub const FACE: &str = "standard ABI";
/// What C holds a handle in.
pub type Word = usize;
/// The top two bits of each handle that is not predefined.
pub const MARK: u32 = 0x4000_0000;

/// `MPI_Status`, as the standard ABI lays it out.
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
