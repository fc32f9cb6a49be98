//! The sockets, NUMA nodes, caches and cores of a host, for the launcher's binding and for MPI's questions
//! about hardware.
//!
//! The words are hwloc's. A *processor* is a hardware thread, called by the kernel's number for it. An *object* is
//! one socket, cache or the like. In *logical order*, the processors of each object are next to each other.

mod ranges;
mod sysfs;

use std::cell::OnceCell;
use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

use rustix::thread::{CpuSet, sched_getaffinity};
use serde::{Deserialize, Serialize};

pub use ranges::Ranges;

/// Processors are numbered below this.
pub const MAX_PROCESSORS: usize = CpuSet::MAX_CPU;

/// A kind of object. The larger kinds come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Level {
    Host,
    Socket,
    Numa,
    L3,
    L2,
    L1,
    Core,
    Thread,
}

impl Level {
    pub const ALL: [Level; 8] = {
        use Level::*;
        [Host, Socket, Numa, L3, L2, L1, Core, Thread]
    };

    /// What hwloc calls it.
    pub fn hwloc_name(self) -> &'static str {
        ["Machine", "Package", "NUMANode", "L3Cache", "L2Cache", "L1Cache", "Core", "PU"][self as usize]
    }

    /// The level that hwloc, Open MPI, MPICH or Intel MPI calls by this name, in any case.
    pub fn named(name: &str) -> Option<Level> {
        Some(match name.to_ascii_lowercase().as_str() {
            "machine" | "node" | "host" | "board" => Level::Host,
            "package" | "socket" | "sockets" | "sock" => Level::Socket,
            "numa" | "numanode" => Level::Numa,
            "l3" | "l3cache" | "l3dcache" | "l3ucache" | "cache3" | "cache" => Level::L3,
            "l2" | "l2cache" | "l2dcache" | "l2ucache" | "cache2" => Level::L2,
            "l1" | "l1cache" | "l1dcache" | "l1ucache" | "l1icache" | "cache1" => Level::L1,
            "core" | "cores" => Level::Core,
            "hwthread" | "hwthreads" | "hwt" | "thread" | "pu" => Level::Thread,
            _ => return None,
        })
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let names =
            ["host", "socket", "NUMA node", "L3 cache", "L2 cache", "L1 cache", "core", "hardware thread"];
        f.write_str(names[*self as usize])
    }
}

/// For each processor that lies in an object of some level, the lowest processor of that object.
type Owners = HashMap<usize, usize>;

/// What is known of a host. Each level is read from the kernel at first use, since that takes a file for each object.
#[derive(Debug)]
struct Hardware {
    processors: Vec<usize>,
    owners: [OnceCell<Owners>; Level::ALL.len()],
}

/// Some of a host's processors, and the objects that they lie in.
#[derive(Clone, Debug)]
pub struct Topology {
    hardware: Rc<Hardware>,
    members: Vec<usize>,
    /// The members in logical order.
    sorted: OnceCell<Vec<usize>>,
}

impl From<Hardware> for Topology {
    fn from(hardware: Hardware) -> Topology {
        Topology { members: hardware.processors.clone(), hardware: hardware.into(), sorted: OnceCell::new() }
    }
}

impl Topology {
    /// The processors that the calling thread may run on: none, on a host with over [`MAX_PROCESSORS`].
    pub fn allowed() -> Topology {
        let mask = sched_getaffinity(None).unwrap_or_default();
        let processors = (0..MAX_PROCESSORS).filter(|&cpu| mask.is_set(cpu)).collect();
        Hardware { processors, owners: Default::default() }.into()
    }

    /// The machine on which `lscpu --parse` printed this.
    pub fn from_lscpu(text: &str) -> Result<Topology, String> {
        let (mut columns, mut processors) = (Vec::new(), Vec::new());
        let mut owners: [Owners; Level::ALL.len()] = Default::default();
        let mut lowest = HashMap::new();
        for (line, number) in text.replace("\r\n", "\n").split(['\n', '\r']).zip(1..) {
            let line = line.replace(['\u{feff}', '"'], "").trim_matches(' ').to_ascii_lowercase();
            let fields: Vec<_> =
                line.split([',', ';', '\t']).map(|field| field.trim_matches(['#', ' '])).collect();
            if fields.contains(&"cpu") {
                let level = |&name: &&str| match name {
                    "cpu" => Some(Level::Thread),
                    "node" => Some(Level::Numa),
                    "l1d" => Some(Level::L1),
                    other => Level::named(other),
                };
                columns = fields.iter().map(level).collect();
                continue;
            }
            if fields.concat().trim().is_empty() || (line.starts_with('#') && fields.len() != columns.len()) {
                continue;
            }
            let ids = || columns.iter().zip(&fields).filter_map(|(level, id)| Some(((*level)?, *id)));
            let cpu = ids().find(|(level, _)| *level == Level::Thread).and_then(|(_, id)| id.parse().ok());
            let cpu = cpu.filter(|cpu| *cpu < MAX_PROCESSORS && !processors.contains(cpu));
            let cpu =
                cpu.ok_or(format!("line {number} names no new processor; write it with `lscpu --parse`"))?;
            processors.push(cpu);
            for (level, id) in ids().filter(|(_, id)| !id.is_empty()) {
                let owner = *lowest.entry((level as usize, id.to_owned())).or_insert(cpu);
                owners[level as usize].insert(cpu, owner);
            }
        }
        if processors.is_empty() {
            return Err("it lists no processor; write it with `lscpu --parse`".into());
        }
        Ok(Hardware { processors, owners: owners.map(OnceCell::from) }.into())
    }

    fn owners(&self, level: Level) -> &Owners {
        self.hardware.owners[level as usize].get_or_init(|| sysfs::owners(level, &self.hardware.processors))
    }

    /// How many processors it has.
    pub fn count(&self) -> usize {
        self.members.len()
    }

    /// In logical order.
    pub fn processors(&self) -> &[usize] {
        self.sorted.get_or_init(|| {
            let levels = [Level::Socket, Level::Numa, Level::L3, Level::Core, Level::Thread];
            let mut sorted = self.members.clone();
            sorted.sort_by_cached_key(|&cpu| levels.map(|level| self.owner(level, cpu)));
            sorted
        })
    }

    /// Whether the host has objects of this level. Only caches can be missing.
    pub fn has(&self, level: Level) -> bool {
        !(Level::L3..=Level::L1).contains(&level) || !self.owners(level).is_empty()
    }

    /// Names the object that a processor lies in by its lowest processor, which is the same in every process.
    pub fn owner(&self, level: Level, cpu: usize) -> usize {
        match level {
            Level::Host => 0,
            Level::Thread => cpu,
            Level::Core => self.owners(level).get(&cpu).copied().unwrap_or(cpu),
            _ => self.owners(level).get(&cpu).copied().unwrap_or(0),
        }
    }

    /// The processors of each object of a level, all in logical order.
    pub fn objects(&self, level: Level) -> Vec<Vec<usize>> {
        let (mut objects, mut indices) = (Vec::new(), HashMap::new());
        for &cpu in self.processors() {
            let index = *indices.entry(self.owner(level, cpu)).or_insert_with(|| {
                objects.push(Vec::new());
                objects.len() - 1
            });
            objects[index].push(cpu);
        }
        objects
    }

    /// The [`owner`](Self::owner) of the object that holds all the processors, if one does.
    pub fn enclosing(&self, level: Level) -> Option<usize> {
        let owner = self.owner(level, *self.members.first()?);
        (self.has(level) && self.members.iter().all(|&cpu| self.owner(level, cpu) == owner)).then_some(owner)
    }

    /// The same host with fewer processors.
    pub fn filtered(&self, keeps: impl Fn(usize) -> bool) -> Topology {
        let members = self.members.iter().copied().filter(|&cpu| keeps(cpu)).collect();
        Topology { hardware: self.hardware.clone(), members, sorted: OnceCell::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernel_and_lscpu_agree_on_this_host() {
        let printed = std::process::Command::new("lscpu").arg("--parse").output().unwrap().stdout;
        let allowed = Topology::allowed();
        let recorded = Topology::from_lscpu(&String::from_utf8(printed).unwrap()).unwrap();
        let recorded = recorded.filtered(|cpu| allowed.processors().contains(&cpu));
        for level in Level::ALL {
            assert_eq!(allowed.objects(level), recorded.objects(level), "{level}");
            assert_eq!(allowed.has(level), recorded.has(level), "{level}");
        }
    }

    #[test]
    fn logical_order_keeps_each_object_together() {
        let text = "# CPU,Core,Socket\n0,0,0\n1,1,1\n2,2,0\n3,3,1\n4,0,0\n5,1,1\n6,2,0\n7,3,1\n";
        let machine = Topology::from_lscpu(text).unwrap();
        assert_eq!(machine.objects(Level::Socket), [[0, 4, 2, 6], [1, 5, 3, 7]]);
        assert_eq!(machine.objects(Level::Core), [[0, 4], [2, 6], [1, 5], [3, 7]]);
        let part = machine.filtered(|cpu| cpu == 5 || cpu == 7);
        let enclosing = [Level::Socket, Level::L3, Level::Core].map(|level| part.enclosing(level));
        assert_eq!(enclosing, [Some(1), None, None]);
    }
}
