//! The collectives among a topology's neighbours.

use super::layout::{mixed, regular, varying};
use super::submit;
use crate::prelude::*;
use tramline_runtime::coll::{Blocks, Collective};

/// Each closure is given the number of its blocks.
fn exchange(
    handle: CommHandle,
    form: Form,
    send: &dyn Fn(usize) -> Result<Blocks>,
    recv: &dyn Fn(usize) -> Result<Blocks>,
) -> Result<()> {
    let comm = &handle.get()?.comm;
    let topology = comm.require_topology()?;
    let blocks = |make: &dyn Fn(usize) -> Result<Blocks>, peers: &[i32]| match peers.len() {
        0 => Ok(Blocks::UNUSED),
        peers => make(peers),
    };
    let (send, recv) = (blocks(send, topology.destinations())?, blocks(recv, topology.sources())?);
    submit(handle, comm, Collective::NeighborAlltoall { send, recv }, form)
}

pub fn neighbor_allgather(
    send: Address,
    send_count: Count,
    send_type: DatatypeHandle,
    recv: Address,
    recv_count: Count,
    recv_type: DatatypeHandle,
    handle: CommHandle,
    form: Form,
) -> Result<()> {
    let send = |_| buffer(send, send_count, send_type).map(Blocks::repeated);
    exchange(handle, form, &send, &|peers| regular(recv, recv_count, recv_type, peers))
}

pub fn neighbor_allgatherv(
    send: Address,
    send_count: Count,
    send_type: DatatypeHandle,
    recv: Address,
    counts: Wide,
    places: Wide,
    recv_type: DatatypeHandle,
    handle: CommHandle,
    form: Form,
) -> Result<()> {
    let send = |_| buffer(send, send_count, send_type).map(Blocks::repeated);
    exchange(handle, form, &send, &|peers| varying(recv, counts, places, recv_type, peers))
}

pub fn neighbor_alltoall(
    send: Address,
    send_count: Count,
    send_type: DatatypeHandle,
    recv: Address,
    recv_count: Count,
    recv_type: DatatypeHandle,
    handle: CommHandle,
    form: Form,
) -> Result<()> {
    let send = |peers| regular(send, send_count, send_type, peers);
    exchange(handle, form, &send, &|peers| regular(recv, recv_count, recv_type, peers))
}

pub fn neighbor_alltoallv(
    send: Address,
    send_counts: Wide,
    send_places: Wide,
    send_type: DatatypeHandle,
    recv: Address,
    recv_counts: Wide,
    recv_places: Wide,
    recv_type: DatatypeHandle,
    handle: CommHandle,
    form: Form,
) -> Result<()> {
    let send = |peers| varying(send, send_counts, send_places, send_type, peers);
    exchange(handle, form, &send, &|peers| varying(recv, recv_counts, recv_places, recv_type, peers))
}

pub fn neighbor_alltoallw(
    send: Address,
    send_counts: Wide,
    send_places: Wide,
    send_types: Ptr<DatatypeHandle>,
    recv: Address,
    recv_counts: Wide,
    recv_places: Wide,
    recv_types: Ptr<DatatypeHandle>,
    handle: CommHandle,
    form: Form,
) -> Result<()> {
    let send = |peers| mixed(send, send_counts, send_places, send_types, peers);
    exchange(handle, form, &send, &|peers| mixed(recv, recv_counts, recv_places, recv_types, peers))
}
