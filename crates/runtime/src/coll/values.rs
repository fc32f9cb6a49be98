//! Collectives on the runtime's own plain values.
//!
//! A future that borrows a slice must not be leaked, so those are not public.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use tramline_datatype::Buf;

use super::memory::{Data, Scratch, Table};
use super::transfers::{Transfers, out_of_step, truncated};
use super::tree::{Shape, Tree};
use super::{Blocks, FEW, allgather, alltoall, bcast, inter};
use crate::{Channel, Class, Error, Result};

/// # Safety
/// The result is only sent.
unsafe fn source<T: Pod>(values: &[T]) -> Data<'_> {
    // SAFETY: the slice is borrowed for as long, and is only read.
    unsafe { Data::new(Buf::bytes(cast_slice::<T, u8>(values).as_ptr().cast_mut(), size_of_val(values))) }
}

fn target<T: Pod>(values: &mut [T]) -> Data<'_> {
    let len = size_of_val(values);
    // SAFETY: the slice is borrowed for as long, and any bytes are valid in it.
    unsafe { Data::new(Buf::bytes(cast_slice_mut::<T, u8>(values).as_mut_ptr(), len)) }
}

/// Gives the value of each rank of the local group.
pub async fn allgather_values<T: Pod>(channel: Channel<'_>, value: T) -> Result<Vec<T>> {
    channel.require_members()?;
    let mut values = vec![value; channel.size()];
    let blocks = Blocks::bytes(values.as_mut_ptr().cast(), size_of::<T>());
    // SAFETY: the blocks are the vector, which this future owns.
    allgather::allgather(channel, None, unsafe { Table::new(&blocks, channel.size()) }).await?;
    Ok(values)
}

/// Gives the value of each rank of the local group that is on this rank's node, in their order. Only they take part.
pub(crate) async fn allgather_in_node<T: Pod>(channel: Channel<'_>, value: T) -> Result<Vec<T>> {
    let nodes = channel.comm().nodes();
    if !nodes.networked() {
        return allgather_values(channel, value).await;
    }
    let tree = Tree::new(channel, 0, Shape::Binomial);
    let mut values = vec![value; nodes.members(tree.node())];
    let mut transfers = Transfers::new(channel);
    let all = target(&mut values).span().expect("a slice has no gaps");
    let (subtree, mut len) = (all.after(tree.member() * size_of::<T>()), size_of::<T>());
    for child in tree.local_children() {
        transfers.recv(subtree.after(len).first(child.weight * size_of::<T>()).data(), child.rank);
        len += child.weight * size_of::<T>();
    }
    transfers.wait().await?;
    if let Some(parent) = tree.local_parent() {
        transfers.send(subtree.first(len).data(), parent);
        transfers.wait().await?;
        transfers.recv(all.data(), parent);
        transfers.wait().await?;
    }
    tree.local_children().rev().for_each(|child| transfers.send(all.data(), child.rank));
    transfers.finish().await?;
    drop(transfers);
    Ok(values)
}

/// Gives every rank of the local group the values of all, merged in no particular order.
pub(crate) async fn combine_values<T: Pod>(
    channel: Channel<'_>,
    value: T,
    merge: fn(T, T) -> T,
) -> Result<T> {
    if channel.size() <= FEW {
        return Ok(allgather_values(channel, value).await?.into_iter().reduce(merge).unwrap_or(value));
    }
    let (tree, mut sum) = (Tree::new(channel, 0, Shape::Binomial), [value]);
    for child in tree.children() {
        let mut theirs = [value];
        Transfers::new(channel).take(target(&mut theirs), child.rank).await?.ok_or_else(out_of_step)?;
        sum[0] = merge(sum[0], theirs[0]);
    }
    if let Some(parent) = tree.parent() {
        send_values(channel, &sum, parent).await?;
    }
    bcast_values(channel, &mut sum, 0).await?;
    Ok(sum[0])
}

/// Within the local group.
pub(crate) async fn bcast_values<T: Pod>(channel: Channel<'_>, values: &mut [T], root: usize) -> Result<()> {
    bcast::bcast(channel, &target(values), root).await
}

/// From the first of `count` members to the others, of which this rank is number `own`, once all have called.
/// `member` gives each one's rank in the channel.
pub(crate) async fn bcast_among<T: Pod>(
    channel: Channel<'_>,
    member: impl Fn(usize) -> usize,
    (own, count): (usize, usize),
    values: &mut [T],
) -> Result<()> {
    let (data, parent) = (target(values), Shape::Binomial.parent(own).map(&member));
    let children = || Shape::Binomial.children(own, count).map(&member);
    // The channel may outlive a lost member, so the others are told of one by an empty message.
    let news = |result: &Result<()>| if result.is_ok() { data.clone() } else { Data::EMPTY };
    let (mut transfers, mut result) = (Transfers::new(channel), Ok(()));
    let ignored = Scratch::new(data.len())?;
    for child in children() {
        result = result.and(hear(channel, ignored.span().data(), child).await);
    }
    if let Some(parent) = parent {
        transfers.send(news(&result), parent);
        result = result.and(transfers.wait().await).and(hear(channel, data.clone(), parent).await);
    }
    children().rev().for_each(|child| transfers.send(news(&result), child));
    result.and(transfers.finish().await)
}

/// Receives one message of [`bcast_among`].
async fn hear(channel: Channel<'_>, data: Data<'_>, from: usize) -> Result<()> {
    match Transfers::new(channel).take(data.clone(), from).await? {
        Some(0) => channel.comm().require_whole().and(Err(Error::new(Class::ProcFailed, "a member is lost"))),
        Some(_) => Ok(()),
        None => Err(truncated(data.len())),
    }
}

/// Returns on `root` once every rank of the local group has called, and on the others perhaps sooner.
pub(crate) async fn gather_empty(channel: Channel<'_>, root: usize) -> Result<()> {
    channel.require_members()?;
    let (tree, mut transfers) = (Tree::new(channel, root, Shape::Binomial), Transfers::new(channel));
    tree.children().for_each(|child| transfers.recv(Data::EMPTY, child.rank));
    transfers.wait().await?;
    tree.parent().into_iter().for_each(|parent| transfers.send(Data::EMPTY, parent));
    transfers.finish().await
}

pub(super) async fn send_values<T: Pod>(channel: Channel<'_>, values: &[T], to: usize) -> Result<()> {
    let mut transfers = Transfers::new(channel);
    // SAFETY: a send only reads.
    transfers.send(unsafe { source(values) }, to);
    transfers.finish().await
}

pub(crate) async fn swap_with<T: Pod>(
    channel: Channel<'_>,
    peer: usize,
    send: &[T],
    recv: &mut [T],
) -> Result<()> {
    let mut transfers = Transfers::new(channel);
    // SAFETY: a send only reads.
    transfers.send(unsafe { source(send) }, peer);
    transfers.recv(target(recv), peer);
    transfers.finish().await
}

/// Gives every rank of an intercommunicator what the other group's first rank sends.
pub(crate) async fn swap_across<T: Pod>(channel: Channel<'_>, send: &[T], recv: &mut [T]) -> Result<()> {
    // SAFETY: the swap only reads what it sends.
    inter::swap_and_bcast(channel, &unsafe { source(send) }, &target(recv)).await
}

/// Sends list `r` to rank `r`, and gives the list from each.
pub(crate) async fn alltoall_lists<T: Pod>(channel: Channel<'_>, lists: &[Vec<T>]) -> Result<Vec<Vec<T>>> {
    let mut lens: Vec<u64> = lists.iter().map(|list| list.len() as u64).collect();
    let blocks = Blocks::bytes(lens.as_mut_ptr().cast(), size_of::<u64>());
    // SAFETY: the blocks are the vector, which this future owns.
    alltoall::alltoall(channel, None, unsafe { Table::new(&blocks, channel.size()) }).await?;
    let mut received: Vec<Vec<T>> = lens.iter().map(|&len| vec![Zeroable::zeroed(); len as usize]).collect();
    // SAFETY: the exchange only reads what it sends.
    let send = Blocks::listed(lists.iter().map(|list| unsafe { source(list) }.into_buf()));
    let recv = Blocks::listed(received.iter_mut().map(|list| target(list).into_buf()));
    // SAFETY: the blocks are the lists, which outlive the exchange.
    unsafe {
        alltoall::alltoall(
            channel,
            Some(Table::new(&send, channel.size())),
            Table::new(&recv, channel.size()),
        )
    }
    .await?;
    Ok(received)
}
