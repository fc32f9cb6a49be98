//! One order for all members of a communicator.

use std::collections::BTreeSet;

use crate::create::leads;
use crate::{Comm, Group, Runtime};

/// Some members, by their positions.
pub(crate) type Positions = BTreeSet<u32>;

/// A communicator's group, or both of its groups one after the other. Every member has the same order, so a position
/// in it means the same to all.
pub(crate) struct Members {
    pub first: Group,
    pub second: Option<Group>,
    /// This rank's position.
    pub own: u32,
}

impl Members {
    pub fn of(comm: &Comm) -> Members {
        let (local, rank) = (comm.group().clone(), comm.rank() as u32);
        match comm.remote_group().cloned() {
            Some(remote) if !leads(comm.runtime(), &local, &remote) => {
                Members { own: remote.size() as u32 + rank, first: remote, second: Some(local) }
            }
            second => Members { first: local, second, own: rank },
        }
    }

    pub fn count(&self) -> u32 {
        (self.first.size() + self.second.as_ref().map_or(0, Group::size)) as u32
    }

    /// Zero if this rank is in the first group, and otherwise one.
    pub fn own_side(&self) -> usize {
        usize::from(self.own as usize >= self.first.size())
    }

    /// The rank in the job at a position, which must be below the count.
    pub fn at(&self, position: u32) -> u32 {
        match (&self.second, (position as usize).checked_sub(self.first.size())) {
            (Some(second), Some(rank)) => second.world_rank(rank),
            _ => self.first.world_rank(position as usize),
        }
    }

    pub fn position_of(&self, rank: u32) -> Option<u32> {
        let in_second = || Some(self.first.size() + self.second.as_ref()?.rank_of(rank)?);
        self.first.rank_of(rank).or_else(in_second).map(|position| position as u32)
    }

    /// Those that are lost. This rank is among them if another has lost contact with it.
    pub fn failed(&self, runtime: &Runtime) -> Positions {
        runtime.0.registry.lost(0).into_iter().filter_map(|(rank, _)| self.position_of(rank)).collect()
    }
}
