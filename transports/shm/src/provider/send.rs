//! Writing frames.

use bytemuck::Pod;
use tramline_transport::{Error, Stores};

use crate::copy::{copy, stream};
use crate::doorbell::Doorbell;
use crate::node::Node;
use crate::prefetcher::Prefetcher;
use crate::ring::{LINE, MARK, Writer};
use crate::segment::{MAX_FRAME, PairMemory};
use crate::sync::AtomicU8;

use super::{LARGE, Member, Shm};

pub(crate) struct Outgoing {
    pub ring: Writer<PairMemory>,
    doorbell: Doorbell<'static>,
    flag: &'static AtomicU8,
    stores: Stores<25>,
}

impl Outgoing {
    #[inline(always)]
    fn publish(&mut self, prefetcher: &mut Prefetcher, node: &Node, place: usize, len: usize, private: bool) {
        let line = self.ring.publish(len, private);
        prefetcher.wrote(&self.ring.lines, line, len);
        if self.doorbell.announce(self.flag) {
            node.wake(place);
        }
    }
}

impl Shm {
    #[inline(always)]
    pub(crate) fn writer(&mut self, place: usize) -> Option<&mut Outgoing> {
        if self.members[place].writer.is_none() {
            self.open_writer(place);
        }
        self.members[place].writer.as_mut()
    }

    #[cold]
    fn open_writer(&mut self, place: usize) {
        let (node, member) = (&self.node, &mut self.members[place]);
        if member.lost {
            return;
        }
        if let Err(error) = node.segment.back_pair(node.me, place) {
            member.lost = true;
            self.failures.push((node.members[place], Error(format!("no shared memory for a ring: {error}"))));
            return;
        }
        // SAFETY: the channel is backed, and `self.node` keeps the segment.
        let (pair, (doorbell, flag)) =
            unsafe { (node.segment.pair(node.me, place), node.segment.doorbell_and_flag(node.me, place)) };
        member.writer = Some(Outgoing { ring: Writer::new(pair), doorbell, flag, stores: Stores::default() });
    }

    /// Where to write a frame of `len` bytes, if there is room.
    #[inline(always)]
    pub(super) fn claim(&mut self, place: usize, len: usize) -> Option<*mut u8> {
        assert!(len <= MAX_FRAME);
        let ring = &mut self.writer(place)?.ring;
        if let Some(line) = ring.claim(len) {
            return Some(ring.lines.payload(line));
        }
        self.note_full(place, len);
        None
    }

    #[cold]
    fn note_full(&mut self, place: usize, len: usize) {
        if self.members[place].refused.replace(len).is_none() {
            self.full.push(place);
        }
    }

    #[inline(always)]
    pub(super) fn publish(&mut self, place: usize, len: usize, private: bool) {
        if let Member { writer: Some(out), prefetcher, .. } = &mut self.members[place] {
            out.publish(prefetcher, &self.node, place, len, private);
        }
    }

    /// As [`Shm::send`], if the frame fits one line and the ring is open.
    ///
    /// # Safety
    /// `body` must be readable for `len` bytes.
    #[inline(always)]
    pub unsafe fn send_line<H: Pod>(&mut self, place: usize, head: H, body: *const u8, len: usize) -> bool {
        let Some(Member { writer: Some(out), prefetcher, .. }) = self.members.get_mut(place) else {
            return false;
        };
        if len > LINE - MARK - size_of::<H>() {
            return false;
        }
        let Some(line) = out.ring.claim(size_of::<H>() + len) else { return false };
        let start = out.ring.lines.payload(line);
        // SAFETY: the caller's promise, and the claim gave this rank the line.
        unsafe {
            copy(body, start.add(size_of::<H>()), len);
            start.cast::<H>().write_unaligned(head);
        }
        out.publish(prefetcher, &self.node, place, size_of::<H>() + len, false);
        true
    }

    /// Sends a frame made of `head` and `len` bytes at `body`. Returns false if there is no room.
    ///
    /// # Safety
    /// `body` must be readable for `len` bytes.
    #[inline(always)]
    pub unsafe fn send(&mut self, place: usize, head: &[u8], body: *const u8, len: usize) -> bool {
        let Some(start) = self.claim(place, head.len() + len) else { return false };
        // SAFETY: the claim gave this rank that many bytes at `start`. The first line is written last,
        // because the reader takes it back each time that it looks.
        unsafe {
            let to = start.add(head.len());
            match &mut self.members[place].writer {
                Some(out) if len >= LARGE => {
                    out.stores.write(
                        len,
                        |streaming| if streaming { stream(body, to, len) } else { copy(body, to, len) },
                    )
                }
                _ => copy(body, to, len),
            }
            copy(head.as_ptr(), start, head.len());
        }
        self.publish(place, head.len() + len, false);
        true
    }

    /// Whether a payload that has to be gathered should be written straight into the ring. If not, gather
    /// it elsewhere and use [`Shm::send`]: scattered stores into a distant reader's lines are very slow.
    pub fn wants_direct_fill(&mut self, place: usize) -> bool {
        self.writer(place).is_some_and(|out| out.stores.steps_aside())
    }

    pub(crate) fn send_private(&mut self, place: usize, frame: &[u8]) -> bool {
        let Some(start) = self.claim(place, frame.len()) else { return false };
        // SAFETY: the claim gave this rank that many bytes at `start`.
        unsafe { copy(frame.as_ptr(), start, frame.len()) };
        self.publish(place, frame.len(), true);
        true
    }
}
