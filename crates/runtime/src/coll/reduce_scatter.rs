//! Reduce-scatter. A share is reduced by its owner, from pieces that every rank sends it. Among many ranks, small
//! shares are cut from an allreduce instead.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::halving::by_halving;
use super::memory::{ALIGN, Data, Scratch};
use super::reduce::{HEADER, Header, MAX_CLAIM, Partial};
use super::reduction::Reduction;
use super::transfers::{Transfers, out_of_step};
use super::tree::{ahead, behind};
use super::{FEW, Shares};
use crate::{Channel, Result};

/// An owner takes in about this much from all ranks together before it reduces.
const ROUND: usize = 512 << 10;
/// Among few ranks, shares of up to this size travel with the claims.
const CARRIED: usize = 32 << 10;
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
    let claim = claim.finish() & MAX_CLAIM;
    if size <= FEW {
        return among_few(channel, input, output, op, shares, claim).await;
    }
    let scratch = Partial::scratch(input)?;
    let mut partial = Partial::new(channel, input, claim, op, scratch.span());
    if partial.share().await? {
        output.write(0, partial.value().slice(own));
    } else if input.len() / size < MIN_PIECE {
        let whole = Scratch::new(input.len())?;
        Box::pin(by_halving(channel, input, &whole.span().data(), op, None)).await?;
        output.write(0, whole.span().slice(own));
    } else {
        Box::pin(by_owners(channel, input, output, op, shares)).await?;
    }
    Ok(())
}

/// Every rank sends its claim to every other, so all find out if any two differ.
async fn among_few(
    channel: Channel<'_>,
    input: &Data<'_>,
    output: &Data<'_>,
    op: &Reduction,
    shares: &Shares,
    claim: u64,
) -> Result<()> {
    let (rank, size) = (channel.rank(), channel.size());
    let longest = (0..size).map(|owner| shares.get(owner)).max().unwrap_or(0);
    let carried = |owner| if longest <= CARRIED { shares.get(owner) } else { 0 };
    let cell = ALIGN + (0..size).map(carried).max().unwrap_or(0).next_multiple_of(ALIGN);
    let scratch = Scratch::new(2 * size * cell)?;
    // The header stands just before a boundary, so that the share is aligned.
    let message =
        |index, owner| scratch.span().cell(index, cell).slice(ALIGN - HEADER..ALIGN + carried(owner));
    let (mine, mut transfers) = (Header::new(claim, op.signature(input.len())), Transfers::new(channel));
    for to in (1..size).map(|step| ahead(rank, step, size)) {
        let outgoing = message(size + to, to);
        outgoing.store(mine);
        input.read(shares.start(to), outgoing.after(HEADER));
        transfers.send(outgoing.data(), to);
    }
    let share = |from| message(from, rank).after(HEADER);
    input.read(shares.start(rank), share(rank));
    let mut outcome = mine;
    for from in (1..size).map(|step| behind(rank, step, size)) {
        let incoming = message(from, rank);
        let len = transfers.take(incoming.data(), from).await?;
        if len.is_some_and(|len| len < HEADER) {
            return Err(out_of_step());
        } else if len != Some(incoming.len()) || incoming.load::<Header>() != mine {
            outcome = outcome.disputed_by(incoming.load());
        }
    }
    transfers.finish().await?;
    outcome.verdict(input.len())?;
    if longest > CARRIED {
        return Box::pin(by_owners(channel, input, output, op, shares)).await;
    } else if carried(rank) > 0 {
        let out = output.place(0..carried(rank), message(size + rank, rank).after(HEADER));
        op.fold(out, size, &share)?;
        output.commit(0, out);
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
