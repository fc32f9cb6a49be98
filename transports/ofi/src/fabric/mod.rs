//! libfabric behind Rust types. Nothing here knows of ranks or frames.

mod endpoint;
mod library;
mod object;
mod offer;
mod registration;
mod sys;

pub use endpoint::{Completion, Context, Direction, Endpoint, Piece};
pub use library::Code;
pub use offer::{Facts, Offer, offers};
pub use registration::Registration;
