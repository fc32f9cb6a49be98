//! What MPICH's and Open MPI's libraries have beyond the standard. `table/extensions` lists the `MPIX_` functions.

#[cfg_attr(mpich, path = "mpich_cxx.rs")]
#[cfg_attr(openmpi, path = "openmpi_cxx.rs")]
pub mod cxx;
#[cfg(mpich)]
pub mod mpich;
#[cfg(openmpi)]
pub mod openmpi;

/// No kind of GPU memory can be a buffer.
pub fn gpu_support() -> std::ffi::c_int {
    0
}
