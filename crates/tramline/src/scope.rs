//! Non-blocking operations that borrow their buffers.

use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use smallvec::SmallVec;

use crate::collectives::Starter;
use crate::request::{Completion, Ticket};
use crate::{Buffer, BufferMut, Comm, Epoch, Error, Pod, Result, Status};

/// Requests that are cancelled, or if it is too late waited for, when this is dropped.
pub(crate) struct Open<'a> {
    comm: &'a Comm,
    tickets: SmallVec<[Option<Ticket>; 64]>,
}

impl<'a> Open<'a> {
    #[inline]
    pub fn new(comm: &'a Comm) -> Self {
        Open { comm, tickets: SmallVec::new() }
    }

    #[inline(always)]
    pub fn push(&mut self, ticket: Ticket) -> usize {
        self.tickets.push(Some(ticket));
        self.tickets.len() - 1
    }

    /// A request stays listed while it is waited for, since a waker's panic may interrupt that.
    #[inline(always)]
    fn finish(&mut self, index: usize) -> Result<Completion> {
        let result = self.comm.wait(self.tickets[index].unwrap_or(Ticket::DONE));
        self.tickets[index] = None;
        result
    }

    /// Cancels the request if it does not finish in time.
    pub fn finish_within(&mut self, index: usize, time: Duration) -> Result<Completion> {
        if let Some(ticket) = self.tickets[index] {
            if let Some(result) = self.comm.wait_for(ticket, time) {
                self.tickets[index] = None;
                return result;
            }
            self.comm.cancel(ticket);
        }
        self.finish(index)
    }

    fn finish_all(&mut self) -> Result<()> {
        (0..self.tickets.len()).try_for_each(|index| self.finish(index).map(drop))?;
        self.tickets.clear();
        Ok(())
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.tickets.iter().flatten().for_each(|&ticket| self.comm.cancel(ticket));
        self.tickets.iter().flatten().for_each(|&ticket| drop(self.comm.wait(ticket)));
    }
}

/// Starts transfers that borrow their buffers until the end of a [`Comm::scope`].
///
/// ```
/// # tramline::launch(2, |world| {
/// let (out, mut back) = (vec![world.rank(); 100_000], vec![0usize; 100_000]);
/// world.scope(|scope| {
///     scope.send(&out, 1 - world.rank(), 0)?;
///     scope.recv(&mut back, 1 - world.rank(), 0).map(drop)
/// })?;
/// assert_eq!(back[99_999], 1 - world.rank());
/// # Ok(()) }).unwrap();
/// ```
///
/// A buffer cannot be used while it is being received into, even if the handle is forgotten:
///
/// ```compile_fail,E0503
/// fn peek(world: &tramline::Comm, mut data: [u8; 4]) -> tramline::Result<u8> {
///     world.scope(|scope| {
///         std::mem::forget(scope.recv(&mut data, 0, 0)?);
///         Ok(data[0])
///     })
/// }
/// ```
///
/// Nor can it go away while it is being sent:
///
/// ```compile_fail,E0597
/// fn vanish(world: &tramline::Comm) -> tramline::Result<()> {
///     world.scope(|scope| {
///         let data = vec![0u8; 4];
///         scope.send(&data, 0, 0)
///     })
/// }
/// ```
///
/// A scope belongs to one thread:
///
/// ```compile_fail,E0277
/// fn share(scope: &tramline::Scope<'_>) {
///     std::thread::scope(|threads| drop(threads.spawn(|| scope.send(&[0u8], 0, 0))));
/// }
/// ```
pub struct Scope<'env> {
    comm: &'env Comm,
    open: RefCell<Open<'env>>,
    /// Invariant, so that a borrow cannot be shortened to end within the scope.
    borrows: PhantomData<&'env mut &'env ()>,
}

/// A receive in a [`Scope`]. If this is dropped, the scope's end waits for the message instead.
///
/// ```
/// # tramline::launch(1, |world| {
/// let mut data = [0u8; 4];
/// world.scope(|scope| {
///     let receiving: tramline::Receiving<_> = scope.recv(&mut data, 0, 0)?;
///     drop(receiving);
///     scope.send(&[9u8], 0, 0)
/// })?;
/// assert_eq!(data, [9, 0, 0, 0]);
/// # Ok(()) }).unwrap();
/// ```
pub struct Receiving<'scope, 'env, B: ?Sized> {
    scope: &'scope Scope<'env>,
    index: usize,
    /// Not a reference, since the runtime writes through another pointer meanwhile.
    data: *mut B,
}

impl<'env, B: ?Sized + 'env> Receiving<'_, 'env, B> {
    /// Waits for the message, and gives the buffer back.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// let mut data = [0u8; 4];
    /// world.scope(|scope| {
    ///     let receiving = scope.recv(&mut data, None, None)?;
    ///     scope.send(&[1u8, 2], 0, 0)?;
    ///     let (data, status) = receiving.wait()?;
    ///     assert_eq!(data[..status.bytes], [1, 2]);
    ///     Ok(())
    /// })?;
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn wait(self) -> Result<(&'env mut B, Status)> {
        let status = self.scope.open.borrow_mut().finish(self.index)?.status;
        // SAFETY: this came from a `&'env mut`, and the receive that used it is over.
        Ok((unsafe { &mut *self.data }, status))
    }
}

impl<'env> Scope<'env> {
    /// Starts the collective that `start` chooses.
    pub(crate) fn collective(&self, start: impl FnOnce(Starter<'env>) -> Result<Ticket>) -> Result<()> {
        // SAFETY: `'env` outlives the scope, which ends the request.
        let ticket = start(unsafe { Starter::nonblocking(self.comm) })?;
        self.open.borrow_mut().push(ticket);
        Ok(())
    }

    /// Starts [`Epoch::flush`], which is complete when the scope ends.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut window = tramline::Window::<u8>::new(&world, 2)?;
    /// let epoch = window.lock_all()?;
    /// (0..2).try_for_each(|rank| epoch.put(&[7], rank, world.rank()))?;
    /// world.scope(|scope| (0..2).try_for_each(|rank| scope.flush(&epoch, rank)))?;
    /// world.barrier()?;
    /// assert_eq!(epoch.get(world.rank(), 0..2)?.wait()?, [7, 7]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn flush<T: Pod>(&self, epoch: &Epoch<'_, T>, rank: usize) -> Result<()> {
        if !epoch.comm.core().shares_owner(self.comm.core()) {
            return Err(Error::invalid("the window belongs to another MPI library than the scope"));
        }
        let ticket = epoch.post_flush(rank)?;
        self.open.borrow_mut().push(ticket);
        Ok(())
    }

    /// Starts [`Comm::send`].
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// let (out, mut back) = ([5u8], [0u8]);
    /// world.scope(|scope| scope.send(&out, 0, 0).and(world.recv(&mut back, 0, 0)))?;
    /// assert_eq!(back, out);
    /// # Ok(()) }).unwrap();
    /// ```
    #[inline]
    pub fn send(&self, data: &'env (impl Buffer + ?Sized), to: usize, tag: u32) -> Result<()> {
        let ((to, tag), mut open) = (self.comm.address(to, tag)?, self.open.borrow_mut());
        // SAFETY: the borrow outlives the scope, which ends the request.
        let ticket = unsafe { self.comm.post_send(data.span(), to, tag) }?;
        if ticket != Ticket::DONE {
            open.push(ticket);
        }
        Ok(())
    }

    /// Starts [`Comm::recv`]. Receives match messages in the order in which they were started.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// let mut rows = [[0u8]; 3];
    /// world.scope(|scope| {
    ///     rows.iter_mut().try_for_each(|row| scope.recv(row, 0, 0).map(drop))?;
    ///     (1..=3u8).try_for_each(|item| world.send(&[item], 0, 0))
    /// })?;
    /// assert_eq!(rows, [[1], [2], [3]]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[inline]
    pub fn recv<B: BufferMut + ?Sized>(
        &self,
        data: &'env mut B,
        from: impl Into<Option<usize>>,
        tag: impl Into<Option<u32>>,
    ) -> Result<Receiving<'_, 'env, B>> {
        let ((from, tag), mut open) = (self.comm.pattern(from.into(), tag.into())?, self.open.borrow_mut());
        let data: *mut B = data;
        // SAFETY: the pointer was a `&'env mut` just now, which outlives the scope, and only a wait for the receive
        // makes it one again.
        let index = open.push(unsafe { self.comm.post_receive((*data).span_mut(), from, tag) }?);
        Ok(Receiving { scope: self, index, data })
    }
}

impl Comm {
    /// Runs `body`, and then waits for every transfer that it started.
    ///
    /// If `body` or a transfer fails, or `body` panics, the transfers that have not been matched are cancelled
    /// and the others waited for. So no buffer is in use afterwards, whatever happens.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let (next, previous) = ((world.rank() + 1) % 3, (world.rank() + 2) % 3);
    /// let (out, mut back) = ([world.rank()], [0usize]);
    /// world.scope(|scope| {
    ///     scope.recv(&mut back, previous, 0)?;
    ///     scope.send(&out, next, 0)
    /// })?;
    /// assert_eq!(back, [previous]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn scope<'env, R>(&'env self, body: impl FnOnce(&Scope<'env>) -> Result<R>) -> Result<R> {
        let mut scope = Scope { comm: self, open: RefCell::new(Open::new(self)), borrows: PhantomData };
        let value = body(&scope)?;
        scope.open.get_mut().finish_all().map(|()| value)
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Scope").finish_non_exhaustive()
    }
}

impl<B: ?Sized> fmt::Debug for Receiving<'_, '_, B> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Receiving").finish_non_exhaustive()
    }
}
