//! Access to other ranks' parts of a window.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use tramline_bridge::{Call, Sync as How};
use tramline_datatype::Op;

use crate::buffer::{Memory, MemoryMut};
use crate::reduce::Coded;
use crate::window::Shared;
use crate::{Error, Integer, Number, Result, Window};

/// The right to access a [`Window`] on other ranks. Places are given as a rank and an index into its items.
///
/// Operations are complete once the epoch is closed or dropped. Two that touch the same items in one epoch
/// may happen in either order, or byte by byte; only the atomic ones are whole, and in order.
///
/// ```
/// # tramline::launch(2, |world| {
/// let mut window = tramline::Window::<u8>::new(&world, 1)?;
/// let epoch: tramline::Epoch<u8> = window.lock(0)?;
/// assert!(epoch.put(&[1], 1, 0).is_err(), "rank 1 is not locked");
/// assert!(epoch.put(&[1], 0, 1).is_err(), "rank 0 has one item");
/// # Ok(()) }).unwrap();
/// ```
///
/// Threads cannot share an epoch, since their puts would race:
///
/// ```compile_fail,E0277
/// fn share(epoch: &tramline::Epoch<u8>) {
///     std::thread::scope(|threads| drop(threads.spawn(|| epoch.put(&[1], 0, 0))));
/// }
/// ```
pub struct Epoch<'w, T: Pod> {
    window: &'w mut Window<T>,
    /// The window, if it belongs to this crate's own runtime.
    native: Option<&'w tramline_runtime::Window>,
    closing: Option<(How, i32)>,
    not_sync: PhantomData<Cell<()>>,
}

/// An index as the runtime takes it. One too large to be in any window stays so.
#[inline(always)]
fn displacement(index: usize) -> isize {
    index.min(isize::MAX as usize) as isize
}

impl<'w, T: Pod> Epoch<'w, T> {
    pub(crate) fn new(window: &'w mut Window<T>, closing: How, rank: i32) -> Self {
        let shared = &window.shared;
        // SAFETY: without a host the handle is the runtime's window, which lives as long as the borrow.
        let native = shared.comm.endpoint().native().map(|_| unsafe { &*shared.window.cast() });
        Epoch { window, native, closing: Some((closing, rank)), not_sync: PhantomData }
    }

    /// Makes a call, and waits until its memory is no longer in use, even if it fails.
    ///
    /// # Safety
    /// The call must be on the window that it is given, with memory that the caller has borrowed.
    unsafe fn complete(
        &self,
        rank: usize,
        call: impl FnOnce(tramline_bridge::Window, i32) -> Call,
    ) -> Result<()> {
        let shared = &self.window.shared;
        let rank = shared.comm.member(rank)?;
        // SAFETY: the memory is borrowed during this call, and the operation is settled before it returns.
        unsafe { shared.comm.endpoint().call(call(shared.window, rank)) }?;
        shared.synchronize(How::Settle, rank)
    }

    /// Copies `items` to `rank`, from `index` on. Small puts are gathered into batches.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut window = tramline::Window::<u8>::new(&world, 4)?;
    /// window.fence()?.put(&[7, 8], 1 - world.rank(), 1)?;
    /// assert_eq!(*window.local()?, [0, 7, 8, 0]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[inline]
    pub fn put(&self, items: &[T], rank: usize, index: usize) -> Result<()> {
        let (data, at) = (items.span(), index as isize);
        if let (Some(window), Ok(rank)) = (self.native, i32::try_from(rank))
            && !tramline_runtime::is_fork_child()
            // SAFETY: the slice is readable, and this copies it before it returns.
            && unsafe { window.try_put(data.start, data.len, rank, at) }
        {
            return Ok(());
        }
        self.put_slowly(items, rank, index)
    }

    #[inline(never)]
    fn put_slowly(&self, items: &[T], rank: usize, index: usize) -> Result<()> {
        let data = items.span();
        // SAFETY: the call names only memory that is borrowed until this returns.
        unsafe {
            self.complete(rank, |window, rank| Call::Put { window, rank, at: displacement(index), data })
        }
    }

    /// Starts to copy a range of `rank`'s items. Start many before waiting for one, and they travel together.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut window = tramline::Window::<usize>::new(&world, 2)?;
    /// window.local()?.fill(world.rank());
    /// let epoch = window.fence()?;
    /// let gets = [epoch.get(0, 0..1)?, epoch.get(1, 0..2)?];
    /// epoch.close()?;
    /// assert_eq!(gets.map(|get| get.wait().unwrap()).concat(), [0, 1, 1]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn get(&self, rank: usize, range: Range<usize>) -> Result<Get<T>> {
        let (shared, mut items) = (self.window.shared.clone(), Vec::new());
        let rank = shared.comm.member(rank)?;
        if range.start > range.end || items.try_reserve_exact(range.len()).is_err() {
            return Err(Error::invalid(format!("the range {range:?} is backwards, or larger than memory")));
        }
        items.resize(range.len(), Zeroable::zeroed());
        let call =
            Call::Get { window: shared.window, rank, at: displacement(range.start), data: items.span_mut() };
        // SAFETY: the result keeps the vector's memory, untouched, until the get is settled.
        unsafe { shared.comm.endpoint().call(call) }?;
        Ok(Get { shared: Some(shared), rank, items })
    }

    /// Waits until the operations so far are complete at `rank`, which this epoch must have locked.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// let mut window = tramline::Window::<u8>::new(&world, 1)?;
    /// let epoch = window.lock_all()?;
    /// epoch.put(&[3], 0, 0)?;
    /// epoch.flush(0)?;
    /// assert_eq!(epoch.get(0, 0..1)?.wait()?, [3]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn flush(&self, rank: usize) -> Result<()> {
        self.window.shared.synchronize(How::Flush, self.window.shared.comm.member(rank)?)
    }

    /// Completes every operation, and ends the epoch. Dropping does the same, but cannot report an error.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut window = tramline::Window::<u8>::new(&world, 1)?;
    /// window.fence()?.close()?;
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn close(mut self) -> Result<()> {
        self.end()
    }

    fn end(&mut self) -> Result<()> {
        let Some((how, rank)) = self.closing.take() else { return Ok(()) };
        self.window.shared.synchronize(how, rank)?;
        self.window.open = false;
        Ok(())
    }
}

/// Atomic operations. Each item is updated whole, whatever other ranks do to it atomically.
impl<T: Number> Epoch<'_, T> {
    fn update(&self, op: Op, items: &[T], old: Option<&mut [T]>, rank: usize, index: usize) -> Result<()> {
        let old = old.map_or(null_mut(), |old| old[..items.len()].as_mut_ptr().cast());
        let (at, data, op) = (displacement(index), items.span(), op as u8);
        // SAFETY: the call names only memory that is borrowed until this returns.
        unsafe {
            self.complete(rank, |window, rank| Call::Update {
                window,
                rank,
                at,
                data,
                old,
                op,
                element: <T as Coded>::ELEMENT,
            })
        }
    }

    fn fetch(&self, op: Op, item: T, rank: usize, index: usize) -> Result<T> {
        let mut old = [item];
        self.update(op, &[item], Some(&mut old), rank, index).map(|()| old[0])
    }

    /// Adds `items` to `rank`'s, from `index` on.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let mut window = tramline::Window::<f64>::new(&world, 2)?;
    /// window.fence()?.add(&[0.5, 2.0], 0, 0)?;
    /// assert!(world.rank() > 0 || *window.local()? == [1.5, 6.0]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn add(&self, items: &[T], rank: usize, index: usize) -> Result<()> {
        self.update(Op::Sum, items, None, rank, index)
    }

    /// Adds to one item, and gives its old value.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let mut window = tramline::Window::<usize>::new(&world, 1)?;
    /// let mut tickets = [window.lock_shared(0)?.fetch_add(1, 0, 0)?];
    /// world.all_reduce(&mut tickets, tramline::Sum)?;
    /// assert_eq!(tickets, [3]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn fetch_add(&self, item: T, rank: usize, index: usize) -> Result<T> {
        self.fetch(Op::Sum, item, rank, index)
    }

    /// Replaces one item, and gives its old value.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// let mut window = tramline::Window::<u8>::new(&world, 1)?;
    /// let epoch = window.lock_all()?;
    /// assert_eq!([epoch.swap(4, 0, 0)?, epoch.swap(5, 0, 0)?], [0, 4]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn swap(&self, item: T, rank: usize, index: usize) -> Result<T> {
        self.fetch(Op::Replace, item, rank, index)
    }

    /// Reads one item.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// let mut window = tramline::Window::<u8>::new(&world, 1)?;
    /// let epoch = window.lock_all()?;
    /// epoch.add(&[2], 0, 0)?;
    /// assert_eq!(epoch.load(0, 0)?, 2);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn load(&self, rank: usize, index: usize) -> Result<T> {
        self.fetch(Op::NoOp, Zeroable::zeroed(), rank, index)
    }

    /// Replaces one item by `new` if it is `expected`, and gives its old value.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let mut window = tramline::Window::<usize>::new(&world, 1)?;
    /// let mut winners = [u8::from(window.lock_shared(0)?.compare_and_swap(0, 1, 0, 0)? == 0)];
    /// world.all_reduce(&mut winners, tramline::Sum)?;
    /// assert_eq!(winners, [1]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn compare_and_swap(&self, expected: T, new: T, rank: usize, index: usize) -> Result<T>
    where
        T: Integer,
    {
        let mut found = expected;
        let (expected, new, old) =
            ((&raw const expected).cast(), (&raw const new).cast(), (&raw mut found).cast());
        let (at, element) = (displacement(index), <T as Coded>::ELEMENT);
        // SAFETY: the call names only memory that is borrowed until this returns.
        unsafe {
            self.complete(rank, |window, rank| Call::Swap { window, rank, at, expected, new, old, element })
        }
        .map(|()| found)
    }
}

impl<T: Pod> Drop for Epoch<'_, T> {
    fn drop(&mut self) {
        // A fence would wait for ranks that may be waiting for this one, and keep the panic from ending the job.
        if !(std::thread::panicking() && matches!(self.closing, Some((How::CloseFence, _)))) {
            let _ = self.end();
        }
    }
}

/// Items that are on their way from another rank. Dropping it waits for them.
///
/// ```
/// # tramline::launch(1, |world| {
/// let mut window = tramline::Window::<u8>::new(&world, 2)?;
/// let get: tramline::Get<u8> = window.lock(0)?.get(0, 0..2)?;
/// assert_eq!(get.wait()?, [0, 0]);
/// # Ok(()) }).unwrap();
/// ```
///
/// They cannot be read before they are there:
///
/// ```compile_fail,E0608
/// fn early(epoch: &tramline::Epoch<u8>) -> tramline::Result<u8> {
///     Ok(epoch.get(0, 0..1)?[0])
/// }
/// ```
#[must_use]
pub struct Get<T> {
    /// `None` once it is settled.
    shared: Option<Arc<Shared>>,
    rank: i32,
    items: Vec<T>,
}

impl<T> Get<T> {
    fn settle(&mut self) -> Result<Vec<T>> {
        // A settle that fails has waited too. The memory is leaked only if a panic cuts the wait short.
        let items = std::mem::ManuallyDrop::new(std::mem::take(&mut self.items));
        let settled = self.shared.take().map_or(Ok(()), |shared| shared.synchronize(How::Settle, self.rank));
        let items = std::mem::ManuallyDrop::into_inner(items);
        settled.map(|()| items)
    }

    /// Waits for the items, during the epoch or after it.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// let mut window = tramline::Window::<u8>::new(&world, 1)?;
    /// let epoch = window.fence()?;
    /// assert_eq!(epoch.get(0, 0..1)?.wait()?, [0]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn wait(mut self) -> Result<Vec<T>> {
        self.settle()
    }
}

impl<T> Drop for Get<T> {
    fn drop(&mut self) {
        let _ = self.settle();
    }
}

impl<T: Pod> fmt::Debug for Epoch<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Epoch").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for Get<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Get").finish_non_exhaustive()
    }
}
