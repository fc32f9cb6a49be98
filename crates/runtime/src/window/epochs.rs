//! When a rank may access a window, and when its accesses are complete.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::fence;
use std::sync::{MutexGuard, PoisonError};

use smallvec::SmallVec;
use tramline_datatype::Buf;
use tramline_engine::rma::LockMode;

use super::control::Control;
use super::{Flavor, Target, Window};
use crate::{Class, Error, Group, Mode, Request, Result, Status, coll};

// The tags of the messages that open and close a general active epoch.
const POSTED: i32 = 0;
const COMPLETED: i32 = 1;
/// An epoch with up to this many neighbours allocates nothing.
const FEW: usize = 8;

/// Who else may hold a lock at the same time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockKind {
    /// Other shared holders.
    Shared,
    /// Nobody.
    Exclusive,
}

/// What gives a rank access to one target.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Access {
    None = 0,
    Started,
    /// A lock that the application promised would meet no other, and so was not taken.
    Unchecked,
    Shared,
    Exclusive,
}

/// The epochs that this rank has open on a window, apart from locks.
#[derive(Default)]
pub struct Epochs {
    /// The targets of `start`.
    started: Option<SmallVec<[usize; FEW]>>,
    /// The receives that tell when the origins of `post` have completed.
    posted: Option<SmallVec<[Request; FEW]>>,
}

#[cold]
fn misuse(message: impl Into<String>) -> Error {
    Error::new(Class::RmaSync, message)
}

impl Target {
    #[inline(always)]
    pub(super) fn control(&self) -> Option<&Control> {
        // SAFETY: the pointer is null, or to zero-initialised shared memory that the window keeps mapped.
        unsafe { self.control.as_ref() }
    }

    #[inline(always)]
    pub(super) fn is_locked(&self) -> bool {
        self.access.load(Relaxed) >= Access::Unchecked as u8
    }
}

impl Window {
    fn epochs(&self) -> MutexGuard<'_, Epochs> {
        self.epochs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline(always)]
    pub(super) fn is_open(&self, target: &Target) -> bool {
        self.open_to_all.load(Relaxed) || target.access.load(Acquire) != Access::None as u8
    }

    #[inline(always)]
    fn is_all_locked(&self) -> bool {
        self.locked_all.load(Relaxed) != Access::None as u8
    }

    #[inline]
    fn holds_a_lock(&self) -> bool {
        self.is_all_locked() || self.targets.any(|_, target| target.is_locked())
    }

    /// A member that an operation is about to use. Fails unless an epoch is open to it.
    #[inline(always)]
    pub(super) fn opened(&self, index: usize) -> Result<&Target> {
        self.targets.get(index).filter(|target| self.is_open(target)).map_or_else(|| self.open(index), Ok)
    }

    #[cold]
    fn open(&self, index: usize) -> Result<&Target> {
        if !self.open_to_all.load(Relaxed) && !self.is_all_locked() {
            return Err(misuse(format!("no epoch is open to rank {index}; fence, start or lock first")));
        }
        let target = self.target(index)?;
        self.lock_if_put_off(index, target).map(|()| target)
    }

    /// Takes the lock on a member that [`Window::lock_all`] has left for its first use.
    pub(super) fn lock_if_put_off(&self, index: usize, target: &Target) -> Result<()> {
        let _alone = target.locking.lock().unwrap_or_else(PoisonError::into_inner);
        if self.is_all_locked() && !target.is_locked() {
            self.lock_as_one_of_all(index, target)?;
        }
        Ok(())
    }

    fn lock_as_one_of_all(&self, index: usize, target: &Target) -> Result<()> {
        let access = self.locked_all.load(Relaxed);
        self.acquire(index, target, access).map(|()| target.access.store(access, Release))
    }

    pub(super) fn require_no_epoch(&self) -> Result<()> {
        let epochs = self.epochs();
        if epochs.started.is_some() || epochs.posted.is_some() || self.holds_a_lock() {
            return Err(misuse("an epoch is still open on the window; unlock, complete or wait first"));
        }
        Ok(())
    }

    #[inline(always)]
    fn flush_request(&self, target: usize, locally: bool) -> Result<Option<Request>> {
        if self.targets.get(target).is_some_and(|target| !target.direct.is_null()) {
            fence(SeqCst);
        }
        let (runtime, Some(id)) = (self.comm.runtime(), self.exposed) else { return Ok(None) };
        let flush = runtime.engine().flush(id, target, locally);
        if flush.is_err() {
            // There is no request to wait for, but the caller takes its buffers back even after an error.
            runtime.wait_until(|| !runtime.engine().uses_buffers(id, target));
        }
        Ok(flush?)
    }

    #[inline(never)]
    fn settle(&self, target: usize, locally: bool) -> Result<()> {
        let request = self.flush_request(target, locally)?;
        if request.is_none() && target == self.comm.rank() {
            // Programs flush themselves while they wait for a peer's update.
            self.comm.runtime().progress();
        }
        request.map_or(Ok(()), |request| self.comm.runtime().wait(request).map(drop))
    }

    /// Completes the operations to every target, side by side.
    pub(super) async fn settle_all(&self, locally: bool) -> Result<()> {
        fence(SeqCst);
        let (runtime, Some(id)) = (self.comm.runtime(), self.exposed) else { return Ok(()) };
        let used = runtime.engine().targets_used(id).to_vec();
        let flushes: Vec<_> = used.into_iter().map(|target| self.flush_request(target, locally)).collect();
        let mut result = Ok(());
        for flush in flushes.into_iter().filter_map(Result::transpose) {
            result = result.and(async { runtime.pending(flush?).await.map(drop) }.await);
        }
        result
    }

    /// Completes every member's operations. With `more`, a new epoch begins. Collective.
    pub async fn fence(&self, more: bool) -> Result<()> {
        self.require_no_epoch()?;
        let settled = self.settle_all(false).await;
        coll::barrier(self.comm.channel()).await?;
        self.open_to_all.store(more, Relaxed);
        settled
    }

    /// As [`Window::fence`], but blocking, which is quicker within a node.
    pub fn fence_now(&self, more: bool) -> Result<()> {
        self.require_no_epoch()?;
        let settled = self.comm.runtime().block_on(self.settle_all(false));
        self.comm.barrier()?;
        self.open_to_all.store(more, Relaxed);
        settled
    }

    fn members_of(&self, group: &Group) -> Result<SmallVec<[usize; FEW]>> {
        let stranger =
            |rank| Error::new(Class::Group, format!("rank {rank} of the group is not in the window"));
        let member = |rank| self.comm.group().rank_of(group.world_rank(rank)).ok_or_else(|| stranger(rank));
        (0..group.size()).map(member).collect()
    }

    fn signal(&self, rank: usize, tag: i32) -> Result<()> {
        // SAFETY: the buffer is empty.
        let request = unsafe { self.comm.isend(Buf::EMPTY, rank as i32, tag, Mode::Standard, 0) }?;
        if request != Request::SENT {
            self.comm.runtime().detach(request);
        }
        Ok(())
    }

    /// Opens this rank's memory to `origins`.
    pub fn post(&self, origins: &Group) -> Result<()> {
        let (origins, mut epochs) = (self.members_of(origins)?, self.epochs());
        if epochs.posted.is_some() {
            return Err(misuse("the window is posted already; wait for that epoch first"));
        }
        fence(SeqCst);
        let receive = |origin| {
            self.signal(origin, POSTED)?;
            // SAFETY: the buffer is empty.
            unsafe { self.comm.irecv(Buf::EMPTY, origin as i32, COMPLETED, 0) }
        };
        epochs.posted = Some(origins.into_iter().map(receive).collect::<Result<_>>()?);
        Ok(())
    }

    /// Ends the epoch of [`Window::post`] once its origins have completed. Without `block`, returns false
    /// instead of waiting.
    pub fn wait(&self, block: bool) -> Result<bool> {
        let runtime = self.comm.runtime();
        if !block {
            runtime.progress();
        }
        let mut epochs = self.epochs();
        let posted = epochs.posted.as_ref().ok_or_else(|| misuse("the window is not posted"))?;
        if !block && !posted.iter().all(|&request| runtime.is_done(request)) {
            return Ok(false);
        }
        let posted = epochs.posted.take();
        drop(epochs);
        posted
            .into_iter()
            .flatten()
            .map(|request| runtime.wait(request).map(|_| true))
            .fold(Ok(true), Result::and)
    }

    /// Waits until `targets` have posted, and gives access to them.
    pub fn start(&self, targets: &Group) -> Result<()> {
        let targets = self.members_of(targets)?;
        if self.epochs().started.is_some() || self.holds_a_lock() {
            return Err(misuse("an access epoch is open already; complete or unlock it first"));
        }
        self.open_to_all.store(false, Relaxed);
        for &target in &targets {
            // SAFETY: the buffer is empty.
            unsafe { self.comm.recv(&Buf::EMPTY, target as i32, POSTED) }?;
            self.target(target)?.access.store(Access::Started as u8, Relaxed);
        }
        self.epochs().started = Some(targets);
        Ok(())
    }

    /// Completes the operations since [`Window::start`], and tells the targets.
    pub fn complete(&self) -> Result<()> {
        let targets =
            self.epochs().started.take().ok_or_else(|| misuse("no epoch was started on the window"))?;
        // The signal follows the batches, so no answer is needed, unless a dynamic window's target may refuse one.
        let (runtime, locally) = (self.comm.runtime(), self.flavor != Flavor::Dynamic);
        let flush = |&target: &usize| {
            let request = self.flush_request(target, locally);
            self.exposed.into_iter().for_each(|id| runtime.engine().send_batch(id, target));
            request
        };
        let flushes: SmallVec<[_; FEW]> = targets.iter().map(flush).collect();
        let close = |(target, flush): (usize, Result<Option<Request>>)| {
            let settled =
                flush.and_then(|request| request.map_or(Ok(()), |request| runtime.wait(request).map(drop)));
            self.target(target)?.access.store(Access::None as u8, Relaxed);
            settled.and(self.signal(target, COMPLETED))
        };
        targets.into_iter().zip(flushes).map(close).fold(Ok(()), Result::and)
    }

    /// Waits for the lock that goes with an [`Access`].
    #[inline]
    fn acquire(&self, index: usize, target: &Target, access: u8) -> Result<()> {
        let (runtime, exclusive) = (self.comm.runtime(), access == Access::Exclusive as u8);
        if let Some(fault) = self.comm.loss_of(index) {
            return Err(fault.into());
        }
        match (target.control(), self.exposed) {
            _ if access == Access::Unchecked as u8 => {}
            (Some(control), _) => control.lock(&self.comm, index, exclusive),
            (None, Some(id)) => {
                let mode = match exclusive {
                    true => LockMode::Exclusive,
                    false if self.engine_locks.load(Relaxed) > 0 => LockMode::SharedNested,
                    false => LockMode::Shared,
                };
                let request = runtime.engine().lock(id, index, mode)?;
                runtime.wait(request)?;
                self.engine_locks.fetch_add(1, Relaxed);
            }
            (None, None) => {}
        }
        Ok(())
    }

    /// Lets go of a lock, behind the operations that have gone in batches.
    fn release(&self, index: usize, target: &Target) {
        let runtime = self.comm.runtime();
        let access = target.access.swap(Access::None as u8, SeqCst);
        match (target.control(), self.exposed) {
            _ if access < Access::Shared as u8 => {}
            (Some(control), _) => control.unlock(&self.comm, access == Access::Exclusive as u8),
            (None, Some(id)) => {
                runtime.wait_until(|| !runtime.engine().has_transfers(id, index));
                runtime.engine().unlock(id, index);
                self.engine_locks.fetch_sub(1, Relaxed);
            }
            (None, None) => {}
        }
    }

    /// Waits for the lock on a member's memory. With `unchecked`, the caller promises that no other rank
    /// holds or wants a lock that conflicts.
    pub fn lock(&self, kind: LockKind, rank: i32, unchecked: bool) -> Result<()> {
        let Some(index) = self.index(rank)? else { return Ok(()) };
        let access = match kind {
            _ if unchecked => Access::Unchecked,
            LockKind::Shared => Access::Shared,
            LockKind::Exclusive => Access::Exclusive,
        };
        let (target, none) = (self.target(index)?, Access::None as u8);
        if self.is_all_locked()
            || target.access.compare_exchange(none, access as u8, Relaxed, Relaxed).is_err()
        {
            return Err(misuse(format!("an epoch to rank {index} is open already")));
        }
        self.acquire(index, target, access as u8).inspect_err(|_| target.access.store(none, Relaxed))?;
        self.open_to_all.store(false, Relaxed);
        Ok(())
    }

    /// The member that `rank` names, which this rank must have locked.
    #[inline(always)]
    fn locked(&self, rank: i32) -> Result<Option<usize>> {
        match self.index(rank)? {
            Some(index)
                if !self.targets.get(index).is_some_and(Target::is_locked) && !self.is_all_locked() =>
            {
                Err(not_locked(rank))
            }
            index => Ok(index),
        }
    }

    /// Completes the operations to a member, and lets go of its lock.
    pub fn unlock(&self, rank: i32) -> Result<()> {
        let Some(index) = self.locked(rank)? else { return Ok(()) };
        if self.is_all_locked() {
            return Err(misuse("all ranks were locked together, and must be unlocked together"));
        }
        self.release(index, self.target(index)?);
        // In shared memory, letting go of the lock has ordered the operations.
        if self.exposed.is_none() && index != self.comm.rank() { Ok(()) } else { self.settle(index, false) }
    }

    /// Takes a shared lock on every member. Only memory that the application can use without a call is locked now,
    /// and the rest when an operation first uses it.
    pub fn lock_all(&self, unchecked: bool) -> Result<()> {
        if self.is_all_locked()
            || self.targets.any(|_, target| target.access.load(Relaxed) != Access::None as u8)
        {
            return Err(misuse("an access epoch is open already; complete or unlock it first"));
        }
        self.open_to_all.store(false, Relaxed);
        self.locked_all.store(if unchecked { Access::Unchecked } else { Access::Shared } as u8, Relaxed);
        let (is_queried, mut result) = (self.is_queried.load(Relaxed), Ok(()));
        self.targets.for_each(|index, target| {
            if (self.exposed.is_none() || index == self.comm.rank() || is_queried && !target.direct.is_null())
                && let Err(error) = self.lock_as_one_of_all(index, target)
            {
                result = Err(error);
            }
        });
        result
    }

    /// Completes all operations, and lets go of the locks of [`Window::lock_all`].
    pub fn unlock_all(&self) -> Result<()> {
        if self.locked_all.swap(Access::None as u8, Relaxed) == Access::None as u8 {
            return Err(misuse("the window's ranks were not all locked together"));
        }
        self.targets.for_each(|index, target| self.release(index, target));
        self.comm.runtime().block_on(self.settle_all(false))
    }

    /// Completes the operations to a locked member. With `locally`, only so far that their buffers may be
    /// used again.
    #[inline(always)]
    pub fn flush(&self, rank: i32, locally: bool) -> Result<()> {
        match self.locked(rank)? {
            Some(index) if self.exposed.is_some() => return self.settle(index, locally),
            _ => fence(SeqCst),
        }
        Ok(())
    }

    /// As [`Window::flush`], for every member.
    pub fn flush_all(&self, locally: bool) -> Result<()> {
        if !self.holds_a_lock() {
            return Err(misuse("no rank of the window is locked"));
        }
        self.comm.runtime().block_on(self.settle_all(locally))
    }

    /// A request that finishes when the buffers of the operations to `rank` so far may be used again.
    pub fn request(&self, rank: i32, cookie: u32) -> Result<Request> {
        self.as_request(self.index(rank)?, true, cookie)
    }

    /// Starts [`Window::flush`] of a locked member.
    pub fn start_flush(&self, rank: i32, cookie: u32) -> Result<Request> {
        self.as_request(self.locked(rank)?, false, cookie)
    }

    /// A flush as a request, even if there is nothing to wait for.
    fn as_request(&self, target: Option<usize>, locally: bool, cookie: u32) -> Result<Request> {
        let runtime = self.comm.runtime();
        match target.map(|index| self.flush_request(index, locally)).transpose()?.flatten() {
            Some(request) => {
                runtime.engine().set_cookie(request, cookie);
                Ok(request)
            }
            None => runtime.finished(Ok(Status::EMPTY), cookie),
        }
    }

    /// Orders this rank's loads and stores of its own memory with other ranks' operations.
    pub fn sync(&self) {
        self.comm.runtime().progress();
        fence(SeqCst);
    }
}

#[cold]
fn not_locked(rank: i32) -> Error {
    misuse(format!("rank {rank} of the window is not locked"))
}
