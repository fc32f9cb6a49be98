//! Stream sockets between processes of different jobs: Unix sockets within a host, and TCP between hosts.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use ipnet::IpNet;
use socket2::{Domain, SockAddr, Socket, Type};
use tramline_settings::{Settings, debug};

use crate::tcp;

const MAX_IPS: usize = 6;
/// The kernel lowers this to its own limit.
const BACKLOG: i32 = 4096;

pub fn random() -> io::Result<u64> {
    let mut bytes = [0; 8];
    rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())?;
    Ok(u64::from_ne_bytes(bytes))
}

/// A hash that all processes of one version of Tramline agree on.
pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// What processes have in common if they can use each other's Unix sockets: a kernel and a network namespace.
pub fn this_host() -> io::Result<u64> {
    Ok(digest((tramline_transport::boot_id()?, std::fs::metadata("/proc/thread-self/ns/net")?.ino())))
}

/// The addresses that other hosts may reach this one by, those of IPv4 first.
fn own_ips(wanted: Option<&str>) -> io::Result<Vec<IpAddr>> {
    let mut all = if_addrs::get_if_addrs()?;
    all.retain(|one| !one.is_loopback() && !one.is_link_local() && one.is_oper_up());
    let subnet =
        wanted.and_then(|text| text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).ok());
    let is_wanted = |one: &if_addrs::Interface| {
        subnet.map_or(Some(&*one.name) == wanted, |subnet| subnet.contains(&one.ip()))
    };
    // The setting may name an RDMA device, which says nothing of TCP.
    if all.iter().any(is_wanted) {
        all.retain(is_wanted);
    }
    all.sort_by_key(|one| one.ip().is_ipv6());
    Ok(all.iter().map(|one| one.ip()).collect())
}

/// Where a [`Listener`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Address {
    /// From [`this_host`].
    pub host: u64,
    /// The random name of the Unix socket.
    pub socket: u64,
    pub tcp_port: u64,
    /// As addresses of IPv6. Unused ones are zero.
    ips: [[u8; 16]; MAX_IPS],
}

impl Address {
    pub fn new(host: u64, socket: u64, tcp_port: u16, ips: &[IpAddr]) -> Address {
        let mut address = Address { host, socket, tcp_port: tcp_port.into(), ips: Zeroable::zeroed() };
        for (slot, ip) in address.ips.iter_mut().zip(ips) {
            *slot = match ip {
                IpAddr::V4(ip) => ip.to_ipv6_mapped().octets(),
                IpAddr::V6(ip) => ip.octets(),
            };
        }
        address
    }

    pub fn ips(&self) -> impl Iterator<Item = IpAddr> {
        self.ips.into_iter().map(Ipv6Addr::from).filter(|ip| !ip.is_unspecified()).map(|ip| ip.to_canonical())
    }

    fn unix(&self) -> io::Result<SockAddr> {
        SockAddr::unix(format!("\0tramline-{:016x}-port", self.socket))
    }

    /// Starts to connect in every way that may lead there. Each socket is writable once its attempt has ended.
    pub fn dial(&self, peer_timeout: Duration) -> io::Result<Vec<Socket>> {
        if self.host == this_host()? {
            let socket = Socket::new(Domain::UNIX, Type::STREAM.nonblocking(), None)?;
            return socket.connect(&self.unix()?).map(|()| vec![socket]);
        }
        // An address that both hosts have, such as a container bridge's, leads back here.
        let own = own_ips(None)?;
        let far = self.ips().filter(|ip| !own.contains(ip));
        let (mut calls, mut failure) =
            (Vec::new(), io::Error::other("its host offers no address that this one can use"));
        for call in far.map(|ip| tcp::start_to_connect(SocketAddr::new(ip, self.tcp_port as u16))) {
            match call {
                Ok(socket) => calls.push(socket),
                Err(error) => failure = error,
            }
        }
        calls.iter().for_each(|socket| prepare(socket, peer_timeout));
        if calls.is_empty() { Err(failure) } else { Ok(calls) }
    }
}

/// Has a TCP socket send at once, and fail when the other host has been silent for the timeout.
fn prepare(socket: &Socket, peer_timeout: Duration) {
    tcp::keep_alive(socket, peer_timeout);
    let _ = socket.set_tcp_nodelay(true);
    let _ = socket
        .set_tcp_user_timeout(Some(peer_timeout.clamp(Duration::from_secs(5), Duration::from_secs(1 << 20))));
}

/// A Unix socket and a TCP port that take connections. None of its sockets, or of those that it gives, blocks.
pub struct Listener {
    sockets: Vec<Socket>,
    pub address: Address,
    peer_timeout: Duration,
}

impl Listener {
    pub fn open(settings: &Settings) -> io::Result<Listener> {
        let (host, name) = (this_host()?, random()?);
        let mut address = Address::new(host, name, 0, &[]);
        let unix = Socket::new(Domain::UNIX, Type::STREAM.nonblocking(), None)?;
        unix.bind(&address.unix()?).and_then(|()| unix.listen(BACKLOG))?;
        let mut sockets = vec![unix];
        let far = own_ips(settings.interface.as_deref())
            .and_then(|ips| Ok((ips, tcp::listen(settings.ports, BACKLOG)?)));
        match far {
            Ok((ips, (socket, port))) => {
                address = Address::new(host, name, port, &ips);
                sockets.push(socket);
            }
            Err(error) => debug!("jobs on other hosts cannot connect to this process: {error}"),
        }
        Ok(Listener { sockets, address, peer_timeout: settings.peer_timeout })
    }

    /// One of these is readable when a connection waits.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.sockets.iter().map(AsFd::as_fd)
    }

    /// A connection that waits, if one does. This fails only for want of descriptors.
    pub fn accept(&self) -> io::Result<Option<Socket>> {
        for listening in &self.sockets {
            match listening.accept() {
                Ok((socket, _)) if socket.set_nonblocking(true).is_ok() => {
                    prepare(&socket, self.peer_timeout);
                    return Ok(Some(socket));
                }
                Err(error) if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) => {
                    return Err(error);
                }
                _ => {}
            }
        }
        Ok(None)
    }
}
