//! Prefix reductions, by recursive doubling on one segment after another. A rank's result has the bits
//! that a reduction over just those ranks would give.

use super::memory::{Data, Scratch};
use super::reduction::Reduction;
use super::transfers::{Transfers, disagreement};
use super::tree::distances;
use crate::{Lane, Result};

/// The first segment is short, so that a small scan needs little scratch.
const FIRST_SEGMENT: usize = 4 << 10;
const SEGMENT: usize = 128 << 10;

/// `input` may be the same memory as `output`. If not `inclusive`, rank 0's output is left alone.
///
/// A stream of segments ends with a short one, so each rank can drain a peer whose vector is longer.
pub(super) async fn scan(
    lane: Lane<'_>,
    input: &Data<'_>,
    output: &Data<'_>,
    op: &Reduction,
    inclusive: bool,
) -> Result<()> {
    let (rank, size) = (lane.rank(), lane.size());
    // The lower rank of a pair needs their sum only if more ranks follow both.
    let flows = |from: usize, to: usize| from < to || (from | (2 * (from ^ to) - 1)) + 1 < size;
    let peers = || distances(size).map(|distance| rank ^ distance).filter(|&peer| peer < size);
    let mut open = peers().filter(|&peer| flows(peer, rank)).fold(0, |open, peer| open | (peer ^ rank));
    let (mut start, mut segment, mut agreed) = (0, op.round(FIRST_SEGMENT), true);
    while start <= input.len() || open != 0 {
        let sending = start <= input.len();
        let range = start.min(input.len())..(start + segment).min(input.len());
        let scratch = Scratch::new(4 * segment)?;
        let [packed, summed, incoming, staged] =
            [0, 1, 2, 3].map(|index| scratch.span().cell(index, segment));
        let mut transfers = Transfers::new(lane);
        let mut total = input.view(range.clone(), packed);
        let mut prefix = inclusive.then_some(total);
        let (out, summed) = (output.place(range.clone(), staged), summed.first(range.len()));
        for peer in peers() {
            let distance = peer ^ rank;
            if sending && flows(rank, peer) {
                transfers.send(total.data(), peer);
            }
            if !flows(peer, rank) {
                continue;
            }
            let len = if open & distance != 0 { transfers.take(incoming.data(), peer).await? } else { None };
            transfers.wait().await?;
            if len != Some(segment) {
                open &= !distance;
            }
            agreed &= sending && len == Some(range.len());
            if !agreed {
                continue;
            }
            let theirs = incoming.first(range.len());
            // The total comes first, since in place the prefix overwrites the input.
            if flows(rank.max(peer), rank.min(peer)) {
                let (left, right) = if rank < peer { (total, theirs) } else { (theirs, total) };
                op.apply(summed, left, right)?;
                total = summed;
            }
            if peer < rank {
                match prefix {
                    Some(prefix) => op.apply(out, theirs, prefix)?,
                    None => out.copy_from(theirs),
                }
                prefix = Some(out);
            }
        }
        transfers.finish().await?;
        if let Some(prefix) = prefix {
            output.commit(range.start, prefix);
        }
        (start, segment) = (start + segment, op.round(SEGMENT));
    }
    if agreed { Ok(()) } else { Err(disagreement(input.len())) }
}
