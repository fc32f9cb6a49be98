//! The shared-memory provider: a private ring for each pair of ranks that talk, cross-process copies
//! for large transfers, and a heap for windows and flags.

mod copies;
mod doorbell;
mod layout;
mod lent;
mod mapping;
mod meet;
mod node;
mod prefetcher;
mod provider;
mod reuse;
mod ring;
mod segment;
mod sync;
mod views;

pub use lent::{BlockRef, free_for_user};
pub use mapping::Mapping;
pub use meet::{Host, SegmentExchange, admit_job};
pub use node::{Block, Node, check_fits_in_memory};
pub use provider::Shm;
