//! Starting an agent as a step of a Slurm job.

use std::ffi::OsString;
use std::process::Command;

/// The variables from which `srun` takes options that are meant for the user's tasks. An agent is one task that
/// needs all that the job has on its node, and streams that pass bytes unchanged.
const TASK_OPTIONS: &str = "
    SLURM_CPUS_PER_TASK SRUN_CPUS_PER_TASK SLURM_TRES_PER_TASK SLURM_EXACT SLURM_EXCLUSIVE SLURM_MEM_BIND
    SLURM_NTASKS_PER_CORE SLURM_NTASKS_PER_SOCKET SLURM_NTASKS_PER_GPU SLURM_NTASKS_PER_TRES
    SLURM_GPUS SLURM_GPUS_PER_TASK SLURM_CPUS_PER_GPU SLURM_GPU_BIND SLURM_TRES_BIND
    SLURM_DISTRIBUTION SLURM_HOSTFILE SLURM_LABELIO SLURM_UNBUFFEREDIO
    SLURM_STDINMODE SLURM_STDOUTMODE SLURM_STDERRMODE SRUN_INPUT SRUN_OUTPUT SRUN_ERROR";

/// The words that run the command `agent` on a node of the allocation.
pub fn srun(node: &str, agent: &[OsString]) -> Vec<OsString> {
    let srun = "srun --nodes=1 --ntasks=1 --ntasks-per-node=1 --overlap --whole --cpu-bind=none \
        --mpi=none --export=ALL --quiet --nodelist";
    srun.split(' ').chain([node]).map(OsString::from).chain(agent.iter().cloned()).collect()
}

/// The GPUs on each node, for a job that has asked for them as a total or by task, if they can be equal.
///
/// Before Slurm 23.11 a step of one task would ask for the whole total, or get one task's. If the nodes do differ,
/// one has fewer than this and its step is refused, so no GPU is left out in silence.
fn gpus_per_node() -> Option<u32> {
    // A value may have a type in front, as in `a100:4`.
    let number = |name| std::env::var(name).ok()?.rsplit(':').next()?.parse::<u32>().ok();
    let by_task = || number("SLURM_NTASKS")?.checked_mul(number("SLURM_GPUS_PER_TASK")?);
    let by_sharing = || number("SLURM_NTASKS")?.checked_div(number("SLURM_NTASKS_PER_GPU")?);
    let (total, nodes) =
        (number("SLURM_GPUS").or_else(by_task).or_else(by_sharing)?, number("SLURM_JOB_NUM_NODES")?);
    total.checked_div(nodes).filter(|&each| each > 0 && each * nodes == total)
}

/// Gives the command that [`srun`] describes its environment.
pub fn set_environment(srun: &mut Command) {
    for name in TASK_OPTIONS.split_whitespace() {
        srun.env_remove(name);
    }
    if let (None, Some(gpus)) = (std::env::var_os("SLURM_GPUS_PER_NODE"), gpus_per_node()) {
        srun.env("SLURM_GPUS_PER_NODE", gpus.to_string());
    }
    // From Slurm 23.11 on, this gives a step all of the job's resources without using them up.
    srun.env("SLURM_EXTERNAL_LAUNCHER", "1");
}
