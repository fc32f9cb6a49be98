//! Whether each rank has a processor to spin on.

use std::collections::HashSet;
use std::fs::read_to_string;
use std::io;
use std::path::Path;

use crate::Waiting;
use rustix::thread::{CpuSet, sched_getaffinity};
use serde::{Deserialize, Serialize};
use tramline_settings::info;

/// Where a rank may run.
#[derive(Serialize, Deserialize)]
pub struct Processors {
    /// Tells kernels apart, so containers and network namespaces on one machine count together.
    boot: String,
    /// The first and the last of each run of allowed processors.
    runs: Vec<(usize, usize)>,
}

impl Processors {
    pub fn of_this_thread() -> Processors {
        let set = sched_getaffinity(None).unwrap_or_default();
        let allowed: Vec<usize> = (0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)).collect();
        let runs = allowed.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run[run.len() - 1])).collect();
        Processors { boot: tramline_transport::boot_id().unwrap_or_default(), runs }
    }

    pub fn is_beside(&self, other: &Processors) -> bool {
        self.boot == other.boot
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
pub fn judge<'a>(ranks: impl Iterator<Item = &'a Processors>) -> (bool, Waiting) {
    let ranks: Vec<_> = ranks.collect();
    let runs: HashSet<_> = ranks.iter().flat_map(|rank| &rank.runs).collect();
    let mut processors = HashSet::new();
    // Not `flat_map`, whose optimised code Valgrind takes for a use of uninitialised memory.
    runs.into_iter().for_each(|&(first, last)| processors.extend(first..=last));
    let crowded = ranks.len() > processors.len();
    let waiting = match quota() {
        Some(quota) if quota < ranks.len().min(processors.len()) as f64 => {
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
            let ranks: Vec<_> =
                runs.iter().map(|&run| Processors { boot: String::new(), runs: vec![run] }).collect();
            judge(ranks.iter()).0
        };
        assert!(!crowded(&[(0, 0), (1, 1)]));
        assert!(!crowded(&[(0, 2), (0, 2), (0, 2)]));
        assert!(crowded(&[(3, 3), (3, 3)]));
        assert!(crowded(&[(0, 1), (0, 1), (1, 1)]));
    }
}
