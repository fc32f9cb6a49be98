//! Messages that wait for a receive.

use std::collections::hash_map::Entry;

use slab::Slab;

use super::table::Table;
use super::{END, Envelope, SHAPES};

/// A node is on up to five lists: one for each shape of receive, and this one, in order of arrival.
const ARRIVALS: usize = SHAPES;
/// An empty queue with room for more messages than this gives its memory back.
const MAX_IDLE_NODES: usize = 1 << 17;

/// The first and last nodes of a list, or a node's neighbours.
#[derive(Clone, Copy)]
struct Ends {
    first: u32,
    last: u32,
}

const EMPTY: Ends = Ends { first: END, last: END };

/// An unexpected message, and its place in the lists.
struct Node<T> {
    envelope: Envelope,
    neighbours: [Ends; SHAPES + 1],
    /// A bit for each list that the node is on.
    lists: u8,
    value: T,
}

/// A message keeps its key from `push` to `remove`.
pub struct Unexpected<T> {
    nodes: Slab<Node<T>>,
    arrivals: Ends,
    chains: Table<Ends>,
    /// For each shape, the oldest message that is not indexed for it.
    frontiers: [u32; SHAPES],
}

/// Puts `key` on a list, just before `after`, which may be the end.
fn link<T>(nodes: &mut Slab<Node<T>>, list: usize, ends: &mut Ends, key: u32, after: u32) {
    let before = match after {
        END => std::mem::replace(&mut ends.last, key),
        _ => std::mem::replace(&mut nodes[after as usize].neighbours[list].first, key),
    };
    match before {
        END => ends.first = key,
        _ => nodes[before as usize].neighbours[list].last = key,
    }
    let node = &mut nodes[key as usize];
    node.lists |= 1 << list;
    node.neighbours[list] = Ends { first: before, last: after };
}

fn unlink<T>(nodes: &mut Slab<Node<T>>, list: usize, ends: &mut Ends, key: u32) {
    let Ends { first: before, last: after } = nodes[key as usize].neighbours[list];
    match before {
        END => ends.first = after,
        _ => nodes[before as usize].neighbours[list].last = after,
    }
    match after {
        END => ends.last = before,
        _ => nodes[after as usize].neighbours[list].first = before,
    }
}

impl<T> Unexpected<T> {
    pub fn new() -> Self {
        Unexpected { nodes: Slab::new(), arrivals: EMPTY, chains: Table::default(), frontiers: [END; SHAPES] }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.arrivals.first == END
    }

    pub fn push(&mut self, envelope: Envelope, value: T) -> u32 {
        let key =
            self.nodes.insert(Node { envelope, neighbours: [EMPTY; SHAPES + 1], lists: 0, value }) as u32;
        link(&mut self.nodes, ARRIVALS, &mut self.arrivals, key, END);
        self.frontiers.iter_mut().filter(|frontier| **frontier == END).for_each(|frontier| *frontier = key);
        key
    }

    /// Puts a message back into its place, behind those for which `is_older` holds, and gives its key.
    pub fn put_back(&mut self, envelope: Envelope, value: T, is_older: impl Fn(&T) -> bool) -> u32 {
        let first_younger = |nodes: &Slab<Node<T>>, list: usize, mut key: u32| {
            while let Some(node) = nodes.get(key as usize).filter(|node| is_older(&node.value)) {
                key = node.neighbours[list].last;
            }
            key
        };
        let after = first_younger(&self.nodes, ARRIVALS, self.arrivals.first);
        let key =
            self.nodes.insert(Node { envelope, neighbours: [EMPTY; SHAPES + 1], lists: 0, value }) as u32;
        link(&mut self.nodes, ARRIVALS, &mut self.arrivals, key, after);
        for shape in 0..SHAPES {
            if self.frontiers[shape] == after {
                self.frontiers[shape] = key;
            } else if self.nodes.get(after as usize).is_some_and(|node| node.lists & 1 << shape != 0) {
                let chain = self.chains.entry(envelope.widened(shape)).or_insert(EMPTY);
                let after = first_younger(&self.nodes, shape, chain.first);
                link(&mut self.nodes, shape, chain, key, after);
            }
        }
        key
    }

    /// The oldest message that a receive for `pattern` takes.
    #[inline(always)]
    pub fn find(&mut self, pattern: Envelope) -> Option<u32> {
        if self.is_empty() { None } else { self.search(pattern) }
    }

    #[inline(never)]
    fn search(&mut self, pattern: Envelope) -> Option<u32> {
        if let Some(chain) = self.chains.get(&pattern) {
            return Some(chain.first);
        }
        let shape = pattern.shape();
        loop {
            let key = self.frontiers[shape];
            let node = self.nodes.get(key as usize)?;
            if pattern.accepts(node.envelope) {
                return Some(key);
            }
            self.frontiers[shape] = node.neighbours[ARRIVALS].last;
            let chain = self.chains.entry(node.envelope.widened(shape)).or_insert(EMPTY);
            link(&mut self.nodes, shape, chain, key, END);
        }
    }

    pub fn get(&mut self, key: u32) -> (Envelope, &mut T) {
        let node = &mut self.nodes[key as usize];
        (node.envelope, &mut node.value)
    }

    pub fn is_hidden(&self, key: u32) -> bool {
        self.nodes[key as usize].lists == 0
    }

    /// Keeps a message, but hides it from searches.
    pub fn hide(&mut self, key: u32) {
        let node = &mut self.nodes[key as usize];
        let (envelope, lists, after) =
            (node.envelope, std::mem::take(&mut node.lists), node.neighbours[ARRIVALS].last);
        if lists == 0 {
            return;
        }
        unlink(&mut self.nodes, ARRIVALS, &mut self.arrivals, key);
        for shape in 0..SHAPES {
            if self.frontiers[shape] == key {
                self.frontiers[shape] = after;
            }
            if lists & 1 << shape != 0
                && let Entry::Occupied(mut chain) = self.chains.entry(envelope.widened(shape))
            {
                unlink(&mut self.nodes, shape, chain.get_mut(), key);
                if chain.get().first == END {
                    chain.remove();
                }
            }
        }
    }

    pub fn remove(&mut self, key: u32) -> (Envelope, T) {
        self.hide(key);
        let node = self.nodes.remove(key as usize);
        if self.nodes.is_empty() && self.nodes.capacity() > MAX_IDLE_NODES {
            *self = Unexpected::new();
        }
        (node.envelope, node.value)
    }

    /// The messages that are not hidden, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (u32, Envelope, &T)> {
        let mut key = self.arrivals.first;
        std::iter::from_fn(move || {
            let node = self.nodes.get(key as usize)?;
            Some((std::mem::replace(&mut key, node.neighbours[ARRIVALS].last), node.envelope, &node.value))
        })
    }
}
