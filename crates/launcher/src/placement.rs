//! Which host runs which rank.

use std::collections::HashMap;
use std::iter::repeat_n;

use crate::hosts::Host;
use crate::{Failure, Remote, Spec};

/// The most ranks in a job. Each rank reads every other's address at start-up, which sets the limit.
pub const MAX_RANKS: u32 = 1 << 16;
const MAX_ON_A_HOST: usize = 4096;

/// A host that has ranks.
pub struct Node {
    pub name: String,
    pub is_local: bool,
}

/// The host of each slot, round and round.
fn slots(hosts: &[Host]) -> impl Iterator<Item = &String> {
    hosts.iter().flat_map(|host| repeat_n(&host.name, host.slots as usize)).cycle()
}

/// The hosts, and each rank's index among them. Ranks fill each host's slots in turn, and start over
/// when all are full.
pub fn place(spec: &Spec) -> Result<(Vec<Node>, Vec<u32>), Failure> {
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
    let (mut nodes, mut ranks, mut known) = (Vec::new(), Vec::new(), HashMap::new());
    for program in &spec.programs {
        let mut own = slots(&program.hosts);
        for _ in 0..program.ranks {
            let remote = own.next().or_else(|| common.next()).filter(|name| !is_here(name));
            let (index, count) = known.entry(remote).or_insert_with(|| {
                nodes.push(Node { name: remote.unwrap_or(&here).clone(), is_local: remote.is_none() });
                (nodes.len() as u32 - 1, 0)
            });
            ranks.push(*index);
            *count += 1;
            if *count > MAX_ON_A_HOST {
                let host = remote.unwrap_or(&here);
                let message =
                    format!("{size} ranks put over {MAX_ON_A_HOST} on {host}; use fewer, or more hosts");
                return Err(Failure::launcher(2, message));
            }
        }
    }
    Ok((nodes, ranks))
}
