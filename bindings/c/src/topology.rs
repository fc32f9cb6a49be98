//! Process topologies.

use crate::create::derive;
use crate::group::defined;
use crate::prelude::*;
use tramline_runtime::topology::{self, Edge, Graph, Grid, Kind};

/// Writes as many values as the array has room for.
fn fill(out: ArrayMut<c_int>, room: c_int, values: impl IntoIterator<Item = c_int>) -> Result<()> {
    out.write(values.into_iter().take(size(room, "the array's length")?))
}

pub fn topo_test(comm: CommHandle, out: Ptr<c_int>) -> Result<()> {
    out.set(match comm.get()?.comm.topology().map(|topology| topology.kind()) {
        Some(Kind::Grid(_)) => MPI_CART,
        Some(Kind::Graph(_)) => MPI_GRAPH,
        Some(Kind::Distributed(_)) => MPI_DIST_GRAPH,
        None => MPI_UNDEFINED,
    })
}

fn dimensions(ndims: c_int) -> Result<usize> {
    ensure!(ndims >= 0, MPI_ERR_DIMS, "ndims {ndims} is negative");
    Ok(ndims as usize)
}

pub fn dims_create(ranks: c_int, ndims: c_int, dims: ArrayMut<c_int>) -> Result<()> {
    let mut lengths = dims.to_vec(dimensions(ndims)?)?;
    topology::fill_dims(ranks, &mut lengths)?;
    dims.write(lengths)
}

fn grid(ndims: c_int, dims: Array<c_int>, periods: Array<c_int>) -> Result<Grid> {
    let (dims, periods) = (dims.to_vec(dimensions(ndims)?)?, periods.to_vec(dimensions(ndims)?)?);
    Ok(Grid::new(dims.iter().zip(periods).map(|(&len, periodic)| (len, periodic != 0)))?)
}

pub fn cart_create(
    comm: CommHandle,
    ndims: c_int,
    dims: Array<c_int>,
    periods: Array<c_int>,
    _reorder: c_int,
    out: Ptr<CommHandle>,
) -> Result<()> {
    let grid = grid(ndims, dims, periods)?;
    derive(comm, MPI_INFO_NULL, out, |comm| comm.collectively(|channel| topology::grid(channel, grid)))
}

pub fn cart_map(
    comm: CommHandle,
    ndims: c_int,
    dims: Array<c_int>,
    periods: Array<c_int>,
    out: Ptr<c_int>,
) -> Result<()> {
    out.set(defined(topology::place_in(&comm.get()?.comm, grid(ndims, dims, periods)?.size())?))
}

pub fn cart_sub(comm: CommHandle, keep: Array<c_int>, out: Ptr<CommHandle>) -> Result<()> {
    let keep = keep.to_vec(comm.get()?.comm.require_grid()?.dims().len())?;
    let keep: Vec<bool> = keep.iter().map(|&keep| keep != 0).collect();
    derive(comm, MPI_INFO_NULL, out, |comm| comm.collectively(|channel| topology::subgrid(channel, &keep)))
}

pub fn cartdim_get(comm: CommHandle, out: Ptr<c_int>) -> Result<()> {
    out.set(comm.get()?.comm.require_grid()?.dims().len() as c_int)
}

pub fn cart_get(
    handle: CommHandle,
    room: c_int,
    dims: ArrayMut<c_int>,
    periods: ArrayMut<c_int>,
    coords: ArrayMut<c_int>,
) -> Result<()> {
    let comm = &handle.get()?.comm;
    cart_coords(handle, comm.rank() as c_int, room, coords)?;
    fill(dims, room, comm.require_grid()?.dims().map(|(len, _)| len))?;
    fill(periods, room, comm.require_grid()?.dims().map(|(_, periodic)| periodic.into()))
}

pub fn cart_coords(comm: CommHandle, rank: c_int, room: c_int, out: ArrayMut<c_int>) -> Result<()> {
    let comm = &comm.get()?.comm;
    let coordinates = comm.require_grid()?.coordinates(rank)?;
    let ndims = coordinates.len() as c_int;
    ensure!(room >= ndims, MPI_ERR_ARG, "maxdims is {room}, but the grid has {ndims} dimensions");
    fill(out, room, coordinates)
}

pub fn cart_rank(comm: CommHandle, coords: Array<c_int>, out: Ptr<c_int>) -> Result<()> {
    let comm = &comm.get()?.comm;
    let grid = comm.require_grid()?;
    out.set(grid.rank_at(&coords.to_vec(grid.dims().len())?)?)
}

pub fn cart_shift(
    comm: CommHandle,
    dimension: c_int,
    steps: c_int,
    source: Ptr<c_int>,
    dest: Ptr<c_int>,
) -> Result<()> {
    let comm = &comm.get()?.comm;
    let [before, after] = comm.require_grid()?.shift(comm.rank(), dimension, steps)?;
    source.set(rank_out(before))?;
    dest.set(rank_out(after))
}

fn graph(nodes: c_int, ends: Array<c_int>, edges: Array<c_int>) -> Result<Graph> {
    let ends = ends.to_vec(size(nodes, "nnodes")?)?;
    Ok(Graph::new(&ends, &edges.to_vec(size(ends.last().copied().unwrap_or(0), "the last index")?)?)?)
}

pub fn graph_create(
    comm: CommHandle,
    nodes: c_int,
    ends: Array<c_int>,
    edges: Array<c_int>,
    _reorder: c_int,
    out: Ptr<CommHandle>,
) -> Result<()> {
    let graph = graph(nodes, ends, edges)?;
    derive(comm, MPI_INFO_NULL, out, |comm| comm.collectively(|channel| topology::graph(channel, graph)))
}

pub fn graph_map(
    comm: CommHandle,
    nodes: c_int,
    ends: Array<c_int>,
    edges: Array<c_int>,
    out: Ptr<c_int>,
) -> Result<()> {
    out.set(defined(topology::place_in(&comm.get()?.comm, graph(nodes, ends, edges)?.ends().len())?))
}

pub fn graphdims_get(comm: CommHandle, nodes: Ptr<c_int>, edges: Ptr<c_int>) -> Result<()> {
    let comm = &comm.get()?.comm;
    let graph = comm.require_graph()?;
    nodes.set(graph.ends().len() as c_int)?;
    edges.set(graph.edges().len() as c_int)
}

pub fn graph_get(
    comm: CommHandle,
    ends_room: c_int,
    edges_room: c_int,
    ends: ArrayMut<c_int>,
    edges: ArrayMut<c_int>,
) -> Result<()> {
    let comm = &comm.get()?.comm;
    let graph = comm.require_graph()?;
    fill(ends, ends_room, graph.ends().iter().copied())?;
    fill(edges, edges_room, graph.edges().iter().copied())
}

pub fn graph_neighbors_count(comm: CommHandle, rank: c_int, out: Ptr<c_int>) -> Result<()> {
    out.set(comm.get()?.comm.require_graph()?.neighbors(rank)?.len() as c_int)
}

pub fn graph_neighbors(comm: CommHandle, rank: c_int, room: c_int, out: ArrayMut<c_int>) -> Result<()> {
    fill(out, room, comm.get()?.comm.require_graph()?.neighbors(rank)?.iter().copied())
}

fn is_weighted<const WRITABLE: bool>(weights: Array<c_int, WRITABLE>) -> bool {
    weights.addr() != MPI_UNWEIGHTED
}

/// The weight of edge `index`; 1 in a graph without weights.
fn weight(weights: Array<c_int>, index: usize) -> Result<c_int> {
    ensure!(
        weights.addr() != MPI_WEIGHTS_EMPTY,
        MPI_ERR_ARG,
        "the weights are MPI_WEIGHTS_EMPTY, but there are edges"
    );
    if is_weighted(weights) { weights.at(index).get() } else { Ok(1) }
}

pub fn dist_graph_create_adjacent(
    comm: CommHandle,
    indegree: c_int,
    sources: Array<c_int>,
    source_weights: Array<c_int>,
    outdegree: c_int,
    destinations: Array<c_int>,
    destination_weights: Array<c_int>,
    info: InfoHandle,
    _reorder: c_int,
    out: Ptr<CommHandle>,
) -> Result<()> {
    let (own, mut incoming, mut outgoing) = (comm.get()?.comm.rank() as c_int, Vec::new(), Vec::new());
    for (index, &source) in sources.to_vec(size(indegree, "indegree")?)?.iter().enumerate() {
        incoming.push(Edge {
            source: rank_in(source),
            destination: own,
            weight: weight(source_weights, index)?,
        });
    }
    for (index, &destination) in destinations.to_vec(size(outdegree, "outdegree")?)?.iter().enumerate() {
        outgoing.push(Edge {
            source: own,
            destination: rank_in(destination),
            weight: weight(destination_weights, index)?,
        });
    }
    let weighted = is_weighted(source_weights) || is_weighted(destination_weights);
    derive(comm, info, out, |comm| {
        comm.collectively(|channel| topology::adjacent(channel, &incoming, &outgoing, weighted))
    })
}

pub fn dist_graph_create(
    comm: CommHandle,
    n: c_int,
    sources: Array<c_int>,
    degrees: Array<c_int>,
    destinations: Array<c_int>,
    weights: Array<c_int>,
    info: InfoHandle,
    _reorder: c_int,
    out: Ptr<CommHandle>,
) -> Result<()> {
    let (n, mut edges) = (size(n, "n")?, Vec::new());
    for (&source, degree) in sources.to_vec(n)?.iter().zip(degrees.to_vec(n)?) {
        for _ in 0..size(degree, "a degree of")? {
            let (destination, weight) = (destinations.at(edges.len()).get()?, weight(weights, edges.len())?);
            edges.push(Edge { source, destination, weight });
        }
    }
    derive(comm, info, out, |comm| {
        comm.collectively(|channel| topology::distributed(channel, &edges, is_weighted(weights)))
    })
}

pub fn dist_graph_neighbors_count(
    comm: CommHandle,
    indegree: Ptr<c_int>,
    outdegree: Ptr<c_int>,
    weighted: Ptr<c_int>,
) -> Result<()> {
    let comm = &comm.get()?.comm;
    let (topology, weights) = comm.require_distributed()?;
    indegree.set(topology.sources().len() as c_int)?;
    outdegree.set(topology.destinations().len() as c_int)?;
    weighted.set_flag(weights.is_some())
}

pub fn dist_graph_neighbors(
    comm: CommHandle,
    in_room: c_int,
    sources: ArrayMut<c_int>,
    source_weights: ArrayMut<c_int>,
    out_room: c_int,
    destinations: ArrayMut<c_int>,
    destination_weights: ArrayMut<c_int>,
) -> Result<()> {
    let comm = &comm.get()?.comm;
    let (topology, weights) = comm.require_distributed()?;
    fill(sources, in_room, topology.sources().iter().copied().map(rank_out))?;
    fill(destinations, out_room, topology.destinations().iter().copied().map(rank_out))?;
    let Some(weights) = weights else { return Ok(()) };
    let wanted = |out: ArrayMut<c_int>, room| {
        if is_weighted(out) && out.addr() != MPI_WEIGHTS_EMPTY { room } else { 0 }
    };
    fill(source_weights, wanted(source_weights, in_room), weights.sources.iter().copied())?;
    fill(destination_weights, wanted(destination_weights, out_room), weights.destinations.iter().copied())
}
