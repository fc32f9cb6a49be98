//! A map that remembers the order in which its keys came.

use std::borrow::Borrow;
use std::collections::BTreeMap;

/// Every operation takes logarithmic time, and so does [`OrderedMap::nth_key`] near an end or its last answer.
#[derive(Clone)]
pub struct OrderedMap<K, V> {
    /// By serial number, which grows with each new key.
    entries: BTreeMap<u64, (K, V)>,
    serials: BTreeMap<K, u64>,
    /// A position and the serial number there, or zeros.
    cursor: (usize, u64),
}

impl<K: Ord + Clone, V> Default for OrderedMap<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: Ord + Clone, V> OrderedMap<K, V> {
    pub const fn new() -> Self {
        OrderedMap { entries: BTreeMap::new(), serials: BTreeMap::new(), cursor: (0, 0) }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &(K, V)> {
        self.entries.values()
    }

    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.serials.get(key).map(|serial| &self.entries[serial].1)
    }

    /// A key that is there already keeps its place. Gives its old value.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let next = self.entries.last_key_value().map_or(0, |(last, _)| last + 1);
        let serial = *self.serials.entry(key.clone()).or_insert(next);
        self.entries.insert(serial, (key, value)).map(|(_, old)| old)
    }

    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.cursor = (0, 0);
        self.entries.remove(&self.serials.remove(key)?).map(|(_, value)| value)
    }

    pub fn nth_key(&mut self, n: usize) -> Option<&K> {
        let ((position, serial), from_end) = (self.cursor, self.len().checked_sub(n + 1)?);
        let (&serial, (key, _)) = if n.min(from_end) <= n.abs_diff(position) {
            if n <= from_end { self.entries.iter().nth(n) } else { self.entries.iter().nth_back(from_end) }
        } else if n >= position {
            self.entries.range(serial..).nth(n - position)
        } else {
            self.entries.range(..serial).nth_back(position - n - 1)
        }?;
        self.cursor = (n, serial);
        Some(key)
    }
}
