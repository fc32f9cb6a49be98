//! The hosts that a batch scheduler has given a job.

use super::text::{parse_lines, read};
use super::{Host, count, parse_file, parse_slurm, with_slots};

/// A batch scheduler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheduler {
    Slurm,
    /// PBS and Torque, and Cobalt, LoadLeveler and OAR, which write the same kind of file.
    Pbs,
    Lsf,
    GridEngine,
}

/// Reads the hosts from a variable's value.
type Reader = fn(&str) -> Result<Vec<Host>, String>;

/// The variables that hold an allocation, but for Slurm's. The first that is set counts.
const VARIABLES: [(Scheduler, &str, Reader); 9] = [
    (Scheduler::Pbs, "PBS_NODEFILE", node_file),
    (Scheduler::Lsf, "LSB_DJOB_RANKFILE", node_file),
    (Scheduler::Lsf, "LSB_MCPU_HOSTS", hosts_and_slots),
    (Scheduler::Lsf, "LSB_DJOB_HOSTFILE", node_file),
    (Scheduler::Lsf, "LSB_HOSTS", host_for_each_slot),
    (Scheduler::GridEngine, "PE_HOSTFILE", grid_engine_file),
    (Scheduler::Pbs, "COBALT_NODEFILE", node_file),
    (Scheduler::Pbs, "LOADL_HOSTFILE", node_file),
    (Scheduler::Pbs, "OAR_NODEFILE", node_file),
];

/// A file with a line for each slot.
fn node_file(path: &str) -> Result<Vec<Host>, String> {
    read(path).and_then(|text| parse_file(&text)).map_err(|why| format!("{path}: {why}"))
}

/// `a a b`.
fn host_for_each_slot(text: &str) -> Result<Vec<Host>, String> {
    with_slots(text.split_whitespace().map(|name| Host::new(name, 1)).collect::<Result<_, _>>()?)
}

/// `a 2 b 1`.
fn hosts_and_slots(text: &str) -> Result<Vec<Host>, String> {
    let words: Vec<_> = text.split_whitespace().collect();
    let host = |pair: &[&str]| match pair {
        [name, slots] => Host::new(name, count(slots)?),
        _ => Err(format!("{:?} has no number of slots", pair[0])),
    };
    with_slots(words.chunks(2).map(host).collect::<Result<_, _>>()?)
}

/// A file of lines such as `a 2 all.q@a UNDEFINED`.
fn grid_engine_file(path: &str) -> Result<Vec<Host>, String> {
    let host = |line: &str| {
        let mut words = line.split_whitespace();
        Host::new(words.next().unwrap_or_default(), count(words.next().unwrap_or_default())?)
    };
    let hosts = read(path).and_then(|text| parse_lines(&text, "`host slots queue`", host));
    hosts.and_then(with_slots).map_err(|why| format!("{path}: {why}"))
}

impl Scheduler {
    /// The scheduler whose allocation a process with these variables is in.
    pub fn find(lookup: impl Fn(&str) -> Option<String>) -> Option<Scheduler> {
        if ["SLURM_JOB_ID", "SLURM_JOB_NODELIST", "SLURM_TASKS_PER_NODE"]
            .iter()
            .all(|name| lookup(name).is_some())
        {
            return Some(Scheduler::Slurm);
        }
        VARIABLES.iter().find(|(_, name, _)| lookup(name).is_some()).map(|(scheduler, ..)| *scheduler)
    }

    /// The hosts of that allocation.
    pub fn hosts(self, lookup: impl Fn(&str) -> Option<String>) -> Result<Vec<Host>, String> {
        let mut own = VARIABLES.iter().filter(|(scheduler, ..)| *scheduler == self);
        let found = own.find_map(|(_, name, read)| Some((*name, read(&lookup(name)?))));
        let (name, hosts) = found.unwrap_or_else(|| {
            let get = |name| lookup(name).unwrap_or_default();
            let nodes = get("SLURM_JOB_NODELIST");
            // Within a step, such as a shell from `srun --pty`, the tasks are those of the step's nodes alone.
            let by_processors = |why| parse_slurm(&nodes, &lookup("SLURM_JOB_CPUS_PER_NODE").ok_or(why)?);
            ("SLURM_JOB_NODELIST", parse_slurm(&nodes, &get("SLURM_TASKS_PER_NODE")).or_else(by_processors))
        });
        hosts.map_err(|why| {
            format!("cannot read the allocation in {name}: {why}; or name the hosts with -hosts")
        })
    }
}
