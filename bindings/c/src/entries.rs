//! The exported functions, generated from `table/functions`.
//!
//! An exception that one of the program's callbacks throws passes through them. A panic never does.
#![allow(non_snake_case, unused_unsafe, unused_variables, clippy::undocumented_unsafe_blocks)]
#![allow(clippy::useless_conversion, clippy::redundant_closure)]

use crate::args::{Terminated, lengths};
use crate::errors::raise;
use crate::gate;
use crate::prelude::*;

/// Ends the process if a panic drops it. A C++ exception does not count as one.
struct AbortOnPanic;

impl Drop for AbortOnPanic {
    #[cold]
    #[inline(never)]
    fn drop(&mut self) {
        if std::thread::panicking() {
            std::process::abort();
        }
    }
}

include!(concat!(env!("OUT_DIR"), "/entries.rs"));
