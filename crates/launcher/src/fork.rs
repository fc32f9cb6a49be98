//! Forking without `exec`, which only a process of one thread may do.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rustix::process::Pid;

/// Proof that the process has one thread, and no work but this job.
pub struct Standalone(());

impl Standalone {
    /// # Safety
    /// The process has one thread for as long as this lives.
    pub unsafe fn new() -> Standalone {
        Standalone(())
    }

    /// Runs `work` in a child process, which ends with status 0 if that returns true.
    pub fn fork(&self, work: impl FnOnce() -> bool) -> io::Result<Pid> {
        // SAFETY: the process has one thread, so the child may do whatever the parent may.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                let succeeded = catch_unwind(AssertUnwindSafe(work)).unwrap_or(false);
                // SAFETY: `_exit` takes no pointers. It keeps the child from returning into its parent's work.
                unsafe { libc::_exit(i32::from(!succeeded)) }
            }
            pid => Ok(Pid::from_raw(pid).expect("a child's number")),
        }
    }
}
