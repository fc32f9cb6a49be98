//! What is to be sent to a peer, kept until it has arrived.
//!
//! Frames and writes share one sequence of bytes, and get their place in it as they first leave. So
//! a frame does not wait for a long write, and lost bytes can be cut into datagrams of any size.

use std::collections::VecDeque;

use crate::ranges::Span;
use crate::wire::flag;

/// The most bytes of frames that wait or are in flight to one peer.
pub const MAX_HELD: usize = 512 << 10;
/// Each record of the stream starts with its length, below a byte for its type.
pub const PREFIX: usize = 4;
pub const FRAME: u8 = 0;
pub const READ: u8 = 1;

/// Bytes to copy from one registered region to a peer's.
pub struct Write {
    pub from_region: u32,
    pub from: u64,
    pub to_region: u32,
    pub to: u64,
    pub len: u64,
    /// [`flag::NOTICE`] or [`flag::REPLY`] says what it is, if anything.
    pub label: u32,
    pub flags: u8,
    /// For `Sink::done`. The answer to a read has none.
    pub token: Option<u64>,
}

/// A remote write that waits, and how much of it has a place in the sequence.
struct Queued {
    write: Write,
    /// How many of its bytes have their place.
    placed: u64,
    is_void: bool,
}

/// Where a range of the sequence gets its bytes: from frames, or from the write with this number.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Stream,
    /// The write with this number.
    Write(u64),
}

/// Consecutive bytes of one source, from `offset` on, that have consecutive places.
struct Extent {
    span: Span,
    source: Source,
    offset: u64,
}

/// Bytes to put on the wire.
pub enum Piece<'a> {
    Stream(&'a [u8]),
    Write { write: &'a Write, offset: u64, len: usize, flags: u8, is_void: bool },
}

/// The sending side of the sequence to one peer.
#[derive(Default)]
pub struct Outbox {
    /// The stream from position `base` to `tail`. Bytes below `freed` have arrived, and those below
    /// `placed` have their place.
    buffer: Vec<u8>,
    base: u64,
    freed: u64,
    placed: u64,
    tail: u64,
    /// The writes from number `first_write` on. Those below `next_write` are wholly placed.
    writes: VecDeque<Queued>,
    first_write: u64,
    next_write: u64,
    extents: VecDeque<Extent>,
    /// The next free place.
    end: u64,
    writes_go_first: bool,
}

impl Outbox {
    pub fn end(&self) -> u64 {
        self.end
    }

    /// Whether everything has arrived.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.freed == self.tail && self.writes.is_empty()
    }

    /// How many bytes of frames have not left yet.
    #[inline]
    pub fn unplaced(&self) -> usize {
        (self.tail - self.placed) as usize
    }

    #[inline]
    pub fn has_room(&self, len: usize) -> bool {
        (self.tail - self.freed) as usize + len <= MAX_HELD
    }

    /// Lends the body of the next record.
    #[inline]
    pub fn reserve(&mut self, kind: u8, len: usize) -> &mut [u8] {
        if (self.tail - self.base) as usize + PREFIX + len > self.buffer.len() {
            self.make_room(PREFIX + len);
        }
        let record = &mut self.buffer[(self.tail - self.base) as usize..][..PREFIX + len];
        let (prefix, body) = record.split_at_mut(PREFIX);
        prefix.copy_from_slice(&(u32::from(kind) << 24 | len as u32).to_le_bytes());
        body
    }

    /// Moves the live bytes to the front once they are a small part of the buffer, else grows it.
    #[cold]
    fn make_room(&mut self, len: usize) {
        let (dead, used) = ((self.freed - self.base) as usize, (self.tail - self.base) as usize);
        if dead >= 3 * (used - dead) {
            self.buffer.copy_within(dead..used, 0);
            self.base = self.freed;
        }
        let needed = (self.tail - self.base) as usize + len;
        if needed > self.buffer.len() {
            self.buffer.resize(needed.next_multiple_of(1024), 0);
        }
    }

    #[inline]
    pub fn commit(&mut self, len: usize) {
        self.tail += (PREFIX + len) as u64;
    }

    pub fn push(&mut self, write: Write) {
        self.writes.push_back(Queued { write, placed: 0, is_void: false });
    }

    /// The source whose turn it is, and how many bytes it has.
    #[inline]
    fn turn(&self) -> Option<(Source, usize)> {
        match self.writes.get((self.next_write - self.first_write) as usize) {
            Some(next) if self.writes_go_first || self.unplaced() == 0 => {
                Some((Source::Write(self.next_write), (next.write.len - next.placed) as usize))
            }
            _ => (self.unplaced() > 0).then(|| (Source::Stream, self.unplaced())),
        }
    }

    /// How many bytes [`place`](Outbox::place) could take.
    #[inline]
    pub fn waiting(&self) -> usize {
        self.turn().map_or(0, |(_, len)| len)
    }

    /// Gives the next places to `len` of the waiting bytes.
    #[inline]
    pub fn place(&mut self, len: usize) {
        let Some((source, waiting)) = self.turn() else { return };
        let placed = match source {
            Source::Stream => &mut self.placed,
            Source::Write(number) => {
                self.next_write += u64::from(len == waiting);
                &mut self.writes[(number - self.first_write) as usize].placed
            }
        };
        let (offset, start) = (*placed, self.end);
        *placed += len as u64;
        self.end += len as u64;
        self.writes_go_first = source == Source::Stream && self.unplaced() > 0;
        match self.extents.back_mut() {
            Some(last) if last.source == source => last.span.end = self.end,
            _ => self.extents.push_back(Extent { span: start..self.end, source, offset }),
        }
    }

    fn extent(&self, seq: u64) -> Option<&Extent> {
        let index = self.extents.partition_point(|extent| extent.span.end <= seq);
        self.extents.get(index).filter(|extent| extent.span.start <= seq)
    }

    /// The first bytes of `span` that have one source. They must be placed, and not have arrived.
    #[inline]
    pub fn piece(&self, span: Span) -> Piece<'_> {
        let extent = self.extent(span.start).expect("bytes are kept until they have arrived");
        let offset = extent.offset + (span.start - extent.span.start);
        let len = (span.end.min(extent.span.end) - span.start) as usize;
        match extent.source {
            Source::Stream => Piece::Stream(&self.buffer[(offset - self.base) as usize..][..len]),
            Source::Write(number) => {
                let Queued { write, is_void, .. } = &self.writes[(number - self.first_write) as usize];
                let flags = if offset + len as u64 == write.len { write.flags | flag::LAST } else { 0 };
                Piece::Write { write, offset, len, flags, is_void: *is_void }
            }
        }
    }

    /// Gives up the write that has the place `seq`. What remains of it is sent as void.
    pub fn void(&mut self, seq: u64) {
        if let Some(&Extent { source: Source::Write(number), .. }) = self.extent(seq) {
            let queued = &mut self.writes[(number - self.first_write) as usize];
            queued.is_void = true;
            queued.write.len = queued.write.len.min(queued.placed + 1);
        }
    }

    /// Forgets the bytes below `acked`, and reports each write that ended: its token, and if it landed.
    #[inline]
    pub fn release(&mut self, acked: u64, mut done: impl FnMut(u64, bool)) {
        while let Some(extent) = self.extents.front_mut().filter(|extent| extent.span.start < acked) {
            let start = acked.min(extent.span.end);
            extent.offset += start - extent.span.start;
            extent.span.start = start;
            if extent.source == Source::Stream {
                self.freed = extent.offset;
            } else if let Some(ended) = self.writes.front().filter(|q| q.write.len == extent.offset) {
                ended.write.token.inspect(|&token| done(token, !ended.is_void));
                self.writes.pop_front();
                self.first_write += 1;
            }
            if extent.span.is_empty() {
                self.extents.pop_front();
            }
        }
        if self.freed == self.tail {
            self.base = self.tail;
        }
    }

    /// Returns the memory of a peer that is no longer busy.
    pub fn trim(&mut self) {
        if self.is_empty() {
            (self.buffer, self.writes, self.extents) = Default::default();
        }
    }

    /// The tokens of all writes that have not ended.
    pub fn tokens(&self) -> impl Iterator<Item = u64> {
        self.writes.iter().filter_map(|queued| queued.write.token)
    }
}
