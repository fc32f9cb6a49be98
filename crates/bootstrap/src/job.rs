//! A rank's membership of its job, under whichever launcher.

use std::io::Write;
use std::os::fd::FromRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::Pid;

use crate::client::{Client, Identity};
use crate::origin::number;
use crate::pmi1::Pmi1;
use crate::pmi2::Pmi2;
use crate::pmix::{self, Pmix};
use crate::{Bootstrap, Error, HostMap, Listener, ProcessName, Reply, Request, Round, Stall, socket};

/// The status of a job whose start fails: MPI's `MPI_ERR_OTHER`.
const START_FAILED: i32 = 16;

/// A rank's connection to its launcher.
enum Launcher {
    None,
    /// Tramline's, which speaks PMI-1 with additions.
    Own(Arc<Pmi1>),
    /// Another, and the name of its protocol.
    Other(Box<dyn Client>, &'static str),
}

/// The job that this process is a rank of, and its launcher.
pub struct Job {
    identity: Identity,
    rounds: AtomicU32,
    launcher: Launcher,
    launcher_process: Option<Pid>,
}

static JOINED: AtomicBool = AtomicBool::new(false);
/// Outlives the [`Job`], so that a rank whose start fails can still say why.
static OWN_LAUNCHER: OnceLock<Arc<Pmi1>> = OnceLock::new();

fn is_slurm_daemon(process: Pid) -> bool {
    std::fs::read(format!("/proc/{}/comm", process.as_raw_pid())).is_ok_and(|name| name == b"slurmstepd\n")
}

impl Job {
    fn new(identity: Identity, launcher: Launcher, launcher_process: Option<Pid>) -> Job {
        Job { identity, rounds: 0.into(), launcher, launcher_process }
    }

    /// Whether a launcher started this process and waits for it to join.
    pub fn is_launched() -> bool {
        !JOINED.load(Ordering::Relaxed) && (socket::find().is_some() || pmix::awaits_this_process())
    }

    /// Joins the launcher's job; without a launcher, this is a job of one rank.
    pub fn join() -> Result<Job, Error> {
        if !Job::is_launched() && !JOINED.load(Ordering::Relaxed) {
            crate::origin::check_alone()?;
            return Ok(Job::new(Identity::new("single", 0, 1, 0), Launcher::None, None));
        }
        if JOINED.swap(true, Ordering::Relaxed) {
            return Err(Error("this process has joined its job before, and cannot join it again".into()));
        }
        let Some(fd) = socket::find() else {
            let (client, identity) = Pmix::join()?;
            let process = pmix::launcher_process().and_then(|pid| Pid::from_raw(pid as i32));
            return Ok(Job::new(identity, Launcher::Other(Box::new(client), "PMIx"), process));
        };
        let place =
            number("PMI_RANK").zip(number("PMI_SIZE")).filter(|(rank, size): &(u32, u32)| rank < size);
        let (rank, size) =
            place.ok_or_else(|| Error("PMI_FD is set without a valid PMI_RANK and PMI_SIZE".into()))?;
        // SAFETY: the launcher handed this descriptor to whoever joins, and that happens once.
        let socket = unsafe { UnixStream::from_raw_fd(fd) };
        fcntl_setfd(&socket, FdFlags::CLOEXEC)
            .map_err(|error| Error(format!("cannot use PMI_FD: {error}")))?;
        let process = socket::peer(&socket);
        // Hydra would agree to PMI-2 too, but its fence does not wait for the other ranks.
        if let Ok(name) = std::env::var("PMI_JOBID")
            && process.is_some_and(is_slurm_daemon)
            && socket::agrees_to_pmi2(&socket)?
        {
            let (client, identity) = Pmi2::join(socket, &name, rank, size)?;
            return Ok(Job::new(identity, Launcher::Other(Box::new(client), "PMI-2"), process));
        }
        let job = Job { launcher_process: process, ..Job::over(socket, rank, size)? };
        let _ = job.own().map(|client| OWN_LAUNCHER.set(client.clone()));
        Ok(job)
    }

    /// Greets the launcher at the other end of `socket` in PMI-1. The fuzz target starts here.
    #[doc(hidden)]
    pub fn over(socket: UnixStream, rank: u32, size: u32) -> Result<Job, Error> {
        let (client, identity) = Pmi1::join(socket, rank, size)?;
        let launcher = match client.is_ours {
            true => Launcher::Own(Arc::new(client)),
            false => Launcher::Other(Box::new(client), "PMI-1"),
        };
        Ok(Job::new(identity, launcher, None))
    }

    fn own(&self) -> Option<&Arc<Pmi1>> {
        if let Launcher::Own(client) = &self.launcher { Some(client) } else { None }
    }

    fn client(&self) -> Option<&dyn Client> {
        match &self.launcher {
            Launcher::None => None,
            Launcher::Own(client) => Some(&**client),
            Launcher::Other(client, _) => Some(&**client),
        }
    }

    /// Whether this is a launcher's job, rather than one that the process made for itself.
    pub fn has_launcher(&self) -> bool {
        self.client().is_some()
    }

    /// Whether the launcher is Tramline's, which ends the job when a rank dies.
    pub fn has_own_launcher(&self) -> bool {
        self.own().is_some()
    }

    /// The kind of launcher, in words.
    pub fn describe_launcher(&self) -> String {
        match self.launcher {
            Launcher::None => "no launcher".into(),
            Launcher::Own(_) => "Tramline's launcher".into(),
            Launcher::Other(_, protocol) => format!("another launcher, through {protocol}"),
        }
    }

    /// The launcher's process on this host, from which all ranks here descend.
    pub fn launcher_process(&self) -> Option<Pid> {
        self.launcher_process
    }

    /// That process, if the launcher is `srun`.
    pub fn slurm_daemon(&self) -> Option<Pid> {
        self.launcher_process.filter(|&process| is_slurm_daemon(process))
    }

    /// This process's rank.
    pub fn rank(&self) -> u32 {
        self.identity.name.rank
    }

    /// How many ranks there are.
    pub fn size(&self) -> u32 {
        self.identity.size
    }

    /// Which of the job's programs this is.
    pub fn appnum(&self) -> u32 {
        self.identity.appnum
    }

    /// How many ranks the launcher has room for in all, if it tells.
    pub fn universe(&self) -> Option<u32> {
        self.identity.universe
    }

    /// The port to connect to, if another job has spawned this one.
    pub fn parent(&self) -> Option<&str> {
        self.identity.parent.as_deref()
    }

    /// Asks Tramline's launcher, and waits for its reply. `None` under any other, or none.
    pub fn request(&self, request: &Request) -> Option<Reply> {
        self.own().map(|client| client.request(request).unwrap_or_else(|error| Err(error.0)))
    }

    /// In a spawned job, tells the launcher whether this rank's failure concerns other jobs.
    pub fn set_connected(&self, is_connected: bool) {
        self.own().filter(|_| self.parent().is_some()).inspect(|client| client.set_connected(is_connected));
    }

    /// Returns when every rank has called this.
    pub fn barrier(&self) -> Result<(), Error> {
        self.client().map_or(Ok(()), Client::barrier)
    }

    /// Says that this rank has started up, and wants the news. `None` if the launcher has none to give.
    pub fn listen(&self) -> Result<Option<Listener>, Error> {
        self.own().map(|client| client.listen()).transpose()
    }

    /// Answers [`LauncherEvent::Explain`](crate::LauncherEvent::Explain).
    pub fn explained(&self) {
        self.own().into_iter().for_each(|client| client.explained());
    }

    /// Tells Tramline's launcher how this rank's stall stands.
    pub fn tell_stall(&self, stall: &Stall) {
        let _ = self.own().map(|client| client.tell_stall(stall));
    }

    /// Tells the launcher that this rank may end.
    pub fn finalize(&self) -> Result<(), Error> {
        self.client().map_or(Ok(()), Client::finalize)
    }

    /// After [`Job::finalize`], tells Tramline's launcher whether this rank's end would be a failure again.
    /// Other launchers have hung up by then.
    pub fn set_needed(&self, is_needed: bool) {
        let _ = self.own().map(|client| if is_needed { client.init().map(drop) } else { client.finalize() });
    }

    /// Ends the job with this status. Tramline's launcher prints the message; otherwise this rank does.
    /// With `alone`, a job that goes on without its dead only loses this rank.
    pub fn abort(&self, code: i32, message: &str, alone: bool) -> ! {
        if !send_abort(code, message, alone) {
            // One write keeps the line whole, though the launcher may kill this rank at any time.
            let _ = std::io::stderr()
                .write_all(format!("tramline: rank {}: {message}\n", self.rank()).as_bytes());
            self.client().into_iter().for_each(|client| client.abort(code));
        }
        // SAFETY: ends the process without running exit handlers, which might call back into the library.
        unsafe { libc::_exit(code) }
    }
}

impl Bootstrap for Job {
    fn name(&self) -> &ProcessName {
        &self.identity.name
    }

    fn size(&self) -> u32 {
        self.identity.size
    }

    fn hosts(&self) -> Result<Option<HostMap>, Error> {
        self.client().filter(|_| self.size() > 1).map_or(Ok(None), Client::hosts)
    }

    fn publish(&self, value: Option<&[u8]>) -> Result<Round, Error> {
        let round = Round(self.rounds.fetch_add(1, Ordering::Relaxed) + 1);
        if let Some(client) = self.client().filter(|_| self.size() > 1) {
            value.map_or_else(|| client.barrier(), |value| client.publish(round, value))?;
        }
        Ok(round)
    }

    fn look_up(&self, round: Round, process: &ProcessName) -> Result<Vec<u8>, Error> {
        let client =
            self.client().ok_or_else(|| Error("there is no launcher to ask for an address".into()))?;
        client.get(round, process)
    }

    fn always_answers(&self) -> bool {
        self.has_own_launcher()
    }

    fn fail_start(&self, cause: &str) {
        if !self.has_own_launcher() {
            self.abort(START_FAILED, cause, false);
        }
    }
}

/// Has Tramline's launcher end the job with this status and message, so that a failure on many ranks is
/// told once. Gives `false` if this process has not joined a job of that launcher.
pub fn tell_launcher(code: i32, message: &str) -> bool {
    send_abort(code, message, false)
}

fn send_abort(code: i32, message: &str, alone: bool) -> bool {
    OWN_LAUNCHER.get().is_some_and(|client| client.abort_with(code, message, alone).is_ok())
}
