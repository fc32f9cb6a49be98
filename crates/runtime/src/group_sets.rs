//! Groups made from groups.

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

    pub fn compare(&self, other: &Group) -> Similarity {
        if self.members().eq(other.members()) {
            Similarity::Identical
        } else if self.size() == other.size() && self.members().all(|member| other.contains(member)) {
            Similarity::Similar
        } else {
            Similarity::Unequal
        }
    }

    /// This group, and then the rest of `other`.
    pub fn union(&self, other: &Group) -> Group {
        Group::new(self.members().chain(other.members().filter(|&member| !self.contains(member))).collect())
    }

    pub fn intersection(&self, other: &Group) -> Group {
        Group::new(self.members().filter(|&member| other.contains(member)).collect())
    }

    pub fn difference(&self, other: &Group) -> Group {
        Group::new(self.members().filter(|&member| !other.contains(member)).collect())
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
        let mut taken = vec![false; self.size()];
        let members = ranks.map(|rank| {
            let rank = self.checked(rank)?;
            if std::mem::replace(&mut taken[rank], true) {
                return Err(Error::new(Class::Rank, format!("rank {rank} is named twice")));
            }
            Ok(self.world_rank(rank))
        });
        members.collect::<Result<_>>().map(Group::new)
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
    fn a_million_members_are_no_trouble() {
        let all = Group::new((0..1 << 20).rev().collect());
        let even = all.include_ranges(&[[0, (1 << 20) - 1, 2]]).unwrap();
        assert_eq!(all.difference(&even).union(&even).compare(&all), Similarity::Similar);
    }
}
