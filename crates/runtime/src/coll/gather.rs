//! Gather and scatter. Among many ranks, small blocks share messages along a tree; every other block goes
//! straight between its rank and the root.
//!
//! In a large group the tree is cut into several, whose tops deal with the root. So no rank holds the blocks of
//! more than a few thousand others.

use tramline_datatype::Buf;

use super::memory::{Data, Scratch, Span, Table};
use super::records::{Limit, Records};
use super::transfers::{Transfers, out_of_step};
use super::tree::{Shape, Tree};
use super::values::{send_values, swap_with};
use super::{Blocks, FEW};
use crate::{Channel, Comm, Result};

/// Blocks up to this size arrive in one frame, so nothing is gained by waiting for several at once.
pub(super) const BRIEF: usize = 1024;
/// The most bytes that the tops of all trees send to the root of a gather before it asks for them.
const MAX_UNASKED: usize = 16 << 10;
/// What a top says if its blocks have different lengths.
const UNEVEN: u32 = u32::MAX;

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
    let limit = Limit::for_tree(channel.size());
    let (tree, others) = Tree::new(channel, root, Shape::Binomial).cut(limit.most_forwarded());
    let scratch = Scratch::new(limit.room(tree.weight()))?;
    let own = send.cloned().unwrap_or(Data::EMPTY);
    let records = collect(channel, tree, limit, &own, scratch.span()).await?;
    let mut transfers = Transfers::new(channel);
    if channel.rank() != root {
        if tree.parent().is_none() {
            Box::pin(hand_over(channel, records, MAX_UNASKED / others.len(), root)).await?;
        }
        if !limit.admits(&own) {
            transfers.send(own, root);
        }
        return transfers.finish().await;
    }
    // The root's own block may be in place, or too large for a record.
    let mut records = Records(records);
    records.block()?;
    unpack(&mut transfers, records, tree.order().skip(1), recv).await?;
    drop(scratch);
    for other in others {
        Box::pin(take_over(channel, &mut transfers, other, limit, recv)).await?;
    }
    if send.is_some() {
        transfers.copy(&recv.get(root), &own);
    }
    transfers.finish().await
}

/// Copies the blocks of `ranks` from their records, and starts to receive those that come apart.
async fn unpack<'a>(
    transfers: &mut Transfers<'a>,
    mut records: Records<'_>,
    ranks: impl Iterator<Item = usize>,
    recv: Table<'a>,
) -> Result<()> {
    for from in ranks {
        match records.block()? {
            Some(block) => transfers.copy(&recv.get(from), &block.data()),
            None => {
                transfers.recv(recv.get(from), from);
                transfers.pace().await?;
            }
        }
    }
    Ok(())
}

/// Gives the root the records of a tree, from its top. If they are more than `unasked` bytes, an empty message and
/// the length of a block come first, and the root answers whether it wants the bare blocks.
async fn hand_over(channel: Channel<'_>, mut records: Span<'_>, unasked: usize, root: usize) -> Result<()> {
    if records.len() > unasked {
        let (len, mut wants_bare) = (Records(records).common_len().map_or(UNEVEN, |len| len as u32), [0u8]);
        send_values::<u8>(channel, &[], root).await?;
        swap_with(channel, root, &len.to_ne_bytes(), &mut wants_bare).await?;
        if wants_bare != [0] {
            records = Records(records).strip()?;
        }
    }
    let mut transfers = Transfers::new(channel);
    transfers.send(records.data(), root);
    transfers.finish().await
}

/// The root's side of [`hand_over`]. Bare blocks go straight to their places, from all trees at once.
async fn take_over<'a>(
    channel: Channel<'_>,
    transfers: &mut Transfers<'a>,
    tree: Tree<'_>,
    limit: Limit,
    recv: Table<'a>,
) -> Result<()> {
    let (top, weight) = (tree.top(), tree.weight());
    let scratch = Scratch::new(limit.room(weight))?;
    let take =
        async || Transfers::new(channel).take(scratch.span().data(), top).await?.ok_or_else(out_of_step);
    let mut len = take().await?;
    if len == 0 {
        take().await?;
        let block = scratch.span().load::<u32>() as usize;
        let is_run = block == recv.get(top).len() && tree.order().eq(top..top + weight);
        let run = recv.joined(top + weight).filter(|_| is_run).map(|all| all.after(top * block));
        run.into_iter().for_each(|run| transfers.recv(run.data(), top));
        send_values(channel, &[u8::from(run.is_some())], top).await?;
        if run.is_some() {
            return Ok(());
        }
        len = take().await?;
    }
    unpack(transfers, Records(scratch.span().first(len)), tree.order(), recv).await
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
    let (whole, limit) = (Tree::new(channel, root, Shape::Binomial), Limit::for_tree(channel.size()));
    let (tree, others) = whole.cut(limit.most_forwarded());
    let pack = |tree: Tree, room: Span| {
        tree.order().fold(0, |len, to| len + limit.put(room.after(len), &send.get(to)))
    };
    if channel.rank() == root {
        for other in others {
            let scratch = Scratch::new(limit.room(other.weight()))?;
            let mut transfers = Transfers::new(channel);
            transfers.send(scratch.span().first(pack(other, scratch.span())).data(), other.top());
            transfers.finish().await?;
        }
    }
    let scratch = Scratch::new(limit.room(tree.weight()))?;
    let room = scratch.span();
    let mut transfers = Transfers::new(channel);
    let len = match channel.rank() == root {
        true => pack(tree, room),
        false => transfers.take(room.data(), tree.parent().unwrap_or(root)).await?.ok_or_else(out_of_step)?,
    };
    let mut records = Records(room.first(len));
    let own = records.block()?;
    for child in tree.children() {
        transfers.send(records.raw(child.weight)?.data(), child.rank);
    }
    if channel.rank() == root {
        for to in whole.order().skip(1).filter(|&to| !limit.admits(&send.get(to))) {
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
