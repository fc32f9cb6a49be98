//! What the head and an agent tell each other.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::failure::Cause;
use crate::launch::Launch;
use crate::placement::JobHost;
use crate::spec::Stream;

/// Entries of PMI's key-value store.
pub type KeyValues = Vec<(String, String)>;

/// The effect of a rank's failure on the other ranks.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Severity {
    /// They cannot go on.
    Fatal,
    /// They can go on, once they are told.
    Recoverable,
    /// None: it had finalized, or in a job that keeps going, had never initialized.
    Harmless,
}

/// A message from the head to an agent.
#[derive(Serialize, Deserialize)]
pub enum ToAgent {
    /// Comes first: the agent's own host in the job's mapping.
    Host(u32, JobHost),
    /// Comes second. It is the same for all other hosts.
    Launch(Launch),
    /// Some of what the ranks put before the barrier.
    KeyValues(KeyValues),
    /// Every rank of the job is in the barrier.
    BarrierOut,
    /// More for rank 0, or if empty, the end. The next waits for [`ToHead::StdinAck`].
    Stdin(Vec<u8>),
    /// The sink took so many bytes.
    OutputAck(usize),
    Signal(i32),
    /// A rank has died, for this reason, and the job goes on.
    Lost(u32, String),
    /// A [`ToHead::Stopped`] from some host.
    Stopped {
        ranks: Vec<u32>,
        is_stopped: bool,
    },
    /// Have the ranks say what they wait for.
    Explain,
    /// Send the ranks this signal, and kill what is left after the grace period.
    Terminate {
        signal: i32,
        grace: Duration,
    },
    Heartbeat,
}

/// A message from an agent to the head.
#[derive(Serialize, Deserialize)]
pub enum ToHead {
    /// The host's first rank has entered a barrier.
    BarrierBegun,
    /// So has its last, and they had put these.
    BarrierIn(KeyValues),
    Output {
        rank: u32,
        stream: Stream,
        bytes: Vec<u8>,
    },
    StdinAck,
    /// A rank ended well.
    Exited(u32),
    Failed {
        rank: Option<u32>,
        cause: Cause,
        severity: Severity,
    },
    /// These ranks have been stopped, or run again.
    Stopped {
        ranks: Vec<u32>,
        is_stopped: bool,
    },
    /// The ranks have said what they wait for.
    Explained,
    /// Comes last: nothing of the job is left on the host.
    Done,
    Heartbeat,
}
