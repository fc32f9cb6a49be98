//! An ordered set of the job's ranks.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

/// The members of a group that is no range, and an index that is made on first use.
#[derive(Debug)]
struct Listed {
    members: Vec<u32>,
    /// Built when it is first needed.
    places: OnceLock<FxHashMap<u32, u32>>,
}

/// Ranks of the job, in order. Consecutive ranks take no memory.
#[derive(Clone, Debug)]
pub struct Group {
    first: u32,
    size: u32,
    listed: Option<Arc<Listed>>,
}

impl Group {
    /// The `members` must differ from each other.
    pub fn new(members: Vec<u32>) -> Group {
        let group = Group::range(members.first().copied().unwrap_or(0), members.len() as u32);
        if members.windows(2).all(|pair| pair[0] + 1 == pair[1]) {
            return group;
        }
        Group { listed: Some(Arc::new(Listed { members, places: OnceLock::new() })), ..group }
    }

    pub(crate) fn range(first: u32, size: u32) -> Group {
        Group { first, size, listed: None }
    }

    /// How many members there are.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.size as usize
    }

    /// The job's rank for member `rank`, which must be below the size.
    #[inline(always)]
    pub fn world_rank(&self, rank: usize) -> u32 {
        self.get(rank).expect("the rank is a member")
    }

    /// The job's rank for member `rank`, if there is one.
    #[inline(always)]
    pub fn get(&self, rank: usize) -> Option<u32> {
        match &self.listed {
            None => (rank < self.size()).then(|| self.first + rank as u32),
            Some(listed) => listed.members.get(rank).copied(),
        }
    }

    /// The member that the job's rank `world_rank` is, if any.
    pub fn rank_of(&self, world_rank: u32) -> Option<usize> {
        let rank = match &self.listed {
            None => world_rank.checked_sub(self.first).filter(|&rank| rank < self.size),
            Some(listed) => {
                let places = listed.places.get_or_init(|| listed.members.iter().copied().zip(0..).collect());
                places.get(&world_rank).copied()
            }
        };
        rank.map(|rank| rank as usize)
    }
}
