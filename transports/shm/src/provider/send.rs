//! Writing frames.

use bytemuck::Pod;
use tramline_transport::copy::{copy, stream};
use tramline_transport::{Error, cold_path};

use crate::doorbell::Doorbell;
use crate::layout::Layout;
use crate::node::Node;
use crate::prefetcher::Prefetcher;
use crate::ring::{LINE, MARK, Writer};
use crate::segment::{MAX_FRAME, PairMemory};
use crate::sync::AtomicU8;

use super::{LARGE, Member, Shm};

/// A frame of up to this many bytes fits two lines with its mark, and comes as soon as that. A cell would come later.
const MAX_BESIDE_MARK: usize = 2 * LINE - MARK;

/// The writing end of the ring to one peer, and that peer's doorbell.
pub(crate) struct Outgoing {
    pub ring: Writer<PairMemory>,
    doorbell: Doorbell<'static>,
    flag: &'static AtomicU8,
}

impl Outgoing {
    /// Sends the frame that has been written, which takes `extent` bytes behind its mark.
    #[inline(always)]
    fn publish(
        &mut self,
        prefetcher: &mut Prefetcher,
        node: &Node,
        place: usize,
        extent: usize,
        layout: Layout,
    ) {
        let line = self.ring.publish(extent, layout.0);
        match layout {
            Layout::PLAIN => prefetcher.wrote(&self.ring.lines, line, extent),
            _ => *prefetcher = Prefetcher::default(),
        }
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
        member.writer = Some(Outgoing { ring: Writer::new(pair), doorbell, flag });
        member.cells.splice(..0, node.segment.first_cells(node.me, place));
    }

    /// Where to write `extent` bytes behind the next mark, if there is room.
    #[inline(always)]
    pub(super) fn claim(&mut self, place: usize, extent: usize) -> Option<*mut u8> {
        assert!(extent < MAX_FRAME + LINE);
        let ring = &mut self.writer(place)?.ring;
        if let Some(line) = ring.claim(extent) {
            return Some(ring.lines.payload(line));
        }
        self.note_full(place, extent);
        None
    }

    #[cold]
    fn note_full(&mut self, place: usize, extent: usize) {
        if self.members[place].refused.replace(extent).is_none() {
            self.full.push(place);
        }
    }

    /// A cell for a frame of `whole` bytes and its address, if this rank has one to spare and the ring has room for a
    /// mark. Short frames leave half of a rank's first cells to long ones.
    #[inline(always)]
    fn claim_cell(&mut self, place: usize, whole: usize) -> Option<(u8, *mut u8)> {
        let kept =
            if whole < LARGE { self.node.segment.first_cells(self.node.me, place).len() / 2 } else { 0 };
        self.writer(place)?;
        if whole <= MAX_BESIDE_MARK || self.members[place].cells.len() <= kept {
            return None;
        }
        self.claim(place, 0)?;
        let cell = self.members[place].cells.pop()?;
        Some((cell, self.node.segment.cell(self.node.me, place, cell)))
    }

    #[inline(always)]
    pub(super) fn publish(&mut self, place: usize, extent: usize, layout: Layout) {
        if let Member { writer: Some(out), prefetcher, .. } = &mut self.members[place] {
            out.publish(prefetcher, &self.node, place, extent, layout);
        }
    }

    /// # Safety
    /// `body` must be readable for `len` bytes.
    #[inline(always)]
    pub(super) unsafe fn send_frame<H: Pod>(
        &mut self,
        place: usize,
        head: H,
        body: *const u8,
        len: usize,
    ) -> bool {
        // SAFETY: the caller's promise, and a claim gives this rank the line.
        unsafe {
            if len <= LINE - MARK - size_of::<H>()
                && let Some(Member { writer: Some(out), prefetcher, .. }) = self.members.get_mut(place)
                && let Some(line) = out.ring.claim(size_of::<H>() + len)
            {
                fill(out.ring.lines.payload(line), head, |to| copy(body, to, len));
                out.publish(prefetcher, &self.node, place, size_of::<H>() + len, Layout::PLAIN);
                return true;
            }
            cold_path();
            self.send_lines(place, head, body, len)
        }
    }

    /// # Safety
    /// `body` must be readable for `len` bytes.
    #[inline(never)]
    unsafe fn send_lines<H: Pod>(&mut self, place: usize, head: H, body: *const u8, len: usize) -> bool {
        let whole = size_of::<H>() + len;
        assert!(whole <= MAX_FRAME);
        // SAFETY: the caller's promise, and `fill` passes on room for `len` bytes.
        let copy_body = |to| unsafe { copy(body, to, len) };
        let skip_from = |offset: usize| body.addr().wrapping_sub(offset + size_of::<H>()) % LINE;
        if let Some((cell, start)) = self.claim_cell(place, whole) {
            // SAFETY: the cell is this rank's, and has a line more than the largest frame.
            unsafe { fill(start.add(skip_from(0)), head, copy_body) };
            self.publish(place, 0, Layout::new(whole, skip_from(0), Some(cell)));
            return true;
        }
        if len < LARGE {
            return self.send_plain(place, head, len, copy_body);
        }
        let skip = skip_from(MARK);
        let Some(start) = self.claim(place, skip + whole) else { return false };
        // SAFETY: the claim gave this rank that many bytes at `start`.
        self.members[place].stores.write(len, |streaming| unsafe {
            fill(start.add(skip), head, |to| if streaming { stream(body, to, len) } else { copy_body(to) })
        });
        self.publish(place, skip + whole, Layout::new(whole, skip, None));
        true
    }

    /// Sends a frame that directly follows its mark. `body` is given `len` writable bytes.
    #[inline(always)]
    fn send_plain<H: Pod>(&mut self, place: usize, head: H, len: usize, body: impl FnOnce(*mut u8)) -> bool {
        let Some(start) = self.claim(place, size_of::<H>() + len) else { return false };
        // SAFETY: the claim gave this rank that many bytes at `start`.
        unsafe { fill(start, head, body) };
        self.publish(place, size_of::<H>() + len, Layout::PLAIN);
        true
    }

    /// Scattered stores into lines that another core read last are very slow. So a body is packed into a cell or,
    /// if it is large and has none, into private memory and copied from there.
    pub(super) fn pack_frame<H: Pod>(
        &mut self,
        place: usize,
        head: H,
        len: usize,
        pack: impl FnOnce(*mut u8),
    ) -> bool {
        let whole = size_of::<H>() + len;
        assert!(whole <= MAX_FRAME);
        if let Some((cell, start)) = self.claim_cell(place, whole) {
            let skip = size_of::<H>().wrapping_neg() % LINE;
            // SAFETY: the cell is this rank's, and has a line more than the largest frame.
            unsafe { fill(start.add(skip), head, pack) };
            self.publish(place, 0, Layout::new(whole, skip, Some(cell)));
            return true;
        }
        if len < LARGE {
            return self.send_plain(place, head, len, pack);
        }
        self.claim(place, whole + LINE - 1).is_some() && {
            self.scratch.reserve(len);
            let packed = self.scratch.as_mut_ptr();
            pack(packed);
            // SAFETY: the scratch has room for `len` bytes, and a send does not touch it.
            unsafe { self.send_lines(place, head, packed, len) }
        }
    }

    pub(crate) fn send_private(&mut self, place: usize, frame: &[u8]) -> bool {
        let Some(start) = self.claim(place, frame.len()) else { return false };
        // SAFETY: the claim gave this rank that many bytes at `start`.
        unsafe { copy(frame.as_ptr(), start, frame.len()) };
        self.publish(place, frame.len(), Layout::private(frame.len()));
        true
    }
}

/// Writes a frame at `start`. The head is last, because a reader takes the mark's line back each time that it looks.
///
/// # Safety
/// `start` must be writable for the head, and for what `body` writes behind that.
#[inline(always)]
unsafe fn fill<H: Pod>(start: *mut u8, head: H, body: impl FnOnce(*mut u8)) {
    // SAFETY: there is room at `start` for the head, and behind it for the body.
    unsafe {
        body(start.add(size_of::<H>()));
        start.cast::<H>().write_unaligned(head);
    }
}
