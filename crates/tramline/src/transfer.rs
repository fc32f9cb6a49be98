//! Non-blocking operations that own their buffers.

use std::ffi::c_void;
use std::fmt;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytemuck::Pod;
use tramline_bridge::{Call, Callback, Reply};

use crate::buffer::{Memory, MemoryMut};
use crate::endpoint::{Ticket, finished};
use crate::{Comm, Error, Result, Status};

/// How far a [`Transfer`] has come.
enum Stage {
    Open(Ticket),
    Finished(Result<Reply>),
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

// SAFETY: a reply's pointers are null here, and the runtime may be called from any thread.
unsafe impl<T: Pod + Send> Send for Transfer<T> {}
// SAFETY: no method takes `&self`.
unsafe impl<T: Pod> Sync for Transfer<T> {}
impl<T: Pod> Unpin for Transfer<T> {}

unsafe extern "C" fn wake(waker: *mut c_void, finished: bool) {
    // SAFETY: `poll` boxed a waker for this one call.
    let waker = unsafe { Box::from_raw(waker.cast::<Waker>()) };
    if finished {
        waker.wake();
    }
}

unsafe extern "C" fn free<T>(items: *mut c_void, _: bool) {
    // SAFETY: `drop` boxed a vector for this one call.
    drop(unsafe { Box::from_raw(items.cast::<Vec<T>>()) });
}

impl<T: Pod> Transfer<T> {
    /// Notes the end of the request, if `look` finds it. Returns whether the request is over.
    fn update(&mut self, look: impl FnOnce(&Comm, Ticket) -> Option<Result<Reply>>) -> bool {
        if let Stage::Open(ticket) = self.stage {
            let Some(result) = look(&self.comm, ticket) else { return false };
            self.stage = Stage::Finished(result);
        }
        true
    }

    /// The buffer, and the status unless it was cancelled.
    fn conclude(&mut self) -> Result<(Vec<T>, Option<Status>)> {
        self.update(|comm, ticket| Some(comm.endpoint().wait(ticket)));
        let Stage::Finished(result) = std::mem::replace(&mut self.stage, Stage::Over) else {
            return Err(Error::invalid("the transfer has given its result already"));
        };
        let (reply, mut items) = (result?, std::mem::take(&mut self.items));
        let status = (!reply.cancelled).then(|| self.sent.unwrap_or(Status::of(reply)));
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
        self.update(|comm, ticket| comm.endpoint().wait_for(ticket, timeout))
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
            self.comm.endpoint().cancel(ticket);
        }
        self.conclude()
    }
}

impl<T: Pod> Future for Transfer<T> {
    type Output = Result<(Vec<T>, Status)>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let over = self.update(|comm, Ticket(request)| {
            let notify = Callback {
                function: wake as _,
                data: Box::into_raw(Box::new(context.waker().clone())).cast(),
            };
            // SAFETY: a waker may be used from any thread.
            finished(unsafe { comm.endpoint().call(Call::Watch { request, notify }) })
        });
        if over { Poll::Ready(self.output()) } else { Poll::Pending }
    }
}

impl<T: Pod> Drop for Transfer<T> {
    fn drop(&mut self) {
        let (endpoint, &Stage::Open(Ticket(request))) = (self.comm.endpoint(), &self.stage) else { return };
        if self.sent.is_none() {
            // The memory is leaked if the wait is cut short by a panic.
            let mut items = ManuallyDrop::new(std::mem::take(&mut self.items));
            // SAFETY: this is the receive's buffer, which the call leaves only when the request is over.
            let _ = unsafe { endpoint.call(Call::UndoReceive { request, data: items.span_mut() }) };
            return drop(ManuallyDrop::into_inner(items));
        }
        let items = Box::into_raw(Box::new(std::mem::take(&mut self.items)));
        let notify = Callback { function: free::<T> as _, data: items.cast() };
        // SAFETY: the vector lives until the notice, and plain data may be freed on any thread.
        let _ = unsafe { endpoint.call(Call::Abandon { request, notify }) };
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
        let (data, address) = (items.span(), self.address(to, tag)?);
        // SAFETY: the transfer keeps the vector's memory until the request is over.
        let stage = Stage::Open(unsafe { self.endpoint().start_send(data, address.0, address.1) }?);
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
        let stage = Stage::Open(unsafe { self.endpoint().start_receive(items.span_mut(), from, tag) }?);
        Ok(Transfer { comm: self.clone(), items, stage, sent: None })
    }
}
