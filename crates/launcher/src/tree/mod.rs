//! The tree through which agents are started and reached.
//!
//! The head divides the hosts into a few [subtrees](Subtree), and starts a process on the first host of each. If a
//! subtree has further hosts, that process is a [relay]: it forks its own host's agent, and divides the rest in turn.
//! So no process has more connections than the fan-out.

mod agents;
mod barrier;
mod handle;
mod heartbeat;
pub mod relay;

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::placement::JobHost;
use crate::spec::Remote;

pub use agents::{Agents, Role};
pub use barrier::{Barrier, KeyValues, Published};

/// Consecutive hosts of a job. The first starts the others.
#[derive(Clone, Serialize, Deserialize)]
pub struct Subtree {
    /// The index of the first among the job's hosts.
    pub first: usize,
    pub hosts: Vec<JobHost>,
}

/// How to start agents on other hosts.
#[derive(Clone, Serialize, Deserialize)]
pub struct Starter {
    pub remote: Remote,
    pub agent: Vec<OsString>,
    pub fan_out: usize,
    /// The silence after which such an agent is lost.
    pub timeout: Duration,
}

/// Divides the hosts that are not local, the first of which has the index `first`, into about `fan_out` subtrees.
/// A local host in their midst can make that one more.
fn divide(first: usize, hosts: &[JobHost], fan_out: usize) -> Vec<Subtree> {
    let size = hosts.iter().filter(|host| !host.is_local).count().div_ceil(fan_out.max(1));
    let mut subtrees: Vec<Subtree> = Vec::new();
    for (index, host) in (first..).zip(hosts).filter(|(_, host)| !host.is_local) {
        match subtrees.last_mut() {
            Some(last) if last.hosts.len() < size && last.first + last.hosts.len() == index => {
                last.hosts.push(host.clone())
            }
            _ => subtrees.push(Subtree { first: index, hosts: vec![host.clone()] }),
        }
    }
    subtrees
}
