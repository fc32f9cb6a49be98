//! How ranks find each other: PMI-1, PMI-2 and PMIx, one of which every launcher speaks.

mod client;
mod codec;
mod deadlock;
mod hosts;
mod inbox;
mod job;
mod line;
mod news;
mod origin;
mod parts;
mod pmi1;
mod pmi2;
mod pmix;
mod request;
mod server;
mod signals;
mod socket;
mod stall;
pub mod status;

use std::sync::Arc;

pub use codec::{decode, encode};
pub use deadlock::Deadlock;
pub use hosts::HostMap;
pub use inbox::Listener;
pub use job::{Job, tell_launcher};
pub use line::Line;
pub use news::LauncherEvent;
pub use request::{Command, MAX_REQUEST, Reply, Request, reply_line};
pub use server::{Action, Server};
pub use signals::without_signals;
pub use stall::{Blocked, Stall};

/// Why a rank could not join or talk to its job: the cause and, if known, the cure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

/// The name of a process, which is the same wherever it is used.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ProcessName {
    /// The launcher's name for the job.
    pub job: Arc<str>,
    pub rank: u32,
}

/// The number of one call of [`Bootstrap::publish`], which is the same on every rank of the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Round(pub u32);

/// What start-up and the look-up of addresses need of a launcher.
pub trait Bootstrap: Send + Sync {
    /// This process.
    fn name(&self) -> &ProcessName;

    /// How many ranks its job has.
    fn size(&self) -> u32;

    /// Where the launcher has put the ranks, if it tells. Every rank gets the same answer.
    fn hosts(&self) -> Result<Option<HostMap>, Error>;

    /// Publishes this process's value, if it has one, and returns when every rank of its job has called this.
    fn publish(&self, value: Option<&[u8]>) -> Result<Round, Error>;

    /// The value that a process has published. Any thread may call this with any lock held: it waits only for
    /// the launcher.
    fn look_up(&self, round: Round, process: &ProcessName) -> Result<Vec<u8>, Error>;

    /// Whether [`Bootstrap::look_up`] works during a barrier, and after this rank has finalized.
    fn always_answers(&self) -> bool;

    /// Says that this rank will not start, for a cause that the others do not know. If the launcher would leave
    /// them waiting, this ends the job.
    fn fail_start(&self, cause: &str);
}
