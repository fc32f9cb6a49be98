//! A rank's connection to its launcher.

use std::io::Write;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::str::FromStr;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustix::io::{FdFlags, fcntl_getfd, fcntl_setfd, retry_on_intr};
use rustix::net::{SendFlags, send, sockopt::socket_type};

use crate::inbox::Inbox;
use crate::origin::number;
use crate::{Bootstrap, Error, HostMap, Line, Listener, ProcessName, Round, parts};

/// Set by a launcher that takes pipelined requests, and a message with an abort.
pub(crate) const OURS: &str = "tramline";
/// How many requests may wait for their replies, well within a socket's buffer.
const PIPELINE: usize = 32;

/// The status of a job whose start fails: MPI's `MPI_ERR_OTHER`.
const START_FAILED: i32 = 16;

/// The socket to the launcher.
struct Link {
    inbox: Arc<Inbox>,
    /// Held from a request until its reply, since replies do not say which request they answer.
    turn: Mutex<()>,
    /// The most characters in a value.
    value_limit: usize,
    /// Whether the launcher is Tramline's.
    ours: bool,
}

/// The job that this process is a rank of, and its launcher, which speaks PMI-1.
pub struct Job {
    name: ProcessName,
    size: u32,
    appnum: u32,
    rounds: AtomicU32,
    link: Option<Arc<Link>>,
}

/// Outlives the [`Job`], so that a rank whose start fails can still say why.
static LINK: OnceLock<Arc<Link>> = OnceLock::new();

fn field<T: FromStr>(line: &Line, key: &str) -> Result<T, Error> {
    let value = line.get(key).and_then(|value| value.parse().ok());
    value.ok_or_else(|| Error(format!("the launcher's reply has no valid `{key}`: {}", line.0.trim())))
}

/// The launcher's socket, if `PMI_FD` names an open one that no rank has taken. A rank marks it to be
/// closed on exec, so a program that the rank starts finds none, and is a job of its own.
fn launcher_socket() -> Option<RawFd> {
    let fd = number::<RawFd>("PMI_FD").filter(|&fd| fd >= 0)?;
    // SAFETY: the descriptor is only asked about; if it is not open, the calls fail.
    let borrowed = unsafe { BorrowedFd::borrow_raw(fd) };
    (socket_type(borrowed).is_ok() && !fcntl_getfd(borrowed).ok()?.contains(FdFlags::CLOEXEC)).then_some(fd)
}

impl Link {
    fn send(&self, text: &str) -> Result<(), Error> {
        let mut rest = text.as_bytes();
        while !rest.is_empty() {
            let sent = retry_on_intr(|| send(&self.inbox.socket, rest, SendFlags::NOSIGNAL));
            rest = &rest[sent.map_err(|error| Error(format!("the launcher is gone: {error}")))?..];
        }
        Ok(())
    }

    /// Waits for the end of a barrier, or for any other reply.
    fn reply(&self, ends_barrier: bool) -> Result<Line, Error> {
        let reply = self.inbox.reply(|line| (line.get("cmd") == Some("barrier_out")) == ends_barrier);
        reply.ok_or_else(|| Error("the launcher closed its connection; another rank may have failed".into()))
    }

    /// Sends the requests, and gives their replies, which may be refusals.
    fn send_requests(&self, requests: &[String]) -> Result<Vec<Line>, Error> {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        let mut replies = Vec::new();
        for batch in requests.chunks(if self.ours { PIPELINE } else { 1 }) {
            self.send(&batch.iter().map(|request| format!("cmd={request}\n")).collect::<String>())?;
            for _ in batch {
                replies.push(self.reply(false)?);
            }
        }
        Ok(replies)
    }

    /// Sends the requests, and gives their replies if all are granted.
    fn ask(&self, requests: &[String]) -> Result<Vec<Line>, Error> {
        requests
            .iter()
            .zip(self.send_requests(requests)?)
            .map(|(request, reply)| granted(request, reply))
            .collect()
    }

    fn ask_one(&self, request: &str) -> Result<Line, Error> {
        Ok(self.ask(&[request.into()])?.remove(0))
    }

    fn barrier(&self) -> Result<(), Error> {
        // Tramline's launcher answers other threads meanwhile. Others take one request at a time.
        let _turn = (!self.ours).then(|| self.turn.lock().unwrap_or_else(PoisonError::into_inner));
        self.send("cmd=barrier_in\n")?;
        granted("barrier_in", self.reply(true)?).map(drop)
    }
}

fn granted(request: &str, reply: Line) -> Result<Line, Error> {
    match reply.get("rc") {
        None | Some("0") => Ok(reply),
        Some(_) => Err(Error(format!("the launcher refused `{request}`: {}", reply.0.trim()))),
    }
}

impl Job {
    /// Whether a launcher started this process and waits for it to join.
    pub fn is_launched() -> bool {
        launcher_socket().is_some()
    }

    /// Joins the launcher's job; without a launcher, this is a job of one rank.
    pub fn join() -> Result<Job, Error> {
        static JOINED: AtomicBool = AtomicBool::new(false);
        let Some(fd) = launcher_socket() else {
            if JOINED.load(Ordering::Relaxed) {
                return Err(Error("this process has joined its job before, and cannot join it again".into()));
            }
            crate::origin::check_alone()?;
            let name = ProcessName { job: "single".into(), rank: 0 };
            return Ok(Job { name, size: 1, appnum: 0, rounds: 0.into(), link: None });
        };
        let place =
            number("PMI_RANK").zip(number("PMI_SIZE")).filter(|(rank, size): &(u32, u32)| rank < size);
        let (rank, size) =
            place.ok_or_else(|| Error("PMI_FD is set without a valid PMI_RANK and PMI_SIZE".into()))?;
        if JOINED.swap(true, Ordering::Relaxed) {
            return Err(Error("another thread is joining the job".into()));
        }
        // SAFETY: the launcher handed this descriptor to whoever joins, and that happens once.
        let job = Job::over(unsafe { UnixStream::from_raw_fd(fd) }, rank, size)?;
        let _ = job.link.clone().map(|link| LINK.set(link));
        Ok(job)
    }

    /// Greets the launcher at the other end of `socket`. The fuzz target starts here.
    #[doc(hidden)]
    pub fn over(socket: UnixStream, rank: u32, size: u32) -> Result<Job, Error> {
        let inbox =
            fcntl_setfd(&socket, FdFlags::CLOEXEC).map_err(Into::into).and_then(|()| Inbox::new(socket));
        let inbox = Arc::new(inbox.map_err(|error| Error(format!("cannot use PMI_FD: {error}")))?);
        let mut link = Link { inbox, turn: Mutex::new(()), value_limit: 0, ours: false };
        link.ours = link.ask_one("init pmi_version=1 pmi_subversion=1")?.get(OURS).is_some();
        let facts = link.ask(&["get_maxes", "get_appnum", "get_my_kvsname"].map(String::from))?;
        // Servers count the key and the command against the line's length too.
        link.value_limit = (field::<usize>(&facts[0], "vallen_max")? / 4 * 3).max(32);
        let appnum = field::<i64>(&facts[1], "appnum")?.max(0) as u32;
        let name = ProcessName { job: field::<String>(&facts[2], "kvsname")?.into(), rank };
        Ok(Job { name, size, appnum, rounds: 0.into(), link: Some(Arc::new(link)) })
    }

    /// Whether this is a launcher's job, rather than one that the process made for itself.
    pub fn has_launcher(&self) -> bool {
        self.link.is_some()
    }

    /// Whether the launcher is Tramline's, which ends the job when a rank dies.
    pub fn has_own_launcher(&self) -> bool {
        self.link.as_ref().is_some_and(|link| link.ours)
    }

    /// The socket to the launcher's process on this host, if there is one.
    pub fn launcher_socket(&self) -> Option<BorrowedFd<'_>> {
        self.link.as_ref().map(|link| link.inbox.socket.as_fd())
    }

    /// This process's rank.
    pub fn rank(&self) -> u32 {
        self.name.rank
    }

    /// How many ranks there are.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// Which of the job's programs this is.
    pub fn appnum(&self) -> u32 {
        self.appnum
    }

    /// Returns when every rank has called this.
    pub fn barrier(&self) -> Result<(), Error> {
        self.link.as_ref().map_or(Ok(()), |link| link.barrier())
    }

    /// Says that this rank has started up, and wants the news. `None` if the launcher has none to give.
    pub fn listen(&self) -> Result<Option<Listener>, Error> {
        let Some(link) = self.link.as_ref().filter(|link| link.ours) else { return Ok(None) };
        link.send("cmd=tramline_listen\n")?;
        Ok(Some(Listener(link.inbox.clone())))
    }

    /// Answers [`LauncherEvent::Explain`](crate::LauncherEvent::Explain).
    pub fn explained(&self) {
        let _ = self.link.as_ref().map(|link| link.send("cmd=tramline_explained\n"));
    }

    /// Tells the launcher that this rank may end.
    pub fn finalize(&self) -> Result<(), Error> {
        self.link.as_ref().map_or(Ok(()), |link| link.ask_one("finalize").map(drop))
    }

    /// After [`Job::finalize`], tells Tramline's launcher whether this rank's end would be a failure again.
    /// Other launchers have hung up by then.
    pub fn set_needed(&self, is_needed: bool) {
        let request = if is_needed { "init pmi_version=1 pmi_subversion=1" } else { "finalize" };
        let _ = self.link.as_ref().filter(|link| link.ours).map(|link| link.ask_one(request));
    }

    /// Ends the job with this status. Tramline's launcher prints the message; otherwise this rank does.
    /// With `alone`, a job that goes on without its dead only loses this rank.
    pub fn abort(&self, code: i32, message: &str, alone: bool) -> ! {
        if !send_abort(code, message, alone) {
            let _ = writeln!(std::io::stderr(), "tramline: rank {}: {message}", self.rank());
            let _ = self.link.as_ref().map(|link| link.send(&format!("cmd=abort exitcode={code}\n")));
        }
        // SAFETY: ends the process without running exit handlers, which might call back into the library.
        unsafe { libc::_exit(code) }
    }
}

impl Bootstrap for Job {
    fn name(&self) -> &ProcessName {
        &self.name
    }

    fn size(&self) -> u32 {
        self.size
    }

    fn hosts(&self) -> Result<Option<HostMap>, Error> {
        let Some(link) = self.link.as_ref().filter(|_| self.size > 1) else { return Ok(None) };
        let request = format!("get kvsname={} key=PMI_process_mapping", self.name.job);
        let reply = link.send_requests(&[request])?.remove(0);
        Ok(reply.get("value").and_then(|value| HostMap::parse(value, self.size)))
    }

    fn publish(&self, value: Option<&[u8]>) -> Result<Round, Error> {
        let round = Round(self.rounds.fetch_add(1, Ordering::Relaxed) + 1);
        if let Some(link) = self.link.as_ref().filter(|_| self.size > 1) {
            let parts =
                value.into_iter().flat_map(|value| parts::split(round, self.rank(), value, link.value_limit));
            let puts =
                parts.map(|(key, text)| format!("put kvsname={} key={key} value={text}", self.name.job));
            link.ask(&puts.collect::<Vec<_>>())?;
            link.barrier()?;
        }
        Ok(round)
    }

    fn look_up(&self, round: Round, process: &ProcessName) -> Result<Vec<u8>, Error> {
        let link =
            self.link.as_ref().ok_or_else(|| Error("there is no launcher to ask for an address".into()))?;
        parts::join(round, process.rank, |key| {
            field(&link.ask_one(&format!("get kvsname={} key={key}", process.job))?, "value")
        })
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
    let request = format!("cmd=abort exitcode={code} alone={alone} {OURS}={}\n", hex::encode(message));
    LINK.get().is_some_and(|link| link.ours && link.send(&request).is_ok())
}
