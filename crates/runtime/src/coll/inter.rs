//! Collectives between the two groups of an intercommunicator. Reductions and broadcasts cross between
//! the groups' first ranks; blocks go straight to the rank that they are for.

use super::memory::{Data, Scratch, Table};
use super::reduction::Reduction;
use super::transfers::Transfers;
use super::tree::{ahead, behind};
use super::{Blocks, Shares, bcast, gather, reduce};
use crate::{Channel, Result};

fn remote_size(channel: Channel) -> usize {
    channel.comm().remote_group().map_or(0, |group| group.size())
}

pub(super) async fn barrier(channel: Channel<'_>) -> Result<()> {
    super::barrier::barrier(channel).await?;
    swap_and_bcast(channel, &Data::EMPTY, &Data::EMPTY).await
}

/// Gives every rank what the other group's first rank sends.
pub(super) async fn swap_and_bcast(channel: Channel<'_>, send: &Data<'_>, recv: &Data<'_>) -> Result<()> {
    let mut across = Transfers::new(channel.remote());
    if channel.rank() == 0 {
        across.send(send.clone(), 0);
        across.recv(recv.clone(), 0);
        across.wait().await?;
    }
    across.note(bcast::bcast(channel, recv, 0).await)?;
    across.finish().await
}

pub(super) async fn send(channel: Channel<'_>, data: &Data<'_>, to: usize) -> Result<()> {
    let mut across = Transfers::new(channel.remote());
    across.send(data.clone(), to);
    across.finish().await
}

pub(super) async fn recv(channel: Channel<'_>, data: &Data<'_>, from: usize) -> Result<()> {
    let mut across = Transfers::new(channel.remote());
    across.recv(data.clone(), from);
    across.finish().await
}

pub(super) async fn bcast_from(channel: Channel<'_>, data: &Data<'_>, root: usize) -> Result<()> {
    let received = if channel.rank() == 0 { recv(channel, data, root).await } else { Ok(()) };
    let mut steps = Transfers::new(channel);
    steps.note(received)?;
    steps.note(bcast::bcast(channel, data, 0).await)?;
    steps.finish().await
}

/// The root's part of a gather (`recv`) or a scatter (`send`).
pub(super) async fn serve(
    channel: Channel<'_>,
    send: Option<Table<'_>>,
    recv: Option<Table<'_>>,
) -> Result<()> {
    let mut across = Transfers::new(channel.remote());
    for peer in 0..remote_size(channel) {
        if let Some(send) = send {
            across.send(send.get(peer), peer);
        }
        if let Some(recv) = recv {
            across.recv(recv.get(peer), peer);
        }
        across.pace().await?;
    }
    across.finish().await
}

pub(super) async fn alltoall(channel: Channel<'_>, send: Table<'_>, recv: Table<'_>) -> Result<()> {
    let (rank, peers) = (channel.rank(), remote_size(channel));
    let ring = peers.max(channel.size());
    let mut across = Transfers::new(channel.remote());
    for step in 0..ring {
        let (to, from) = (ahead(rank, step, ring), behind(rank, step, ring));
        if to < peers {
            across.send(send.get(to), to);
        }
        if from < peers {
            across.recv(recv.get(from), from);
        }
        across.pace().await?;
    }
    across.finish().await
}

/// Reduces the local group's vectors into scratch at its first rank.
async fn reduce_here(
    channel: Channel<'_>,
    input: &Data<'_>,
    op: &Reduction,
    steps: &mut Transfers<'_>,
) -> Result<Scratch> {
    let sum = Scratch::new(if channel.rank() == 0 { input.len() } else { 0 })?;
    steps.note(reduce::reduce(channel, input, &sum.span().data(), op, 0).await)?;
    Ok(sum)
}

pub(super) async fn reduce_to(
    channel: Channel<'_>,
    input: &Data<'_>,
    op: &Reduction,
    root: usize,
) -> Result<()> {
    let mut steps = Transfers::new(channel);
    let sum = reduce_here(channel, input, op, &mut steps).await?;
    if channel.rank() == 0 {
        send(channel, &sum.span().data(), root).await?;
    }
    steps.finish().await
}

pub(super) async fn allreduce(
    channel: Channel<'_>,
    input: &Data<'_>,
    output: &Data<'_>,
    op: &Reduction,
) -> Result<()> {
    let mut steps = Transfers::new(channel);
    let sum = reduce_here(channel, input, op, &mut steps).await?;
    steps.note(swap_and_bcast(channel, &sum.span().data(), output).await)?;
    steps.finish().await
}

pub(super) async fn reduce_scatter(
    channel: Channel<'_>,
    input: &Data<'_>,
    output: &Data<'_>,
    op: &Reduction,
    shares: &Shares,
) -> Result<()> {
    let mut steps = Transfers::new(channel);
    let sum = reduce_here(channel, input, op, &mut steps).await?;
    let theirs = Scratch::new(sum.span().len())?;
    let mut blocks = Blocks::UNUSED;
    if channel.rank() == 0 {
        let mut across = Transfers::new(channel.remote());
        across.send(sum.span().data(), 0);
        across.recv(theirs.span().data(), 0);
        steps.note(across.finish().await)?;
        let mut rest = theirs.span();
        blocks = Blocks::listed((0..channel.size()).map(|rank| {
            let share = rest.first(shares.get(rank));
            rest = rest.after(share.len());
            share.data().into_buf()
        }));
    }
    // SAFETY: the blocks lie in `theirs`, which outlives the scatter.
    let shares = unsafe { Table::new(&blocks, channel.size()) };
    steps.note(gather::scatter(channel, shares, Some(output), 0).await)?;
    steps.finish().await
}
