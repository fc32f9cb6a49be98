//! Reading and writing a peer's memory.

use bytemuck::{Pod, Zeroable};

use crate::{Error, Rank};

/// What lets a peer reach a [`Region`]. Only the provider that made it knows what the bytes mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Key(pub [u8; 32]);

/// The owner's name for a [`Region`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegionId(pub u64);

/// Registered memory.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    /// For local use.
    pub id: RegionId,
    /// For peers.
    pub key: Key,
}

/// What a registration must allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The memory is only read, from here or by peers. It may be mapped read-only.
    Read,
    /// The memory is read and written, from here or by peers.
    ReadWrite,
}

/// One remote read or write.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// The other end.
    pub peer: Rank,
    /// The registration that covers `local..local + len`.
    pub region: RegionId,
    /// The first local byte.
    pub local: *mut u8,
    /// The key of the peer's registration that covers `remote..remote + len`.
    pub key: Key,
    /// The first remote byte, as an address in the peer's process.
    pub remote: u64,
    /// How many bytes, at least one. The provider splits what its device cannot move in one piece.
    pub len: usize,
    /// Comes back in [`Sink::done`](crate::Sink::done).
    pub token: u64,
}

/// What a device can do to a word in one step.
#[derive(Clone, Copy, Debug)]
pub enum Atomic {
    /// Fetch and add, which wraps.
    Add(u64),
    /// Compare and swap.
    #[allow(missing_docs)]
    Swap { expected: u64, new: u64 },
}

/// A read or write of a few KiB at most, whose local bytes the provider copies and so need no registration.
/// The fields are those of [`Transfer`].
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct SmallTransfer {
    pub peer: Rank,
    pub local: *mut u8,
    pub key: Key,
    pub remote: u64,
    pub len: usize,
    pub token: u64,
}

/// Remote read and write. Transfers are ordered neither against frames nor against each other, and
/// may need the peer to poll. The provider queues those that it cannot start at once.
pub trait RemoteMemory {
    /// Registers `start..start + len`, where `len` is at least one. After an error, such as the limit
    /// on pinned memory, the engine moves the bytes in frames.
    ///
    /// # Safety
    /// The memory must stay valid for `access` until the region is released or the provider dropped.
    unsafe fn register(&mut self, start: *mut u8, len: usize, access: Access) -> Result<Region, Error>;

    /// Ends a registration that no local transfer uses any more.
    fn release(&mut self, region: RegionId);

    /// Starts copying local bytes to the peer, which gets `notice`, if any, once all are in place.
    /// A notice is below 2^31.
    ///
    /// # Safety
    /// The local range must lie in its region, which stays registered until the transfer is done.
    unsafe fn write(&mut self, transfer: Transfer, notice: Option<u32>);

    /// Starts copying the peer's bytes here.
    ///
    /// # Safety
    /// As for [`write`](RemoteMemory::write); the region must allow [`Access::ReadWrite`].
    unsafe fn read(&mut self, transfer: Transfer);

    /// As [`register`](RemoteMemory::register) for reading, if `peer` had best read a message from there rather than
    /// ask for it to be written. The region is held until a receive matches, which may be never, so a provider
    /// bounds what it pins this way.
    ///
    /// # Safety
    /// As for `register`.
    unsafe fn offer(&mut self, _peer: Rank, _start: *mut u8, _len: usize) -> Option<Region> {
        None
    }

    /// Starts a write, if the device can do it now with no help from the peer's processor.
    ///
    /// # Safety
    /// The local bytes must be readable during this call.
    unsafe fn try_write(&mut self, _transfer: SmallTransfer) -> bool {
        false
    }

    /// Starts a read on the same terms.
    ///
    /// # Safety
    /// The local bytes must stay writable until the transfer is done.
    unsafe fn try_read(&mut self, _transfer: SmallTransfer) -> bool {
        false
    }

    /// Whether peers may use [`try_atomic`](RemoteMemory::try_atomic) on this process's regions. Its own updates of
    /// the same words must then use the processor's atomic instructions.
    fn has_atomics(&self) -> bool {
        false
    }

    /// Starts an atomic on an aligned word of 8 bytes, on the same terms as a read. The old value goes to the local
    /// bytes, unless their address is null. The peer gets later frames only after the atomic has taken effect.
    ///
    /// # Safety
    /// As for [`try_read`](RemoteMemory::try_read).
    unsafe fn try_atomic(&mut self, _transfer: SmallTransfer, _atomic: Atomic) -> bool {
        false
    }
}
