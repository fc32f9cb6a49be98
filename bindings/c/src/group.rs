//! Groups.

use crate::prelude::*;
use tramline_runtime::{Group, Similarity};

pub type GroupObject = Group;

pub fn predefine() {
    MPI_GROUP_EMPTY.install(Group::new(Vec::new()));
}

impl Ptr<'_, GroupHandle> {
    /// Stores a handle to `group`: `MPI_GROUP_EMPTY` if it has no members.
    pub fn set_group(self, group: Group) -> Result<()> {
        if group.size() == 0 { self.set(MPI_GROUP_EMPTY) } else { self.create(group) }
    }
}

/// A rank, or `MPI_UNDEFINED`.
pub fn defined(rank: Option<usize>) -> c_int {
    rank.map_or(MPI_UNDEFINED, |rank| rank as c_int)
}

pub fn group_size(group: GroupHandle, size: Ptr<c_int>) -> Result<()> {
    size.set(group.get()?.size() as c_int)
}

pub fn group_rank(group: GroupHandle, rank: Ptr<c_int>) -> Result<()> {
    rank.set(defined(group.get()?.rank_of(runtime()?.rank())))
}

pub fn group_free(group: Ptr<GroupHandle>) -> Result<()> {
    if group.get()? == MPI_GROUP_EMPTY { group.set(MPI_GROUP_NULL) } else { group.free() }
}

pub fn group_compare(first: GroupHandle, second: GroupHandle, result: Ptr<c_int>) -> Result<()> {
    result.set(match first.get()?.compare(&*second.get()?) {
        Similarity::Identical => MPI_IDENT,
        Similarity::Similar => MPI_SIMILAR,
        Similarity::Unequal => MPI_UNEQUAL,
    })
}

pub fn group_union(first: GroupHandle, second: GroupHandle, out: Ptr<GroupHandle>) -> Result<()> {
    out.set_group(first.get()?.union(&*second.get()?))
}

pub fn group_intersection(first: GroupHandle, second: GroupHandle, out: Ptr<GroupHandle>) -> Result<()> {
    out.set_group(first.get()?.intersection(&*second.get()?))
}

pub fn group_difference(first: GroupHandle, second: GroupHandle, out: Ptr<GroupHandle>) -> Result<()> {
    out.set_group(first.get()?.difference(&*second.get()?))
}

pub fn group_incl(group: GroupHandle, n: c_int, ranks: Array<c_int>, out: Ptr<GroupHandle>) -> Result<()> {
    out.set_group(group.get()?.include(&ranks.to_vec(size(n, "n")?)?)?)
}

pub fn group_excl(group: GroupHandle, n: c_int, ranks: Array<c_int>, out: Ptr<GroupHandle>) -> Result<()> {
    out.set_group(group.get()?.exclude(&ranks.to_vec(size(n, "n")?)?)?)
}

pub fn group_range_incl(
    group: GroupHandle,
    n: c_int,
    ranges: Array<[c_int; 3]>,
    out: Ptr<GroupHandle>,
) -> Result<()> {
    out.set_group(group.get()?.include_ranges(&ranges.to_vec(size(n, "n")?)?)?)
}

pub fn group_range_excl(
    group: GroupHandle,
    n: c_int,
    ranges: Array<[c_int; 3]>,
    out: Ptr<GroupHandle>,
) -> Result<()> {
    out.set_group(group.get()?.exclude_ranges(&ranges.to_vec(size(n, "n")?)?)?)
}

pub fn group_translate_ranks(
    from: GroupHandle,
    n: c_int,
    ranks: Array<c_int>,
    to: GroupHandle,
    out: ArrayMut<c_int>,
) -> Result<()> {
    let (from, to) = (from.get()?, to.get()?);
    // Programs pass one array for both.
    for index in 0..size(n, "n")? {
        let rank = ranks.at(index).get()?;
        out.at(index).set(if rank == MPI_PROC_NULL { rank } else { defined(from.translate(rank, &to)?) })?;
    }
    Ok(())
}
