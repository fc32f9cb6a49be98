//! The collectives that combine data.

use super::layout::total;
use super::{Duties, in_place};
use crate::prelude::*;
use tramline_datatype::Buf;
use tramline_runtime::Comm;
use tramline_runtime::coll::{Collective, Operands, Shares};

/// For a call in which every rank gives `items` and gets as many.
#[inline(always)]
fn operands(
    comm: &Comm,
    send: Address,
    recv: Address,
    items: Count,
    ty: DatatypeHandle,
    op: OpHandle,
) -> Result<Operands> {
    let send = if in_place(comm, send) { None } else { Some(buffer(send, items, ty)?) };
    Ok(Operands { send, recv: buffer(recv, items, ty)?, op: op.reduction(ty)? })
}

#[inline(always)]
pub fn allreduce(
    send: Address,
    recv: Address,
    items: Count,
    ty: DatatypeHandle,
    op: OpHandle,
    comm: &Comm,
) -> Result<Collective> {
    Ok(Collective::Allreduce { operands: operands(comm, send, recv, items, ty, op)? })
}

#[inline(always)]
pub fn reduce(
    send: Address,
    recv: Address,
    items: Count,
    ty: DatatypeHandle,
    op: OpHandle,
    root: i32,
    comm: &Comm,
) -> Result<Collective> {
    Ok(match Duties::of(comm, root)? {
        // Such a rank need not name a valid type or operation, and has as little to do as in a broadcast.
        Duties { root: false, member: false } => Collective::Bcast { buf: Buf::EMPTY, root },
        duties => {
            let idle = !duties.member || (duties.root && in_place(comm, send));
            let send = if idle { None } else { Some(buffer(send, items, ty)?) };
            let recv = if duties.root { buffer(recv, items, ty)? } else { Buf::EMPTY };
            Collective::Reduce { operands: Operands { send, recv, op: op.reduction(ty)? }, root }
        }
    })
}

#[inline(always)]
pub fn scan<const INCLUSIVE: bool>(
    send: Address,
    recv: Address,
    items: Count,
    ty: DatatypeHandle,
    op: OpHandle,
    comm: &Comm,
) -> Result<Collective> {
    comm.require_intra("a scan")?;
    let operands = match comm.rank() {
        0 if !INCLUSIVE && !in_place(comm, send) => {
            Operands { send: Some(buffer(send, items, ty)?), recv: Buf::EMPTY, op: op.reduction(ty)? }
        }
        _ => operands(comm, send, recv, items, ty, op)?,
    };
    Ok(Collective::Scan { operands, inclusive: INCLUSIVE })
}

pub fn reduce_scatter_block(
    send: Address,
    recv: Address,
    items: Count,
    ty: DatatypeHandle,
    op: OpHandle,
    comm: &Comm,
) -> Result<Collective> {
    let operands = scattered(comm, (send, total(items, comm.size())?), (recv, items), ty, op)?;
    let shares = Shares::Even(items as usize * ty.committed()?.size());
    Ok(Collective::ReduceScatter { operands, shares })
}

pub fn reduce_scatter(
    send: Address,
    recv: Address,
    counts: Wides,
    ty: DatatypeHandle,
    op: OpHandle,
    comm: &Comm,
) -> Result<Collective> {
    let (counts, item) = (counts.to_vec(comm.size())?, ty.committed()?.size());
    let mut all: Count = 0;
    for &items in &counts {
        let sum = all.checked_add(count(items)? as Count);
        all = sum.ok_or_else(|| error!(MPI_ERR_COUNT, "the counts add up to more than any memory"))?;
    }
    let operands = scattered(comm, (send, all), (recv, counts[comm.rank()]), ty, op)?;
    let shares = Shares::Listed(counts.iter().map(|&items| items as usize * item).collect());
    Ok(Collective::ReduceScatter { operands, shares })
}

fn scattered(
    comm: &Comm,
    (send, all): (Address, Count),
    (recv, own): (Address, Count),
    ty: DatatypeHandle,
    op: OpHandle,
) -> Result<Operands> {
    if in_place(comm, send) {
        return operands(comm, send, recv, all, ty, op);
    }
    Ok(Operands { send: Some(buffer(send, all, ty)?), recv: buffer(recv, own, ty)?, op: op.reduction(ty)? })
}
