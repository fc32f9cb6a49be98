//! Collectives on one item of plain data from each rank.

use std::slice::from_mut;

use bytemuck::{Pod, Zeroable};

use crate::{Comm, Reduce, Result};

/// Collectives on single items, which return their results.
impl Comm {
    /// Gives every rank the root's `item`.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// assert_eq!(world.broadcast_one(world.rank(), 2)?, 2);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn broadcast_one<T: Pod>(&self, mut item: T, root: usize) -> Result<T> {
        self.broadcast(from_mut(&mut item), root).map(|()| item)
    }

    /// Gives the root every rank's `item`, and the others nothing.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// assert_eq!(world.gather_one(world.rank(), 0)?, if world.rank() == 0 { vec![0, 1, 2] } else { vec![] });
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn gather_one<T: Pod>(&self, item: T, root: usize) -> Result<Vec<T>> {
        let mut all = vec![item; if root == self.rank() { self.size() } else { 0 }];
        self.gather(&[item], &mut all, root).map(|()| all)
    }

    /// Gives each rank its item of the root's `all`. Other ranks' `all` is not looked at.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// assert_eq!(world.scatter_one(&[10, 11, 12], 0)?, 10 + world.rank());
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn scatter_one<T: Pod>(&self, all: &[T], root: usize) -> Result<T> {
        let mut item = Zeroable::zeroed();
        self.scatter(all, from_mut(&mut item), root).map(|()| item)
    }

    /// Gives every rank's `item`.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// assert_eq!(world.all_gather_one(world.rank())?, [0, 1, 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn all_gather_one<T: Pod>(&self, item: T) -> Result<Vec<T>> {
        let mut all = vec![item; self.peers()];
        self.all_gather(&[item], &mut all).map(|()| all)
    }

    /// Gives the root the combination of all ranks' items.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// assert_eq!(world.reduce_one(2, tramline::Product, 1)?, (world.rank() == 1).then_some(8));
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn reduce_one<T: Pod>(&self, mut item: T, op: impl Reduce<T>, root: usize) -> Result<Option<T>> {
        self.reduce(from_mut(&mut item), op, root).map(|()| (root == self.rank()).then_some(item))
    }

    /// Gives the combination of all ranks' items.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// assert_eq!(world.all_reduce_one(world.rank(), tramline::Max)?, 2);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn all_reduce_one<T: Pod>(&self, mut item: T, op: impl Reduce<T>) -> Result<T> {
        self.all_reduce(from_mut(&mut item), op).map(|()| item)
    }

    /// Gives the combination of this rank's item and all lower ranks'.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// assert_eq!(world.scan_one(1, tramline::Sum)?, world.rank() + 1);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn scan_one<T: Pod>(&self, mut item: T, op: impl Reduce<T>) -> Result<T> {
        self.scan(from_mut(&mut item), op).map(|()| item)
    }

    /// Gives the combination of all lower ranks' items, which rank 0 does not have.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// assert_eq!(world.exclusive_scan_one(10, tramline::Sum)?, [None, Some(10), Some(20)][world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn exclusive_scan_one<T: Pod>(&self, mut item: T, op: impl Reduce<T>) -> Result<Option<T>> {
        self.exclusive_scan(from_mut(&mut item), op).map(|()| (self.rank() > 0).then_some(item))
    }
}
