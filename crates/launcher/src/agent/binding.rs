//! Which processors each rank gets.

use std::collections::BTreeSet;

use rustix::thread::{CpuSet, sched_getaffinity};

/// The processors that share something with `cpu`, by a list in sysfs such as `0-3,8`.
fn siblings(cpu: usize, file: &str) -> Option<Vec<usize>> {
    let list = std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu{cpu}/topology/{file}")).ok()?;
    let mut all = Vec::new();
    for range in list.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        all.extend(first.parse::<usize>().ok()?..=last.parse().ok()?);
    }
    Some(all)
}

fn grouped(mut left: BTreeSet<usize>, file: &str) -> Vec<Vec<usize>> {
    let mut groups = Vec::new();
    while let Some(first) = left.pop_first() {
        let others = siblings(first, file).into_iter().flatten().filter(|cpu| left.remove(cpu));
        groups.push([first].into_iter().chain(others).collect());
    }
    groups
}

/// Cuts `items` into `count` runs whose lengths differ by one at most.
fn runs<T>(items: &[T], count: usize) -> impl Iterator<Item = &[T]> {
    (0..count).map(move |run| &items[run * items.len() / count..(run + 1) * items.len() / count])
}

/// Whole cores while there are enough, and hardware threads after that.
fn divide(cores: &[Vec<usize>], ranks: usize) -> Vec<Vec<usize>> {
    if ranks <= cores.len() {
        return runs(cores, ranks).map(<[_]>::concat).collect();
    }
    let mut ranks_on = vec![0; cores.len()];
    let threads = (0..CpuSet::MAX_CPU)
        .flat_map(|depth| (0..cores.len()).filter(move |&core| depth < cores[core].len()));
    threads.take(ranks).for_each(|core| ranks_on[core] += 1);
    cores.iter().zip(ranks_on).flat_map(|(core, ranks_on)| runs(core, ranks_on).map(<[_]>::to_vec)).collect()
}

/// A share of this thread's processors for each rank; none for a lone rank, or if there are too few.
pub fn cpu_sets(ranks: usize) -> Vec<CpuSet> {
    let mask = sched_getaffinity(None).unwrap_or_default();
    if ranks == 1 || ranks > mask.count() as usize {
        return Vec::new();
    }
    let packages =
        grouped((0..CpuSet::MAX_CPU).filter(|&cpu| mask.is_set(cpu)).collect(), "core_siblings_list");
    let cores =
        packages.into_iter().flat_map(|cpus| grouped(cpus.into_iter().collect(), "thread_siblings_list"));
    let to_set = |cpus: Vec<usize>| {
        let mut set = CpuSet::new();
        cpus.into_iter().for_each(|cpu| set.set(cpu));
        set
    };
    divide(&cores.collect::<Vec<_>>(), ranks).into_iter().map(to_set).collect()
}

#[test]
fn a_core_is_split_only_when_there_are_too_few() {
    let cores = [vec![0, 4], vec![1, 5], vec![2, 6], vec![3]];
    assert_eq!(divide(&cores, 2), [&[0, 4, 1, 5][..], &[2, 6, 3]]);
    assert_eq!(divide(&cores, 3), [&[0, 4][..], &[1, 5], &[2, 6, 3]]);
    assert_eq!(divide(&cores, 4), cores);
    assert_eq!(divide(&cores, 5), [&[0][..], &[4], &[1, 5], &[2, 6], &[3]]);
    assert_eq!(divide(&cores, 7), [[0], [4], [1], [5], [2], [6], [3]]);
}
