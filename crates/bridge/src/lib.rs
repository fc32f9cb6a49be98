//! The Rust API's calls into a runtime, as C-compatible values.
//!
//! A Rust program runs [`execute`] itself. A Rust library inside a C program reaches the copy in the
//! host's `libmpi` through [`SYMBOL`], so the process has one runtime, whichever compilers built the two.
//!
//! Programs and libraries of different releases meet here. So these types only grow: new calls, operations,
//! elements and error classes go at the end of their lists. A release that adds a call adds a symbol too, so that its
//! Rust libraries refuse an older host. A host answers to all the symbols.

mod call;
mod collective;
mod execute;

use std::ffi::CStr;

pub use call::{Call, Callback, Failure, Handle, Notify, Reply, Span, Sync, Window};
pub use collective::{Collective, Combine, Kind, Parts};
pub use execute::{execute, serve};

/// The name of the host's [`Entry`].
pub const SYMBOL: &CStr = c"tramline_bridge_2";

/// Runs a call, and returns true; or reports a failure, and returns false.
pub type Entry =
    unsafe extern "C" fn(comm: Handle, call: &Call, reply: &mut Reply, failure: &Failure) -> bool;
