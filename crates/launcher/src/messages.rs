//! What the head and an agent tell each other.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Cause, Program, Stream};

pub type Pairs = Vec<(String, String)>;

/// Where rank 0 reads from.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    Nothing,
    /// The agent's own standard input, which is the head's.
    Inherited,
    /// [`Order::Input`].
    Carried,
}

/// How much the other ranks need one that has failed.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Need {
    /// They cannot go on.
    Vital,
    /// They can go on, once they are told.
    Missed,
    /// It had finalized, or in a job that keeps going, had never joined.
    None,
}

/// An agent's work.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub name: String,
    pub programs: Vec<Program>,
    /// Each rank's host, and the agent's own.
    pub nodes: Vec<u32>,
    pub node: u32,
    pub bind: bool,
    pub input: Input,
    pub prompts: bool,
    pub terminal: Option<[u16; 2]>,
    pub keep_going: bool,
    /// The silence after which ranks give each other up.
    pub peer_timeout: Duration,
    /// The silence after which the other end is lost. There is none within a host.
    pub patience: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Comes first, and once.
    Start(Plan),
    /// Some of what the ranks put before the barrier.
    Learn(Pairs),
    /// Every rank of the job is in the barrier.
    Release,
    /// More for rank 0, or if empty, the end. The next waits for [`Report::InputTaken`].
    Input(Vec<u8>),
    /// The sink took so many bytes.
    Printed(usize),
    Signal(i32),
    /// A rank has died, for this reason, and the job goes on.
    Lost(u32, String),
    /// A [`Report::Stopped`] from some host.
    Stopped {
        ranks: Vec<u32>,
        is_stopped: bool,
    },
    /// Have the ranks say what they wait for.
    Explain,
    /// Send the ranks this signal, and kill what is left after the grace.
    Stop {
        signal: i32,
        grace: Duration,
    },
    Beat,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    /// The host's first rank has entered a barrier.
    Waiting,
    /// So has its last, and they had put these.
    Arrived(Pairs),
    Output {
        rank: u32,
        stream: Stream,
        bytes: Vec<u8>,
    },
    InputTaken,
    /// A rank ended well.
    Ended(u32),
    Failed {
        rank: Option<u32>,
        cause: Cause,
        need: Need,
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
    Beat,
}
