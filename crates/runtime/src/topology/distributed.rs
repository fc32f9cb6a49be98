//! Graphs of which each rank keeps only its own edges.

use bytemuck::{Pod, Zeroable};

use super::{Kind, Topology, arrange};
use crate::coll::alltoall_lists;
use crate::{Channel, Class, Comm, Error, PROC_NULL, Result};

/// A directed edge between two ranks.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Edge {
    pub source: i32,
    pub destination: i32,
    pub weight: i32,
}

/// The weights of a rank's edges, in the order of its neighbours.
pub struct Weights {
    pub sources: Vec<i32>,
    pub destinations: Vec<i32>,
}

/// With `allows_null`, an end may be `PROC_NULL`.
fn check<'a>(comm: &Comm, edges: impl IntoIterator<Item = &'a Edge>, allows_null: bool) -> Result<()> {
    comm.require_intra("a topology")?;
    for edge in edges {
        for end in [edge.source, edge.destination].into_iter().filter(|&end| !allows_null || end != PROC_NULL)
        {
            comm.group().checked(end.into())?;
        }
        if edge.weight < 0 {
            return Err(Error::new(Class::Arg, format!("the weight {} is negative", edge.weight)));
        }
    }
    Ok(())
}

/// From the edges that end and start at this rank. As on a grid, a neighbour may be `PROC_NULL`.
pub async fn adjacent(
    channel: Channel<'_>,
    incoming: &[Edge],
    outgoing: &[Edge],
    weighted: bool,
) -> Result<Comm> {
    check(channel.comm(), incoming.iter().chain(outgoing), true)?;
    let column = |edges: &[Edge], field: fn(&Edge) -> i32| edges.iter().map(field).collect();
    let weights = weighted.then(|| Weights {
        sources: column(incoming, |edge| edge.weight),
        destinations: column(outgoing, |edge| edge.weight),
    });
    let topology = Topology {
        kind: Kind::Distributed(weights),
        sources: column(incoming, |edge| edge.source),
        destinations: column(outgoing, |edge| edge.destination),
    };
    Ok(arrange(channel, (0..channel.size()).collect(), |_| topology).await?.expect("every rank is a member"))
}

/// From edges that any rank may name. Both ends list them in one order: by the rank that named them, and
/// then as it did.
pub async fn distributed(channel: Channel<'_>, edges: &[Edge], weighted: bool) -> Result<Comm> {
    check(channel.comm(), edges, false)?;
    let mut lists = vec![Vec::new(); channel.size()];
    for &edge in edges {
        lists[edge.source as usize].push(edge);
        if edge.destination != edge.source {
            lists[edge.destination as usize].push(edge);
        }
    }
    let own = alltoall_lists(channel, &lists).await?.concat();
    let at = |end: fn(&Edge) -> i32| -> Vec<Edge> {
        own.iter().copied().filter(|edge| end(edge) as usize == channel.rank()).collect()
    };
    adjacent(channel, &at(|edge| edge.destination), &at(|edge| edge.source), weighted).await
}
