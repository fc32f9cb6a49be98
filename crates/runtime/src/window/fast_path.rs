//! The shortest way for a one-sided call to reach one target.

use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::atomic::fence;

use tramline_datatype::{Element, Op};
use tramline_engine::rma::{Origin, Update};
use tramline_engine::{FAST_PATHS, Lock};
use tramline_transport::copy::copy;

use super::control::Control;
use super::{Target, Window};
use crate::Engine;

/// A copy of all that the usual calls need to know of one target. It holds until the epoch ends.
///
/// Each method does the whole call and returns true, or does nothing and leaves it to the [`Window`].
#[derive(Clone, Copy)]
pub struct RmaFastPath {
    size: u64,
    unit: u64,
    /// The target's memory, if it is mapped here.
    direct: *mut u8,
    /// Otherwise the engine's batch for the target, and the lock that guards it.
    origin: *mut Origin,
    lock: *const Lock<Engine>,
    /// Set if the window is wholly in shared memory.
    control: *const Control,
    /// This rank in the window.
    own: u32,
    /// Whether a flush is allowed, and has nothing to wait for.
    flushes_at_once: bool,
}

impl RmaFastPath {
    /// Does nothing.
    pub const NOWHERE: RmaFastPath = RmaFastPath {
        size: 0,
        unit: 0,
        direct: null_mut(),
        origin: null_mut(),
        lock: null(),
        control: null(),
        own: 0,
        flushes_at_once: false,
    };

    /// The offset of `len` bytes at a displacement, if they lie in the target's memory.
    #[inline(always)]
    fn offset(&self, displacement: isize, len: usize) -> Option<u64> {
        let offset = (displacement as i64).checked_mul(self.unit as i64)? as u64;
        (offset.checked_add(len as u64)? <= self.size).then_some(offset)
    }

    /// The address of `len` bytes at a displacement, if they lie in the target's memory and that is mapped.
    #[inline(always)]
    fn mapped(&self, displacement: isize, len: usize) -> Option<*mut u8> {
        let offset = self.offset(displacement, len).filter(|_| !self.direct.is_null())?;
        Some(self.direct.wrapping_add(offset as usize))
    }

    /// Copies `len` bytes to a displacement or into a batch.
    ///
    /// # Safety
    /// `from` must be readable for `len` bytes, and the fast path's epoch must be open.
    #[inline(always)]
    pub unsafe fn put(&self, from: *const u8, len: usize, displacement: isize) -> bool {
        // SAFETY: the caller's promise, and the range lies in the target's memory. The engine keeps an origin
        // in place while its window lives, and this holds the engine's lock.
        unsafe {
            let Some(offset) = self.offset(displacement, len) else { return false };
            if !self.direct.is_null() {
                copy(from, self.direct.add(offset as usize), len);
                return true;
            }
            if self.origin.is_null() {
                return false;
            }
            let Some(mut engine) = (*self.lock).lock_if_owner() else { return false };
            engine.try_put(self.origin, offset, from, len)
        }
    }

    /// Copies `len` bytes from a displacement.
    ///
    /// # Safety
    /// `to` must be writable for `len` bytes, and the fast path's epoch must be open.
    #[inline(always)]
    pub unsafe fn get(&self, to: *mut u8, len: usize, displacement: isize) -> bool {
        let Some(from) = self.mapped(displacement, len) else { return false };
        // SAFETY: the caller's promise, and the range lies in the target's memory.
        unsafe { copy(from, to, len) };
        true
    }

    /// As [`Window::flush`].
    #[inline(always)]
    pub fn flush(&self, locally: bool) -> bool {
        if self.flushes_at_once {
            // Even a local flush completes a get, whose loads must come before all later accesses. x86 needs no help.
            if locally { fence(Acquire) } else { fence(SeqCst) }
        }
        self.flushes_at_once
    }

    /// Replaces the `T` at a displacement by what `change` makes of it, atomically.
    ///
    /// # Safety
    /// `old` must be writable for a `T`, and the fast path's epoch must be open.
    #[inline(always)]
    unsafe fn change<T: Copy>(
        &self,
        displacement: isize,
        old: Option<*mut u8>,
        change: impl FnOnce(T) -> Option<T>,
    ) -> bool {
        let Some(offset) = self.offset(displacement, size_of::<T>()) else { return false };
        // SAFETY: the caller's promise. The window keeps the control mapped, and the word lies in its memory.
        unsafe {
            let Some(guard) = self.control.as_ref().and_then(|control| control.try_lock_atomics(self.own))
            else {
                return false;
            };
            let word = self.direct.add(offset as usize).cast::<T>();
            let before = word.read_unaligned();
            change(before).into_iter().for_each(|after| word.write_unaligned(after));
            drop(guard);
            old.into_iter().for_each(|old| old.cast::<T>().write_unaligned(before));
        }
        true
    }

    /// As [`Window::accumulate`], for a run of `len` bytes that are whole elements.
    ///
    /// # Safety
    /// `old` must be writable for the run, and `operand` readable unless the operation is `NoOp`. The fast
    /// path's epoch must be open.
    #[inline(always)]
    pub unsafe fn update(
        &self,
        (op, element): (Op, Element),
        operand: *const u8,
        old: Option<*mut u8>,
        len: usize,
        displacement: isize,
    ) -> bool {
        macro_rules! on {
            ($ty:ty, $add:expr) => {{
                // SAFETY: this is called only for an operation that has an operand, which is readable for one element.
                let operand = || unsafe { operand.cast::<$ty>().read_unaligned() };
                let change = |value| match op {
                    Op::Sum => Some($add(value, operand())),
                    Op::Replace => Some(operand()),
                    _ => None,
                };
                // SAFETY: `old` is writable for one element of this type, and the epoch is open.
                unsafe { self.change::<$ty>(displacement, old, change) }
            }};
        }
        match (element, len) {
            _ if !matches!(op, Op::Sum | Op::Replace | Op::NoOp) => false,
            (Element::I64 | Element::U64 | Element::Long | Element::ULong, 8) => on!(u64, u64::wrapping_add),
            (Element::I32 | Element::U32, 4) => on!(u32, u32::wrapping_add),
            (Element::F64, 8) => on!(f64, std::ops::Add::add),
            // SAFETY: `operand` holds the run, and the epoch is open.
            _ => old.is_none() && unsafe { self.combine(op, element, operand, len, displacement) },
        }
    }

    /// # Safety
    /// As for [`RmaFastPath::update`].
    #[inline(never)]
    unsafe fn combine(
        &self,
        op: Op,
        element: Element,
        operand: *const u8,
        len: usize,
        displacement: isize,
    ) -> bool {
        let update = Update::new(op, element).filter(|update| !update.is_single());
        // SAFETY: the window keeps the control mapped.
        let (Some(update), Some(target), Some(control)) =
            (update, self.mapped(displacement, len), unsafe { self.control.as_ref() })
        else {
            return false;
        };
        // SAFETY: the run lies in the target's memory, and `operand` holds as many bytes.
        control
            .try_lock_atomics(self.own)
            .map(|_guard| unsafe { update.apply(target, operand, None, len) })
            .is_some()
    }

    /// As [`Window::compare_and_swap`], for an element of `len` bytes.
    ///
    /// # Safety
    /// As there, and the fast path's epoch must be open.
    #[inline(always)]
    pub unsafe fn swap(
        &self,
        [new, expected]: [*const u8; 2],
        old: *mut u8,
        len: usize,
        displacement: isize,
    ) -> bool {
        macro_rules! on {
            ($ty:ty) => {
                // SAFETY: all three hold an element of this type's length, and the epoch is open.
                unsafe {
                    let [new, expected] = [new, expected].map(|at| at.cast::<$ty>().read_unaligned());
                    self.change(displacement, Some(old), |value: $ty| (value == expected).then_some(new))
                }
            };
        }
        match len {
            8 => on!(u64),
            4 => on!(u32),
            _ => false,
        }
    }
}

impl Window {
    /// The fast path to a member, if an epoch is open to it.
    #[inline(always)]
    pub fn fast_path(&self, rank: i32) -> Option<RmaFastPath> {
        let target = self.targets.get(rank as usize).filter(|target| FAST_PATHS && self.is_open(target))?;
        let (origin, lock) = (target.origin.load(Acquire), &raw const self.comm.runtime().0.engine);
        let &Target { size, unit, direct, control, .. } = target;
        let (own, flushes_at_once) = (self.comm.rank() as u32, self.exposed.is_none() && target.is_locked());
        Some(RmaFastPath { size, unit, direct, origin, lock, control, own, flushes_at_once })
    }

    /// [`RmaFastPath::put`] for a member.
    ///
    /// # Safety
    /// `from` must be readable for `len` bytes.
    #[inline(always)]
    pub unsafe fn try_put(&self, from: *const u8, len: usize, rank: i32, displacement: isize) -> bool {
        // SAFETY: the caller's promise, and the fast path is fresh.
        matches!(self.fast_path(rank), Some(fast_path) if unsafe { fast_path.put(from, len, displacement) })
    }

    /// As [`Window::try_put`], for a get.
    ///
    /// # Safety
    /// `to` must be writable for `len` bytes.
    #[inline(always)]
    pub unsafe fn try_get(&self, to: *mut u8, len: usize, rank: i32, displacement: isize) -> bool {
        // SAFETY: the caller's promise, and the fast path is fresh.
        matches!(self.fast_path(rank), Some(fast_path) if unsafe { fast_path.get(to, len, displacement) })
    }
}
