//! The real [`Network`]: a fixed number of sockets for IPv4 and IPv6, and the monotonic clock.

mod copy;
mod options;
mod outlet;
mod splice;
mod splice_buffers;

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd};

use tramline_transport::{Ports, info};

use crate::network::{Gather, Loan, Micros, Network, SendError};
use options::{BUFFER, new_socket, set};
use outlet::Outlets;
use splice_buffers::SpliceBuffers;

/// One socket that receives, and a few that send.
pub struct Socket {
    inlet: socket2::Socket,
    outlets: Outlets,
    splice_buffers: SpliceBuffers,
    port: u16,
    receive_buffer: u32,
    has_ipv6: bool,
    has_gso: bool,
    has_gro: bool,
}

fn send_error(error: io::Error) -> SendError {
    match error.raw_os_error() {
        Some(libc::EAGAIN | libc::EINTR | libc::ENOBUFS | libc::ENOMEM) => SendError::Full,
        _ => SendError::Refused(error),
    }
}

impl Socket {
    pub(crate) fn open(ports: Ports) -> io::Result<Socket> {
        let (inlet, any) = match new_socket(true) {
            Ok(socket) => (socket, SocketAddr::from((Ipv6Addr::UNSPECIFIED, 0))),
            Err(_) => (new_socket(false)?, (Ipv4Addr::UNSPECIFIED, 0).into()),
        };
        inlet.set_recv_buffer_size(BUFFER)?;
        ports.bind(|port| inlet.bind(&SocketAddr::new(any.ip(), port).into()))?;
        Ok(Socket {
            outlets: Outlets::open(any.is_ipv6())?,
            splice_buffers: SpliceBuffers::new(any.is_ipv6()),
            port: inlet.local_addr()?.as_socket().map_or(0, |address| address.port()),
            receive_buffer: inlet.recv_buffer_size()? as u32,
            has_ipv6: any.is_ipv6(),
            has_gso: set(&inlet, libc::SOL_UDP, libc::UDP_SEGMENT, 0).is_ok(),
            has_gro: set(&inlet, libc::SOL_UDP, libc::UDP_GRO, 1).is_ok(),
            inlet,
        })
    }

    /// The port that receives, on every address.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Every socket.
    pub fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.outlets.sockets().chain([self.inlet.as_fd()])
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
        let splice = if self.splice_buffers.is_usable() { "on" } else { "off" };
        format!(
            "GSO {gso}, GRO {gro}, splice {splice}, receive buffer {} KiB{cure}",
            self.receive_buffer >> 10
        )
    }
}

impl Network for Socket {
    #[inline]
    fn now(&self) -> Micros {
        let time = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
        time.tv_sec as u64 * 1_000_000 + time.tv_nsec as u64 / 1_000
    }

    #[inline]
    fn send(&mut self, to: SocketAddr, datagram: &[u8]) -> Result<(), SendError> {
        self.outlets.choose(to).send(to, datagram).map_err(send_error)
    }

    fn send_aside(&mut self, to: SocketAddr, datagram: &[u8]) -> Result<(), SendError> {
        self.outlets.common().send(to, datagram).map_err(send_error)
    }

    unsafe fn send_gso_batch(&mut self, to: SocketAddr, batch: &[Gather]) -> Result<Option<Loan>, SendError> {
        let outlet = self.outlets.choose(to);
        let mut refusal = None;
        // SAFETY: the caller promises that every part is readable.
        unsafe {
            if self.has_gso || batch.len() == 1 {
                if let Some(loan) = self.splice_buffers.send(outlet, to, batch) {
                    return Ok(Some(loan));
                }
                match outlet.send_whole(to, batch) {
                    Err(error) if matches!(error.raw_os_error(), Some(libc::EIO | libc::EINVAL)) => {
                        refusal = Some(error);
                    }
                    result => return result.map(|()| None).map_err(send_error),
                }
            }
            outlet.send_each(to, batch).map_err(send_error)?;
        }
        // The same datagrams could leave one by one, so it was segmentation that the kernel refused.
        if let Some(error) = refusal {
            info!("udp: sending without GSO, which the system refused: {error}");
            self.has_gso = false;
        }
        Ok(None)
    }

    fn reclaim(&mut self, loan: Loan) {
        self.splice_buffers.reclaim(loan);
    }

    #[inline]
    fn receive(&mut self, buffer: &mut [u8]) -> Option<usize> {
        Some(rustix::net::recv(&self.inlet, buffer, rustix::net::RecvFlags::empty()).ok()?.0)
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.inlet.as_fd())
    }
}
