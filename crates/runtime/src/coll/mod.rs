//! Collective operations, as `async` functions over a [`Channel`](crate::Channel).
//!
//! Three rules shape every algorithm here:
//!
//! - A reduction's tree depends on the number of ranks alone: aligned neighbours combine at distance
//!   1, 2, 4 and so on, with the lower ranks on the left.
//! - The first messages of a call never depend on its sizes. They carry the sizes and the operation, so
//!   ranks that disagree get an error instead of each waiting in a different algorithm.
//! - A few bytes to send are read before the first wait. Programs such as FEniCSx start a non-blocking collective
//!   on a variable that is gone before the collective ends, which other implementations forgive.
//!
//! # Safety
//!
//! Every `unsafe` function here has the same contract: the memory that its arguments describe stays
//! valid, and nobody else writes it (or reads what is received into), until the future is finished or
//! dropped.

mod allgather;
mod alltoall;
mod barrier;
mod bcast;
mod blocks;
mod brief;
mod buffers;
mod call;
mod entry;
mod flags;
mod forest;
mod gather;
mod halving;
mod inter;
mod mapping;
mod memory;
pub(crate) mod mismatch;
mod nodes;
mod records;
mod reduce;
mod reduce_scatter;
mod reduction;
mod scan;
mod signature;
#[cfg(test)]
mod tests;
mod transfers;
mod tree;
mod values;

pub use blocks::{Blocks, Shares};
pub use call::Collective;
pub use entry::{Role, barrier};
pub(crate) use flags::ShmState;
pub(crate) use nodes::Nodes;
pub use reduction::{Operands, Reduction, UserFunction, Vectors};
pub use values::allgather_values;
pub(crate) use values::{
    allgather_in_node, alltoall_lists, bcast_among, bcast_values, combine_values, gather_empty, swap_across,
    swap_with,
};

/// As the root argument on an intercommunicator: this rank is the root.
pub const ROOT: i32 = -4;

/// Up to this many ranks, talking to each directly beats forwarding along a tree.
const FEW: usize = 8;
