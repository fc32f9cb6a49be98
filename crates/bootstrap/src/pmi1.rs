//! The client of PMI-1, which MPICH's Hydra serves, and Tramline's launcher with some additions.

use std::os::unix::net::UnixStream;
use std::str::FromStr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use crate::client::{Client, Identity, hung_up};
use crate::inbox::Inbox;
use crate::request::{MAX_REQUEST, REPLY};
use crate::{
    Error, HostMap, Line, Listener, ProcessName, Reply, Request, Round, Stall, encode, parts, socket,
};

/// Set by a launcher that takes pipelined requests, and a message with an abort.
pub const OURS: &str = "tramline";
/// How many requests may wait for their replies, well within a socket's buffer.
const PIPELINE: usize = 32;
const BARRIER: &str = "barrier_in";

/// A rank's connection to a launcher that speaks PMI-1.
pub struct Pmi1 {
    inbox: Arc<Inbox>,
    /// Held from a request until its reply, since replies do not say which request they answer.
    turn: Mutex<()>,
    /// Held while a line is written.
    writing: Mutex<()>,
    /// The most characters in a value.
    value_limit: usize,
    /// Whether the launcher is Tramline's.
    pub is_ours: bool,
    identity: Identity,
    /// How many [`Request`]s have been made.
    requests: AtomicU32,
}

fn field<T: FromStr>(line: &Line, key: &str) -> Result<T, Error> {
    let value = line.get(key).and_then(|value| value.parse().ok());
    value.ok_or_else(|| Error(format!("the launcher's reply has no valid `{key}`: {}", line.0.trim())))
}

fn granted(request: &str, reply: Line) -> Result<Line, Error> {
    match reply.get("rc") {
        None | Some("0") => Ok(reply),
        Some(_) => Err(Error(format!("the launcher refused `{request}`: {}", reply.0.trim()))),
    }
}

impl Pmi1 {
    pub fn join(socket: UnixStream, rank: u32, size: u32) -> Result<(Pmi1, Identity), Error> {
        let inbox =
            Arc::new(Inbox::new(socket).map_err(|error| Error(format!("cannot use PMI_FD: {error}")))?);
        let identity = Identity::new("", rank, size, 0);
        let mut client = Pmi1 {
            inbox,
            turn: Mutex::new(()),
            writing: Mutex::new(()),
            value_limit: 0,
            is_ours: false,
            identity,
            requests: 0.into(),
        };
        let greeting = client.init()?;
        client.is_ours = greeting.get(OURS).is_some();
        let facts = client.ask(&["get_maxes", "get_appnum", "get_my_kvsname"].map(String::from))?;
        // Servers count the key and the command against the line's length too.
        client.value_limit = (field::<usize>(&facts[0], "vallen_max")? / 4 * 3).max(32);
        let appnum = field::<i64>(&facts[1], "appnum")?.max(0) as u32;
        let identity = Identity {
            universe: field(&greeting, "universe").ok(),
            parent: greeting.get("parent").map(String::from),
            ..Identity::new(field::<String>(&facts[2], "kvsname")?, rank, size, appnum)
        };
        client.identity = identity.clone();
        Ok((client, identity))
    }

    fn send(&self, text: &str) -> Result<(), Error> {
        // A long line leaves in several writes. An abort, which may come from a signal's handler, waits for no lock.
        let _whole = (!text.starts_with("cmd=abort"))
            .then(|| self.writing.lock().unwrap_or_else(PoisonError::into_inner));
        socket::send(&self.inbox.socket, text)
    }

    /// Waits for the end of a barrier, or for any other reply.
    fn reply(&self, ends_barrier: bool) -> Result<Line, Error> {
        let is_wanted = |command: Option<&str>| {
            command != Some(REPLY) && (command == Some("barrier_out")) == ends_barrier
        };
        self.inbox.reply(|line| is_wanted(line.get("cmd"))).ok_or_else(hung_up)
    }

    /// Sends the requests, and gives their replies, which may be refusals. The end of a barrier is not awaited.
    fn send_requests(&self, requests: &[String]) -> Result<Vec<Line>, Error> {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        let mut replies = Vec::new();
        for batch in requests.chunks(if self.is_ours { PIPELINE } else { 1 }) {
            self.send(&batch.iter().map(|request| format!("cmd={request}\n")).collect::<String>())?;
            for _ in batch.iter().filter(|request| *request != BARRIER) {
                replies.push(self.reply(false)?);
            }
        }
        Ok(replies)
    }

    /// Sends the requests, and gives their replies if all are granted.
    fn ask(&self, requests: &[String]) -> Result<Vec<Line>, Error> {
        let replies = requests.iter().zip(self.send_requests(requests)?);
        replies.map(|(request, reply)| granted(request, reply)).collect()
    }

    fn ask_one(&self, request: &str) -> Result<Line, Error> {
        Ok(self.ask(&[request.into()])?.remove(0))
    }

    /// Tells the launcher that this rank must finalize before it ends.
    pub fn init(&self) -> Result<Line, Error> {
        self.ask_one("init pmi_version=1 pmi_subversion=1")
    }
}

/// The additions of Tramline's launcher.
impl Pmi1 {
    pub fn listen(&self) -> Result<Listener, Error> {
        self.send("cmd=tramline_listen\n").map(|()| Listener(self.inbox.clone()))
    }

    pub fn explained(&self) {
        let _ = self.send("cmd=tramline_explained\n");
    }

    pub fn tell_stall(&self, stall: &Stall) -> Result<(), Error> {
        self.send(&format!("cmd=tramline_stall value={}\n", hex::encode(encode(stall)?)))
    }

    /// Other threads may talk to the launcher while this waits.
    pub fn request(&self, request: &Request) -> Result<Reply, Error> {
        let number = self.requests.fetch_add(1, Ordering::Relaxed).to_string();
        let line = format!("cmd=tramline_request number={number} value={}\n", hex::encode(encode(request)?));
        if line.len() > MAX_REQUEST {
            return Err(Error(format!("the names and arguments have over {} bytes in all", MAX_REQUEST / 2)));
        }
        self.send(&line)?;
        let is_wanted = |line: &Line| line.get("cmd") == Some(REPLY) && line.get("number") == Some(&number);
        let reply = self.inbox.reply(is_wanted).ok_or_else(hung_up)?;
        Ok(reply.bytes("value").ok_or_else(|| reply.text("error")))
    }

    pub fn set_connected(&self, is_connected: bool) {
        let _ = self.send(&format!("cmd=tramline_connected value={is_connected}\n"));
    }

    pub fn abort_with(&self, code: i32, message: &str, alone: bool) -> Result<(), Error> {
        self.send(&format!("cmd=abort exitcode={code} alone={alone} {OURS}={}\n", hex::encode(message)))
    }
}

impl Client for Pmi1 {
    fn hosts(&self) -> Result<Option<HostMap>, Error> {
        let request = format!("get kvsname={} key=PMI_process_mapping", self.identity.name.job);
        let reply = self.send_requests(&[request])?.remove(0);
        Ok(reply.get("value").and_then(|value| HostMap::parse(value, self.identity.size)))
    }

    fn publish(&self, round: Round, value: &[u8]) -> Result<(), Error> {
        let ProcessName { job, rank } = &self.identity.name;
        let parts = parts::split(round, *rank, value, self.value_limit).into_iter();
        let puts = parts.map(|(key, text)| format!("put kvsname={job} key={key} value={text}"));
        // Tramline's launcher takes the barrier with the value, which spares a round trip.
        self.ask(&puts.chain(self.is_ours.then(|| BARRIER.into())).collect::<Vec<_>>())?;
        if self.is_ours { self.reply(true).map(drop) } else { self.barrier() }
    }

    fn barrier(&self) -> Result<(), Error> {
        // Tramline's launcher answers other threads meanwhile. Others take one request at a time.
        let _turn = (!self.is_ours).then(|| self.turn.lock().unwrap_or_else(PoisonError::into_inner));
        self.send(&format!("cmd={BARRIER}\n"))?;
        granted(BARRIER, self.reply(true)?).map(drop)
    }

    fn get(&self, round: Round, ProcessName { job, rank }: &ProcessName) -> Result<Vec<u8>, Error> {
        parts::join(round, *rank, |key| {
            field(&self.ask_one(&format!("get kvsname={job} key={key}"))?, "value")
        })
    }

    fn finalize(&self) -> Result<(), Error> {
        self.ask_one("finalize").map(drop)
    }

    fn abort(&self, code: i32) {
        let _ = self.send(&format!("cmd=abort exitcode={code}\n"));
    }
}
