//! Which of the launcher's variables reach other hosts.

use std::env;
use std::ffi::{OsStr, OsString};

/// Variables that belong to a login, a host, or a scheduler's or launcher's process on it. They reach other hosts
/// only by name.
const HOSTS_OWN: &str = "\
    _ HOME USER LOGNAME SHELL SHLVL OLDPWD MAIL HOST HOSTNAME HOSTTYPE MACHTYPE TMPDIR TMP TEMP TEMPDIR \
    DISPLAY WAYLAND_DISPLAY XAUTHORITY SSH_* XDG_RUNTIME_DIR XDG_SESSION_* DBUS_SESSION_BUS_ADDRESS KRB5CCNAME \
    CUDA_VISIBLE_DEVICES NVIDIA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES GPU_DEVICE_ORDINAL \
    ZE_AFFINITY_MASK \
    SLURMD_* SLURM_STEP* SLURM_NODEID SLURM_PROCID SLURM_LOCALID SLURM_GTIDS SLURM_TASK_PID SLURM_CPUS_ON_NODE \
    SLURM_GPUS_ON_NODE SLURM_SHARDS_ON_NODE SLURM_JOB_GPUS SLURM_MEM_PER_NODE SLURM_CPU_BIND* SLURM_MEM_BIND* \
    SLURM_TOPOLOGY_ADDR* SLURM_SRUN_COMM_* SLURM_LAUNCH_NODE_IPADDR SLURM_TMPDIR SLURM_CONF SLINGSHOT_* \
    PBS_NODENUM PBS_VNODENUM PBS_TASKNUM PBS_MOMPORT NCPUS \
    LSB_BIND_* LSB_JOBRES_* LSF_PM_* LS_JOBPID SGE_BINDING SGE_JOB_SPOOL_DIR SGE_HGR_* \
    PMI_* PMIX_* OMPI_COMM_WORLD_* MPI_LOCALRANKID MPI_LOCALNRANKS";

/// Whether a name is `pattern`, in which a last `*` stands for any ending.
pub fn matches(pattern: &OsStr, name: &OsStr) -> bool {
    let start = pattern.as_encoded_bytes().strip_suffix(b"*");
    start.map_or(pattern == name, |start| name.as_encoded_bytes().starts_with(start))
}

/// Whether a name matches one of the patterns, which have spaces between them.
pub fn is_listed(patterns: &str, name: &OsStr) -> bool {
    patterns.split(' ').any(|pattern| matches(pattern.as_ref(), name))
}

/// The launcher's variables that other hosts get.
pub fn forwarded() -> Vec<(OsString, OsString)> {
    env::vars_os().filter(|(name, _)| !is_listed(HOSTS_OWN, name)).collect()
}
