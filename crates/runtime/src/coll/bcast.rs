//! Broadcast: the length goes down a binomial tree, with the data if that is small; other data follows
//! in pieces, down whichever tree is quickest for so many.

use super::memory::{Data, Scratch, Span};
use super::reduction::pieces;
use super::transfers::{Transfers, out_of_step};
use super::tree::{Shape, Tree};
use crate::{Channel, Result};

/// Up to this many ranks, a binomial tree is just the root and its children.
pub(super) const FLAT: usize = 3;
const HEADER: usize = size_of::<u64>();
/// The most data that travels with the length.
const SMALL: usize = 4096 - HEADER;
const PIECE: usize = 256 << 10;
/// Above this, a sender waits for its receiver anyway, so the ranks may as well all wait for each other.
const LARGE: usize = 64 << 10;

pub(super) async fn bcast(channel: Channel<'_>, data: &Data<'_>, root: usize) -> Result<()> {
    if channel.size() > FLAT {
        return Announced::new(channel, data, root).await?.deliver(data).await;
    }
    let mut transfers = Transfers::new(channel);
    if channel.rank() == root {
        (0..channel.size()).filter(|&to| to != root).for_each(|to| transfers.send(data.clone(), to));
    } else {
        transfers.recv(data.clone(), root);
    }
    transfers.finish().await
}

/// The blocking form among more than [`FLAT`] ranks, in which large data may pass through shared memory.
pub(super) fn bcast_now(channel: Channel<'_>, data: &Data<'_>, root: usize) -> Result<()> {
    let comm = channel.comm();
    let announced = comm.runtime().block_on(Announced::new(channel, data, root))?;
    if announced.len > LARGE && comm.bcast_in_shm(data, announced.len, root)? {
        return comm.check_fit(announced.len, data.len());
    }
    comm.require_whole()?;
    comm.runtime().block_on(announced.deliver(data))
}

/// A broadcast whose length has arrived, so that a receiver can still choose its buffer.
pub(super) struct Announced<'a> {
    channel: Channel<'a>,
    root: usize,
    head: Scratch,
    pub len: usize,
}

impl<'a> Announced<'a> {
    /// `data` counts at the root only.
    pub async fn new(channel: Channel<'a>, data: &Data<'_>, root: usize) -> Result<Self> {
        let head = Scratch::new(HEADER + SMALL)?;
        let len = announce(channel, data, root, head.span()).await?;
        Ok(Announced { channel, root, head, len })
    }

    pub async fn deliver(&self, data: &Data<'_>) -> Result<()> {
        let mut transfers = Transfers::new(self.channel);
        transfers.check_fit(self.len, data.len());
        if self.len > SMALL {
            Box::pin(stream(self.channel, data, self.len, self.root)).await?;
        } else if self.channel.rank() != self.root {
            data.write(0, self.head.span().after(HEADER).first(self.len));
        }
        transfers.finish().await
    }
}

async fn announce(channel: Channel<'_>, data: &Data<'_>, root: usize, head: Span<'_>) -> Result<usize> {
    let tree = Tree::new(channel, root, Shape::Binomial);
    let used = |len| if len <= SMALL { HEADER + len } else { HEADER };
    let mut transfers = Transfers::new(channel);
    if let Some(parent) = tree.parent() {
        if transfers.take(head.data(), parent).await? != Some(used(head.load::<u64>() as usize)) {
            return Err(out_of_step());
        }
    } else {
        head.store(data.len() as u64);
        data.read(0, head.slice(HEADER..used(data.len())));
    }
    let len = head.load::<u64>() as usize;
    tree.children().rev().for_each(|child| transfers.send(head.first(used(len)).data(), child.rank));
    transfers.finish().await?;
    Ok(len)
}

/// The shape that takes the fewest sends of a piece, one after another.
fn quickest(pieces: usize, ranks: usize) -> Shape {
    let depth = ranks.next_power_of_two().ilog2() as usize;
    let (binomial, binary, chain) = (depth * pieces, 2 * (pieces + depth), pieces + ranks - 2);
    match binomial.min(binary).min(chain) {
        least if least == binomial => Shape::Binomial,
        least if least == chain => Shape::Heap(1),
        _ => Shape::Heap(2),
    }
}

async fn stream(channel: Channel<'_>, data: &Data<'_>, len: usize, root: usize) -> Result<()> {
    let tree = Tree::new(channel, root, quickest(len.div_ceil(PIECE), channel.size()));
    let piece = PIECE.min(len);
    let direct = data.span().is_some() && data.len() >= len;
    let cell = if direct { 0 } else { piece };
    let scratch = Scratch::new(2 * cell)?;
    let mut transfers = Transfers::new(channel);
    for (index, range) in pieces(len, piece).enumerate() {
        let spare = scratch.span().cell(index % 2, cell);
        // The piece before is on its way to the children while this one arrives.
        let bytes = match tree.parent() {
            None => data.view(range.clone(), spare),
            Some(parent) => {
                let bytes = data.place(range.clone(), spare);
                transfers.recv(bytes.data(), parent);
                bytes
            }
        };
        transfers.wait().await?;
        tree.children().rev().for_each(|child| transfers.send(bytes.data(), child.rank));
        if channel.rank() != root {
            data.commit(range.start, bytes);
        }
    }
    transfers.finish().await
}
