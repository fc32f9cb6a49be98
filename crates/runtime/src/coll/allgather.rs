//! Allgather. Among many ranks, small blocks go up a tree and down again, and the others round a ring
//! that enters each node once.

use super::FEW;
use super::bcast::Announced;
use super::gather::{collect, pass_on};
use super::memory::{Data, Scratch, Table};
use super::records::{Limit, Records};
use super::transfers::{Transfers, truncated};
use super::tree::{Shape, Tree, ahead, behind};
use crate::{Channel, Result};

pub(super) async fn allgather(channel: Channel<'_>, send: Option<&Data<'_>>, recv: Table<'_>) -> Result<()> {
    let (rank, size) = (channel.rank(), channel.size());
    recv.prepare_short(channel.comm().runtime(), size);
    let own = send.cloned().unwrap_or_else(|| recv.get(rank));
    if size > FEW {
        return Box::pin(allgather_among_many(channel, &own, send.is_none(), recv)).await;
    }
    let mut transfers = Transfers::new(channel);
    for step in 1..size {
        let from = behind(rank, step, size);
        transfers.send(own.clone(), ahead(rank, step, size));
        transfers.recv(recv.get(from), from);
    }
    if send.is_some() {
        transfers.copy(&recv.get(rank), &own);
    }
    transfers.finish().await
}

async fn allgather_among_many(
    channel: Channel<'_>,
    own: &Data<'_>,
    in_place: bool,
    recv: Table<'_>,
) -> Result<()> {
    let (rank, size, nodes) = (channel.rank(), channel.size(), channel.comm().nodes());
    let (tree, limit) = (Tree::new(channel, 0, Shape::Binomial), Limit::for_tree(size));
    let subtree = Scratch::new(limit.room(tree.weight()))?;
    let collected = collect(channel, tree, limit, own, subtree.span()).await?;
    if let Some(parent) = tree.parent() {
        pass_on(channel, collected, parent).await?;
    }
    let announced = Announced::new(channel, &collected.data(), 0).await?;
    let all = Scratch::new(if rank == 0 { 0 } else { announced.len })?;
    let mut records = Records(if rank == 0 { collected } else { all.span() });
    announced.deliver(&records.0.data()).await?;

    let mut transfers = Transfers::new(channel);
    // The blocks that come apart, as how far behind this rank on the ring each starts.
    let mut apart = Vec::new();
    let place = nodes.place_of(rank);
    for from in tree.order() {
        match records.block()? {
            Some(block) => transfers.copy(&recv.get(from), &block.data()),
            None => apart.push(behind(place, nodes.place_of(from), size)),
        }
    }
    let [next, previous] = [ahead(place, 1, size), behind(place, 1, size)].map(|place| nodes.rank_at(place));
    apart.sort_unstable();
    if !limit.admits(own) {
        transfers.send(own.clone(), next);
        if !in_place {
            transfers.copy(&recv.get(rank), own);
        }
    }
    for distance in apart.into_iter().filter(|&distance| distance > 0) {
        let block = recv.get(nodes.rank_at(behind(place, distance, size)));
        // Waiting for sends as well could deadlock, since the steps without a block are left out.
        match transfers.take(block.clone(), previous).await? {
            Some(len) => transfers.check_fit(len, block.len()),
            None => transfers.keep(truncated(block.len())),
        }
        if distance < size - 1 {
            transfers.send(block, next);
        }
    }
    transfers.finish().await
}
