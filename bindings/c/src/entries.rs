//! The exported functions, generated from `table/functions`.
//!
//! They are `extern "C"`, so a panic ends the process and never unwinds into the caller.
#![allow(non_snake_case, unused_unsafe, unused_variables, clippy::undocumented_unsafe_blocks)]

use crate::args::FromC;
use crate::errors::{raise, unsupported};
use crate::prelude::*;
use std::ffi::c_void;

include!(concat!(env!("OUT_DIR"), "/entries.rs"));
