//! Messages, collectives and one-sided memory access between processes, over shared memory, UDP, verbs or
//! libfabric. It is MPI's model in safe Rust, and needs no MPI installed.
//!
//! [`launch`] starts the ranks, so `cargo run` and `cargo test` are all that it takes:
//!
//! ```
//! tramline::launch(4, |world| {
//!     let mut total = [world.rank() as u64];
//!     world.all_reduce(&mut total, tramline::Sum)?;
//!     assert_eq!(total, [6]);
//!     Ok(())
//! })?;
//! # Ok::<(), tramline::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | send and receive slices of plain data, or serde values | [`Comm::send`], [`Comm::recv`], [`Comm::send_value`] |
//! | overlap transfers that borrow their buffers | [`Comm::scope`] |
//! | await, time out or cancel a transfer | [`Transfer`] |
//! | broadcast, gather, scatter and reduce | the collectives of [`Comm`] |
//! | read and write other ranks' memory | [`Window`] |
//! | choose providers and limits | [`Builder`] |
//! | be a library inside a C program | [`Comm::adopt`] |
//!
//! Plain data is any [`Pod`] type. Ranks exchange its bytes, and do not check that they mean the same type.

#![warn(missing_docs)]
#![doc(test(attr(deny(warnings))))]

mod adopt;
mod buffer;
mod builder;
mod collectives;
mod comm;
mod entry;
mod epoch;
mod error;
mod launch;
mod messages;
mod object;
mod request;
mod scope;
mod span;
mod transfer;
mod window;

pub use adopt::Adoption;
pub use buffer::{Buffer, BufferMut, Strided};
pub use builder::{Builder, LogLevel, Provider};
pub use bytemuck::Pod;
pub use collectives::reduce::{Integer, Max, Min, Number, Product, Reduce, Sum};
pub use comm::Comm;
pub use epoch::{Epoch, Get};
pub use error::{Error, ErrorKind, Result};
pub use launch::{RankResult, launch};
pub use messages::Status;
pub use scope::{Receiving, Scope};
pub use transfer::Transfer;
pub use window::{Local, Window};
