//! What PMI-1, PMI-2 and PMIx have in common.

use std::sync::Arc;

use crate::{Error, HostMap, ProcessName, Round};

/// A rank's side of one protocol. Any thread may call it.
pub trait Client: Send + Sync {
    /// Where the launcher has put the job's ranks, if it tells.
    fn hosts(&self) -> Result<Option<HostMap>, Error>;

    /// Stores this rank's value for the others, and then does as [`Client::barrier`].
    fn publish(&self, round: Round, value: &[u8]) -> Result<(), Error>;

    /// Returns when every rank has called this.
    fn barrier(&self) -> Result<(), Error>;

    fn get(&self, round: Round, process: &ProcessName) -> Result<Vec<u8>, Error>;

    /// Tells the launcher that this rank may end.
    fn finalize(&self) -> Result<(), Error>;

    /// Asks the launcher to end the job with this status.
    fn abort(&self, code: i32);
}

/// A rank's place in its job, as the launcher tells it.
#[derive(Clone)]
pub struct Identity {
    pub name: ProcessName,
    pub size: u32,
    /// Which of the job's programs it runs.
    pub appnum: u32,
    /// How many ranks the launcher has room for, if it tells.
    pub universe: Option<u32>,
    /// The port of the job that has spawned this one.
    pub parent: Option<String>,
}

impl Identity {
    pub fn new(job: impl Into<Arc<str>>, rank: u32, size: u32, appnum: u32) -> Identity {
        Identity { name: ProcessName { job: job.into(), rank }, size, appnum, universe: None, parent: None }
    }
}

pub fn hung_up() -> Error {
    Error("the launcher closed its connection; another rank may have failed".into())
}
