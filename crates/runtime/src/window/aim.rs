//! The shortest way for a put to reach one target.

use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::Acquire;

use tramline_engine::rma::Origin;
use tramline_engine::{Engine, Lock};
use tramline_shm::copy;

use super::Window;

/// All that a put needs to know of a target. It holds until the epoch ends.
#[derive(Clone, Copy)]
pub struct Aim {
    size: u64,
    unit: u64,
    /// The target's memory, if it is mapped here.
    direct: *mut u8,
    /// Otherwise the engine's batch for the target, and the lock that guards it.
    origin: *mut Origin,
    lock: *const Lock<Engine>,
}

impl Aim {
    /// Takes no put.
    pub const NOWHERE: Aim = Aim { size: 0, unit: 0, direct: null_mut(), origin: null_mut(), lock: null() };

    /// The offset of `len` bytes at a displacement, if they lie in the target's memory.
    #[inline(always)]
    pub(super) fn offset(&self, displacement: isize, len: usize) -> Option<u64> {
        let offset = (displacement as u64).checked_mul(self.unit)?;
        (offset.checked_add(len as u64)? <= self.size).then_some(offset)
    }

    /// Copies `len` bytes to a displacement or into a batch, if that is quick and right. If not, it does
    /// nothing and returns false, and [`Window::put`] does the rest.
    ///
    /// # Safety
    /// `from` must be readable for `len` bytes, and the aim's epoch must be open.
    #[inline(always)]
    pub unsafe fn put(&self, from: *const u8, len: usize, displacement: isize) -> bool {
        let Some(offset) = self.offset(displacement, len) else { return false };
        // SAFETY: the caller's promise, and the range lies in the target's memory. The engine keeps an origin
        // in place while its window lives, and this holds the engine's lock.
        unsafe {
            if !self.direct.is_null() {
                copy(from, self.direct.add(offset as usize), len);
                return true;
            }
            if self.origin.is_null() {
                return false;
            }
            let Some(mut engine) = (*self.lock).enter_at_home() else { return false };
            engine.try_put(self.origin, offset, from, len)
        }
    }
}

impl Window {
    /// The aim at a member, if an epoch is open to it.
    #[inline(always)]
    pub fn aim(&self, rank: i32) -> Option<Aim> {
        let target = self.targets.get(rank as usize).filter(|target| self.is_open(target))?;
        let (origin, lock) = (target.origin.load(Acquire), &raw const self.comm.runtime().0.engine);
        Some(Aim { size: target.size, unit: target.unit, direct: target.direct, origin, lock })
    }

    /// [`Aim::put`] for a member.
    ///
    /// # Safety
    /// `from` must be readable for `len` bytes.
    #[inline(always)]
    pub unsafe fn try_put(&self, from: *const u8, len: usize, rank: i32, displacement: isize) -> bool {
        // SAFETY: the caller's promise, and the aim is fresh.
        matches!(self.aim(rank), Some(aim) if unsafe { aim.put(from, len, displacement) })
    }

    /// As [`Window::try_put`], for a get.
    ///
    /// # Safety
    /// `to` must be writable for `len` bytes.
    #[inline(always)]
    pub unsafe fn try_get(&self, to: *mut u8, len: usize, rank: i32, displacement: isize) -> bool {
        let Some(aim) = self.aim(rank).filter(|aim| !aim.direct.is_null()) else { return false };
        let Some(offset) = aim.offset(displacement, len) else { return false };
        // SAFETY: the caller's promise, and the range lies in the member's memory.
        unsafe { copy(aim.direct.add(offset as usize), to, len) };
        true
    }
}
