//! Eager rings: a busy peer writes its small frames straight into memory that this rank polls. They then use no
//! receive buffer and bring no completion. When the ring is full or closed, frames are sent as usual.
//!
//! A record counts the sends before it, which keeps the two ways in order.
//!
//! A write wakes no sleeper, so a ring is open only while its reader stays awake. To close it, the reader clears a
//! flag in the writer's memory and then reads the writer's count of records, both by RDMA, so that the writer may be
//! computing. The writer counts a record before it looks at the flag. So either the writer sees that the ring is
//! closed, or the reader learns that a record is still to come.

mod record;

use std::sync::atomic::{AtomicU64, Ordering};

use tramline_transport::Sink;

use crate::frames::HEADER;
use crate::link::{Link, Work};
use crate::peer::Mode;
use crate::provider::Verbs;
use crate::rail::Rail;
use crate::sys::verbs::*;

use record::{Head, MAX_RECORD, SLOT};

const _: () = assert!(record::HEAD == HEADER, "a batch of one frame becomes a record in place");

/// A ring's memory is a cache line of the words below, and then its slots.
const SLOTS: u8 = 16;
const FIRST_SLOT: usize = 8;
pub const RING_BYTES: usize = 8 * FIRST_SLOT + SLOTS as usize * SLOT;

/// Whether the peer's ring is open. The peer writes it.
const IS_OPEN: usize = 0;
/// How many records this end has written. The peer reads it.
const WRITTEN: usize = 1;
/// Where the peer's two words above are read to.
const ANSWER: usize = 2;
/// What is written to the peer's flag.
const ZERO: usize = 4;
const ONE: usize = 5;

/// A ring opens when so many frames that would have fitted it have come since the rank last slept.
const WORTH_OPENING: u32 = 32;

/// What a reader knows of its ring.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Closed,
    Open,
    /// The flag is being cleared, and the count read.
    Asking,
    Answered,
    /// The answer showed that a record may still come.
    Unsure,
}

/// One end of a link's two rings. The counts wrap.
#[derive(Default)]
pub struct Eager {
    /// The slots of our ring and of the peer's in their rails' exposed memory. Zero is none.
    ours: u8,
    theirs: u8,
    /// Messages that complete a receive: those that we have posted, and those that we have handled.
    sends: u8,
    receives: u8,
    /// The records that we have written, and how many of them the peer has cleared.
    written: u8,
    freed: u8,
    /// The records that we have read, and how many of them we have cleared.
    read: u8,
    cleared: u8,
    state: State,
    /// The count of sleeps when the last small frame came by a send, and how many have since that sleep.
    streak: (u32, u32),
}

fn slot_start(count: u8) -> usize {
    FIRST_SLOT + usize::from(count % SLOTS) * SLOT / 8
}

/// Keeps a device from seeing this thread's earlier stores after its later loads.
#[inline]
fn device_fence() {
    std::sync::atomic::fence(Ordering::SeqCst);
    // SAFETY: a barrier changes no state. The one above covers only the other cores.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("dmb osh", options(nostack, preserves_flags))
    };
}

impl Eager {
    /// Takes one of the rail's rings, if any is free.
    pub fn new(rail: &mut Rail) -> Eager {
        let Some(ours) = rail.free_rings.pop() else { return Eager::default() };
        for (at, word) in rail.exposed.words(ours.into()).iter().enumerate() {
            word.store((at == ONE).into(), Ordering::Relaxed);
        }
        Eager { ours, ..Eager::default() }
    }

    pub fn ring(&self) -> Option<u8> {
        (self.ours > 0).then_some(self.ours)
    }

    /// Rings are used only if both ends have one.
    pub fn pair_with(&mut self, theirs: u8) {
        self.theirs = if self.ours > 0 { theirs } else { 0 };
    }

    #[inline]
    pub fn cleared(&self) -> u8 {
        self.cleared
    }

    #[inline]
    pub fn note_cleared(&mut self, cleared: u8) {
        self.freed = cleared;
    }

    #[inline]
    pub fn note_send(&mut self) {
        self.sends = self.sends.wrapping_add(1);
    }

    #[inline]
    pub fn note_receive(&mut self) {
        self.receives = self.receives.wrapping_add(1);
    }

    pub fn note_answer(&mut self) {
        self.state = State::Answered;
    }

    #[inline]
    fn words<'a>(&self, rail: &'a Rail) -> &'a [AtomicU64] {
        rail.exposed.words(self.ours.into())
    }
}

impl Link {
    /// A request to read or write the peer's ring from this word on.
    #[inline]
    fn at_ring(&self, opcode: u32, word: usize) -> ibv_send_wr {
        let remote_addr = self.far.exposed + (usize::from(self.eager.theirs) * RING_BYTES + 8 * word) as u64;
        ibv_send_wr { opcode, remote_addr, rkey: self.far.exposed_key, ..Default::default() }
    }

    /// Turns a batch of one frame into a record, if the peer's ring can take it. The request must then be posted.
    #[inline]
    pub fn write_to_ring(&mut self, rail: &mut Rail, slot: u32, len: usize) -> Option<ibv_send_wr> {
        let Eager { theirs, written, freed, sends, cleared, .. } = self.eager;
        let words = self.eager.words(rail);
        let is_open = || words[IS_OPEN].load(Ordering::Relaxed) != 0;
        if theirs == 0 || len > MAX_RECORD || written.wrapping_sub(freed) >= SLOTS || !is_open() {
            return None;
        }
        words[WRITTEN].store(written.wrapping_add(1).into(), Ordering::Relaxed);
        device_fence();
        if !is_open() {
            words[WRITTEN].store(written.into(), Ordering::Relaxed);
            return None;
        }
        self.eager.written = written.wrapping_add(1);
        record::seal(rail.pool().buffers.slot(slot, len), Head { sends, cleared });
        Some(self.at_ring(IBV_WR_RDMA_WRITE, slot_start(written)))
    }
}

impl Verbs {
    /// Delivers the records whose turn has come. Returns false if the peer was lost instead.
    #[inline]
    pub(crate) fn read_ring(&mut self, index: usize, sink: &mut dyn Sink) -> bool {
        let link = &self.links[index];
        let next = || &link.eager.words(&self.rails[link.rail])[slot_start(link.eager.read)..];
        link.eager.state == State::Closed || !record::has_begun(next()) || self.read_records(index, sink)
    }

    fn read_records(&mut self, index: usize, sink: &mut dyn Sink) -> bool {
        let Link { peer, rail, ref mut eager, .. } = self.links[index];
        let (words, mut room) = (eager.words(&self.rails[rail]), [0; SLOT]);
        while let Some((head, frame)) = record::read(&words[slot_start(eager.read)..], &mut room) {
            match head.sends.wrapping_sub(eager.receives) as i8 {
                0 => sink.frame(peer, frame),
                1.. => break,
                ..0 => {
                    self.lose(index, "a write of its came after a later send");
                    return false;
                }
            }
            // A device in software may store a byte twice, so a slot is cleared only once the next has been written.
            if eager.cleared != eager.read {
                record::clear(&words[slot_start(eager.cleared)..]);
            }
            (eager.freed, eager.cleared, eager.read) = (head.cleared, eager.read, eager.read.wrapping_add(1));
            self.peers[peer].usage.add(&mut self.traffic, 1);
            self.news = true;
        }
        true
    }

    #[inline]
    pub(crate) fn poll_rings(&mut self, sink: &mut dyn Sink) {
        let mut at = 0;
        while let Some(&index) = self.open_rings.get(at) {
            // A link that is lost leaves the list.
            if !self.read_ring(index, sink) {
                continue;
            }
            let Link { rail, ref mut eager, .. } = self.links[index];
            if eager.state == State::Answered {
                // With relaxed ordering, the write that opened the ring may have passed the one that closes it.
                let answer =
                    |word: usize| eager.words(&self.rails[rail])[ANSWER + word].load(Ordering::Acquire);
                let is_closed = answer(IS_OPEN) == 0 && answer(WRITTEN) == eager.read.into();
                eager.state = if is_closed { State::Closed } else { State::Unsure };
            }
            if eager.state == State::Closed {
                self.open_rings.swap_remove(at);
            } else {
                at += 1;
            }
        }
    }

    /// Counts a frame that came alone in a send, and opens the ring if such frames are many.
    #[inline]
    pub(crate) fn note_lone_frame(&mut self, index: usize, len: usize) {
        let link = &mut self.links[index];
        let Eager { theirs, state, ref mut streak, .. } = link.eager;
        if theirs == 0 || HEADER + len > MAX_RECORD || !matches!(state, State::Closed | State::Unsure) {
            return;
        }
        *streak = (self.sleeps, if streak.0 == self.sleeps { streak.1.saturating_add(1) } else { 1 });
        if streak.1 >= WORTH_OPENING
            && self.peers[link.peer].mode == Mode::Connected
            && link.has_room(&self.rails[link.rail], 1)
        {
            link.eager.state = State::Open;
            self.open_rings.extend((state == State::Closed).then_some(index));
            self.post_at_flag(index, IBV_WR_RDMA_WRITE, ONE);
        }
    }

    /// Starts to close every ring. Returns whether each will bring a completion, which a sleeper needs.
    pub(crate) fn close_rings(&mut self) -> bool {
        self.sleeps = self.sleeps.wrapping_add(1);
        let mut are_all_asked = true;
        for index in self.open_rings.clone() {
            let link = &mut self.links[index];
            if link.eager.state == State::Asking {
                continue;
            } else if !link.has_room(&self.rails[link.rail], 2) {
                are_all_asked = false;
                continue;
            }
            link.eager.state = State::Asking;
            self.post_at_flag(index, IBV_WR_RDMA_WRITE, ZERO);
            // The write may have lost the peer.
            if self.links[index].eager.state == State::Asking {
                self.post_at_flag(index, IBV_WR_RDMA_READ, ANSWER);
            }
        }
        are_all_asked
    }

    /// Writes the peer's flag from this word of our ring, or reads its flag and its count to there.
    fn post_at_flag(&mut self, index: usize, opcode: u32, word: usize) {
        let (length, work) = if opcode == IBV_WR_RDMA_READ { (16, Work::Count) } else { (8, Work::Nothing) };
        let link = &self.links[index];
        let ring = self.rails[link.rail].exposed.whole(link.eager.ours.into());
        let buffer = ibv_sge { addr: ring.addr + 8 * word as u64, length, ..ring };
        // SAFETY: the words are only ever used as atomics, and the ring is kept until the queue pair is destroyed.
        unsafe { self.post(index, link.at_ring(opcode, IS_OPEN), buffer, work) };
    }
}
