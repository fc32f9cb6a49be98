//! Reduce-scatter. Small shares are cut from an allreduce; a large one is reduced by its owner, from
//! pieces that every rank sends it.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::halving::by_halving;
use super::memory::{Data, Scratch};
use super::reduce::{MAX_CLAIM, Partial};
use super::reduction::Reduction;
use super::transfers::Transfers;
use super::tree::{ahead, behind};
use super::{FEW, Shares};
use crate::{Channel, Result};

/// An owner takes in about this much from all ranks together before it reduces.
const ROUND: usize = 512 << 10;
/// Among many ranks, a smaller piece is not worth a message to each.
const MIN_PIECE: usize = 2 << 10;

/// `input` holds all shares, and may be the same memory as `output`.
pub(super) async fn reduce_scatter(
    channel: Channel<'_>,
    input: &Data<'_>,
    output: &Data<'_>,
    op: &Reduction,
    shares: &Shares,
) -> Result<()> {
    let (rank, size) = (channel.rank(), channel.size());
    let own = shares.start(rank)..shares.start(rank) + shares.get(rank);
    let mut claim = DefaultHasher::new();
    match shares {
        Shares::Even(len) => len.hash(&mut claim),
        Shares::Listed(lens) => lens.hash(&mut claim),
    }
    let scratch = Partial::scratch(input)?;
    let mut partial = Partial::new(channel, input, claim.finish() & MAX_CLAIM, op, scratch.span());
    if partial.share().await? {
        output.write(0, partial.value().slice(own));
    } else if size > FEW && input.len() / size < MIN_PIECE {
        let whole = Scratch::new(input.len())?;
        Box::pin(by_halving(channel, input, &whole.span().data(), op, None)).await?;
        output.write(0, whole.span().slice(own));
    } else {
        Box::pin(by_owners(channel, input, output, op, shares)).await?;
    }
    Ok(())
}

async fn by_owners(
    channel: Channel<'_>,
    input: &Data<'_>,
    output: &Data<'_>,
    op: &Reduction,
    shares: &Shares,
) -> Result<()> {
    let (rank, size) = (channel.rank(), channel.size());
    let mut starts = vec![0; size + 1];
    for owner in 0..size {
        starts[owner + 1] = starts[owner] + shares.get(owner);
    }
    let longest = (0..size).map(|owner| shares.get(owner)).max().unwrap_or(0);
    let piece = op.round(longest.min(MIN_PIECE.max(ROUND / size)));
    let packing = if input.span().is_some() { 0 } else { piece };
    let (outgoing, incoming) = (Scratch::new(size * packing)?, Scratch::new(size * piece)?);
    let mut transfers = Transfers::new(channel);
    for offset in (0..longest).step_by(piece) {
        let len = |owner| shares.get(owner).saturating_sub(offset).min(piece);
        let own_piece = |owner: usize| {
            let start = starts[owner] + offset;
            input.view(start..start + len(owner), outgoing.span().cell(owner, packing))
        };
        let cell = |from| incoming.span().cell(from, piece).first(len(rank));
        for step in 1..size {
            let (to, from) = (ahead(rank, step, size), behind(rank, step, size));
            if len(to) > 0 {
                transfers.send(own_piece(to).data(), to);
            }
            if len(rank) > 0 {
                transfers.recv(cell(from).data(), from);
            }
            transfers.pace().await?;
        }
        transfers.wait().await?;
        if len(rank) == 0 {
            continue;
        }
        // In place, this piece of the output lies on input that has been sent, or on this very piece.
        let mine = own_piece(rank);
        let mut out = output.place(offset..offset + len(rank), cell(rank));
        if out.start().addr().abs_diff(mine.start().addr()) < out.len() {
            out = cell(rank);
        }
        op.fold(out, size, &|from| if from == rank { mine } else { cell(from) })?;
        output.commit(offset, out);
    }
    transfers.finish().await
}
