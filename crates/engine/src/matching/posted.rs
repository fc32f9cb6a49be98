//! Receives that wait for a message.

use std::collections::hash_map::Entry;

use slab::Slab;

use super::table::Table;
use super::{END, Envelope, SHAPES};

struct Node<T> {
    /// When it was indexed, which is also the order of posting.
    order: u64,
    next: u32,
    value: T,
}

pub struct Posted<T> {
    /// The youngest receives, oldest first, after `taken` that are gone. A `VecDeque` would cost a call a push.
    fresh: Vec<(Envelope, T)>,
    taken: usize,
    /// The older ones: the first and the last node for each pattern.
    chains: Table<(u32, u32)>,
    nodes: Slab<Node<T>>,
    /// How many nodes there are of each shape.
    shapes: [usize; SHAPES],
    indexed: u64,
}

impl<T: Copy + PartialEq> Posted<T> {
    pub fn new() -> Self {
        let (fresh, chains, nodes) = Default::default();
        Posted { fresh, taken: 0, chains, nodes, shapes: [0; SHAPES], indexed: 0 }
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
        Some(self.unlink(pattern, END, head))
    }

    #[inline(never)]
    fn index(&mut self, pattern: Envelope, value: T) {
        self.indexed += 1;
        self.shapes[pattern.shape()] += 1;
        let node = self.nodes.insert(Node { order: self.indexed, next: END, value }) as u32;
        let (_, last) = self.chains.entry(pattern).or_insert((node, END));
        if *last != END {
            self.nodes[*last as usize].next = node;
        }
        *last = node;
    }

    fn unlink(&mut self, pattern: Envelope, before: u32, node: u32) -> T {
        let Node { next, value, .. } = self.nodes.remove(node as usize);
        self.shapes[pattern.shape()] -= 1;
        if before != END {
            self.nodes[before as usize].next = next;
        }
        if let Entry::Occupied(mut chain) = self.chains.entry(pattern) {
            match (before, next) {
                (END, END) => drop(chain.remove()),
                (END, _) => chain.get_mut().0 = next,
                (_, END) => chain.get_mut().1 = before,
                _ => {}
            }
        }
        value
    }

    /// Withdraws a receive, if it is there.
    pub fn remove(&mut self, pattern: Envelope, value: &T) {
        while let Some((pattern, value)) = self.pop_fresh() {
            self.index(pattern, value);
        }
        let (mut before, mut node) = (END, self.chains.get(&pattern).map_or(END, |chain| chain.0));
        while let Some(Node { value: found, next, .. }) = self.nodes.get(node as usize) {
            if found == value {
                self.unlink(pattern, before, node);
                return;
            }
            (before, node) = (node, *next);
        }
    }
}
