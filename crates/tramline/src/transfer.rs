//! Non-blocking operations that own their buffers.

use std::fmt;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytemuck::Pod;

use crate::request::{Completion, Ticket};
use crate::span::{Run, Span};
use crate::{Comm, Error, Result, Status};

/// How far a [`Transfer`] has come.
enum Stage {
    Open(Ticket),
    Finished(Result<Completion>),
    Over,
}

/// A send or a receive that owns its buffer. It goes on whether or not it is polled.
///
/// As a future, it gives the buffer back, with the message's status. It runs on any executor: while it is
/// pending, Tramline's helper thread sleeps on the providers and wakes the task.
///
/// Dropping it loses nothing, so it is safe in a timeout or a `select!`. A send still goes out, and its buffer is
/// freed afterwards. A receive is cancelled. If a message has matched it, the drop waits for the rest of that
/// message's bytes, and leaves it for the next receive.
///
/// ```
/// # tramline::launch(2, |world| {
/// let other = 1 - world.rank();
/// let exchange = async {
///     let incoming = world.start_recv(vec![0u32; 8], other, 0)?;
///     world.start_send(vec![world.rank() as u32], other, 0)?.await?;
///     incoming.await
/// };
/// let (items, status) = tokio::runtime::Builder::new_current_thread().build()?.block_on(exchange)?;
/// assert_eq!((items, status.source), (vec![other as u32], other));
/// # Ok(()) }).unwrap();
/// ```
///
/// The buffer is out of reach meanwhile:
///
/// ```compile_fail,E0382
/// fn peek(world: &tramline::Comm, data: Vec<u8>) -> u8 {
///     std::mem::forget(world.start_recv(data, 0, 0));
///     data[0]
/// }
/// ```
#[must_use = "dropping a receive cancels it"]
pub struct Transfer<T: Pod> {
    comm: Comm,
    items: Vec<T>,
    stage: Stage,
    /// The status of a send; `None` for a receive.
    sent: Option<Status>,
}

// SAFETY: no method takes `&self`.
unsafe impl<T: Pod> Sync for Transfer<T> {}
impl<T: Pod> Unpin for Transfer<T> {}

impl<T: Pod> Transfer<T> {
    /// Notes the end of the request, if `look` finds it. Returns whether the request is over.
    fn update(&mut self, look: impl FnOnce(&Comm, Ticket) -> Option<Result<Completion>>) -> bool {
        if let Stage::Open(ticket) = self.stage {
            let Some(result) = look(&self.comm, ticket) else { return false };
            self.stage = Stage::Finished(result);
        }
        true
    }

    /// The buffer, and the status unless it was cancelled.
    fn conclude(&mut self) -> Result<(Vec<T>, Option<Status>)> {
        self.update(|comm, ticket| Some(comm.wait(ticket)));
        let Stage::Finished(result) = std::mem::replace(&mut self.stage, Stage::Over) else {
            return Err(Error::invalid("the transfer has given its result already"));
        };
        let (completion, mut items) = (result?, std::mem::take(&mut self.items));
        let status = (!completion.cancelled).then(|| self.sent.unwrap_or(completion.status));
        if let (Some(status), None) = (status, self.sent) {
            items.truncate(status.bytes.div_ceil(size_of::<T>().max(1)));
        }
        Ok((items, status))
    }

    fn output(&mut self) -> Result<(Vec<T>, Status)> {
        self.conclude().map(|(items, status)| (items, status.expect("only `cancel` cancels")))
    }

    /// Blocks until it has finished. A receive's buffer is cut to the message's length.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// let receive = world.start_recv(vec![0u8; 100], 0, 0)?;
    /// world.send(&[1u8, 2], 0, 0)?;
    /// assert_eq!(receive.wait()?.0, [1, 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn wait(mut self) -> Result<(Vec<T>, Status)> {
        self.output()
    }

    /// Blocks for at most `timeout`, and says whether it has finished. If not, it goes on.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// use std::time::Duration;
    /// let mut receive = world.start_recv(vec![0u8], 0, 0)?;
    /// assert!(!receive.wait_for(Duration::ZERO));
    /// world.send(&[1u8], 0, 0)?;
    /// assert!(receive.wait_for(Duration::from_secs(10)));
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn wait_for(&mut self, timeout: Duration) -> bool {
        self.update(|comm, ticket| comm.wait_for(ticket, timeout))
    }

    /// Withdraws it, and gives the buffer back. If it is too late for that, this waits until the transfer has
    /// finished, and gives its status too.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// let (buffer, status) = world.start_recv(vec![7u8], 0, 0)?.cancel()?;
    /// assert_eq!((buffer, status), (vec![7], None));
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn cancel(mut self) -> Result<(Vec<T>, Option<Status>)> {
        if let Stage::Open(ticket) = self.stage {
            self.comm.cancel(ticket);
        }
        self.conclude()
    }
}

impl<T: Pod> Future for Transfer<T> {
    type Output = Result<(Vec<T>, Status)>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let over = self.update(|comm, ticket| comm.watch(ticket, context.waker()));
        if over { Poll::Ready(self.output()) } else { Poll::Pending }
    }
}

impl<T: Pod> Drop for Transfer<T> {
    fn drop(&mut self) {
        let Stage::Open(ticket) = self.stage else { return };
        let items = std::mem::take(&mut self.items);
        if self.sent.is_some() {
            return self.comm.abandon(ticket, items);
        }
        // The memory is leaked if the wait is cut short by a panic.
        let mut items = ManuallyDrop::new(items);
        // SAFETY: this is the receive's buffer.
        unsafe { self.comm.undo_receive(ticket, Run::of_mut(&mut items)) };
        drop(ManuallyDrop::into_inner(items));
    }
}

impl<T: Pod> fmt::Debug for Transfer<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Transfer").finish_non_exhaustive()
    }
}

impl Comm {
    /// Starts to send `items`.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// let send = world.start_send(vec![1u8; 1 << 20], 0, 0)?;
    /// assert_eq!(world.recv_vec::<u8>(0, 0)?.0, send.wait()?.0);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn start_send<T: Pod>(&self, items: Vec<T>, to: usize, tag: u32) -> Result<Transfer<T>> {
        let (data, address) = (Run::of(&items), self.address(to, tag)?);
        // SAFETY: the transfer keeps the vector's memory until the request is over.
        let stage = Stage::Open(unsafe { self.post_send(Span::Run(data), address.0, address.1) }?);
        Ok(Transfer {
            comm: self.clone(),
            items,
            stage,
            sent: Some(Status { source: self.rank(), tag, bytes: data.len }),
        })
    }

    /// Starts to receive a message of at most `items.len()` items.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// let receive = world.start_recv(vec![0u8; 4], None, None)?;
    /// world.send(&[1u8], 0, 3)?;
    /// assert_eq!(receive.wait()?.1.tag, 3);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn start_recv<T: Pod>(
        &self,
        mut items: Vec<T>,
        from: impl Into<Option<usize>>,
        tag: impl Into<Option<u32>>,
    ) -> Result<Transfer<T>> {
        let (from, tag) = self.pattern(from.into(), tag.into())?;
        // SAFETY: the transfer keeps the vector's memory, untouched, until the request is over.
        let stage = Stage::Open(unsafe { self.post_receive(Span::Run(Run::of_mut(&mut items)), from, tag) }?);
        Ok(Transfer { comm: self.clone(), items, stage, sent: None })
    }
}
