//! Memory that other ranks read and write.

mod atomics;
mod borrowed;
mod epoch;

use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use bytemuck::Pod;
use tramline_runtime::{Channel, Status, coll, note_call};

use crate::comm::Core;
use crate::object::{Object, call};
use crate::{Comm, Error, Result};
pub use borrowed::Borrowed;
use epoch::Access;
pub use epoch::{Epoch, Get};

/// The runtime's window. It is freed when this and every other rank have dropped theirs.
struct Exposed(Option<tramline_runtime::Window>);

impl Deref for Exposed {
    type Target = tramline_runtime::Window;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        self.0.as_ref().expect("only the drop takes the window")
    }
}

impl Drop for Exposed {
    fn drop(&mut self) {
        // If anything fails, other ranks may still use the memory, so that is leaked.
        let Some(window) = self.0.take().map(ManuallyDrop::new) else { return };
        let runtime = window.comm().runtime().clone();
        let outlive = async move {
            // A channel of its own, so that it cannot be taken for another member's fence.
            coll::barrier(Channel::tagged(window.comm(), 0)).await?;
            drop(ManuallyDrop::into_inner(window));
            Ok(Status::EMPTY)
        };
        let _ = runtime.spawn(outlive, false, 0).map(|task| runtime.detach(task));
    }
}

/// What a window shares with its unfinished gets.
#[repr(C)]
struct Shared {
    window: Object<Exposed>,
    /// The address of this rank's items.
    memory: usize,
}

impl Shared {
    fn new(window: tramline_runtime::Window) -> Shared {
        Shared { memory: window.base().expose_provenance(), window: Object::new(Exposed(Some(window))) }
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
pub struct Window<T, M = ()> {
    comm: Comm,
    shared: Arc<Shared>,
    len: usize,
    /// Whether an epoch has begun and not ended well. It stays set if the guard is forgotten.
    open: bool,
    /// `M` is [`Borrowed`] if the window does not own its items.
    items: PhantomData<(T, M)>,
}

impl<T: Pod> Window<T> {
    /// The bytes of an item.
    const UNIT: usize = {
        assert!(
            size_of::<T>() > 0 && align_of::<T>() <= 4096,
            "items need a size, and at most a page's alignment"
        );
        size_of::<T>()
    };

    /// A window with `len` zeroed items on this rank; other ranks may have other numbers. Collective.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut window = tramline::Window::<f64>::new(&world, 10 * world.rank())?;
    /// assert_eq!(*window.local()?, vec![0.0; 10 * world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn new(comm: &Comm, len: usize) -> Result<Window<T>> {
        let (_turn, unit) = (comm.turn()?, Self::UNIT);
        let shared =
            call!(comm.core(), "allocate", |comm: &Core, len: usize, unit: usize| -> Result<Shared> {
                note_call(&"Window::new");
                let window = tramline_runtime::Window::allocate(comm, len.saturating_mul(unit), unit);
                comm.runtime().block_on(window).map(Shared::new)
            })?;
        Ok(Window::of(comm, shared, len))
    }
}

impl<T: Pod, M> Window<T, M> {
    fn of(comm: &Comm, shared: Shared, len: usize) -> Self {
        Window { comm: comm.clone(), shared: Arc::new(shared), len, open: false, items: PhantomData }
    }

    fn begin(&mut self, access: Access) -> Result<Epoch<'_, T>> {
        if std::mem::replace(&mut self.open, true) {
            return Err(Error::invalid(
                "an earlier epoch of this window was forgotten or failed; make a new window",
            ));
        }
        Epoch::begin(self, access)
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
        self.begin(Access::Fence)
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
        self.begin(Access::Exclusive(self.comm.member(rank)?))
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
        self.begin(Access::Shared(self.comm.member(rank)?))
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
        self.begin(Access::All)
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
        let (memory, len, rank) = (self.shared.memory as *mut T, self.len, self.comm.rank());
        Ok(Local { _epoch: self.lock(rank)?, items: std::ptr::slice_from_raw_parts_mut(memory, len) })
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

impl<T, M> fmt::Debug for Window<T, M> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Window").field("len", &self.len).finish_non_exhaustive()
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for Local<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(formatter)
    }
}
