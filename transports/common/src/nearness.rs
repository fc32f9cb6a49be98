//! How far a network adapter is from this rank.

use std::fs;
use std::path::Path;

use rustix::thread::{CpuSet, sched_getaffinity};

/// What Linux gives as a NUMA node's distance from itself.
const LOCAL: u32 = 10;

/// The NUMA distance from the processors that this thread may run on to a device, given as its folder in sysfs
/// (the one that holds `numa_node`). Lower is nearer. All devices are alike for a rank that is not bound.
pub fn nearness(device: &Path) -> u32 {
    let allowed = sched_getaffinity(None).unwrap_or_default();
    distance(Path::new("/sys/devices/system/node"), device, &allowed).unwrap_or(LOCAL)
}

fn distance(nodes: &Path, device: &Path, allowed: &CpuSet) -> Option<u32> {
    let read = |file: &Path| fs::read_to_string(file).ok();
    // A device that belongs to no node says -1.
    let home: usize = read(&device.join("numa_node"))?.trim().parse().ok()?;
    let distances = read(&nodes.join(format!("node{home}/distance")))?;
    let is_ours = |node: usize| {
        let list = read(&nodes.join(format!("node{node}/cpulist"))).unwrap_or_default();
        members(&list).any(|processor| processor < CpuSet::MAX_CPU && allowed.is_set(processor))
    };
    let online = read(&nodes.join("online"))?;
    let ours = members(&online).zip(distances.split_whitespace()).filter(|&(node, _)| is_ours(node));
    ours.filter_map(|(_, distance)| distance.parse().ok()).min()
}

/// The numbers in a list such as `0-3,8`.
fn members(list: &str) -> impl Iterator<Item = usize> {
    let range = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    list.trim().split(',').filter_map(range).flatten()
}

#[test]
fn a_device_is_as_far_as_the_nearest_node_that_the_rank_may_run_on() {
    let folder = tempfile::tempdir().unwrap();
    let write = |file: &str, text: &str| {
        let file = folder.path().join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, format!("{text}\n")).unwrap();
    };
    write("online", "0-1,8");
    for (node, processors, distances) in
        [(0, "0-3", "10 12 32"), (1, "4,5", "12 10 32"), (8, "6-7", "32 32 10")]
    {
        write(&format!("node{node}/cpulist"), processors);
        write(&format!("node{node}/distance"), distances);
    }
    write("near/numa_node", "1");
    write("nowhere/numa_node", "-1");
    let from = |device: &str, processors: &[usize]| {
        let mut allowed = CpuSet::new();
        processors.iter().for_each(|&processor| allowed.set(processor));
        distance(folder.path(), &folder.path().join(device), &allowed)
    };
    assert_eq!([&[5][..], &[0], &[7], &[3, 7]].map(|on| from("near", on).unwrap()), [10, 12, 32, 12]);
    assert_eq!(from("nowhere", &[0]), None);
}
