//! An ordered set of the job's ranks.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

/// The members of a group that are not consecutive.
#[derive(Debug)]
enum Scattered {
    /// Each member is this far from the one before.
    Strided(i64),
    Listed {
        members: Vec<u32>,
        /// The inverse of `members`, built when it is first needed.
        places: OnceLock<FxHashMap<u32, u32>>,
    },
}

/// Ranks of the job, in order. Evenly spaced ranks are stored as a range, whatever their number.
#[derive(Clone, Debug)]
pub struct Group {
    first: u32,
    size: u32,
    scattered: Option<Arc<Scattered>>,
}

/// The members must differ from each other. No list is made unless they are unevenly spaced.
impl FromIterator<u32> for Group {
    fn from_iter<I: IntoIterator<Item = u32>>(members: I) -> Group {
        let mut members = members.into_iter().peekable();
        let Some(first) = members.next() else { return Group::range(0, 0) };
        let stride = members.peek().map_or(1, |&second| i64::from(second) - i64::from(first));
        let mut size = 1;
        while members
            .next_if(|&next| i64::from(next) == i64::from(first) + i64::from(size) * stride)
            .is_some()
        {
            size += 1;
        }
        let start = Group::strided(first, size, stride);
        if members.peek().is_none() {
            return start;
        }
        let members: Vec<_> = start.members().chain(members).collect();
        let size = members.len() as u32;
        Group {
            first,
            size,
            scattered: Some(Arc::new(Scattered::Listed { members, places: OnceLock::new() })),
        }
    }
}

impl Group {
    /// The `members` must differ from each other.
    pub fn new(members: Vec<u32>) -> Group {
        members.into_iter().collect()
    }

    pub(crate) fn range(first: u32, size: u32) -> Group {
        Group { first, size, scattered: None }
    }

    pub(crate) fn strided(first: u32, size: u32, stride: i64) -> Group {
        Group {
            first,
            size,
            scattered: (stride != 1 && size > 1).then(|| Arc::new(Scattered::Strided(stride))),
        }
    }

    /// The distance from each member to the next, if that is always the same.
    pub(crate) fn stride(&self) -> Option<i64> {
        match self.scattered.as_deref() {
            None => Some(1),
            Some(&Scattered::Strided(stride)) => Some(stride),
            Some(Scattered::Listed { .. }) => None,
        }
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
        match self.scattered.as_deref() {
            None => (rank < self.size()).then(|| self.first + rank as u32),
            Some(&Scattered::Strided(stride)) => {
                (rank < self.size()).then(|| (i64::from(self.first) + rank as i64 * stride) as u32)
            }
            Some(Scattered::Listed { members, .. }) => members.get(rank).copied(),
        }
    }

    /// The member that the job's rank `world_rank` is, if any.
    pub fn rank_of(&self, world_rank: u32) -> Option<usize> {
        let distance = i64::from(world_rank) - i64::from(self.first);
        let rank = match self.scattered.as_deref() {
            None => distance,
            Some(Scattered::Strided(stride)) => (distance % stride == 0).then(|| distance / stride)?,
            Some(Scattered::Listed { members, places }) => {
                (*places.get_or_init(|| members.iter().copied().zip(0..).collect()).get(&world_rank)?).into()
            }
        };
        usize::try_from(rank).ok().filter(|&rank| rank < self.size())
    }
}
