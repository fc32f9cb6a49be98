//! The access mode of a file.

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
