//! Starting a job's agents.

use std::hash::{BuildHasher, RandomState};
use std::io;

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGUSR1, SIGUSR2};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tramline_settings::debug;

use super::agents::Agents;
use super::handle::AgentHandle;
use super::heartbeat::HeartbeatProcess;
use crate::connection::Frame;
use crate::failure::Failure;
use crate::fork::Standalone;
use crate::messages::{Launch, StdinSource, ToAgent};
use crate::placement::{JobHost, Mapping};
use crate::signals::{self, SignalFd};
use crate::spec::Spec;

/// Starts an agent on each host, and queues its first messages. A standalone head also takes over the process's
/// signals, and has a child send heartbeats to other hosts.
pub fn start_agents(
    spec: &Spec,
    hosts: &[JobHost],
    mapping: &Mapping,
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
    let local = launch_message(spec, &name, mapping, true)?;
    let remote = (remote_hosts > 0).then(|| launch_message(spec, &name, mapping, false)).transpose()?;
    for (index, host) in hosts.iter().enumerate() {
        debug!("host {} has {} ranks", host.name, host.ranks);
        if !host.is_local {
            agents.insert(index, AgentHandle::remote(spec, &host.name, limit)?);
        }
        agents.send(index, &ToAgent::Host(index as u32));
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

fn launch_message(spec: &Spec, name: &str, mapping: &Mapping, is_local: bool) -> io::Result<Frame> {
    let mut programs = spec.programs.clone();
    // An agent on another host does not start in this process's directory.
    for program in programs.iter_mut().filter(|_| !is_local) {
        let directory = program.directory.take().unwrap_or(".".into());
        program.directory = Some(std::path::absolute(directory)?.into());
    }
    Ok(Frame::new(&ToAgent::Launch(Launch {
        name: name.into(),
        programs,
        mapping: mapping.clone(),
        bind: spec.bind,
        stdin: match (spec.stdin, is_local) {
            (false, _) => StdinSource::Null,
            (true, true) => StdinSource::Inherited,
            (true, false) => StdinSource::Forwarded,
        },
        prompts: spec.prompts,
        terminal: spec.terminal,
        keep_going: spec.keep_going,
        peer_timeout: spec.peer_timeout,
        head_timeout: (!is_local).then_some(spec.peer_timeout),
    })))
}
