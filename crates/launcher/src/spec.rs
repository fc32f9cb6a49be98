//! What to run, where and how.

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::hosts::Host;

/// One of a rank's outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stream {
    Out,
    Err,
}

/// The consumer of the ranks' output. It takes `(rank, stream, bytes)`: whole lines, but for a last one with no
/// end, one of over 1 MiB, and those of [`Spec::prompts`]. It runs on a thread of its own. While it blocks the
/// ranks' writes wait, and an error ends the job.
pub type Sink = Box<dyn FnMut(u32, Stream, &[u8]) -> std::io::Result<()> + Send>;

/// A command, and how many ranks run it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Program {
    pub command: OsString,
    pub arguments: Vec<OsString>,
    pub ranks: u32,
    /// Added to the environment of each host's agent. On this host, that is the caller's.
    pub variables: Vec<(OsString, OsString)>,
    /// Put in front of these colon-separated lists, such as `LD_LIBRARY_PATH`.
    pub prepended: Vec<(OsString, OsString)>,
    /// The working directory; by default the caller's.
    pub directory: Option<OsString>,
    /// Takes the place of [`Spec::hosts`] for this program.
    pub hosts: Vec<Host>,
}

/// A way to start a command on another host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Remote {
    /// A command like `ssh`: it takes a host and a line for that host's shell.
    Shell(Vec<OsString>),
    /// `srun`, inside an allocation.
    Slurm,
}

/// The description of a job.
#[derive(Clone, Debug)]
pub struct Spec {
    /// Ranks are numbered through the programs in order.
    pub programs: Vec<Program>,
    /// None means this host.
    pub hosts: Vec<Host>,
    pub remote: Remote,
    /// The command that calls [`serve`](crate::serve) on another host.
    pub agent: Vec<OsString>,
    /// How many other hosts' agents one process starts. Those start the rest.
    pub fan_out: usize,
    /// Whether to divide each host's processors among its ranks, if there are enough.
    pub bind: bool,
    /// Whether rank 0 reads the caller's standard input. The others never do.
    pub stdin: bool,
    /// Whether an unfinished line is passed on after a short pause, for a person who waits for it.
    pub prompts: bool,
    /// The rows and columns of the terminal that shows the output. Each rank's standard output is then one too.
    pub terminal: Option<[u16; 2]>,
    pub timeout: Option<Duration>,
    /// Whether the other ranks go on when one has died.
    pub keep_going: bool,
    /// The silence after which another host or a rank is lost.
    pub peer_timeout: Duration,
}

impl Spec {
    /// A job on this host, bound, with no input and no time limit.
    pub fn new(programs: Vec<Program>) -> Spec {
        Spec {
            programs,
            hosts: Vec::new(),
            remote: Remote::Shell(vec!["ssh".into()]),
            agent: vec!["tramline".into(), "agent".into()],
            fan_out: 32,
            bind: true,
            stdin: false,
            prompts: false,
            terminal: None,
            timeout: None,
            keep_going: false,
            peer_timeout: Duration::from_secs(60),
        }
    }
}
