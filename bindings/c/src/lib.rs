//! MPI's C interface: argument checks, handles and error classes over `tramline-runtime`.
//!
//! This source is compiled three times: for the standard ABI, with `cfg(mpich)` for MPICH's, and with
//! `cfg(openmpi)` for Open MPI's. `abi` and `extensions` hold what differs. `entries` is generated from the
//! tables in `table/`, and calls the plain Rust functions of the other modules.

// MPI sets the parameter lists.
#![allow(clippy::too_many_arguments)]

#[macro_use]
mod errors;

mod abi;
mod adopt;
mod args;
mod attributes;
mod coll;
mod comm;
mod convert;
mod create;
mod datatype;
mod entries;
mod environment;
#[cfg(any(mpich, openmpi))]
mod extensions;
mod extras;
mod fortran;
mod gate;
mod gpu;
mod group;
mod handle;
mod hardware;
mod info;
mod io;
mod op;
mod ordered;
mod p2p;
mod processes;
mod quick;
mod request;
mod rma;
mod sanitizer;
mod session;
mod status;
mod tools;
mod topology;
mod ulfm;

/// What nearly every module needs.
mod prelude {
    pub use crate::abi::*;
    pub use crate::args::{Address, Callback, Count, count, size};
    pub use crate::args::{Array, ArrayMut, Input, Ptr, Text, TextMut, Wide, Wides};
    pub use crate::args::{Buffer, PendingRecv, PendingSend, RecvBuf, SendBuf};
    pub use crate::datatype::buffer;
    pub use crate::environment::runtime;
    pub use crate::errors::{Error, Result};
    pub use crate::extras::{Extended, Extras, Predefined};
    pub use crate::handle::*;
    pub use std::ffi::c_int;
    pub use std::sync::{Arc, Mutex};

    /// A panic ends the process, so no lock is ever seen poisoned.
    pub fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
        mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}
