//! What the environment and `/proc` say of a PMIx launcher, with no need for its library.

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::{env, fs};

use rustix::fs::{MemfdFlags, memfd_create};

use crate::origin::{ancestors, number, was_given};

const MARK: &str = "tramline-pmix-rank";

/// Whether a process was started with this one's place in the job.
fn is_in_place(pid: u32) -> bool {
    ["PMIX_NAMESPACE", "PMIX_RANK"].iter().all(|name| was_given(pid, name))
}

/// Shows a process's descendants, which inherit its variables, that it has taken that place.
pub fn mark_as_rank() -> Option<OwnedFd> {
    memfd_create(MARK, MemfdFlags::CLOEXEC).ok()
}

fn is_marked(pid: u32) -> bool {
    let mut files = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    files.any(|file| fs::read_link(file.path()).is_ok_and(|target| target.to_string_lossy().contains(MARK)))
}

/// Whether a PMIx launcher started this process as one of several, and it is not the child of a rank.
pub fn awaits_this_process() -> bool {
    // With `PMI_FD` set, the variables of PMIx are from an outer launcher.
    let (Ok(job), None) = (env::var("PMIX_NAMESPACE"), env::var_os("PMI_FD")) else { return false };
    // A shell from `srun --pty` is a job of one process, in which any number of programs may run.
    let is_alone = job.starts_with("slurm.pmix.") && number("SLURM_STEP_NUM_TASKS") == Some(1);
    !is_alone && !ancestors().take_while(|&pid| is_in_place(pid)).any(is_marked)
}

/// The launcher's process on this host: the nearest ancestor that is not a wrapper of this rank.
pub fn process() -> Option<u32> {
    ancestors().find(|&pid| !is_in_place(pid)).filter(|&pid| pid > 1)
}

/// The libpmix that the launcher has loaded, if this process may look.
pub fn library() -> Option<PathBuf> {
    let maps = fs::read_to_string(format!("/proc/{}/maps", process()?)).ok()?;
    let mut files = maps.lines().filter_map(|line| Some(&line[line.find('/')?..]));
    // A Python wheel puts a hash into the name.
    files.find(|file| file.contains("/libpmix.so") || file.contains("/libpmix-")).map(PathBuf::from)
}
