//! Non-blocking operations that own their buffers.

mod persistent;

use std::fmt;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytemuck::Pod;
pub use persistent::Persistent;

use crate::request::{Completion, Progress};
use crate::span::{Run, Span};
use crate::{Comm, Result, Status};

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
    progress: Progress,
    is_send: bool,
    /// The peer and the tag, as the runtime takes them.
    route: (i32, i32),
}

// SAFETY: no method takes `&self`.
unsafe impl<T: Pod> Sync for Transfer<T> {}
impl<T: Pod> Unpin for Transfer<T> {}

impl<T: Pod> Transfer<T> {
    /// A send that has not been started.
    fn send(comm: &Comm, items: Vec<T>, to: usize, tag: u32) -> Result<Self> {
        let route = comm.address(to, tag)?;
        Ok(Transfer { comm: comm.clone(), items, progress: Progress::Over, is_send: true, route })
    }

    /// A receive that has not been started.
    fn receive(comm: &Comm, items: Vec<T>, from: Option<usize>, tag: Option<u32>) -> Result<Self> {
        let route = comm.pattern(from, tag)?;
        Ok(Transfer { comm: comm.clone(), items, progress: Progress::Over, is_send: false, route })
    }

    /// Starts a transfer that is not open.
    fn start(&mut self) -> Result<()> {
        let (data, (peer, tag)) = (Span::Run(Run::of_mut(&mut self.items)), self.route);
        // SAFETY: the transfer keeps the vector's memory, untouched, until the request is over.
        let ticket = unsafe {
            if self.is_send {
                self.comm.post_send(data, peer, tag)
            } else {
                self.comm.post_receive(data, peer, tag)
            }
        };
        ticket.map(|ticket| self.progress = Progress::Open(ticket))
    }

    /// Says whether it has finished. If not, the task is woken when it has.
    fn watch(&mut self, context: &Context<'_>) -> bool {
        self.progress.update(|ticket| self.comm.watch(ticket, context.waker()))
    }

    fn finish(&mut self) -> Result<Completion> {
        let mut completion = self.progress.finish(&self.comm)?;
        if self.is_send {
            let (source, tag, bytes) = (self.comm.rank(), self.route.1 as u32, size_of_val(&*self.items));
            completion.status = Status { source, tag, bytes };
        }
        Ok(completion)
    }

    /// The buffer, and the status unless it was cancelled.
    fn conclude(&mut self) -> Result<(Vec<T>, Option<Status>)> {
        let (Completion { status, cancelled }, mut items) = (self.finish()?, std::mem::take(&mut self.items));
        if !cancelled && !self.is_send {
            items.truncate(status.bytes.div_ceil(size_of::<T>().max(1)));
        }
        Ok((items, (!cancelled).then_some(status)))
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
        self.progress.update(|ticket| self.comm.wait_for(ticket, timeout))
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
        if let Progress::Open(ticket) = self.progress {
            self.comm.cancel(ticket);
        }
        self.conclude()
    }
}

impl<T: Pod> Future for Transfer<T> {
    type Output = Result<(Vec<T>, Status)>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if self.watch(context) { Poll::Ready(self.output()) } else { Poll::Pending }
    }
}

impl<T: Pod> Drop for Transfer<T> {
    fn drop(&mut self) {
        let Progress::Open(ticket) = self.progress else { return };
        let items = std::mem::take(&mut self.items);
        if self.is_send {
            return self.comm.abandon(ticket, [items]);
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
        let mut send = Transfer::send(self, items, to, tag)?;
        send.start().map(|()| send)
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
        items: Vec<T>,
        from: impl Into<Option<usize>>,
        tag: impl Into<Option<u32>>,
    ) -> Result<Transfer<T>> {
        let mut receive = Transfer::receive(self, items, from.into(), tag.into())?;
        receive.start().map(|()| receive)
    }
}
