//! Operations that every rank of a communicator calls.

mod neighbors;
mod owned;
mod parts;
pub(crate) mod reduce;
mod scoped;
mod single;
mod starter;
mod values;

use bytemuck::{Pod, Zeroable};

use crate::{BufferMut, Comm, Reduce, Result};
use parts::Parts;
use starter::Goal;
pub(crate) use starter::Starter;

fn zeroed<T: Pod>(len: usize) -> Vec<T> {
    vec![Zeroable::zeroed(); len]
}

/// Zeroed vectors of these lengths.
fn room_for<T: Pod>(lens: &[usize]) -> Vec<Vec<T>> {
    lens.iter().map(|&len| zeroed(len)).collect()
}

/// Collectives. Every rank must call the same ones in the same order, with the same `root`. Where the name
/// has no `varied`, all ranks' parts must be equally long.
impl Comm {
    /// Returns when every rank has called it.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// world.barrier()?;
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn barrier(&self) -> Result<()> {
        Starter::blocking(self).barrier().map(drop)
    }

    /// Copies the root's `data` to every rank's.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let mut data = [world.rank(); 2];
    /// world.broadcast(&mut data, 2)?;
    /// assert_eq!(data, [2, 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn broadcast(&self, data: &mut (impl BufferMut + ?Sized), root: usize) -> Result<()> {
        Starter::blocking(self).broadcast(data, root).map(drop)
    }

    /// Gives every rank the root's `items`, however many those are. Other ranks' `items` are not looked at.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// assert_eq!(world.broadcast_varied(&vec![7u8; world.rank()], 2)?, [7, 7]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn broadcast_varied<T: Pod>(&self, items: &[T], root: usize) -> Result<Vec<T>> {
        let len = self.broadcast_one(items.len(), root)?;
        let mut items = if root == self.rank() { items.to_vec() } else { zeroed(len) };
        self.broadcast(&mut items, root).map(|()| items)
    }

    /// Puts every rank's `part` in the root's `all`, in rank order. Other ranks' `all` is not looked at.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let mut all = vec![9usize; 3];
    /// world.gather(&[world.rank()], &mut all, 0)?;
    /// assert_eq!(all, if world.rank() == 0 { [0, 1, 2] } else { [9; 3] });
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn gather<T: Pod>(&self, part: &[T], all: &mut [T], root: usize) -> Result<()> {
        Starter::blocking(self).gather(part, all, root).map(drop)
    }

    /// Gives the root every rank's part, and the others nothing.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let parts = world.gather_varied(&vec![7u8; world.rank()], 1)?;
    /// assert_eq!(parts, if world.rank() == 1 { vec![vec![], vec![7], vec![7, 7]] } else { vec![] });
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn gather_varied<T: Pod>(&self, part: &[T], root: usize) -> Result<Vec<Vec<T>>> {
        let mut lens = vec![0; if root == self.rank() { self.size() } else { 0 }];
        self.gather(&[part.len()], &mut lens, root)?;
        let mut parts = room_for(&lens);
        Starter::blocking(self).gather_parts(part, Parts::listed_mut(&mut parts), root)?;
        Ok(parts)
    }

    /// Deals the root's `all` out to every rank's `part`, in rank order. Other ranks' `all` is not looked at.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let mut part = [0];
    /// world.scatter(&[10, 11, 12], &mut part, 0)?;
    /// assert_eq!(part, [10 + world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn scatter<T: Pod>(&self, all: &[T], part: &mut [T], root: usize) -> Result<()> {
        Starter::blocking(self).scatter(all, part, root).map(drop)
    }

    /// Gives each rank its part of the root's `parts`. Other ranks' `parts` are not looked at.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let part = world.scatter_varied(&["one", "three"], 0)?;
    /// assert_eq!(part, ["one", "three"][world.rank()].as_bytes());
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn scatter_varied<T: Pod>(&self, parts: &[impl AsRef<[T]>], root: usize) -> Result<Vec<T>> {
        let parts = if root == self.rank() { Parts::listed(parts, self.size())? } else { Parts::UNUSED };
        let mut len = [0];
        self.scatter(&parts.lens(), &mut len, root)?;
        let mut part = zeroed(len[0]);
        Starter::blocking(self).scatter_parts(parts, &mut part, root)?;
        Ok(part)
    }

    /// Puts every rank's `part` in every rank's `all`, in rank order.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let mut all = [0; 3];
    /// world.all_gather(&[world.rank()], &mut all)?;
    /// assert_eq!(all, [0, 1, 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn all_gather<T: Pod>(&self, part: &[T], all: &mut [T]) -> Result<()> {
        Starter::blocking(self).all_gather(part, all).map(drop)
    }

    /// Gives every rank's part.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// assert_eq!(world.all_gather_varied(&vec![7u8; world.rank()])?, [vec![], vec![7], vec![7, 7]]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn all_gather_varied<T: Pod>(&self, part: &[T]) -> Result<Vec<Vec<T>>> {
        let mut lens = vec![0; self.peers()];
        self.all_gather(&[part.len()], &mut lens)?;
        let mut parts = room_for(&lens);
        Starter::blocking(self).all_gather_parts(part, Parts::listed_mut(&mut parts))?;
        Ok(parts)
    }

    /// Sends the `r`th part of `send` to rank `r`, and puts what comes from it in the `r`th part of `recv`.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut column = [0; 2];
    /// world.all_to_all(&[[1, 2], [3, 4]][world.rank()], &mut column)?;
    /// assert_eq!(column, [[1, 3], [2, 4]][world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn all_to_all<T: Pod>(&self, send: &[T], recv: &mut [T]) -> Result<()> {
        Starter::blocking(self).all_to_all(send, recv).map(drop)
    }

    /// Sends `parts[r]` to rank `r`, and gives what came from each.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let got = world.all_to_all_varied(&[vec![], vec![world.rank(); 2]])?;
    /// assert_eq!(got.concat(), if world.rank() == 1 { vec![0, 0, 1, 1] } else { vec![] });
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn all_to_all_varied<T: Pod>(&self, parts: &[impl AsRef<[T]>]) -> Result<Vec<Vec<T>>> {
        let (send, mut lens) = (Parts::listed(parts, self.peers())?, vec![0; self.peers()]);
        self.all_to_all(&send.lens(), &mut lens)?;
        let mut parts = room_for(&lens);
        Starter::blocking(self).all_to_all_parts(send, Parts::listed_mut(&mut parts))?;
        Ok(parts)
    }

    /// Combines all ranks' `data`, item by item, into the root's. The others' stays as it is.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let mut data = [1, world.rank()];
    /// world.reduce(&mut data, tramline::Sum, 0)?;
    /// assert_eq!(data, if world.rank() == 0 { [3, 3] } else { [1, world.rank()] });
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn reduce<T: Pod>(&self, data: &mut [T], op: impl Reduce<T>, root: usize) -> Result<()> {
        Starter::blocking(self).reduce(data, op, Goal::Root(root)).map(drop)
    }

    /// Combines all ranks' `data`, item by item, into every rank's.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let mut flags = [1u8 << world.rank()];
    /// world.all_reduce(&mut flags, |a: u8, b: u8| a | b)?;
    /// assert_eq!(flags, [0b111]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn all_reduce<T: Pod>(&self, data: &mut [T], op: impl Reduce<T>) -> Result<()> {
        Starter::blocking(self).reduce(data, op, Goal::All).map(drop)
    }

    /// Combines all ranks' `all`, item by item, and deals the result out to their `part`s.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut part = [0];
    /// world.reduce_scatter(&[1, 10], &mut part, tramline::Sum)?;
    /// assert_eq!(part, [[2, 20][world.rank()]]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn reduce_scatter<T: Pod>(&self, all: &[T], part: &mut [T], op: impl Reduce<T>) -> Result<()> {
        Starter::blocking(self).reduce_scatter(all, part, op).map(drop)
    }

    /// Replaces `data` by the combination of this rank's and all lower ranks'.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let mut count = [1];
    /// world.scan(&mut count, tramline::Sum)?;
    /// assert_eq!(count, [world.rank() + 1]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn scan<T: Pod>(&self, data: &mut [T], op: impl Reduce<T>) -> Result<()> {
        Starter::blocking(self).reduce(data, op, Goal::Scan { inclusive: true }).map(drop)
    }

    /// Replaces `data` by the combination of all lower ranks'. Rank 0's stays as it is.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let mut offset = [10];
    /// world.exclusive_scan(&mut offset, tramline::Sum)?;
    /// assert_eq!(offset, [[10, 10, 20][world.rank()]]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn exclusive_scan<T: Pod>(&self, data: &mut [T], op: impl Reduce<T>) -> Result<()> {
        Starter::blocking(self).reduce(data, op, Goal::Scan { inclusive: false }).map(drop)
    }
}
