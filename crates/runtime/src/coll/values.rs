//! Collectives on the runtime's own plain values.
//!
//! A future that borrows a slice must not be leaked, so those are not public.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use tramline_datatype::Buf;

use super::memory::{Data, Table};
use super::transfers::{Transfers, truncated};
use super::tree::Shape;
use super::{Blocks, allgather, alltoall, bcast, inter};
use crate::{Class, Error, Lane, Result};

/// Only for sending.
fn source<T: Pod>(values: &[T]) -> Data<'_> {
    // SAFETY: the slice is borrowed for as long, and is only read.
    unsafe { Data::new(Buf::bytes(cast_slice::<T, u8>(values).as_ptr().cast_mut(), size_of_val(values))) }
}

fn target<T: Pod>(values: &mut [T]) -> Data<'_> {
    let len = size_of_val(values);
    // SAFETY: the slice is borrowed for as long, and any bytes are valid in it.
    unsafe { Data::new(Buf::bytes(cast_slice_mut::<T, u8>(values).as_mut_ptr(), len)) }
}

/// Gives the value of each rank of the local group.
pub async fn allgather_values<T: Pod>(lane: Lane<'_>, value: T) -> Result<Vec<T>> {
    let mut values = vec![value; lane.size()];
    let blocks = Blocks::bytes(values.as_mut_ptr().cast(), size_of::<T>());
    // SAFETY: the blocks are the vector, which this future owns.
    allgather::allgather(lane, None, unsafe { Table::new(&blocks) }).await?;
    Ok(values)
}

/// Within the local group.
pub(crate) async fn bcast_values<T: Pod>(lane: Lane<'_>, values: &mut [T], root: usize) -> Result<()> {
    bcast::bcast(lane, &target(values), root).await
}

/// From the first of `count` members to the others, of which this rank is number `own`. `member` gives
/// each one's rank in the lane.
pub(crate) async fn bcast_among<T: Pod>(
    lane: Lane<'_>,
    member: impl Fn(usize) -> usize,
    (own, count): (usize, usize),
    values: &mut [T],
) -> Result<()> {
    let data = target(values);
    let mut transfers = Transfers::new(lane);
    let received = match Shape::Binomial.parent(own) {
        Some(parent) => transfers.take(data.clone(), member(parent)).await.and_then(|len| match len {
            Some(0) => {
                lane.comm().require_whole().and(Err(Error::new(Class::ProcFailed, "a member is lost")))
            }
            Some(_) => Ok(()),
            None => Err(truncated(data.len())),
        }),
        None => Ok(()),
    };
    // The lane may outlive a lost member, so those below one are told by an empty message.
    let passed = if received.is_ok() { data.clone() } else { Data::EMPTY };
    Shape::Binomial
        .children(own, count)
        .rev()
        .for_each(|child| transfers.send(passed.clone(), member(child)));
    received.and(transfers.finish().await)
}

pub(crate) async fn swap_with<T: Pod>(lane: Lane<'_>, peer: usize, send: &[T], recv: &mut [T]) -> Result<()> {
    let mut transfers = Transfers::new(lane);
    transfers.send(source(send), peer);
    transfers.recv(target(recv), peer);
    transfers.finish().await
}

/// Gives every rank of an intercommunicator what the other group's first rank sends.
pub(crate) async fn swap_across<T: Pod>(lane: Lane<'_>, send: &[T], recv: &mut [T]) -> Result<()> {
    inter::swap_and_bcast(lane, &source(send), &target(recv)).await
}

/// Sends list `r` to rank `r`, and gives the list from each.
pub(crate) async fn alltoall_lists<T: Pod>(lane: Lane<'_>, lists: &[Vec<T>]) -> Result<Vec<Vec<T>>> {
    let mut lens: Vec<u64> = lists.iter().map(|list| list.len() as u64).collect();
    let blocks = Blocks::bytes(lens.as_mut_ptr().cast(), size_of::<u64>());
    // SAFETY: the blocks are the vector, which this future owns.
    alltoall::alltoall(lane, None, unsafe { Table::new(&blocks) }).await?;
    let mut received: Vec<Vec<T>> = lens.iter().map(|&len| vec![Zeroable::zeroed(); len as usize]).collect();
    let send = Blocks::listed(lists.iter().map(|list| source(list).into_buf()));
    let recv = Blocks::listed(received.iter_mut().map(|list| target(list).into_buf()));
    // SAFETY: the blocks are the lists, which outlive the exchange.
    unsafe { alltoall::alltoall(lane, Some(Table::new(&send)), Table::new(&recv)) }.await?;
    Ok(received)
}
