//! The collectives that only move data.

use super::layout::{mixed, regular, varying};
use super::{Duties, in_place, peers, submit};
use crate::prelude::*;
use tramline_datatype::Buf;
use tramline_runtime::Comm;
use tramline_runtime::coll::{Blocks, Collective};

/// A buffer as C names it.
type Items = (Address, Count, DatatypeHandle);

#[inline(always)]
pub fn barrier(handle: CommHandle, form: Form) -> Result<()> {
    submit(handle, &handle.get()?.comm, Collective::Barrier, form)
}

#[inline]
pub fn bcast(
    address: Address,
    items: Count,
    ty: DatatypeHandle,
    root: i32,
    handle: CommHandle,
    form: Form,
) -> Result<()> {
    let comm = &handle.get()?.comm;
    let duties = Duties::of(comm, root)?;
    let buf = if duties.root || duties.member { buffer(address, items, ty)? } else { Buf::EMPTY };
    submit(handle, comm, Collective::Bcast { buf, root }, form)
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

#[inline]
pub fn gather(
    send: Address,
    send_count: Count,
    send_type: DatatypeHandle,
    recv: Address,
    recv_count: Count,
    recv_type: DatatypeHandle,
    root: i32,
    handle: CommHandle,
    form: Form,
) -> Result<()> {
    let comm = &handle.get()?.comm;
    let blocks = |peers| regular(recv, recv_count, recv_type, peers);
    let (send, recv) = rooted(comm, root, (send, send_count, send_type), blocks)?;
    submit(handle, comm, Collective::Gather { send, recv, root }, form)
}

pub fn gatherv(
    send: Address,
    send_count: Count,
    send_type: DatatypeHandle,
    recv: Address,
    counts: Wide,
    places: Wide,
    recv_type: DatatypeHandle,
    root: i32,
    handle: CommHandle,
    form: Form,
) -> Result<()> {
    let comm = &handle.get()?.comm;
    let blocks = |peers| varying(recv, counts, places, recv_type, peers);
    let (send, recv) = rooted(comm, root, (send, send_count, send_type), blocks)?;
    submit(handle, comm, Collective::Gather { send, recv, root }, form)
}

pub fn scatter(
    send: Address,
    send_count: Count,
    send_type: DatatypeHandle,
    recv: Address,
    recv_count: Count,
    recv_type: DatatypeHandle,
    root: i32,
    handle: CommHandle,
    form: Form,
) -> Result<()> {
    let comm = &handle.get()?.comm;
    let blocks = |peers| regular(send, send_count, send_type, peers);
    let (recv, send) = rooted(comm, root, (recv, recv_count, recv_type), blocks)?;
    submit(handle, comm, Collective::Scatter { send, recv, root }, form)
}

pub fn scatterv(
    send: Address,
    counts: Wide,
    places: Wide,
    send_type: DatatypeHandle,
    recv: Address,
    recv_count: Count,
    recv_type: DatatypeHandle,
    root: i32,
    handle: CommHandle,
    form: Form,
) -> Result<()> {
    let comm = &handle.get()?.comm;
    let blocks = |peers| varying(send, counts, places, send_type, peers);
    let (recv, send) = rooted(comm, root, (recv, recv_count, recv_type), blocks)?;
    submit(handle, comm, Collective::Scatter { send, recv, root }, form)
}

#[inline]
pub fn allgather(
    send: Address,
    send_count: Count,
    send_type: DatatypeHandle,
    recv: Address,
    recv_count: Count,
    recv_type: DatatypeHandle,
    handle: CommHandle,
    form: Form,
) -> Result<()> {
    let comm = &handle.get()?.comm;
    let send = if in_place(comm, send) { None } else { Some(buffer(send, send_count, send_type)?) };
    let recv = regular(recv, recv_count, recv_type, peers(comm))?;
    submit(handle, comm, Collective::Allgather { send, recv, uniform: true }, form)
}

pub fn allgatherv(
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
    let comm = &handle.get()?.comm;
    let send = if in_place(comm, send) { None } else { Some(buffer(send, send_count, send_type)?) };
    let recv = varying(recv, counts, places, recv_type, peers(comm))?;
    submit(handle, comm, Collective::Allgather { send, recv, uniform: false }, form)
}

#[inline]
pub fn alltoall(
    send: Address,
    send_count: Count,
    send_type: DatatypeHandle,
    recv: Address,
    recv_count: Count,
    recv_type: DatatypeHandle,
    handle: CommHandle,
    form: Form,
) -> Result<()> {
    let comm = &handle.get()?.comm;
    let send =
        if in_place(comm, send) { None } else { Some(regular(send, send_count, send_type, peers(comm))?) };
    let recv = regular(recv, recv_count, recv_type, peers(comm))?;
    submit(handle, comm, Collective::Alltoall { send, recv, uniform: true }, form)
}

pub fn alltoallv(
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
    let comm = &handle.get()?.comm;
    let send =
        (!in_place(comm, send)).then(|| varying(send, send_counts, send_places, send_type, peers(comm)));
    let recv = varying(recv, recv_counts, recv_places, recv_type, peers(comm))?;
    submit(handle, comm, Collective::Alltoall { send: send.transpose()?, recv, uniform: false }, form)
}

pub fn alltoallw(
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
    let comm = &handle.get()?.comm;
    let send =
        (!in_place(comm, send)).then(|| mixed(send, send_counts, send_places, send_types, peers(comm)));
    let recv = mixed(recv, recv_counts, recv_places, recv_types, peers(comm))?;
    submit(handle, comm, Collective::Alltoall { send: send.transpose()?, recv, uniform: false }, form)
}
