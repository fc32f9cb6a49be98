//! What an [`Endpoint`](crate::Endpoint) needs of the world: time and datagrams.

use std::io;
use std::net::SocketAddr;
use std::os::fd::BorrowedFd;

/// Microseconds since some fixed moment.
pub type Micros = u64;

/// The deadline of a timer that is not set.
pub(crate) const NEVER: Micros = Micros::MAX;

/// One datagram, as a header and then a payload.
pub type Gather = [libc::iovec; 2];

/// Why datagrams did not leave.
#[derive(Debug)]
pub enum SendError {
    /// The send buffer is full: try again soon.
    Full,
    /// The system refused them, as when it has no route. They count as lost.
    Refused(io::Error),
}

/// A clock and a datagram socket. No call blocks.
pub trait Network: Send {
    /// The time. It never goes back.
    fn now(&self) -> Micros;

    /// Sends one datagram.
    fn send(&mut self, to: SocketAddr, datagram: &[u8]) -> Result<(), SendError>;

    /// Sends at most 64 datagrams of at most 65,507 bytes in all. They have one length, but the last
    /// may be shorter.
    ///
    /// # Safety
    /// Every part must be readable.
    unsafe fn send_train(&mut self, to: SocketAddr, train: &[Gather]) -> Result<(), SendError>;

    /// Takes the next datagram, or several from one sender end to end. Returns length and source.
    fn receive(&mut self, buffer: &mut [u8]) -> Option<(usize, SocketAddr)>;

    /// What is readable while `receive` has something.
    fn descriptor(&self) -> Option<BorrowedFd<'_>>;
}
