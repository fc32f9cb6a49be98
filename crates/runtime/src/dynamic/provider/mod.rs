//! The provider that reaches the processes of other jobs.
//!
//! On first contact two such processes connect by a socket, and agree there on a *carrier* for their frames: shared
//! memory within a host, and else the best network that both have. The socket then stays open and idle, so that its end
//! tells of the peer's, however that came about. No launcher takes part.

mod carriers;
mod handshake;
mod line;

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use slab::Slab;
use tramline_settings::{Settings, debug, warn};
use tramline_transport::{Armed, Error, Limits, Provider, Rank, Sink};

use super::directory::{Contact, Directory, Stage};
use super::socket::Listener;
use carriers::{Carriers, Epoll, Source};
use handshake::{Networks, Offered};
use line::{Line, Message};

/// Both ends must have the same, before either knows the carrier. A frame fits buffers of 16 KiB with any provider's
/// header. Nothing goes by remote memory.
const LIMITS: Limits =
    Limits { max_frame: 15 << 10, eager_limit: 64 << 10, remote_threshold: usize::MAX, chunk: 1 << 30 };
/// The sockets are looked at this often at most, which spares most polls a system call.
const LOOK_PERIOD: Duration = Duration::from_micros(20);
/// The most callers that are taken in one look, and that may wait without having shown who they are.
const ACCEPT_BATCH: usize = 32;
const MAX_STRANGERS: usize = 256;

/// This process's connection to one other, from the first call on.
struct Connection {
    contact: Contact,
    /// Several only while it is being called on several addresses.
    lines: Vec<usize>,
    /// What this process has offered, until the peer's offer comes.
    offered: Option<Offered>,
    carrier: Option<usize>,
    /// Whether the peer can take frames.
    is_ready: bool,
    /// Whether the peer has said that it is leaving.
    is_leaving: bool,
}

/// The provider.
pub struct Foreign {
    directory: Arc<Directory>,
    settings: Settings,
    epoll: Epoll,
    /// `None` once this process has left.
    listener: Option<Listener>,
    /// Given up when no descriptor is left, so that a caller can be turned away.
    spare: Option<File>,
    lines: Slab<Line>,
    /// The lines whose callers have not shown who they are, oldest first.
    strangers: VecDeque<usize>,
    connections: FxHashMap<Rank, Connection>,
    carriers: Carriers,
    /// By job.
    networks: FxHashMap<u64, Networks>,
    /// Peers that the next poll reports, each with the cause, and whether that is a failure.
    gone: Vec<(Rank, Error, bool)>,
    /// `None` makes the next poll look at the sockets.
    looked_at: Option<Instant>,
    is_leaving: bool,
    /// That of every carrier so far, if they have all had the same.
    name: Option<&'static str>,
}

/// The provider's name, unless all its carriers have been of one kind.
const MIXED: &str = "other jobs";

impl Foreign {
    pub fn new(directory: Arc<Directory>, listener: Listener, settings: Settings) -> io::Result<Foreign> {
        let epoll = Epoll::new()?;
        epoll.watch(&directory.changed, Source::Directory, false)?;
        listener.descriptors().try_for_each(|fd| epoll.watch(fd, Source::Listener, false))?;
        let (lines, strangers, connections, carriers, networks, gone) = Default::default();
        Ok(Foreign {
            directory,
            settings,
            epoll,
            listener: Some(listener),
            spare: File::open("/").ok(),
            lines,
            strangers,
            connections,
            carriers,
            networks,
            gone,
            looked_at: None,
            is_leaving: false,
            name: None,
        })
    }

    /// Serves the sockets that are ready. Returns whether any was, but for a carrier's.
    fn look(&mut self, sink: &mut dyn Sink) -> bool {
        let mut moved = false;
        for source in self.epoll.ready() {
            moved |= !matches!(source, Source::Carrier(_));
            match source {
                Source::Directory => self.on_change(sink),
                Source::Listener => self.accept(sink),
                Source::Line(key) => self.serve(key, sink),
                Source::Carrier(key) => self.carriers.activate(key),
            }
        }
        moved
    }

    fn accept(&mut self, sink: &mut dyn Sink) {
        for _ in 0..ACCEPT_BATCH {
            let Some(listener) = &self.listener else { return };
            match listener.accept() {
                Ok(None) => return,
                Ok(Some(socket)) => {
                    let Ok(key) = self.add_line(Line::new(socket, None)) else { continue };
                    self.strangers.push_back(key);
                    self.serve(key, sink);
                }
                Err(error) => {
                    warn!("cannot take the call of a process of another job: {error}; raise `ulimit -n`");
                    self.spare = None;
                    drop(listener.accept());
                    self.spare = File::open("/").ok();
                }
            }
            if self.strangers.len() > MAX_STRANGERS {
                self.close_line(self.strangers[0]);
            }
        }
    }

    fn add_line(&mut self, line: Line) -> io::Result<usize> {
        self.epoll.watch(&line.socket, Source::Line(self.lines.vacant_key()), line.is_calling)?;
        Ok(self.lines.insert(line))
    }

    fn close_line(&mut self, key: usize) {
        let line = self.lines.remove(key);
        self.epoll.unwatch(&line.socket);
        // A child of `fork` may have a copy.
        let _ = line.socket.shutdown(std::net::Shutdown::Both);
        self.strangers.retain(|&other| other != key);
    }

    /// Acts on all that has happened on a line, which may have been closed since.
    fn serve(&mut self, key: usize, sink: &mut dyn Sink) {
        while let Some(line) = self.lines.get_mut(key) {
            let peer = line.peer;
            if let Some(peer) = peer.filter(|_| line.is_calling) {
                return self.on_call_ended(peer, key);
            }
            match (line.receive(), peer) {
                (Ok(None), _) => return,
                (Ok(Some(Message::Offer { from, to, secret, ways })), _) => {
                    self.on_offer(key, &from, (to, secret), ways)
                }
                (Ok(Some(Message::Ready)), Some(peer)) => {
                    self.connections.entry(peer).and_modify(|connection| connection.is_ready = true);
                }
                (Ok(Some(Message::Leaving)), Some(peer)) => {
                    self.connections.entry(peer).and_modify(|connection| connection.is_leaving = true);
                    self.directory.table().note_leaving(peer);
                    self.release_if_unneeded(peer, sink);
                }
                (Err(error), Some(peer)) => {
                    self.drain(peer, sink);
                    self.end(peer, &handshake::explain(&error));
                }
                (_, None) => self.close_line(key),
            }
        }
    }

    /// Lets a peer leave that waits to, unless a communicator needs its job.
    fn release_if_unneeded(&mut self, peer: Rank, sink: &mut dyn Sink) {
        if self.is_leaving || !self.directory.table().is_held(peer) {
            self.drain(peer, sink);
            self.end(peer, "");
        }
    }

    fn on_change(&mut self, sink: &mut dyn Sink) {
        let _ = rustix::io::read(&self.directory.changed, &mut [0; 8]);
        if !self.is_leaving && self.directory.table().stage != Stage::Running {
            self.is_leaving = true;
            for connection in self.connections.values().filter(|connection| connection.carrier.is_some()) {
                self.lines[connection.lines[0]].send(&Message::Leaving, None);
            }
        }
        let waiting = self.connections.iter().filter(|(_, connection)| connection.is_leaving);
        for peer in waiting.map(|(&peer, _)| peer).collect::<Vec<_>>() {
            self.release_if_unneeded(peer, sink);
        }
    }

    /// Takes in what a peer has sent.
    fn drain(&mut self, peer: Rank, sink: &mut dyn Sink) {
        if let Some(key) = self.connections.get(&peer).and_then(|connection| connection.carrier) {
            self.carriers.drain(key, sink);
        }
    }

    /// Closes a connection for good, and gives the peer's contact.
    fn close(&mut self, peer: Rank) -> Option<Contact> {
        let connection = self.connections.remove(&peer)?;
        connection.lines.iter().for_each(|&key| self.close_line(key));
        self.release_carrier(peer, &connection);
        self.directory.table().note_gone(peer);
        Some(connection.contact)
    }

    /// Closes a connection and reports that. It is a failure, for this cause, unless either job is in `MPI_Finalize`.
    fn end(&mut self, peer: Rank, cause: &str) {
        let Some(Contact { name, .. }) = self.close(peer) else { return };
        let has_failed = !self.is_leaving && !self.directory.table().is_leaving(peer);
        let cause = format!("{name} {}", if has_failed { cause } else { "has called MPI_Finalize" });
        debug!("{cause}");
        self.gone.push((peer, Error(cause), has_failed));
    }

    /// Reports the peers that are gone.
    fn report(&mut self, sink: &mut dyn Sink) {
        for (peer, cause) in std::mem::take(&mut self.carriers.failures) {
            // The socket may tell of an end in good order.
            let key = self.connections.get(&peer).and_then(|connection| connection.lines.first().copied());
            key.into_iter().for_each(|key| self.serve(key, sink));
            self.end(peer, &format!("is lost: {cause}"));
        }
        while let Some((peer, cause, has_failed)) = self.gone.pop() {
            if !has_failed {
                sink.ended(peer, cause);
                continue;
            }
            sink.failed(peer, cause);
            // A job mostly dies as a whole. Calling its processes in turn finds that out, or else finds one to watch.
            let mut table = self.directory.table();
            let next = table.next_member(peer).filter(|_| table.is_held(peer));
            drop(table);
            next.into_iter().for_each(|next| self.call(next));
        }
    }

    /// Stops listening once this process is leaving, and every peer has let it go.
    fn leave_if_free(&mut self) -> bool {
        let listener = self.listener.take_if(|_| self.is_leaving && self.connections.is_empty());
        let Some(listener) = listener else { return false };
        listener.descriptors().for_each(|fd| self.epoll.unwatch(fd));
        self.strangers.clone().into_iter().for_each(|key| self.close_line(key));
        self.directory.table().stage = Stage::Left;
        true
    }
}

impl Provider for Foreign {
    fn name(&self) -> &'static str {
        self.name.unwrap_or(MIXED)
    }

    fn limits(&self) -> Limits {
        LIMITS
    }

    fn address(&self) -> Vec<u8> {
        bytemuck::bytes_of(&self.directory.own).to_vec()
    }

    fn insert_address(&mut self, _: Rank, _: &[u8]) -> Result<String, Error> {
        Err(Error("the addresses of other jobs are in the directory".into()))
    }

    fn reserve(&mut self, peer: Rank, len: usize) -> Option<&mut [u8]> {
        let Some(connection) = self.connections.get(&peer) else {
            self.call(peer);
            return None;
        };
        let carrier = self.carriers.using(connection.carrier.filter(|_| connection.is_ready)?);
        let rank = carrier.rank_of(peer);
        carrier.provider.reserve(rank, len)
    }

    fn commit(&mut self, peer: Rank, len: usize) {
        if let Some(key) = self.connections.get(&peer).and_then(|connection| connection.carrier) {
            let carrier = self.carriers.using(key);
            let rank = carrier.rank_of(peer);
            carrier.provider.commit(rank, len);
        }
    }

    fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        let (now, mut moved) = (Instant::now(), false);
        if self.looked_at.is_none_or(|time| now > time + LOOK_PERIOD) {
            self.looked_at = Some(now);
            moved = self.look(sink);
        }
        moved |= self.carriers.poll(now, sink);
        if !self.gone.is_empty() || !self.carriers.failures.is_empty() {
            self.report(sink);
            moved = true;
        }
        self.leave_if_free() || moved
    }

    fn arm(&mut self) -> Armed {
        self.looked_at = None;
        if self.gone.is_empty() { self.carriers.arm() } else { Armed::Ready }
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.epoll.as_fd()]
    }

    fn is_settled(&self) -> bool {
        self.carriers.providers().all(Provider::is_settled)
    }

    fn abandon(&mut self, peer: Rank, _: &Error) {
        self.close(peer);
    }
}
