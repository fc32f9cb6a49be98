//! The binary interface of Open MPI 4 and 5.
//!
//! There a predefined handle is the address of a variable, which the loader may copy into the program. So each
//! of our variables holds its handle's bits. Any other handle is its bits beside [`TAG`], and is no address.

use super::constants::*;
use crate::handle::{DatatypeHandle, ErrhandlerHandle, Handle, Kind};
use std::ffi::c_int;
use std::sync::atomic::AtomicU32;

pub const FACE: &str = "Open MPI ABI";
/// What C holds a handle in.
pub type Word = usize;
/// The top two bits of each handle that is not predefined.
pub const MARK: u32 = 0x4000_0000;
/// Set in a word that holds a handle's bits itself.
pub const TAG: u64 = 1 << 63;
/// The one bit in which a handle's bits differ from its number in Fortran, which may be zero.
pub const FORTRAN_FLIP: u32 = 0x100;

pub const MPIX_SHORT_FLOAT: DatatypeHandle = Handle::from_bits(FORTRAN_FLIP ^ 74);
pub const MPIX_C_SHORT_FLOAT_COMPLEX: DatatypeHandle = Handle::from_bits(FORTRAN_FLIP ^ 75);
pub const MPIX_CXX_SHORT_FLOAT_COMPLEX: DatatypeHandle = Handle::from_bits(FORTRAN_FLIP ^ 76);
/// `MPI::ERRORS_THROW_EXCEPTIONS`.
pub const THROW_EXCEPTIONS: ErrhandlerHandle = Handle::from_bits(FORTRAN_FLIP ^ 4);

/// Programs read only the first three fields. A Fortran status, which may stand for it, is aligned as an `int`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct CStatus {
    pub source: c_int,
    pub tag: c_int,
    pub error: c_int,
    pub low: u32,
    pub high_and_cancelled: u32,
    unused: u32,
}

/// The variables of the handles that the table lacks. Those that hold zero are invalid, but let a program load.
macro_rules! variables {
    ($($name:ident = $bits:expr;)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(non_upper_case_globals)]
        static $name: AtomicU32 = AtomicU32::new($bits);
    )*};
}

variables! {
    ompi_mpi_short_float = MPIX_SHORT_FLOAT.constant_bits();
    ompi_mpi_c_short_float_complex = MPIX_C_SHORT_FLOAT_COMPLEX.constant_bits();
    ompi_mpi_cxx_sfltcplex = MPIX_CXX_SHORT_FLOAT_COMPLEX.constant_bits();
    ompi_mpi_c_complex = MPI_C_COMPLEX.constant_bits();
    ompi_mpi_2cplex = 0;
    ompi_mpi_2dblcplex = 0;
}

/// The variable of each predefined handle, by its kind and its number in Fortran.
struct Variables([[Option<&'static AtomicU32>; 128]; 16]);

impl Variables {
    const fn add<K: Kind>(&mut self, handle: Handle<K>, variable: &'static AtomicU32) {
        self.0[K::ID as usize][(handle.constant_bits() ^ FORTRAN_FLIP) as usize] = Some(variable);
    }
}

static VARIABLES: Variables = {
    let mut variables = Variables([[None; _]; _]);
    include!(concat!(env!("OUT_DIR"), "/variables.rs"));
    variables.add(MPIX_SHORT_FLOAT, &ompi_mpi_short_float);
    variables.add(MPIX_C_SHORT_FLOAT_COMPLEX, &ompi_mpi_c_short_float_complex);
    variables.add(MPIX_CXX_SHORT_FLOAT_COMPLEX, &ompi_mpi_cxx_sfltcplex);
    variables.add(THROW_EXCEPTIONS, &crate::extensions::cxx::THROWER.bits);
    variables
};

/// The address by which programs know a predefined handle.
#[inline(always)]
pub fn address_of<K: Kind>(bits: u32) -> Option<usize> {
    let variable = *VARIABLES.0[K::ID as usize].get((bits ^ FORTRAN_FLIP) as usize)?;
    variable.map(|variable| variable.as_ptr().expose_provenance())
}

/// The bits of the handle in `word`.
///
/// # Safety
/// `word` is null, has [`TAG`], or is the address of a handle's bits.
#[inline(always)]
pub unsafe fn bits_in(word: usize) -> u32 {
    if (word as isize) < crate::datatype::FIRST_PAGE as isize {
        return word as u32;
    }
    // SAFETY: it is an address, since it is neither null nor tagged.
    unsafe { std::ptr::with_exposed_provenance::<u32>(word).read() }
}

// What `MPI_COMM_DUP_FN` and its kin stand for in Open MPI's header.
super::copy_callbacks!(keep = true:
    OMPI_C_MPI_DUP_FN OMPI_C_MPI_COMM_DUP_FN OMPI_C_MPI_TYPE_DUP_FN OMPI_C_MPI_WIN_DUP_FN);
super::copy_callbacks!(keep = false:
    OMPI_C_MPI_NULL_COPY_FN OMPI_C_MPI_COMM_NULL_COPY_FN OMPI_C_MPI_TYPE_NULL_COPY_FN OMPI_C_MPI_WIN_NULL_COPY_FN);

macro_rules! null_delete_callbacks {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(_: Word, _: c_int, _: usize, _: usize) -> c_int {
            MPI_SUCCESS
        }
    )*};
}

null_delete_callbacks! {
    OMPI_C_MPI_NULL_DELETE_FN OMPI_C_MPI_COMM_NULL_DELETE_FN
    OMPI_C_MPI_TYPE_NULL_DELETE_FN OMPI_C_MPI_WIN_NULL_DELETE_FN
}
