//! Groups made from groups.

use rustc_hash::FxHashSet;

use crate::{Class, Error, Group, Result};

/// How alike two groups are, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Similarity {
    Unequal,
    /// The same members in another order.
    Similar,
    Identical,
}

impl Group {
    /// The world ranks, in order.
    pub fn members(&self) -> impl ExactSizeIterator<Item = u32> + '_ {
        (0..self.size()).map(|rank| self.world_rank(rank))
    }

    pub fn contains(&self, world_rank: u32) -> bool {
        self.rank_of(world_rank).is_some()
    }

    /// Whether the two have the same members in the same order.
    pub(crate) fn is_identical_to(&self, other: &Group) -> bool {
        // The first two members tell a range from any other.
        let telling = if self.stride().and(other.stride()).is_some() { 2 } else { self.size() };
        self.size() == other.size() && self.members().take(telling).eq(other.members().take(telling))
    }

    /// The rank of the first member that is not in `other`, if there is one.
    pub(crate) fn first_outside(&self, other: &Group) -> Option<usize> {
        let is_inside = |rank| self.get(rank).is_none_or(|member| other.contains(member));
        let are_ranges = self.stride().and(other.stride()).is_some();
        if are_ranges && [0, 1, self.size().saturating_sub(1)].into_iter().all(is_inside) {
            return None;
        }
        (0..self.size()).find(|&rank| !is_inside(rank))
    }

    pub fn compare(&self, other: &Group) -> Similarity {
        if self.is_identical_to(other) {
            Similarity::Identical
        } else if self.size() == other.size() && self.first_outside(other).is_none() {
            Similarity::Similar
        } else {
            Similarity::Unequal
        }
    }

    /// This group, and then the rest of `other`.
    pub fn union(&self, other: &Group) -> Group {
        self.members().chain(other.members().filter(|&member| !self.contains(member))).collect()
    }

    pub fn intersection(&self, other: &Group) -> Group {
        self.members().filter(|&member| other.contains(member)).collect()
    }

    pub fn difference(&self, other: &Group) -> Group {
        self.members().filter(|&member| !other.contains(member)).collect()
    }

    /// The rank in `other` of this group's member `rank`.
    pub fn translate(&self, rank: i32, other: &Group) -> Result<Option<usize>> {
        Ok(other.rank_of(self.world_rank(self.checked(rank.into())?)))
    }

    /// These ranks, in the order given.
    pub fn include(&self, ranks: &[i32]) -> Result<Group> {
        self.pick(ranks.iter().map(|&rank| rank.into()))
    }

    pub fn exclude(&self, ranks: &[i32]) -> Result<Group> {
        Ok(self.difference(&self.include(ranks)?))
    }

    /// The ranks in each `[first, last, stride]`, in the order given.
    pub fn include_ranges(&self, ranges: &[[i32; 3]]) -> Result<Group> {
        let ranges = ranges.iter().map(|range| range.map(i64::from));
        for [first, last, stride] in ranges.clone() {
            if stride == 0 || (last - first).signum() * stride < 0 {
                let message = format!("a stride of {stride} does not lead from rank {first} to {last}");
                return Err(Error::new(Class::Arg, message));
            }
        }
        if let (Some([first, last, stride]), 1, Some(own)) =
            (ranges.clone().next(), ranges.len(), self.stride())
        {
            let steps = (last - first) / stride;
            if let (Ok(first), Ok(_)) = (self.checked(first), self.checked(first + steps * stride)) {
                return Ok(Group::strided(self.world_rank(first), steps as u32 + 1, stride * own));
            }
        }
        self.pick(ranges.flat_map(|[first, last, stride]| {
            (0..=(last - first) / stride).map(move |step| first + step * stride)
        }))
    }

    pub fn exclude_ranges(&self, ranges: &[[i32; 3]]) -> Result<Group> {
        Ok(self.difference(&self.include_ranges(ranges)?))
    }

    /// `rank` as an index, if it is one of this group's.
    pub(crate) fn checked(&self, rank: i64) -> Result<usize> {
        usize::try_from(rank).ok().filter(|&rank| rank < self.size()).ok_or_else(|| {
            Error::new(Class::Rank, format!("there is no rank {rank} in a group of {}", self.size()))
        })
    }

    fn pick(&self, ranks: impl Iterator<Item = i64>) -> Result<Group> {
        let mut taken = FxHashSet::default();
        let members = ranks.map(|rank| {
            let rank = self.checked(rank)?;
            if !taken.insert(rank) {
                return Err(Error::new(Class::Rank, format!("rank {rank} is named twice")));
            }
            Ok(self.world_rank(rank))
        });
        members.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(group: Result<Group>) -> Vec<u32> {
        group.unwrap().members().collect()
    }

    #[test]
    fn set_operations_keep_the_order_of_the_first_group() {
        let (first, second) = (Group::new(vec![7, 2, 9, 4]), Group::new(vec![4, 1, 7]));
        assert_eq!(listed(Ok(first.union(&second))), [7, 2, 9, 4, 1]);
        assert_eq!(listed(Ok(first.intersection(&second))), [7, 4]);
        assert_eq!(listed(Ok(first.difference(&second))), [2, 9]);
        assert_eq!([0, 1].map(|rank| first.translate(rank, &second).unwrap()), [Some(2), None]);
        assert_eq!(first.compare(&first.include(&[0, 1, 2, 3]).unwrap()), Similarity::Identical);
        assert_eq!(first.compare(&first.include(&[1, 0, 2, 3]).unwrap()), Similarity::Similar);
        assert_eq!(first.compare(&Group::new(vec![7, 2, 9, 5])), Similarity::Unequal);
    }

    #[test]
    fn ranges_run_both_ways_and_bad_ranks_are_refused() {
        let group = Group::new((10..20).collect());
        assert_eq!(listed(group.include_ranges(&[[9, 4, -2], [0, 3, 4], [1, 1, -1]])), [19, 17, 15, 10, 11]);
        assert_eq!(listed(group.exclude_ranges(&[[0, 10, 3]])), [11, 12, 14, 15, 17, 18]);
        assert_eq!(listed(group.exclude(&[9, 0, 4, 5, 6])), [11, 12, 13, 17, 18]);
        let class = |result: Result<Group>| result.err().map(|error| error.class());
        assert_eq!(class(group.include(&[1, 1])), Some(Class::Rank));
        assert_eq!(class(group.exclude(&[-1])), Some(Class::Rank));
        assert_eq!(class(group.include_ranges(&[[0, i32::MAX, 1]])), Some(Class::Rank));
        assert_eq!(class(group.include_ranges(&[[0, 1, 0]])), Some(Class::Arg));
        assert_eq!(class(group.include_ranges(&[[i32::MIN, i32::MAX, i32::MIN]])), Some(Class::Arg));
    }

    #[test]
    fn evenly_spaced_members_stay_a_range_and_act_like_a_list() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut any = || {
            let (first, stride) = (random.i32(20..26), [-3, -1, 1, 2, 4][random.usize(..5)]);
            let members: Vec<_> = (0..random.i32(0..7)).map(|step| (first + step * stride) as u32).collect();
            (Group::new(members.clone()), members)
        };
        for _ in 0..2000 {
            let ((group, members), (other, others)) = (any(), any());
            assert!(group.stride().is_some() && group.members().eq(members.iter().copied()));
            assert!((0..60).all(|rank| group.rank_of(rank) == members.iter().position(|&one| one == rank)));
            assert_eq!(group.is_identical_to(&other), members == others);
            assert_eq!(group.first_outside(&other), members.iter().position(|one| !others.contains(one)));
        }
        let odd = Group::range(0, 1 << 31).include_ranges(&[[i32::MAX, 0, -2]]).unwrap();
        let some = odd.include_ranges(&[[1, 1 << 29, 3]]).unwrap();
        assert_eq!((some.stride(), some.get(1)), (Some(-6), Some(i32::MAX as u32 - 8)));
        assert_eq!(Group::range(0, 9).exclude_ranges(&[[0, 8, 2]]).unwrap().stride(), Some(2));
        assert_eq!(Group::new(vec![1, 3, 5, 6]).stride(), None);
    }

    #[test]
    fn a_million_members_are_no_trouble() {
        let all = Group::new((0..1 << 20).map(|rank| rank ^ 2).collect());
        let even = all.include_ranges(&[[0, (1 << 20) - 1, 2]]).unwrap();
        assert_eq!(all.difference(&even).union(&even).compare(&all), Similarity::Similar);
    }
}
