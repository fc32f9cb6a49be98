//! Collectives between the neighbours of a topology.

use bytemuck::Pod;

use super::parts::Parts;
use super::room_for;
use super::starter::Starter;
use crate::{Comm, Result};

/// Collectives on a [`Grid`](crate::Grid) or a [`graph`](Comm::graph). Parts come from [`Comm::sources`] and go to
/// [`Comm::destinations`], in their order. The part for a missing neighbour is neither sent nor changed.
impl Comm {
    /// Sends `part` to every neighbour, and puts theirs in `all`.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let (line, mut sides) = (world.grid(&[3], &[false])?, [9; 2]);
    /// line.neighbor_all_gather(&[world.rank()], &mut sides)?;
    /// assert_eq!(sides, [[9, 1], [0, 2], [1, 9]][world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn neighbor_all_gather<T: Pod>(&self, part: &[T], all: &mut [T]) -> Result<()> {
        Starter::blocking(self).neighbor_all_gather(part, all).map(drop)
    }

    /// Sends `part` to every neighbour, and gives theirs.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let sides = world.grid(&[2], &[false])?.neighbor_all_gather_varied(&vec![7u8; world.rank() + 1])?;
    /// assert_eq!(sides, [[vec![], vec![7, 7]], [vec![7], vec![]]][world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn neighbor_all_gather_varied<T: Pod>(&self, part: &[T]) -> Result<Vec<Vec<T>>> {
        self.neighbor_all_to_all_varied(&vec![part; self.degrees()?.destinations])
    }

    /// Sends each neighbour its part of `send`, and puts what comes from each in `recv`.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let (ring, mut got) = (world.grid(&[3], &[true])?, [0; 2]);
    /// ring.neighbor_all_to_all(&[-1, 1], &mut got)?;
    /// assert_eq!(got, [1, -1]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn neighbor_all_to_all<T: Pod>(&self, send: &[T], recv: &mut [T]) -> Result<()> {
        Starter::blocking(self).neighbor_all_to_all(send, recv).map(drop)
    }

    /// Sends each neighbour its one of `parts`, and gives what came from each.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let got = world.grid(&[3], &[true])?.neighbor_all_to_all_varied(&["down", "up"])?;
    /// assert_eq!(got, [&b"up"[..], b"down"]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn neighbor_all_to_all_varied<T: Pod>(&self, parts: &[impl AsRef<[T]>]) -> Result<Vec<Vec<T>>> {
        let degrees = self.degrees()?;
        let (send, mut lens) = (Parts::listed(parts, degrees.destinations)?, vec![0; degrees.sources]);
        self.neighbor_all_to_all(&send.lens(), &mut lens)?;
        let mut parts = room_for(&lens);
        Starter::blocking(self).neighbor_parts(send, Parts::listed_mut(&mut parts))?;
        Ok(parts)
    }
}
