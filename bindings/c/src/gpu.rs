//! Refuses a buffer in a GPU's memory, which the processor cannot touch.
//!
//! The check is a system call, so it is made only in a process that has loaded a GPU's library.

use crate::prelude::*;
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};

const LIBRARIES: [&[u8]; 4] = [b"libcuda.so", b"libcudart", b"libamdhip64", b"libze_loader"];

static HAS_GPU: AtomicBool = AtomicBool::new(false);

/// Null, or a function to which the auditor in `bindings/loader` gives the path of each library that is loaded.
#[unsafe(export_name = "tramline_on_load")]
static ON_LOAD: AtomicPtr<()> = AtomicPtr::new(std::ptr::null_mut());

/// # Safety
/// `path` is a C string.
unsafe extern "C" fn note_library(path: *const c_char) {
    // SAFETY: the caller vouches for the string.
    let name = unsafe { CStr::from_ptr(path) }.to_bytes().rsplit(|&byte| byte == b'/').next();
    if name.is_some_and(|name| LIBRARIES.iter().any(|library| name.starts_with(library))) {
        HAS_GPU.store(true, Relaxed);
        crate::datatype::forget_plain_types();
    }
}

/// Notes the GPU libraries that are loaded before and after `start`. Those that it loads are a provider's own.
pub fn watch_around<T>(start: impl FnOnce() -> T) -> T {
    unsafe extern "C" fn each(library: *mut libc::dl_phdr_info, _size: usize, _data: *mut c_void) -> c_int {
        // SAFETY: the loader describes a library, whose name is a C string.
        unsafe { note_library((*library).dlpi_name) };
        0
    }
    // SAFETY: the callback uses no data.
    unsafe { libc::dl_iterate_phdr(Some(each), std::ptr::null_mut()) };
    let result = start();
    ON_LOAD.store(note_library as *mut (), Relaxed);
    result
}

/// Fails if there may be a GPU, and the processor cannot read `address`.
#[inline]
pub fn check(address: usize) -> Result<()> {
    ensure!(
        !HAS_GPU.load(Relaxed) || is_readable(address),
        MPI_ERR_BUFFER,
        "the processor cannot read the buffer at {address:#x}; if that is GPU memory, which Tramline does not \
         support, pass a copy in host memory"
    );
    Ok(())
}

/// [`check`] for the memory of a window, whose address means nothing if it is empty.
pub fn check_window(base: Address, bytes: usize) -> Result<()> {
    if bytes == 0 { Ok(()) } else { check(base.addr()) }
}

#[inline(never)]
fn is_readable(address: usize) -> bool {
    // SAFETY: the kernel reads a word of signals from the address, and then refuses the operation -1.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, -1, address & !7, 0usize, 8usize) };
    std::io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT)
}
