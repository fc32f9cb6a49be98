//! The one check at the start of each call that is not local: whether this process may communicate now.
//! It may not once it has left the job, or if it is a child of `fork`.

use crate::comm::CommObject;
use crate::environment::{has_left, not_running};
use crate::io::FileObject;
use crate::prelude::*;
use crate::rma::WinObject;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use tramline_runtime::{fork_refusal, is_fork_child, this_thread};

/// Zero while the gate is closed, and otherwise what [`claim_home`] gave.
static GATE: AtomicUsize = AtomicUsize::new(0);

#[inline(always)]
pub fn is_open() -> bool {
    GATE.load(Relaxed) != 0
}

#[inline(always)]
pub fn is_open_at_home() -> bool {
    GATE.load(Relaxed) == this_thread()
}

/// Sends the next call through [`admit`]. This is also the handler that runs in a child of `fork`.
pub extern "C" fn close() {
    GATE.store(0, Relaxed);
    crate::rma::fast_paths::forget();
}

fn names<K: Kind>(owner: Owner) -> bool {
    owner.handle::<K>().is_some_and(|handle| !handle.is_null())
}

/// Decides on a call about `owner` that found the gate closed, and opens that if MPI is running.
#[cold]
#[inline(never)]
pub fn admit(owner: Owner) -> Result<()> {
    let is_shared = names::<WinObject>(owner) || names::<FileObject>(owner);
    match runtime() {
        // A job of one rank that has met no other keeps its messages in private memory, so a child has a job of its own.
        Ok(runtime) if is_fork_child() && runtime.is_alone() && !is_shared => {}
        _ if is_fork_child() => return Err(fork_refusal().into()),
        Ok(_) => GATE.store(claim_home(), Relaxed),
        Err(_) if has_left() && (is_shared || names::<CommObject>(owner)) => return Err(not_running()),
        Err(_) => {}
    }
    Ok(())
}

/// What a child of `fork` does in place of freeing an object, as its destructors and exit handlers ask.
#[cold]
pub fn disown<K: Kind>(handle: Ptr<Handle<K>>) -> Result<()> {
    handle.set(K::NULL)
}
