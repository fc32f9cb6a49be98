//! The harness of the tests that run jobs on an installed Tramline. docs/testing.md shows how to use it.
//!
//! A test binary declares its cases in [`Group`]s. [`main`] installs and builds what the selected cases need,
//! and runs the binary again for each. So a case has a process, a scratch folder and, if it asks,
//! namespaces of its own. It fails by panicking.

mod check;
mod command;
mod files;
mod group;
pub mod hosts;
mod job;
mod machine;
mod prepare;
mod runner;
mod suite;

pub use check::{REST, capture, check, counter_sum, eventually, glob_matches, says, skip, sleep, within};
pub use command::{Cmd, Output, cmd, export, quote, run, shell, unset};
pub use files::{exists, prefix, read, root, scratch, tools, write, write_random, write_script};
pub use group::{Group, Load};
pub use job::{Job, STUBBORN, kill, marked, start};
pub use machine::{allowed_cpus, cpu_count, last_cpu};
pub use prepare::{MPICH, WARNINGS};
pub use runner::main;
pub use rustix::process::Signal;
pub use suite::Suite;
