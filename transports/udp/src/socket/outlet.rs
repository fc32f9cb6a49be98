//! The sockets that send.
//!
//! A connected socket saves a route lookup for each datagram, and only a connected one can splice.
//! So a few follow the busiest peers, and one that is not connected serves the rest.

use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use rustix::net::SendFlags;
use socket2::SockAddr;

use super::options::{BUFFER, new_socket, set};
use crate::network::Gather;
use crate::wire::MAX_GSO_BATCH;

const CONNECTED: usize = 8;
/// After this many sends to other peers, an idle connected socket moves to one of them.
const MISSES: u32 = 64;

/// A socket that sends, which may be connected to one peer.
pub struct Outlet {
    socket: socket2::Socket,
    peer: Option<SocketAddr>,
    uses: u32,
    /// The length at which the kernel cuts what is sent, or 0.
    segment: usize,
}

/// The length of a GSO batch's datagrams, or 0 if there is nothing to cut.
fn segment_of(batch: &[Gather]) -> usize {
    if batch.len() == 1 { 0 } else { batch[0][0].iov_len + batch[0][1].iov_len }
}

fn check(status: isize) -> io::Result<()> {
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

impl Outlet {
    fn open(has_ipv6: bool) -> io::Result<Outlet> {
        let socket = new_socket(has_ipv6)?;
        // Our own probes find the path's MTU: forbid fragments, and ignore what ICMP claims.
        set(&socket, libc::IPPROTO_IP, libc::IP_MTU_DISCOVER, libc::IP_PMTUDISC_PROBE)?;
        if has_ipv6 {
            set(&socket, libc::IPPROTO_IPV6, libc::IPV6_MTU_DISCOVER, libc::IPV6_PMTUDISC_PROBE)?;
        }
        socket.set_send_buffer_size(BUFFER)?;
        Ok(Outlet { socket, peer: None, uses: 0, segment: 0 })
    }

    /// The socket, if it is connected.
    pub fn connection(&self) -> Option<BorrowedFd<'_>> {
        self.peer.map(|_| self.socket.as_fd())
    }

    fn cut_at(&mut self, segment: usize) -> io::Result<()> {
        if segment != self.segment {
            set(&self.socket, libc::SOL_UDP, libc::UDP_SEGMENT, segment as _)?;
            self.segment = segment;
        }
        Ok(())
    }

    /// Makes the kernel cut the next bytes into the datagrams of `batch`.
    pub fn prepare(&mut self, batch: &[Gather]) -> io::Result<()> {
        match segment_of(batch) {
            0 => self.keep_whole(batch[0][0].iov_len + batch[0][1].iov_len),
            segment => self.cut_at(segment),
        }
    }

    #[inline]
    fn keep_whole(&mut self, len: usize) -> io::Result<()> {
        if self.segment != 0 && len > self.segment { self.cut_at(0) } else { Ok(()) }
    }

    // Linux lets a socket for both IP versions take an IPv4 address as it is.
    #[inline]
    pub fn send(&mut self, to: SocketAddr, datagram: &[u8]) -> io::Result<()> {
        self.keep_whole(datagram.len())?;
        let result = match self.peer {
            Some(_) => rustix::net::send(&self.socket, datagram, SendFlags::empty()),
            None => rustix::net::sendto(&self.socket, datagram, SendFlags::empty(), &to),
        };
        if result.is_err_and(|errno| errno != rustix::io::Errno::AGAIN) {
            self.start_afresh();
        }
        Ok(result.map(drop)?)
    }

    /// After an error, the route or the source address that a connection keeps may be out of date.
    /// And a system that refuses to cut refuses even short datagrams while a length is set.
    #[cold]
    fn start_afresh(&mut self) {
        let _ = self.cut_at(0);
        self.uses = 0;
        if self.peer.take().is_some() {
            let _ = rustix::net::connect_unspec(&self.socket);
        }
    }

    fn message(&self, to: &SockAddr, datagrams: &[Gather]) -> libc::msghdr {
        // SAFETY: zeros are a valid `msghdr`.
        let mut message: libc::msghdr = unsafe { std::mem::zeroed() };
        if self.peer.is_none() {
            (message.msg_name, message.msg_namelen) = (to.as_ptr().cast_mut().cast(), to.len());
        }
        (message.msg_iov, message.msg_iovlen) =
            (datagrams.as_ptr().cast_mut().cast(), (2 * datagrams.len()) as _);
        message
    }

    /// Sends a GSO batch in one piece, for the kernel or the device to cut.
    ///
    /// # Safety
    /// Every part must be readable.
    pub unsafe fn send_whole(&mut self, to: SocketAddr, batch: &[Gather]) -> io::Result<()> {
        self.prepare(batch)?;
        let to = SockAddr::from(to);
        // SAFETY: all that the message points to is alive and readable.
        check(unsafe { libc::sendmsg(self.socket.as_raw_fd(), &self.message(&to, batch), 0) })
    }

    /// Sends the datagrams one by one. If the buffer fills midway, the rest count as lost.
    ///
    /// # Safety
    /// Every part must be readable.
    pub unsafe fn send_each(&mut self, to: SocketAddr, batch: &[Gather]) -> io::Result<()> {
        self.cut_at(0)?;
        let to = SockAddr::from(to);
        let mut messages =
            [libc::mmsghdr { msg_hdr: self.message(&to, &batch[..1]), msg_len: 0 }; MAX_GSO_BATCH];
        for (message, datagram) in messages[..batch.len()].iter_mut().zip(batch) {
            message.msg_hdr.msg_iov = datagram.as_ptr().cast_mut();
        }
        // SAFETY: all that the messages point to is alive and readable.
        check(unsafe { libc::sendmmsg(self.socket.as_raw_fd(), messages.as_mut_ptr(), batch.len() as _, 0) }
            as _)
    }
}

/// All of a rank's sockets that send.
pub struct Outlets {
    connected: Vec<Outlet>,
    common: Outlet,
    misses: u32,
}

impl Outlets {
    pub fn open(has_ipv6: bool) -> io::Result<Outlets> {
        let connected = (0..CONNECTED).map(|_| Outlet::open(has_ipv6)).collect::<Result<_, _>>()?;
        Ok(Outlets { connected, common: Outlet::open(has_ipv6)?, misses: 0 })
    }

    pub fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.connected.iter().chain([&self.common]).map(|outlet| outlet.socket.as_fd())
    }

    pub fn common(&mut self) -> &mut Outlet {
        &mut self.common
    }

    #[inline]
    pub fn choose(&mut self, to: SocketAddr) -> &mut Outlet {
        let index = self.connected.iter().position(|outlet| outlet.peer == Some(to));
        let Some(index) = index.or_else(|| self.connect(to)) else { return &mut self.common };
        let outlet = &mut self.connected[index];
        outlet.uses = outlet.uses.saturating_add(1);
        outlet
    }

    fn connect(&mut self, to: SocketAddr) -> Option<usize> {
        let mut index = self.connected.iter().position(|outlet| outlet.peer.is_none());
        self.misses += 1;
        if index.is_none() && self.misses >= MISSES {
            self.misses = 0;
            index = self.connected.iter().position(|outlet| outlet.uses == 0);
            self.connected.iter_mut().for_each(|outlet| outlet.uses = outlet.uses.min(16) / 2);
        }
        let outlet = &mut self.connected[index?];
        outlet.start_afresh();
        rustix::net::connect(&outlet.socket, &to).ok()?;
        outlet.peer = Some(to);
        index
    }
}
