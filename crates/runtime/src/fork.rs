//! Tells a child of `fork` from its parent. The child inherits the rank's rings, sockets and line to the
//! launcher, and would corrupt them if it used them.

use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::{Class, Error};

static IS_CHILD: AtomicBool = AtomicBool::new(false);

/// Makes [`is_fork_child`] true in every child from now on.
pub(crate) fn watch() {
    static WATCHING: Once = Once::new();
    extern "C" fn in_child() {
        IS_CHILD.store(true, Relaxed);
    }
    // SAFETY: the handler only stores a flag.
    WATCHING.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
}

/// Whether this process was forked from one that had a runtime.
#[inline(always)]
pub fn is_fork_child() -> bool {
    IS_CHILD.load(Relaxed)
}

/// What a call fails with in such a process.
#[cold]
pub fn fork_refusal() -> Error {
    Error::new(
        Class::Other,
        "this process is a child of fork, and only its parent is a rank; communicate there",
    )
}
