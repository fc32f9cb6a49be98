//! An open file, and the calls on it that move no data.

use std::path::Path;
use std::sync::{Arc, Mutex};

use tramline_runtime::{Class, Comm, Error, Result};

use crate::agreement::Agreement;
use crate::filesystem::{Coherence, without_prefix};
use crate::hints::{Hints, Pairs};
use crate::mode::Mode;
use crate::mutex::lock;
use crate::pointer::SharedPointer;
use crate::posix::{PosixFile, delete};
use crate::view::{View, non_negative};

/// The origin of a seek.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Whence {
    Start,
    Current,
    End,
}

/// A file that the ranks of a communicator have opened together.
///
/// Offsets count etypes of the view. Where a collective method takes a `Result`, that is the outcome
/// of the caller's own checks: every rank hears of a failure.
#[derive(Clone)]
pub struct File(pub(crate) Arc<FileInner>);

/// The contents of a [`File`], which its clones share.
pub(crate) struct FileInner {
    /// A duplicate, so that the file's collectives are not ordered with the program's.
    pub comm: Comm,
    pub posix: PosixFile,
    pub mode: Mode,
    /// Each collective read or write that is under way holds a clone.
    pub pending: Arc<()>,
    pub shared: SharedPointer,
    pub state: Mutex<FileState>,
}

/// The settings of a file that calls can change, and its individual pointer.
#[derive(Clone)]
pub(crate) struct FileState {
    pub view: View,
    pub position: i64,
    pub atomic: bool,
    pub hints: Hints,
}

impl File {
    /// Collective. The hints of rank 0 hold for all.
    pub fn open(comm: &Comm, arguments: Result<(&Path, Mode, Pairs)>) -> Result<File> {
        if comm.remote_group().is_some() {
            return Err(Error::new(Class::Comm, "a file cannot be opened on an intercommunicator"));
        }
        let (runtime, agreement) = (comm.runtime(), Agreement(comm));
        let checked = arguments.and_then(|all| all.1.check().map(|()| (all.clone(), all.1)));
        let (path, mode, pairs) = agreement.agree_on("the access mode", checked)?;
        let hints = agreement.on_root(|| Ok(Hints::new(comm.size()).with(&pairs, comm.size())))?;

        let (path, mut first) = (without_prefix(path), None);
        let is_cached = agreement.on_root(|| {
            let posix = first.insert(PosixFile::open(path, mode, hints.permissions)?);
            Ok(u8::from(posix.coherence == Coherence::UnderLocks))
        })?;
        // An NFS client may remember that the file did not exist, unless it is asked to create it.
        // Elsewhere that would hide a directory that the hosts do not share.
        let later = Mode { create: mode.create && is_cached != 0, exclusive: false, ..mode };
        let opened =
            first.map_or_else(|| PosixFile::open(path, later, hints.permissions), Ok).map_err(|error| {
                Error::new(
                    error.class(),
                    format!("{error}; rank 0 opened it, and every host must see the same file"),
                )
            });
        let posix = agreement.agree(opened)?;

        let position = if mode.append { agreement.on_root(|| posix.size())? as i64 } else { 0 };
        let comm =
            Comm::new(runtime, agreement.on_root(|| Ok(runtime.new_context()))?, comm.group().clone(), None);
        let shared = SharedPointer::new(&comm, position)?;
        let state = Mutex::new(FileState { view: View::default(), position, atomic: false, hints });
        Ok(File(Arc::new(FileInner { comm, posix, mode, pending: Arc::default(), shared, state })))
    }

    /// Collective. The file is closed even if this fails.
    pub fn close(&self) -> Result<()> {
        let FileInner { posix, mode, shared, .. } = &*self.0;
        self.finish_pending();
        let ended = match mode.delete_on_close {
            true => {
                self.agreement().agree(Ok(())).and_then(|()| self.agreement().on_root(|| delete(&posix.path)))
            }
            false => self.sync(),
        };
        ended.and(shared.free())
    }

    /// The standard leaves it to the program to wait for its requests first. One that does not loses nothing.
    fn finish_pending(&self) {
        self.0.comm.runtime().wait_until(|| Arc::strong_count(&self.0.pending) == 1);
    }

    pub(crate) fn agreement(&self) -> Agreement<'_> {
        Agreement(&self.0.comm)
    }

    pub fn comm(&self) -> &Comm {
        &self.0.comm
    }

    /// Collective: every rank's writes are on the storage device when this returns, and later reads see them.
    pub fn sync(&self) -> Result<()> {
        self.finish_pending();
        self.agreement().agree(self.0.posix.sync()).inspect(|()| self.0.posix.refresh())
    }

    pub fn size(&self) -> Result<i64> {
        Ok(self.0.posix.size()? as i64)
    }

    /// Collective.
    pub fn set_size(&self, size: i64) -> Result<()> {
        self.agree_on_size(size)?;
        self.agreement().on_root(|| self.0.posix.resize(size as u64))
    }

    /// Collective: reserves storage for the first `size` bytes. The file never shrinks.
    pub fn preallocate(&self, size: i64) -> Result<()> {
        self.agree_on_size(size)?;
        self.agreement().on_root(|| self.0.posix.preallocate(size as u64))
    }

    fn agree_on_size(&self, size: i64) -> Result<()> {
        self.finish_pending();
        let checked =
            self.writable().and_then(|()| self.random_access()).and_then(|()| non_negative(size, "size"));
        self.agreement().agree_on("the size", checked.map(|size| ((), size)))
    }

    pub(crate) fn writable(&self) -> Result<()> {
        let refusal =
            || Error::new(Class::ReadOnly, format!("{:?} was opened for reading only", self.0.posix.path));
        self.0.mode.write.then_some(()).ok_or_else(refusal)
    }

    pub(crate) fn random_access(&self) -> Result<()> {
        let refusal = "a file opened with MPI_MODE_SEQUENTIAL can be used only through its shared pointer";
        (!self.0.mode.sequential)
            .then_some(())
            .ok_or_else(|| Error::new(Class::UnsupportedOperation, refusal))
    }

    pub fn is_atomic(&self) -> bool {
        lock(&self.0.state).atomic
    }

    /// Collective.
    pub fn set_atomic(&self, atomic: bool) -> Result<()> {
        self.agreement().agree_on("the atomicity flag", Ok(((), atomic)))?;
        lock(&self.0.state).atomic = atomic;
        Ok(())
    }

    /// The hints in force.
    pub fn hints(&self) -> impl Iterator<Item = (&'static str, String)> + use<> {
        lock(&self.0.state).hints.pairs().into_iter()
    }

    /// Collective. The hints of rank 0 hold for all.
    pub fn set_hints(&self, pairs: Result<Pairs>) -> Result<()> {
        let old = lock(&self.0.state).hints;
        let new = self.agreement().allgather(pairs.map(|pairs| old.with(&pairs, self.0.comm.size())))?[0];
        lock(&self.0.state).hints = new;
        Ok(())
    }

    pub fn view(&self) -> View {
        lock(&self.0.state).view.clone()
    }

    /// Collective. Both pointers go back to 0.
    pub fn set_view(&self, arguments: Result<(View, Pairs)>) -> Result<()> {
        let checked = arguments.and_then(|(view, pairs)| {
            if self.0.mode.write && view.overlaps() {
                let fault = "the filetype overlaps itself, which only a file opened for reading allows";
                return Err(Error::new(Class::Type, fault));
            }
            Ok(((view.clone(), pairs), view.representation))
        });
        let (view, pairs) = self.agreement().agree_on("the data representation", checked)?;
        let hints = lock(&self.0.state).hints.with(&pairs, self.0.comm.size());
        let hints = self.agreement().on_root(|| self.0.shared.set(0).map(|()| hints))?;
        let mut state = lock(&self.0.state);
        (state.view, state.position, state.hints) = (view, 0, hints);
        Ok(())
    }

    pub fn position(&self) -> Result<i64> {
        self.random_access().map(|()| lock(&self.0.state).position)
    }

    pub fn seek(&self, offset: i64, whence: Whence) -> Result<()> {
        let current = self.position()?;
        let target = self.resolve(offset, whence, || Ok(current))?;
        lock(&self.0.state).position = target;
        Ok(())
    }

    pub fn shared_position(&self) -> Result<i64> {
        self.0.shared.add(0)
    }

    /// Collective: the byte that the shared pointer is at, once every rank has come here.
    pub fn shared_displacement(&self) -> Result<i64> {
        self.agreement().agree(Ok(()))?;
        self.agreement().on_root(|| self.view().byte_offset(self.shared_position()?))
    }

    /// Collective.
    pub fn seek_shared(&self, offset: i64, whence: Result<Whence>) -> Result<()> {
        let checked = self.random_access().and(whence).map(|whence| (whence, (offset, whence)));
        let whence = self.agreement().agree_on("the offset or its origin", checked)?;
        self.agreement()
            .on_root(|| self.0.shared.set(self.resolve(offset, whence, || self.shared_position())?))
    }

    fn resolve(&self, offset: i64, whence: Whence, current: impl FnOnce() -> Result<i64>) -> Result<i64> {
        let origin = match whence {
            Whence::Start => 0,
            Whence::Current => current()?,
            Whence::End => self.view().end(self.size()? as u64),
        };
        let refusal =
            || Error::new(Class::Arg, format!("a seek by {offset} from position {origin} leaves the view"));
        origin.checked_add(offset).filter(|&target| target >= 0).ok_or_else(refusal)
    }
}
