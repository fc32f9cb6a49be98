//! Sending and receiving frames.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;
use tramline_transport::{Armed, Error, Limits, Provider, Rank, RemoteMemory, Sink};

use crate::copy::copy;
use crate::door::Door;
use crate::filler::{Filler, LARGE};
use crate::joint::{Joint, probe};
use crate::meet::Card;
use crate::node::Node;
use crate::ring::{Frame, LINE, MARK, Reader, Writer};
use crate::segment::{Channel, MAX_FRAME};
use crate::streak::Streak;
use crate::sync::{AtomicU8, Ordering};

/// The most frames that one poll takes from one ring.
const BATCH: usize = 64;
/// With more rings than this to poll, quiet ones are dropped until they ring again.
const FEW: usize = 8;
/// A ring is quiet after this many polls without a frame.
const QUIET_POLLS: u32 = 1 << 14;
/// The sleep when a wake-up cannot be relied on.
const NAP: Duration = Duration::from_micros(200);

pub(crate) struct Outgoing {
    pub ring: Writer<Channel>,
    door: Door<'static>,
    flag: &'static AtomicU8,
    filler: Filler,
}

impl Outgoing {
    #[inline(always)]
    fn publish(&mut self, streak: &mut Streak, node: &Node, place: usize, len: usize, private: bool) {
        let line = self.ring.publish(len, private);
        streak.wrote(&self.ring.lines, line, len);
        if self.door.announce(self.flag) {
            node.wake(place);
        }
    }
}

pub(crate) struct Member {
    pub card: Card,
    writer: Option<Outgoing>,
    pub reader: Option<Reader<Channel>>,
    streak: Streak,
    polled: bool,
    /// Whether a frame came since the last look for quiet rings.
    lively: bool,
    /// The length of a frame that found no room.
    refused: Option<usize>,
    can_copy: Option<bool>,
    lost: bool,
}

/// One rank's end of the provider. Its own methods name a peer by its place in the [`Node`].
pub struct Shm {
    pub(crate) members: Vec<Member>,
    pub(crate) node: Arc<Node>,
    pub(crate) joint: Joint,
    /// The members whose rings are polled.
    polled: Vec<usize>,
    /// The members that refused a frame.
    full: Vec<usize>,
    polls: u32,
    failures: Vec<(Rank, Error)>,
    /// Peers read this to see whether they can copy from this process.
    _name: Box<u64>,
}

/// # Safety
/// The frame must be ready on this channel, and stay unreleased while the bytes are used.
#[inline(always)]
unsafe fn bytes_of<'a>(channel: &Channel, frame: Frame, streak: &mut Streak) -> &'a [u8] {
    let (start, len) = (channel.payload(frame.line), frame.len.min(MAX_FRAME));
    streak.reads(channel, frame.line, len);
    // SAFETY: `MAX_FRAME` bytes follow every line, and the writer leaves them alone until the release.
    unsafe { std::slice::from_raw_parts(start, len) }
}

impl Shm {
    pub(crate) fn new(node: Arc<Node>, cards: Vec<Card>, name: Box<u64>) -> Shm {
        let copying = cards[node.me].name_at != 0;
        let member = |card| Member {
            card,
            writer: None,
            reader: None,
            streak: Streak::default(),
            polled: false,
            lively: false,
            refused: None,
            can_copy: (!copying).then_some(false),
            lost: false,
        };
        Shm {
            members: cards.into_iter().map(member).collect(),
            node,
            joint: Joint::default(),
            polled: Vec::new(),
            full: Vec::new(),
            polls: 0,
            failures: Vec::new(),
            _name: name,
        }
    }

    /// The node's shared memory.
    pub fn node(&self) -> &Arc<Node> {
        &self.node
    }

    pub(crate) fn place(&self, peer: Rank) -> usize {
        self.node.place(peer).expect("the peer was introduced")
    }

    /// Whether the system lets this rank copy straight to and from `peer`.
    pub fn can_copy(&mut self, peer: Rank) -> bool {
        self.can_copy_at(self.place(peer))
    }

    pub(crate) fn can_copy_at(&mut self, place: usize) -> bool {
        let member = &mut self.members[place];
        *member.can_copy.get_or_insert_with(|| probe(&member.card))
    }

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
        if let Err(error) = node.segment.back_channel(node.me, place) {
            member.lost = true;
            self.failures.push((node.members[place], Error(format!("no shared memory for a ring: {error}"))));
            return;
        }
        // SAFETY: the channel is backed, and `self.node` keeps the segment.
        let (channel, (door, flag)) =
            unsafe { (node.segment.channel(node.me, place), node.segment.entrance(node.me, place)) };
        member.writer = Some(Outgoing { ring: Writer::new(channel), door, flag, filler: Filler::default() });
    }

    /// Where to write a frame of `len` bytes, if there is room.
    #[inline(always)]
    fn claim(&mut self, place: usize, len: usize) -> Option<*mut u8> {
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
    fn publish(&mut self, place: usize, len: usize, private: bool) {
        if let Member { writer: Some(out), streak, .. } = &mut self.members[place] {
            out.publish(streak, &self.node, place, len, private);
        }
    }

    /// As [`Shm::send`], if the frame fits one line and the ring is open.
    ///
    /// # Safety
    /// `body` must be readable for `len` bytes.
    #[inline(always)]
    pub unsafe fn send_line<H: Pod>(&mut self, place: usize, head: H, body: *const u8, len: usize) -> bool {
        let Some(Member { writer: Some(out), streak, .. }) = self.members.get_mut(place) else {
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
        out.publish(streak, &self.node, place, size_of::<H>() + len, false);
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
                Some(out) if len >= LARGE => out.filler.fill(body, to, len),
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
        self.writer(place).is_some_and(|out| out.filler.steps_aside())
    }

    pub(crate) fn send_private(&mut self, place: usize, frame: &[u8]) -> bool {
        let Some(start) = self.claim(place, frame.len()) else { return false };
        // SAFETY: the claim gave this rank that many bytes at `start`.
        unsafe { copy(frame.as_ptr(), start, frame.len()) };
        self.publish(place, frame.len(), true);
        true
    }

    /// Looks up to `tries` times for the next frame from `place`, and offers it to `take`. The frame is
    /// consumed only if that returns something.
    #[inline(always)]
    pub fn take_next<T>(
        &mut self,
        place: usize,
        mut tries: u32,
        take: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Option<T> {
        let Member { reader: Some(ring), streak, .. } = self.members.get_mut(place)? else { return None };
        let frame = loop {
            match ring.peek() {
                Some(frame) if !frame.private => break frame,
                None if tries > 1 => streak.caught_up(),
                _ => return None,
            }
            tries -= 1;
        };
        // SAFETY: the frame is ready, and is released only afterwards.
        let taken = take(unsafe { bytes_of(&ring.lines, frame, streak) })?;
        if ring.release(frame.len) {
            self.node.nudge(place);
        }
        Some(taken)
    }

    /// As [`Provider::poll`], but leaves a ring's other frames for later when `enough` says so.
    #[inline]
    pub fn poll_until<S: Sink>(&mut self, sink: &mut S, mut enough: impl FnMut(&mut S) -> bool) -> bool {
        if self.node.segment.door(self.node.me).is_rung() {
            self.answer_door();
        }
        let mut moved = false;
        for &place in &self.polled {
            let member = &mut self.members[place];
            let Some(ring) = &mut member.reader else { continue };
            for _ in 0..BATCH {
                let Some(frame) = ring.peek() else { break };
                let peer = self.node.members[place];
                // SAFETY: the frame is ready, and is released only afterwards.
                let bytes = unsafe { bytes_of(&ring.lines, frame, &mut member.streak) };
                if frame.private {
                    Self::private_frame(&mut self.joint, place, peer, bytes, sink);
                } else {
                    sink.frame(peer, bytes);
                }
                if ring.release(frame.len) {
                    self.node.nudge(place);
                }
                (moved, member.lively) = (true, true);
                if enough(sink) {
                    break;
                }
            }
        }
        if !self.joint.is_idle() {
            moved |= self.advance_joint(sink);
        }
        if self.polled.len() > FEW || !self.full.is_empty() || !self.failures.is_empty() {
            moved |= self.tidy(sink);
        }
        moved
    }

    #[cold]
    fn answer_door(&mut self) {
        let node = &*self.node;
        node.segment.door(node.me).answer();
        for (place, member) in self.members.iter_mut().enumerate() {
            if !member.polled && node.segment.flag(place, node.me).load(Ordering::Acquire) != 0 {
                // SAFETY: the peer backed the channel before it raised its flag; `self.node` keeps it.
                member
                    .reader
                    .get_or_insert_with(|| Reader::new(unsafe { node.segment.channel(place, node.me) }));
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
            quiet.peek().is_some() && segment.door(me).lower(quiet.map(|&place| segment.flag(place, me)));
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

    fn has_news(&mut self) -> bool {
        let members = &mut self.members;
        self.node.segment.door(self.node.me).is_rung()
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

/// Lets a `dyn Sink` stand where a sized one is wanted.
struct Forward<'a>(&'a mut dyn Sink);

impl Sink for Forward<'_> {
    fn frame(&mut self, peer: Rank, bytes: &[u8]) {
        self.0.frame(peer, bytes);
    }
    fn done(&mut self, token: u64, result: Result<(), Error>) {
        self.0.done(token, result);
    }
    fn landed(&mut self, peer: Rank, notice: u32) {
        self.0.landed(peer, notice);
    }
    fn failed(&mut self, peer: Rank, cause: Error) {
        self.0.failed(peer, cause);
    }
}

impl Provider for Shm {
    fn name(&self) -> &'static str {
        "shm"
    }

    fn limits(&self) -> Limits {
        Limits { max_frame: MAX_FRAME, eager_limit: 64 << 10, remote_threshold: 64 << 10, chunk: 1 << 30 }
    }

    fn card(&self) -> Vec<u8> {
        bytemuck::bytes_of(&self.members[self.node.me].card).to_vec()
    }

    fn introduce(&mut self, peer: Rank, card: &[u8]) -> Result<String, Error> {
        let member =
            self.node.place(peer).filter(|&place| bytemuck::bytes_of(&self.members[place].card) == card);
        member.map(|_| "it is on this node".into()).ok_or_else(|| Error("it is on another node".into()))
    }

    fn reserve(&mut self, peer: Rank, len: usize) -> Option<&mut [u8]> {
        let start = self.claim(self.place(peer), len)?;
        // SAFETY: the claim gave this rank `len` bytes at `start`, until the commit.
        Some(unsafe { std::slice::from_raw_parts_mut(start, len) })
    }

    fn commit(&mut self, peer: Rank, len: usize) {
        self.publish(self.place(peer), len, false);
    }

    fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        self.poll_until(&mut Forward(sink), |_| false)
    }

    fn arm(&mut self) -> Armed {
        // The wake-up may have been meant for another thread of this rank, so it counts as news.
        let mut woken = false;
        while self.node.alarm.recv(&mut [0]).is_ok() {
            woken = true;
        }
        if woken {
            return Armed::Ready;
        }
        let fenced = self.node.segment.door(self.node.me).doze();
        if self.has_news() {
            Armed::Ready
        } else {
            Armed::Sleep((!fenced || !self.joint.is_idle()).then_some(NAP))
        }
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.node.alarm.as_fd()]
    }

    fn is_settled(&self) -> bool {
        self.joint.is_idle()
    }

    fn remote(&mut self) -> Option<&mut dyn RemoteMemory> {
        if self.members[self.node.me].card.name_at == 0 { None } else { Some(self) }
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        vec![("bytes copied across processes", self.joint.bytes)]
    }
}
