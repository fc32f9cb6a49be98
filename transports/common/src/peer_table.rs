//! A table of what a rank keeps for each peer.

use std::ops::{Index, IndexMut};

use crate::Rank;

/// Ranks below this are found with one load, and the others with two.
const DIRECT: usize = 1024;
const PAGE: usize = 128;

type Slot<T> = Option<Box<T>>;

/// A map from ranks to values that grows with the peers in use, and finds one without hashing.
///
/// Indexing panics if the rank has no value.
pub struct PeerTable<T> {
    direct: Vec<Slot<T>>,
    /// The ranks from `DIRECT` on, as in a page table.
    pages: Vec<Slot<[Slot<T>; PAGE]>>,
}

impl<T> Default for PeerTable<T> {
    fn default() -> Self {
        PeerTable { direct: Vec::new(), pages: Vec::new() }
    }
}

impl<T> PeerTable<T> {
    /// The rank's value, if it has one.
    #[inline(always)]
    pub fn get(&self, rank: Rank) -> Option<&T> {
        if let Some(slot) = self.direct.get(rank as usize) {
            return slot.as_deref();
        }
        let index = (rank as usize).checked_sub(DIRECT)?;
        self.pages.get(index / PAGE)?.as_ref()?[index % PAGE].as_deref()
    }

    /// The rank's value, if it has one.
    #[inline(always)]
    pub fn get_mut(&mut self, rank: Rank) -> Option<&mut T> {
        if let Some(slot) = self.direct.get_mut(rank as usize) {
            return slot.as_deref_mut();
        }
        let index = (rank as usize).checked_sub(DIRECT)?;
        self.pages.get_mut(index / PAGE)?.as_mut()?[index % PAGE].as_deref_mut()
    }

    /// The rank's place in the table, which grows to have one.
    #[inline(always)]
    pub fn slot(&mut self, rank: Rank) -> &mut Option<Box<T>> {
        let rank = rank as usize;
        if rank < self.direct.len() {
            return &mut self.direct[rank];
        }
        let Some(index) = rank.checked_sub(DIRECT) else { return grow_to(&mut self.direct, rank) };
        &mut grow_to(&mut self.pages, index / PAGE).get_or_insert_with(empty_page)[index % PAGE]
    }

    /// The values, in the order of their ranks.
    pub fn values(&self) -> impl Iterator<Item = &T> {
        let paged = self.pages.iter().flatten().flat_map(|page| page.iter());
        self.direct.iter().chain(paged).filter_map(Option::as_deref)
    }
}

#[inline(always)]
fn grow_to<T>(slots: &mut Vec<Slot<T>>, index: usize) -> &mut Slot<T> {
    if slots.len() <= index {
        lengthen(slots, index + 1);
    }
    &mut slots[index]
}

#[cold]
#[inline(never)]
fn lengthen<T>(slots: &mut Vec<Slot<T>>, len: usize) {
    slots.resize_with(len, || None);
}

#[cold]
#[inline(never)]
fn empty_page<T>() -> Box<[Slot<T>; PAGE]> {
    Box::new([const { None }; PAGE])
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
fn only_the_ranks_that_were_added_are_found_and_take_pages() {
    let ranks = [0, 7, 1023, 1024, 1151, 1152, 99_999];
    let mut table = PeerTable::default();
    for rank in ranks.into_iter().rev() {
        *table.slot(rank) = Some(Box::new(rank));
    }
    for rank in (0..110_000).chain([Rank::MAX]) {
        let expected = ranks.contains(&rank).then_some(rank);
        assert_eq!((table.get(rank).copied(), table.get_mut(rank).copied()), (expected, expected));
    }
    assert!(table.values().eq(&ranks));
    assert_eq!(table.pages.iter().flatten().count(), 3);
}
