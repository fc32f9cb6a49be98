//! Gather and scatter. Among many ranks, small blocks share messages along a tree; every other block goes
//! straight between its rank and the root.
//!
//! In a large group the tree is cut into several, whose tops deal with the root. So no rank holds the blocks of
//! more than a few thousand others.

use tramline_datatype::Buf;

use super::memory::{Data, Scratch, Span, Table};
use super::records::{Limit, Records};
use super::transfers::{Transfers, out_of_step};
use super::tree::{Child, Shape, Tree};
use super::values::{send_values, swap_with};
use super::{Blocks, FEW};
use crate::{Channel, Comm, Result};

/// Blocks up to this size arrive in one frame, so nothing is gained by waiting for several at once.
pub(super) const BRIEF: usize = 1024;
/// The most bytes that the tops of the other trees send to the root of a gather before it asks for them.
const MAX_UNASKED: usize = 16 << 10;
/// Starts a message that announces records. No record starts with these bytes.
const NOTICE: u32 = 0xfefe_fefe;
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
    let whole = Tree::new(channel, root, Shape::Binomial);
    let (tree, others) = whole.cut(limit.most_forwarded());
    let unasked = MAX_UNASKED.checked_div(others.len()).unwrap_or(usize::MAX);
    let own = send.cloned().unwrap_or(Data::EMPTY);
    let mut transfers = Transfers::new(channel);
    if channel.rank() == root {
        let tops = others.map(|other| Child { rank: other.top(), weight: other.weight() });
        let mut ranks = whole.order().skip(1);
        // A small block is read in the call that starts the gather; a large one, while the others are on their way.
        let is_small = limit.admits(&own);
        send.filter(|_| is_small).inspect(|own| transfers.copy(&recv.get(root), own));
        for child in tree.children().chain(tops) {
            let (subtree, room) = (ranks.clone().take(child.weight), limit.room(child.weight));
            ranks.nth(child.weight - 1);
            take_over(channel, &mut transfers, child, subtree, [unasked, room], recv).await?;
        }
        send.filter(|_| !is_small).inspect(|own| transfers.copy(&recv.get(root), own));
        return transfers.finish().await;
    }
    let scratch = Scratch::new(limit.room(tree.weight()))?;
    let records = collect(channel, tree, limit, &own, scratch.span()).await?;
    match tree.parent().filter(|&parent| parent != root) {
        Some(parent) => pass_on(channel, records, parent).await?,
        None => hand_over(channel, records, unasked, root).await?,
    }
    if !limit.admits(&own) {
        transfers.send(own, root);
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

/// Sends records, and waits until their memory is free.
pub(super) async fn pass_on(channel: Channel<'_>, records: Span<'_>, to: usize) -> Result<()> {
    let mut transfers = Transfers::new(channel);
    transfers.send(records.data(), to);
    transfers.finish().await
}

/// Gives the root the records of a subtree. If they are more than `unasked` bytes, a notice with
/// the length of a block comes first, and the root answers whether it wants the bare blocks.
async fn hand_over(channel: Channel<'_>, mut records: Span<'_>, unasked: usize, root: usize) -> Result<()> {
    if records.len() > unasked {
        let (len, mut wants_bare) = (Records(records).common_len().map_or(UNEVEN, |len| len as u32), [0u8]);
        swap_with(channel, root, bytemuck::bytes_of(&[NOTICE, len]), &mut wants_bare).await?;
        if wants_bare != [0] {
            records = Records(records).strip()?;
        }
    }
    pass_on(channel, records, root).await
}

/// The root's side of [`hand_over`], for a child whose records take at most `room`. Bare blocks go straight to their
/// places, from all children at once.
async fn take_over<'a>(
    channel: Channel<'_>,
    transfers: &mut Transfers<'a>,
    Child { rank: from, weight }: Child,
    subtree: impl Iterator<Item = usize> + Clone,
    [unasked, room]: [usize; 2],
    recv: Table<'a>,
) -> Result<()> {
    let mut scratch = Scratch::new(room.min(unasked.max(size_of::<[u32; 2]>())))?;
    let mut len = take(channel, scratch.span(), from).await?;
    if let [NOTICE, block] = scratch.span().load::<[u32; 2]>()
        && len == size_of::<[u32; 2]>()
    {
        let block = block as usize;
        let is_run = block == recv.get(from).len() && subtree.clone().eq(from..from + weight);
        let run = is_run.then(|| recv.joined(from + weight)).flatten().map(|all| all.after(from * block));
        run.into_iter().for_each(|run| transfers.recv(run.data(), from));
        send_values(channel, &[u8::from(run.is_some())], from).await?;
        if run.is_some() {
            return Ok(());
        }
        scratch = Scratch::new(room)?;
        len = take(channel, scratch.span(), from).await?;
    }
    unpack(transfers, Records(scratch.span().first(len)), subtree, recv).await
}

/// Receives a message that must fit, and gives its length.
async fn take(channel: Channel<'_>, room: Span<'_>, from: usize) -> Result<usize> {
    Transfers::new(channel).take(room.data(), from).await?.ok_or_else(out_of_step)
}

/// Gathers the records of this rank's subtree in `room`, and gives them.
pub(super) async fn collect<'a>(
    channel: Channel<'a>,
    tree: Tree<'a>,
    limit: Limit,
    own: &Data<'_>,
    room: Span<'a>,
) -> Result<Span<'a>> {
    let mut len = limit.put(room, own);
    for child in tree.children() {
        len += take(channel, room.after(len), child.rank).await?;
    }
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
            pass_on(channel, scratch.span().first(pack(other, scratch.span())), other.top()).await?;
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
