//! How two processes of different jobs come to have a carrier.
//!
//! The caller sends an offer, and the other answers with its own. Each then opens the carrier, and says that it is
//! ready. If both call at once, the call of the lower name counts.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use bytemuck::{bytes_of, try_pod_read_unaligned};
use tramline_settings::{ProviderName, info};
use tramline_shm::SegmentExchange;
use tramline_transport::{Error, Provider, Rank};

use super::carriers::Source;
use super::line::{Line, Message, Ways};
use super::{Connection, Foreign, LIMITS, MIXED};
use crate::dynamic::directory::Contact;
use crate::dynamic::socket::digest;
use crate::startup::{Terms, check_addresses, open_networks};

/// What a process has offered a peer.
pub enum Offered {
    /// Shared memory. The caller makes the file.
    Shm(SegmentExchange, Option<OwnedFd>),
    /// The job's [`Networks`].
    Networks,
}

/// The networks that this process has opened for one other job. In them, the ranks of the job with the lower name
/// come first, and then the other's.
pub struct Networks {
    /// Each with its carrier.
    open: Vec<(ProviderName, usize)>,
    /// Why the others are not open.
    passed: String,
    /// The peers that they have been offered to.
    users: Vec<Rank>,
}

/// What the failure of a peer's socket says of it.
pub fn explain(error: &io::Error) -> String {
    use io::ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset, UnexpectedEof};
    match error.kind() {
        UnexpectedEof | ConnectionReset | BrokenPipe => "has ended without calling MPI_Finalize".into(),
        ConnectionRefused => "has ended, or a firewall refuses TCP to its host".into(),
        _ if error.raw_os_error() == Some(libc::EMFILE) => {
            format!("cannot be called: {error}; raise `ulimit -n`")
        }
        _ => format!("cannot be reached: {error}"),
    }
}

impl Foreign {
    fn add_connection(&mut self, peer: Rank, contact: Contact) -> &mut Connection {
        self.connections.entry(peer).or_insert_with(|| {
            self.directory.table().note_connected(peer);
            Connection {
                contact,
                lines: Vec::new(),
                offered: None,
                carrier: None,
                is_ready: false,
                is_leaving: false,
            }
        })
    }

    /// Starts to connect to a peer, unless that has been done.
    #[cold]
    pub(super) fn call(&mut self, peer: Rank) {
        if self.connections.contains_key(&peer) || self.gone.iter().any(|gone| gone.0 == peer) {
            return;
        }
        let Some(contact) = self.directory.table().contact(peer).filter(|_| self.listener.is_some()) else {
            return self.gone.push((peer, Error("it is no longer connected to this process".into()), false));
        };
        self.add_connection(peer, contact);
        let called = contact.address.dial(self.settings.peer_timeout).and_then(|sockets| {
            sockets.into_iter().try_for_each(|socket| {
                let key = self.add_line(Line::new(socket, Some(peer)))?;
                self.add_connection(peer, contact).lines.push(key);
                Ok(())
            })
        });
        if let Err(error) = called {
            self.end(peer, &explain(&error));
        }
        self.looked_at = None;
    }

    /// Makes the offer on the first line that connects.
    pub(super) fn on_call_ended(&mut self, peer: Rank, key: usize) {
        let (line, Some(connection)) = (&mut self.lines[key], self.connections.get_mut(&peer)) else {
            return;
        };
        if let Some(error) = line.socket.take_error().unwrap_or_else(Some) {
            connection.lines.retain(|&other| other != key);
            let is_last = connection.lines.is_empty();
            self.close_line(key);
            if is_last {
                self.end(peer, &explain(&error));
            }
        } else if line.socket.peer_addr().is_ok() {
            line.is_calling = false;
            let _ = self.epoll.watch(&line.socket, Source::Line(key), false);
            self.offer(peer, key, true);
        }
    }

    /// Makes this line the peer's only one, and sends an offer on it.
    fn offer(&mut self, peer: Rank, key: usize, is_caller: bool) {
        let (own, contact) = (self.directory.own, self.connections[&peer].contact);
        let others = std::mem::replace(&mut self.add_connection(peer, contact).lines, vec![key]);
        others.into_iter().filter(|&other| other != key).for_each(|other| self.close_line(other));
        let is_near =
            contact.address.host == own.address.host && contact.allows_shm != 0 && own.allows_shm != 0;
        let made = if is_near { offer_shm(is_caller) } else { self.offer_networks(peer, &contact) };
        let (offered, ways) =
            made.map_or_else(|why| (None, Ways::None(why.0)), |made| (Some(made.0), made.1));
        let file = if let Some(Offered::Shm(_, Some(file))) = &offered { Some(file.as_fd()) } else { None };
        let (from, to) = (bytes_of(&own).to_vec(), (contact.name.job, contact.name.rank));
        self.lines[key].send(&Message::Offer { from, to, secret: contact.secret, ways: ways.clone() }, file);
        self.add_connection(peer, contact).offered = offered;
        if let Ways::None(why) = ways {
            self.end(peer, &format!("cannot be reached: {why}"));
        }
    }

    fn offer_networks(&mut self, peer: Rank, contact: &Contact) -> Result<(Offered, Ways), Error> {
        if !self.networks.contains_key(&contact.name.job) {
            let networks = self.open_networks(peer, contact)?;
            self.networks.insert(contact.name.job, networks);
        }
        let networks = self.networks.get_mut(&contact.name.job).expect("they have just been opened");
        networks.users.push(peer);
        let address = |&(name, key): &(ProviderName, usize)| {
            (name.to_string(), self.carriers.using(key).provider.address())
        };
        Ok((Offered::Networks, Ways::Networks(networks.open.iter().map(address).collect())))
    }

    fn open_networks(&mut self, peer: Rank, contact: &Contact) -> Result<Networks, Error> {
        let (own, theirs) = (&self.directory.own, contact.name);
        let (own_first, their_first) = if own.name < theirs { (0, own.name.size) } else { (theirs.size, 0) };
        let terms = Terms {
            rank: own_first + own.name.rank,
            size: own.name.size + theirs.size,
            job_key: digest((own.secret.min(contact.secret), own.secret.max(contact.secret))),
            verbs_buffer: tramline_verbs::buffer_size(),
            preferred: &[],
        };
        let mut networks = Networks { open: Vec::new(), passed: String::new(), users: Vec::new() };
        for (name, opened) in
            open_networks(&self.settings, &terms).map_err(|error| Error(error.to_string()))?
        {
            let key = opened.and_then(|provider| {
                if provider.limits().max_frame < LIMITS.max_frame {
                    return Err(Error("its buffers are too small for other jobs; raise `ulimit -l`".into()));
                }
                let inserted = self.carriers.insert(&self.epoll, provider, their_first + theirs.rank, peer);
                inserted.map_err(|error| Error(error.to_string()))
            });
            match key {
                Ok(key) => networks.open.push((name, key)),
                Err(why) => networks.passed += &format!("; not {name}: {why}"),
            }
        }
        Ok(networks)
    }

    /// Takes the first message of a caller, or the answer to this process's call.
    pub(super) fn on_offer(&mut self, key: usize, from: &[u8], (to, secret): ((u64, u32), u64), ways: Ways) {
        let (own, known) = (self.directory.own, self.lines[key].peer);
        let is_for_this = to == (own.name.job, own.name.rank) && secret == own.secret;
        let contact = try_pod_read_unaligned::<Contact>(from)
            .ok()
            .filter(|from| is_for_this && from.name.job != own.name.job);
        let mut table = self.directory.table();
        let caller = contact
            .and_then(|contact| table.learn(&contact))
            .and_then(|peer| Some((peer, table.contact(peer)?)));
        drop(table);
        let peer = match (known, caller) {
            (None, None) => return self.close_line(key),
            (None, Some((peer, contact))) => {
                let connection = self.add_connection(peer, contact);
                if connection.carrier.is_some() || connection.offered.is_some() && own.name < contact.name {
                    // The caller closes this line when it takes the other.
                    return;
                }
                self.strangers.retain(|&other| other != key);
                self.lines[key].peer = Some(peer);
                self.offer(peer, key, false);
                peer
            }
            (Some(called), Some((peer, _))) if called == peer => peer,
            (Some(called), _) => {
                return self.end(called, "cannot be reached: another process answers at its address");
            }
        };
        if self.connections.contains_key(&peer)
            && let Err(why) = self.open_carrier(peer, key, ways)
        {
            self.end(peer, &format!("cannot be reached: {why}"));
        }
    }

    /// Opens the carrier that both offers lead to, and tells the peer.
    fn open_carrier(&mut self, peer: Rank, line: usize, theirs: Ways) -> Result<(), Error> {
        let contact = self.connections[&peer].contact;
        let (key, path) = match (self.add_connection(peer, contact).offered.take(), theirs) {
            (Some(Offered::Shm(exchange, made)), Ways::Shm(address)) => {
                let is_first = made.is_some();
                let file = made.or(self.lines[line].file.take());
                let file =
                    file.ok_or_else(|| Error("its shared memory has not come; raise `ulimit -n`".into()))?;
                let shm: Box<dyn Provider> = Box::new(exchange.pair(is_first, &address, file)?);
                let key = self.carriers.insert(&self.epoll, shm, is_first.into(), peer);
                (key.map_err(|error| Error(error.to_string()))?, "it is on this host".into())
            }
            (Some(Offered::Networks), Ways::Networks(addresses)) => {
                self.choose_network(peer, &contact, &addresses)?
            }
            (_, Ways::None(why)) => return Err(Error(format!("there, {why}"))),
            _ => return Err(Error("its offer does not fit; do both jobs run one version?".into())),
        };
        self.add_connection(peer, contact).carrier = Some(key);
        let name = self.carriers.using(key).provider.name();
        self.name = Some(if self.name.is_none_or(|earlier| earlier == name) { name } else { MIXED });
        info!("{} by {name}: {path}", contact.name);
        self.lines[line].send(&Message::Ready, None);
        if self.is_leaving {
            self.lines[line].send(&Message::Leaving, None);
        }
        Ok(())
    }

    /// The first network that joins the two, in the order of the one with the lower name.
    fn choose_network(
        &mut self,
        peer: Rank,
        contact: &Contact,
        theirs: &[(String, Vec<u8>)],
    ) -> Result<(usize, String), Error> {
        let Networks { open, passed, .. } = &self.networks[&contact.name.job];
        let place = |name: ProviderName| theirs.iter().position(|other| other.0 == name.as_str());
        let (mut order, mut passed) = (open.clone(), passed.clone());
        if contact.name < self.directory.own.name {
            order.sort_by_key(|&(name, _)| place(name));
        }
        for (name, key) in order {
            let carrier = self.carriers.using(key);
            let address = place(name)
                .map(|at| &theirs[at].1)
                .ok_or_else(|| Error("the other job does without it".into()));
            match address.and_then(|address| {
                check_addresses(name, &carrier.provider.address(), address).map(|()| address)
            }) {
                Ok(address) => {
                    let rank = carrier.rank_of(peer);
                    return Ok((key, carrier.provider.insert_address(rank, address)?));
                }
                Err(why) => passed += &format!("; not {name}: {why}"),
            }
        }
        Err(Error(format!(
            "no provider reaches it{passed}; check TRAMLINE_PROVIDER and TRAMLINE_INTERFACE in both jobs"
        )))
    }

    /// Closes what only this connection used.
    pub(super) fn release_carrier(&mut self, peer: Rank, connection: &Connection) {
        let job = connection.contact.name.job;
        let Some(networks) = self.networks.get_mut(&job).filter(|networks| networks.users.contains(&peer))
        else {
            return connection.carrier.into_iter().for_each(|key| self.carriers.remove(&self.epoll, key));
        };
        networks.users.retain(|&user| user != peer);
        if networks.users.is_empty() {
            networks.open.iter().for_each(|&(_, key)| self.carriers.remove(&self.epoll, key));
            self.networks.remove(&job);
        } else if let Some(key) = connection.carrier {
            let carrier = self.carriers.using(key);
            let rank = carrier.rank_of(peer);
            carrier.provider.disconnect(rank, &Error("it is gone".into()));
        }
    }
}

fn offer_shm(is_caller: bool) -> Result<(Offered, Ways), Error> {
    let exchange = SegmentExchange::open(false)?;
    let (ways, file) =
        (Ways::Shm(exchange.address()), is_caller.then(SegmentExchange::pair_file).transpose()?);
    Ok((Offered::Shm(exchange, file), ways))
}
