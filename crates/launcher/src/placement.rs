//! Which host runs which rank.

use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};
use tramline_bootstrap::HostMap;

use crate::binding::{Binding, Method, Processors};
use crate::distribution::{Distribution, Ranking};
use crate::failure::Failure;
use crate::hosts::{Host, ThisHost, merged};
use crate::spec::{Remote, Spec};

/// The most ranks in a job.
pub const MAX_RANKS: u32 = 1 << 18;
const MAX_RANKS_PER_HOST: usize = 4096;

/// A host on which the job has ranks.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct JobHost {
    pub name: String,
    pub is_local: bool,
    pub ranks: usize,
    pub port: Option<u16>,
    /// As [`Host::interface`].
    pub interface: Option<String>,
    /// Takes the place of the job's.
    pub binding: Option<Box<Binding>>,
    /// Whether one of its ranks reads the launcher's standard input.
    pub reads_stdin: bool,
}

/// One rank's place: a host's index in [`Known`], and what a rank file says.
type Slot = (usize, Option<Processors>);

/// Every host that the job's lists name, each with its limit on ranks.
struct Known {
    this_host: ThisHost,
    is_under_slurm: bool,
    hosts: Vec<(JobHost, Option<u32>)>,
    indices: HashMap<(String, Option<u16>), usize>,
    local: Option<usize>,
}

impl Known {
    fn index(&mut self, entry: &Host) -> usize {
        let index = *self.indices.entry(entry.key()).or_insert_with(|| {
            // Slurm must start even this host's agent, to give it the job's processors.
            let is_local =
                self.this_host.is(entry) && (!self.is_under_slurm || ThisHost::is_loopback(&entry.name));
            if let Some(local) = self.local.filter(|_| is_local) {
                return local;
            }
            self.local = self.local.or(is_local.then_some(self.hosts.len()));
            let name = if is_local { &self.this_host.name } else { &entry.name }.clone();
            self.hosts.push((JobHost { name, is_local, port: entry.port, ..JobHost::default() }, None));
            self.hosts.len() - 1
        });
        let (host, limit) = &mut self.hosts[index];
        *limit = entry.max_slots.max(*limit);
        host.interface = host.interface.take().or_else(|| entry.interface.clone());
        host.binding = host.binding.take().or_else(|| entry.binding.clone());
        index
    }

    fn is_full(&self, index: usize) -> bool {
        let (host, limit) = &self.hosts[index];
        limit.is_some_and(|limit| host.ranks >= limit as usize)
    }
}

/// The slots of one list of hosts, round and round.
struct Slots {
    /// Each entry, with its number of slots.
    entries: Vec<(Slot, u32)>,
    /// What is left of this round.
    left: VecDeque<(Slot, u32)>,
    distribution: Distribution,
}

impl Slots {
    fn new(list: &[Host], known: &mut Known, distribution: Distribution) -> Result<Slots, String> {
        let mut list = match list {
            [] => vec![Host::new("localhost", u32::MAX)?],
            _ if distribution.is_cyclic && list[0].processors.is_none() => merged(list),
            _ => list.into(),
        };
        if let Some(Host { name, .. }) = list.iter().find(|host| host.relative().is_some()) {
            return Err(format!("the job has no host {name}; name its hosts with -hosts or -hostfile"));
        }
        list.retain(|host| distribution.admits(host, &known.this_host));
        if list.is_empty() {
            return Err("-nolocal leaves no host; name another with -hosts".into());
        }
        let entry = |host: Host| ((known.index(&host), host.processors), host.slots);
        let entries: Vec<_> = list.into_iter().map(entry).collect();
        Ok(Slots { left: entries.clone().into(), entries, distribution })
    }

    fn next(&mut self, known: &Known) -> Result<Slot, &'static str> {
        loop {
            match self.left.pop_front() {
                Some((slot, _)) if known.is_full(slot.0) => {}
                Some((slot, 1)) => return Ok(slot),
                Some((slot, count)) => {
                    let place = if self.distribution.is_cyclic { self.left.len() } else { 0 };
                    self.left.insert(place, (slot.clone(), count - 1));
                    return Ok(slot);
                }
                None if self.distribution.keeps_to_slots => {
                    return Err("the hosts have slots; use fewer ranks, or leave out --nooversubscribe");
                }
                None => {
                    self.entries.retain(|(slot, _)| !known.is_full(slot.0));
                    if self.entries.is_empty() {
                        return Err("the hosts' max_slots allow; use fewer ranks, or more hosts");
                    }
                    self.left = self.entries.clone().into();
                }
            }
        }
    }
}

impl Ranking {
    fn apply(self, slots: &mut [Slot]) {
        let mut seen = HashMap::new();
        slots.sort_by_cached_key(|(host, _)| {
            let fresh = (seen.len(), 0);
            let (place, count) = seen.entry(*host).or_insert(fresh);
            *count += 1;
            (if let Ranking::Cyclic(run) = self { (*count - 1) / run } else { 0 }, *place)
        });
    }
}

/// The slot of each rank.
fn fill(spec: &Spec, size: u64, known: &mut Known) -> Result<Vec<Slot>, String> {
    let needs_common = spec.programs.iter().any(|program| program.hosts.is_empty());
    let mut common = needs_common.then(|| Slots::new(&spec.hosts, known, spec.distribution)).transpose()?;
    let mut all = Vec::new();
    for program in &spec.programs {
        let slots = match &mut common {
            Some(common) if program.hosts.is_empty() => common,
            _ => &mut Slots::new(&program.hosts, known, spec.distribution)?,
        };
        let (first, mut lists) = (all.len(), HashMap::new());
        for _ in 0..program.ranks {
            let mut slot = slots.next(known).map_err(|why| format!("{size} ranks are more than {why}"))?;
            let JobHost { name, ranks, .. } = &mut known.hosts[slot.0].0;
            *ranks += 1;
            if *ranks > MAX_RANKS_PER_HOST {
                return Err(format!(
                    "{size} ranks put over {MAX_RANKS_PER_HOST} on {name}; use fewer, or more hosts"
                ));
            }
            let list = lists.entry(slot.0).or_insert_with(|| program.processors.iter().cycle());
            slot.1 = slot.1.or(list.next().cloned());
            all.push(slot);
        }
        spec.distribution.ranking.inspect(|ranking| ranking.apply(&mut all[first..]));
    }
    Ok(all)
}

/// The job's hosts in the order of their first ranks, and each rank's among them.
pub fn place(spec: &Spec) -> Result<(Vec<JobHost>, HostMap), Failure> {
    let size: u64 = spec.programs.iter().map(|program| u64::from(program.ranks)).sum();
    if !(1..=MAX_RANKS.into()).contains(&size) {
        return Err(Failure::launcher(2, format!("a job has from 1 to {MAX_RANKS} ranks, not {size}")));
    }
    let mut known = Known {
        this_host: ThisHost::new(),
        is_under_slurm: matches!(spec.remote, Remote::Slurm),
        hosts: Vec::new(),
        indices: HashMap::new(),
        local: None,
    };
    let slots = fill(spec, size, &mut known).map_err(|why| Failure::launcher(2, why))?;
    let (mut hosts, mut numbers, mut host_of_rank) = (Vec::new(), HashMap::new(), Vec::new());
    for (rank, (index, processors)) in slots.into_iter().enumerate() {
        let number = *numbers.entry(index).or_insert_with(|| {
            hosts.push((std::mem::take(&mut known.hosts[index].0), Vec::new()));
            hosts.len() - 1
        });
        let (host, listed) = &mut hosts[number];
        host.reads_stdin |= spec.stdin.contains(rank);
        listed.extend(processors);
        host_of_rank.push(number as u32);
    }
    let with_list = |(mut host, listed): (JobHost, Vec<_>)| {
        if !listed.is_empty() {
            host.binding = Some(Binding { method: Method::Listed(listed), ..Binding::default() }.into());
        }
        host
    };
    let map = HostMap::from_hosts(&host_of_rank).expect("hosts are in the order of their first ranks");
    Ok((hosts.into_iter().map(with_list).collect(), map))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::Program;

    fn mapping(ranks: u32, slots: &[u32]) -> Result<HostMap, Failure> {
        let hosts =
            slots.iter().enumerate().map(|(at, &slots)| Host::new(&format!("{at}.invalid"), slots).unwrap());
        let spec =
            Spec { hosts: hosts.collect(), ..Spec::new(vec![Program { ranks, ..Program::default() }]) };
        place(&spec).map(|(_, mapping)| mapping)
    }

    #[test]
    fn ranks_fill_the_slots_and_start_over() {
        let map = mapping(11, &[2, 2, 1, 3]).unwrap();
        assert!((0..11).map(|rank| map.host_of(rank)).eq([0, 0, 1, 1, 2, 3, 3, 3, 0, 0, 1]));
    }

    #[test]
    fn the_largest_job_on_like_hosts_is_one_block() {
        let largest = mapping(262_144, &[128; 2048]).unwrap();
        assert_eq!(largest.to_string(), "(vector,(0,2048,128))");
        let refusal = mapping(262_145, &[128; 2048]).err().unwrap();
        assert_eq!(refusal.to_string(), "a job has from 1 to 262144 ranks, not 262145");
    }
}
