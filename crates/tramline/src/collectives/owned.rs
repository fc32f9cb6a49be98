//! Collectives that own their buffers, as futures.

use bytemuck::Pod;

use super::starter::{Goal, Starter};
use super::zeroed;
use crate::request::Ticket;
use crate::{Builtin, Collective, Comm, Finish, Result};

/// Collectives as futures, which give the items that their blocking forms would write. Every rank must start the same
/// ones in the same order, as futures or in scopes: they do not match blocking ones.
impl Comm {
    /// Starts the collective that `start` chooses, on an input and an output that the result owns.
    fn start_owned<T: Pod>(
        &self,
        input: Vec<T>,
        mut output: Vec<T>,
        start: impl for<'a> FnOnce(Starter<'a>, &'a [T], &'a mut [T]) -> Result<Ticket>,
    ) -> Result<Collective<T>> {
        // SAFETY: the result keeps both vectors' memory, untouched, until the request is over.
        let ticket = start(unsafe { Starter::nonblocking(self) }, &input, &mut output)?;
        Ok(Collective::new(self, ticket, [input, output]))
    }

    fn start_reduction<T: Pod>(
        &self,
        items: Vec<T>,
        op: impl Builtin<T>,
        goal: Goal,
    ) -> Result<Collective<T>> {
        self.start_owned(Vec::new(), items, |starter, _, items| starter.reduce(items, op, goal))
    }

    /// Starts [`Comm::barrier`].
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// world.start_barrier()?.wait()?;
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn start_barrier(&self) -> Result<Finish> {
        self.start_owned(Vec::new(), Vec::new(), |starter, _, _| starter.barrier()).map(Finish)
    }

    /// Starts [`Comm::broadcast`].
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// assert_eq!(world.start_broadcast(vec![world.rank()], 1)?.wait()?, [1]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn start_broadcast<T: Pod>(&self, items: Vec<T>, root: usize) -> Result<Collective<T>> {
        self.start_owned(Vec::new(), items, |starter, _, items| starter.broadcast(items, root))
    }

    /// Starts [`Comm::gather`]. The root gets all parts, and the others nothing.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// assert_eq!(world.start_gather(vec![7u8], 0)?.wait()?, [vec![7, 7], vec![]][world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn start_gather<T: Pod>(&self, part: Vec<T>, root: usize) -> Result<Collective<T>> {
        let all = zeroed(if root == self.rank() { part.len() * self.size() } else { 0 });
        self.start_owned(part, all, |starter, part, all| starter.gather(part, all, root))
    }

    /// Starts [`Comm::scatter`]. Each rank gets `len` items.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// assert_eq!(world.start_scatter(vec![10, 11], 1, 0)?.wait()?, [10 + world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn start_scatter<T: Pod>(&self, all: Vec<T>, len: usize, root: usize) -> Result<Collective<T>> {
        self.start_owned(all, zeroed(len), |starter, all, part| starter.scatter(all, part, root))
    }

    /// Starts [`Comm::all_gather`].
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// assert_eq!(world.start_all_gather(vec![world.rank()])?.wait()?, [0, 1]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn start_all_gather<T: Pod>(&self, part: Vec<T>) -> Result<Collective<T>> {
        let all = zeroed(part.len() * self.peers());
        self.start_owned(part, all, |starter, part, all| starter.all_gather(part, all))
    }

    /// Starts [`Comm::all_to_all`].
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// assert_eq!(world.start_all_to_all(vec![1, 2])?.wait()?, [world.rank() + 1; 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn start_all_to_all<T: Pod>(&self, send: Vec<T>) -> Result<Collective<T>> {
        let recv = zeroed(send.len());
        self.start_owned(send, recv, |starter, send, recv| starter.all_to_all(send, recv))
    }

    /// Starts [`Comm::reduce`].
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// assert_eq!(world.start_reduce(vec![1], tramline::Sum, 1)?.wait()?, [world.rank() + 1]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn start_reduce<T: Pod>(
        &self,
        items: Vec<T>,
        op: impl Builtin<T>,
        root: usize,
    ) -> Result<Collective<T>> {
        self.start_reduction(items, op, Goal::Root(root))
    }

    /// Starts [`Comm::all_reduce`].
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// assert_eq!(world.start_all_reduce(vec![1], tramline::Sum)?.wait()?, [2]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn start_all_reduce<T: Pod>(&self, items: Vec<T>, op: impl Builtin<T>) -> Result<Collective<T>> {
        self.start_reduction(items, op, Goal::All)
    }

    /// Starts [`Comm::reduce_scatter`].
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// assert_eq!(world.start_reduce_scatter(vec![1, 10], tramline::Sum)?.wait()?, [[2, 20][world.rank()]]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn start_reduce_scatter<T: Pod>(&self, all: Vec<T>, op: impl Builtin<T>) -> Result<Collective<T>> {
        let part = zeroed(all.len() / self.size());
        self.start_owned(all, part, |starter, all, part| starter.reduce_scatter(all, part, op))
    }

    /// Starts [`Comm::scan`].
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// assert_eq!(world.start_scan(vec![1], tramline::Sum)?.wait()?, [world.rank() + 1]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn start_scan<T: Pod>(&self, items: Vec<T>, op: impl Builtin<T>) -> Result<Collective<T>> {
        self.start_reduction(items, op, Goal::Scan { inclusive: true })
    }

    /// Starts [`Comm::exclusive_scan`].
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// assert_eq!(world.start_exclusive_scan(vec![world.rank() + 5], tramline::Sum)?.wait()?, [5]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn start_exclusive_scan<T: Pod>(&self, items: Vec<T>, op: impl Builtin<T>) -> Result<Collective<T>> {
        self.start_reduction(items, op, Goal::Scan { inclusive: false })
    }

    /// Starts [`Comm::neighbor_all_gather`].
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let ring = world.grid(&[2], &[true])?;
    /// assert_eq!(ring.start_neighbor_all_gather(vec![world.rank()])?.wait()?, [1 - world.rank(); 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn start_neighbor_all_gather<T: Pod>(&self, part: Vec<T>) -> Result<Collective<T>> {
        let all = zeroed(part.len() * self.degrees()?.sources);
        self.start_owned(part, all, |starter, part, all| starter.neighbor_all_gather(part, all))
    }

    /// Starts [`Comm::neighbor_all_to_all`]. Each part has `len` items.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let ring = world.grid(&[2], &[true])?;
    /// assert_eq!(ring.start_neighbor_all_to_all(vec![1, 2], 1)?.wait()?, [2, 1]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn start_neighbor_all_to_all<T: Pod>(&self, send: Vec<T>, len: usize) -> Result<Collective<T>> {
        let recv = zeroed(len.saturating_mul(self.degrees()?.sources));
        self.start_owned(send, recv, |starter, send, recv| starter.neighbor_all_to_all(send, recv))
    }
}
