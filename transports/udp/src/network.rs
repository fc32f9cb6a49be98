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

/// A buffer that the network may still be sending from.
#[derive(Debug)]
pub struct Loan(pub u32);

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

    /// Sends one datagram to an address that may never be used again.
    fn send_aside(&mut self, to: SocketAddr, datagram: &[u8]) -> Result<(), SendError> {
        self.send(to, datagram)
    }

    /// Sends at most 64 datagrams of at most 65,507 bytes in all. They have one length, but the last
    /// may be shorter. Give a loan back once the peer has all of their bytes, by whatever way.
    ///
    /// # Safety
    /// Every part must be readable.
    unsafe fn send_gso_batch(&mut self, to: SocketAddr, batch: &[Gather]) -> Result<Option<Loan>, SendError>;

    /// Lets the network use a buffer again. A datagram that is still in it may then be damaged.
    fn reclaim(&mut self, loan: Loan);

    /// Takes the next datagram, or several from one sender end to end. Returns the length.
    fn receive(&mut self, buffer: &mut [u8]) -> Option<usize>;

    /// What is readable while `receive` has something.
    fn descriptor(&self) -> Option<BorrowedFd<'_>>;
}
