//! A small allreduce that crosses the network only between the nodes' leaders, however the ranks are placed.
//!
//! The ranks of a node need not be a subtree of the reduction tree, and then their values cannot all be combined
//! there. So what travels is a *forest*: the values of the largest subtrees that are complete. Forests merge on the way
//! to each leader and by recursive doubling among the leaders, until one tree is left.

use bytemuck::{Pod, Zeroable};

use super::memory::{ALIGN, Scratch, Span};
use super::reduce::{HEADER, Header};
use super::reduction::Reduction;
use super::transfers::{Transfers, out_of_step};
use super::tree::{Shape, Tree, distances};
use crate::{Channel, Result};

/// A vector travels in forests only if the largest possible one has no more bytes than this.
const MAX_BYTES: usize = 128 << 10;

/// The ranks of a subtree. It stands before the subtree's value.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Label {
    first: u32,
    end: u32,
}

impl Label {
    /// Whether this subtree and `right` are the two halves of one, in a tree of `ranks`.
    fn is_sibling_of(self, right: Label, ranks: u32) -> bool {
        let width = self.end - self.first;
        self.first.is_multiple_of(2 * width)
            && (right.first, right.end) == (self.end, ranks.min(self.end + width))
    }
}

/// A message with room to grow: a header, and then a label and a value for each subtree, in the order of their ranks.
#[derive(Clone, Copy)]
struct Forest<'a> {
    room: Span<'a>,
    trees: usize,
}

/// One rank's part in the allreduce.
struct Merger<'a> {
    transfers: Transfers<'a>,
    op: &'a Reduction,
    ranks: u32,
    /// The bytes of a value, of a label with its padding, and of both with theirs.
    len: usize,
    label_len: usize,
    tree_len: usize,
    /// Whether values may combine in any order.
    is_exact: bool,
    mine: Forest<'a>,
    theirs: Forest<'a>,
    spare: Forest<'a>,
}

/// Replaces `message`, which is a header and this rank's vector, by that of all ranks. Returns false if the vector is
/// too long for that; only the headers are combined then.
pub(super) async fn allreduce(channel: Channel<'_>, message: Span<'_>, op: &Reduction) -> Result<bool> {
    let (nodes, tree) = (channel.comm().nodes(), Tree::new(channel, 0, Shape::Binomial));
    let (whole, is_exact) = (message.len() - HEADER, op.is_exact());
    // A leader holds the trees of two runs of nodes.
    let most = if is_exact { 1 } else { channel.size().min(2 * nodes.most_subtrees()) };
    let len = if most * whole <= MAX_BYTES { whole } else { 0 };
    let is_leader = tree.local_parent().is_none();
    let trees = if len == 0 { 1 } else { most.min(if is_leader { most } else { tree.weight() }) };
    let label_len = (1 << len.trailing_zeros().min(ALIGN.ilog2())).max(size_of::<Label>());
    let tree_len = label_len + len.next_multiple_of(label_len);
    // A merge needs room for a tree that is about to join its sibling, and for its ancestors' siblings.
    let cell = (ALIGN + 2 * trees * tree_len).next_multiple_of(ALIGN);
    let scratch = Scratch::new(3 * cell)?;
    let [mine, theirs, spare] = [0, 1, 2]
        .map(|index| Forest { room: scratch.span().cell(index, cell).after(ALIGN - HEADER), trees: 1 });
    let (transfers, ranks, rank) = (Transfers::new(channel), channel.size() as u32, channel.rank() as u32);
    let is_exact = is_exact || len == 0;
    let mut merger = Merger { transfers, op, ranks, len, label_len, tree_len, is_exact, mine, theirs, spare };
    mine.room.store(message.load::<Header>());
    merger.tree(mine, 0).store(Label { first: rank, end: rank + 1 });
    merger.value(mine, 0).copy_from(message.after(HEADER).first(len));
    merger.run(tree, nodes.count()).await?;
    message.store(merger.mine.room.load::<Header>());
    message.after(HEADER).copy_from(merger.value(merger.mine, 0));
    Ok(len == whole)
}

impl<'a> Merger<'a> {
    fn tree(&self, forest: Forest<'a>, index: usize) -> Span<'a> {
        forest.room.after(HEADER).cell(index, self.tree_len)
    }

    fn value(&self, forest: Forest<'a>, index: usize) -> Span<'a> {
        self.tree(forest, index).after(self.label_len).first(self.len)
    }

    fn label(&self, forest: Forest<'a>, index: usize) -> Label {
        self.tree(forest, index).load()
    }

    async fn run(&mut self, tree: Tree<'_>, nodes: usize) -> Result<()> {
        for child in tree.local_children() {
            self.absorb(child.rank).await?;
        }
        // The nodes beyond a power of two each leave their part to one of the first.
        let (node, doubling) = (tree.node(), 1 << nodes.ilog2());
        let leader = |node| tree.rank(node, 0);
        if let Some(above) = tree.local_parent().or(node.checked_sub(doubling).map(leader)) {
            self.send(above);
            if self.hear(above).await? {
                std::mem::swap(&mut self.mine, &mut self.theirs);
            }
        } else {
            let extra = (node + doubling < nodes).then(|| leader(node + doubling));
            if let Some(extra) = extra {
                self.absorb(extra).await?;
            }
            for distance in distances(doubling) {
                self.send(leader(node ^ distance));
                self.absorb(leader(node ^ distance)).await?;
            }
            extra.into_iter().for_each(|extra| self.send(extra));
        }
        tree.local_children().rev().for_each(|child| self.send(child.rank));
        self.transfers.finish().await
    }

    fn send(&mut self, to: usize) {
        self.transfers.send(self.mine.room.first(HEADER + self.mine.trees * self.tree_len).data(), to);
    }

    /// Receives into `theirs` and ends the sends. Returns whether all ranks so far agree, and else marks `mine` as
    /// disputed.
    async fn hear(&mut self, from: usize) -> Result<bool> {
        let len = self.transfers.take(self.theirs.room.data(), from).await?;
        self.transfers.wait().await?;
        let len = len.map(|len| len.checked_sub(HEADER).ok_or_else(out_of_step)).transpose()?;
        let (mine, theirs) = (self.mine.room.load::<Header>(), self.theirs.room.load::<Header>());
        match len.filter(|len| len.is_multiple_of(self.tree_len) && mine == theirs) {
            Some(len) => self.theirs.trees = len / self.tree_len,
            None => self.mine.room.store(mine.disputed_by(theirs)),
        }
        Ok(self.mine.room.load::<Header>().is_agreed())
    }

    /// Merges the forest that `from` sends into this rank's.
    async fn absorb(&mut self, from: usize) -> Result<()> {
        if !self.hear(from).await? {
            return Ok(());
        }
        let (forests, mut taken, mut out) =
            ([self.mine, self.theirs], [0, 0], Forest { trees: 0, ..self.spare });
        out.room.store(self.mine.room.load::<Header>());
        while let Some(side) = (0..2)
            .filter(|&side| taken[side] < forests[side].trees)
            .min_by_key(|&side| self.label(forests[side], taken[side]).first)
        {
            self.tree(out, out.trees).copy_from(self.tree(forests[side], taken[side]));
            (out.trees, taken[side]) = (out.trees + 1, taken[side] + 1);
            while let Some(index) = out.trees.checked_sub(2)
                && let (left, right) = (self.label(out, index), self.label(out, index + 1))
                && (self.is_exact || left.is_sibling_of(right, self.ranks))
            {
                self.op.apply(self.value(out, index), self.value(out, index), self.value(out, index + 1))?;
                self.tree(out, index).store(Label { end: right.end, ..left });
                out.trees -= 1;
            }
        }
        (self.spare, self.mine) = (self.mine, out);
        Ok(())
    }
}
