//! Making C's standard output line-buffered in a rank.
//!
//! A launcher's pipe would have C hold back whole pages of lines, which a crash or a kill then loses. This runs
//! when the library is loaded, so it covers lines from before `MPI_Init`, and the program can still choose otherwise.

use std::io;

use rustix::fs::{FileType, fstat};
use tramline_bootstrap::Job;

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = buffer_by_lines;

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    fn ftrylockfile(stream: *mut libc::FILE) -> libc::c_int;
    fn funlockfile(stream: *mut libc::FILE);
}

/// Writes out what the program has printed, unless another thread holds the stream.
pub fn flush() {
    // SAFETY: the standard stream lasts as long as the process, and this thread unlocks what it has locked.
    unsafe {
        if ftrylockfile(stdout) == 0 {
            libc::fflush(stdout);
            funlockfile(stdout);
        }
    }
}

extern "C" fn buffer_by_lines() {
    let kind = || fstat(io::stdout()).map(|status| FileType::from_raw_mode(status.st_mode));
    // `stdbuf -o` states the user's own choice in this variable.
    let is_ours_to_choose = Job::is_launched() && std::env::var_os("_STDBUF_O").is_none();
    if is_ours_to_choose && matches!(kind(), Ok(FileType::Fifo | FileType::Socket)) {
        // SAFETY: the stream is open. With no new buffer, Linux's C libraries only change its mode, at any time.
        unsafe {
            libc::setvbuf(stdout, std::ptr::null_mut(), libc::_IOLBF, 0);
            libc::fflush(stdout);
        }
    }
}
