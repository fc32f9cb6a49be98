//! Windows: memory that other ranks read and write.
//!
//! A put or get is a plain copy where the target's memory is mapped here, and goes through the engine
//! elsewhere. Locks and atomics all go one way: by shared memory if every member's is mapped, and else
//! under the lock of the target's engine.
//!
//! A rank knows the members of a large window only once it has used them, so nothing here grows with the job.

mod access;
mod control;
mod create;
mod epochs;
mod fast_path;
mod targets;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering::Relaxed};

use tramline_engine::rma::WindowId;
use tramline_shm::Mapping;

pub use access::Place;
pub use epochs::LockKind;
pub use fast_path::RmaFastPath;

use targets::{Target, Targets};

use crate::{Class, Comm, Error, PROC_NULL, Result};

/// Where a window's memory comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    /// The application's own.
    Create,
    /// The library's.
    Allocate,
    /// The library's, in one run that all members can load from and store to.
    Shared,
    /// Attached piece by piece; displacements are addresses.
    Dynamic,
}

/// One rank's handle on a window. End it with [`Window::free`]; dropping it only lets go of this rank's
/// side, which is safe once no member uses the window any more.
pub struct Window {
    targets: Targets,
    /// Whether a fence gives access to every target.
    open_to_all: AtomicBool,
    /// The [`epochs::Access`] that `lock_all` gives to each target when it is first used.
    locked_all: AtomicU8,
    /// How many locks this rank holds from the members' engines.
    engine_locks: AtomicUsize,
    /// Whether the application has asked where other members' memory is mapped, and so may use it without a call.
    is_queried: AtomicBool,
    /// `None` if the window is wholly in shared memory.
    exposed: Option<WindowId>,
    /// A private copy of the communicator.
    comm: Comm,
    flavor: Flavor,
    base: *mut u8,
    size: usize,
    unit: usize,
    /// The first member that has any memory, or else zero.
    first_filled: usize,
    epochs: Mutex<epochs::Epochs>,
    _memory: create::Memory,
    _peers: Vec<Mapping>,
}

// SAFETY: the pointers are to memory that lives as long as the window, and that only `unsafe` methods and
// atomics touch.
unsafe impl Send for Window {}
// SAFETY: shared access goes through atomics, the mutex or the engine's lock, or is `unsafe`.
unsafe impl Sync for Window {}

impl Window {
    /// The window's own communicator, which has the group that it was made on.
    pub fn comm(&self) -> &Comm {
        &self.comm
    }

    /// Where its memory comes from.
    pub fn flavor(&self) -> Flavor {
        self.flavor
    }

    /// This rank's memory.
    pub fn base(&self) -> *mut u8 {
        self.base
    }

    /// The bytes in this rank's memory.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The bytes in one step of a displacement into this rank's memory.
    pub fn unit(&self) -> usize {
        self.unit
    }

    /// The address, size and unit of a member's memory; the size is zero if it is not mapped here.
    /// [`PROC_NULL`] stands for the first member that has any.
    pub fn shared_query(&self, rank: i32) -> Result<(*mut u8, usize, usize)> {
        let index = self.index(rank)?.unwrap_or(self.first_filled);
        let target @ &Target { direct, size, unit, .. } = self.target(index)?;
        if !direct.is_null() {
            self.is_queried.store(true, Relaxed);
            self.lock_if_put_off(index, target)?;
        }
        Ok((direct, if direct.is_null() { 0 } else { size as usize }, unit as usize))
    }

    /// The member that `rank` names, or `None` for [`PROC_NULL`].
    #[inline]
    fn index(&self, rank: i32) -> Result<Option<usize>> {
        match rank {
            _ if (rank as usize) < self.targets.listed.len() => Ok(Some(rank as usize)),
            _ if (rank as usize) < self.comm.size() => Ok(Some(rank as usize)),
            PROC_NULL => Ok(None),
            _ => Err(no_member(rank, self.comm.size())),
        }
    }

    fn attachable(&self) -> Result<WindowId> {
        let wrong = || Error::new(Class::RmaFlavor, "memory is attached only to a dynamic window");
        self.exposed.filter(|_| self.flavor == Flavor::Dynamic).ok_or_else(wrong)
    }

    /// Adds memory to a dynamic window.
    ///
    /// # Safety
    /// The memory must stay valid, and writable, until it is detached or the window ends.
    pub unsafe fn attach(&self, start: *mut u8, len: usize) -> Result<()> {
        let id = self.attachable()?;
        let reachable =
            (start as u64).checked_add(len as u64).is_some_and(|end| end <= tramline_engine::rma::MAX_OFFSET);
        // SAFETY: the memory stays valid until it is detached, or the window's drop withdraws it.
        if reachable && unsafe { self.comm.runtime().engine().attach(id, start, len) } {
            return Ok(());
        }
        let message =
            format!("the {len} bytes at {start:p} overlap attached memory, or end beyond address 2^48");
        Err(Error::new(Class::RmaAttach, message))
    }

    /// Takes the memory that was attached at `start` out of a dynamic window.
    pub fn detach(&self, start: *mut u8) -> Result<()> {
        let id = self.attachable()?;
        let detached = self.comm.runtime().engine().detach_memory(id, start);
        detached
            .then_some(())
            .ok_or_else(|| Error::new(Class::RmaAttach, format!("no memory is attached at {start:p}")))
    }
}

#[cold]
fn no_member(rank: i32, size: usize) -> Error {
    Error::new(Class::Rank, format!("rank {rank} is not from 0 to {}", size - 1))
}
