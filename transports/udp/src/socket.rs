//! The real [`Network`]: one socket for IPv4 and IPv6, and the monotonic clock.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use libc::c_int;
use rustix::net::{RecvFlags, SendFlags};
use socket2::{Domain, SockAddr, Type};
use tramline_settings::info;

use crate::network::{Gather, Micros, Network, SendError};
use crate::wire::MAX_TRAIN;

/// The size to ask for the socket's buffers. The kernel grants twice this or twice its limit.
const BUFFER: usize = 4 << 20;

/// A non-blocking UDP socket that never fragments.
pub struct Socket {
    socket: socket2::Socket,
    port: u16,
    receive_buffer: u32,
    has_ipv6: bool,
    has_gso: bool,
    has_gro: bool,
}

fn set(socket: &socket2::Socket, level: c_int, option: c_int, value: c_int) -> io::Result<()> {
    let len = size_of::<c_int>() as libc::socklen_t;
    // SAFETY: the kernel reads one `c_int`.
    match unsafe { libc::setsockopt(socket.as_raw_fd(), level, option, (&raw const value).cast(), len) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

fn send_error(error: io::Error) -> SendError {
    match error.raw_os_error() {
        Some(libc::EAGAIN | libc::EINTR | libc::ENOBUFS | libc::ENOMEM) => SendError::Full,
        _ => SendError::Refused(error),
    }
}

fn message(to: &SockAddr, datagrams: &[Gather]) -> libc::msghdr {
    // SAFETY: zeros are a valid `msghdr`.
    let mut message: libc::msghdr = unsafe { std::mem::zeroed() };
    (message.msg_name, message.msg_namelen) = (to.as_ptr().cast_mut().cast(), to.len());
    (message.msg_iov, message.msg_iovlen) =
        (datagrams.as_ptr().cast_mut().cast(), (2 * datagrams.len()) as _);
    message
}

impl Socket {
    pub(crate) fn open() -> io::Result<Socket> {
        let kind = Type::DGRAM.nonblocking();
        let (socket, any) = match socket2::Socket::new(Domain::IPV6, kind, None) {
            Ok(socket) => (socket, SocketAddr::from((Ipv6Addr::UNSPECIFIED, 0))),
            Err(_) => (socket2::Socket::new(Domain::IPV4, kind, None)?, (Ipv4Addr::UNSPECIFIED, 0).into()),
        };
        // Our own probes find the path's MTU: forbid fragments, and ignore what ICMP claims.
        set(&socket, libc::IPPROTO_IP, libc::IP_MTU_DISCOVER, libc::IP_PMTUDISC_PROBE)?;
        if any.is_ipv6() {
            socket.set_only_v6(false)?;
            set(&socket, libc::IPPROTO_IPV6, libc::IPV6_MTU_DISCOVER, libc::IPV6_PMTUDISC_PROBE)?;
        }
        socket.set_recv_buffer_size(BUFFER)?;
        socket.set_send_buffer_size(BUFFER)?;
        socket.bind(&any.into())?;
        Ok(Socket {
            port: socket.local_addr()?.as_socket().map_or(0, |address| address.port()),
            receive_buffer: socket.recv_buffer_size()? as u32,
            has_ipv6: any.is_ipv6(),
            has_gso: set(&socket, libc::SOL_UDP, libc::UDP_SEGMENT, 0).is_ok(),
            has_gro: set(&socket, libc::SOL_UDP, libc::UDP_GRO, 1).is_ok(),
            socket,
        })
    }

    /// The port, on every address.
    pub fn port(&self) -> u16 {
        self.port
    }

    pub(crate) fn receive_buffer(&self) -> u32 {
        self.receive_buffer
    }

    pub(crate) fn has_ipv6(&self) -> bool {
        self.has_ipv6
    }

    pub(crate) fn describe(&self) -> String {
        let state = |is_on| if is_on { "on" } else { "refused" };
        let cure = match (self.receive_buffer as usize) < 2 * BUFFER {
            true => format!(" (sysctl net.core.rmem_max={BUFFER} makes large transfers faster)"),
            false => String::new(),
        };
        let (gso, gro) = (state(self.has_gso), state(self.has_gro));
        format!("GSO {gso}, GRO {gro}, receive buffer {} KiB{cure}", self.receive_buffer >> 10)
    }

    /// Has the kernel cut the train into datagrams.
    ///
    /// # Safety
    /// Every part must be readable.
    unsafe fn send_segmented(&self, to: &SockAddr, train: &[Gather]) -> io::Result<()> {
        #[repr(C)]
        struct Control(libc::cmsghdr, u16);
        // SAFETY: zeros are a valid `cmsghdr`.
        let mut control =
            Control(unsafe { std::mem::zeroed() }, (train[0][0].iov_len + train[0][1].iov_len) as u16);
        (control.0.cmsg_level, control.0.cmsg_type) = (libc::SOL_UDP, libc::UDP_SEGMENT);
        control.0.cmsg_len = (size_of::<libc::cmsghdr>() + size_of::<u16>()) as _;
        let mut message = message(to, train);
        (message.msg_control, message.msg_controllen) =
            ((&raw mut control).cast(), size_of::<Control>() as _);
        // SAFETY: all that the message points to is alive and readable.
        match unsafe { libc::sendmsg(self.socket.as_raw_fd(), &message, 0) } {
            0.. => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Sends the datagrams one by one. If the buffer fills midway, the rest count as lost.
    ///
    /// # Safety
    /// Every part must be readable.
    unsafe fn send_each(&self, to: &SockAddr, train: &[Gather]) -> io::Result<()> {
        let mut messages = [libc::mmsghdr { msg_hdr: message(to, &train[..1]), msg_len: 0 }; MAX_TRAIN];
        for (message, datagram) in messages[..train.len()].iter_mut().zip(train) {
            message.msg_hdr.msg_iov = datagram.as_ptr().cast_mut();
        }
        // SAFETY: all that the messages point to is alive and readable.
        match unsafe { libc::sendmmsg(self.socket.as_raw_fd(), messages.as_mut_ptr(), train.len() as _, 0) } {
            0.. => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

impl Network for Socket {
    #[inline]
    fn now(&self) -> Micros {
        let time = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
        time.tv_sec as u64 * 1_000_000 + time.tv_nsec as u64 / 1_000
    }

    // Linux lets a socket for both IP versions take an IPv4 address as it is.
    #[inline]
    fn send(&mut self, to: SocketAddr, datagram: &[u8]) -> Result<(), SendError> {
        let result = rustix::net::sendto(&self.socket, datagram, SendFlags::empty(), &to);
        result.map(drop).map_err(|errno| send_error(errno.into()))
    }

    unsafe fn send_train(&mut self, to: SocketAddr, train: &[Gather]) -> Result<(), SendError> {
        let to = SockAddr::from(to);
        let mut refusal = None;
        if self.has_gso && train.len() > 1 {
            // SAFETY: the caller's promise.
            match unsafe { self.send_segmented(&to, train) } {
                Err(error) if matches!(error.raw_os_error(), Some(libc::EIO | libc::EINVAL)) => {
                    refusal = Some(error)
                }
                result => return result.map_err(send_error),
            }
        }
        // SAFETY: the caller's promise.
        unsafe { self.send_each(&to, train) }.map_err(send_error)?;
        // The same datagrams could leave one by one, so it was segmentation that the kernel refused.
        if let Some(error) = refusal {
            info!("udp: sending without GSO, which the system refused: {error}");
            self.has_gso = false;
        }
        Ok(())
    }

    #[inline]
    fn receive(&mut self, buffer: &mut [u8]) -> Option<(usize, SocketAddr)> {
        let (len, _, source) = rustix::net::recvfrom(&self.socket, buffer, RecvFlags::empty()).ok()?;
        let source = SocketAddr::try_from(source?).ok()?;
        Some((len, (source.ip().to_canonical(), source.port()).into()))
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.socket.as_fd())
    }
}
