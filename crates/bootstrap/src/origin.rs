//! Whether a process that has no launcher to join is really meant to run alone.

use std::{env, fs};

use crate::Error;

pub(crate) fn number<T: std::str::FromStr>(name: &str) -> Option<T> {
    std::env::var(name).ok()?.parse().ok()
}

/// Variables by which other launchers give themselves away, the least value that implies several
/// processes, and what to do instead.
const FOREIGN: [(&str, u32, &str); 4] = [
    (
        "SLURM_STEP_NUM_TASKS",
        2,
        "srun without PMI; use `srun --mpi=pmix`, `srun --mpi=pmi2` or Tramline's mpiexec",
    ),
    ("PMI_SIZE", 2, "a launcher that does not offer PMI_FD; use Tramline's mpiexec"),
    ("PMI_ID", 1, "a launcher that does not offer PMI_FD; use Tramline's mpiexec"),
    ("PMIX_RANK", 1, "a PMIx launcher that has not set PMIX_NAMESPACE; use Tramline's mpiexec"),
];

fn proc_field(path: String, label: &str, radix: u32) -> Option<u32> {
    let bytes = fs::read(path).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    u32::from_str_radix(text.lines().find_map(|line| line.strip_prefix(label))?.trim(), radix).ok()
}

/// This process's parent, its parent, and so on.
pub(crate) fn ancestors() -> impl Iterator<Item = u32> {
    let parent = |pid: &u32| proc_field(format!("/proc/{pid}/status"), "PPid:", 10);
    std::iter::successors(Some(std::os::unix::process::parent_id()), parent)
}

/// Whether a process was started with the value that this one has for a variable.
pub(crate) fn was_given(pid: u32, name: &str) -> bool {
    let variable = format!("{name}={}", env::var(name).unwrap_or_default());
    let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    environment.split(|&byte| byte == 0).any(|entry| entry == variable.as_bytes())
}

/// Whether an ancestor joined the job on this descriptor. Joining marks it to be closed on exec, which a
/// mere wrapper has no reason to do.
fn descends_from_rank(fd: &str) -> bool {
    let has_joined = |pid| {
        let flags = proc_field(format!("/proc/{pid}/fdinfo/{fd}"), "flags:", 8);
        flags.is_some_and(|flags| flags & libc::O_CLOEXEC as u32 != 0)
    };
    ancestors().filter(|&pid| was_given(pid, "PMI_FD")).any(has_joined)
}

/// Refuses to let each process of a larger job become a job of its own.
pub fn check_alone() -> Result<(), Error> {
    let Ok(fd) = env::var("PMI_FD") else {
        // A process with this variable that is not to join is a rank's child, or the only one of its job.
        if env::var_os("PMIX_NAMESPACE").is_some() {
            return Ok(());
        }
        let foreign = FOREIGN.iter().find(|(name, least, _)| number(name) >= Some(*least));
        return foreign.map_or(Ok(()), |(.., who)| {
            Err(Error(format!("this is one of several processes started by {who}")))
        });
    };
    if number("PMI_SIZE") > Some(1u32) && !descends_from_rank(&fd) {
        return Err(Error(format!(
            "descriptor {fd} (PMI_FD) was closed on the way from the launcher; have the wrapper keep it open \
             (close_fds=False in Python), or unset PMI_FD and PMI_SIZE to run alone"
        )));
    }
    Ok(())
}
