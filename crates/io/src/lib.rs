//! MPI-IO on POSIX files.
//!
//! Every rank opens the file itself, and reads and writes it with `pread` and `pwrite`. Nothing is
//! cached here, and a write touches only its own bytes, so ranks need locks only in atomic mode and on
//! file systems such as NFS. Small blocks are joined into large accesses by ROMIO's two methods: data sieving
//! for reads, and two-phase I/O for collective writes.

mod access;
mod agreement;
mod buffer;
mod file;
mod filesystem;
mod hints;
mod independent;
mod mode;
mod mutex;
mod pointer;
mod posix;
mod sieving;
mod two_phase;
mod view;

pub use access::{Access, Direction, Position};
pub use file::{File, Whence};
pub use hints::Pairs;
pub use mode::Mode;
pub use posix::delete;
pub use view::{Representation, View};
