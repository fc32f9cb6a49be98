//! The shared file pointer: a counter in a window on rank 0. Unlike a hidden file, it needs no
//! locks from the file system and leaves nothing behind.

use std::sync::Mutex;

use tramline_datatype::{Buf, Datatype, Element, Op};
use tramline_runtime::{Class, Comm, Error, Place, Result, Window};

use crate::agreement::Agreement;
use crate::mutex::lock;

/// The window that holds the shared pointer, or `None` once the file is closed.
pub(crate) struct SharedPointer(Mutex<Option<Window>>);

impl SharedPointer {
    /// Collective.
    pub fn new(comm: &Comm, position: i64) -> Result<SharedPointer> {
        let size = if comm.rank() == 0 { size_of::<i64>() } else { 0 };
        let window = comm.runtime().block_on(Window::allocate(comm, size, 1))?;
        window.lock_all(true)?;
        let pointer = SharedPointer(Mutex::new(Some(window)));
        if position != 0 {
            Agreement(comm).on_root(|| pointer.set(position))?;
        }
        Ok(pointer)
    }

    /// Gives the position before.
    pub fn add(&self, etypes: i64) -> Result<i64> {
        self.update(Op::Sum, etypes)
    }

    pub fn set(&self, position: i64) -> Result<()> {
        self.update(Op::Replace, position).map(drop)
    }

    fn update(&self, op: Op, mut operand: i64) -> Result<i64> {
        let window = lock(&self.0);
        let window = window.as_ref().ok_or_else(|| Error::new(Class::File, "the file is closed"))?;
        let (mut old, layout) = (0, &Datatype::basic(Element::I64));
        let over = |value: *mut i64| Buf::bytes(value.cast(), size_of::<i64>());
        let place = Place { rank: 0, displacement: 0, count: 1, layout };
        // SAFETY: both values outlive the flush, which ends the operation.
        unsafe { window.accumulate(&over(&raw mut operand), Some(&over(&raw mut old)), place, op) }?;
        window.flush(0, false)?;
        Ok(old)
    }

    /// Collective.
    pub fn free(&self) -> Result<()> {
        let Some(window) = lock(&self.0).take() else { return Ok(()) };
        window.unlock_all()?;
        window.comm().runtime().block_on(window.free())
    }
}
