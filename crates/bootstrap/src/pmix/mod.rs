//! The client of PMIx, which `srun --mpi=pmix` and Open MPI's `mpirun` serve. Its wire format is private to libpmix,
//! so that library is loaded, in such jobs alone.

mod launcher;
mod session;
mod sys;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::os::fd::OwnedFd;

use crate::client::{Client, Identity};
use crate::{Error, HostMap, ProcessName, Round, decode, encode};
pub use launcher::{awaits_this_process, process as launcher_process};
use session::{Datum, Session};

/// The key under which rank 0 publishes the job's hosts, so that no other rank reads something for every rank.
const HOSTS: &CStr = c"tramline.hosts";

/// A rank's connection to a PMIx launcher.
pub struct Pmix {
    session: Session,
    identity: Identity,
    _mark: Option<OwnedFd>,
}

fn key(Round(round): Round) -> CString {
    CString::new(format!("tramline.{round}")).expect("the key has no zero byte")
}

impl Pmix {
    pub fn join() -> Result<(Pmix, Identity), Error> {
        let (session, name) = Session::open(launcher::library().as_deref())?;
        let Datum::Number(size) =
            session.get(&name.job, sys::PMIX_RANK_WILDCARD, sys::PMIX_JOB_SIZE, true)?
        else {
            return Err(Error("the PMIx launcher does not say how many ranks the job has".into()));
        };
        let appnum = match session.get(&name.job, name.rank, sys::PMIX_APPNUM, false) {
            Ok(Datum::Number(appnum)) => appnum,
            _ => 0,
        };
        let identity = Identity::new(name.job, name.rank, size, appnum);
        let client = Pmix { session, identity: identity.clone(), _mark: launcher::mark_as_rank() };
        if identity.name.rank == 0 {
            client.session.put(HOSTS, &encode(&client.find_hosts())?)?;
        }
        Ok((client, identity))
    }

    /// Slurm gives the map whole. Others give each rank's node.
    fn find_hosts(&self) -> Option<HostMap> {
        let Identity { name: ProcessName { job, .. }, size, .. } = &self.identity;
        if let Ok(Datum::Bytes(text)) =
            self.session.get(job, sys::PMIX_RANK_WILDCARD, sys::PMIX_ANL_MAP, false)
            && let Some(hosts) = HostMap::parse(&String::from_utf8_lossy(&text), *size)
        {
            return Some(hosts);
        }
        let mut hosts = HashMap::new();
        let host_of = |rank| {
            let Ok(Datum::Number(node)) = self.session.get(job, rank, sys::PMIX_NODEID, false) else {
                return None;
            };
            let next = hosts.len() as u32;
            Some(*hosts.entry(node).or_insert(next))
        };
        HostMap::from_hosts(&(0..*size).map(host_of).collect::<Option<Vec<_>>>()?)
    }

    fn bytes(&self, job: &str, rank: u32, key: &CStr) -> Result<Vec<u8>, Error> {
        match self.session.get(job, rank, key, true)? {
            Datum::Bytes(bytes) => Ok(bytes),
            _ => Err(Error(format!("rank {rank}'s value for {key:?} is damaged"))),
        }
    }
}

impl Client for Pmix {
    fn hosts(&self) -> Result<Option<HostMap>, Error> {
        decode(&self.bytes(&self.identity.name.job, 0, HOSTS)?)
    }

    fn publish(&self, round: Round, value: &[u8]) -> Result<(), Error> {
        self.session.put(&key(round), value).and_then(|()| self.barrier())
    }

    fn barrier(&self) -> Result<(), Error> {
        self.session.fence()
    }

    fn get(&self, round: Round, process: &ProcessName) -> Result<Vec<u8>, Error> {
        self.bytes(&process.job, process.rank, &key(round))
    }

    fn finalize(&self) -> Result<(), Error> {
        self.session.finalize()
    }

    fn abort(&self, code: i32) {
        self.session.abort(code);
    }
}
