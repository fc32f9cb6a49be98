//! Gather and scatter. Among many ranks, small blocks share messages along a tree; every other block goes
//! straight between its rank and the root.

use tramline_datatype::Buf;

use super::memory::{Data, Scratch, Span, Table};
use super::records::{Limit, Records};
use super::transfers::{Transfers, out_of_step};
use super::tree::{Shape, Tree};
use super::{Blocks, FEW};
use crate::{Channel, Comm, Result};

/// Blocks up to this size arrive in one frame, so nothing is gained by waiting for several at once.
pub(super) const BRIEF: usize = 1024;

/// `send` is `None` at a root whose block is in place.
pub(super) async fn gather(
    channel: Channel<'_>,
    send: Option<&Data<'_>>,
    recv: Table<'_>,
    root: usize,
) -> Result<()> {
    if channel.rank() == root {
        recv.prepare_short(channel.comm().runtime(), channel.size());
    }
    if channel.size() > FEW {
        return gather_among_many(channel, send, recv, root).await;
    }
    let mut transfers = Transfers::new(channel);
    if channel.rank() == root {
        (0..channel.size())
            .filter(|&from| from != root)
            .for_each(|from| transfers.recv(recv.get(from), from));
        if let Some(send) = send {
            transfers.copy(&recv.get(root), send);
        }
    } else {
        transfers.send(send.cloned().unwrap_or(Data::EMPTY), root);
    }
    transfers.finish().await
}

/// Whether [`gather_now`] or [`scatter_now`] suits this rank. They send the same messages as the general forms, so
/// ranks may differ.
#[inline]
pub(super) fn is_brief(comm: &Comm, own: &Buf, blocks: &Blocks, root: usize) -> bool {
    let are_brief = || {
        (0..comm.size()).all(|rank| blocks.get(rank).len() <= BRIEF) && blocks.get(root).len() == own.len()
    };
    comm.size() <= FEW && (comm.rank() != root || are_brief())
}

/// The blocking form for small blocks: one rank after another, with no requests.
///
/// # Safety
/// See the [module](super).
#[inline]
pub(super) unsafe fn gather_now(channel: Channel<'_>, own: &Buf, recv: &Blocks, root: usize) -> Result<()> {
    // SAFETY: the blocks are valid during this call, and each transfer is over before the next begins.
    unsafe {
        if channel.rank() != root {
            return channel.send_now(own, root);
        }
        recv.get(root).copy_from(own);
        // A block that does not fit is no reason to leave the others unreceived.
        let others = (0..channel.size()).filter(|&from| from != root);
        let receive =
            |block: Buf, from| channel.comm().check_fit(channel.recv_now(&block, from)?, block.len());
        others.map(|from| receive(recv.get(from), from)).fold(Ok(()), Result::and)
    }
}

/// As [`gather_now`], the other way.
///
/// # Safety
/// See the [module](super).
#[inline]
pub(super) unsafe fn scatter_now(channel: Channel<'_>, send: &Blocks, own: &Buf, root: usize) -> Result<()> {
    // SAFETY: the blocks are valid during this call, and each transfer is over before the next begins.
    unsafe {
        if channel.rank() != root {
            return channel.comm().check_fit(channel.recv_now(own, root)?, own.len());
        }
        (0..channel.size())
            .filter(|&to| to != root)
            .try_for_each(|to| channel.send_now(&send.get(to), to))?;
        own.copy_from(&send.get(root));
        Ok(())
    }
}

async fn gather_among_many(
    channel: Channel<'_>,
    send: Option<&Data<'_>>,
    recv: Table<'_>,
    root: usize,
) -> Result<()> {
    let (tree, limit) = (Tree::new(channel, root, Shape::Binomial), Limit::for_tree(channel.size()));
    let scratch = Scratch::new(limit.room(tree.weight()))?;
    let own = send.cloned().unwrap_or(Data::EMPTY);
    let mut records = Records(collect(channel, tree, limit, &own, scratch.span()).await?);
    let mut transfers = Transfers::new(channel);
    if channel.rank() == root {
        for from in tree.order() {
            match records.block()? {
                // The root's own block may be in place, or too large for a record.
                block if from == root && (send.is_none() || block.is_none()) => {}
                Some(block) => transfers.copy(&recv.get(from), &block.data()),
                None => transfers.recv(recv.get(from), from),
            }
            transfers.pace().await?;
        }
        if !limit.admits(&own) {
            transfers.copy(&recv.get(root), &own);
        }
    } else if !limit.admits(&own) {
        transfers.send(own, root);
    }
    transfers.finish().await
}

/// Gathers the records of this rank's subtree in `room`, passes them up, and gives them.
pub(super) async fn collect<'a>(
    channel: Channel<'a>,
    tree: Tree<'a>,
    limit: Limit,
    own: &Data<'_>,
    room: Span<'a>,
) -> Result<Span<'a>> {
    let mut transfers = Transfers::new(channel);
    let mut len = limit.put(room, own);
    for child in tree.children() {
        len += transfers.take(room.after(len).data(), child.rank).await?.ok_or_else(out_of_step)?;
    }
    if let Some(parent) = tree.parent() {
        transfers.send(room.first(len).data(), parent);
    }
    transfers.finish().await?;
    Ok(room.first(len))
}

/// `recv` is `None` at a root whose block stays in place.
pub(super) async fn scatter(
    channel: Channel<'_>,
    send: Table<'_>,
    recv: Option<&Data<'_>>,
    root: usize,
) -> Result<()> {
    if channel.size() > FEW {
        return scatter_among_many(channel, send, recv, root).await;
    }
    let mut transfers = Transfers::new(channel);
    if channel.rank() == root {
        (0..channel.size()).filter(|&to| to != root).for_each(|to| transfers.send(send.get(to), to));
        if let Some(recv) = recv {
            transfers.copy(recv, &send.get(root));
        }
    } else {
        transfers.recv(recv.cloned().unwrap_or(Data::EMPTY), root);
    }
    transfers.finish().await
}

async fn scatter_among_many(
    channel: Channel<'_>,
    send: Table<'_>,
    recv: Option<&Data<'_>>,
    root: usize,
) -> Result<()> {
    let (tree, limit) = (Tree::new(channel, root, Shape::Binomial), Limit::for_tree(channel.size()));
    let scratch = Scratch::new(limit.room(tree.weight()))?;
    let room = scratch.span();
    let mut transfers = Transfers::new(channel);
    let len = match tree.parent() {
        Some(parent) => transfers.take(room.data(), parent).await?.ok_or_else(out_of_step)?,
        None => tree.order().fold(0, |len, to| len + limit.put(room.after(len), &send.get(to))),
    };
    let mut records = Records(room.first(len));
    let own = records.block()?;
    for child in tree.children() {
        transfers.send(records.raw(child.weight)?.data(), child.rank);
    }
    if channel.rank() == root {
        for to in tree.order().skip(1).filter(|&to| !limit.admits(&send.get(to))) {
            transfers.send(send.get(to), to);
            transfers.pace().await?;
        }
        if let Some(recv) = recv {
            transfers.copy(recv, &send.get(root));
        }
    } else {
        let recv = recv.cloned().unwrap_or(Data::EMPTY);
        match own {
            Some(block) => transfers.copy(&recv, &block.data()),
            None => transfers.recv(recv, root),
        }
    }
    transfers.finish().await
}
