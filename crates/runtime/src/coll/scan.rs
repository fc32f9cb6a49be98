//! Prefix reductions, by recursive doubling on one segment after another. A rank's result has the bits
//! that a reduction over just those ranks would give.

use super::memory::{ALIGN, Data, Scratch};
use super::reduction::Reduction;
use super::signature::Signature;
use super::transfers::{Transfers, disagreement};
use super::tree::distances;
use crate::{Channel, Result};

/// The first segment is short, so that a small scan needs little scratch.
const FIRST_SEGMENT: usize = 4 << 10;
const SEGMENT: usize = 128 << 10;
/// The first segment is followed by the signature of its operation, in this many bytes.
pub(super) const TRAILER: usize = size_of::<u64>();

/// `input` may be the same memory as `output`. If not `inclusive`, rank 0's output is left alone.
///
/// A stream of segments ends with a short one, so each rank can drain a peer whose vector is longer.
pub(super) async fn scan(
    channel: Channel<'_>,
    input: &Data<'_>,
    output: &Data<'_>,
    op: &Reduction,
    inclusive: bool,
) -> Result<()> {
    let (rank, size) = (channel.rank(), channel.size());
    // The lower rank of a pair needs their sum only if more ranks follow both.
    let flows = |from: usize, to: usize| from < to || (from | (2 * (from ^ to) - 1)) + 1 < size;
    let peers = || distances(size).map(|distance| rank ^ distance).filter(|&peer| peer < size);
    let mut open = peers().filter(|&peer| flows(peer, rank)).fold(0, |open, peer| open | (peer ^ rank));
    let (mut start, mut segment, mut failure) = (0, op.round(FIRST_SEGMENT), None);
    let signature = op.signature(input.len());
    while start <= input.len() || open != 0 {
        let sending = start <= input.len();
        let range = start.min(input.len())..(start + segment).min(input.len());
        let trailer = if start == 0 { TRAILER } else { 0 };
        let cell = (segment + trailer).next_multiple_of(ALIGN);
        let scratch = Scratch::new(4 * cell)?;
        let [packed, summed, incoming, buffered] =
            [0, 1, 2, 3].map(|index| scratch.span().cell(index, cell).first(segment + trailer));
        let mut transfers = Transfers::new(channel);
        let mut total = input.view(range.clone(), packed);
        // What is sent of `total`.
        let mut message = total;
        if trailer > 0 {
            message = packed.first(range.len() + trailer);
            message.copy_from(total);
            total = message.first(range.len());
            [packed, summed].into_iter().for_each(|cell| cell.after(range.len()).store(signature.to_bits()));
        }
        let mut prefix = inclusive.then_some(total);
        let out = output.place(range.clone(), buffered);
        for peer in peers() {
            let distance = peer ^ rank;
            if sending && flows(rank, peer) {
                transfers.send(message.data(), peer);
            }
            if !flows(peer, rank) {
                continue;
            }
            let len = if open & distance != 0 { transfers.take(incoming.data(), peer).await? } else { None };
            transfers.wait().await?;
            if len != Some(segment + trailer) {
                open &= !distance;
            }
            if !sending || len != Some(range.len() + trailer) {
                failure.get_or_insert_with(|| disagreement(input.len()));
            } else if trailer > 0 {
                let heard = Signature::from_bits(incoming.after(range.len()).load());
                if heard != signature {
                    failure.get_or_insert_with(|| signature.mismatch(heard));
                    // The ranks that get this one's total must not trust it either.
                    message.after(range.len()).store(heard.to_bits());
                }
            }
            if failure.is_some() {
                continue;
            }
            let theirs = incoming.first(range.len());
            // The total comes first, since in place the prefix overwrites the input.
            if flows(rank.max(peer), rank.min(peer)) {
                let (left, right) = if rank < peer { (total, theirs) } else { (theirs, total) };
                (total, message) = (summed.first(range.len()), summed.first(range.len() + trailer));
                op.apply(total, left, right)?;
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
    failure.map_or(Ok(()), Err)
}
