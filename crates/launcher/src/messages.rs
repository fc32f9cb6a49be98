//! What the head and an agent tell each other.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tramline_bootstrap::status::Activity;
use tramline_bootstrap::{Blocked, Reply, Request};

use crate::failure::Cause;
use crate::launch::Launch;
use crate::spec::Stream;
use crate::tree::{KeyValues, Published, Starter, Subtree};

/// An agent or a relay sends no more output while its parent has yet to acknowledge this much.
pub const MAX_UNACKED_OUTPUT: usize = 1 << 20;

/// One host's request for what the ranks of another have published in one round.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Fetch {
    pub owner: usize,
    pub asker: usize,
    pub round: u32,
}

/// A message from one agent to another, which goes up the tree and down again.
#[derive(Clone, Serialize, Deserialize)]
pub enum Lookup {
    Request(Fetch),
    /// It is empty if the owner's agent has ended.
    Reply(Fetch, KeyValues),
}

impl Lookup {
    /// The host that it is for.
    pub fn destination(&self) -> usize {
        match self {
            Lookup::Request(fetch) => fetch.owner,
            Lookup::Reply(fetch, _) => fetch.asker,
        }
    }
}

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

/// A message from the head to an agent. A relay passes it to all its children, unless it says otherwise.
#[derive(Clone, Serialize, Deserialize)]
pub enum ToAgent {
    /// Comes first: the receiver's own host and those that it is to start, and how to start them.
    Hosts(Subtree, Starter),
    /// Comes second. It is the same for all other hosts.
    Launch(Box<Launch>),
    /// To a relay: a message for one host.
    For(usize, Box<ToAgent>),
    Lookup(Lookup),
    /// Some of what the ranks put before the barrier.
    KeyValues(KeyValues),
    /// Every rank of the job is in the barrier.
    BarrierOut,
    /// More input, or if empty, its end. The next waits for [`ToHead::StdinAck`].
    Stdin(Vec<u8>),
    /// The sink or the relay has taken so many bytes from this child.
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
    /// Have the ranks confirm that they are stalled. The number tells this question from earlier ones.
    Confirm(u32),
    /// The answer to a [`ToHead::Request`].
    Reply {
        rank: u32,
        number: u32,
        reply: Reply,
    },
    /// Have each rank say what it is doing, for `tramline status`.
    Describe,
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
    BarrierIn(Published),
    /// From a relay: the message of one host.
    From(usize, Box<ToHead>),
    /// From a relay: it could not start these hosts, so its parent should try.
    Unstarted(Subtree),
    Lookup(Lookup),
    Output {
        rank: u32,
        stream: Stream,
        bytes: Vec<u8>,
    },
    StdinAck,
    /// None of the host's ranks reads input any more.
    StdinClosed,
    /// In a job that keeps going: the host's ranks have all started up.
    Listening,
    /// The host is lost, and with it all of these, which were reached through it.
    HostsLost(Vec<usize>, Cause),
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
    /// All living ranks of the host have been blocked for long, or that is no longer so.
    Stalled(bool),
    /// Their answers to a [`ToAgent::Confirm`], by rank. If one cannot confirm, `Stalled(false)` comes instead.
    Confirmed(u32, Vec<(u32, Blocked)>),
    /// A rank's request, with its number for it.
    Request {
        rank: u32,
        number: u32,
        request: Request,
    },
    /// A rank of a spawned job is connected to another job, or no longer.
    Connected {
        rank: u32,
        is_connected: bool,
    },
    /// One rank's answer to [`ToAgent::Describe`].
    Described(Activity),
    /// Comes last: nothing of the job is left on the host.
    Done,
    Heartbeat,
}
