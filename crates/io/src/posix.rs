//! One rank's descriptor of the file, and the system calls on it.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::fs::{Advice, AtFlags, FallocateFlags, OFlags, StatxFlags};
use rustix::io::{Errno, retry_on_intr};
use tramline_runtime::{Class, Error, Result};

use crate::filesystem::{Coherence, is_file_on_nfs, without_prefix};
use crate::mode::Mode;
use crate::mutex::lock;

fn failure(verb: &str, path: &Path, cause: io::Error) -> Error {
    let class = match cause.kind() {
        ErrorKind::NotFound => Class::NoSuchFile,
        ErrorKind::AlreadyExists => Class::FileExists,
        ErrorKind::PermissionDenied => Class::Access,
        ErrorKind::ReadOnlyFilesystem => Class::ReadOnly,
        ErrorKind::StorageFull => Class::NoSpace,
        ErrorKind::QuotaExceeded => Class::Quota,
        ErrorKind::ResourceBusy | ErrorKind::ExecutableFileBusy => Class::FileInUse,
        ErrorKind::IsADirectory | ErrorKind::NotADirectory | ErrorKind::InvalidFilename => Class::BadFile,
        _ if cause.raw_os_error() == Some(libc::ELOOP) => Class::BadFile,
        _ if cause.raw_os_error() == Some(libc::EFAULT) => Class::Buffer,
        _ => Class::Io,
    };
    Error::new(class, format!("cannot {verb} {path:?}: {cause}"))
}

/// Removes a file's name.
pub fn delete(name: &Path) -> Result<()> {
    let path = without_prefix(name);
    fs::remove_file(path).map_err(|cause| failure("delete", path, cause))
}

/// One rank's descriptor of an open file.
pub(crate) struct PosixFile {
    file: fs::File,
    /// Absolute, so that it outlasts a change of directory.
    pub path: PathBuf,
    pub coherence: Coherence,
    is_writable: bool,
    unsynced: AtomicBool,
    /// Threads share the descriptor, and so its locks: they take turns to hold one.
    lock_owner: Mutex<()>,
}

impl PosixFile {
    pub fn open(path: &Path, mode: Mode, permissions: u32) -> Result<PosixFile> {
        // A host that holds an NFS delegation never asks for the size again, and a write through another mount on
        // that host does not recall it. An open with this flag asks for none.
        let direct = if is_file_on_nfs(path) { libc::O_DIRECT } else { 0 };
        let open = || {
            let file = OpenOptions::new()
                .read(mode.read)
                .write(mode.write)
                .create(mode.create)
                .truncate(false)
                .create_new(mode.create && mode.exclusive)
                .mode(permissions)
                // Opening a pipe would otherwise wait for its other end.
                .custom_flags(libc::O_NONBLOCK | direct)
                .open(path)?;
            if file.metadata()?.is_dir() {
                return Err(io::Error::from_raw_os_error(libc::EISDIR));
            }
            rustix::fs::fcntl_setfl(&file, OFlags::empty())?;
            let (path, coherence) = (std::path::absolute(path)?, Coherence::of(&file));
            let (is_writable, unsynced, lock_owner) = (mode.write, false.into(), Mutex::new(()));
            let posix = PosixFile { file, path, coherence, is_writable, unsynced, lock_owner };
            // NFS's own check at an open misses a change that was made while this host wrote too.
            posix.refresh();
            Ok(posix)
        };
        open().map_err(|cause| failure("open", path, cause))
    }

    fn checked<T>(&self, verb: &str, result: io::Result<T>) -> Result<T> {
        result.map_err(|cause| failure(verb, &self.path, cause))
    }

    /// Fills `out`, unless the file ends first. Returns the bytes read.
    pub fn read(&self, offset: u64, out: &mut [u8]) -> Result<usize> {
        let mut done = 0;
        while done < out.len() {
            match self.file.read_at(&mut out[done..], offset + done as u64) {
                Ok(0) => break,
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                result => done += self.checked("read", result)?,
            }
        }
        Ok(done)
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let result = self.file.write_all_at(bytes, offset);
        self.changed("write", result)
    }

    fn changed(&self, verb: &str, result: io::Result<()>) -> Result<()> {
        self.unsynced.store(true, Relaxed);
        self.checked(verb, result)
    }

    pub fn size(&self) -> Result<u64> {
        let cached = || Ok(self.checked("measure", self.file.metadata())?.len());
        self.size_on_server().map_or_else(cached, Ok)
    }

    /// Asks the server, if this host's idea of the file may be stale. The host then learns of other changes too.
    fn size_on_server(&self) -> Option<u64> {
        let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_FORCE_SYNC;
        let ask = || rustix::fs::statx(&self.file, "", flags, StatxFlags::BASIC_STATS).ok();
        (self.coherence != Coherence::Automatic).then(ask)?.map(|status| status.stx_size)
    }

    /// Drops what this host has cached of the file, so that later reads see what others have written.
    pub fn refresh(&self) {
        if self.coherence != Coherence::Automatic {
            self.size_on_server();
            let _ = rustix::fs::fadvise(&self.file, 0, None, Advice::DontNeed);
        }
    }

    pub fn resize(&self, size: u64) -> Result<()> {
        self.changed("resize", self.file.set_len(size))
    }

    pub fn preallocate(&self, size: u64) -> Result<()> {
        if size == 0 {
            return Ok(());
        }
        match retry_on_intr(|| rustix::fs::fallocate(&self.file, FallocateFlags::empty(), 0, size)) {
            // `posix_fallocate` would read the file here, which a descriptor for writing cannot.
            Err(Errno::OPNOTSUPP | Errno::NOSYS) => self.extend_with_zeros(size),
            result => self.changed("preallocate", result.map_err(Into::into)),
        }
    }

    fn extend_with_zeros(&self, size: u64) -> Result<()> {
        const STEP: usize = 1 << 20;
        let (range, zeros) = (self.size()?..size, vec![0; STEP]);
        let write = |at: u64| self.write(at, &zeros[..(size - at).min(STEP as u64) as usize]);
        self.access(range.clone(), true, false, || range.step_by(STEP).try_for_each(write))
    }

    /// Puts this rank's changes on the storage device.
    pub fn sync(&self) -> Result<()> {
        match self.unsynced.swap(false, Relaxed).then(|| self.file.sync_data()) {
            // A device such as /dev/null has nothing to synchronise, and says so with EINVAL.
            Some(Err(cause)) if cause.kind() != ErrorKind::InvalidInput => {
                self.changed("synchronise", Err(cause))
            }
            _ => Ok(()),
        }
    }

    /// Whether even an access that is not atomic takes a lock. One that can only read relies on
    /// [`PosixFile::refresh`], and keeps the use of its host's cache.
    pub fn always_locks(&self) -> bool {
        self.coherence == Coherence::UnderLocks && self.is_writable
    }

    /// Runs `work`, which reads or writes `range`, under a lock if it needs one. It must not wait for another rank.
    pub fn access(
        &self,
        range: Range<u64>,
        write: bool,
        atomic: bool,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if range.is_empty() || !(atomic || self.always_locks()) {
            return work();
        }
        let refusal = |cause| {
            let cure = "mount the file system with POSIX locks";
            Error::new(Class::Io, format!("cannot lock {:?}: {cause}; {cure}", self.path))
        };
        let _owner = lock(&self.lock_owner);
        match self.set_lock(&range, if write { libc::F_WRLCK } else { libc::F_RDLCK }) {
            Ok(()) => {
                let result = work();
                // NFS sends what was written now, so a full disk shows here.
                result.and(self.checked("write back", self.set_lock(&range, libc::F_UNLCK)))
            }
            // A server with no lock service: going round the cache is as safe, if slower.
            Err(cause) if !atomic && cause.raw_os_error() == Some(libc::ENOLCK) => {
                rustix::fs::fcntl_setfl(&self.file, OFlags::DIRECT).map_err(|_| refusal(cause))?;
                work()
            }
            Err(cause) => Err(refusal(cause)),
        }
    }

    fn set_lock(&self, range: &Range<u64>, kind: libc::c_int) -> io::Result<()> {
        let lock = libc::flock {
            l_type: kind as _,
            l_whence: libc::SEEK_SET as _,
            l_start: range.start as _,
            l_len: (range.end - range.start) as _,
            l_pid: 0,
        };
        // SAFETY: this command only reads the `flock`, which outlives the call.
        while unsafe { libc::fcntl(self.file.as_raw_fd(), libc::F_OFD_SETLKW, &lock) } != 0 {
            let cause = io::Error::last_os_error();
            if cause.kind() != ErrorKind::Interrupted {
                return Err(cause);
            }
        }
        Ok(())
    }
}
