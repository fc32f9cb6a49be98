//! Forwarding the launcher's input to the hosts whose ranks read it, no faster than the slowest takes it.

use std::collections::BTreeSet;
use std::io;

use mio::Interest;
use rustix::io::Errno;

use super::{Event, Head};
use crate::buffers::READ_SIZE;
use crate::launch::StdinSource;
use crate::messages::ToAgent;
use crate::placement::JobHost;
use crate::spec::Spec;

/// The hosts to which input is forwarded.
pub struct Readers {
    all: BTreeSet<usize>,
    /// Those that have not acknowledged the last chunk.
    awaited: BTreeSet<usize>,
}

impl Readers {
    pub fn new(spec: &Spec, hosts: &[JobHost]) -> Readers {
        let is_sent = |host: &JobHost| {
            host.reads_stdin && StdinSource::of_readers(spec, host.is_local) == StdinSource::Forwarded
        };
        Readers {
            all: (0..hosts.len()).filter(|&at| is_sent(&hosts[at])).collect(),
            awaited: BTreeSet::new(),
        }
    }
}

impl Head<'_> {
    pub(super) fn watch_stdin(&mut self) {
        if !self.readers.all.is_empty() && self.readers.awaited.is_empty() {
            self.poller.watch(io::stdin(), Interest::READABLE, Event::Stdin);
        }
    }

    /// Reads once. The descriptor is the shell's too, so it stays blocking.
    pub(super) fn forward_stdin(&mut self) {
        self.poller.unwatch(io::stdin());
        if self.readers.all.is_empty() {
            return;
        }
        let mut bytes = vec![0; 4 * READ_SIZE];
        match rustix::io::read(io::stdin(), &mut bytes) {
            Err(Errno::AGAIN | Errno::INTR) => return self.watch_stdin(),
            read => bytes.truncate(read.unwrap_or(0)),
        }
        let message = ToAgent::Stdin(bytes);
        self.readers.all.iter().for_each(|&host| self.agents.send(host, &message));
        self.readers.awaited = self.readers.all.clone();
        if matches!(message, ToAgent::Stdin(bytes) if bytes.is_empty()) {
            self.readers.all.clear();
        }
    }

    pub(super) fn on_stdin_ack(&mut self, host: usize) {
        if self.readers.awaited.remove(&host) {
            self.watch_stdin();
        }
    }

    pub(super) fn on_stdin_closed(&mut self, host: usize) {
        self.readers.all.remove(&host);
        self.on_stdin_ack(host);
    }
}
