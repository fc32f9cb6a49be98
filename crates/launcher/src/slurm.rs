//! Starting an agent as a step of a Slurm job.

use std::ffi::OsString;

/// The words that run the command `agent` on a node of the allocation.
pub fn srun(node: &str, agent: &[OsString]) -> Vec<OsString> {
    let srun = "srun --nodes=1 --ntasks=1 --ntasks-per-node=1 --overlap --whole --cpu-bind=none \
        --mpi=none --export=ALL --quiet --nodelist";
    srun.split(' ').chain([node]).map(OsString::from).chain(agent.iter().cloned()).collect()
}
