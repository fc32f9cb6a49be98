//! The collectives among a topology's neighbours.

use super::layout::{mixed, regular, varying};
use crate::prelude::*;
use tramline_runtime::Comm;
use tramline_runtime::coll::{Blocks, Collective};

/// Each closure is given the number of its blocks.
fn exchange(
    comm: &Comm,
    send: &dyn Fn(usize) -> Result<Blocks>,
    recv: &dyn Fn(usize) -> Result<Blocks>,
) -> Result<Collective> {
    let topology = comm.require_topology()?;
    let blocks = |make: &dyn Fn(usize) -> Result<Blocks>, peers: &[i32]| match peers.len() {
        0 => Ok(Blocks::UNUSED),
        peers => make(peers),
    };
    let (send, recv) = (blocks(send, topology.destinations())?, blocks(recv, topology.sources())?);
    Ok(Collective::NeighborAlltoall { send, recv })
}

pub fn neighbor_allgather(
    send: Address,
    send_count: Count,
    send_type: DatatypeHandle,
    recv: Address,
    recv_count: Count,
    recv_type: DatatypeHandle,
    comm: &Comm,
) -> Result<Collective> {
    let send = |_| buffer(send, send_count, send_type).map(Blocks::repeated);
    exchange(comm, &send, &|peers| regular(recv, recv_count, recv_type, peers))
}

pub fn neighbor_allgatherv(
    send: Address,
    send_count: Count,
    send_type: DatatypeHandle,
    recv: Address,
    counts: Wides,
    places: Wides,
    recv_type: DatatypeHandle,
    comm: &Comm,
) -> Result<Collective> {
    let send = |_| buffer(send, send_count, send_type).map(Blocks::repeated);
    exchange(comm, &send, &|peers| varying(recv, counts, places, recv_type, peers))
}

pub fn neighbor_alltoall(
    send: Address,
    send_count: Count,
    send_type: DatatypeHandle,
    recv: Address,
    recv_count: Count,
    recv_type: DatatypeHandle,
    comm: &Comm,
) -> Result<Collective> {
    let send = |peers| regular(send, send_count, send_type, peers);
    exchange(comm, &send, &|peers| regular(recv, recv_count, recv_type, peers))
}

pub fn neighbor_alltoallv(
    send: Address,
    send_counts: Wides,
    send_places: Wides,
    send_type: DatatypeHandle,
    recv: Address,
    recv_counts: Wides,
    recv_places: Wides,
    recv_type: DatatypeHandle,
    comm: &Comm,
) -> Result<Collective> {
    let send = |peers| varying(send, send_counts, send_places, send_type, peers);
    exchange(comm, &send, &|peers| varying(recv, recv_counts, recv_places, recv_type, peers))
}

pub fn neighbor_alltoallw(
    send: Address,
    send_counts: Wides,
    send_places: Wides,
    send_types: Array<DatatypeHandle>,
    recv: Address,
    recv_counts: Wides,
    recv_places: Wides,
    recv_types: Array<DatatypeHandle>,
    comm: &Comm,
) -> Result<Collective> {
    let send = |peers| mixed(send, send_counts, send_places, send_types, peers);
    exchange(comm, &send, &|peers| mixed(recv, recv_counts, recv_places, recv_types, peers))
}
