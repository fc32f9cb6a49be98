//! The shared-memory provider: a private ring for each pair of ranks that talk, cross-process copies
//! for large transfers, and a heap for windows and flags.
//!
//! The engine knows [`Shm`] by type and calls its inherent methods, so the small-message path has no
//! dynamic dispatch.

mod copies;
mod copy;
mod doorbell;
mod lent;
mod mapping;
mod meet;
mod node;
mod pages;
mod prefetcher;
mod provider;
mod reuse;
mod ring;
mod segment;
mod sync;
mod views;

pub use copy::{copy, stream};
pub use lent::{BlockRef, free_for_user};
pub use mapping::Mapping;
pub use meet::{Host, SegmentExchange, admit_job};
pub use node::{Block, Node, check_fits_in_memory};
pub use pages::prepare_to_fill;
pub use provider::Shm;
