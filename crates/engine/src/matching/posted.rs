//! Receives that wait for a message.

use std::collections::hash_map::Entry;

use slab::Slab;

use super::table::Table;
use super::{END, Envelope, SHAPES};

/// A posted receive's place in the lists.
struct Node<T> {
    /// When it was indexed, which is also the order of posting.
    order: u64,
    previous: u32,
    next: u32,
    value: T,
}

/// A value with a small number that no other posted value has at the same time.
pub trait Indexed: Copy + PartialEq {
    fn index(self) -> usize;
}

/// The queue of posted receives.
pub struct Posted<T> {
    /// The youngest receives, oldest first, after `taken` that are gone. A `VecDeque` would cost a call a push.
    fresh: Vec<(Envelope, T)>,
    taken: usize,
    /// The older ones: the first and the last node for each pattern.
    chains: Table<(u32, u32)>,
    nodes: Slab<Node<T>>,
    /// The latest node of each value, by the value's index.
    node_of: Vec<u32>,
    /// How many nodes there are of each shape.
    shapes: [usize; SHAPES],
    indexed: u64,
}

impl<T: Indexed> Posted<T> {
    pub fn new() -> Self {
        let (fresh, chains, nodes, node_of) = Default::default();
        Posted { fresh, taken: 0, chains, nodes, node_of, shapes: [0; SHAPES], indexed: 0 }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.fresh.is_empty() && self.nodes.is_empty()
    }

    /// Whether [`Posted::push`] needs no new memory.
    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.fresh.len() < self.fresh.capacity()
    }

    #[inline(always)]
    pub fn push(&mut self, pattern: Envelope, value: T) {
        if !self.has_room() {
            self.make_room();
        }
        self.fresh.push((pattern, value));
    }

    #[cold]
    fn make_room(&mut self) {
        self.fresh.drain(..std::mem::take(&mut self.taken));
        self.fresh.reserve(self.fresh.len().max(64));
    }

    #[inline(always)]
    fn pop_fresh(&mut self) -> Option<(Envelope, T)> {
        let oldest = *self.fresh.get(self.taken)?;
        self.taken += 1;
        if self.taken == self.fresh.len() {
            self.taken = 0;
            self.fresh.clear();
        }
        Some(oldest)
    }

    /// Removes the oldest receive that takes `message`.
    #[inline(always)]
    pub fn take(&mut self, message: Envelope) -> Option<T> {
        if !self.nodes.is_empty()
            && let Some(value) = self.take_indexed(message)
        {
            return Some(value);
        }
        loop {
            let (pattern, value) = self.pop_fresh()?;
            if pattern.accepts(message) {
                return Some(value);
            }
            self.index(pattern, value);
        }
    }

    #[inline(never)]
    fn take_indexed(&mut self, message: Envelope) -> Option<T> {
        let patterns =
            (0..SHAPES).filter(|&shape| self.shapes[shape] > 0).map(|shape| message.widened(shape));
        let heads = patterns.filter_map(|pattern| Some((pattern, self.chains.get(&pattern)?.0)));
        let (pattern, head) = heads.min_by_key(|&(_, head)| self.nodes[head as usize].order)?;
        Some(self.unlink(pattern, head))
    }

    #[inline(never)]
    fn index(&mut self, pattern: Envelope, value: T) {
        self.indexed += 1;
        self.shapes[pattern.shape()] += 1;
        let node = self.nodes.vacant_key() as u32;
        let previous = std::mem::replace(&mut self.chains.entry(pattern).or_insert((node, END)).1, node);
        self.nodes.insert(Node { order: self.indexed, previous, next: END, value });
        if previous != END {
            self.nodes[previous as usize].next = node;
        }
        if self.node_of.len() <= value.index() {
            self.node_of.resize(value.index() + 1, END);
        }
        self.node_of[value.index()] = node;
    }

    fn unlink(&mut self, pattern: Envelope, node: u32) -> T {
        let Node { previous, next, value, .. } = self.nodes.remove(node as usize);
        self.shapes[pattern.shape()] -= 1;
        if previous != END {
            self.nodes[previous as usize].next = next;
        }
        if next != END {
            self.nodes[next as usize].previous = previous;
        }
        if let Entry::Occupied(mut chain) = self.chains.entry(pattern) {
            match (previous, next) {
                (END, END) => drop(chain.remove()),
                (END, _) => chain.get_mut().0 = next,
                (_, END) => chain.get_mut().1 = previous,
                _ => {}
            }
        }
        value
    }

    /// Withdraws a receive, if it is there.
    pub fn remove(&mut self, pattern: Envelope, value: T) {
        while let Some((pattern, value)) = self.pop_fresh() {
            self.index(pattern, value);
        }
        let node = self.node_of.get(value.index()).copied().unwrap_or(END);
        if self.nodes.get(node as usize).is_some_and(|found| found.value == value) {
            self.unlink(pattern, node);
        }
    }
}
