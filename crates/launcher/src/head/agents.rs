//! All of a job's agents, and sending to one or to all.

use std::collections::BTreeSet;
use std::os::fd::OwnedFd;

use super::handle::AgentHandle;
use crate::connection::{Connection, Frame};
use crate::messages::ToAgent;

/// The agents of a job, by the index of their host.
pub struct Agents {
    /// An agent is here from its start until it is done or lost.
    handles: Vec<Option<AgentHandle>>,
    running: usize,
    /// Agents that are done. Waiting for their processes to go is left until the end.
    done: Vec<AgentHandle>,
    /// The hosts whose connections have been used since the last flush.
    dirty: BTreeSet<usize>,
}

impl Agents {
    pub fn new(hosts: usize) -> Agents {
        Agents {
            handles: (0..hosts).map(|_| None).collect(),
            running: 0,
            done: Vec::new(),
            dirty: BTreeSet::new(),
        }
    }

    pub fn insert(&mut self, host: usize, handle: AgentHandle) {
        self.handles[host] = Some(handle);
        self.running += 1;
    }

    pub fn remove(&mut self, host: usize) -> Option<AgentHandle> {
        self.handles[host].take().inspect(|_| self.running -= 1)
    }

    pub fn mark_done(&mut self, host: usize) {
        let handle = self.remove(host);
        self.done.extend(handle);
    }

    pub fn is_running(&self) -> bool {
        self.running > 0
    }

    pub fn get_mut(&mut self, host: usize) -> Option<&mut AgentHandle> {
        self.dirty.insert(host);
        self.handles[host].as_mut()
    }

    pub fn connections(&mut self) -> impl Iterator<Item = &mut Connection> {
        self.dirty.extend(0..self.handles.len());
        self.handles.iter_mut().flatten().map(|handle| &mut handle.connection)
    }

    /// How many agents have greeted, and are not done.
    pub fn connected(&self) -> usize {
        self.handles.iter().flatten().filter(|handle| !handle.is_connecting()).count()
    }

    pub fn send(&mut self, host: usize, message: &ToAgent) {
        if let Some(handle) = self.get_mut(host) {
            handle.connection.send(message);
        }
    }

    pub fn broadcast(&mut self, message: &ToAgent) {
        let frame = Frame::new(message);
        self.connections().for_each(|connection| connection.send_shared(&frame));
    }

    /// Flushes each connection that has been used since the last call, and passes it to `watch`.
    pub fn flush(&mut self, mut watch: impl FnMut(usize, &mut Connection)) {
        while let Some(host) = self.dirty.pop_first() {
            if let Some(AgentHandle { connection, .. }) = &mut self.handles[host] {
                connection.flush();
                watch(host, connection);
            }
        }
    }

    /// Gives up on the hosts whose agents have not greeted yet.
    pub fn close_connecting(&mut self) {
        for host in 0..self.handles.len() {
            if self.handles[host].as_ref().is_some_and(AgentHandle::is_connecting) {
                self.remove(host).map(|handle| handle.close(false));
            }
        }
    }

    /// For a forked child: closes every descriptor but the sockets for heartbeats.
    pub fn take_heartbeat_sockets(&mut self) -> Vec<OwnedFd> {
        self.handles.drain(..).filter_map(|handle| handle?.connection.into_heartbeat_socket()).collect()
    }

    pub fn close(self) {
        self.handles.into_iter().flatten().for_each(|handle| drop(handle.close(false)));
        self.done.into_iter().for_each(|handle| drop(handle.close(true)));
    }
}
