//! The engine's lock.

mod biased;
mod sync;
#[cfg(test)]
mod tests;

pub use biased::{Guard, Lock, UnlockHook};
pub use sync::this_thread;
