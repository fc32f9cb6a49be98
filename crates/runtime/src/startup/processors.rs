//! Whether each rank has a processor to spin on.

use std::fs::read_to_string;
use std::io;
use std::path::Path;

use crate::Waiting;
use rustix::thread::{CpuSet, sched_getaffinity};
use serde::{Deserialize, Serialize};
use tramline_settings::info;

/// Some ranks that run on one kernel, and the processors that they may use.
#[derive(Clone, Serialize, Deserialize)]
pub struct Machine {
    /// Tells kernels apart, so containers and network namespaces on one machine count together.
    boot: String,
    pub ranks: u32,
    /// A bit for each processor that any of the ranks may use.
    processors: Vec<u64>,
}

impl Machine {
    pub fn of_this_thread() -> Machine {
        let set = sched_getaffinity(None).unwrap_or_default();
        let boot = tramline_transport::boot_id().unwrap_or_default();
        Machine::new(boot, (0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)))
    }

    fn new(boot: String, allowed: impl Iterator<Item = usize>) -> Machine {
        let mut processors = Vec::new();
        for cpu in allowed {
            processors.resize(processors.len().max(cpu / 64 + 1), 0);
            processors[cpu / 64] |= 1 << (cpu % 64);
        }
        Machine { boot, ranks: 1, processors }
    }

    pub fn is(&self, other: &Machine) -> bool {
        self.boot == other.boot
    }

    /// Adds the other's ranks, if it is the same machine.
    pub fn merge(&mut self, other: &Machine) {
        if self.is(other) {
            self.ranks += other.ranks;
            self.processors.resize(self.processors.len().max(other.processors.len()), 0);
            self.processors.iter_mut().zip(&other.processors).for_each(|(ours, theirs)| *ours |= theirs);
        }
    }
}

/// The processors' worth of time in a `cpu.max` file, or in the two older files joined by a space.
fn parse_quota(text: &str) -> Option<f64> {
    let mut numbers = text.split_whitespace().map(|word| word.parse::<u64>().ok());
    Some(numbers.next()?? as f64 / numbers.next()?? as f64)
}

/// The tightest limit of the control groups that `groups` lists, and of those above them, under `root`.
fn quota_in(root: &Path, groups: &str) -> Option<f64> {
    let limit = |group: &Path| {
        let read = |name| read_to_string(group.join(name));
        let older = || Ok::<_, io::Error>(read("cpu.cfs_quota_us")? + " " + &read("cpu.cfs_period_us")?);
        parse_quota(&read("cpu.max").or_else(|_| older()).ok()?)
    };
    let tightest = |line: &str| {
        let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
        let is_older = controllers.split(',').any(|controller| controller == "cpu");
        let own = root.join(if is_older { "cpu" } else { controllers.is_empty().then_some("")? }).join(path);
        own.ancestors().take_while(|group| group.starts_with(root)).filter_map(limit).min_by(f64::total_cmp)
    };
    groups.lines().filter_map(tightest).min_by(f64::total_cmp)
}

fn quota() -> Option<f64> {
    quota_in(Path::new("/sys/fs/cgroup"), &read_to_string("/proc/self/cgroup").ok()?)
}

/// Whether the ranks of this machine outnumber its processors, on which all of them agree, and how this
/// rank should wait.
pub fn judge(machine: &Machine) -> (bool, Waiting) {
    let processors: u32 = machine.processors.iter().map(|word| word.count_ones()).sum();
    let crowded = machine.ranks > processors;
    let waiting = match quota() {
        Some(quota) if quota < machine.ranks.min(processors).into() => {
            info!("waits do not spin, under a quota of {quota} processors");
            Waiting::Sleep
        }
        _ if crowded => Waiting::Yield,
        _ => Waiting::Spin,
    };
    (crowded, waiting)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotas_read_as_processors() {
        assert_eq!(parse_quota("50000 100000\n"), Some(0.5));
        assert_eq!(parse_quota("max 100000\n"), None);
        assert_eq!(parse_quota("-1\n 100000\n"), None);
    }

    #[test]
    fn the_tightest_quota_is_found_in_both_versions_of_cgroups() {
        let root = std::env::temp_dir().join(format!("tramline-cgroups-{}", std::process::id()));
        for (file, text) in [
            ("job/cpu.max", "150000 100000\n"),
            ("job/step/cpu.max", "max 100000\n"),
            ("cpu/cpu.cfs_quota_us", "400000\n"),
            ("cpu/cpu.cfs_period_us", "100000\n"),
            ("cpu/job/cpu.cfs_quota_us", "50000\n"),
            ("cpu/job/cpu.cfs_period_us", "100000\n"),
        ] {
            std::fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            std::fs::write(root.join(file), text).unwrap();
        }
        // In the third, a container has its own group mounted as the root.
        let lists =
            ["0::/job/step\n", "3:cpu,cpuacct:/job\n0::/\n", "1:cpu:/docker/a\n", "2:cpuset:/job\n0::/\n"];
        let found = lists.map(|groups| quota_in(&root, groups));
        std::fs::remove_dir_all(&root).unwrap();
        assert_eq!(found, [Some(1.5), Some(0.5), Some(4.0), None]);
    }

    #[test]
    fn ranks_are_crowded_when_they_outnumber_their_processors() {
        let crowded = |runs: &[(usize, usize)]| {
            let mut ranks = runs.iter().map(|&(first, last)| Machine::new(String::new(), first..=last));
            let mut machine = ranks.next().unwrap();
            ranks.for_each(|rank| machine.merge(&rank));
            machine.merge(&Machine::new("another".into(), 0..100));
            judge(&machine).0
        };
        assert!(!crowded(&[(0, 0), (1, 1)]));
        assert!(!crowded(&[(0, 2), (0, 2), (0, 2)]));
        assert!(crowded(&[(3, 3), (3, 3)]));
        assert!(crowded(&[(0, 1), (0, 1), (1, 1)]));
    }
}
