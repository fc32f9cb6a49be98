//! How ranks find each other: PMI-1 on `PMI_FD`, which Tramline's launcher, MPICH's Hydra and Slurm speak.

mod codec;
mod job;
mod line;
mod news;
mod origin;
mod server;

pub use codec::{decode, encode};
pub use job::{Job, tell_launcher};
pub use line::Line;
pub use news::{LauncherEvent, Listener};
pub use server::{Action, Server};

/// Why a rank could not join or talk to its job: the cause and, if known, the cure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);
