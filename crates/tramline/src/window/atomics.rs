//! Atomic operations on other ranks' items.

use bytemuck::Zeroable;
use tramline_datatype::{Datatype, Op};

use super::Exposed;
use super::epoch::Target;
use crate::collectives::reduce::{Coded, decode};
use crate::object::{Maybe, call};
use crate::span::Run;
use crate::{Epoch, Integer, Number, Result};

/// Atomic operations. Each item is updated whole, whatever other ranks do to it atomically.
impl<T: Number> Epoch<'_, T> {
    fn update(&self, op: Op, items: &[T], old: Option<&mut [T]>, rank: usize, index: usize) -> Result<()> {
        let old = Maybe::new(old.map(|old| Run::of_mut(&mut old[..items.len()])));
        let (data, target) = (Run::of(items), self.target(rank, index)?);
        let (op, element) = (op as u8, <T as Coded>::ELEMENT);
        call!(&self.shared.window, "update", |window: &Exposed,
                                              data: Run,
                                              old: Maybe<Run>,
                                              target: Target,
                                              op: u8,
                                              element: u8|
         -> Result<()> {
            let (op, element) = decode(op, element)?;
            let (old, at) = (old.get(), target.displacement());
            // SAFETY: both buffers are borrowed until the update is over or settled, and the epoch is open.
            unsafe {
                if let Some(fast) = window.fast_path(target.rank).filter(|_| data.len == element.size())
                    && fast.update((op, element), data.start, old.map(|old| old.start), data.len, at)
                {
                    return Ok(());
                }
                let layout = Datatype::basic(element);
                window.accumulate(
                    &data.buf(),
                    old.map(Run::buf).as_ref(),
                    target.place(data.len, &layout),
                    op,
                )?;
            }
            window.settle(target.rank)
        })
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
        let mut items = [new, expected, Zeroable::zeroed()];
        let (data, target, element) =
            (Run::of_mut(&mut items), self.target(rank, index)?, <T as Coded>::ELEMENT);
        call!(&self.shared.window, "compare_and_swap", |window: &Exposed,
                                                        data: Run,
                                                        target: Target,
                                                        element: u8|
         -> Result<()> {
            let (element, at) = (decode(Op::Replace as u8, element)?.1, target.displacement());
            let len = element.size();
            let [new, expected, old] = [0, 1, 2].map(|item| data.start.wrapping_add(item * len));
            // SAFETY: the three items are borrowed until the swap is over or settled, and the epoch is open.
            unsafe {
                if window.fast_path(target.rank).is_some_and(|fast| fast.swap([new, expected], old, len, at))
                {
                    return Ok(());
                }
                window.compare_and_swap(new, expected, old, target.place(len, &Datatype::basic(element)))?;
            }
            window.settle(target.rank)
        })?;
        Ok(items[2])
    }
}
