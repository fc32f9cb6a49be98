//! A table of what a rank keeps for each peer.

use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;

use crate::Rank;

/// Ranks below this are found with one load, and the others by hashing.
const DIRECT: usize = 1024;

type Slot<T> = Option<Box<T>>;

/// A map from ranks to values that grows with the peers in use. A value stays at its address.
///
/// Indexing panics if the rank has no value.
pub struct PeerTable<T> {
    direct: Vec<Slot<T>>,
    /// The ranks from `DIRECT` on.
    hashed: FxHashMap<Rank, Slot<T>>,
}

impl<T> Default for PeerTable<T> {
    fn default() -> Self {
        PeerTable { direct: Vec::new(), hashed: FxHashMap::default() }
    }
}

impl<T> PeerTable<T> {
    /// The rank's value, if it has one.
    #[inline(always)]
    pub fn get(&self, rank: Rank) -> Option<&T> {
        self.direct.get(rank as usize).or_else(|| find(&self.hashed, rank))?.as_deref()
    }

    /// The rank's value, if it has one.
    #[inline(always)]
    pub fn get_mut(&mut self, rank: Rank) -> Option<&mut T> {
        self.direct.get_mut(rank as usize).or_else(|| find_mut(&mut self.hashed, rank))?.as_deref_mut()
    }

    /// The rank's place in the table, which grows to have one.
    #[inline(always)]
    pub fn slot(&mut self, rank: Rank) -> &mut Option<Box<T>> {
        if (rank as usize) < self.direct.len() {
            &mut self.direct[rank as usize]
        } else {
            self.other_slot(rank)
        }
    }

    #[cold]
    #[inline(never)]
    fn other_slot(&mut self, rank: Rank) -> &mut Slot<T> {
        if rank as usize >= DIRECT {
            return self.hashed.entry(rank).or_default();
        }
        self.direct.resize_with((rank as usize + 1).next_power_of_two(), || None);
        &mut self.direct[rank as usize]
    }

    /// Takes the rank's value out.
    pub fn remove(&mut self, rank: Rank) -> Slot<T> {
        self.direct.get_mut(rank as usize).map_or_else(|| self.hashed.remove(&rank).flatten(), Option::take)
    }

    /// The values, in no particular order.
    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.direct.iter().chain(self.hashed.values()).filter_map(Option::as_deref)
    }

    /// The values, in no particular order.
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.direct.iter_mut().chain(self.hashed.values_mut()).filter_map(Option::as_deref_mut)
    }
}

// These two keep the hashing out of their callers' code.
#[cold]
#[inline(never)]
fn find<T>(hashed: &FxHashMap<Rank, T>, rank: Rank) -> Option<&T> {
    hashed.get(&rank)
}

#[cold]
#[inline(never)]
fn find_mut<T>(hashed: &mut FxHashMap<Rank, T>, rank: Rank) -> Option<&mut T> {
    hashed.get_mut(&rank)
}

impl<T> Index<Rank> for PeerTable<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, rank: Rank) -> &T {
        self.get(rank).expect("the peer is in the table")
    }
}

impl<T> IndexMut<Rank> for PeerTable<T> {
    #[inline(always)]
    fn index_mut(&mut self, rank: Rank) -> &mut T {
        self.get_mut(rank).expect("the peer is in the table")
    }
}

#[test]
fn only_the_ranks_that_were_added_are_found_and_take_room() {
    let ranks = [0, 7, 1023, 1024, 1151, 1152, 99_999];
    let mut table = PeerTable::default();
    for rank in ranks.into_iter().rev() {
        *table.slot(rank) = Some(Box::new(rank));
    }
    for rank in (0..110_000).chain([Rank::MAX]) {
        let expected = ranks.contains(&rank).then_some(rank);
        assert_eq!((table.get(rank).copied(), table.get_mut(rank).copied()), (expected, expected));
    }
    assert_eq!(table.values().sum::<Rank>(), ranks.iter().sum());
    assert_eq!((table.direct.len(), table.hashed.len()), (DIRECT, 4));
}
