//! What to run, where and how.

use std::ffi::{OsStr, OsString};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tramline_topology::Ranges;

use crate::binding::{Binding, MemoryPolicy, Processors};
use crate::distribution::Distribution;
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
    /// Whether it does without [`Spec::environment`].
    pub ignores_environment: bool,
    /// Variables that it does not inherit.
    pub unset: Vec<OsString>,
    /// Put in front of these colon-separated lists, such as `LD_LIBRARY_PATH`.
    pub prepended: Vec<(OsString, OsString)>,
    /// The working directory; by default the caller's.
    pub directory: Option<OsString>,
    /// Takes the place of its index as the ranks' `MPI_APPNUM`.
    pub appnum: Option<u32>,
    /// Takes the place of [`Spec::hosts`] for this program.
    #[serde(skip)]
    pub hosts: Vec<Host>,
    /// On each host, its ranks get these in turn. If one program has any, all must.
    #[serde(skip)]
    pub processors: Vec<Processors>,
}

/// How many threads a value of `OMP_NUM_THREADS` asks for at the outermost level.
fn thread_count(value: &OsStr) -> Option<usize> {
    let count: u16 = value.to_str()?.split(',').next()?.trim().parse().ok()?;
    (count > 0).then_some(count.into())
}

impl Program {
    /// A variable's value in its ranks, if this process starts them and has been sent `environment`.
    pub fn variable(
        &self,
        name: impl AsRef<OsStr>,
        environment: &[(OsString, OsString)],
    ) -> Option<OsString> {
        let name = name.as_ref();
        let find = |list: &[(OsString, OsString)]| {
            list.iter().rfind(|pair| pair.0 == name).map(|pair| pair.1.clone())
        };
        let inherited =
            || find(environment).filter(|_| !self.ignores_environment).or_else(|| std::env::var_os(name));
        find(&self.variables)
            .or_else(|| inherited().filter(|_| !self.unset.iter().any(|unset| unset == name)))
    }

    /// How many threads each of its ranks is expected to run.
    pub(crate) fn threads(&self, environment: &[(OsString, OsString)]) -> usize {
        self.variable("OMP_NUM_THREADS", environment).and_then(|value| thread_count(&value)).unwrap_or(1)
    }
}

/// Finds the index of each rank's program.
pub(crate) fn program_of_rank(programs: &[Program]) -> impl Fn(u32) -> usize {
    let ends = programs.iter().scan(0, |end, program| {
        *end += program.ranks;
        Some(*end)
    });
    let ends: Vec<u32> = ends.collect();
    move |rank| ends.partition_point(|&end| end <= rank)
}

/// A way to start a command on another host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Remote {
    /// A command like `ssh`: it takes a host and a line for that host's shell.
    Shell(Vec<OsString>),
    /// Nothing: every host's agent runs on this one.
    Fork,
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
    pub distribution: Distribution,
    /// Added to the environment of the agents on other hosts.
    pub environment: Vec<(OsString, OsString)>,
    pub remote: Remote,
    /// The command that calls [`serve`](crate::serve) on another host.
    pub agent: Vec<OsString>,
    /// How many other hosts' agents one process starts. Those start the rest.
    pub fan_out: usize,
    pub binding: Binding,
    /// Whether each rank's standard error starts with a line that says where it is bound.
    pub reports_binding: bool,
    pub memory: Option<MemoryPolicy>,
    /// The ranks that read the caller's standard input. Each gets all of it.
    pub stdin: Ranges,
    /// Whether an unfinished line is passed on after a short pause, for a person who waits for it.
    pub prompts: bool,
    /// The rows and columns of the terminal that shows the output. Each rank's standard output is then one too.
    pub terminal: Option<[u16; 2]>,
    pub timeout: Option<Duration>,
    /// Whether the other ranks go on when one has died.
    pub keep_going: bool,
    /// The silence after which another host or a rank is lost.
    pub peer_timeout: Duration,
    /// `MPI_UNIVERSE_SIZE`, if that is not to be worked out.
    pub universe: Option<u32>,
    /// The port of the job that spawns this one.
    pub parent: Option<String>,
}

impl Spec {
    /// A job on this host, bound, with no input and no time limit.
    pub fn new(programs: Vec<Program>) -> Spec {
        Spec {
            programs,
            hosts: Vec::new(),
            distribution: Distribution::default(),
            environment: Vec::new(),
            remote: Remote::Shell(vec!["ssh".into()]),
            agent: vec!["tramline".into(), "agent".into()],
            fan_out: 32,
            binding: Binding::default(),
            reports_binding: false,
            memory: None,
            stdin: Ranges::default(),
            prompts: false,
            terminal: None,
            timeout: None,
            keep_going: false,
            peer_timeout: Duration::from_secs(60),
            universe: None,
            parent: None,
        }
    }

    /// How many ranks it has.
    pub(crate) fn size(&self) -> u32 {
        self.programs.iter().map(|program| program.ranks).fold(0, u32::saturating_add)
    }

    /// `MPI_UNIVERSE_SIZE`: the hosts' slots or else this one's processors, unless the job has more ranks.
    pub fn universe(&self) -> u32 {
        let room = || match self.hosts.is_empty() {
            true => rustix::thread::sched_getaffinity(None).map_or(1, |set| set.count()),
            false => self.hosts.iter().map(|host| host.slots).fold(0, u32::saturating_add),
        };
        self.universe.unwrap_or_else(|| room().min(crate::MAX_RANKS).max(self.size()))
    }
}
