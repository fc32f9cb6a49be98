//! Collectives that borrow their buffers until the end of a scope.

use bytemuck::Pod;

use super::starter::Goal;
use crate::{BufferMut, Builtin, Result, Scope};

/// Collectives that are complete when the scope ends. Every rank must start the same ones in the same order, in scopes
/// or as futures: they do not match blocking ones. None can be cancelled, so even a scope that fails waits for the other
/// ranks to start them.
///
/// A buffer is out of reach until then:
///
/// ```compile_fail,E0503
/// fn early(world: &tramline::Comm, mut total: [u8; 1]) -> tramline::Result<u8> {
///     world.scope(|scope| {
///         scope.all_reduce(&mut total, tramline::Sum)?;
///         Ok(total[0])
///     })
/// }
/// ```
///
/// And it must last until then:
///
/// ```compile_fail,E0597
/// fn vanish(world: &tramline::Comm) -> tramline::Result<()> {
///     world.scope(|scope| {
///         let mut data = vec![0u8; 4];
///         scope.broadcast(&mut data, 0)
///     })
/// }
/// ```
impl<'env> Scope<'env> {
    /// Starts [`Comm::barrier`](crate::Comm::barrier).
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// world.scope(|scope| scope.barrier())?;
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn barrier(&self) -> Result<()> {
        self.collective(|starter| starter.barrier())
    }

    /// Starts [`Comm::broadcast`](crate::Comm::broadcast).
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut data = [world.rank()];
    /// world.scope(|scope| scope.broadcast(&mut data, 1))?;
    /// assert_eq!(data, [1]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn broadcast(&self, data: &'env mut (impl BufferMut + ?Sized), root: usize) -> Result<()> {
        self.collective(|starter| starter.broadcast(data, root))
    }

    /// Starts [`Comm::gather`](crate::Comm::gather).
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let (part, mut all) = ([world.rank()], [9; 2]);
    /// world.scope(|scope| scope.gather(&part, &mut all, 0))?;
    /// assert_eq!(all, [[0, 1], [9, 9]][world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn gather<T: Pod>(&self, part: &'env [T], all: &'env mut [T], root: usize) -> Result<()> {
        self.collective(|starter| starter.gather(part, all, root))
    }

    /// Starts [`Comm::scatter`](crate::Comm::scatter).
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut part = [0];
    /// world.scope(|scope| scope.scatter(&[10, 11], &mut part, 0))?;
    /// assert_eq!(part, [10 + world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn scatter<T: Pod>(&self, all: &'env [T], part: &'env mut [T], root: usize) -> Result<()> {
        self.collective(|starter| starter.scatter(all, part, root))
    }

    /// Starts [`Comm::all_gather`](crate::Comm::all_gather).
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let (part, mut all) = ([world.rank()], [9; 2]);
    /// world.scope(|scope| scope.all_gather(&part, &mut all))?;
    /// assert_eq!(all, [0, 1]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn all_gather<T: Pod>(&self, part: &'env [T], all: &'env mut [T]) -> Result<()> {
        self.collective(|starter| starter.all_gather(part, all))
    }

    /// Starts [`Comm::all_to_all`](crate::Comm::all_to_all).
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut got = [0; 2];
    /// world.scope(|scope| scope.all_to_all(&[1, 2], &mut got))?;
    /// assert_eq!(got, [world.rank() + 1; 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn all_to_all<T: Pod>(&self, send: &'env [T], recv: &'env mut [T]) -> Result<()> {
        self.collective(|starter| starter.all_to_all(send, recv))
    }

    /// Starts [`Comm::reduce`](crate::Comm::reduce).
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut data = [1];
    /// world.scope(|scope| scope.reduce(&mut data, tramline::Sum, 1))?;
    /// assert_eq!(data, [world.rank() + 1]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn reduce<T: Pod>(&self, data: &'env mut [T], op: impl Builtin<T>, root: usize) -> Result<()> {
        self.collective(|starter| starter.reduce(data, op, Goal::Root(root)))
    }

    /// Starts [`Comm::all_reduce`](crate::Comm::all_reduce).
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut data = [1];
    /// world.scope(|scope| scope.all_reduce(&mut data, tramline::Sum))?;
    /// assert_eq!(data, [2]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn all_reduce<T: Pod>(&self, data: &'env mut [T], op: impl Builtin<T>) -> Result<()> {
        self.collective(|starter| starter.reduce(data, op, Goal::All))
    }

    /// Starts [`Comm::reduce_scatter`](crate::Comm::reduce_scatter).
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut part = [0];
    /// world.scope(|scope| scope.reduce_scatter(&[1, 10], &mut part, tramline::Sum))?;
    /// assert_eq!(part, [[2, 20][world.rank()]]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn reduce_scatter<T: Pod>(
        &self,
        all: &'env [T],
        part: &'env mut [T],
        op: impl Builtin<T>,
    ) -> Result<()> {
        self.collective(|starter| starter.reduce_scatter(all, part, op))
    }

    /// Starts [`Comm::scan`](crate::Comm::scan).
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut data = [1];
    /// world.scope(|scope| scope.scan(&mut data, tramline::Sum))?;
    /// assert_eq!(data, [world.rank() + 1]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn scan<T: Pod>(&self, data: &'env mut [T], op: impl Builtin<T>) -> Result<()> {
        self.collective(|starter| starter.reduce(data, op, Goal::Scan { inclusive: true }))
    }

    /// Starts [`Comm::exclusive_scan`](crate::Comm::exclusive_scan).
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut data = [world.rank() + 5];
    /// world.scope(|scope| scope.exclusive_scan(&mut data, tramline::Sum))?;
    /// assert_eq!(data, [5]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn exclusive_scan<T: Pod>(&self, data: &'env mut [T], op: impl Builtin<T>) -> Result<()> {
        self.collective(|starter| starter.reduce(data, op, Goal::Scan { inclusive: false }))
    }

    /// Starts [`Comm::neighbor_all_gather`](crate::Comm::neighbor_all_gather).
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let (ring, part, mut all) = (world.grid(&[2], &[true])?, [world.rank()], [9; 2]);
    /// ring.scope(|scope| scope.neighbor_all_gather(&part, &mut all))?;
    /// assert_eq!(all, [1 - world.rank(); 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn neighbor_all_gather<T: Pod>(&self, part: &'env [T], all: &'env mut [T]) -> Result<()> {
        self.collective(|starter| starter.neighbor_all_gather(part, all))
    }

    /// Starts [`Comm::neighbor_all_to_all`](crate::Comm::neighbor_all_to_all).
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let (ring, mut got) = (world.grid(&[2], &[true])?, [0; 2]);
    /// ring.scope(|scope| scope.neighbor_all_to_all(&[1, 2], &mut got))?;
    /// assert_eq!(got, [2, 1]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn neighbor_all_to_all<T: Pod>(&self, send: &'env [T], recv: &'env mut [T]) -> Result<()> {
        self.collective(|starter| starter.neighbor_all_to_all(send, recv))
    }
}
