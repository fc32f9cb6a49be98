//! Process topologies: grids, graphs that every rank knows whole, and graphs of which each knows its own
//! edges. Ranks are never reordered.

mod dims;
mod distributed;
mod graph;
mod grid;

use std::sync::{Arc, OnceLock};

pub use dims::fill_dims;
pub use distributed::{Edge, Weights, adjacent, distributed};
pub use graph::{Graph, graph};
pub use grid::{Grid, grid, subgrid};

use tramline_bootstrap::HostMap;

use crate::coll::Nodes;
use crate::{Channel, Class, Comm, Error, Group, Result, create};

/// One rank's view of a topology.
pub struct Topology {
    kind: Kind,
    sources: Vec<i32>,
    destinations: Vec<i32>,
}

/// The three kinds of topology.
pub enum Kind {
    Grid(Grid),
    Graph(Graph),
    Distributed(Option<Weights>),
}

impl Topology {
    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// The ranks that this one receives from. Beyond a grid's edge stands `PROC_NULL`.
    pub fn sources(&self) -> &[i32] {
        &self.sources
    }

    pub fn destinations(&self) -> &[i32] {
        &self.destinations
    }

    pub fn as_grid(&self) -> Option<&Grid> {
        if let Kind::Grid(grid) = &self.kind { Some(grid) } else { None }
    }

    fn symmetric(kind: Kind, neighbors: Vec<i32>) -> Topology {
        Topology { kind, sources: neighbors.clone(), destinations: neighbors }
    }
}

/// How a communicator's ranks lie to each other.
#[derive(Default)]
pub(crate) struct Arrangement {
    /// Worked out by the first collective that asks, unless another communicator with this group has it.
    nodes: OnceLock<Arc<Nodes>>,
    topology: OnceLock<Arc<Topology>>,
}

impl Comm {
    #[inline]
    pub(crate) fn nodes(&self) -> &Arc<Nodes> {
        self.arrangement().nodes.get_or_init(|| {
            let (runtime, group, world) = (self.runtime(), self.group(), self.runtime().world());
            let known = world.arrangement().nodes.get().filter(|_| group.is_identical_to(world.group()));
            let find = || Nodes::new(group.size(), &|rank| runtime.node_of(group.world_rank(rank))).into();
            known.map_or_else(find, Arc::clone)
        })
    }

    /// Takes the nodes from the map of the whole job, which this communicator is.
    pub(crate) fn place_on(&self, hosts: &HostMap) {
        Nodes::of_hosts(hosts).into_iter().for_each(|nodes| _ = self.arrangement().nodes.set(nodes.into()));
    }

    /// Shares the nodes of a communicator with the same local group.
    pub(crate) fn copy_nodes(&self, other: &Comm) {
        self.arrangement().nodes.get_or_init(|| other.nodes().clone());
    }

    pub fn topology(&self) -> Option<&Topology> {
        self.arrangement().topology.get().map(Arc::as_ref)
    }

    pub fn require_topology(&self) -> Result<&Topology> {
        self.topology().ok_or_else(|| lacks("a topology"))
    }

    pub fn require_grid(&self) -> Result<&Grid> {
        self.topology().and_then(Topology::as_grid).ok_or_else(|| lacks("a Cartesian topology"))
    }

    pub fn require_graph(&self) -> Result<&Graph> {
        match self.topology().map(Topology::kind) {
            Some(Kind::Graph(graph)) => Ok(graph),
            _ => Err(lacks("a graph topology")),
        }
    }

    /// The topology, and the weights if it has them.
    pub fn require_distributed(&self) -> Result<(&Topology, Option<&Weights>)> {
        match self.topology() {
            Some(topology @ Topology { kind: Kind::Distributed(weights), .. }) => {
                Ok((topology, weights.as_ref()))
            }
            _ => Err(lacks("a distributed graph topology")),
        }
    }

    /// For a new communicator with the same group as `other`.
    pub(crate) fn copy_topology(&self, other: &Comm) {
        if let Some(topology) = other.arrangement().topology.get() {
            self.arrangement().topology.get_or_init(|| topology.clone());
        }
    }
}

fn lacks(what: &str) -> Error {
    Error::new(Class::Topology, format!("the communicator does not have {what}"))
}

/// The rank that this process gets in a topology of `size` ranks, if any.
pub fn place_in(comm: &Comm, size: usize) -> Result<Option<usize>> {
    comm.require_intra("a topology")?;
    if size > comm.size() {
        let message = format!("the topology needs {size} ranks, but the communicator has {}", comm.size());
        return Err(Error::new(Class::Arg, message));
    }
    Ok(Some(comm.rank()).filter(|&rank| rank < size))
}

/// The communicator of some of the channel's ranks, with the topology that `view` gives for a rank in it.
async fn arrange(
    channel: Channel<'_>,
    ranks: Vec<usize>,
    view: impl FnOnce(usize) -> Topology,
) -> Result<Option<Comm>> {
    let all = channel.comm().group();
    let group = match ranks.len() == all.size() {
        true => all.clone(),
        false => Group::new(ranks.into_iter().map(|rank| all.world_rank(rank)).collect()),
    };
    Ok(create::subset(channel, &group).await?.inspect(|comm| {
        comm.arrangement().topology.get_or_init(|| Arc::new(view(comm.rank())));
    }))
}
