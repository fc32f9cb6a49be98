//! How `tramline status` asks a running job what its ranks are doing.
//!
//! Tramline's launcher listens for its whole job. Under another launcher, or none, each rank listens for itself.
//! The sockets have abstract names, so nothing is left behind, and each end checks that the other is the same user.
//! Connecting is the question, and nothing is read from the asker.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::{Duration, Instant};

use rustix::net::{AddressFamily, SendFlags, SocketAddrUnix, SocketFlags, SocketType};
use rustix::process::geteuid;
use serde::{Deserialize, Serialize};

use crate::{decode, encode, socket};

const PREFIX: &str = "tramline-status";
/// How long a rank has to answer. It may have to read the program's symbols first.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
/// How long an asker may leave the answer unread.
const WRITE_TIMEOUT: Duration = Duration::from_secs(1);

/// What one rank is doing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Activity {
    pub rank: u32,
    /// A phrase that ranks at the same place in the program have in common, such as "in MPI_Recv".
    pub summary: String,
    /// Sentences about this rank alone, which lack their subject.
    pub details: Vec<String>,
}

impl Activity {
    pub fn new(rank: u32, summary: impl Into<String>) -> Activity {
        Activity { rank, summary: summary.into(), details: Vec::new() }
    }

    /// Stands in for the answer of a rank that gave none.
    pub fn silent(rank: u32) -> Activity {
        Activity::new(rank, "no answer: stopped, as in a debugger, or very slow")
    }
}

/// Someone who listens on this host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source {
    /// The job's launcher on this host, or the job's only process.
    pub process: u32,
    /// How many ranks the job has.
    pub size: u32,
    /// `None` for a launcher, which answers for all ranks.
    pub rank: Option<u32>,
    /// Keeps another user from taking the name first.
    random: u64,
}

fn is_same_user(stream: &UnixStream) -> bool {
    socket::credentials(stream).is_some_and(|peer| peer.uid == geteuid().as_raw())
}

impl Source {
    fn name(&self) -> String {
        let rank = self.rank.map_or("all".into(), |rank| rank.to_string());
        format!("{PREFIX}/{}/{}/{}/{rank}/{}", geteuid().as_raw(), self.process, self.size, self.random)
    }

    fn from_name(name: &str) -> Option<Source> {
        let rest = name.strip_prefix(&format!("@{PREFIX}/{}/", geteuid().as_raw()))?;
        let [process, size, rank, random] = rest.split('/').collect::<Vec<_>>()[..] else { return None };
        let (process, size, random) = (process.parse().ok()?, size.parse().ok()?, random.parse().ok()?);
        Some(Source { process, size, rank: rank.parse().ok(), random })
    }

    /// All that claim to be this user's, in order.
    pub fn all() -> io::Result<Vec<Source>> {
        let table = std::fs::read("/proc/net/unix")?;
        let table = String::from_utf8_lossy(&table);
        let mut sources: Vec<_> =
            table.lines().filter_map(|line| Source::from_name(line.rsplit(' ').next()?)).collect();
        // An accepted connection has its listener's name.
        sources.sort();
        sources.dedup();
        Ok(sources)
    }

    /// Puts the question, without waiting. Gives `None` if the listener is gone, or is another user's.
    pub fn ask(&self) -> Option<Question> {
        let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
        let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None).ok()?;
        rustix::net::connect(&socket, &SocketAddrUnix::new_abstract_name(self.name().as_bytes()).ok()?)
            .ok()?;
        let stream = UnixStream::from(socket);
        (stream.set_nonblocking(false).is_ok() && is_same_user(&stream)).then_some(Question(stream))
    }
}

/// A connection on which an answer is awaited.
pub struct Question(UnixStream);

impl Question {
    /// Gives `None` if no answer has come by then.
    pub fn answer(mut self, deadline: Instant) -> Option<Vec<Activity>> {
        let left = deadline.saturating_duration_since(Instant::now()).max(Duration::from_millis(1));
        let mut bytes = Vec::new();
        self.0.set_read_timeout(Some(left)).and_then(|()| self.0.read_to_end(&mut bytes)).ok()?;
        decode(&bytes).ok()
    }
}

/// The socket on which a launcher or a rank takes questions.
pub struct StatusListener(UnixListener);

impl StatusListener {
    /// The arguments are as in [`Source`].
    pub fn open(process: u32, size: u32, rank: Option<u32>) -> io::Result<StatusListener> {
        let source = Source { process, size, rank, random: RandomState::new().hash_one(process) };
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(source.name())?)?;
        listener.set_nonblocking(true).map(|()| StatusListener(listener))
    }

    /// Takes some of the waiting connections, and gives those of this user. An error will not pass by itself.
    pub fn accept(&self) -> io::Result<Vec<Asker>> {
        let mut askers = Vec::new();
        for _ in 0..16 {
            match self.0.accept() {
                Ok((stream, _)) => askers.extend(is_same_user(&stream).then_some(Asker(stream))),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        Ok(askers)
    }
}

impl AsFd for StatusListener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// The job's owner, who waits for an answer.
pub struct Asker(UnixStream);

impl Asker {
    pub fn tell(self, activities: &[Activity]) {
        let (Ok(bytes), Ok(())) = (encode(&activities), self.0.set_write_timeout(Some(WRITE_TIMEOUT))) else {
            return;
        };
        let mut rest = &bytes[..];
        while let Ok(sent @ 1..) = rustix::net::send(&self.0, rest, SendFlags::NOSIGNAL) {
            rest = &rest[sent..];
        }
        // A child of `fork` may hold the socket too.
        let _ = self.0.shutdown(std::net::Shutdown::Both);
    }
}
