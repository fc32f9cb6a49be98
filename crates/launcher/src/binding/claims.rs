//! Which cores the other jobs on this host use.
//!
//! A job claims a core with an advisory lock on a byte of a file that every user can read. Nothing is written, and
//! the kernel drops the locks however the job ends.

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

const FILE: &str = "/sys/devices/system/cpu/online";
/// Each core has so many bytes, and each job on it locks one.
const MAX_JOBS_PER_CORE: usize = 16;
/// How long to wait for another job to choose its cores. It may have been stopped.
const TURN_TIMEOUT: Duration = Duration::from_millis(500);

/// A job's claims on cores, which last until this is dropped. A core is named by its lowest processor.
pub struct Claims(File);

fn bytes(core: usize) -> Range<usize> {
    core * MAX_JOBS_PER_CORE..(core + 1) * MAX_JOBS_PER_CORE
}

impl Claims {
    /// Waits until no other job is choosing cores. Others then wait for [`Claims::claim`].
    pub fn begin() -> Option<Claims> {
        let (file, began) = (File::open(FILE).ok()?, Instant::now());
        while flock(&file, FlockOperation::NonBlockingLockExclusive) == Err(Errno::WOULDBLOCK)
            && began.elapsed() < TURN_TIMEOUT
        {
            std::thread::sleep(Duration::from_micros(200));
        }
        Some(Claims(file))
    }

    /// Sets or tests a lock. A test gives the kind of a lock that is in the way.
    fn lock(&self, command: i32, kind: i32, bytes: Range<usize>) -> Option<i32> {
        let mut lock = libc::flock {
            l_type: kind as _,
            l_whence: libc::SEEK_SET as _,
            l_start: bytes.start as _,
            l_len: bytes.len() as _,
            l_pid: 0,
        };
        // SAFETY: both commands take a `flock`, and touch no other memory.
        (unsafe { libc::fcntl(self.0.as_raw_fd(), command, &mut lock) } == 0).then_some(lock.l_type.into())
    }

    fn is_taken(&self, bytes: Range<usize>) -> bool {
        self.lock(libc::F_OFD_GETLK, libc::F_WRLCK, bytes).is_some_and(|kind| kind != libc::F_UNLCK)
    }

    /// How many other jobs have claimed a core.
    pub fn load(&self, core: usize) -> usize {
        if !self.is_taken(bytes(core)) {
            return 0;
        }
        bytes(core).filter(|&byte| self.is_taken(byte..byte + 1)).count()
    }

    /// Claims cores, and lets the next job choose.
    pub fn claim(&self, cores: impl Iterator<Item = usize>) {
        for core in cores {
            if let Some(byte) = bytes(core).find(|&byte| !self.is_taken(byte..byte + 1)) {
                self.lock(libc::F_OFD_SETLK, libc::F_RDLCK, byte..byte + 1);
            }
        }
        let _ = flock(&self.0, FlockOperation::Unlock);
    }
}
