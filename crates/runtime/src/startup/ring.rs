//! Noticing a rank's death under a launcher that does not end the job for it, such as `srun`.
//!
//! The ranks form a ring of idle TCP connections. The kernel closes a dead process's sockets however it died, and
//! keeps a stopped one's open. A rank that leaves in good order says so first. The ring also carries the
//! tokens that [find a deadlock](super::ring_detector).

use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpStream};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crate::{Result, tcp};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::net::{SendFlags, send};
use serde::{Deserialize, Serialize};
use socket2::Socket;
use tramline_bootstrap::{Job, decode, encode};
use tramline_settings::{Ports, debug, warn};

use crate::startup::failure;
use crate::startup::rank_info::RankInfos;
use crate::startup::ring_detector::Token;

pub const CURE: &str = "so that a rank's death ends the job, use `srun -K` or mpiexec";
const MAX_ADDRESSES: usize = 8;
/// How long to try for a connection, and to wait for its first bytes.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// Where a rank takes the connection from the rank before it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Address {
    ips: Vec<IpAddr>,
    port: u16,
}

/// A port that is open only until the ring is made.
pub struct Port {
    listener: Socket,
    pub address: Address,
}

impl Port {
    pub fn open(ports: Ports) -> io::Result<Port> {
        let (listener, port) = tcp::listen(ports, 64)?;
        let interfaces = if_addrs::get_if_addrs()?.into_iter();
        let mut ips: Vec<_> =
            interfaces.filter(|one| !one.is_loopback() && !one.is_link_local()).map(|one| one.ip()).collect();
        ips.truncate(MAX_ADDRESSES);
        Ok(Port { listener, address: Address { ips, port } })
    }

    /// Connects to the first of a rank's addresses that answers.
    fn connect(&self, to: &Address, is_near: bool) -> io::Result<TcpStream> {
        // An address that both hosts have, such as a container bridge's, leads back here.
        let far = to.ips.iter().copied().filter(|ip| !self.address.ips.contains(ip));
        let ips = if is_near { vec![Ipv4Addr::LOCALHOST.into()] } else { far.collect() };
        let call = |ip| tcp::start_to_connect(SocketAddr::new(ip, to.port)).ok();
        let (mut calls, began): (Vec<_>, _) = (ips.into_iter().filter_map(call).collect(), Instant::now());
        while let Some(left) = CONNECT_TIMEOUT.checked_sub(began.elapsed()).filter(|_| !calls.is_empty()) {
            let mut set: Vec<_> = calls.iter().map(|socket| PollFd::new(socket, PollFlags::OUT)).collect();
            let _ = poll(&mut set, Timespec::try_from(left).ok().as_ref());
            let ended = set.iter().position(|fd| !fd.revents().is_empty());
            if let Some(socket) = ended.map(|index| calls.remove(index)).filter(|one| one.peer_addr().is_ok())
            {
                return socket.set_nonblocking(false).map(|()| socket.into());
            }
        }
        Err(io::Error::other(format!("TCP reaches none of {:?}", to.ips)))
    }

    /// The waiting connection that starts with `token`.
    fn accept(&self, token: &[u8; 8]) -> Option<TcpStream> {
        let accept = || Some(TcpStream::from(self.listener.accept().ok()?.0));
        std::iter::from_fn(accept).take(64).find(|mut stream| {
            let mut first = [0; 8];
            let read =
                stream.set_read_timeout(Some(CONNECT_TIMEOUT)).and_then(|()| stream.read_exact(&mut first));
            read.is_ok() && first == *token
        })
    }

    /// Makes the ring, with all other ranks. Gives this rank's neighbours in it.
    pub fn join(self, job: &Job, infos: &mut RankInfos, peer_timeout: Duration) -> Result<Vec<Neighbour>> {
        let (rank, size) = (job.rank(), job.size());
        let (next, previous) = ((rank + 1) % size, (rank + size - 1) % size);
        // Each end proves itself by the random number that the other has published.
        let (before, own, after) = (infos.get(previous)?, infos.get(rank)?, infos.get(next)?);
        let [previous_token, own_token, next_token] =
            [&before, &own, &after].map(|info| info.random.to_le_bytes());
        let called = after.ring.as_ref().ok_or(io::Error::other("it has no port")).and_then(|address| {
            let is_near = after.host == own.host && address.ips == self.address.ips;
            let mut stream = self.connect(address, is_near)?;
            stream.write_all(&next_token).map(|()| stream)
        });
        job.barrier().map_err(failure)?;
        let accepted = self.accept(&own_token).filter(|mut stream| stream.write_all(&previous_token).is_ok());
        let called = called.inspect_err(|error| warn!("cannot watch rank {next}: {error}; {CURE}"));
        let ends = [(called.ok(), next, own_token.to_vec()), (accepted, previous, Vec::new())];
        let neighbours = ends.into_iter().enumerate().filter_map(|(slot, (stream, rank, unproved))| {
            let stream = stream?;
            debug!("watching rank {rank} over TCP, since this launcher may not end the job at a death");
            tcp::keep_alive(&stream, peer_timeout);
            SOCKETS[slot].store(stream.as_raw_fd(), SeqCst);
            Some(Neighbour { rank, stream, unproved, received: Vec::new(), slot })
        });
        // SAFETY: the handler makes only calls that a child of `fork` may.
        unsafe { libc::pthread_atfork(None, None, Some(close_in_child)) };
        Ok(neighbours.collect())
    }
}

/// The neighbours' sockets. A child of `fork` that kept them open would hide its parent's death.
static SOCKETS: [AtomicI32; 2] = [const { AtomicI32::new(-1) }; 2];

extern "C" fn close_in_child() {
    for fd in SOCKETS.iter().map(|slot| slot.swap(-1, SeqCst)).filter(|&fd| fd >= 0) {
        // SAFETY: the thread that owns the socket does not exist in the child.
        unsafe { libc::close(fd) };
    }
}

/// A rank beside this one in the ring.
pub struct Neighbour {
    pub rank: u32,
    stream: TcpStream,
    /// The bytes that it has yet to send, to show that it is that rank.
    unproved: Vec<u8>,
    /// The start of a message. Each is its length in four bytes, and then a token, or none to say goodbye.
    received: Vec<u8>,
    /// 0 for the next rank, and 1 for the one before.
    slot: usize,
}

/// What a neighbour's socket says.
pub enum Fate {
    /// It lives, and has sent these.
    Alive(Vec<Token>),
    /// It has finalized, or never was the rank.
    Left,
    Dead,
}

impl Neighbour {
    pub fn is_next(&self) -> bool {
        self.slot == 0
    }

    /// Passes it a token; or without one, tells it that this rank may end.
    pub fn send(&self, token: Option<Token>) {
        let Ok(body) = encode(&token) else { return };
        let message = [&(body.len() as u32).to_le_bytes(), &body[..]].concat();
        let mut rest = &message[..];
        while let Ok(sent @ 1..) = retry_on_intr(|| send(&self.stream, rest, SendFlags::NOSIGNAL)) {
            rest = &rest[sent..];
        }
    }

    /// For a socket that is readable.
    pub fn fate(&mut self) -> Fate {
        let mut bytes = [0; 4096];
        let len = match self.stream.read(&mut bytes) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Fate::Alive(Vec::new()),
            Ok(len @ 1..) => len,
            _ => return if self.unproved.is_empty() { Fate::Dead } else { Fate::Left },
        };
        let (proof, rest) = bytes[..len].split_at(len.min(self.unproved.len()));
        if !self.unproved.drain(..proof.len()).eq(proof.iter().copied()) {
            return Fate::Left;
        }
        self.received.extend(rest);
        let mut tokens = Vec::new();
        while let Some((head, rest)) = self.received.split_first_chunk::<4>()
            && let Some(body) = rest.get(..u32::from_le_bytes(*head) as usize)
        {
            let Ok(Some(token)) = decode(body) else { return Fate::Left };
            tokens.push(token);
            self.received.drain(..head.len() + body.len());
        }
        Fate::Alive(tokens)
    }
}

impl AsFd for Neighbour {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.as_fd()
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        SOCKETS[self.slot].store(-1, SeqCst);
    }
}
