//! The state that the agent's event handlers share.

use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::process::ChildStdin;
use std::time::{Duration, Instant};

use mio::Interest;
use tramline_bootstrap::Server;

use super::fetch::Fetches;
use super::rank::Rank;
use super::stalls::Stalls;
use super::subreaper::Subreaper;
use crate::binding::Claims;
use crate::buffers::WriteQueue;
use crate::connection::Connection;
use crate::launch::Launch;
use crate::messages::ToHead;
use crate::poller::Poller;
use crate::spec::Stream;

/// How long a filter that a rank started, such as `tee`, may go on writing after the ranks have ended.
pub const LINGER: Duration = Duration::from_millis(500);

/// A reason for the agent to wake, some with a rank's index on this host. Those of one turn are handled in this
/// order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    Head,
    Signal,
    ClientExit(usize),
    Pmi(usize),
    Output(usize, Stream),
    Exit(usize),
    DeferredFailure(usize),
    /// Work for the checks that every turn makes.
    Other,
}

/// The part of the launcher that looks after one host's ranks.
pub struct Agent {
    pub head: Connection,
    pub head_timeout: Option<Duration>,
    pub poller: Poller<Event>,
    pub server: Server,
    pub fetches: Fetches,
    pub ranks: Vec<Rank>,
    /// Dropped after the ranks.
    pub subreaper: Option<Subreaper>,
    pub keep_going: bool,
    pub has_failed: bool,
    /// Whether the ranks are meant to load Tramline, and none has been found on another MPI.
    pub expects_tramline: bool,
    /// When to kill what is left.
    pub deadline: Option<Instant>,
    pub running_ranks: usize,
    /// The earliest time to look through the children again for those that have ended.
    pub next_exit_scan: Instant,

    /// Whether a rank is in the barrier, and how many are in it or lost.
    pub is_barrier_begun: bool,
    pub arrived: usize,

    /// The lines that have told the ranks of the job's losses so far.
    pub losses: String,
    /// The job's ranks that are stopped.
    pub stopped: BTreeSet<u32>,
    /// When to look for stopped ranks on this host.
    pub next_stop_scan: Instant,
    pub peer_timeout: Duration,
    /// During a diagnosis, the ranks that may not have said yet what they wait for.
    pub explaining: Option<Vec<usize>>,
    pub stalls: Stalls,

    pub open_outputs: usize,
    /// The outputs that wait for their turn to be read.
    pub ready_outputs: VecDeque<(usize, Stream)>,
    /// Bytes of output that the head has not acknowledged.
    pub unacked_output: usize,
    /// The input of each rank that reads the launcher's, and what it has yet to take.
    pub stdin: Vec<(ChildStdin, WriteQueue)>,
    pub owes_stdin_ack: bool,
    /// Keeps other jobs off the ranks' cores.
    pub claims: Option<Claims>,
}

impl Agent {
    pub fn new(
        mut head: Connection,
        server: Server,
        launch: &Launch,
        host: usize,
        is_standalone: bool,
    ) -> io::Result<Agent> {
        head.set_timeout(launch.head_timeout);
        Ok(Agent {
            head,
            head_timeout: launch.head_timeout,
            poller: Poller::new()?,
            server,
            fetches: Fetches::new(launch.mapping.clone(), host),
            ranks: Vec::new(),
            subreaper: is_standalone.then(Subreaper::new).transpose()?,
            keep_going: launch.keep_going,
            has_failed: false,
            expects_tramline: launch
                .programs
                .iter()
                .all(|program| program.prepended.iter().any(|(name, _)| name == "LD_AUDIT")),
            deadline: None,
            running_ranks: 0,
            next_exit_scan: Instant::now(),
            is_barrier_begun: false,
            arrived: 0,
            losses: String::new(),
            stopped: BTreeSet::new(),
            next_stop_scan: Instant::now(),
            peer_timeout: launch.peer_timeout,
            explaining: None,
            stalls: Stalls::default(),
            open_outputs: 0,
            ready_outputs: VecDeque::new(),
            unacked_output: 0,
            stdin: Vec::new(),
            owes_stdin_ack: false,
            claims: None,
        })
    }

    /// Sends the head what is queued, or a heartbeat if one is due.
    pub fn flush_head(&mut self) {
        if self.head.is_heartbeat_due() {
            self.head.send(&ToHead::Heartbeat);
        }
        self.head.flush();
    }

    /// Sends a rank what is queued for it. Its next request is awaited only when all of that has gone.
    pub fn flush_replies(&mut self, index: usize) {
        let Rank { requests, replies, .. } = &mut self.ranks[index];
        if let Some(socket) = &requests.fd {
            replies.flush(socket);
            let interest = if replies.is_empty() { Interest::READABLE } else { Interest::WRITABLE };
            self.poller.watch(socket, interest, Event::Pmi(index));
        }
    }

    pub fn signal(&self, signal: i32) {
        self.ranks.iter().for_each(|rank| rank.process.signal(signal));
    }

    /// Signals the ranks, and kills what is left after the grace period.
    pub fn terminate(&mut self, signal: i32, grace: Duration) {
        self.signal(signal);
        self.deadline = Some(Instant::now() + grace);
    }
}
