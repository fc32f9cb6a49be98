//! A cache of memory registrations, generic over what a registration is.
//!
//! Registering pins pages, which is slow, so a [`Cache`] keeps a registration after its use. That is
//! only right while the same pages stay at those addresses. The cache learns of `munmap`, `mremap`,
//! `madvise` and `brk` through userfaultfd, and does not keep what it cannot watch: anything but
//! private anonymous memory, or all memory where userfaultfd is denied.

mod cache;
mod limit;
mod maps;
mod spans;
#[cfg(test)]
mod tests;
mod uffd;
mod watch;
mod watcher;

pub use cache::{Cache, Stats};
pub use limit::{default_budget, explain_refusal, pin_limit};

/// Addresses from one page boundary up to another.
type Span = std::ops::Range<usize>;
