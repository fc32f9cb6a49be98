//! The lengths of arrays, where the function table takes one from a communicator or from another array.

use crate::prelude::*;
use tramline_runtime::Comm;
use tramline_runtime::coll::Role;

/// The number of ranks that a collective exchanges blocks with.
#[inline(always)]
pub fn peers(comm: &Comm) -> usize {
    comm.remote_group().map_or(comm.size(), |group| group.size())
}

pub fn indegree(comm: &Comm) -> usize {
    comm.topology().map_or(0, |topology| topology.sources().len())
}

pub fn outdegree(comm: &Comm) -> usize {
    comm.topology().map_or(0, |topology| topology.destinations().len())
}

pub fn ndims(comm: &Comm) -> usize {
    comm.require_grid().map_or(0, |grid| grid.dims().len())
}

pub fn sum(array: Array<c_int>) -> Count {
    array.items().map(|item| Count::from(item.max(0))).sum()
}

pub fn last(array: Array<c_int>) -> Count {
    array.items().last().map_or(0, Count::from)
}

/// Whether this rank must pass the arguments that only a root has.
#[inline]
pub fn is_root(comm: &Comm, root: i32) -> bool {
    match Role::of(comm, root) {
        Ok(Role::Within(root)) => root == comm.rank(),
        role => matches!(role, Ok(Role::Root)),
    }
}
