//! Which host runs which rank.

use std::collections::HashMap;
use std::iter::repeat_n;

use serde::{Deserialize, Serialize};
use tramline_bootstrap::HostMap;

use crate::failure::Failure;
use crate::hosts::Host;
use crate::spec::{Remote, Spec};

/// The most ranks in a job.
pub const MAX_RANKS: u32 = 1 << 18;
const MAX_RANKS_PER_HOST: usize = 4096;

/// A host on which the job has ranks.
#[derive(Clone, Serialize, Deserialize)]
pub struct JobHost {
    pub name: String,
    pub is_local: bool,
    pub ranks: usize,
}

/// The host of each slot, round and round.
fn slots(hosts: &[Host]) -> impl Iterator<Item = &String> {
    hosts.iter().flat_map(|host| repeat_n(&host.name, host.slots as usize)).cycle()
}

/// The job's hosts, and each rank's among them. Ranks fill each host's slots in turn, and start over
/// when all are full.
pub fn place(spec: &Spec) -> Result<(Vec<JobHost>, HostMap), Failure> {
    let size: u64 = spec.programs.iter().map(|program| u64::from(program.ranks)).sum();
    if !(1..=MAX_RANKS.into()).contains(&size) {
        return Err(Failure::launcher(2, format!("a job has from 1 to {MAX_RANKS} ranks, not {size}")));
    }
    let here = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let is_here = |name: &str| {
        let names = [&here, here.split('.').next().unwrap_or(&here), "localhost", "127.0.0.1", "::1"];
        !matches!(spec.remote, Remote::Slurm) && names.iter().any(|own| own.eq_ignore_ascii_case(name))
    };
    let mut common = slots(&spec.hosts);
    let (mut hosts, mut host_of_rank, mut indices) = (Vec::new(), Vec::new(), HashMap::new());
    for program in &spec.programs {
        let mut own = slots(&program.hosts);
        for _ in 0..program.ranks {
            let remote = own.next().or_else(|| common.next()).filter(|name| !is_here(name));
            let index = *indices.entry(remote).or_insert_with(|| {
                hosts.push(JobHost {
                    name: remote.unwrap_or(&here).clone(),
                    is_local: remote.is_none(),
                    ranks: 0,
                });
                hosts.len() - 1
            });
            host_of_rank.push(index as u32);
            let JobHost { name, ranks, .. } = &mut hosts[index];
            *ranks += 1;
            if *ranks > MAX_RANKS_PER_HOST {
                let message =
                    format!("{size} ranks put over {MAX_RANKS_PER_HOST} on {name}; use fewer, or more hosts");
                return Err(Failure::launcher(2, message));
            }
        }
    }
    Ok((hosts, HostMap::from_hosts(&host_of_rank).expect("hosts are in the order of their first ranks")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::Program;

    fn mapping(ranks: u32, slots: &[u32]) -> Result<HostMap, Failure> {
        let hosts =
            slots.iter().enumerate().map(|(at, &slots)| Host { name: format!("{at}.invalid"), slots });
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
