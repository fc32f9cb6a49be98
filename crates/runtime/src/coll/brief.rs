//! The fast paths of blocking collectives on a few bytes, which make no future and take no scratch.
//!
//! They send the same messages as the general forms, so ranks may differ in which they take. Each gives `None` if it
//! has done nothing.

use std::mem::MaybeUninit;

use tramline_datatype::Buf;

use super::gather::BRIEF;
use super::memory::{ALIGN, Data, Span};
use super::reduce::{HEADER, Header};
use super::scan::TRAILER;
use super::signature::Signature;
use super::transfers::{Transfers, disagreement, out_of_step};
use super::tree::{ahead, behind};
use super::{Blocks, FEW, Operands};
use crate::{Channel, Result};

/// Room for a vector on a boundary, with a word before it and a word behind.
#[repr(align(64))]
struct Room([MaybeUninit<u8>; 2 * ALIGN + BRIEF]);

impl Room {
    #[inline(always)]
    fn new() -> Room {
        Room([MaybeUninit::uninit(); _])
    }

    /// A message of `len` bytes, of which `before` come before the vector.
    #[inline(always)]
    fn message(&mut self, before: usize, len: usize) -> Span<'_> {
        let bytes = &mut self.0[ALIGN - before..][..len];
        // SAFETY: the bytes are borrowed for as long as the span lasts.
        unsafe { Span::new(bytes.as_mut_ptr().cast(), len) }
    }
}

/// The input and the output, if both are one run and the input is brief.
///
/// # Safety
/// See the [module](super).
#[inline(always)]
unsafe fn vectors(Operands { send, recv, .. }: &Operands) -> Option<(Span<'_>, Span<'_>)> {
    // SAFETY: the memory stays valid for as long as the operands are borrowed.
    let span = |buf: &Buf| Some(unsafe { Span::new(buf.contiguous()?, buf.len()) });
    Some((span(send.as_ref().unwrap_or(recv)).filter(|input| input.len() <= BRIEF)?, span(recv)?))
}

#[inline(always)]
fn send(channel: Channel<'_>, message: Span, to: usize) -> Result<()> {
    // SAFETY: a span is valid.
    unsafe { channel.send_now(&message.data().into_buf(), to) }
}

/// Receives a message that fits `room` and comes soon, and gives its length.
#[inline(always)]
fn try_receive(channel: Channel<'_>, room: Span, from: usize) -> Option<usize> {
    // SAFETY: a span is valid.
    unsafe { channel.try_recv(&room.data().into_buf(), from) }.map(|status| status.len)
}

/// A reduction within one group, for a leaf of its tree or for the root of two ranks.
///
/// # Safety
/// See the [module](super).
#[inline]
pub(super) unsafe fn reduce(channel: Channel<'_>, operands: &Operands, root: usize) -> Option<Result<()>> {
    // SAFETY: the memory is valid during this call.
    let (input, output) = unsafe { vectors(operands) }?;
    let (rank, op, mut room) = (channel.rank(), &operands.op, Room::new());
    let (peer, header) = (rank ^ 1, Header::new(input.len() as u64, op.signature(input.len())));
    let message = room.message(HEADER, HEADER + input.len());
    if rank != root && (peer == root || peer < rank) && operands.send.is_some() {
        message.store(header);
        input.data().read(0, message.after(HEADER));
        return Some(send(channel, message, peer));
    }
    if rank != root || channel.size() != 2 || output.len() != input.len() {
        return None;
    }
    let len = try_receive(channel, message, peer)?;
    if len != message.len() || message.load::<Header>() != header {
        return Some(dispute(channel, header, message.first(len), input.len()));
    }
    let theirs = message.after(HEADER);
    Some(if rank == 0 { op.apply(output, input, theirs) } else { op.apply(output, theirs, input) })
}

/// The error of a root of two ranks whose vector has `len` bytes. A peer with a large vector waits to hear of it.
#[cold]
fn dispute(channel: Channel<'_>, mine: Header, message: Span, len: usize) -> Result<()> {
    let theirs = (message.len() >= HEADER).then(|| message.load::<Header>()).ok_or_else(out_of_step)?;
    message.store(mine.disputed_by(theirs));
    if theirs.is_large() {
        send(channel, message.first(HEADER), channel.rank() ^ 1)?;
    }
    message.load::<Header>().verdict(len)
}

/// A scan between two ranks.
///
/// # Safety
/// See the [module](super).
#[inline]
pub(super) unsafe fn scan(channel: Channel<'_>, operands: &Operands, inclusive: bool) -> Option<Result<()>> {
    // SAFETY: the memory is valid during this call.
    let (input, output) = unsafe { vectors(operands) }?;
    let has_room = output.len() == input.len() || channel.rank() == 0 && !inclusive;
    if channel.size() != 2 || channel.comm().remote_group().is_some() || !has_room {
        return None;
    }
    let (len, op, mut room) = (input.len(), &operands.op, Room::new());
    let (message, signature) = (room.message(0, len + TRAILER), op.signature(len));
    if channel.rank() == 0 {
        input.data().read(0, message.first(len));
        message.after(len).store(signature.to_bits());
        let result = send(channel, message, 1);
        if inclusive {
            output.copy_from(input);
        }
        return Some(result);
    }
    if try_receive(channel, message, 0)? != message.len() {
        return Some(Err(disagreement(len)));
    }
    Some(match Signature::from_bits(message.after(len).load()) {
        heard if heard != signature => Err(signature.mismatch(heard)),
        _ if inclusive => op.apply(output, message.first(len), input),
        _ => {
            output.copy_from(message.first(len));
            Ok(())
        }
    })
}

/// An all-to-all or an allgather among few ranks, in which `send` gives the block for each.
///
/// # Safety
/// See the [module](super).
#[inline]
pub(super) unsafe fn exchange(
    channel: Channel<'_>,
    send: impl Fn(usize) -> Buf,
    recv: &Blocks,
) -> Option<Result<()>> {
    let (rank, size, comm) = (channel.rank(), channel.size(), channel.comm());
    if size > FEW || comm.remote_group().is_some() || (0..size).any(|from| recv.get(from).len() > BRIEF) {
        return None;
    }
    let mut transfers = Transfers::new(channel);
    // SAFETY: the blocks are valid during this call, and every transfer ends before it does.
    unsafe {
        for to in (1..size).map(|step| ahead(rank, step, size)) {
            transfers.send(Data::new(send(to)), to);
        }
        transfers.copy(&Data::new(recv.get(rank)), &Data::new(send(rank)));
        for from in (1..size).map(|step| behind(rank, step, size)) {
            let block = recv.get(from);
            let result = channel.recv_now(&block, from).and_then(|len| comm.check_fit(len, block.len()));
            if let Err(error) = transfers.note(result) {
                return Some(Err(error));
            }
        }
    }
    Some(comm.runtime().block_on(transfers.finish()))
}
