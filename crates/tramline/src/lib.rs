//! Messages, collectives and one-sided memory access between processes, over shared memory, UDP, verbs or
//! libfabric. It is MPI's model in safe Rust, and needs no MPI installed.
//!
//! [`launch_with`] starts the ranks, so `cargo run` and `cargo test` are all that it takes:
//!
//! ```
//! let totals = tramline::launch_with(4, 10, |world, scale: usize| {
//!     Ok(world.all_reduce_one(scale * world.rank(), tramline::Sum)?)
//! })?;
//! assert_eq!(totals, [60; 4]);
//! # Ok::<(), tramline::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | send and receive slices of plain data, or serde values | [`Comm::send`], [`Comm::recv`], [`Comm::send_value`] |
//! | overlap transfers that borrow their buffers | [`Comm::scope`] |
//! | await, time out or cancel a transfer | [`Transfer`] |
//! | broadcast, gather, scatter and reduce | the collectives of [`Comm`], also in a [`Scope`] or as a [`Collective`] future |
//! | read and write other ranks' memory | [`Window`] |
//! | arrange ranks in grids, graphs and groups | [`Grid`], [`Comm::graph`], [`Group`], [`Comm::intercomm`] |
//! | start more ranks, or connect to another job | [`Comm::spawn`], [`Program`], [`Port`] |
//! | read and write one file together | [`File`] |
//! | go on after a rank has failed | [`Comm::agree`], [`Comm::revoke`], [`Comm::shrink`] |
//! | choose providers and limits | [`Builder`] |
//! | be a library inside a C program | [`Comm::adopt`] |
//!
//! Plain data is any [`Pod`] type. Ranks exchange its bytes, and do not check that they mean the same type.

#![warn(missing_docs)]
#![doc(test(attr(deny(warnings))))]

mod adopt;
mod buffer;
mod collectives;
mod comm;
mod error;
mod exchange;
mod file;
mod future;
mod group;
mod intercomm;
mod launch;
mod messages;
mod object;
mod recovery;
mod request;
mod scope;
mod span;
mod spawn;
mod topology;
mod transfer;
mod values;
mod window;

pub use adopt::Adoption;
pub use buffer::{Buffer, BufferMut, Strided};
pub use bytemuck::Pod;
pub use collectives::reduce::{Builtin, Integer, Max, Min, Number, Product, Reduce, Sum};
pub use comm::Comm;
pub use error::{Error, ErrorKind, Result};
pub use file::{Block, File};
pub use future::{Collective, Finish};
pub use group::Group;
pub use launch::{Builder, LogLevel, OnDeadlock, Provider, RankResult, launch, launch_with};
pub use messages::Status;
pub use scope::{Receiving, Scope};
pub use spawn::{Port, Program};
pub use topology::Grid;
pub use transfer::{Persistent, Transfer};
pub use window::{Borrowed, Epoch, Get, Local, Window};
