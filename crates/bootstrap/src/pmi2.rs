//! The client of PMI-2, which `srun --mpi=pmi2` serves.
//!
//! A message is its length in six characters, and then `cmd=NAME;key=value;...`. A semicolon in a value would be
//! doubled, but no value that is sent or used here has one.

use std::io::Read;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, PoisonError};

use crate::client::{Client, Identity, hung_up};
use crate::{Error, HostMap, ProcessName, Round, parts, socket};

/// The most characters in a value: `PMI2_MAX_VALLEN`, less the C string's end.
const VALUE_LIMIT: usize = 1023;

/// The body of a reply.
struct Reply(String);

impl Reply {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.split(';').find_map(|field| field.strip_prefix(key)?.strip_prefix('='))
    }

    /// The value that was asked for, if the launcher has it.
    fn value(&self) -> Option<&str> {
        self.get("value")
            .filter(|_| self.get("found").is_some_and(|found| found.eq_ignore_ascii_case("true")))
    }
}

/// A rank's connection to a launcher that has agreed to PMI-2.
pub struct Pmi2 {
    socket: UnixStream,
    /// Held from a request until its reply.
    turn: Mutex<()>,
    identity: Identity,
}

impl Pmi2 {
    /// `job` is the launcher's `PMI_JOBID`.
    pub fn join(socket: UnixStream, job: &str, rank: u32, size: u32) -> Result<(Pmi2, Identity), Error> {
        let mut client = Pmi2 { socket, turn: Mutex::new(()), identity: Identity::new(job, rank, size, 0) };
        let reply = client.ask(&format!("fullinit;pmijobid={job};pmirank={rank};threaded=FALSE"))?;
        // Slurm gives -1.
        let appnum = reply.get("appnum").and_then(|appnum| appnum.parse().ok()).unwrap_or(0);
        let identity =
            Identity::new(client.ask("job-getid")?.get("jobid").unwrap_or(job), rank, size, appnum);
        client.identity = identity.clone();
        Ok((client, identity))
    }

    fn send(&self, request: &str) -> Result<(), Error> {
        let body = format!("cmd={request};");
        socket::send(&self.socket, &format!("{:<6}{body}", body.len()))
    }

    fn read(&self, len: usize) -> Result<String, Error> {
        let mut bytes = vec![0; len];
        (&self.socket).read_exact(&mut bytes).map_err(|_| hung_up())?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    /// Sends a request, and gives its reply if it is granted.
    fn ask(&self, request: &str) -> Result<Reply, Error> {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        self.send(request)?;
        let header = self.read(6)?;
        let len =
            header.trim().parse().map_err(|_| Error(format!("the launcher's reply starts with {header:?}")));
        let reply = Reply(self.read(len?)?);
        match reply.get("rc") {
            None | Some("0") => Ok(reply),
            Some(_) => Err(Error(format!("the launcher refused `{request}`: {}", reply.0))),
        }
    }
}

impl Client for Pmi2 {
    fn hosts(&self) -> Result<Option<HostMap>, Error> {
        let reply = self.ask("info-getjobattr;key=PMI_process_mapping")?;
        Ok(reply.value().and_then(|value| HostMap::parse(value, self.identity.size)))
    }

    fn publish(&self, round: Round, value: &[u8]) -> Result<(), Error> {
        for (key, text) in parts::split(round, self.identity.name.rank, value, VALUE_LIMIT) {
            self.ask(&format!("kvs-put;key={key};value={text}"))?;
        }
        self.barrier()
    }

    fn barrier(&self) -> Result<(), Error> {
        self.ask("kvs-fence").map(drop)
    }

    fn get(&self, round: Round, ProcessName { job, rank }: &ProcessName) -> Result<Vec<u8>, Error> {
        parts::join(round, *rank, |key| {
            let reply = self.ask(&format!("kvs-get;jobid={job};srcid={rank};key={key}"))?;
            reply
                .value()
                .map(str::to_owned)
                .ok_or_else(|| Error(format!("the launcher has no value for {key}")))
        })
    }

    fn finalize(&self) -> Result<(), Error> {
        self.ask("finalize").map(drop)
    }

    fn abort(&self, _: i32) {
        let _ = self.send("abort;isworld=TRUE;msg=a rank has aborted");
    }
}
