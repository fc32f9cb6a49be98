//! The home thread, which pins objects with plain stores, and what other threads do to see those.

use rustix::thread::{MembarrierCommand, membarrier};
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};
use tramline_runtime::{is_fork_child, this_thread};

/// The home thread. It is zero at first, and changes once.
pub(super) static HOME: AtomicUsize = AtomicUsize::new(0);
/// What `HOME` holds if the kernel has no `membarrier`.
const NO_HOME: usize = 1;
/// The slot of the communicator that the home thread has in `CommHandle::briefly`, or zero.
pub(super) static HAZARD: AtomicU32 = AtomicU32::new(0);

/// Makes this the home thread, unless there is one. Gives the home thread, or another number that is not zero.
pub fn claim_home() -> usize {
    if HOME.load(SeqCst) == 0 {
        let can_bias = membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok();
        let _ = HOME.compare_exchange(0, if can_bias { this_thread() } else { NO_HOME }, SeqCst, SeqCst);
    }
    HOME.load(SeqCst)
}

/// After this, the home thread either sees the names that were erased, or has its pins seen here.
pub(super) fn synchronize() {
    let home = HOME.load(SeqCst);
    if home > NO_HOME && home != this_thread() && !is_fork_child() {
        while membarrier(MembarrierCommand::PrivateExpedited).is_err() {
            std::thread::yield_now();
        }
    }
}
