//! Send buffers that overlap receive buffers. MPI forbids that, but programs do it, so the data that is at
//! risk leaves from a copy. No other rank needs to know.

use super::peers;
use crate::prelude::*;
use std::ops::Range;
use tramline_datatype::Buf;
use tramline_runtime::coll::{Blocks, Collective};
use tramline_runtime::{Comm, Snapshot};

/// The blocks that a call sends and those that it receives, each with their number.
type Sides = [(Blocks, usize); 2];

#[inline(always)]
fn one(buf: &Buf) -> (Blocks, usize) {
    (Blocks::repeated(buf.clone()), 1)
}

/// `None` if the call has one buffer only.
fn sides(comm: &Comm, collective: &Collective) -> Option<Sides> {
    use Collective::*;
    let all = |blocks: &Blocks| (blocks.clone(), peers(comm));
    Some(match collective {
        Gather { send, recv, .. } | Allgather { send, recv, .. } => [one(send.as_ref()?), all(recv)],
        Scatter { send, recv, .. } => [all(send), one(recv.as_ref()?)],
        Alltoall { send, recv, .. } => [all(send.as_ref()?), all(recv)],
        NeighborAlltoall { send, recv } => {
            let topology = comm.topology()?;
            [(send.clone(), topology.destinations().len()), (recv.clone(), topology.sources().len())]
        }
        Reduce { operands, .. }
        | Allreduce { operands }
        | ReduceScatter { operands, .. }
        | Scan { operands, .. } => [one(operands.send.as_ref()?), one(&operands.recv)],
        Barrier | Bcast { .. } => return None,
    })
}

/// The addresses from the lowest byte of `count` blocks to the highest.
#[inline(always)]
fn hull(blocks: &Blocks, count: usize) -> Range<usize> {
    blocks.joined(count).map_or_else(|| scattered_hull(blocks, count), |run| run.span())
}

fn spans(blocks: &Blocks, count: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).map(|index| blocks.get(index).span()).filter(|span| !span.is_empty())
}

#[inline(never)]
fn scattered_hull(blocks: &Blocks, count: usize) -> Range<usize> {
    spans(blocks, count).reduce(|all, span| all.start.min(span.start)..all.end.max(span.end)).unwrap_or(0..0)
}

/// A quick test, which is false for nearly every call.
#[inline(always)]
pub fn is_possible(comm: &Comm, collective: &Collective) -> bool {
    use Collective::*;
    let (sent, received) = match collective {
        Gather { send: Some(own), recv: blocks, .. }
        | Allgather { send: Some(own), recv: blocks, .. }
        | Scatter { send: blocks, recv: Some(own), .. } => (own.span(), hull(blocks, peers(comm))),
        Alltoall { send: Some(send), recv, .. } => (hull(send, peers(comm)), hull(recv, peers(comm))),
        NeighborAlltoall { send, recv } => {
            let Some(topology) = comm.topology() else { return false };
            (hull(send, topology.destinations().len()), hull(recv, topology.sources().len()))
        }
        Reduce { operands, .. }
        | Allreduce { operands }
        | ReduceScatter { operands, .. }
        | Scan { operands, .. } => {
            return operands.send.as_ref().is_some_and(|send| send.overlaps(&operands.recv));
        }
        _ => return false,
    };
    sent.start.max(received.start) < sent.end.min(received.end)
}

/// Points the call at a copy of each block to send that a receive might overwrite. The copies must outlive it.
///
/// # Safety
/// The blocks to send are readable.
pub unsafe fn stage(comm: &Comm, collective: &mut Collective) -> Result<Vec<Snapshot>> {
    use Collective::*;
    if let Reduce { operands, .. } | Allreduce { operands } | Scan { operands, .. } = collective
        && comm.remote_group().is_none()
        && operands.send.as_ref().is_some_and(|send| send.span() == operands.recv.span())
    {
        // Both have one type and count, so they are the same buffer.
        operands.send = None;
    }
    let Some([(send, sent), (recv, received)]) = sides(comm, collective) else { return Ok(Vec::new()) };

    // In order of their starts, each with the highest end so far.
    let mut written: Vec<_> = spans(&recv, received).collect();
    written.sort_unstable_by_key(|span| span.start);
    for index in 1..written.len() {
        written[index].end = written[index].end.max(written[index - 1].end);
    }
    let (mut copies, mut blocks) = (Vec::new(), Vec::with_capacity(sent));
    for mut block in (0..sent).map(|index| send.get(index)) {
        let span = block.span();
        let below = &written[..written.partition_point(|other| other.start < span.end)];
        if !span.is_empty() && below.last().is_some_and(|other| other.end > span.start) {
            // SAFETY: the block is one of those to send, which are readable.
            let copy = unsafe { Snapshot::of(&block) }?;
            block = copy.buf();
            copies.push(copy);
        }
        blocks.push(block);
    }
    match collective {
        _ if copies.is_empty() => {}
        Gather { send, .. } | Allgather { send, .. } => *send = blocks.pop(),
        Scatter { send, .. } | NeighborAlltoall { send, .. } => *send = Blocks::listed(blocks),
        Alltoall { send, .. } => *send = Some(Blocks::listed(blocks)),
        Reduce { operands, .. }
        | Allreduce { operands }
        | ReduceScatter { operands, .. }
        | Scan { operands, .. } => {
            operands.send = blocks.pop();
        }
        Barrier | Bcast { .. } => {}
    }
    Ok(copies)
}
