//! Collectives and flushes that are under way.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytemuck::Pod;

use crate::request::{Progress, Ticket};
use crate::{Comm, Result};

/// A collective that owns its buffers. It goes on whether or not it is polled.
///
/// As a future, it gives the result's items, on any executor. It cannot be cancelled: if it is dropped, this rank
/// still does its part, and the buffers are freed afterwards.
///
/// ```
/// # tramline::launch(2, |world| {
/// let both = async {
///     let total = world.start_all_reduce(vec![1.5], tramline::Sum)?;
///     let ranks = world.start_all_gather(vec![world.rank()])?;
///     tramline::Result::Ok((total.await?, ranks.await?))
/// };
/// assert_eq!(tokio::runtime::Builder::new_current_thread().build()?.block_on(both)?, (vec![3.0], vec![0, 1]));
/// # Ok(()) }).unwrap();
/// ```
///
/// The buffer is out of reach meanwhile:
///
/// ```compile_fail,E0382
/// fn peek(world: &tramline::Comm, data: Vec<u8>) -> u8 {
///     std::mem::forget(world.start_broadcast(data, 0));
///     data[0]
/// }
/// ```
#[must_use]
pub struct Collective<T: Pod> {
    comm: Comm,
    progress: Progress,
    /// The input and the output.
    buffers: [Vec<T>; 2],
}

impl<T: Pod> Unpin for Collective<T> {}

impl<T: Pod> Collective<T> {
    pub(crate) fn new(comm: &Comm, ticket: Ticket, buffers: [Vec<T>; 2]) -> Self {
        Collective { comm: comm.clone(), progress: Progress::Open(ticket), buffers }
    }

    fn output(&mut self) -> Result<Vec<T>> {
        self.progress.finish(&self.comm).map(|_| std::mem::take(&mut self.buffers[1]))
    }

    /// Blocks until it has finished.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// assert_eq!(world.start_broadcast(vec![world.rank()], 0)?.wait()?, [0]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn wait(mut self) -> Result<Vec<T>> {
        self.output()
    }

    /// Blocks for at most `timeout`, and says whether it has finished. If not, it goes on.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut total = world.start_all_reduce(vec![1], tramline::Sum)?;
    /// while !total.wait_for(std::time::Duration::from_millis(1)) {}
    /// assert_eq!(total.wait()?, [2]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn wait_for(&mut self, timeout: Duration) -> bool {
        self.progress.update(|ticket| self.comm.wait_for(ticket, timeout))
    }
}

impl<T: Pod> Future for Collective<T> {
    type Output = Result<Vec<T>>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let is_over = this.progress.update(|ticket| this.comm.watch(ticket, context.waker()));
        if is_over { Poll::Ready(this.output()) } else { Poll::Pending }
    }
}

impl<T: Pod> Drop for Collective<T> {
    fn drop(&mut self) {
        if let Progress::Open(ticket) = self.progress {
            self.comm.abandon(ticket, std::mem::take(&mut self.buffers));
        }
    }
}

impl<T: Pod> fmt::Debug for Collective<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Collective").finish_non_exhaustive()
    }
}

/// A barrier or a flush that is under way, as a future. It goes on if it is not polled, or is dropped.
///
/// ```
/// # tramline::launch(2, |world| {
/// let barrier: tramline::Finish = world.start_barrier()?;
/// tokio::runtime::Builder::new_current_thread().build()?.block_on(barrier)?;
/// # Ok(()) }).unwrap();
/// ```
#[derive(Debug)]
#[must_use]
pub struct Finish(pub(crate) Collective<u8>);

impl Finish {
    /// Blocks until it has finished.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// world.start_barrier()?.wait()?;
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn wait(self) -> Result<()> {
        self.0.wait().map(drop)
    }

    /// Blocks for at most `timeout`, and says whether it has finished. If not, it goes on.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut barrier = world.start_barrier()?;
    /// while !barrier.wait_for(std::time::Duration::ZERO) {}
    /// barrier.wait()?;
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn wait_for(&mut self, timeout: Duration) -> bool {
        self.0.wait_for(timeout)
    }
}

impl Future for Finish {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        Pin::new(&mut self.0).poll(context).map_ok(drop)
    }
}
