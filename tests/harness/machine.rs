//! The processors that this process may use.

use crate::{capture, read};

/// As the kernel lists them, such as `0-3,8`.
pub fn allowed_cpus() -> String {
    capture(&read("/proc/self/status"), "^Cpus_allowed_list:\t(.*)").concat()
}

pub fn last_cpu() -> String {
    allowed_cpus().rsplit([',', '-']).next().unwrap().into()
}

pub fn cpu_count() -> u32 {
    rustix::thread::sched_getaffinity(None).unwrap().count()
}
