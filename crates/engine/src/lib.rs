//! Matching, the eager and rendezvous protocols, flow control and one-sided batches, over any provider.
//!
//! An [`Engine`] never blocks: it starts operations, and [`Engine::poll`] moves them on. It lives behind
//! a [`Lock`]. It knows peers by their rank in the job, and communicators only as a context number.

mod arrivals;
pub mod bytes;
mod engine;
mod links;
mod lock;
mod loopback;
mod loss;
mod matching;
mod notices;
mod numbered;
mod outbox;
mod overdraft;
mod peer;
mod receive;
mod rendezvous;
mod requests;
pub mod rma;
mod send;
mod single_copy;
mod sleep;
mod stats;
mod unfinished;
mod wire;

pub use engine::{Config, Engine};
pub use links::{Fabric, Path, Router};
pub use lock::{Guard, Lock, UnlockHook, this_thread};
pub use matching::{ANY_SOURCE, ANY_TAG, Envelope};
pub use requests::{Fault, Outcome, Request, Status};
pub use single_copy::BEYOND_CACHE;
pub use sleep::{Sleep, Wakeup};
pub use stats::Counter;
pub use tramline_transport::Rank;
pub use unfinished::Unfinished;

/// Numbers from this one on stand for processes of other jobs. No job has so many ranks.
pub const FIRST_FOREIGN: Rank = 1 << 24;

/// Whether the shortcuts in front of each operation's general path are built in.
pub const FAST_PATHS: bool = !cfg!(feature = "no-fast-paths");
