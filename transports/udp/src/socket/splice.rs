//! Lends pages to a socket, and finds out whether the kernel keeps them together.
//!
//! Before Linux 6.5, a splice into an `AF_INET6` socket sends each page by itself, and still reports success.
//! Distributions move such changes between versions, so only a trial can tell.

use std::io;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::pipe::{IoSliceRaw, PipeFlags, SpliceFlags};
use tramline_transport::info;

use super::options::{new_socket, set};

/// The trial's GSO batch is nearly as long as any. Its datagrams fit every IPv6 link, and do not divide a page.
const TRIAL_SEGMENT: usize = 1200;
const TRIAL_LEN: usize = 50 * TRIAL_SEGMENT;
/// Loopback mostly delivers within the call that sends. This is waited in vain only behind a firewall.
const TRIAL_TIMEOUT: Duration = Duration::from_millis(50);

/// The pipe through which pages reach a socket.
pub struct Pipe {
    reader: OwnedFd,
    writer: OwnedFd,
}

impl Pipe {
    pub fn open() -> Option<Pipe> {
        let (reader, writer) = rustix::pipe::pipe_with(PipeFlags::CLOEXEC).ok()?;
        Some(Pipe { reader, writer })
    }

    /// Returns how many bytes left. If not all did, the pipe may hold the rest, and is of no more use.
    ///
    /// The kernel may read the pages later, and then sends what they hold by that time.
    pub fn send(&self, bytes: &[u8], socket: BorrowedFd) -> rustix::io::Result<usize> {
        // SAFETY: the kernel only reads the bytes, since this end of the pipe writes.
        let piped = unsafe {
            rustix::pipe::vmsplice(&self.writer, &[IoSliceRaw::from_slice(bytes)], SpliceFlags::NONBLOCK)?
        };
        if piped < bytes.len() {
            return Ok(0);
        }
        rustix::pipe::splice(&self.reader, None, socket, None, piped, SpliceFlags::NONBLOCK)
    }
}

/// Whether a GSO batch that is spliced to the address `loopback` arrives as the datagrams that it is made of.
pub fn works(has_ipv6: bool, loopback: IpAddr) -> bool {
    let outcome = trial(has_ipv6, loopback);
    if let Err(error) = &outcome {
        info!(
            "udp: sending to IPv{} addresses without splice: {error}",
            if loopback.is_ipv4() { 4 } else { 6 }
        );
    }
    outcome.is_ok()
}

fn trial(has_ipv6: bool, loopback: IpAddr) -> io::Result<()> {
    let (receiver, sender) = (UdpSocket::bind(SocketAddr::new(loopback, 0))?, new_socket(has_ipv6)?);
    receiver.set_read_timeout(Some(TRIAL_TIMEOUT))?;
    sender.connect(&receiver.local_addr()?.into())?;
    set(&sender, libc::SOL_UDP, libc::UDP_SEGMENT, TRIAL_SEGMENT as _)?;
    let mut batch = vec![0; TRIAL_LEN];
    batch.chunks_mut(TRIAL_SEGMENT).zip(1..).for_each(|(datagram, number)| datagram.fill(number));
    let pipe = Pipe::open().ok_or_else(io::Error::last_os_error)?;
    if pipe.send(&batch, sender.as_fd())? != TRIAL_LEN {
        return Err(io::Error::other("a pipe does not hold a whole batch"));
    }
    let mut buffer = [0; TRIAL_SEGMENT + 1];
    for datagram in batch.chunks(TRIAL_SEGMENT) {
        let len = rustix::io::retry_on_intr(|| rustix::io::read(&receiver, &mut buffer))?;
        if buffer[..len] != *datagram {
            return Err(io::Error::other("this kernel cuts spliced datagrams"));
        }
    }
    Ok(())
}
