//! Starting a job's agents.

use std::hash::{BuildHasher, RandomState};
use std::io;

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGUSR1, SIGUSR2};
use tramline_bootstrap::HostMap;
use tramline_settings::debug;

use crate::connection::Frame;
use crate::failure::Failure;
use crate::fork::Standalone;
use crate::launch::Launch;
use crate::messages::ToAgent;
use crate::placement::JobHost;
use crate::signals::{self, SignalFd};
use crate::spec::Spec;
use crate::tree::Agents;

/// Starts this host's agent, and the top of the tree. A standalone head also takes over the process's signals.
pub fn start_agents(
    spec: &Spec,
    hosts: &[JobHost],
    mapping: &HostMap,
    agents: &mut Agents,
    standalone: Option<Standalone>,
) -> Result<Option<SignalFd>, Failure> {
    let name = format!("tramline-{:016x}", RandomState::new().hash_one(std::process::id()));
    if let Some((index, host)) = hosts.iter().enumerate().find(|(_, host)| host.is_local) {
        debug!("host {} has {} ranks", host.name, host.ranks);
        agents.start_local(index, host, Launch::new(spec, &name, mapping, true)?, standalone.as_ref())?;
    }
    let signals = standalone.as_ref().map(|_| catch_signals()).transpose()?;
    if hosts.iter().any(|host| !host.is_local) {
        let launch = Frame::new(&ToAgent::Launch(Box::new(Launch::new(spec, &name, mapping, false)?)));
        agents.start_others(0, hosts, launch, standalone.as_ref())?;
    }
    Ok(signals)
}

fn catch_signals() -> io::Result<SignalFd> {
    // With SIGTTIN blocked, a job in the background finds its input ended, and is not stopped.
    let mut caught = vec![SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGTTIN];
    caught.extend(Some(SIGHUP).filter(|&signal| !signals::is_ignored(signal)));
    SignalFd::catch(&caught)
}
