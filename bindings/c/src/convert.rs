//! Handles and statuses as integers.

use crate::prelude::*;

/// Outside Open MPI's interface, a handle's number in Fortran is its bits.
#[cfg(not(openmpi))]
const FORTRAN_FLIP: u32 = 0;

pub fn to_int<K: Kind>(handle: Handle<K>) -> c_int {
    (handle.bits() ^ FORTRAN_FLIP) as c_int
}

pub fn from_int<K: Kind>(value: c_int) -> Handle<K> {
    Handle::from_bits(value as u32 ^ FORTRAN_FLIP)
}

const _: () = assert!(size_of::<CStatus>() == MPI_F_STATUS_SIZE as usize * size_of::<c_int>());

pub fn status_c2f(status: Input<CStatus>, integers: ArrayMut<c_int>) -> Result<()> {
    integers.as_status()?.set(status.given()?)
}

pub fn status_f2c(integers: Array<c_int>, status: Ptr<CStatus>) -> Result<()> {
    status_copy(integers.as_status()?, status)
}

/// A status of `mpi_f08` is laid out as C's.
pub fn status_copy(from: Input<CStatus>, to: Ptr<CStatus>) -> Result<()> {
    let value = from.given()?;
    to.update(|status| *status = value)
}
