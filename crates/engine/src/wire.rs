//! The frames that engines exchange. Each starts with its kind. Ranks of one job share a byte order.

use bytemuck::{Pod, Zeroable};
use tramline_transport::Key;

use crate::Envelope;

/// [`Head`] and the first bytes of a message whose length is `detail`.
pub const EAGER: u32 = 1;
/// [`Note`] and further bytes of the last eager message or, if that is whole, of the oldest one fetched.
pub const MORE: u32 = 2;
/// [`Announce`]: a message whose bytes wait at the sender.
pub const ANNOUNCE: u32 = 3;
/// [`Grant`]: the receiver is ready for a chunk of an announced message.
pub const GRANT: u32 = 4;
/// [`Note`] that names a chunk, and its next bytes.
pub const DATA: u32 = 5;
/// [`Note`] that names a send: the receiver has taken all that it wants.
pub const TAKEN: u32 = 6;
/// [`Note`] that returns credit.
pub const CREDIT: u32 = 7;
/// [`Note`] that names a send, which its sender would like to withdraw.
pub const WITHDRAW: u32 = 8;
/// [`Note`] that names a send, which nobody will receive now.
pub const WITHDRAWN: u32 = 9;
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
/// [`Head`] that names a send in `detail`, and all of a message so short that it takes no more room than its
/// announcement would. The send waits for [`TAKEN`].
pub const ENCLOSED: u32 = 15;
/// [`Note`]: the sender's application waits, and some of its sends lack only credit.
pub const STALLED: u32 = 16;
/// [`Note`] that names an announced send: the receiver will buffer it, so all its bytes may follow as [`MORE`].
pub const FETCH: u32 = 17;
/// [`Note`] that names a rank which some rank of the job has lost, and then the cause as text.
pub const UNREACHABLE: u32 = 18;
/// [`Note`] that means nothing. It makes the providers connect, and so watch each other.
pub const HELLO: u32 = 19;

/// The longest [`ENCLOSED`] message.
pub const MOST_ENCLOSED: usize = 48;
/// Set beside the name of an announced or enclosed send that would have gone eagerly if it had had credit.
pub const LACKS_CREDIT: u32 = 1 << 31;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Head {
    pub kind: u32,
    pub detail: u32,
    pub envelope: Envelope,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Note {
    pub kind: u32,
    pub value: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Announce {
    /// `detail` names the send.
    pub head: Head,
    pub offer: Offer,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Offer {
    pub len: u64,
    /// Where the bytes are, or zero if they have gaps.
    pub address: u64,
    /// Over shared memory, lets the receiver read them.
    pub key: Key,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Grant {
    /// `value` names the send.
    pub note: Note,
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
