//! Groups, communicators, windows and collectives: MPI's objects and semantics, once, for both the C and
//! the Rust interface.
//!
//! Every type here may be used from any thread. Operations that involve several ranks are `async`:
//! [`Runtime::block_on`] makes one blocking, and [`Runtime::spawn`] makes it a request.

mod allocation;
mod backoff;
mod buffered;
mod channel;
pub mod coll;
mod comm;
pub mod create;
mod diagnosis;
pub mod dynamic;
mod error;
mod exchange;
mod fork;
mod group;
mod group_sets;
mod helper;
mod loss;
mod messages;
mod notices;
mod partitioned;
mod progress;
mod request;
mod runtime;
mod stack;
mod stall;
pub mod startup;
mod task;
mod tcp;
pub mod topology;
mod ulfm;
mod window;

pub use allocation::deallocate;
pub use backoff::Waiting;
pub use buffered::SendBuffer;
pub use channel::{Channel, Sequence};
pub use comm::{Comm, Context};
pub use diagnosis::note_call;
pub use error::{Class, Error, Result};
pub use exchange::Snapshot;
pub use fork::{fork_refusal, is_fork_child};
pub use group::Group;
pub use group_sets::Similarity;
pub use helper::AsyncProgress;
pub use messages::{MAX_TAG, Message, Mode, PROC_NULL};
pub use partitioned::Partitioned;
pub use request::Pending;
pub use runtime::{Launcher, Runtime, Setup};
pub use stall::Callers;
pub use tramline_engine::{ANY_SOURCE, ANY_TAG, Config, Counter, FAST_PATHS, Request, Status, this_thread};
pub use ulfm::Agreed;
pub use window::{Flavor, LockKind, Place, RmaFastPath, Window};

/// The open providers, with shared memory as the one within the node.
pub type Fabric = tramline_engine::Fabric<tramline_shm::Shm>;
type Engine = tramline_engine::Engine<tramline_shm::Shm>;
