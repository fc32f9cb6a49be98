//! What the engine asks of a provider: reliable, ordered frames, and optionally remote memory. What
//! providers share is here too: copy loops, the registration cache, the log and the conformance suite.
//!
//! A provider moves bytes. It knows nothing of tags, communicators or windows, starts no thread
//! that calls the engine, and never blocks. One thread at a time calls it, but not always the same.

#[cfg(any(test, feature = "conformance"))]
pub mod conformance;
pub mod copy;
mod local;
pub mod log;
pub mod memcheck;
mod nearness;
pub mod pages;
mod peer_table;
mod ports;
pub mod regcache;
mod remote;
mod stores;

use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Duration;

pub use local::LocalProvider;
pub use nearness::nearness;
pub use peer_table::PeerTable;
pub use ports::Ports;
pub use remote::{Access, Atomic, Key, Region, RegionId, RemoteMemory, SmallTransfer, Transfer};
pub use stores::Stores;

/// A process's index in the whole job. Above the runtime's providers, numbers from the job's size on stand for
/// processes of other jobs.
pub type Rank = u32;

/// Every provider carries frames of at least this many bytes.
pub const MIN_FRAME: usize = 4096;

/// Why a provider could not do something, in words for the user: the cause and, if known, the cure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

/// A provider's sizes. They are fixed from the first `reserve` or `poll` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The largest frame in bytes, at least [`MIN_FRAME`].
    pub max_frame: usize,
    /// The largest message for which copying through frames beats a rendezvous.
    pub eager_limit: usize,
    /// The smallest put or get for which [`RemoteMemory`] beats frames.
    pub remote_threshold: usize,
    /// How much of a large message to register and move at a time. The engine keeps a few such
    /// chunks in flight, so that registering one overlaps moving the one before.
    pub chunk: usize,
}

/// Receives what [`Provider::poll`] finds.
pub trait Sink {
    /// A frame arrived. The bytes are lent for this call, and may have any alignment.
    fn frame(&mut self, peer: Rank, bytes: &[u8]);

    /// The read or write that was started with `token` ended. On success, its bytes are in place
    /// at the destination. Either way the provider no longer touches the local memory.
    fn done(&mut self, token: u64, result: Result<(), Error>);

    /// All the bytes of a write by `peer` that carried `notice` are in place here.
    fn landed(&mut self, peer: Rank, notice: u32);

    /// `peer` is lost for good. Reported once, and only when no write of that peer can land here any
    /// more. Each of our transfers with it still gets its [`Sink::done`].
    fn failed(&mut self, peer: Rank, cause: Error);

    /// As [`Sink::failed`], for a process of another job that has left in good order.
    fn ended(&mut self, peer: Rank, cause: Error) {
        self.failed(peer, cause);
    }
}

/// A provider's [`insert_address`](Provider::insert_address) for one peer.
pub type InsertAddress<'a> = &'a mut dyn FnMut(&[u8]) -> Result<String, Error>;

/// The source of peers' addresses for one provider.
pub trait Resolver: Send + Sync {
    /// Looks up the address of `peer` and passes it to `insert`, unless that is no rank for this provider to serve.
    ///
    /// This may wait for the launcher, but never for another rank.
    fn resolve(&self, peer: Rank, insert: InsertAddress) -> Result<(), Error>;
}

/// The answer to [`Provider::arm`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Armed {
    /// There is work already: poll again.
    Ready,
    /// Sleep until a descriptor is readable or, if given, this much time has passed.
    Sleep(Option<Duration>),
}

/// Reliable, ordered frames between the ranks of one job.
///
/// A rank never addresses itself. Addresses are looked up and connections are made on first use, so memory
/// and polling cost follow the peers in use.
pub trait Provider: Send {
    /// The name that `TRAMLINE_PROVIDER` knows.
    fn name(&self) -> &'static str;

    /// The provider's sizes.
    fn limits(&self) -> Limits;

    /// What peers need to reach this rank. It travels through the launcher.
    fn address(&self) -> Vec<u8>;

    /// Learns a peer's address without sending anything, and describes the path for the log.
    ///
    /// An error says why the peer cannot be reached. Both ends must come to the same verdict.
    fn insert_address(&mut self, peer: Rank, address: &[u8]) -> Result<String, Error>;

    /// Has the provider ask `resolver` for a peer's address when it first sends to that peer or hears from it.
    /// A peer that cannot be reached is reported by [`Sink::failed`].
    ///
    /// Without a resolver, a peer's address must be inserted before the provider can hear from that peer.
    fn set_resolver(&mut self, _resolver: Arc<dyn Resolver>) {}

    /// Lends exactly `len` bytes, in `1..=max_frame`, to write a frame in.
    ///
    /// `None` means that there is no room now; polling makes room. When room appears, `poll` returns
    /// true and an armed provider wakes its sleeper. A lost peer has no room.
    fn reserve(&mut self, peer: Rank, len: usize) -> Option<&mut [u8]>;

    /// Sends the frame that the call just before this one reserved, with the same `peer` and `len`.
    ///
    /// A lone frame leaves at once. A frame in a burst may wait for company until the next `poll`,
    /// which the engine makes within about two milliseconds even if the application computes.
    fn commit(&mut self, peer: Rank, len: usize);

    /// Sends what waits, runs timers, and reports a bounded batch of arrivals and completions.
    /// Returns whether anything happened.
    fn poll(&mut self, sink: &mut dyn Sink) -> bool;

    /// Prepares for a sleep: after this, whatever `poll` would report makes one of the
    /// [`descriptors`](Provider::descriptors) readable, or falls after the returned time.
    ///
    /// This also clears stale wake-ups. The provider stays armed until a `poll` returns true.
    fn arm(&mut self) -> Armed;

    /// The descriptors to sleep on. They stay the same, and open, for the provider's whole life.
    fn descriptors(&self) -> Vec<BorrowedFd<'_>>;

    /// Whether all that was sent to live peers would reach them even if this process ended now.
    fn is_settled(&self) -> bool;

    /// Gives up a peer that is known to have died. By the end of the next `poll`, its transfers have ended, and
    /// nothing that was sent to it keeps the provider from being settled.
    fn abandon(&mut self, peer: Rank, cause: &Error);

    /// As [`abandon`](Provider::abandon), for a peer that may be alive. By the end of the next `poll`, no write of
    /// that peer can land here any more.
    fn disconnect(&mut self, peer: Rank, cause: &Error) {
        self.abandon(peer, cause);
    }

    /// Says that a peer's process is stopped, as in a debugger, or runs again. While it is stopped, its silence
    /// does not count towards any timeout. A provider that has no timeouts need do nothing.
    fn set_stopped(&mut self, _peer: Rank, _is_stopped: bool) {}

    /// Remote read and write, if the provider has them.
    fn remote(&mut self) -> Option<&mut dyn RemoteMemory> {
        None
    }

    /// Named counts for `TRAMLINE_STATS`, such as retransmissions.
    fn counters(&self) -> Vec<(&'static str, u64)> {
        Vec::new()
    }
}

/// Tells the compiler to favour the other branch, in its use of registers and its order of code.
#[cold]
#[inline(always)]
pub fn cold_path() {}

/// What ranks have in common if they run on one kernel, and no others do.
pub fn boot_id() -> std::io::Result<String> {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id")
}
