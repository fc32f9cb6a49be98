//! Clocks, versions, and facts about the machine and the ABI.

pub use crate::hardware::get_hw_resource_info;
use crate::info::{Info, host_name};
use crate::prelude::*;
use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};

fn seconds(time: Timespec) -> f64 {
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

pub fn wtime() -> f64 {
    seconds(clock_gettime(ClockId::Monotonic))
}

pub fn wtick() -> f64 {
    seconds(clock_getres(ClockId::Monotonic))
}

pub fn get_version(version: Ptr<c_int>, subversion: Ptr<c_int>) -> Result<()> {
    version.set(MPI_VERSION).and(subversion.set(MPI_SUBVERSION))
}

pub fn get_library_version(version: TextMut, len: Ptr<c_int>) -> Result<()> {
    let text = format!("Tramline {} (MPI {MPI_VERSION}.{MPI_SUBVERSION}, {FACE})", env!("CARGO_PKG_VERSION"));
    len.set(version.set_text(text.as_bytes())?)
}

pub fn get_processor_name(name: TextMut, len: Ptr<c_int>) -> Result<()> {
    len.set(name.set_text(&host_name())?)
}

pub fn abi_get_version(major: Ptr<c_int>, minor: Ptr<c_int>) -> Result<()> {
    let version = if IS_STANDARD { (MPI_ABI_VERSION, MPI_ABI_SUBVERSION) } else { (-1, -1) };
    major.set(version.0).and(minor.set(version.1))
}

pub fn abi_get_info(out: Ptr<InfoHandle>) -> Result<()> {
    let mut info = Info::new();
    for key in ["mpi_aint_size", "mpi_count_size", "mpi_offset_size"] {
        info.set(key, size_of::<Count>().to_string());
    }
    out.create(info.into())
}

/// The Fortran types that we have, which are gfortran's defaults.
fn fortran_info() -> Info {
    let mut info = Info::new();
    for (kind, size) in [("logical", "4"), ("integer", "4"), ("real", "4"), ("double_precision", "8")] {
        info.set(format!("mpi_{kind}_size"), size);
    }
    let sized = [("logical", 1, 16), ("integer", 1, 16), ("real", 2, 16), ("complex", 4, 32)];
    for (kind, least, most) in sized {
        for size in [1, 2, 4, 8, 16, 32].into_iter().filter(|size| (least..=most).contains(size)) {
            info.set(format!("mpi_{kind}{size}_supported"), "true");
        }
    }
    info.set("mpi_double_complex_supported", "true");
    info
}

pub fn abi_get_fortran_info(out: Ptr<InfoHandle>) -> Result<()> {
    // Which Fortran types a program sees in another MPI's header depends on how that was configured.
    if IS_STANDARD { out.create(fortran_info().into()) } else { out.set(MPI_INFO_NULL) }
}

/// The Fortran types are built in, which MPI treats as if they had been set before.
pub fn abi_set_fortran_info(info: InfoHandle) -> Result<()> {
    info.get()?;
    fail!(MPI_ERR_ABI, "the Fortran types are fixed; MPI_Abi_get_fortran_info describes them")
}

/// # Safety
/// Each address is null, or has room for `len` bytes.
pub unsafe fn abi_get_fortran_booleans(
    len: c_int,
    yes: Address,
    no: Address,
    is_set: Ptr<c_int>,
) -> Result<()> {
    ensure!([1, 2, 4, 8, 16].contains(&len), MPI_ERR_ARG, "no LOGICAL has {len} bytes");
    for (out, name, value) in [(yes, &"logical_true", 1u128), (no, &"logical_false", 0)] {
        // SAFETY: there is room for that many bytes.
        let out = unsafe { ArrayMut::new(&out, len.into(), name) };
        out.write(value.to_le_bytes().into_iter().take(len as usize))?;
    }
    is_set.set_flag(true)
}

pub fn abi_set_fortran_booleans(_len: c_int, _yes: Address, _no: Address) -> Result<()> {
    fail!(MPI_ERR_ABI, "the Fortran booleans are fixed: 1 is true and 0 is false")
}
