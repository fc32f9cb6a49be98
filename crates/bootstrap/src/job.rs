//! A rank's connection to its launcher.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::str::FromStr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rustix::io::{FdFlags, fcntl_getfd, fcntl_setfd, retry_on_intr};
use rustix::net::{SendFlags, send, sockopt::socket_type};

use crate::origin::number;
use crate::{Error, Line, Listener};

/// Set by a launcher that takes pipelined requests, and a message with an abort.
pub(crate) const OURS: &str = "tramline";
/// How many requests may wait for their replies, well within a socket's buffer.
const PIPELINE: usize = 32;

enum Replies {
    Read(BufReader<UnixStream>),
    /// By a [`Listener`].
    Passed(Receiver<Line>),
}

impl Replies {
    fn next(&mut self) -> Option<Line> {
        let mut line = Line(String::new());
        match self {
            Replies::Read(lines) => lines.read_line(&mut line.0).is_ok_and(|len| len > 0).then_some(line),
            Replies::Passed(lines) => lines.recv().ok(),
        }
    }
}

struct Session {
    replies: Replies,
    exchanges: u32,
}

struct Link {
    socket: UnixStream,
    session: Mutex<Session>,
    /// The most characters in a value.
    value_limit: usize,
    /// Whether the launcher is Tramline's.
    ours: bool,
}

/// The job that this process is a rank of.
pub struct Job {
    rank: u32,
    size: u32,
    appnum: u32,
    name: String,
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
    fn session(&self) -> MutexGuard<'_, Session> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn send(&self, text: &str) -> Result<(), Error> {
        let mut rest = text.as_bytes();
        while !rest.is_empty() {
            let sent = retry_on_intr(|| send(&self.socket, rest, SendFlags::NOSIGNAL));
            rest = &rest[sent.map_err(|error| Error(format!("the launcher is gone: {error}")))?..];
        }
        Ok(())
    }

    /// Sends the requests, and gives their replies.
    fn ask(&self, session: &mut Session, requests: &[String]) -> Result<Vec<Line>, Error> {
        let mut replies = Vec::new();
        for batch in requests.chunks(if self.ours { PIPELINE } else { 1 }) {
            self.send(&batch.iter().map(|request| format!("cmd={request}\n")).collect::<String>())?;
            for request in batch {
                let closed =
                    || Error("the launcher closed its connection; another rank may have failed".into());
                let reply = session.replies.next().ok_or_else(closed)?;
                if reply.get("rc").is_some_and(|code| code != "0") {
                    return Err(Error(format!("the launcher refused `{request}`: {}", reply.0.trim())));
                }
                replies.push(reply);
            }
        }
        Ok(replies)
    }

    fn ask_one(&self, request: &str) -> Result<Line, Error> {
        Ok(self.ask(&mut self.session(), &[request.into()])?.remove(0))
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
            return Ok(Job { rank: 0, size: 1, appnum: 0, name: "single".into(), link: None });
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
        let copy =
            fcntl_setfd(&socket, FdFlags::CLOEXEC).map_err(Into::into).and_then(|()| socket.try_clone());
        let replies = BufReader::new(copy.map_err(|error| Error(format!("cannot use PMI_FD: {error}")))?);
        let mut link = Link {
            socket,
            session: Mutex::new(Session { replies: Replies::Read(replies), exchanges: 0 }),
            value_limit: 0,
            ours: false,
        };
        link.ours = link.ask_one("init pmi_version=1 pmi_subversion=1")?.get(OURS).is_some();
        let facts =
            link.ask(&mut link.session(), &["get_maxes", "get_appnum", "get_my_kvsname"].map(String::from))?;
        // Servers count the key and the command against the line's length too.
        link.value_limit = (field::<usize>(&facts[0], "vallen_max")? / 4 * 3).max(32);
        let appnum = field::<i64>(&facts[1], "appnum")?.max(0) as u32;
        Ok(Job { rank, size, appnum, name: field(&facts[2], "kvsname")?, link: Some(Arc::new(link)) })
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
        self.link.as_ref().map(|link| link.socket.as_fd())
    }

    /// This process's rank.
    pub fn rank(&self) -> u32 {
        self.rank
    }

    /// How many ranks there are.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// Which of the job's programs this is.
    pub fn appnum(&self) -> u32 {
        self.appnum
    }

    /// The launcher's name for the job.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Gives every rank's card, in rank order. All ranks must call this.
    pub fn exchange(&self, card: &[u8]) -> Result<Vec<Vec<u8>>, Error> {
        let Some(link) = self.link.as_ref().filter(|_| self.size > 1) else { return Ok(vec![card.to_vec()]) };
        let mut session = link.session();
        session.exchanges += 1;
        let round = session.exchanges;
        let key =
            |rank: usize, part: usize| format!("kvsname={} key=tramline-{round}-{rank}-{part}", self.name);
        // A card is in hexadecimal, ends with a dot, and is cut into values that the launcher takes.
        let text = hex::encode(card) + ".";
        let parts = text.as_bytes().chunks(link.value_limit).map(String::from_utf8_lossy).enumerate();
        let puts = parts.map(|(part, value)| format!("put {} value={value}", key(self.rank as usize, part)));
        link.ask(&mut session, &puts.chain(["barrier_in".into()]).collect::<Vec<_>>())?;
        let mut texts = vec![String::new(); self.size as usize];
        for part in 0.. {
            let open: Vec<usize> = (0..texts.len()).filter(|&rank| !texts[rank].ends_with('.')).collect();
            if open.is_empty() {
                break;
            }
            let gets: Vec<_> = open.iter().map(|&rank| format!("get {}", key(rank, part))).collect();
            for (rank, reply) in open.into_iter().zip(link.ask(&mut session, &gets)?) {
                texts[rank] += &field::<String>(&reply, "value")?;
            }
        }
        let damaged = |error| Error(format!("a card from the launcher is damaged: {error}"));
        texts.iter().map(|text| hex::decode(text.trim_end_matches('.')).map_err(damaged)).collect()
    }

    /// Returns when every rank has called this.
    pub fn barrier(&self) -> Result<(), Error> {
        self.link.as_ref().map_or(Ok(()), |link| link.ask_one("barrier_in").map(drop))
    }

    /// Says that this rank has started up, and wants the news. `None` if the launcher has none to give.
    pub fn listen(&self) -> Result<Option<Listener>, Error> {
        let Some(link) = self.link.as_ref().filter(|link| link.ours) else { return Ok(None) };
        link.send("cmd=tramline_listen\n")?;
        let (replies, passed) = channel();
        match std::mem::replace(&mut link.session().replies, Replies::Passed(passed)) {
            Replies::Read(lines) => Ok(Some(Listener { lines, replies })),
            Replies::Passed(_) => Err(Error("this rank listens to its launcher already".into())),
        }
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
    /// Other launchers have hung up by then. Nobody reads the reply.
    pub fn set_needed(&self, is_needed: bool) {
        let request = if is_needed { "cmd=init pmi_version=1 pmi_subversion=1\n" } else { "cmd=finalize\n" };
        let _ = self.link.as_ref().filter(|link| link.ours).map(|link| link.send(request));
    }

    /// Ends the job with this status. Tramline's launcher prints the message; otherwise this rank does.
    /// With `alone`, a job that goes on without its dead only loses this rank.
    pub fn abort(&self, code: i32, message: &str, alone: bool) -> ! {
        if !send_abort(code, message, alone) {
            let _ = writeln!(std::io::stderr(), "tramline: rank {}: {message}", self.rank);
            let _ = self.link.as_ref().map(|link| link.send(&format!("cmd=abort exitcode={code}\n")));
        }
        // SAFETY: ends the process without running exit handlers, which might call back into the library.
        unsafe { libc::_exit(code) }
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
