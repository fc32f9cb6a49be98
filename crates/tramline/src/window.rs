//! Memory that other ranks read and write.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use bytemuck::Pod;
use tramline_bridge::{Call, Sync as How};

use crate::{Comm, Epoch, Error, Result};

/// The runtime's window. It is freed when this and every other rank have let go of it.
pub(crate) struct Shared {
    pub comm: Comm,
    pub window: tramline_bridge::Window,
    memory: *mut u8,
}

// SAFETY: the runtime's windows may be used from any thread, and `Local` guards the memory.
unsafe impl Send for Shared {}
// SAFETY: the runtime's windows take calls from several threads at once, and only `Local` lends the memory.
unsafe impl Sync for Shared {}

impl Shared {
    pub fn synchronize(&self, how: How, rank: i32) -> Result<()> {
        // SAFETY: the window lives as long as `self`.
        unsafe { self.comm.endpoint().call(Call::Synchronize { window: self.window, how, rank }) }.map(drop)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // SAFETY: nothing uses the window after this.
        let _ = unsafe { self.comm.endpoint().call(Call::Free { window: self.window }) };
    }
}

/// Items on each rank that the other ranks can read, write and update without that rank taking part.
///
/// Other ranks' items are reached through an [`Epoch`], and only by copy. A rank's own are lent as a slice by
/// [`Window::local`], which locks every other rank out, so no reference ever sees a remote write.
///
/// Dropping a window does not wait; its memory is freed once every rank has dropped it.
///
/// ```
/// # tramline::launch(3, |world| {
/// let mut window = tramline::Window::<usize>::new(&world, 3)?;
/// let epoch = window.fence()?;
/// (0..3).try_for_each(|rank| epoch.put(&[world.rank()], rank, world.rank()))?;
/// epoch.close()?;
/// assert_eq!(*window.local()?, [0, 1, 2]);
/// # Ok(()) }).unwrap();
/// ```
///
/// There is no put outside an epoch:
///
/// ```compile_fail,E0599
/// fn put(window: &mut tramline::Window<u8>) {
///     window.put(&[1], 0, 0);
/// }
/// ```
///
/// ```compile_fail,E0382
/// fn late(window: &mut tramline::Window<u8>) -> tramline::Result<()> {
///     let epoch = window.fence()?;
///     epoch.close()?;
///     epoch.put(&[1], 0, 0)
/// }
/// ```
///
/// And there is no slice during one:
///
/// ```compile_fail,E0499
/// fn race(window: &mut tramline::Window<u8>) -> tramline::Result<()> {
///     let epoch = window.fence()?;
///     let _first = window.local()?[0];
///     epoch.close()
/// }
/// ```
pub struct Window<T> {
    pub(crate) shared: Arc<Shared>,
    len: usize,
    /// Whether an epoch has begun and not ended well. It stays set if the guard is forgotten.
    pub(crate) open: bool,
    items: PhantomData<T>,
}

impl<T: Pod> Window<T> {
    /// A window with `len` zeroed items on this rank; other ranks may have other numbers. Collective.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut window = tramline::Window::<f64>::new(&world, 10 * world.rank())?;
    /// assert_eq!(*window.local()?, vec![0.0; 10 * world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn new(comm: &Comm, len: usize) -> Result<Window<T>> {
        const {
            assert!(
                size_of::<T>() > 0 && align_of::<T>() <= 4096,
                "items need a size, and at most a page's alignment"
            )
        };
        let (_turn, bytes) = (comm.turn()?, len.saturating_mul(size_of::<T>()));
        // SAFETY: the call has no memory.
        let reply = unsafe { comm.endpoint().call(Call::Allocate { bytes, unit: size_of::<T>() }) }?;
        let shared = Arc::new(Shared { comm: comm.clone(), window: reply.handle, memory: reply.memory });
        Ok(Window { shared, len, open: false, items: PhantomData })
    }

    fn begin(&mut self, opening: How, closing: How, rank: usize) -> Result<Epoch<'_, T>> {
        let rank = self.shared.comm.member(rank)?;
        if std::mem::replace(&mut self.open, true) {
            return Err(Error::invalid(
                "an earlier epoch of this window was forgotten or failed; make a new window",
            ));
        }
        self.shared.synchronize(opening, rank)?;
        Ok(Epoch::new(self, closing, rank))
    }

    /// Begins an epoch in which every rank may access every rank. Beginning and closing it are collective.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut window = tramline::Window::<u8>::new(&world, 1)?;
    /// window.fence()?.put(&[5], 1 - world.rank(), 0)?;
    /// assert_eq!(*window.local()?, [5]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn fence(&mut self) -> Result<Epoch<'_, T>> {
        self.begin(How::OpenFence, How::CloseFence, 0)
    }

    /// Begins an epoch in which only this rank holds a lock on `rank`, which takes no part.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let mut window = tramline::Window::<u32>::new(&world, 1)?;
    /// let epoch = window.lock(0)?;
    /// let count = epoch.get(0, 0..1)?.wait()?[0];
    /// epoch.put(&[count + 1], 0, 0)?;
    /// epoch.close()?;
    /// world.barrier()?;
    /// assert_eq!(window.local()?[0], if world.rank() == 0 { 3 } else { 0 });
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn lock(&mut self, rank: usize) -> Result<Epoch<'_, T>> {
        self.begin(How::Lock, How::Unlock, rank)
    }

    /// As [`Window::lock`], but other shared locks may be held at the same time.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut window = tramline::Window::<u32>::new(&world, 1)?;
    /// assert!(window.lock_shared(0)?.fetch_add(1, 0, 0)? < 2);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn lock_shared(&mut self, rank: usize) -> Result<Epoch<'_, T>> {
        self.begin(How::LockShared, How::Unlock, rank)
    }

    /// Begins an epoch with a shared lock on every rank.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut window = tramline::Window::<u32>::new(&world, 1)?;
    /// let epoch = window.lock_all()?;
    /// (0..2).try_for_each(|rank| epoch.add(&[1], rank, 0))?;
    /// epoch.close()?;
    /// world.barrier()?;
    /// assert_eq!(*window.local()?, [2]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn lock_all(&mut self) -> Result<Epoch<'_, T>> {
        self.begin(How::LockAll, How::UnlockAll, 0)
    }

    /// Lends this rank's items, once no other rank holds a lock on them. They stay locked meanwhile.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// let mut window = tramline::Window::<u8>::new(&world, 3)?;
    /// window.local()?.copy_from_slice(&[1, 2, 3]);
    /// assert_eq!(window.lock(0)?.get(0, 1..3)?.wait()?, [2, 3]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn local(&mut self) -> Result<Local<'_, T>> {
        let (memory, len, rank) = (self.shared.memory, self.len, self.shared.comm.rank());
        Ok(Local { _epoch: self.lock(rank)?, items: std::ptr::slice_from_raw_parts_mut(memory.cast(), len) })
    }
}

/// This rank's items of a [`Window`], as a slice.
///
/// ```
/// # tramline::launch(1, |world| {
/// let mut window = tramline::Window::<u8>::new(&world, 2)?;
/// let mut items: tramline::Local<u8> = window.local()?;
/// items.fill(4);
/// assert_eq!(items.iter().sum::<u8>(), 8);
/// # Ok(()) }).unwrap();
/// ```
pub struct Local<'w, T: Pod> {
    _epoch: Epoch<'w, T>,
    items: *mut [T],
}

// SAFETY: it is a lock guard that any thread may release, and otherwise a `&mut [T]`.
unsafe impl<T: Pod + Send> Send for Local<'_, T> {}
// SAFETY: a shared `Local` only lends `&[T]`.
unsafe impl<T: Pod + Sync> Sync for Local<'_, T> {}

impl<T: Pod> Deref for Local<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the exclusive lock keeps other ranks' lock epochs out, and a fence epoch cannot begin
        // without this rank. Any bytes are valid items.
        unsafe { &*self.items }
    }
}

impl<T: Pod> DerefMut for Local<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the exclusive lock keeps other ranks out, and `self` is borrowed mutably for as long.
        unsafe { &mut *self.items }
    }
}

impl<T> fmt::Debug for Window<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Window").field("len", &self.len).finish_non_exhaustive()
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for Local<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(formatter)
    }
}
