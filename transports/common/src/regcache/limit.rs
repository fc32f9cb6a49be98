//! How much memory this process may pin.

use rustix::process::{Resource, getrlimit};
use rustix::thread::{CapabilitySet, capabilities};

/// The bytes that this process may pin (`ulimit -l`), or `None` if nothing limits it.
pub fn pin_limit() -> Option<usize> {
    let exempt = capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::IPC_LOCK));
    if exempt { None } else { soft_limit() }
}

fn soft_limit() -> Option<usize> {
    getrlimit(Resource::Memlock).current.map(|bytes| bytes as usize)
}

/// The bytes that a cache should keep pinned at most: five eighths of the limit, which leaves room
/// for a provider's own buffers and queues, and no more than a quarter of the machine's memory.
pub fn default_budget() -> usize {
    let machine = rustix::system::sysinfo();
    let quarter = machine.totalram as usize / 4 * machine.mem_unit as usize;
    pin_limit().map_or(quarter, |limit| quarter.min(limit / 8 * 5))
}

/// Words for the user when `what` failed for lack of memory: the limit, if there is one, and its cure.
pub fn explain_refusal(what: &str, cause: &dyn std::fmt::Display) -> String {
    match soft_limit() {
        Some(limit) => format!(
            "{what}: {cause}; the limit on locked memory (`ulimit -l`) is {} KiB: raise it with `ulimit -l \
             unlimited`, `memlock` in /etc/security/limits.conf, or `LimitMEMLOCK` for a service",
            limit / 1024
        ),
        None => format!("{what}: {cause}"),
    }
}
