//! Starting a job's agents.

use std::hash::{BuildHasher, RandomState};
use std::io;

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGUSR1, SIGUSR2};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tramline_bootstrap::HostMap;
use tramline_settings::debug;

use super::agents::Agents;
use super::handle::AgentHandle;
use super::heartbeat::HeartbeatProcess;
use crate::connection::Frame;
use crate::failure::Failure;
use crate::fork::Standalone;
use crate::launch::Launch;
use crate::messages::ToAgent;
use crate::placement::JobHost;
use crate::signals::{self, SignalFd};
use crate::spec::Spec;

/// Starts an agent on each host, and queues its first messages. A standalone head also takes over the process's
/// signals, and has a child send heartbeats to other hosts.
pub fn start_agents(
    spec: &Spec,
    hosts: &[JobHost],
    mapping: &HostMap,
    agents: &mut Agents,
    standalone: Option<Standalone>,
) -> Result<(Option<SignalFd>, Option<HeartbeatProcess>), Failure> {
    let limit = getrlimit(Resource::Nofile);
    let remote_hosts = hosts.iter().filter(|host| !host.is_local).count();
    check_descriptors(remote_hosts, if standalone.is_some() { limit.maximum } else { limit.current })?;
    // The fork comes first, so that it inherits no other agent's descriptors, and the user's limit on them.
    if let Some(local) = hosts.iter().position(|host| host.is_local) {
        agents.insert(local, AgentHandle::local(standalone.as_ref())?);
    }
    let signals = standalone.as_ref().map(|_| catch_signals()).transpose()?;
    if standalone.is_some() {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    }
    let name = format!("tramline-{:016x}", RandomState::new().hash_one(std::process::id()));
    let frame = |is_local| {
        Launch::new(spec, &name, mapping, is_local).map(|launch| Frame::new(&ToAgent::Launch(launch)))
    };
    let local = frame(true)?;
    let remote = (remote_hosts > 0).then(|| frame(false)).transpose()?;
    for (index, host) in hosts.iter().enumerate() {
        debug!("host {} has {} ranks", host.name, host.ranks);
        if !host.is_local {
            agents.insert(index, AgentHandle::remote(spec, host, limit)?);
        }
        agents.send(index, &ToAgent::Host(index as u32, host.clone()));
        if let Some(agent) = agents.get_mut(index) {
            agent.connection.send_shared(remote.as_ref().filter(|_| !host.is_local).unwrap_or(&local));
        }
    }
    let heartbeats = standalone.filter(|_| remote_hosts > 0).map(|standalone| {
        HeartbeatProcess::start(&standalone, spec.peer_timeout / 4, || agents.take_heartbeat_sockets())
    });
    Ok((signals, heartbeats.transpose()?))
}

fn check_descriptors(remote_hosts: usize, limit: Option<u64>) -> Result<(), Failure> {
    let needed = 2 * remote_hosts as u64 + 16;
    match limit {
        Some(limit) if remote_hosts > 0 && needed > limit => Err(Failure::launcher(
            1,
            format!(
                "the launcher needs {needed} descriptors for {remote_hosts} hosts, but `ulimit -n` is {limit}; \
                 raise it, or use fewer hosts"
            ),
        )),
        _ => Ok(()),
    }
}

fn catch_signals() -> io::Result<SignalFd> {
    // With SIGTTIN blocked, a job in the background finds its input ended, and is not stopped.
    let mut caught = vec![SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGTTIN];
    caught.extend(Some(SIGHUP).filter(|&signal| !signals::is_ignored(signal)));
    SignalFd::catch(&caught)
}
