//! Windows on the application's own memory.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bytemuck::Pod;
use tramline_runtime::{Channel, coll, note_call};

use super::{Exposed, Shared};
use crate::comm::Core;
use crate::launch::panic_text;
use crate::object::call;
use crate::span::Run;
use crate::{Comm, Result, Window};

/// Marks a [`Window`] whose items are borrowed for one call of [`Window::over`].
///
/// Such a window cannot take the place of another, and so outlive its items:
///
/// ```compile_fail,E0308
/// fn escape(world: &tramline::Comm, kept: &mut tramline::Window<u8>) -> tramline::Result<()> {
///     tramline::Window::over(world, &mut [0u8], |window| Ok(std::mem::swap(window, kept)))
/// }
/// ```
///
/// ```compile_fail,E0521
/// fn escape(world: &tramline::Comm) -> tramline::Result<()> {
///     tramline::Window::over(world, &mut [0u8], |outer| {
///         tramline::Window::over(world, &mut [0u8], |inner| Ok(std::mem::swap(inner, outer)))
///     })
/// }
/// ```
#[derive(Debug)]
pub struct Borrowed<'m>(PhantomData<&'m mut &'m ()>);

impl<T: Pod> Window<T> {
    /// Runs `body` with a window on `items`. Collective: it returns when `body` has returned on every rank, so that
    /// nobody uses the items any more.
    ///
    /// If that cannot be made sure, this rank ends as a failure. That is when `body` panics, when it leaves an epoch
    /// that was forgotten or failed, and when another rank is lost.
    ///
    /// Within a host, a window from [`Window::new`] is faster.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut counts = vec![10, 20];
    /// tramline::Window::over(&world, &mut counts, |window| {
    ///     let epoch = window.fence()?;
    ///     epoch.add(&[1], 1 - world.rank(), 0)?;
    ///     epoch.close()
    /// })?;
    /// assert_eq!(counts, [11, 20]);
    /// # Ok(()) }).unwrap();
    /// ```
    ///
    /// Meanwhile only the window reaches the items:
    ///
    /// ```compile_fail,E0502
    /// fn race(world: &tramline::Comm, mut items: Vec<u8>) -> tramline::Result<usize> {
    ///     tramline::Window::over(world, &mut items, |_| Ok(items.len()))
    /// }
    /// ```
    pub fn over<R>(
        comm: &Comm,
        items: &mut [T],
        body: impl for<'m> FnOnce(&mut Window<T, Borrowed<'m>>) -> Result<R>,
    ) -> Result<R> {
        let (len, unit, memory, turn) = (items.len(), Self::UNIT, Run::of_mut(items), comm.turn()?);
        let shared = call!(comm.core(), "over", |comm: &Core, memory: Run, unit: usize| -> Result<Shared> {
            note_call(&"Window::over");
            // SAFETY: the items are borrowed until no rank can access the window any more, or this process ends.
            let window = unsafe { tramline_runtime::Window::create(comm, memory.start, memory.len, unit) };
            comm.runtime().block_on(window).map(Shared::new)
        })?;
        drop(turn);
        let mut window = Window::of(comm, shared, len);
        let outcome = catch_unwind(AssertUnwindSafe(|| body(&mut window)));
        let cause = match (outcome, window.open) {
            (Ok(result), false) => match wait_for_members(&window.shared) {
                Ok(()) => return result,
                Err(error) => error.to_string(),
            },
            (Ok(Ok(_)), true) => "an epoch was forgotten or failed".into(),
            (Ok(Err(error)), true) => error.to_string(),
            (Err(panic), _) => panic_text(&*panic),
        };
        comm.end(1, &format!("{cause}, while other ranks could still write to borrowed memory"), true)
    }
}

/// Returns when every member has called this.
fn wait_for_members(shared: &Shared) -> Result<()> {
    call!(&shared.window, "end of over", |window: &Exposed| -> Result<()> {
        note_call(&"the end of Window::over");
        // A channel of its own, so that it cannot be taken for another member's fence.
        window.comm().runtime().block_on(coll::barrier(Channel::tagged(window.comm(), 1)))
    })
}
