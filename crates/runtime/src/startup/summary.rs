//! What the ranks of a job must know of each other as a whole, found without any of them reading every rank.
//!
//! The first rank of each host sums up that host's ranks. These summaries are merged up a tree, with a barrier for
//! each level, and every rank reads the root's.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use tramline_bootstrap::HostMap;
use tramline_shm::Host;

use crate::Result;
use crate::startup::exchange::Exchange;
use crate::startup::failure;
use crate::startup::processors::Machine;
use crate::startup::rank_info::{RankInfo, RankInfos};
use crate::startup::tuning::Proposal;

/// The width of the tree. A job of 65,536 hosts has four levels.
const FAN_IN: u64 = 16;
/// In a job of one host with at most so many ranks, each reads all the others, which is quicker than a barrier.
const MAX_READ_BY_ALL: u32 = 4;

/// What some ranks have in common, and how they differ.
#[derive(Clone, Serialize, Deserialize)]
pub struct Summary {
    /// The lowest rank whose settings conflict with rank 0's, and how.
    conflict: Option<(u32, String)>,
    pub proposal: Proposal,
    /// A host's summary has each machine that its ranks are on. The job's counts only those of the first host.
    pub machines: Vec<Machine>,
    pub verbs_buffer: usize,
    pub all_have_ring: bool,
    /// The first rank's shm address, if all of the ranks can share memory with it, and else empty.
    shm: Vec<u8>,
    /// The ranks that cannot share memory with the first of their host, such as those in another network
    /// namespace. Each has the lowest rank of that host with which it can.
    apart: BTreeMap<u32, u32>,
}

impl Summary {
    fn of_rank(rank: u32, info: RankInfo, first: &RankInfo) -> Summary {
        Summary {
            conflict: info.conflict(rank, first).map(|why| (rank, why)),
            proposal: info.proposal,
            machines: vec![info.machine],
            verbs_buffer: info.verbs_buffer,
            all_have_ring: info.ring.is_some(),
            shm: info.shm,
            apart: BTreeMap::new(),
        }
    }

    /// `wants_shm` says whether the job's settings allow shared memory.
    fn of_host(infos: &mut RankInfos, ranks: impl Iterator<Item = u32>, wants_shm: bool) -> Result<Summary> {
        let (first, mut leaders, mut sum) = (infos.get(0)?, HashMap::new(), None::<(u32, Summary)>);
        for rank in ranks {
            let mut one = Summary::of_rank(rank, infos.get(rank)?, &first);
            let leader = Host::of(&one.shm).map_or(rank, |host| *leaders.entry(host).or_insert(rank));
            let Some((first_of_host, sum)) = &mut sum else {
                sum = Some((rank, one));
                continue;
            };
            if wants_shm && leader != *first_of_host {
                one.apart.insert(rank, leader);
            }
            sum.merge(&one);
            if !sum.machines.iter().any(|machine| machine.is(&one.machines[0])) {
                sum.machines.append(&mut one.machines);
            }
        }
        Ok(sum.expect("a host has a rank").1)
    }

    fn merge(&mut self, other: &Summary) {
        self.conflict = self.conflict.iter().chain(&other.conflict).min().cloned();
        self.proposal.merge(&other.proposal);
        for machine in &mut self.machines {
            other.machines.iter().for_each(|theirs| machine.merge(theirs));
        }
        self.verbs_buffer = self.verbs_buffer.min(other.verbs_buffer);
        self.all_have_ring &= other.all_have_ring;
        if Host::of(&self.shm) != Host::of(&other.shm) {
            self.shm.clear();
        }
        self.apart.extend(&other.apart);
    }

    /// Fails if any ranks' settings conflict.
    fn agreed(self) -> Result<Summary> {
        match &self.conflict {
            Some((_, why)) => Err(failure(why)),
            None => Ok(self),
        }
    }

    /// Whether all of the ranks can share memory.
    pub fn is_one_node(&self) -> bool {
        !self.shm.is_empty()
    }
}

/// The summaries of this rank's host and of the whole job. Fails on every rank if any two have conflicting
/// settings. All ranks must call this.
pub fn gather(infos: &mut RankInfos, hosts: &HostMap, wants_shm: bool) -> Result<(Summary, Summary)> {
    let job = infos.job;
    let (rank, count) = (job.name().rank, u64::from(hosts.host_count()));
    if count == 1 && job.size() <= MAX_READ_BY_ALL {
        let sum = Summary::of_host(infos, 0..job.size(), wants_shm)?.agreed()?;
        return Ok((sum.clone(), sum));
    }
    let host = hosts.host_of(rank);
    let first_of = |host: u64| hosts.ranks_on(host as u32).next().expect("a host has a rank");
    let leader = first_of(host.into());

    let mut sum =
        (rank == leader).then(|| Summary::of_host(infos, hosts.ranks_on(host), wants_shm)).transpose()?;
    let mut level = Exchange::new(job, sum.clone())?;
    let of_host = level.get(job, leader)?.clone();
    // Each summary of the level stands for `span` hosts.
    let mut span = 1;
    while span < count {
        sum = sum.filter(|_| u64::from(host) % (span * FAN_IN) == 0);
        if let Some(sum) = &mut sum {
            for child in
                (1..FAN_IN).map(|index| u64::from(host) + index * span).filter(|&child| child < count)
            {
                sum.merge(level.get(job, first_of(child))?);
            }
        }
        level = Exchange::new(job, sum.clone())?;
        span *= FAN_IN;
    }
    Ok((of_host, level.get(job, 0)?.clone().agreed()?))
}

/// Which ranks share memory. Every rank of a job has the same map.
pub enum NodeMap {
    /// None do.
    Separate,
    /// Those of one host do, but for some that are `apart`, each with the lowest rank of its node.
    ByHost { hosts: HostMap, apart: BTreeMap<u32, u32> },
}

impl NodeMap {
    pub fn new(hosts: HostMap, size: u32, of_job: &Summary, wants_shm: bool) -> NodeMap {
        if of_job.is_one_node() {
            NodeMap::ByHost { hosts: HostMap::single(size), apart: BTreeMap::new() }
        } else if wants_shm {
            NodeMap::ByHost { hosts, apart: of_job.apart.clone() }
        } else {
            NodeMap::Separate
        }
    }

    /// The nodes of a job of `size` ranks as hosts, unless some ranks are apart.
    pub fn as_hosts(&self, size: u32) -> Option<HostMap> {
        let NodeMap::ByHost { hosts, apart } = self else { return Some(HostMap::separate(size)) };
        apart.is_empty().then(|| hosts.clone())
    }

    /// The lowest rank that shares memory with `rank`, which may be that one.
    pub fn node_of(&self, rank: u32) -> u32 {
        let NodeMap::ByHost { hosts, apart } = self else { return rank };
        apart.get(&rank).copied().or_else(|| hosts.ranks_on(hosts.host_of(rank)).next()).unwrap_or(rank)
    }

    /// The ranks of the node that `rank` is on, ascending.
    pub fn members(&self, rank: u32) -> Vec<u32> {
        let NodeMap::ByHost { hosts, apart } = self else { return vec![rank] };
        hosts.ranks_on(hosts.host_of(rank)).filter(|other| apart.get(other) == apart.get(&rank)).collect()
    }
}
