//! Whether a process that has no launcher's socket is really meant to run alone.

use std::{env, fs};

use crate::Error;

pub(crate) fn number<T: std::str::FromStr>(name: &str) -> Option<T> {
    std::env::var(name).ok()?.parse().ok()
}

/// Variables by which other launchers give themselves away, the least value that implies several
/// processes, and what to do instead.
const FOREIGN: [(&str, u32, &str); 5] = [
    ("OMPI_COMM_WORLD_SIZE", 2, "Open MPI's launcher; use Tramline's mpiexec"),
    ("SLURM_STEP_NUM_TASKS", 2, "srun without PMI-1; use `srun --mpi=pmi2` or Tramline's mpiexec"),
    ("PMI_SIZE", 2, "a launcher that does not offer PMI_FD; use Tramline's mpiexec"),
    ("PMI_ID", 1, "a launcher that does not offer PMI_FD; use Tramline's mpiexec"),
    ("PMIX_RANK", 1, "a PMIx launcher; use Tramline's mpiexec"),
];

fn proc_field(path: String, label: &str, radix: u32) -> Option<u32> {
    let bytes = fs::read(path).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    u32::from_str_radix(text.lines().find_map(|line| line.strip_prefix(label))?.trim(), radix).ok()
}

/// Whether an ancestor joined the job on this descriptor. Joining marks it to be closed on exec, which a
/// mere wrapper has no reason to do.
fn descends_from_rank(fd: &str) -> bool {
    let variable = format!("PMI_FD={fd}");
    let was_given = |pid: &u32| {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|entry| entry == variable.as_bytes())
    };
    let has_joined = |pid| {
        let flags = proc_field(format!("/proc/{pid}/fdinfo/{fd}"), "flags:", 8);
        flags.is_some_and(|flags| flags & libc::O_CLOEXEC as u32 != 0)
    };
    let parent = |pid: &u32| proc_field(format!("/proc/{pid}/status"), "PPid:", 10);
    std::iter::successors(Some(std::os::unix::process::parent_id()), parent).filter(was_given).any(has_joined)
}

/// Refuses to let each process of a larger job become a job of its own.
pub fn check_alone() -> Result<(), Error> {
    let Ok(fd) = env::var("PMI_FD") else {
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
