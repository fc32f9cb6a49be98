//! Which ranks of a communicator share a node.

use std::collections::HashMap;

/// The local group, sorted by node. Where that tells nothing (one node, or one rank on each), every rank
/// counts as a node of its own and nothing is stored.
pub(crate) struct Nodes {
    ranks: usize,
    /// The ranks, node after node. Empty if that is their own order.
    order: Box<[u32]>,
    /// The inverse of `order`.
    places: Box<[u32]>,
    /// Where each node starts in `order`, and then the end.
    starts: Box<[u32]>,
    stride: usize,
    networked: bool,
}

impl Nodes {
    pub(crate) fn new(ranks: usize, node_of: &dyn Fn(usize) -> u32) -> Nodes {
        let networked = (1..ranks).any(|rank| node_of(rank) != node_of(0));
        let [order, places, starts] = Default::default();
        let flat = Nodes { ranks, order, places, starts, stride: 1, networked };
        if !networked {
            return flat;
        }
        let mut leaders = HashMap::new();
        let leader: Vec<usize> =
            (0..ranks).map(|rank| *leaders.entry(node_of(rank)).or_insert(rank)).collect();
        if leaders.len() == ranks {
            return flat;
        }
        let mut order: Box<[u32]> = (0..ranks as u32).collect();
        order.sort_by_key(|&rank| leader[rank as usize]);
        let mut places: Box<[u32]> = vec![0; ranks].into();
        for (place, &rank) in order.iter().enumerate() {
            places[rank as usize] = place as u32;
        }
        let starts = (0..ranks).filter(|&rank| leader[rank] == rank).map(|rank| places[rank]);
        let starts = starts.chain([ranks as u32]).collect();
        let borders =
            (1..ranks).filter(|&rank| leader[rank] != leader[rank - 1]).fold(0, |all, rank| all | rank);
        let nodes = Nodes { starts, stride: 1 << borders.trailing_zeros(), ..flat };
        if order.is_sorted() { nodes } else { Nodes { order, places, ..nodes } }
    }

    /// Whether the group spans several nodes.
    pub(super) fn networked(&self) -> bool {
        self.networked
    }

    /// The size of the largest subtrees of the reduction tree that all lie within a node.
    pub(super) fn stride(&self) -> usize {
        self.stride
    }

    pub(super) fn ranks(&self) -> usize {
        self.ranks
    }

    pub(super) fn count(&self) -> usize {
        if self.starts.is_empty() { self.ranks } else { self.starts.len() - 1 }
    }

    /// The place of the node's first rank. `node` may be the count.
    pub(super) fn start(&self, node: usize) -> usize {
        self.starts.get(node).map_or(node, |&start| start as usize)
    }

    pub(super) fn members(&self, node: usize) -> usize {
        self.start(node + 1) - self.start(node)
    }

    pub(super) fn rank_at(&self, place: usize) -> usize {
        self.order.get(place).map_or(place, |&rank| rank as usize)
    }

    pub(super) fn place_of(&self, rank: usize) -> usize {
        self.places.get(rank).map_or(rank, |&place| place as usize)
    }

    pub(super) fn node_of(&self, rank: usize) -> usize {
        let place = self.place_of(rank);
        self.starts.partition_point(|&start| start as usize <= place).checked_sub(1).unwrap_or(rank)
    }
}
