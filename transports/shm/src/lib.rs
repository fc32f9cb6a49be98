//! The shared-memory provider: a private ring for each pair of ranks that talk, cross-process copies
//! for large transfers, and a heap for windows and flags.
//!
//! The engine knows [`Shm`] by type and calls its inherent methods, so the small-message path has no
//! dynamic dispatch.

mod copy;
mod door;
mod joint;
mod lent;
mod mapping;
mod meet;
mod node;
mod pages;
mod provider;
mod reuse;
mod ring;
mod segment;
mod streak;
mod sync;
mod views;

pub use copy::{copy, stream};
pub use lent::{Share, take_back};
pub use mapping::Mapping;
pub use meet::{Host, Lobby, admit_job};
pub use node::{Block, Node, check_fits_in_memory};
pub use pages::prepare_to_fill;
pub use provider::Shm;
