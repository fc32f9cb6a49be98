//! What the kernel says of this host's hardware.

use std::fs::{read_dir, read_to_string};
use std::path::Path;

use crate::{Level, Owners, Ranges};

const SYSTEM: &str = "/sys/devices/system";
/// The most processors that a kernel can be built for.
const MAX_LISTED: usize = 1 << 13;

fn read_list(path: impl AsRef<Path>) -> Option<Ranges> {
    Ranges::parse(read_to_string(path).ok()?.trim(), MAX_LISTED).ok()
}

/// The processors that share a processor's data cache of this depth.
fn cache(folder: &str, depth: &str) -> Option<Ranges> {
    let read = |index, name| read_to_string(format!("{folder}/cache/index{index}/{name}")).ok();
    let mut caches = (0..).map_while(|index: u32| Some((index, read(index, "level")?)));
    let is_for_code = |index| read(index, "type").is_some_and(|kind| kind.trim() == "Instruction");
    let (index, _) = caches.find(|(index, level)| level.trim() == depth && !is_for_code(*index))?;
    read_list(format!("{folder}/cache/index{index}/shared_cpu_list"))
}

/// The processors that share an object with `cpu`.
fn siblings(level: Level, cpu: usize) -> Option<Ranges> {
    let folder = format!("{SYSTEM}/cpu/cpu{cpu}");
    match level {
        Level::Socket => read_list(format!("{folder}/topology/core_siblings_list")),
        Level::Numa => {
            let nodes = read_dir(format!("{SYSTEM}/node")).ok()?.flatten();
            let nodes = nodes.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"node"));
            nodes.filter_map(|node| read_list(node.path().join("cpulist"))).find(|list| list.contains(cpu))
        }
        Level::L3 => cache(&folder, "3"),
        Level::L2 => cache(&folder, "2"),
        Level::L1 => cache(&folder, "1"),
        Level::Core => read_list(format!("{folder}/topology/thread_siblings_list")),
        Level::Host | Level::Thread => None,
    }
}

pub fn owners(level: Level, processors: &[usize]) -> Owners {
    let mut owners = Owners::new();
    for &cpu in processors {
        if !owners.contains_key(&cpu)
            && let Some(list) = siblings(level, cpu)
            && let Some(lowest) = list.iter().min()
        {
            owners.extend(list.iter().map(|sibling| (sibling, lowest)));
        }
    }
    owners
}
