//! The private channel of one collective operation.

use std::sync::atomic::Ordering::Relaxed;

use tramline_datatype::Buf;
use tramline_engine::Envelope;

use crate::coll::mismatch::{Call, Kind};
use crate::{Comm, Error, Group, Pending, Request, Result, Status};

// Bits of a context that keep channels apart from the user's messages and from each other.
const PRIVATE: u8 = 1;
const REMOTE: u8 = 2;
const TAGGED: u8 = 4;
/// A tag's top bit, which an envelope has no room for.
const HIGH_TAG: u8 = 8;

/// Whether the message is the runtime's own, and not the application's.
pub(crate) fn is_private(envelope: Envelope) -> bool {
    envelope.context as u8 & PRIVATE != 0
}

/// Whether the message belongs to a collective of all the communicator's members.
pub(crate) fn is_collective(envelope: Envelope) -> bool {
    envelope.context as u8 & (PRIVATE | TAGGED) == PRIVATE
}

/// Whether the message goes between the two groups of an intercommunicator, if it is a collective's.
pub(crate) fn is_remote(envelope: Envelope) -> bool {
    envelope.context as u8 & REMOTE != 0
}

/// The sequence number in the envelope of a collective's message.
pub(crate) fn number_of(envelope: Envelope) -> u32 {
    envelope.tag as u32 | u32::from(envelope.context as u8 & HIGH_TAG != 0) << 31
}

/// A collective's sequence number: its place in its communicator's order.
#[derive(Clone, Copy, Debug)]
pub struct Sequence(pub(crate) u32);

impl Comm {
    /// The next collective's sequence number. Every member must take its sequence numbers in the same order, so never from
    /// two threads at once.
    #[inline]
    pub fn sequence(&self) -> Sequence {
        self.draw(0)
    }

    /// As [`Comm::sequence`], from a second series. MPI's non-blocking collectives never match blocking ones,
    /// and some programs count on the two kinds having orders of their own.
    pub fn nonblocking_sequence(&self) -> Sequence {
        self.draw(1)
    }

    #[inline]
    fn draw(&self, series: u32) -> Sequence {
        let drawn = &self.state.sequences[series as usize];
        let number = drawn.load(Relaxed);
        drawn.store(number.wrapping_add(1), Relaxed);
        Sequence(number << 1 | series)
    }

    /// The channel of the next collective, for one that the runtime needs for its own ends.
    #[inline]
    pub fn channel(&self) -> Channel<'_> {
        let sequence = self.sequence();
        self.state.history.record(sequence, Call::of(Kind::Other));
        Channel::new(self, sequence)
    }

    /// Begins the application's next blocking collective.
    #[inline(always)]
    pub(crate) fn begin(&self, call: Call) -> Result<Channel<'_>> {
        let sequence = self.sequence();
        self.note_collective(sequence, call)?;
        Ok(Channel::new(self, sequence).marked(call).blocking())
    }
}

/// An ordered channel between the members of a communicator, apart from all its other traffic.
#[derive(Clone, Copy)]
pub struct Channel<'c> {
    comm: &'c Comm,
    number: u32,
    kind: u8,
    /// The [`Call`], in the bits of an envelope's source that no rank needs.
    mark: i32,
    /// Whether the caller does nothing else until the collective is over.
    is_blocking: bool,
}

impl<'c> Channel<'c> {
    /// The channel of the collective with this sequence number, within the local group.
    #[inline]
    pub fn new(comm: &'c Comm, sequence: Sequence) -> Self {
        Channel { comm, number: sequence.0, kind: PRIVATE, mark: 0, is_blocking: false }
    }

    /// A channel outside the order of collectives, for members that agree on `tag`.
    pub fn tagged(comm: &'c Comm, tag: u32) -> Self {
        Channel { comm, number: tag, kind: PRIVATE | TAGGED, mark: 0, is_blocking: false }
    }

    /// The same channel, whose messages match only those of the same call.
    #[inline(always)]
    pub(crate) fn marked(self, call: Call) -> Self {
        Channel { mark: (call.0 << self.comm.state.rank_bits) as i32 & i32::MAX, ..self }
    }

    /// The error of a transfer, in the application's terms.
    #[cold]
    pub(crate) fn explain(self, error: Error) -> Error {
        error.with_source(|source| source & !self.mark)
    }

    /// The same channel, to and from the other group of an intercommunicator.
    #[inline]
    pub fn remote(self) -> Self {
        Channel { kind: self.kind | REMOTE, ..self }
    }

    /// The same channel, for a caller that does nothing else until the collective is over.
    #[inline]
    pub(crate) fn blocking(self) -> Self {
        Channel { is_blocking: true, ..self }
    }

    #[inline(always)]
    pub(crate) fn is_blocking(self) -> bool {
        self.is_blocking
    }

    /// The communicator.
    #[inline]
    pub fn comm(self) -> &'c Comm {
        self.comm
    }

    /// This rank in the local group.
    #[inline]
    pub fn rank(self) -> usize {
        self.comm.rank()
    }

    /// The size of the local group.
    #[inline]
    pub fn size(self) -> usize {
        self.comm.size()
    }

    #[inline(always)]
    fn peers(self) -> &'c Group {
        if self.kind & REMOTE == 0 { self.comm.group() } else { self.comm.peers() }
    }

    #[inline(always)]
    fn envelope(self, source: usize) -> Envelope {
        let kind = self.kind | if self.number >> 31 == 0 { 0 } else { HIGH_TAG };
        let context = self.comm.context().0 | u64::from(kind);
        Envelope { context, source: source as i32 | self.mark, tag: self.number as i32 & i32::MAX }
    }

    /// A tagged channel may join only some of the members, and so outlives the others.
    #[inline(always)]
    pub(crate) fn require_members(self) -> Result<()> {
        if self.kind & TAGGED == 0 { self.comm.require_whole() } else { self.comm.require_unrevoked() }
    }

    /// Starts a send.
    ///
    /// # Safety
    /// `buf` must stay readable until the result is finished or dropped, and that must not be leaked.
    pub unsafe fn send(self, buf: Buf, to: usize) -> Pending<'c> {
        // SAFETY: `buf` stays readable until the result, which ends the send when it is dropped, is gone.
        Pending::new(self.comm.runtime(), unsafe { self.start_send(buf, to) })
    }

    /// # Safety
    /// `buf` must stay readable until the request finishes.
    #[inline(always)]
    pub(crate) unsafe fn start_send(self, buf: Buf, to: usize) -> Result<Request> {
        let (peer, envelope) = (self.peers().world_rank(to), self.envelope(self.rank()));
        let mut engine = self.comm.runtime().engine();
        self.require_members()?;
        // SAFETY: `buf` stays readable until the request finishes, by the caller's promise.
        Ok(unsafe { engine.send(peer, envelope, buf, false, 0) }?)
    }

    /// As [`Channel::send`], and waits for it.
    ///
    /// # Safety
    /// `buf` must be readable.
    #[inline]
    pub(crate) unsafe fn send_now(self, buf: &Buf, to: usize) -> Result<()> {
        // SAFETY: `buf` is readable during this call, and the send is over when it returns.
        self.comm.runtime().wait(unsafe { self.start_send(buf.clone(), to) }?)?;
        self.comm.runtime().send_held_frames();
        Ok(())
    }

    /// As [`Channel::recv`], and waits for it. Gives the length.
    ///
    /// # Safety
    /// `buf` must be writable, and otherwise unused.
    #[inline]
    pub(crate) unsafe fn recv_now(self, buf: &Buf, from: usize) -> Result<usize> {
        // SAFETY: `buf` is writable during this call, and the receive is over when it returns.
        unsafe {
            match self.blocking().try_recv(buf, from) {
                Some(status) => Ok(status.len),
                None => match self.comm.runtime().block_on(self.recv(buf.clone(), from)) {
                    Ok(status) => Ok(status.len),
                    Err(error) => Err(self.explain(error)),
                },
            }
        }
    }

    /// Receives a message that is in the sender's ring or, on a blocking channel, soon will be.
    ///
    /// # Safety
    /// As for [`Channel::recv_now`].
    #[inline]
    pub(crate) unsafe fn try_recv(self, buf: &Buf, from: usize) -> Option<Status> {
        let (start, peer) = (buf.contiguous()?, self.peers().world_rank(from));
        // SAFETY: `buf` is writable, and nothing refers to it after this returns.
        unsafe {
            self.comm.runtime().try_receive(peer, self.envelope(from), start, buf.len(), self.is_blocking)
        }
    }

    /// Starts a receive.
    ///
    /// # Safety
    /// As for [`Channel::send`], and `buf` must be writable and otherwise unused.
    pub unsafe fn recv(self, buf: Buf, from: usize) -> Pending<'c> {
        // SAFETY: `buf` stays writable until the result, which ends the receive when it is dropped, is gone.
        Pending::new(self.comm.runtime(), unsafe { self.start_recv(buf, from) })
    }

    /// # Safety
    /// `buf` must stay writable, and otherwise unused, until the request finishes.
    pub(crate) unsafe fn start_recv(self, buf: Buf, from: usize) -> Result<Request> {
        let mut engine = self.comm.runtime().engine();
        self.require_members()?;
        // SAFETY: `buf` stays writable until the request finishes, by the caller's promise.
        Ok(unsafe { engine.receive(Some(self.peers().world_rank(from)), self.envelope(from), buf, 0) }?)
    }
}
