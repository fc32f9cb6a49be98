//! MPI-IO on POSIX files.
//!
//! Every rank opens the file itself, and reads and writes it with `pread` and `pwrite`. Nothing is
//! cached here, and a write touches only its own bytes, so ranks need locks only in atomic mode and on
//! file systems such as NFS. A collective write first gathers finely interleaved pieces into large ones.

mod access;
mod data;
mod disk;
mod file;
mod filesystem;
mod gather;
mod hints;
mod independent;
mod pointer;
mod team;
mod view;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use access::{Access, Direction, Position};
pub use disk::{Mode, delete};
pub use file::{File, Whence};
pub use hints::Pairs;
pub use view::{Representation, View};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
