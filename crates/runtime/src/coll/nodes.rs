//! Which ranks of a communicator share a node.

use std::collections::HashMap;

use tramline_bootstrap::HostMap;

/// The local group, sorted by node. Nodes are numbered in the order of their first ranks, and a rank's *place* is
/// its index in the sorted group.
pub(crate) struct Nodes {
    ranks: usize,
    count: usize,
    networked: bool,
    layout: Layout,
}

/// How the ranks lie on the nodes.
enum Layout {
    /// There is one node, or one rank on each. Every rank then counts as a node of its own.
    Flat,
    Dealt(Deal),
    Listed {
        /// The ranks, node after node.
        order: Box<[u32]>,
        /// The inverse of `order`.
        places: Box<[u32]>,
        /// Where each node starts in `order`, and then the end.
        starts: Box<[u32]>,
    },
}

/// A placement in which each node in turn gets some consecutive ranks, pass after pass until all have a node.
#[derive(Default)]
struct Deal {
    blocks: Vec<Block>,
    /// The nodes and the ranks of one pass.
    nodes: usize,
    period: usize,
}

/// Consecutive nodes that get equally many ranks in a pass.
#[derive(Clone, Copy)]
struct Block {
    first_node: usize,
    first_rank: usize,
    each: usize,
}

impl Deal {
    fn push(&mut self, nodes: usize, each: usize) {
        if self.blocks.last().is_none_or(|last| last.each != each) {
            self.blocks.push(Block { first_node: self.nodes, first_rank: self.period, each });
        }
        (self.nodes, self.period) = (self.nodes + nodes, self.period + nodes * each);
    }

    /// The deal that `node_of` describes, if there is one and the nodes' numbers rise within a pass.
    fn find(ranks: usize, node_of: &dyn Fn(usize) -> u32) -> Option<Deal> {
        let mut deal = Deal::default();
        while deal.period == 0 || deal.period < ranks && node_of(deal.period) > node_of(deal.period - 1) {
            let node = node_of(deal.period);
            deal.push(1, (deal.period..ranks).take_while(|&rank| node_of(rank) == node).count());
        }
        (deal.period..ranks).all(|rank| node_of(rank) == node_of(rank - deal.period)).then_some(deal)
    }

    /// The node's first rank, and how many it gets in a pass. `node` may be the count.
    fn share(&self, node: usize) -> (usize, usize) {
        let block = self.blocks[self.blocks.partition_point(|block| block.first_node <= node) - 1];
        (block.first_rank + (node - block.first_node) * block.each, block.each)
    }

    fn node_of(&self, rank: usize) -> usize {
        let rank = rank % self.period;
        let block = self.blocks[self.blocks.partition_point(|block| block.first_rank <= rank) - 1];
        block.first_node + (rank - block.first_rank) / block.each
    }
}

impl Nodes {
    /// This looks at every rank, but makes a table only if the placement is irregular.
    pub(crate) fn new(ranks: usize, node_of: &dyn Fn(usize) -> u32) -> Nodes {
        if let Some(deal) = Deal::find(ranks, node_of) {
            return Nodes::dealt(ranks, deal);
        }
        let mut leaders = HashMap::new();
        let leader: Vec<_> = (0..ranks).map(|rank| *leaders.entry(node_of(rank)).or_insert(rank)).collect();
        // Members must come to the same layout, however each of them numbers the nodes.
        if let Some(deal) = Deal::find(ranks, &|rank| leader[rank] as u32) {
            return Nodes::dealt(ranks, deal);
        }
        let mut order: Box<[u32]> = (0..ranks as u32).collect();
        order.sort_by_key(|&rank| leader[rank as usize]);
        let mut places: Box<[u32]> = vec![0; ranks].into();
        for (place, &rank) in order.iter().enumerate() {
            places[rank as usize] = place as u32;
        }
        let starts = (0..ranks).filter(|&rank| leader[rank] == rank).map(|rank| places[rank]);
        let starts = starts.chain([ranks as u32]).collect();
        Nodes {
            ranks,
            count: leaders.len(),
            networked: true,
            layout: Layout::Listed { order, places, starts },
        }
    }

    /// The nodes of a whole job, without a look at each rank. `None` if a pass comes to a host twice.
    pub(crate) fn of_hosts(hosts: &HostMap) -> Option<Nodes> {
        let mut deal = Deal::default();
        for [first_host, count, each] in hosts.blocks() {
            (first_host == deal.nodes).then(|| deal.push(count, each))?;
        }
        Some(Nodes::dealt(hosts.size() as usize, deal))
    }

    fn dealt(ranks: usize, deal: Deal) -> Nodes {
        let count = deal.node_of(deal.period.min(ranks) - 1) + 1;
        let networked = count > 1;
        match networked && count < ranks {
            true => Nodes { ranks, count, networked, layout: Layout::Dealt(deal) },
            false => Nodes { ranks, count: ranks, networked, layout: Layout::Flat },
        }
    }

    /// Whether the group spans several nodes.
    pub(crate) fn networked(&self) -> bool {
        self.networked
    }

    /// Whether there is one node, or one rank on each.
    pub(super) fn is_flat(&self) -> bool {
        self.count == self.ranks
    }

    /// The most subtrees of the reduction tree that it takes to cover the ranks of some consecutive nodes, or some
    /// consecutive members of one node. Their number is a power of two that divides the index of the first,
    /// unless they reach the end.
    pub(super) fn most_subtrees(&self) -> usize {
        let Layout::Dealt(deal) = &self.layout else { return self.ranks };
        let (passes, each) = (self.ranks.div_ceil(deal.period), deal.blocks[0].each);
        let is_even = deal.share(self.count - 1).0 == (self.count - 1) * each
            && deal.blocks.iter().all(|block| block.each <= each);
        let is_aligned = is_even && each.is_power_of_two() && (passes == 1 || deal.period.is_power_of_two());
        passes * if is_aligned { 1 } else { 2 * deal.period.min(self.ranks).ilog2() as usize }
    }

    pub(super) fn ranks(&self) -> usize {
        self.ranks
    }

    pub(super) fn count(&self) -> usize {
        self.count
    }

    /// The place of the node's first rank. `node` may be the count.
    #[inline]
    pub(super) fn start(&self, node: usize) -> usize {
        match &self.layout {
            Layout::Flat => node,
            Layout::Dealt(deal) => {
                let first = deal.share(node).0;
                self.ranks / deal.period * first + first.min(self.ranks % deal.period)
            }
            Layout::Listed { starts, .. } => starts[node] as usize,
        }
    }

    #[inline]
    pub(super) fn members(&self, node: usize) -> usize {
        self.start(node + 1) - self.start(node)
    }

    /// The node's rank with this index, counting from its lowest.
    #[inline]
    pub(super) fn member(&self, node: usize, index: usize) -> usize {
        match &self.layout {
            Layout::Flat => node,
            Layout::Dealt(deal) => {
                let (first, each) = deal.share(node);
                first + index / each * deal.period + index % each
            }
            Layout::Listed { order, starts, .. } => order[starts[node] as usize + index] as usize,
        }
    }

    /// The ranks that share a node with `rank`, ascending. That one is among them.
    pub(crate) fn near(&self, rank: usize) -> Vec<usize> {
        if !self.networked {
            return (0..self.ranks).collect();
        }
        let node = self.node_of(rank);
        (0..self.members(node)).map(|index| self.member(node, index)).collect()
    }

    #[inline]
    pub(super) fn rank_at(&self, place: usize) -> usize {
        if self.is_flat() {
            return place;
        }
        let bits = (0..=self.count.ilog2()).rev().map(|bit| 1 << bit);
        let is_reached = |node| node < self.count && self.start(node) <= place;
        let node = bits.fold(0, |node, bit| if is_reached(node | bit) { node | bit } else { node });
        self.member(node, place - self.start(node))
    }

    #[inline]
    pub(super) fn place_of(&self, rank: usize) -> usize {
        match &self.layout {
            Layout::Flat => rank,
            Layout::Dealt(deal) => {
                let node = deal.node_of(rank);
                let (first, each) = deal.share(node);
                self.start(node) + rank / deal.period * each + rank % deal.period - first
            }
            Layout::Listed { places, .. } => places[rank] as usize,
        }
    }

    #[inline]
    pub(super) fn node_of(&self, rank: usize) -> usize {
        match &self.layout {
            Layout::Flat => rank,
            Layout::Dealt(deal) => deal.node_of(rank),
            Layout::Listed { places, starts, .. } => {
                starts.partition_point(|&start| start <= places[rank]) - 1
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `hosts` are numbered in the order of their first ranks.
    fn assert_describes(nodes: &Nodes, hosts: &[u32]) {
        let mut order: Vec<_> = (0..hosts.len()).collect();
        order.sort_by_key(|&rank| hosts[rank]);
        for (place, &rank) in order.iter().enumerate() {
            assert_eq!((nodes.rank_at(place), nodes.place_of(rank)), (rank, place), "{hosts:?}");
            assert!(order.iter().filter(|&&other| hosts[other] == hosts[rank]).eq(&nodes.near(rank)));
            assert!(nodes.is_flat() || nodes.node_of(rank) == hosts[rank] as usize);
        }
        assert_eq!(nodes.start(nodes.count()), hosts.len());
    }

    #[test]
    fn ranks_that_are_dealt_need_no_table_whatever_the_counts() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let shares: Vec<_> = (0..random.usize(1..6)).map(|_| random.usize(1..4)).collect();
            let pass = (0..).zip(&shares).flat_map(|(host, &each)| std::iter::repeat_n(host, each));
            let hosts: Vec<u32> = pass.cycle().take(random.usize(1..30)).collect();
            let [rising, falling] = [0, !0].map(|flip| Nodes::new(hosts.len(), &|rank| hosts[rank] ^ flip));
            let told = Nodes::of_hosts(&HostMap::from_hosts(&hosts).unwrap());
            for nodes in [rising, falling].into_iter().chain(told) {
                assert!(!matches!(nodes.layout, Layout::Listed { .. }));
                assert_describes(&nodes, &hosts);
            }
        }
        let roomy = Nodes::of_hosts(&HostMap::parse("(vector,(0,9,2),(9,1,1))", 5).unwrap()).unwrap();
        assert_describes(&roomy, &[0, 0, 1, 1, 2]);
    }

    #[test]
    fn any_other_placement_is_listed() {
        let hosts = [0, 1, 1, 0, 2, 0, 1];
        assert!(Nodes::of_hosts(&HostMap::from_hosts(&hosts).unwrap()).is_none());
        assert_describes(&Nodes::new(hosts.len(), &|rank| hosts[rank]), &hosts);
    }
}
