//! Reading frames, and choosing which rings to poll.

use tramline_transport::copy::prefetch;
use tramline_transport::{Sink, cold_path};

use crate::layout::Layout;
use crate::node::Node;
use crate::prefetcher::{Prefetcher, fetch_frame};
use crate::ring::{Frame, LINE, MARK, Reader};
use crate::segment::{MAX_FRAME, PairMemory};
use crate::sync::Ordering;

use super::{LARGE, Member, Shm};

/// The most frames that one poll takes from one ring.
const BATCH: usize = 64;
/// How many lines after a mark are watched with it, by a receive that waits for one ring and by a poll of all.
const WATCHED_BY_RECEIVE: usize = 4;
const WATCHED_BY_POLL: usize = 2;
/// With more rings than this to poll, quiet ones are dropped until they ring again.
const FEW: usize = 8;
/// A ring is quiet after this many polls without a frame.
const QUIET_POLLS: u32 = 1 << 14;

/// The bytes of a frame from the member at `place`.
///
/// # Safety
/// The frame must be ready on this channel, and stay unreleased while the bytes are used.
#[inline(always)]
unsafe fn bytes_of<'a>(
    node: &Node,
    place: usize,
    pair: &PairMemory,
    frame: Frame,
    prefetcher: &mut Prefetcher,
) -> &'a [u8] {
    let (mut start, mut len, layout) = (pair.payload(frame.line), frame.len, Layout(frame.note));
    if layout == Layout::PLAIN {
        prefetcher.reads(pair, frame.line, len);
    } else {
        cold_path();
        (start, len, *prefetcher) = (locate(node, place, start, layout), layout.len(), Prefetcher::default());
    }
    // SAFETY: `MAX_FRAME` bytes and a line follow every mark and the start of every cell, and the writer leaves them
    // alone until the release.
    unsafe { std::slice::from_raw_parts(start, len.min(MAX_FRAME)) }
}

/// Where a frame starts, if the bytes behind its mark are at `behind`.
#[inline(never)]
fn locate(node: &Node, place: usize, behind: *mut u8, layout: Layout) -> *mut u8 {
    let start = layout.cell().map_or(behind, |cell| node.segment.cell(node.me, place, cell));
    let start = start.wrapping_add(layout.skip());
    prefetch(start);
    fetch_frame(start, layout.len());
    start
}

/// Moves past a frame that has been read, and keeps its cell. Returns true when that gave a batch of lines back.
///
/// It first stores to each line of a small frame. The writer gets a line that its reader has changed in a single
/// transfer, which takes less than half as long as getting one that its reader has only read.
#[inline(always)]
fn release(ring: &mut Reader<PairMemory>, cells: &mut Vec<u8>, frame: Frame) -> bool {
    let (start, mut at) = (ring.lines.payload(frame.line), 0);
    while frame.len < LARGE && at < MARK + frame.len {
        // SAFETY: the byte is in a line of the frame, which is the reader's until the release, and is no mark.
        unsafe { start.add(at).write_volatile(0) };
        at += LINE;
    }
    if Layout(frame.note) != Layout::PLAIN {
        cold_path();
        cells.extend(Layout(frame.note).cell());
    }
    ring.release(frame.len)
}

impl Shm {
    #[inline(always)]
    pub(super) fn take_frame<T>(
        &mut self,
        place: usize,
        mut tries: u32,
        take: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Option<T> {
        let Member { reader: Some(ring), prefetcher, cells, .. } = self.members.get_mut(place)? else {
            return None;
        };
        let frame = loop {
            match ring.peek() {
                Some(frame) if !Layout(frame.note).is_private() => break frame,
                None if tries > 1 => prefetcher.caught_up(ring, WATCHED_BY_RECEIVE),
                _ => return None,
            }
            tries -= 1;
        };
        // SAFETY: the frame is ready, and is released only afterwards.
        let taken = take(unsafe { bytes_of(&self.node, place, &ring.lines, frame, prefetcher) })?;
        if release(ring, cells, frame) {
            self.node.notify(place);
        }
        Some(taken)
    }

    #[inline]
    pub(super) fn poll_rings<S: Sink>(
        &mut self,
        sink: &mut S,
        mut enough: impl FnMut(&mut S) -> bool,
    ) -> bool {
        if self.node.segment.doorbell(self.node.me).is_rung() {
            self.answer_doorbell();
        }
        let mut moved = false;
        for &place in &self.polled {
            let member = &mut self.members[place];
            let Some(ring) = &mut member.reader else { continue };
            for _ in 0..BATCH {
                let Some(frame) = ring.peek() else {
                    member.prefetcher.caught_up(ring, WATCHED_BY_POLL);
                    break;
                };
                let peer = self.node.members[place];
                // SAFETY: the frame is ready, and is released only afterwards.
                let bytes =
                    unsafe { bytes_of(&self.node, place, &ring.lines, frame, &mut member.prefetcher) };
                if Layout(frame.note).is_private() {
                    Self::private_frame(&mut self.copies, place, peer, bytes, sink);
                } else {
                    sink.frame(peer, bytes);
                }
                if release(ring, &mut member.cells, frame) {
                    self.node.notify(place);
                }
                (moved, member.lively) = (true, true);
                if enough(sink) {
                    break;
                }
            }
        }
        if !self.copies.is_idle() {
            moved |= self.advance_copies(sink);
        }
        if self.polled.len() > FEW || !self.full.is_empty() || !self.failures.is_empty() {
            moved |= self.tidy(sink);
        }
        moved
    }

    #[cold]
    fn answer_doorbell(&mut self) {
        let node = &*self.node;
        node.segment.doorbell(node.me).answer();
        for (place, member) in self.members.iter_mut().enumerate() {
            if !member.polled && node.segment.flag(place, node.me).load(Ordering::Acquire) != 0 {
                // SAFETY: the peer backed the channel before it raised its flag; `self.node` keeps it.
                member
                    .reader
                    .get_or_insert_with(|| Reader::new(unsafe { node.segment.pair(place, node.me) }));
                (member.polled, member.lively) = (true, true);
                self.polled.push(place);
            }
        }
    }

    fn tidy(&mut self, sink: &mut dyn Sink) -> bool {
        self.polls = self.polls.wrapping_add(1);
        if self.polled.len() > FEW && self.polls.is_multiple_of(QUIET_POLLS) {
            self.drop_quiet_rings();
        }
        let failed = !self.failures.is_empty();
        self.failures.drain(..).for_each(|(peer, cause)| sink.failed(peer, cause));
        let waiting = self.full.len();
        let members = &mut self.members;
        self.full.retain(|&place| {
            let member = &mut members[place];
            member
                .refused
                .take_if(|len| member.writer.as_mut().is_none_or(|out| out.ring.claim(*len).is_some()));
            member.refused.is_some()
        });
        failed || self.full.len() < waiting
    }

    fn drop_quiet_rings(&mut self) {
        let (segment, me, members) = (&self.node.segment, self.node.me, &mut self.members);
        let mut quiet = self.polled.iter().filter(|&&place| !members[place].lively).peekable();
        let fenced =
            quiet.peek().is_some() && segment.doorbell(me).lower(quiet.map(|&place| segment.flag(place, me)));
        self.polled.retain(|&place| {
            let member = &mut members[place];
            if !std::mem::take(&mut member.lively) {
                member.polled = !fenced || member.reader.as_ref().is_some_and(|ring| ring.peek().is_some());
                if member.polled {
                    segment.flag(place, me).store(1, Ordering::Relaxed);
                }
            }
            member.polled
        });
    }

    pub(super) fn has_news(&mut self) -> bool {
        let members = &mut self.members;
        self.node.segment.doorbell(self.node.me).is_rung()
            || !self.failures.is_empty()
            || self
                .polled
                .iter()
                .any(|&place| members[place].reader.as_ref().is_some_and(|ring| ring.peek().is_some()))
            || self.full.iter().any(|&place| {
                let Member { writer, refused, .. } = &mut members[place];
                writer.as_mut().zip(*refused).is_some_and(|(out, len)| out.ring.claim(len).is_some())
            })
    }
}
