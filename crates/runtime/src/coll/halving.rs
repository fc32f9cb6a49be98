//! Large reductions by Rabenseifner's algorithm: a reduce-scatter by recursive halving, and then a gather by
//! recursive doubling. No rank sends or receives more than twice the vector.
//!
//! The bits of the group's size cut the ranks into teams, largest first: these are the full subtrees of
//! the reduction tree. Each team reduces by recursive halving, so that every member ends with one part.
//! The parts then fold from the last team into the first, and the result spreads the same way back.
//!
//! The first halvings move the most, so they should stay within a node. Where the order of the operands does not
//! matter, the ranks are therefore numbered node by node.

use std::ops::Range;

use super::Nodes;
use super::memory::{Data, Scratch, Span};
use super::reduction::{Reduction, pieces};
use super::transfers::Transfers;
use super::tree::distances;
use crate::{Channel, Result};

/// The vector goes through in segments that give each rank a part of about this size: small enough to
/// stay in the cache within a node, and large enough to hide a network's latency.
const PART: usize = 256 << 10;
const PART_ON_NETWORK: usize = 2 << 20;
const MAX_SEGMENT: usize = 8 << 20;

/// Leaves the result at `root`, or else on every rank. All ranks have inputs of one length.
pub(super) async fn by_halving(
    channel: Channel<'_>,
    input: &Data<'_>,
    output: &Data<'_>,
    op: &Reduction,
    root: Option<usize>,
) -> Result<()> {
    let part = if channel.comm().nodes().networked() { PART_ON_NETWORK } else { PART };
    let longest = MAX_SEGMENT.min(part << channel.size().ilog2());
    let segment = op.round(input.len().div_ceil(input.len().div_ceil(longest)) + op.unit() - 1);
    let wanted = root.is_none_or(|root| root == channel.rank());
    let direct = wanted && output.span().is_some_and(|span| span.len() >= input.len());
    let staging = Scratch::new(if direct { 0 } else { segment })?;
    let incoming = Scratch::new(segment / 2 + op.unit())?;
    let nodes = Some(&**channel.comm().nodes()).filter(|nodes| !nodes.is_flat() && op.is_exact());
    let number = |rank| nodes.map_or(rank, |nodes| nodes.place_of(rank));
    let rank = number(channel.rank());
    for range in pieces(input.len(), segment) {
        let work = if wanted {
            output.place(range.clone(), staging.span())
        } else {
            staging.span().first(range.len())
        };
        let step = Segment { channel, op, nodes, rank, team: Team::of(rank, channel.size()), work };
        step.reduce(input.view(range.clone(), work), incoming.span()).await?;
        step.spread(root.map(number)).await?;
        if wanted {
            output.commit(range.start, work);
        }
    }
    Ok(())
}

/// Consecutive ranks, a power of two of them, that halve a vector among themselves.
#[derive(Clone, Copy)]
struct Team {
    first: usize,
    size: usize,
}

impl Team {
    fn of(rank: usize, ranks: usize) -> Team {
        let size = 1 << (rank ^ ranks).ilog2();
        Team { first: rank & !(size - 1), size }
    }

    fn end(self) -> usize {
        self.first + self.size
    }

    fn larger(self, ranks: usize) -> Option<Team> {
        self.first.checked_sub(1).map(|rank| Team::of(rank, ranks))
    }

    fn smaller(self, ranks: usize) -> Option<Team> {
        (self.end() < ranks).then(|| Team::of(self.end(), ranks))
    }

    /// The members whose parts lie within, or hold, the part of `rank` in its team `other`.
    fn overlapping(self, rank: usize, other: Team) -> impl Iterator<Item = usize> {
        (self.first + rank % self.size.min(other.size)..self.end()).step_by(other.size)
    }
}

/// One rank's work on one segment of the vector.
struct Segment<'a> {
    channel: Channel<'a>,
    op: &'a Reduction,
    /// Set if the ranks are numbered by their places in this.
    nodes: Option<&'a Nodes>,
    rank: usize,
    team: Team,
    work: Span<'a>,
}

impl Segment<'_> {
    /// The channel's rank for one as it is numbered here.
    fn peer(&self, rank: usize) -> usize {
        self.nodes.map_or(rank, |nodes| nodes.rank_at(rank))
    }

    /// What `rank` holds once `width` ranks have shared the segment out.
    fn part(&self, rank: usize, width: usize) -> Range<usize> {
        let unit = self.op.unit();
        let items = distances(width).fold(0..self.work.len() / unit, |items, distance| {
            let middle = items.start + items.len() / 2;
            if rank & distance == 0 { items.start..middle } else { middle..items.end }
        });
        items.start * unit..items.end * unit
    }

    /// Leaves the result in `work`, shared out among the first team. `input` may be `work`.
    async fn reduce(&self, input: Span<'_>, incoming: Span<'_>) -> Result<()> {
        let (rank, ranks, team) = (self.rank, self.channel.size(), self.team);
        let mut transfers = Transfers::new(self.channel);
        let mut source = input;
        let halvings = distances(team.size).map(|distance| (rank ^ distance, 2 * distance, true));
        let folded = team.smaller(ranks).map(|next| (next.first + rank % next.size, team.size, false));
        for (peer, width, mutual) in halvings.chain(folded) {
            let kept = self.part(rank, width);
            let (mine, out) = (source.slice(kept.clone()), self.work.slice(kept));
            let theirs = if mine.start() == out.start() { incoming.first(out.len()) } else { out };
            if mutual {
                transfers.send(source.slice(self.part(peer, width)).data(), self.peer(peer));
            }
            transfers.recv(theirs.data(), self.peer(peer));
            transfers.wait().await?;
            let (left, right) = if rank < peer { (mine, theirs) } else { (theirs, mine) };
            self.op.apply(out, left, right)?;
            source = self.work;
        }
        if let Some(larger) = team.larger(ranks) {
            for to in larger.overlapping(rank, team) {
                transfers.send(source.slice(self.part(to, larger.size)).data(), self.peer(to));
                transfers.pace().await?;
            }
        }
        transfers.finish().await
    }

    /// Fills `work` with the result, on `root` or else on every rank.
    async fn spread(&self, root: Option<usize>) -> Result<()> {
        let (rank, ranks, team) = (self.rank, self.channel.size(), self.team);
        let needs = |team: &Team| root.is_none_or(|root| root >= team.first);
        let part = |rank, width| self.work.slice(self.part(rank, width)).data();
        let mut transfers = Transfers::new(self.channel);
        if let Some(larger) = team.larger(ranks).filter(|_| needs(&team)) {
            for from in larger.overlapping(rank, team) {
                transfers.recv(part(from, larger.size), self.peer(from));
                transfers.pace().await?;
            }
            transfers.wait().await?;
        }
        if let Some(smaller) = team.smaller(ranks).filter(needs) {
            transfers.send(part(rank, team.size), self.peer(smaller.first + rank % smaller.size));
        }
        for distance in distances(team.size).rev() {
            // Towards a root, a doubling serves only the ranks that agree with it in this bit and above.
            let collects = |rank: usize| root.is_none_or(|root| (rank ^ root) < distance);
            let peer = rank ^ distance;
            if collects(peer) {
                transfers.send(part(rank, 2 * distance), self.peer(peer));
            }
            if collects(rank) {
                transfers.recv(part(peer, 2 * distance), self.peer(peer));
                transfers.wait().await?;
            }
        }
        transfers.finish().await
    }
}
