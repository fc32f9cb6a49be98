//! All-to-all. Among many ranks, small blocks share the messages of Bruck's algorithm; every other block
//! goes straight to its rank.

use super::FEW;
use super::memory::{Scratch, Span, Table};
use super::records::{Limit, Records};
use super::transfers::{Transfers, out_of_step};
use super::tree::{ahead, behind, distances};
use crate::{Channel, PROC_NULL, Result};

/// `send` is `None` in place.
pub(super) async fn alltoall(channel: Channel<'_>, send: Option<Table<'_>>, recv: Table<'_>) -> Result<()> {
    let (rank, size) = (channel.rank(), channel.size());
    let (source, limit) = (send.unwrap_or(recv), Limit::for_all_pairs(size));
    let many = size > FEW;
    let scratch = Scratch::new(if many { 2 * limit.room(size) } else { 0 })?;
    let copy = Scratch::new(match send {
        Some(_) => 0,
        None => (0..size).filter(|&peer| peer != rank).map(|peer| recv.get(peer).len()).max().unwrap_or(0),
    })?;
    let mut transfers = Transfers::new(channel);
    // A small block is copied at once, and a large one while the others are on their way.
    let mut own = send.map(|send| send.get(rank));
    if let Some(own) = own.take_if(|own| many && limit.admits(own)) {
        transfers.copy(&recv.get(rank), &own);
    }
    if many {
        bruck(channel, source, limit, scratch.span()).await?;
    }
    for step in 0..size {
        // In place, a block is replaced by that of the rank which it goes to, so ranks meet in pairs.
        let (to, from) = match send {
            Some(_) => (ahead(rank, step, size), behind(rank, step, size)),
            None => (behind(step, rank, size), behind(step, rank, size)),
        };
        if to == rank {
            continue;
        }
        let mut block = source.get(to);
        if !many || !limit.admits(&block) {
            if send.is_none() {
                transfers.wait().await?;
                let saved = copy.span().first(block.len());
                block.read(0, saved);
                block = saved.data();
            }
            transfers.send(block, to);
        }
        let slot = many.then(|| scratch.span().cell(behind(rank, from, size), limit.room(1)));
        match slot.map(|slot| Records(slot).block()).transpose()?.flatten() {
            Some(block) => transfers.copy(&recv.get(from), &block.data()),
            None => transfers.recv(recv.get(from), from),
        }
        transfers.pace().await?;
    }
    if let Some(own) = own {
        transfers.copy(&recv.get(rank), &own);
    }
    transfers.finish().await
}

/// Leaves in slot `k` of `room` the record from the rank that is `k` behind. In each round, the records
/// whose way has that bit set move on by that distance.
async fn bruck(channel: Channel<'_>, send: Table<'_>, limit: Limit, room: Span<'_>) -> Result<()> {
    let (rank, size) = (channel.rank(), channel.size());
    let slot = |way| room.cell(way, limit.room(1));
    let [outgoing, incoming] =
        [0, 1].map(|half| room.after(limit.room(size)).cell(half, limit.room(size / 2)));
    for way in 1..size {
        limit.put(slot(way), &send.get(ahead(rank, way, size)));
    }
    let mut transfers = Transfers::new(channel);
    for distance in distances(size) {
        let moving = || (distance..size).filter(|way| way & distance != 0);
        let mut len = 0;
        for way in moving() {
            let record = Records(slot(way)).raw(1)?;
            outgoing.after(len).copy_from(record);
            len += record.len();
        }
        transfers.send(outgoing.first(len).data(), ahead(rank, distance, size));
        let len =
            transfers.take(incoming.data(), behind(rank, distance, size)).await?.ok_or_else(out_of_step)?;
        let mut records = Records(incoming.first(len));
        for way in moving() {
            let record = records.raw(1)?;
            if record.len() > limit.room(1) {
                return Err(out_of_step());
            }
            slot(way).copy_from(record);
        }
        transfers.wait().await?;
    }
    transfers.finish().await
}

/// Exchanges a block with each neighbour in the communicator's topology.
pub(super) async fn with_neighbors(channel: Channel<'_>, send: Table<'_>, recv: Table<'_>) -> Result<()> {
    let topology = channel.comm().require_topology()?;
    let mut transfers = Transfers::new(channel);
    for (index, &to) in topology.destinations().iter().enumerate().filter(|(_, to)| **to != PROC_NULL) {
        transfers.send(send.get(index), to as usize);
    }
    // What leaves a grid's rank downwards arrives from above. Taking each pair in the other order keeps
    // that so when both neighbours are one rank.
    let flip = usize::from(topology.as_grid().is_some());
    for index in (0..topology.sources().len()).map(|index| index ^ flip) {
        if topology.sources()[index] != PROC_NULL {
            transfers.recv(recv.get(index), topology.sources()[index] as usize);
        }
    }
    transfers.finish().await
}
