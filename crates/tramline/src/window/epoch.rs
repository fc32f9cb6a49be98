//! Access to other ranks' parts of a window.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use tramline_datatype::{Datatype, Element};
use tramline_runtime::{LockKind, Place, note_call};

use super::{Exposed, Shared};
use crate::object::call;
use crate::request::Ticket;
use crate::span::Run;
use crate::{Collective, Comm, Error, Finish, Result, Window};

/// What gives an epoch its access: a fence, a lock on one rank, or a shared lock on all.
#[derive(Clone, Copy)]
#[repr(C, u8)]
pub(super) enum Access {
    Fence,
    Exclusive(i32),
    Shared(i32),
    All,
}

/// A rank, and an index into its items.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Target {
    pub rank: i32,
    index: usize,
}

impl Target {
    /// The index as the runtime takes it. One that is too large to be in any window stays so.
    #[inline]
    pub fn displacement(self) -> isize {
        self.index.min(isize::MAX as usize) as isize
    }

    /// The `len` bytes from here, as items of `layout`.
    pub fn place(self, len: usize, layout: &Datatype) -> Place<'_> {
        Place { rank: self.rank, displacement: self.displacement(), count: len / layout.size(), layout }
    }
}

impl Exposed {
    /// Waits until the buffers of the operations to `rank` so far are no longer in use, even if it fails.
    pub(super) fn settle(&self, rank: i32) -> tramline_runtime::Result<()> {
        note_call(&"a window's operation");
        self.comm().runtime().wait(self.request(rank, 0)?).map(drop)
    }
}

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
    pub(crate) comm: &'w Comm,
    pub(super) shared: &'w Arc<Shared>,
    /// The window's note that an epoch has not ended well.
    open: &'w mut bool,
    /// The window, if it belongs to this crate's own runtime.
    native: Option<&'w tramline_runtime::Window>,
    /// `None` once it has ended.
    access: Option<Access>,
    /// The cell keeps it from being `Sync`.
    items: PhantomData<Cell<T>>,
}

impl<'w, T: Pod> Epoch<'w, T> {
    pub(super) fn begin<M>(window: &'w mut Window<T, M>, access: Access) -> Result<Self> {
        let Window { comm, shared, open, .. } = window;
        call!(&shared.window, "begin an epoch", |window: &Exposed, access: Access| -> Result<()> {
            note_call(&"a window's epoch");
            match access {
                Access::Fence => window.fence_now(true),
                Access::Exclusive(rank) => window.lock(LockKind::Exclusive, rank, false),
                Access::Shared(rank) => window.lock(LockKind::Shared, rank, false),
                Access::All => window.lock_all(false),
            }
        })?;
        let native = shared.window.here().map(|window| &**window);
        Ok(Epoch { comm, shared, open, native, access: Some(access), items: PhantomData })
    }

    pub(super) fn target(&self, rank: usize, index: usize) -> Result<Target> {
        Ok(Target { rank: self.comm.member(rank)?, index })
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
        let (data, at) = (Run::of(items), index as isize);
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
        let (data, target) = (Run::of(items), self.target(rank, index)?);
        call!(&self.shared.window, "put", |window: &Exposed, data: Run, target: Target| -> Result<()> {
            // SAFETY: the items are borrowed until the put is settled.
            unsafe { window.put(&data.buf(), target.place(data.len, &Datatype::basic(Element::Byte))) }?;
            window.settle(target.rank)
        })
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
        let (target, mut items) = (self.target(rank, range.start)?, Vec::new());
        if range.start > range.end || items.try_reserve_exact(range.len()).is_err() {
            return Err(Error::invalid(format!("the range {range:?} is backwards, or larger than memory")));
        }
        items.resize(range.len(), Zeroable::zeroed());
        let data = Run::of_mut(&mut items);
        call!(&self.shared.window, "get", |window: &Exposed, data: Run, target: Target| -> Result<()> {
            // SAFETY: the `Get` keeps the vector's memory, untouched, until it is settled.
            unsafe { window.get(&data.buf(), target.place(data.len, &Datatype::basic(Element::Byte))) }
        })?;
        Ok(Get { shared: Some(self.shared.clone()), rank: target.rank, items })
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
        let rank = self.comm.member(rank)?;
        call!(&self.shared.window, "flush", |window: &Exposed, rank: i32| -> Result<()> {
            note_call(&"flush");
            window.flush(rank, false)
        })
    }

    /// Starts [`Epoch::flush`], as a future.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut window = tramline::Window::<u8>::new(&world, 2)?;
    /// let epoch = window.lock_all()?;
    /// epoch.put(&[3], 0, world.rank())?;
    /// tokio::runtime::Builder::new_current_thread().build()?.block_on(epoch.start_flush(0)?)?;
    /// world.barrier()?;
    /// assert_eq!(epoch.get(0, 0..2)?.wait()?, [3, 3]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn start_flush(&self, rank: usize) -> Result<Finish> {
        Ok(Finish(Collective::new(self.comm, self.post_flush(rank)?, Default::default())))
    }

    pub(crate) fn post_flush(&self, rank: usize) -> Result<Ticket> {
        let rank = self.comm.member(rank)?;
        call!(&self.shared.window, "start_flush", |window: &Exposed, rank: i32| -> Result<Ticket> {
            window.start_flush(rank, 0).map(Ticket::of)
        })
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
        let Some(access) = self.access.take() else { return Ok(()) };
        call!(&self.shared.window, "end an epoch", |window: &Exposed, access: Access| -> Result<()> {
            note_call(&"the end of a window's epoch");
            match access {
                Access::Fence => window.fence_now(false),
                Access::Exclusive(rank) | Access::Shared(rank) => window.unlock(rank),
                Access::All => window.unlock_all(),
            }
        })?;
        *self.open = false;
        Ok(())
    }
}

impl<T: Pod> Drop for Epoch<'_, T> {
    fn drop(&mut self) {
        // A fence would wait for ranks that may be waiting for this one, and keep the panic from ending the job.
        if !(std::thread::panicking() && matches!(self.access, Some(Access::Fence))) {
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
        let rank = self.rank;
        let settled = self.shared.take().map_or(Ok(()), |shared| {
            call!(&shared.window, "settle", |window: &Exposed, rank: i32| -> Result<()> {
                window.settle(rank)
            })
        });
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
