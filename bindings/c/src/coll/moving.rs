//! The collectives that only move data.

use super::layout::{mixed, regular, varying};
use super::{Duties, in_place, peers};
use crate::prelude::*;
use tramline_datatype::Buf;
use tramline_runtime::Comm;
use tramline_runtime::coll::{Blocks, Collective};

/// A buffer as C names it.
type Items = (Address, Count, DatatypeHandle);

#[inline(always)]
pub fn barrier(_: &Comm) -> Result<Collective> {
    Ok(Collective::Barrier)
}

#[inline(always)]
pub fn bcast(
    address: Address,
    items: Count,
    ty: DatatypeHandle,
    root: i32,
    comm: &Comm,
) -> Result<Collective> {
    let duties = Duties::of(comm, root)?;
    let buf = if duties.root || duties.member { buffer(address, items, ty)? } else { Buf::EMPTY };
    Ok(Collective::Bcast { buf, root })
}

/// This rank's own block (`None` in place) and the root's blocks, of a gather or a scatter.
#[inline(always)]
fn rooted(
    comm: &Comm,
    root: i32,
    (address, items, ty): Items,
    blocks: impl FnOnce(usize) -> Result<Blocks>,
) -> Result<(Option<Buf>, Blocks)> {
    let duties = Duties::of(comm, root)?;
    let idle = !duties.member || (duties.root && in_place(comm, address));
    let own = if idle { None } else { Some(buffer(address, items, ty)?) };
    Ok((own, if duties.root { blocks(peers(comm))? } else { Blocks::UNUSED }))
}

#[inline(always)]
pub fn gather(
    send: Address,
    send_count: Count,
    send_type: DatatypeHandle,
    recv: Address,
    recv_count: Count,
    recv_type: DatatypeHandle,
    root: i32,
    comm: &Comm,
) -> Result<Collective> {
    let blocks = |peers| regular(recv, recv_count, recv_type, peers);
    let (send, recv) = rooted(comm, root, (send, send_count, send_type), blocks)?;
    Ok(Collective::Gather { send, recv, root })
}

pub fn gatherv(
    send: Address,
    send_count: Count,
    send_type: DatatypeHandle,
    recv: Address,
    counts: Wides,
    places: Wides,
    recv_type: DatatypeHandle,
    root: i32,
    comm: &Comm,
) -> Result<Collective> {
    let blocks = |peers| varying(recv, counts, places, recv_type, peers);
    let (send, recv) = rooted(comm, root, (send, send_count, send_type), blocks)?;
    Ok(Collective::Gather { send, recv, root })
}

#[inline(always)]
pub fn scatter(
    send: Address,
    send_count: Count,
    send_type: DatatypeHandle,
    recv: Address,
    recv_count: Count,
    recv_type: DatatypeHandle,
    root: i32,
    comm: &Comm,
) -> Result<Collective> {
    let blocks = |peers| regular(send, send_count, send_type, peers);
    let (recv, send) = rooted(comm, root, (recv, recv_count, recv_type), blocks)?;
    Ok(Collective::Scatter { send, recv, root })
}

pub fn scatterv(
    send: Address,
    counts: Wides,
    places: Wides,
    send_type: DatatypeHandle,
    recv: Address,
    recv_count: Count,
    recv_type: DatatypeHandle,
    root: i32,
    comm: &Comm,
) -> Result<Collective> {
    let blocks = |peers| varying(send, counts, places, send_type, peers);
    let (recv, send) = rooted(comm, root, (recv, recv_count, recv_type), blocks)?;
    Ok(Collective::Scatter { send, recv, root })
}

#[inline(always)]
pub fn allgather(
    send: Address,
    send_count: Count,
    send_type: DatatypeHandle,
    recv: Address,
    recv_count: Count,
    recv_type: DatatypeHandle,
    comm: &Comm,
) -> Result<Collective> {
    let send = if in_place(comm, send) { None } else { Some(buffer(send, send_count, send_type)?) };
    let recv = regular(recv, recv_count, recv_type, peers(comm))?;
    Ok(Collective::Allgather { send, recv, uniform: true })
}

pub fn allgatherv(
    send: Address,
    send_count: Count,
    send_type: DatatypeHandle,
    recv: Address,
    counts: Wides,
    places: Wides,
    recv_type: DatatypeHandle,
    comm: &Comm,
) -> Result<Collective> {
    let send = if in_place(comm, send) { None } else { Some(buffer(send, send_count, send_type)?) };
    let recv = varying(recv, counts, places, recv_type, peers(comm))?;
    Ok(Collective::Allgather { send, recv, uniform: false })
}

#[inline(always)]
pub fn alltoall(
    send: Address,
    send_count: Count,
    send_type: DatatypeHandle,
    recv: Address,
    recv_count: Count,
    recv_type: DatatypeHandle,
    comm: &Comm,
) -> Result<Collective> {
    let send =
        if in_place(comm, send) { None } else { Some(regular(send, send_count, send_type, peers(comm))?) };
    let recv = regular(recv, recv_count, recv_type, peers(comm))?;
    Ok(Collective::Alltoall { send, recv, uniform: true })
}

pub fn alltoallv(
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
    let send =
        (!in_place(comm, send)).then(|| varying(send, send_counts, send_places, send_type, peers(comm)));
    let recv = varying(recv, recv_counts, recv_places, recv_type, peers(comm))?;
    Ok(Collective::Alltoall { send: send.transpose()?, recv, uniform: false })
}

pub fn alltoallw(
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
    let send =
        (!in_place(comm, send)).then(|| mixed(send, send_counts, send_places, send_types, peers(comm)));
    let recv = mixed(recv, recv_counts, recv_places, recv_types, peers(comm))?;
    Ok(Collective::Alltoall { send: send.transpose()?, recv, uniform: false })
}
