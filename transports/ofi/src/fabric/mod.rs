//! libfabric behind Rust types. Nothing here knows of ranks or frames.

mod endpoint;
mod library;
mod offer;
mod sys;

pub use endpoint::{Completion, Context, Direction, Endpoint, Piece, Registration};
pub use library::Code;
pub use offer::{Facts, Offer, offers};
