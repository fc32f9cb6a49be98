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
    let srun =
        "srun --nodes=1 --ntasks=1 --ntasks-per-node=1 --overlap --whole --cpu-bind=none --mpi=none --quiet";
    // Ranks count their threads by this variable, so they get it though `srun` does not.
    let export = match std::env::var("SLURM_CPUS_PER_TASK").map(|count| count.parse::<u32>()) {
        Ok(Ok(count)) => format!("--export=ALL,SLURM_CPUS_PER_TASK={count}"),
        _ => "--export=ALL".into(),
    };
    let words = srun.split(' ').chain([&export, "--nodelist", node]);
    words.map(OsString::from).chain(agent.iter().cloned()).collect()
}

/// Gives the command that [`srun`] describes its environment.
pub fn set_environment(srun: &mut Command) {
    for name in TASK_OPTIONS.split_whitespace() {
        srun.env_remove(name);
    }
    // From Slurm 23.11 on, this gives a step all of the job's resources without using them up.
    srun.env("SLURM_EXTERNAL_LAUNCHER", "1");
}
