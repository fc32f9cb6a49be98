//! Whether each rank has a processor to spin on.

use std::collections::HashSet;
use std::fs::read_to_string;
use std::path::Path;

use rustix::thread::{CpuSet, sched_getaffinity};
use serde::{Deserialize, Serialize};
use tramline_runtime::Waiting;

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
        Processors { boot: read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default(), runs }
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

/// The tightest limit of this process's control groups.
fn quota() -> Option<f64> {
    let root = Path::new("/sys/fs/cgroup");
    let groups = read_to_string("/proc/self/cgroup").ok()?;
    let own = root.join(groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or(""));
    let unified = own
        .ancestors()
        .take_while(|group| group.starts_with(root))
        .map(|group| read_to_string(group.join("cpu.max")));
    let old = |name| read_to_string(root.join("cpu").join(name));
    let older = old("cpu.cfs_quota_us").and_then(|quota| Ok(quota + " " + &old("cpu.cfs_period_us")?));
    unified.chain([older]).filter_map(|text| parse_quota(&text.ok()?)).min_by(f64::total_cmp)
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
        Some(quota) if quota < ranks.len().min(processors.len()) as f64 => Waiting::Sleep,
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
