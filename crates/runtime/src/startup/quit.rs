//! Catching SIGQUIT in a program that leaves it alone.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsRawFd;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;

use libc::{SIG_DFL, SIGQUIT, c_int, sighandler_t};

/// The pipe that the handler writes to, and the process that reads it, as against a child of `fork`.
static BELL: AtomicI32 = AtomicI32::new(-1);
static PROCESS: AtomicI32 = AtomicI32::new(0);

/// What the pipe carries.
pub const QUIT: u8 = 1;

extern "C" fn on_quit(_: c_int) {
    // SAFETY: these calls may be made in a handler, and the byte is readable. The pipe has room, since the
    // handler runs once, so `errno` stays as it is.
    unsafe {
        if libc::getpid() == PROCESS.load(SeqCst) {
            libc::write(BELL.load(SeqCst), [QUIT].as_ptr().cast(), 1);
        } else {
            libc::raise(SIGQUIT);
        }
    }
}

/// Gives SIGQUIT the handler `new` if it has `old`.
fn swap_handler(old: sighandler_t, new: sighandler_t) {
    // SAFETY: all zeroes is a valid action, and `new` is the default or `on_quit`.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        if libc::sigaction(SIGQUIT, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == old {
            (action.sa_sigaction, action.sa_flags) = (new, libc::SA_RESTART | libc::SA_RESETHAND);
            libc::sigaction(SIGQUIT, &action, std::ptr::null_mut());
        }
    }
}

/// While this lives, the first SIGQUIT puts [`QUIT`] into a pipe, unless the program handles or ignores it.
pub struct Trap(pub PipeWriter);

impl Trap {
    pub fn set() -> io::Result<(Trap, PipeReader)> {
        let (reader, writer) = io::pipe()?;
        BELL.store(writer.as_raw_fd(), SeqCst);
        PROCESS.store(std::process::id() as i32, SeqCst);
        swap_handler(SIG_DFL, on_quit as *const () as sighandler_t);
        Ok((Trap(writer), reader))
    }
}

impl Drop for Trap {
    fn drop(&mut self) {
        swap_handler(on_quit as *const () as sighandler_t, SIG_DFL);
    }
}
