//! Reduce and allreduce. The ranks first combine their claims about the size and the operation, with the
//! data if that is small. If it is large and they agree, [`halving`](super::halving) moves it.

use bytemuck::{Pod, Zeroable};

use super::forest;
use super::halving::by_halving;
use super::memory::{ALIGN, Data, Scratch, Span};
use super::reduction::{Reduction, pieces};
use super::signature::Signature;
use super::transfers::{Transfers, disagreement, out_of_step};
use super::tree::distances;
use crate::{Channel, Result};

/// The largest vector that is sent whole in every round.
pub(super) const SMALL: usize = 16 << 10;
/// Two ranks on a network stream a vector in pieces of this size.
const PIECE_ON_NETWORK: usize = 256 << 10;

pub(super) const HEADER: usize = size_of::<Header>();
/// The largest claim. A longer vector claims this much.
pub(super) const MAX_CLAIM: u64 = (1 << CLAIM_BITS) - 1;
const CLAIM_BITS: u32 = 63 - 2 * Signature::BITS;

/// The word before a subtree's value. From the lowest bits up it holds the claim, the signature, a different
/// signature that some rank in the subtree has, and whether the ranks in the subtree disagree at all.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Header(u64);

impl Header {
    const DISPUTED: u64 = 1 << 63;

    #[inline]
    pub fn new(claim: u64, signature: Signature) -> Header {
        Header(claim.min(MAX_CLAIM) | signature.to_bits() << CLAIM_BITS)
    }

    fn signature(self) -> Signature {
        Signature::from_bits(self.0 >> CLAIM_BITS)
    }

    fn rival(self) -> Signature {
        Signature::from_bits(self.0 >> (CLAIM_BITS + Signature::BITS))
    }

    pub fn is_agreed(self) -> bool {
        self.0 & Header::DISPUTED == 0
    }

    /// Whether its vector is too long to come with it.
    pub fn is_large(self) -> bool {
        self.0 & MAX_CLAIM > SMALL as u64
    }

    /// The result of a reduction of `len` bytes that has ended with this header.
    #[inline]
    pub fn verdict(self, len: usize) -> Result<()> {
        match self.rival() {
            _ if self.is_agreed() => Ok(()),
            Signature::NONE => Err(disagreement(len)),
            rival => Err(self.signature().mismatch(rival)),
        }
    }

    /// This header, after hearing one that does not go with it.
    #[cold]
    pub fn disputed_by(self, other: Header) -> Header {
        let is_rival = |&heard: &Signature| ![Signature::NONE, self.signature()].contains(&heard);
        let rival = [self.rival(), other.signature(), other.rival()].into_iter().find(is_rival);
        let rival = rival.filter(|_| self.signature() != Signature::NONE).unwrap_or(Signature::NONE);
        Header(self.0 | rival.to_bits() << (CLAIM_BITS + Signature::BITS) | Self::DISPUTED)
    }
}

pub(super) async fn allreduce(
    channel: Channel<'_>,
    input: &Data<'_>,
    output: &Data<'_>,
    op: &Reduction,
) -> Result<()> {
    if channel.size() == 1 {
        output.copy_from(input);
        return Ok(());
    }
    let scratch = Partial::scratch(input)?;
    let mut partial = Partial::new(channel, input, input.len() as u64, op, scratch.span());
    if !partial.share().await? {
        return Box::pin(by_halving(channel, input, output, op, None)).await;
    }
    output.write(0, partial.value());
    Ok(())
}

pub(super) async fn reduce(
    channel: Channel<'_>,
    input: &Data<'_>,
    output: &Data<'_>,
    op: &Reduction,
    root: usize,
) -> Result<()> {
    let (rank, size) = (channel.rank(), channel.size());
    if size == 1 {
        output.copy_from(input);
        return Ok(());
    }
    let scratch = Partial::scratch(input)?;
    let mut partial = Partial::new(channel, input, input.len() as u64, op, scratch.span());
    // A subtree's value is at the root if that is in it, and otherwise at its first rank.
    let holder = |first: usize, width: usize| if (first ^ root) < width { root } else { first };
    let sibling = |distance: usize| Some((rank ^ distance) & !(distance - 1)).filter(|&first| first < size);
    let large = input.len() > SMALL;
    // The distances of the children that have large vectors, and so wait to hear whether all agree.
    let mut waiting = 0;
    for distance in distances(size) {
        let Some(peer) = sibling(distance).map(|first| holder(first, distance)) else { continue };
        if holder(rank & !(2 * distance - 1), 2 * distance) == peer {
            partial.send(peer);
            if large {
                partial.adopt(peer).await?;
            }
            break;
        }
        if partial.absorb(peer).await?.is_some_and(|claim| claim > SMALL as u64) {
            waiting |= distance;
        }
    }
    for distance in distances(size).rev().filter(|distance| waiting & distance != 0) {
        let child = sibling(distance).expect("it sent its claim");
        partial.transfers.send(partial.mine.first(HEADER).data(), child);
    }
    partial.finish().await?;
    if large && size == 2 {
        return Box::pin(by_streaming(channel, input, output, op, root)).await;
    } else if large {
        return Box::pin(by_halving(channel, input, output, op, Some(root))).await;
    }
    if rank == root {
        output.write(0, partial.value());
    }
    Ok(())
}

/// Between two ranks, one sends while the other reduces: halving would move half as much again.
async fn by_streaming(
    channel: Channel<'_>,
    input: &Data<'_>,
    output: &Data<'_>,
    op: &Reduction,
    root: usize,
) -> Result<()> {
    let piece = op.round(if channel.comm().nodes().networked() { PIECE_ON_NETWORK } else { SMALL });
    let scratch = Scratch::new(2 * piece.next_multiple_of(ALIGN))?;
    let [own, incoming] = [0, 1].map(|half| scratch.span().cell(half, piece.next_multiple_of(ALIGN)));
    let mut transfers = Transfers::new(channel);
    for range in pieces(input.len(), piece) {
        let (mine, theirs) = (input.view(range.clone(), own), incoming.first(range.len()));
        if channel.rank() != root {
            transfers.send(mine.data(), root);
            transfers.wait().await?;
            continue;
        }
        transfers.take(theirs.data(), root ^ 1).await?.ok_or_else(out_of_step)?;
        let (out, (left, right)) =
            (output.place(range.clone(), theirs), if root == 0 { (mine, theirs) } else { (theirs, mine) });
        op.apply(out, left, right)?;
        output.commit(range.start, out);
    }
    transfers.finish().await
}

/// The value of a subtree, as a message: a header with a claim that all ranks must share, and then the
/// vector if it is small.
pub(super) struct Partial<'a> {
    channel: Channel<'a>,
    transfers: Transfers<'a>,
    op: &'a Reduction,
    len: usize,
    mine: Span<'a>,
    theirs: Span<'a>,
}

impl<'a> Partial<'a> {
    fn carried(input: &Data) -> usize {
        if input.len() <= SMALL { input.len() } else { 0 }
    }

    pub fn scratch(input: &Data) -> Result<Scratch> {
        Scratch::new(2 * (ALIGN + Self::carried(input).next_multiple_of(ALIGN)))
    }

    #[inline]
    pub fn new(channel: Channel<'a>, input: &Data, claim: u64, op: &'a Reduction, scratch: Span<'a>) -> Self {
        // The header stands just before a boundary, so that the vector is aligned.
        let message =
            |half| scratch.cell(half, scratch.len() / 2).slice(ALIGN - HEADER..ALIGN + Self::carried(input));
        let (mine, theirs) = (message(0), message(1));
        mine.store(Header::new(claim, op.signature(input.len())));
        input.read(0, mine.after(HEADER));
        Partial { channel, transfers: Transfers::new(channel), op, len: input.len(), mine, theirs }
    }

    pub fn value(&self) -> Span<'a> {
        self.mine.after(HEADER)
    }

    fn send(&mut self, to: usize) {
        self.transfers.send(self.mine.data(), to);
    }

    /// Receives into `theirs` and ends the sends. Gives the peer's claim, unless its message was too long.
    /// Unless all is well, marks `mine` as disputed.
    async fn hear(&mut self, from: usize) -> Result<Option<u64>> {
        let len = self.transfers.take(self.theirs.data(), from).await?;
        self.transfers.wait().await?;
        if len.is_some_and(|len| len < HEADER) {
            return Err(out_of_step());
        }
        let (mine, theirs) = (self.mine.load::<Header>(), self.theirs.load::<Header>());
        if len != Some(self.mine.len()) || mine != theirs {
            self.mine.store(mine.disputed_by(theirs));
        }
        Ok(len.map(|_| theirs.0 & MAX_CLAIM))
    }

    fn agreed(&self) -> bool {
        self.mine.load::<Header>().is_agreed()
    }

    /// Combines this subtree with the neighbouring one, whose value `from` sends.
    async fn absorb(&mut self, from: usize) -> Result<Option<u64>> {
        let claim = self.hear(from).await?;
        if self.agreed() {
            if from > self.channel.rank() {
                std::mem::swap(&mut self.mine, &mut self.theirs);
            }
            self.op.apply(self.value(), self.theirs.after(HEADER), self.value())?;
        }
        Ok(claim)
    }

    /// Takes the value of a larger subtree that holds this one.
    async fn adopt(&mut self, from: usize) -> Result<()> {
        self.hear(from).await?;
        if self.agreed() {
            std::mem::swap(&mut self.mine, &mut self.theirs);
        }
        Ok(())
    }

    async fn finish(&mut self) -> Result<()> {
        self.transfers.finish().await?;
        self.mine.load::<Header>().verdict(self.len)
    }

    /// Gives every rank the value of the whole tree, by recursive doubling. Returns false if the vector is too long
    /// for that; the ranks have then only found that they agree.
    pub async fn share(&mut self) -> Result<bool> {
        let mut is_whole = self.len <= SMALL;
        if self.channel.comm().nodes().is_flat() {
            for distance in distances(self.channel.size()) {
                self.double(distance).await?;
            }
        } else {
            is_whole &= Box::pin(forest::allreduce(self.channel, self.mine, self.op)).await?;
        }
        self.finish().await.map(|()| is_whole)
    }

    /// Merges two subtrees of up to `width` ranks.
    async fn double(&mut self, width: usize) -> Result<()> {
        let (rank, size) = (self.channel.rank(), self.channel.size());
        let left = rank & !(2 * width - 1);
        if left + width >= size {
            return Ok(());
        }
        let paired = width.min(size - left - width);
        let index = rank & (width - 1);
        if index < paired {
            self.send(rank ^ width);
            self.absorb(rank ^ width).await?;
        }
        // If the right subtree is short, the ranks on the left that know the result pass it to the rest.
        let mut knowing = paired;
        while rank & width == 0 && knowing < width {
            if index < knowing && index + knowing < width {
                self.send(rank + knowing);
            } else if (knowing..2 * knowing).contains(&index) {
                self.adopt(rank - knowing).await?;
            }
            knowing *= 2;
        }
        Ok(())
    }
}
