//! The frames that engines exchange. Each starts with its kind. Ranks of one job share a byte order.

use bytemuck::{Pod, Zeroable};
use tramline_transport::Key;

use crate::Envelope;

/// [`MessageHeader`] and the first bytes of a message whose length is `detail`.
pub const EAGER: u32 = 1;
/// [`Control`] and further bytes of the last eager message or, if that is whole, of the oldest one fetched.
pub const FRAGMENT: u32 = 2;
/// [`Rts`]: a message whose bytes wait at the sender.
pub const RTS: u32 = 3;
/// [`Cts`]: the receiver is ready for a chunk of an announced message.
pub const CTS: u32 = 4;
/// [`Control`] that names a chunk, and its next bytes.
pub const DATA: u32 = 5;
/// [`Control`] that names a send: the receiver has taken all that it wants.
pub const FIN: u32 = 6;
/// [`Control`] that returns credit.
pub const CREDIT: u32 = 7;
/// [`Control`] that names a send, which its sender would like to withdraw.
pub const CANCEL: u32 = 8;
/// [`Control`] that names a send, which nobody will receive now.
pub const CANCELLED: u32 = 9;
/// [`Batch`] and one-sided records.
pub const BATCH: u32 = 10;
/// The same, and the target must answer when it has carried them out.
pub const BATCH_ASKING: u32 = 11;
/// [`Batch`] and the bytes that the records fetched.
pub const ANSWER: u32 = 12;
/// [`Batch`]: the origin holds the lock that it asked for.
pub const LOCKED: u32 = 13;
/// [`Batch`]: a record pointed outside the window, and was skipped.
pub const REFUSED: u32 = 14;
/// [`MessageHeader`] that names a send in `detail`, and all of its message. The send waits for [`FIN`].
pub const INLINE_RTS: u32 = 15;
/// [`Control`]: the sender's application waits, and some of its sends lack only credit.
pub const STALLED: u32 = 16;
/// [`Control`] that names an announced send: the receiver will buffer it, so all its bytes may follow as [`FRAGMENT`].
pub const FETCH: u32 = 17;
/// [`Control`] that names a rank which some rank of the job has lost, and then the cause as text.
pub const UNREACHABLE: u32 = 18;
/// [`Control`] that means nothing. It makes the providers connect, and so watch each other.
pub const HELLO: u32 = 19;
/// [`Control`] that counts the frames still to come of a notice for the layer above, and its next bytes.
pub const NOTICE: u32 = 20;
/// [`Batch`] and a window's name: the origin wants the target's address.
pub const ASK_ADDRESS: u32 = 30;
/// [`Batch`] and the target's [`Address`](crate::rma::Address).
pub const ADDRESS: u32 = 31;

/// The longest [`INLINE_RTS`] message that costs no credit: it takes no more room than an [`RTS`] would.
pub const MAX_INLINE_RTS: usize = 48;
/// Set beside the name of an announced or enclosed send that would have gone eagerly if it had had credit.
pub const LACKS_CREDIT: u32 = 1 << 31;

/// The start of a message's first frame. What `detail` means depends on the kind.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct MessageHeader {
    pub kind: u32,
    pub detail: u32,
    pub envelope: Envelope,
}

/// A frame, or the start of one, that carries a single number.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Control {
    pub kind: u32,
    pub value: u32,
}

/// A rendezvous's ready to send.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Rts {
    /// `detail` names the send.
    pub head: MessageHeader,
    pub remote: RemoteBuffer,
}

/// The buffer of a send, as its receiver learns of it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct RemoteBuffer {
    pub len: u64,
    /// Where the bytes are, or zero if they have gaps.
    pub address: u64,
    /// Lets the receiver read them. Over a network, it is all zeroes if they are not offered.
    pub key: Key,
}

/// A rendezvous's clear to send, for one chunk.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Cts {
    /// `value` names the send.
    pub control: Control,
    /// The receiver's name for the chunk.
    pub chunk: u64,
    /// How much of the whole message the receiver takes.
    pub wanted: u64,
    pub offset: u64,
    pub len: u64,
    /// Where to write the chunk, or zero to send it in frames.
    pub address: u64,
    pub key: Key,
}

/// The start of every one-sided frame.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Batch {
    pub kind: u32,
    /// The target's name for the window.
    pub exposed: u32,
    /// The origin's name for it.
    pub window: u32,
    /// The target's rank in the window.
    pub target: u32,
}

/// A frame that no engine of this version would send.
pub struct Malformed;

/// Splits a `T` off the front of `bytes`.
#[inline(always)]
pub fn split<T: Pod>(bytes: &[u8]) -> Result<(T, &[u8]), Malformed> {
    let (front, rest) = bytes.split_at_checked(size_of::<T>()).ok_or(Malformed)?;
    Ok((bytemuck::pod_read_unaligned(front), rest))
}
