//! Spanning trees that enter each node once.

use super::Nodes;
use crate::Channel;

/// A tree over the positions `0..count`, with its root at 0.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    Binomial,
    /// Each position has up to this many children.
    Heap(usize),
}

impl Shape {
    pub fn parent(self, at: usize) -> Option<usize> {
        let before = at.checked_sub(1)?;
        Some(match self {
            Shape::Binomial => at & before,
            Shape::Heap(degree) => before / degree,
        })
    }

    /// In rising order.
    pub fn children(self, at: usize, count: usize) -> impl DoubleEndedIterator<Item = usize> + Send {
        let children = match self {
            Shape::Binomial => at.trailing_zeros().min((count - at).next_power_of_two().ilog2()) as usize,
            Shape::Heap(degree) => count.saturating_sub(at * degree + 1).min(degree),
        };
        (0..children).map(move |child| match self {
            Shape::Binomial => at + (1 << child),
            Shape::Heap(degree) => at * degree + 1 + child,
        })
    }
}

/// The end of the binomial subtree at `at`.
fn subtree_end(at: usize, count: usize) -> usize {
    if at == 0 { count } else { count.min(at + (1 << at.trailing_zeros())) }
}

/// One rank's view of a tree among the nodes' leaders, with a tree below each within its node.
///
/// Nodes are numbered from the root's, and a node's members from its leader. The root leads its node.
#[derive(Clone, Copy)]
pub(super) struct Tree<'a> {
    nodes: &'a Nodes,
    shape: Shape,
    root: usize,
    root_node: usize,
    node: usize,
    member: usize,
    /// The nodes of this rank's tree: all of them, unless it is [cut](Tree::cut).
    first: usize,
    count: usize,
}

/// A neighbour below.
pub(super) struct Child {
    pub rank: usize,
    /// The ranks in its subtree, if the shape is binomial.
    pub weight: usize,
}

impl<'a> Tree<'a> {
    pub fn new(channel: Channel<'a>, root: usize, shape: Shape) -> Self {
        let nodes = channel.comm().nodes();
        let (root_node, own_node) = (nodes.node_of(root), nodes.node_of(channel.rank()));
        let node = behind(own_node, root_node, nodes.count());
        let tree = Tree { nodes, shape, root, root_node, node, member: 0, first: 0, count: nodes.count() };
        let member = behind(nodes.place_of(channel.rank()), tree.leader_place(node), nodes.members(own_node));
        Tree { member, ..tree }
    }

    /// Cuts a binomial tree into trees of at most about `ranks` ranks, or of one node. Gives this rank's, and the
    /// [top](Tree::top) rank's view of each tree but the root's.
    pub fn cut(self, ranks: usize) -> (Self, impl ExactSizeIterator<Item = Self> + Send) {
        let all = self.nodes.count();
        let span = 1 << (ranks / self.nodes.ranks().div_ceil(all)).max(1).ilog2();
        let from = move |first: usize| Tree { first, count: (all - first).min(span), ..self };
        let others = (span..all).step_by(span).map(move |node| Tree { node, member: 0, ..from(node) });
        (from(self.node & !(span - 1)), others)
    }

    /// The rank that has no parent.
    pub fn top(self) -> usize {
        self.rank(self.first, 0)
    }

    fn actual(self, node: usize) -> usize {
        ahead(self.root_node, node, self.nodes.count())
    }

    fn members(self, node: usize) -> usize {
        self.nodes.members(self.actual(node))
    }

    fn leader_place(self, node: usize) -> usize {
        if node == 0 { self.nodes.place_of(self.root) } else { self.nodes.start(self.actual(node)) }
    }

    pub fn rank(self, node: usize, member: usize) -> usize {
        let leader = self.leader_place(node) - self.nodes.start(self.actual(node));
        self.nodes.member(self.actual(node), ahead(leader, member, self.members(node)))
    }

    /// The ranks on the nodes before `node`.
    fn ranks_before(self, node: usize) -> usize {
        if node == self.nodes.count() {
            return self.nodes.ranks();
        }
        behind(self.nodes.start(self.actual(node)), self.nodes.start(self.root_node), self.nodes.ranks())
    }

    fn ranks_under(self, node: usize) -> usize {
        self.ranks_before(self.first + subtree_end(node - self.first, self.count)) - self.ranks_before(node)
    }

    /// The number of this rank's node.
    pub fn node(self) -> usize {
        self.node
    }

    /// This rank's number within its node.
    pub fn member(self) -> usize {
        self.member
    }

    /// `None` for a leader.
    pub fn local_parent(self) -> Option<usize> {
        self.shape.parent(self.member).map(|member| self.rank(self.node, member))
    }

    pub fn parent(self) -> Option<usize> {
        self.local_parent()
            .or_else(|| self.shape.parent(self.node - self.first).map(|at| self.rank(self.first + at, 0)))
    }

    pub fn local_children(self) -> impl DoubleEndedIterator<Item = Child> + Send {
        let members = self.members(self.node);
        self.shape.children(self.member, members).map(move |member| Child {
            rank: self.rank(self.node, member),
            weight: subtree_end(member, members) - member,
        })
    }

    /// In the order of [`Tree::order`], so the farthest and largest come last.
    pub fn children(self) -> impl DoubleEndedIterator<Item = Child> + Send {
        let leaders = self
            .shape
            .children(self.node - self.first, self.count)
            .filter(move |_| self.member == 0)
            .map(move |at| self.first + at);
        let leaders =
            leaders.map(move |node| Child { rank: self.rank(node, 0), weight: self.ranks_under(node) });
        self.local_children().chain(leaders)
    }

    /// The ranks in this rank's subtree, if the shape is binomial.
    pub fn weight(self) -> usize {
        match self.member {
            0 => self.ranks_under(self.node),
            member => subtree_end(member, self.members(self.node)) - member,
        }
    }

    /// The tree's ranks, so that each binomial subtree is one run that starts with its top.
    pub fn order(self) -> impl Iterator<Item = usize> + Clone + Send {
        (self.first..self.first + self.count)
            .flat_map(move |node| (0..self.members(node)).map(move |member| self.rank(node, member)))
    }
}

/// `at + steps` on a ring of `count`, for `steps` up to `count`.
#[inline]
pub(super) fn ahead(at: usize, steps: usize, count: usize) -> usize {
    if at + steps >= count { at + steps - count } else { at + steps }
}

/// `at - steps` on a ring of `count`, if the two differ by at most `count`.
#[inline]
pub(super) fn behind(at: usize, steps: usize, count: usize) -> usize {
    if at >= steps { at - steps } else { at + count - steps }
}

/// 1, 2, 4 and so on, below `count`.
#[inline]
pub(super) fn distances(count: usize) -> impl DoubleEndedIterator<Item = usize> + Send {
    (0..count.next_power_of_two().ilog2()).map(|level| 1 << level)
}
