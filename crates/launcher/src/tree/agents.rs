//! The agents and relays that one process has started, and routing to the hosts behind them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tramline_settings::{debug, warn};

use super::handle::AgentHandle;
use super::heartbeat::HeartbeatProcess;
use super::{Published, Starter, Subtree, divide};
use crate::connection::{Connection, Frame};
use crate::failure::{Cause, Failure};
use crate::fork::Standalone;
use crate::launch::Launch;
use crate::messages::{Fetch, Lookup, Severity, ToAgent, ToHead};
use crate::placement::JobHost;

/// How long a host may be silent, beyond the grace period, once its ranks have been told to end or are killed.
const ENDING_TIMEOUT: Duration = Duration::from_secs(3);
const KILLED_TIMEOUT: Duration = Duration::from_millis(500);

/// A process's place in the tree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Head,
    /// It hands a subtree that it cannot start back to its parent.
    Relay,
}

/// One agent or relay, which stands for the hosts from its own up to `end`.
struct Child {
    /// It is here until the child is done or lost.
    handle: Option<AgentHandle>,
    end: usize,
    /// A relay keeps this until the child has greeted.
    subtree: Option<Subtree>,
    /// What has been asked of these hosts, and not answered.
    fetches: BTreeSet<Fetch>,
    is_in_barrier: bool,
}

/// The children of the head or of a relay, each named by the index of its host.
pub struct Agents {
    role: Role,
    starter: Starter,
    /// The job's description for other hosts.
    launch: Option<Frame>,
    /// The limit on descriptors that remote shells get.
    descriptors: Rlimit,
    /// A child's hosts include those that it has handed back, which then have an entry of their own.
    children: BTreeMap<usize, Child>,
    /// The first and the end of each subtree that this process has handed back.
    handed_back: BTreeMap<usize, usize>,
    running: usize,
    /// Children that are done. Waiting for their processes to go is left until the end.
    done: Vec<AgentHandle>,
    /// The children whose connections have been used since the last flush.
    dirty: BTreeSet<usize>,
    /// Messages for the caller, each with the host that it is from.
    inbox: Vec<(usize, ToHead)>,
    heartbeats: Option<HeartbeatProcess>,
    has_adopted: bool,
    /// Whether the job has gone on after a loss. Then no barrier waits for a child that is gone.
    has_gone_on: bool,
    is_terminating: bool,
}

impl Agents {
    pub fn new(role: Role, starter: Starter) -> Agents {
        Agents {
            role,
            starter,
            launch: None,
            descriptors: getrlimit(Resource::Nofile),
            children: BTreeMap::new(),
            handed_back: BTreeMap::new(),
            running: 0,
            done: Vec::new(),
            dirty: BTreeSet::new(),
            inbox: Vec::new(),
            heartbeats: None,
            has_adopted: false,
            has_gone_on: false,
            is_terminating: false,
        }
    }

    /// Starts this host's agent. It comes first, so that a fork inherits no other agent's descriptors, and the
    /// user's limit on them.
    pub fn start_local(
        &mut self,
        index: usize,
        host: &JobHost,
        launch: Launch,
        standalone: Option<&Standalone>,
    ) -> io::Result<()> {
        let subtree = Subtree { first: index, hosts: vec![host.clone()] };
        self.insert(AgentHandle::local(standalone)?, subtree);
        self.send(index, &ToAgent::Launch(Box::new(launch)));
        // The agent starts its ranks while this process starts the others.
        self.handle(index).into_iter().for_each(|handle| handle.connection.flush());
        Ok(())
    }

    /// Starts the hosts that are not local, the first of which has the index `first`.
    pub fn start_others(
        &mut self,
        first: usize,
        hosts: &[JobHost],
        launch: Frame,
        standalone: Option<&Standalone>,
    ) -> Result<(), Failure> {
        let (subtrees, limit) = (divide(first, hosts, self.starter.fan_out), self.descriptors);
        if let Some(standalone) = standalone {
            let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
            if self.role == Role::Head {
                let (period, children) = (self.starter.timeout / 4, &mut self.children);
                self.heartbeats = Some(HeartbeatProcess::start(standalone, period, || children.clear())?);
            }
        }
        if self.role == Role::Head {
            check_descriptors(subtrees.len())?;
        }
        self.launch = Some(launch);
        subtrees.into_iter().try_for_each(|subtree| self.start(subtree))
    }

    fn start(&mut self, subtree: Subtree) -> Result<(), Failure> {
        let (first, host) = (subtree.first, &subtree.hosts[0]);
        debug!(
            "host {} has {} ranks, and starts {} other hosts",
            host.name,
            host.ranks,
            subtree.hosts.len() - 1
        );
        match AgentHandle::remote(&self.starter, host, self.descriptors) {
            Ok(handle) => self.insert(handle, subtree),
            Err(failure) if self.role == Role::Head => return Err(failure),
            Err(_) => self.hand_back(subtree),
        }
        let handle = self.children.get_mut(&first).and_then(|child| child.handle.as_mut());
        if let Some((AgentHandle { connection, .. }, launch)) = handle.zip(self.launch.as_ref()) {
            connection.send_shared(launch);
            connection.flush();
            self.heartbeats.iter().for_each(|heartbeats| heartbeats.add(connection.writer()));
        }
        Ok(())
    }

    fn insert(&mut self, mut handle: AgentHandle, subtree: Subtree) {
        let (first, end) = (subtree.first, subtree.first + subtree.hosts.len());
        let kept = (self.role == Role::Relay && handle.is_connecting()).then(|| subtree.clone());
        handle.connection.send(&ToAgent::Hosts(subtree, self.starter.clone()));
        self.children.insert(
            first,
            Child {
                handle: Some(handle),
                end,
                subtree: kept,
                fetches: BTreeSet::new(),
                is_in_barrier: false,
            },
        );
        self.dirty.insert(first);
        self.running += 1;
    }

    fn hand_back(&mut self, subtree: Subtree) {
        self.children.remove(&subtree.first);
        self.handed_back.insert(subtree.first, subtree.first + subtree.hosts.len());
        self.inbox.push((subtree.first, ToHead::Unstarted(subtree)));
    }

    /// Starts a subtree that a child could not, as where only the head's host has the keys for `ssh`.
    fn adopt(&mut self, subtree: Subtree) {
        let (first, name) = (subtree.first, &subtree.hosts[0].name);
        if self.role == Role::Head && !std::mem::replace(&mut self.has_adopted, true) {
            warn!(
                "another host cannot start the agent on {name}, so this one tries; \
                 with TRAMLINE_FAN_OUT at the number of hosts, it starts them all"
            );
        }
        if let Err(Failure { cause, .. }) = self.start(subtree) {
            self.inbox.push((first, ToHead::Failed { rank: None, cause, severity: Severity::Fatal }));
        }
    }

    /// How many children a barrier waits for.
    pub fn count(&self) -> usize {
        self.children.len()
    }

    pub fn is_running(&self) -> bool {
        self.running > 0
    }

    /// How many children have greeted, and are not done.
    pub fn connected(&self) -> usize {
        self.children
            .values()
            .flat_map(|child| &child.handle)
            .filter(|handle| !handle.is_connecting())
            .count()
    }

    fn handle(&mut self, child: usize) -> Option<&mut AgentHandle> {
        self.dirty.insert(child);
        self.children.get_mut(&child)?.handle.as_mut()
    }

    fn connections(&mut self) -> impl Iterator<Item = &mut Connection> {
        self.dirty.extend(self.children.keys());
        self.children.values_mut().flat_map(|child| &mut child.handle).map(|handle| &mut handle.connection)
    }

    /// The child through which a host is reached. Without one, the way leads through the parent.
    fn child_for(&self, host: usize) -> Option<usize> {
        let (&child, _) = self.children.range(..=host).rfind(|(_, child)| host < child.end)?;
        let is_handed_back = self.handed_back.range(child..=host).any(|(_, &end)| host < end);
        (!is_handed_back).then_some(child)
    }

    /// Sends a message to one host's agent.
    pub fn send(&mut self, host: usize, message: &ToAgent) {
        let Some(child) = self.child_for(host) else { return };
        match self.children[&child].end - child {
            1 => self.send_to_child(child, message),
            _ => self.send_to_child(child, &ToAgent::For(host, Box::new(message.clone()))),
        }
    }

    fn send_to_child(&mut self, child: usize, message: &ToAgent) {
        self.handle(child).into_iter().for_each(|handle| handle.connection.send(message));
    }

    /// Tells the child through which a host's output came that so many bytes have gone on.
    pub fn acknowledge(&mut self, host: usize, len: usize) {
        if let Some(child) = self.child_for(host) {
            self.send_to_child(child, &ToAgent::OutputAck(len));
        }
    }

    pub fn broadcast(&mut self, message: &ToAgent) {
        let frame = Frame::new(message);
        self.connections().for_each(|connection| connection.send_shared(&frame));
        match message {
            ToAgent::BarrierOut => self.children.values_mut().for_each(|child| child.is_in_barrier = false),
            ToAgent::Lost(..) => {
                self.has_gone_on = true;
                self.excuse_from_barrier();
            }
            _ => {}
        }
    }

    /// Arrives at the barrier in place of the children that are gone.
    fn excuse_from_barrier(&mut self) {
        for (&index, child) in self.children.iter_mut().filter(|(_, child)| child.handle.is_none()) {
            if self.has_gone_on && !std::mem::replace(&mut child.is_in_barrier, true) {
                self.inbox.push((index, ToHead::BarrierIn(Published::default())));
            }
        }
    }

    /// Sends a look-up on its way. A request to a host that has ended gets an empty reply.
    pub fn route(&mut self, lookup: Lookup) {
        let host = lookup.destination();
        let Some(index) = self.child_for(host) else {
            return self.inbox.push((host, ToHead::Lookup(lookup)));
        };
        if let (&Lookup::Request(fetch), Some(child)) = (&lookup, self.children.get_mut(&index)) {
            if child.handle.is_none() {
                return self.route(Lookup::Reply(fetch, Vec::new()));
            }
            child.fetches.insert(fetch);
        }
        self.send_to_child(index, &ToAgent::Lookup(lookup));
    }

    /// Takes what a child has sent, and sees to its heartbeats.
    pub fn receive(&mut self, child: usize) {
        self.handle(child).into_iter().for_each(|handle| handle.connection.fill());
        while let Some(handle) = self.handle(child) {
            match handle.receive() {
                Ok(Some(message)) => self.on_message(child, message),
                Ok(None) if handle.connection.is_closed() => self.lose(child, None),
                Ok(None) if handle.connection.is_silent() => {
                    let seconds = self.starter.timeout.as_secs_f64();
                    self.lose(
                        child,
                        Some(format!("has been silent for {seconds} s (TRAMLINE_PEER_TIMEOUT)")),
                    );
                }
                Ok(None) if handle.connection.is_heartbeat_due() => {
                    return handle.connection.send(&ToAgent::Heartbeat);
                }
                Ok(None) => return,
                Err(why) => self.lose(child, Some(why)),
            }
        }
    }

    /// The messages that are not the tree's own business, each with the host that it is from.
    pub fn take_messages(&mut self) -> Vec<(usize, ToHead)> {
        std::mem::take(&mut self.inbox)
    }

    fn on_message(&mut self, index: usize, message: ToHead) {
        let Some(child) = self.children.get_mut(&index) else { return };
        child.subtree = None;
        child.is_in_barrier |= matches!(message, ToHead::BarrierIn(_));
        match message {
            ToHead::From(host, message) => self.inbox.push((host, *message)),
            ToHead::Lookup(lookup) => {
                if let Lookup::Reply(fetch, _) = &lookup {
                    child.fetches.remove(fetch);
                }
                self.route(lookup);
            }
            ToHead::Unstarted(subtree) if !self.is_terminating => self.adopt(subtree),
            ToHead::Unstarted(_) | ToHead::Heartbeat => {}
            ToHead::Done => {
                let handle = self.remove(index);
                self.done.extend(handle);
                self.inbox.push((index, ToHead::Done));
            }
            message => self.inbox.push((index, message)),
        }
    }

    fn remove(&mut self, index: usize) -> Option<AgentHandle> {
        let child = self.children.get_mut(&index)?;
        let handle = child.handle.take()?;
        self.running -= 1;
        for fetch in std::mem::take(&mut child.fetches) {
            self.route(Lookup::Reply(fetch, Vec::new()));
        }
        self.excuse_from_barrier();
        Some(handle)
    }

    /// Gives up on a child, for the reason given, or else for the way it ended.
    fn lose(&mut self, index: usize, why: Option<String>) {
        let Some(handle) = self.remove(index) else { return };
        let (is_connecting, how) = (handle.is_connecting(), handle.close(false));
        match self.children.get_mut(&index).and_then(|child| child.subtree.take()) {
            Some(subtree) if is_connecting => self.hand_back(subtree),
            _ => {
                let cause = Cause::Launcher { status: 1, message: why.unwrap_or(how) };
                let hosts =
                    (index..self.children[&index].end).filter(|&host| self.child_for(host) == Some(index));
                self.inbox.push((index, ToHead::HostsLost(hosts.collect(), cause)));
            }
        }
    }

    /// Flushes each connection that has been used since the last call, and passes it to `watch`.
    pub fn flush(&mut self, mut watch: impl FnMut(usize, &mut Connection)) {
        while let Some(index) = self.dirty.pop_first() {
            if let Some(handle) = self.children.get_mut(&index).and_then(|child| child.handle.as_mut()) {
                handle.connection.flush();
                watch(index, &mut handle.connection);
            }
        }
    }

    /// Sends every rank a signal. Agents whose ranks this stops are silent, and not lost, until the next.
    pub fn signal(&mut self, signal: i32) {
        self.broadcast(&ToAgent::Signal(signal));
        if matches!(signal, libc::SIGSTOP | libc::SIGCONT) && !self.is_terminating {
            self.set_timeouts((signal == libc::SIGCONT).then_some(self.starter.timeout));
        }
    }

    fn set_timeouts(&mut self, timeout: Option<Duration>) {
        self.connections()
            .filter(|connection| connection.stuffs)
            .for_each(|remote| remote.set_timeout(timeout));
    }

    /// Has the agents end their ranks, and gives up on those that have not greeted yet.
    pub fn terminate(&mut self, signal: i32, grace: Duration) {
        self.is_terminating = true;
        self.broadcast(&ToAgent::Terminate { signal, grace });
        for index in self.children.keys().copied().collect::<Vec<_>>() {
            if self.handle(index).is_some_and(|handle| handle.is_connecting()) {
                self.remove(index).map(|handle| handle.close(false));
            }
        }
        self.set_timeouts(Some(
            grace + if signal == libc::SIGKILL { KILLED_TIMEOUT } else { ENDING_TIMEOUT },
        ));
    }

    pub fn is_terminating(&self) -> bool {
        self.is_terminating
    }

    pub fn close(mut self) {
        self.heartbeats = None;
        self.children
            .into_values()
            .flat_map(|child| child.handle)
            .for_each(|handle| drop(handle.close(false)));
        self.done.into_iter().for_each(|handle| drop(handle.close(true)));
    }
}

fn check_descriptors(children: usize) -> Result<(), Failure> {
    let needed = 2 * children as u64 + 16;
    match getrlimit(Resource::Nofile).current {
        Some(limit) if needed > limit => Err(Failure::launcher(
            1,
            format!(
                "the launcher needs {needed} descriptors for {children} hosts, but `ulimit -n` is {limit}; \
                 raise it, or lower TRAMLINE_FAN_OUT"
            ),
        )),
        _ => Ok(()),
    }
}
