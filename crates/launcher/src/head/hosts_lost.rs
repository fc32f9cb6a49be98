//! Going on without whole hosts.

use std::collections::BTreeSet;
use std::io;

use super::Head;
use super::output::OutputChunk;
use crate::failure::{Cause, Failure};
use crate::messages::{ToAgent, ToHead};
use crate::spec::Stream;

/// Which hosts a job can go on without, and which it does.
#[derive(Default)]
pub struct HostStates {
    /// Those whose ranks have all started up, in a job that keeps going.
    pub dispensable: BTreeSet<usize>,
    lost: BTreeSet<usize>,
}

impl HostStates {
    /// Whether a message counts. A lost host's agent may still tell of the ranks that it ends.
    pub fn heeds(&self, host: usize, message: &ToHead) -> bool {
        !self.lost.contains(&host)
            || !matches!(message, ToHead::Failed { .. } | ToHead::Stalled(_) | ToHead::Confirmed(..))
    }
}

impl Head<'_> {
    /// Takes the loss of `host`, through which all of `hosts` were reached. It ends the job unless that can go on.
    pub(super) fn lose_hosts(&mut self, host: usize, mut hosts: Vec<usize>, cause: Cause) -> io::Result<()> {
        hosts.retain(|host| !self.host_states.lost.contains(host));
        if self.termination.is_begun || !hosts.iter().all(|host| self.host_states.dispensable.contains(host))
        {
            self.fail(host, None, cause);
            return Ok(());
        }
        let Some(rank) = hosts.first().and_then(|&first| self.mapping.ranks_on(first as u32).next()) else {
            return Ok(());
        };
        let reason = format!("host {} {}", self.hosts[host].name, Failure::from(cause.clone()));
        for &host in &hosts {
            self.host_states.lost.insert(host);
            for rank in self.mapping.ranks_on(host as u32) {
                self.agents.broadcast(&ToAgent::Lost(rank, reason.clone()));
            }
            self.detector.lose_host(self.agents, host);
            self.on_stdin_closed(host);
        }
        let failure = self.failure(host, None, cause);
        let others = if hosts.len() > 1 { " and the hosts that it started" } else { "" };
        let bytes = format!("tramline: {failure}; the job goes on without it{others}\n").into_bytes();
        self.termination.record(failure);
        self.write_output(OutputChunk { host, rank, stream: Stream::Err, bytes })
    }
}
