//! Why a job did not succeed.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::signals::name;

/// The kind of a failure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// The rank ended with this status, which is not 0.
    Exited(i32),
    /// The rank died of this signal.
    Killed(i32),
    Aborted {
        code: i32,
        message: String,
    },
    /// The rank joined the job, and ended with status 0 without finalizing.
    Unfinalized,
    /// The rank ended with status 0 while others waited for it to join.
    Absent,
    TimedOut(Duration),
    /// Every rank was blocked, and nothing was in flight.
    Deadlock,
    /// The launcher got this signal.
    Interrupted(i32),
    /// The job could not be started or kept going.
    Launcher {
        status: u8,
        message: String,
    },
}

impl Cause {
    /// What an agent or a relay says to a head that comes back, which must not take the ranks' end for a success.
    pub(crate) fn silent_head() -> Cause {
        let message = "ended its ranks, since the launcher was silent for TRAMLINE_PEER_TIMEOUT".into();
        Cause::Launcher { status: 1, message }
    }
}

/// A job's first failure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub rank: Option<u32>,
    pub host: Option<String>,
    pub cause: Cause,
}

impl Failure {
    pub(crate) fn launcher(status: u8, message: impl ToString) -> Failure {
        Cause::Launcher { status, message: message.to_string() }.into()
    }

    /// The exit status that tells of this failure. It is 0 only for an abort with the code 0.
    pub fn status(&self) -> u8 {
        match self.cause {
            Cause::Aborted { code: 0, .. } => 0,
            Cause::Exited(code) | Cause::Aborted { code, .. } => (code as u8).max(1),
            Cause::Killed(signal) | Cause::Interrupted(signal) => 128 | signal as u8,
            Cause::Unfinalized | Cause::Absent => 1,
            Cause::TimedOut(_) | Cause::Deadlock => 124,
            Cause::Launcher { status, .. } => status,
        }
    }
}

impl From<Cause> for Failure {
    fn from(cause: Cause) -> Failure {
        Failure { rank: None, host: None, cause }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Failure {
        Failure::launcher(1, format!("the launcher cannot go on: {error}"))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.rank, &self.host) {
            (Some(rank), Some(host)) => write!(f, "rank {rank} on {host} ")?,
            (None, Some(host)) => write!(f, "host {host} ")?,
            _ => {}
        }
        match &self.cause {
            Cause::Exited(code) => write!(f, "exited with status {code}"),
            Cause::Killed(signal) => write!(f, "was killed by {}", name(*signal)),
            Cause::Aborted { code, message } if message.is_empty() => write!(f, "aborted with code {code}"),
            Cause::Aborted { code, message } => write!(f, "aborted with code {code}: {message}"),
            Cause::Unfinalized => write!(f, "ended without calling MPI_Finalize"),
            Cause::Absent => write!(f, "ended without calling MPI_Init, while other ranks wait for it"),
            Cause::TimedOut(limit) => write!(f, "the job ran past its timeout of {} s", limit.as_secs_f64()),
            Cause::Deadlock => write!(f, "the job was ended, since it is deadlocked"),
            Cause::Interrupted(signal) => write!(f, "the job was ended by {}", name(*signal)),
            Cause::Launcher { message, .. } => f.write_str(message),
        }
    }
}

impl std::error::Error for Failure {}
