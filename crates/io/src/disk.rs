//! One rank's descriptor of the file, and the system calls on it.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tramline_runtime::{Class, Error, Result};

/// How a file is opened: MPI's `amode`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mode {
    pub read: bool,
    pub write: bool,
    pub create: bool,
    pub exclusive: bool,
    pub delete_on_close: bool,
    /// Only the shared pointer may be used.
    pub sequential: bool,
    /// The pointers start at the end.
    pub append: bool,
}

impl Mode {
    pub(crate) fn check(self) -> Result<()> {
        let fault = if !self.read && !self.write {
            "needs exactly one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR"
        } else if !self.write && (self.create || self.exclusive) {
            "cannot join MPI_MODE_RDONLY with MPI_MODE_CREATE or MPI_MODE_EXCL"
        } else if self.read && self.write && self.sequential {
            "cannot join MPI_MODE_RDWR with MPI_MODE_SEQUENTIAL"
        } else {
            return Ok(());
        };
        Err(Error::new(Class::Amode, format!("the access mode {fault}")))
    }
}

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
pub fn delete(path: &Path) -> Result<()> {
    fs::remove_file(path).map_err(|cause| failure("delete", path, cause))
}

pub(crate) struct Disk {
    file: fs::File,
    /// Absolute, so that it outlasts a change of directory.
    pub path: PathBuf,
    unsynced: AtomicBool,
    /// Threads share the descriptor, and so its locks: they take turns to hold one.
    turn: Mutex<()>,
}

impl Disk {
    pub fn open(path: &Path, mode: Mode, permissions: u32) -> Result<Disk> {
        let open = || {
            let file = OpenOptions::new()
                .read(mode.read)
                .write(mode.write)
                .create(mode.create)
                .truncate(false)
                .create_new(mode.create && mode.exclusive)
                .mode(permissions)
                // Opening a pipe would otherwise wait for its other end.
                .custom_flags(libc::O_NONBLOCK)
                .open(path)?;
            if file.metadata()?.is_dir() {
                return Err(io::Error::from_raw_os_error(libc::EISDIR));
            }
            rustix::fs::fcntl_setfl(&file, rustix::fs::OFlags::empty())?;
            Ok(Disk { file, path: std::path::absolute(path)?, unsynced: false.into(), turn: Mutex::new(()) })
        };
        open().map_err(|cause| failure("open", path, cause))
    }

    fn checked<T>(&self, verb: &str, result: io::Result<T>) -> Result<T> {
        result.map_err(|cause| failure(verb, &self.path, cause))
    }

    pub fn is_nfs(&self) -> bool {
        rustix::fs::fstatfs(&self.file).is_ok_and(|system| system.f_type == rustix::fs::NFS_SUPER_MAGIC)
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
        Ok(self.checked("measure", self.file.metadata())?.len())
    }

    pub fn resize(&self, size: u64) -> Result<()> {
        self.changed("resize", self.file.set_len(size))
    }

    pub fn preallocate(&self, size: i64) -> Result<()> {
        if size == 0 {
            return Ok(());
        }
        // SAFETY: the call takes no pointer.
        let code = unsafe { libc::posix_fallocate(self.file.as_raw_fd(), 0, size) };
        self.changed("preallocate", if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code)) })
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

    /// Runs `work` with `range` locked against other ranks. `work` must not wait for another rank.
    pub fn locked<T>(&self, range: Range<u64>, write: bool, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let set = |kind: libc::c_int| loop {
            let lock = libc::flock {
                l_type: kind as _,
                l_whence: libc::SEEK_SET as _,
                l_start: range.start as _,
                l_len: (range.end - range.start) as _,
                l_pid: 0,
            };
            // SAFETY: this command reads one `flock`.
            if unsafe { libc::fcntl(self.file.as_raw_fd(), libc::F_OFD_SETLKW, &lock) } == 0 {
                return Ok(());
            }
            let (cause, path) = (io::Error::last_os_error(), &self.path);
            if cause.kind() != ErrorKind::Interrupted {
                let cure = "atomic mode and NFS need a file system that is mounted with POSIX locks";
                return Err(Error::new(Class::Io, format!("cannot lock {path:?}: {cause}; {cure}")));
            }
        };
        let _turn = crate::lock(&self.turn);
        set(if write { libc::F_WRLCK } else { libc::F_RDLCK })?;
        let (result, unlocked) = (work(), set(libc::F_UNLCK));
        result.and_then(|value| unlocked.map(|()| value))
    }
}
