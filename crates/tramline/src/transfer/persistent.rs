//! Sends and receives that are started again and again.

use std::pin::Pin;
use std::task::{Context, Poll};

use bytemuck::Pod;

use super::Transfer;
use crate::request::Progress;
use crate::{Comm, Error, Result, Status};

/// A persistent request: a send or a receive that keeps its buffer, its peer and its tag from one start to the next.
///
/// After each start, [`wait`](Persistent::wait) for it, or await a `&mut` to it. Dropping it is as for a [`Transfer`].
///
/// ```
/// # tramline::launch(2, |world| {
/// let other = 1 - world.rank();
/// let mut send = world.persistent_send(vec![0u32], other, 0)?;
/// let mut receive = world.persistent_recv(vec![0u32], other, 0)?;
/// for step in 0..10 {
///     send.items()?[0] = step;
///     receive.start()?;
///     send.start()?;
///     send.wait()?;
///     receive.wait()?;
///     assert_eq!(receive.items()?, [step]);
/// }
/// # Ok(()) }).unwrap();
/// ```
///
/// The buffer cannot be held across a start:
///
/// ```compile_fail,E0499
/// fn race(receive: &mut tramline::Persistent<u8>) -> tramline::Result<u8> {
///     let items = receive.items()?;
///     receive.start()?;
///     Ok(items[0])
/// }
/// ```
#[derive(Debug)]
pub struct Persistent<T: Pod>(Transfer<T>);

impl<T: Pod> Persistent<T> {
    fn require_idle(&self) -> Result<()> {
        match self.0.progress {
            Progress::Over => Ok(()),
            _ => Err(Error::invalid("the persistent request has been started; wait for it first")),
        }
    }

    /// Starts it. The last start must have been waited for.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// let mut receive = world.persistent_recv(vec![0u8], 0, 0)?;
    /// receive.start()?;
    /// assert!(receive.start().is_err());
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn start(&mut self) -> Result<()> {
        self.require_idle()?;
        self.0.start()
    }

    /// Blocks until it has finished. A receive's buffer keeps its length, and the status has the message's.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// let mut receive = world.persistent_recv(vec![0u8; 4], 0, 0)?;
    /// receive.start()?;
    /// world.send(&[7u8], 0, 0)?;
    /// assert_eq!(receive.wait()?.bytes, 1);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn wait(&mut self) -> Result<Status> {
        self.0.finish().map(|completion| completion.status)
    }

    /// Lends the buffer. That is an error between a start and its wait.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// let mut receive = world.persistent_recv(vec![3u8], 0, 0)?;
    /// assert_eq!(receive.items()?, [3]);
    /// receive.start()?;
    /// assert!(receive.items().is_err());
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn items(&mut self) -> Result<&mut [T]> {
        self.require_idle()?;
        Ok(&mut self.0.items)
    }
}

impl<T: Pod> Future for Persistent<T> {
    type Output = Result<Status>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<Status>> {
        if self.0.watch(context) { Poll::Ready(self.wait()) } else { Poll::Pending }
    }
}

impl Comm {
    /// A send of `items` that has not been started.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// let mut send = world.persistent_send(vec![5u8], 0, 0)?;
    /// send.start()?;
    /// assert_eq!(world.recv_vec::<u8>(0, 0)?.0, [5]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn persistent_send<T: Pod>(&self, items: Vec<T>, to: usize, tag: u32) -> Result<Persistent<T>> {
        Transfer::send(self, items, to, tag).map(Persistent)
    }

    /// A receive of at most `items.len()` items that has not been started.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// assert!(world.persistent_recv(vec![0u8], None, None)?.wait().is_err(), "it has not been started");
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn persistent_recv<T: Pod>(
        &self,
        items: Vec<T>,
        from: impl Into<Option<usize>>,
        tag: impl Into<Option<u32>>,
    ) -> Result<Persistent<T>> {
        Transfer::receive(self, items, from.into(), tag.into()).map(Persistent)
    }
}
