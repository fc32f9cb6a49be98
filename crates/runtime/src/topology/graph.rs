//! Graphs that every rank knows whole.

use super::{Kind, Topology, arrange, place_in};
use crate::{Channel, Class, Comm, Error, Result};

/// A graph topology, as the index and edge arrays of `MPI_Graph_create`.
pub struct Graph {
    ends: Vec<i32>,
    edges: Vec<i32>,
}

impl Graph {
    /// `edges` lists the neighbours of one node after another, and `ends` says where each node's end.
    pub fn new(ends: &[i32], edges: &[i32]) -> Result<Graph> {
        let last = ends.last().copied().unwrap_or(0);
        if !ends.is_sorted() || ends.first().is_some_and(|&end| end < 0) || last as usize != edges.len() {
            return Err(Error::new(Class::Arg, "a graph's index must rise from 0 to its number of edges"));
        }
        if let Some(edge) = edges.iter().find(|&&edge| edge as usize >= ends.len()) {
            return Err(Error::new(
                Class::Arg,
                format!("an edge leads to node {edge} in a graph of {}", ends.len()),
            ));
        }
        Ok(Graph { ends: ends.into(), edges: edges.into() })
    }

    pub fn ends(&self) -> &[i32] {
        &self.ends
    }

    pub fn edges(&self) -> &[i32] {
        &self.edges
    }

    pub fn neighbors(&self, rank: i32) -> Result<&[i32]> {
        if rank as usize >= self.ends.len() {
            return Err(Error::new(
                Class::Rank,
                format!("there is no rank {rank} in a graph of {}", self.ends.len()),
            ));
        }
        Ok(self.around(rank as usize))
    }

    fn around(&self, node: usize) -> &[i32] {
        let start = node.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.edges[start as usize..self.ends[node] as usize]
    }
}

/// Lays the graph over the channel's first ranks.
pub async fn graph(channel: Channel<'_>, graph: Graph) -> Result<Option<Comm>> {
    place_in(channel.comm(), graph.ends.len())?;
    let ranks = (0..graph.ends.len()).collect();
    arrange(channel, ranks, |rank| {
        let neighbors = graph.around(rank).into();
        Topology::symmetric(Kind::Graph(graph), neighbors)
    })
    .await
}
