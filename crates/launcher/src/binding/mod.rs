//! Which of a host's processors each of its ranks gets.

mod claims;
mod divide;
pub mod intel;
mod policy;
mod processors;

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use tramline_topology::{Level, Ranges, Topology};

pub(crate) use claims::Claims;
pub use policy::{Group, Numbering, Policy, Width};
pub use processors::Processors;

/// The way in which ranks are given processors.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Method {
    /// The ranks share out all the processors, unless there is only one rank or there are too few processors.
    #[default]
    Shared,
    Unbound,
    Policy(Policy),
    /// Each of the host's ranks gets the next of these, round and round.
    Listed(Vec<Processors>),
}

/// The order in which a host's ranks take the places that were found for them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// That in which they were found.
    #[default]
    Mapped,
    /// The logical order of their processors.
    Filled,
    /// One in each object of this level in turn.
    Cyclic(Level),
}

/// How a host's ranks are bound.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binding {
    pub method: Method,
    pub order: Order,
    /// The only processors to use.
    pub within: Option<Processors>,
    /// Processors not to use.
    pub excluded: Ranges,
}

/// The NUMA nodes that the ranks' memory comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MemoryPolicy {
    Bind(Ranges),
    Interleave(Ranges),
}

/// One rank's processors.
#[derive(Clone, Debug, Default)]
pub(crate) struct Share {
    /// Where it may run. None at all means that it is not bound.
    pub processors: Vec<usize>,
    /// The part of those that it is expected to keep busy, and that later jobs avoid.
    pub busy: Vec<usize>,
}

/// Parts of a host on which to try a job, the best first: its least loaded cores, and then one more each time.
fn pools(host: &Topology, load: &dyn Fn(usize) -> usize) -> impl Iterator<Item = Topology> {
    let with_load = |core: Vec<usize>| (load(host.owner(Level::Core, core[0])), core);
    let mut cores: Vec<_> = host.objects(Level::Core).into_iter().map(with_load).collect();
    cores.sort_by_key(|(load, _)| *load);
    let least_loaded = cores.partition_point(|(load, _)| *load == cores[0].0);
    (least_loaded..=cores.len()).map(move |count| {
        let chosen: BTreeSet<_> = cores[..count].iter().flat_map(|(_, core)| core).collect();
        host.filtered(|cpu| chosen.contains(&cpu))
    })
}

impl Order {
    fn apply(self, host: &Topology, shares: &mut [Share]) {
        let position =
            |share: &Share| host.processors().iter().position(|cpu| share.busy.first() == Some(cpu));
        if self != Order::Mapped {
            shares.sort_by_cached_key(position);
        }
        if let Order::Cyclic(level) = self {
            let mut seen = HashMap::new();
            shares.sort_by_cached_key(|share| {
                let count = seen.entry(share.busy.first().map(|&cpu| host.owner(level, cpu))).or_insert(0);
                *count += 1;
                *count
            });
        }
    }
}

impl Binding {
    /// The part of a host that ranks may use.
    pub fn usable(&self, host: &Topology) -> Result<Topology, String> {
        let within = self.within.as_ref().map(|within| within.resolve(host)).transpose()?;
        let is_within = |cpu| within.as_ref().is_none_or(|within| within.contains(&cpu));
        let usable = host.filtered(|cpu| is_within(cpu) && !self.excluded.contains(cpu));
        if host.count() == 0 && !matches!(self.method, Method::Shared | Method::Unbound) {
            return Err("has too many processors for binding; use --bind-to none".into());
        }
        if usable.count() == 0 && host.count() > 0 {
            return Err(format!("has no processor left without {}; exclude fewer", self.excluded));
        }
        Ok(usable)
    }

    /// A share for each rank, given how many threads each runs. `load` says how many other jobs use a core, which
    /// is named by its lowest processor. An error follows the host's name.
    pub(crate) fn plan(
        &self,
        host: &Topology,
        threads: &[usize],
        load: &dyn Fn(usize) -> usize,
    ) -> Result<Vec<Share>, String> {
        let usable = self.usable(host)?;
        let has_room = threads.iter().sum::<usize>() <= usable.count();
        let mut shares = match &self.method {
            Method::Shared if threads.len() > 1 && has_room => divide::plan(&usable, threads, load),
            Method::Shared | Method::Unbound => {
                let is_limited = usable.count() < host.count();
                let processors = if is_limited { usable.processors().into() } else { Vec::new() };
                vec![Share { processors, busy: Vec::new() }; threads.len()]
            }
            Method::Policy(policy) => policy.plan(&usable, threads, load)?,
            Method::Listed(lists) => {
                let share = |(list, &threads): (&Processors, &usize)| {
                    let processors = list.resolve(host)?;
                    Ok(Share { busy: first_cores(host, &processors, threads), processors })
                };
                lists.iter().cycle().zip(threads).map(share).collect::<Result<_, String>>()?
            }
        };
        // Places of different sizes were found for particular ranks.
        if threads.iter().all(|count| *count == threads[0]) {
            self.order.apply(host, &mut shares);
        }
        Ok(shares)
    }
}

/// Those of some processors that lie in their first `count` cores.
fn first_cores(host: &Topology, processors: &[usize], count: usize) -> Vec<usize> {
    let cores = processors.chunk_by(|&a, &b| host.owner(Level::Core, a) == host.owner(Level::Core, b));
    cores.take(count).flatten().copied().collect()
}

/// A line for each rank that says where it runs. Objects have their logical numbers.
pub(crate) fn report(host: &Topology, name: &str, ranks: &[u32], shares: &[Share]) -> Vec<String> {
    let numbers = [Level::Socket, Level::Numa, Level::Core].map(|level| {
        let objects = host.objects(level).into_iter().enumerate();
        let numbers = objects.flat_map(|(number, object)| object.into_iter().map(move |cpu| (cpu, number)));
        (level, numbers.collect::<HashMap<_, _>>())
    });
    let line = |(rank, Share { processors, .. }): (&u32, &Share)| {
        if processors.is_empty() {
            return format!("rank {rank} on {name} is not bound");
        }
        let objects = numbers.each_ref().map(|(level, numbers)| {
            format!("{level} {}", processors.iter().map(|cpu| numbers[cpu]).collect::<Ranges>())
        });
        let list: Ranges = processors.iter().copied().collect();
        format!("rank {rank} on {name} is bound to processors {list} ({})", objects.join(", "))
    };
    ranks.iter().zip(shares).map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::directives::Directives;

    /// Starts jobs one after another on two sockets of four cores, and gives the processors of each job's ranks.
    fn jobs(jobs: &[(&str, usize)]) -> Vec<String> {
        let rows: String = (0..8).map(|cpu| format!("{cpu},{cpu},{}\n", cpu / 4)).collect();
        let host = Topology::from_lscpu(&format!("# CPU,Core,Socket\n{rows}")).unwrap();
        let mut loads = [0; 8];
        let start = |&(level, ranks): &(&str, usize)| {
            let mut directives = Directives::default();
            level.split_terminator(' ').for_each(|level| directives.bind_to(level).unwrap());
            let shares = directives.binding().plan(&host, &vec![1; ranks], &|core| loads[core]).unwrap();
            shares.iter().flat_map(|share| &share.busy).for_each(|&cpu| loads[cpu] += 1);
            let list = |share: Share| share.processors.into_iter().collect::<Ranges>().to_string();
            shares.into_iter().map(list).collect::<Vec<_>>().join(" ")
        };
        jobs.iter().map(start).collect()
    }

    #[test]
    fn a_job_takes_the_cores_that_others_left() {
        assert_eq!(jobs(&[("core", 3), ("core", 3), ("", 2)]), ["0 1 2", "3 4 5", "6 7"]);
        assert_eq!(jobs(&[("", 2), ("", 2), ("core", 4)]), ["0-3 4-7", "1-3 5-7", "2 3 6 7"]);
        assert_eq!(jobs(&[("core", 4), ("socket", 2)]), ["0 1 2 3", "4-7 4-7"]);
    }

    #[test]
    fn cores_are_shared_only_when_none_is_idle() {
        let all = jobs(&[("core", 6), ("core", 4), ("", 6), ("", 2)]);
        assert_eq!(all, ["0 1 2 3 4 5", "0 1 6 7", "2 3 4 5 6 7", "0-3 4-7"]);
    }
}
