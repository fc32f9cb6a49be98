//! Packing operations into batches, and learning when they are done.

use std::collections::VecDeque;

use bytemuck::bytes_of;
use tramline_datatype::Buf;
use tramline_shm::copy;
use tramline_transport::{Error, Key, Rank};

use super::record::{self, MAX_BATCH, WORD};
use super::{Update, WindowId, key_index};
use crate::bytes::{read, write};
use crate::engine::Core;
use crate::links::Route;
use crate::outbox::Out;
use crate::rendezvous::{Purpose, Remote};
use crate::requests::{Requests, Stage};
use crate::wire::{self, Batch, Malformed, split};
use crate::{Engine, Fault, Request};

const HEAD: usize = size_of::<Batch>();
/// An origin pauses when this many frames wait for room or for an answer, or as many transfers are open.
const MOST_OPEN: usize = 64;
/// No record starts with this word.
const NO_RUN: u64 = u64::MAX;

/// Which way a transfer goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Into the window.
    Put,
    /// Out of the window.
    Get,
}

/// This rank's dealings with one target of one window.
pub struct Origin {
    /// The open batch, with room for its head.
    batch: Box<[u8]>,
    used: usize,
    /// Where the last record starts, its word, and the word that would carry on from it, less its length.
    run_at: usize,
    word: u64,
    run: u64,
    operations: u64,
    /// The bytes that the open batch fetches.
    fetching: usize,
    pub(super) route: Route,
    head: Batch,
    /// The key and the address of the target's memory.
    remote: Option<(Key, u64)>,
    /// Where fetched bytes go, in order: a buffer, and a range of it.
    results: VecDeque<(Buf, usize, usize)>,
    asked: u64,
    answered: u64,
    /// Whether a batch has left since the last that asked for an answer.
    unconfirmed: bool,
    transfers: usize,
    /// Each flush finishes when this many answers have come.
    flushes: VecDeque<(u64, Request)>,
    locking: Option<Request>,
    fault: Option<Box<Fault>>,
    lost: bool,
}

impl Origin {
    /// Adds a small put to the open batch, if that has room.
    ///
    /// # Safety
    /// `from` must be readable for `len` bytes.
    #[inline(always)]
    pub unsafe fn try_put(&mut self, offset: u64, from: *const u8, len: usize) -> bool {
        let fits = len <= MAX_BATCH && self.used + WORD + len <= self.batch.len();
        if fits {
            // SAFETY: the caller's promise, and `append` made room.
            unsafe { copy(from, self.append(record::PUT, offset, len, len), len) };
        }
        fits
    }

    /// Appends a record with room for `extra` bytes after its word, merging it with the last if it
    /// carries on from that. There must be room.
    #[inline(always)]
    fn append(&mut self, kind: u64, offset: u64, len: usize, extra: usize) -> *mut u8 {
        assert!(self.used + WORD + extra <= self.batch.len());
        let (start, run_at) = (self.batch.as_mut_ptr(), self.run_at);
        let merges = self.run == record::word(kind, offset, 0);
        let at = if merges { self.used } else { self.used + WORD };
        self.run = if kind <= record::GET { record::word(kind, offset + len as u64, 0) } else { NO_RUN };
        self.operations += 1;
        self.used = at + extra;
        // SAFETY: `run_at` is an earlier record of this batch, and the assertion covers the new one.
        unsafe {
            if merges {
                self.word += record::word(0, 0, len);
                start.add(run_at).cast::<u64>().write_unaligned(self.word);
            } else {
                (self.word, self.run_at) = (record::word(kind, offset, len), at - WORD);
                start.add(at - WORD).cast::<u64>().write_unaligned(self.word);
            }
            start.add(at)
        }
    }

    /// How many bytes fit after another word.
    #[inline(always)]
    fn room(&self) -> usize {
        self.batch.len().saturating_sub(self.used + WORD)
    }

    /// How many more bytes the answer can hold.
    fn answer_room(&self) -> usize {
        if self.room() == 0 { 0 } else { self.batch.len() - HEAD - self.fetching }
    }

    #[inline(always)]
    fn expect(&mut self, buf: &Buf, at: usize, len: usize) {
        match (buf.contiguous().map(|start| start.wrapping_add(at)), self.results.back_mut()) {
            (Some(to), Some((last, 0, size)))
                if self.fetching > 0 && last.contiguous() == Some(to.wrapping_sub(*size)) =>
            {
                *size += len;
                *last = Buf::bytes(to.wrapping_sub(*size - len), *size);
            }
            (Some(to), _) => self.results.push_back((Buf::bytes(to, len), 0, len)),
            (None, _) => self.results.push_back((buf.clone(), at, len)),
        }
        self.fetching += len;
    }

    /// Finishes the flushes whose time has come.
    #[inline(always)]
    fn settle(&mut self, requests: &mut Requests) {
        while let Some(&(mark, request)) = self.flushes.front()
            && self.transfers == 0
            && (mark <= self.answered || self.lost)
        {
            self.flushes.pop_front();
            self.report(request, requests);
        }
    }

    #[inline(always)]
    fn report(&mut self, request: Request, requests: &mut Requests) {
        if let Some(slot) = requests.active(request) {
            slot.fault = if self.lost { self.fault.clone() } else { self.fault.take() };
            requests.finish(request);
        }
    }

    pub(super) fn lose(&mut self, fault: &Fault, requests: &mut Requests) {
        (self.fault, self.lost) = (Some(Box::new(fault.clone())), true);
        self.results.clear();
        self.locking.take().into_iter().for_each(|request| self.report(request, requests));
        self.settle(requests);
    }
}

impl Engine {
    /// The origin for a target. It stays at its address until the window is withdrawn.
    #[inline(always)]
    pub fn origin(&mut self, id: WindowId, target: usize) -> &mut Origin {
        let window = &mut self.core.windows[id.0];
        window.origins[target].get_or_insert_with(
            #[cold]
            #[inline(never)]
            || {
                let (rank, address) = window.members[target];
                let peer = self.core.peers.get(rank);
                let key = key_index(self.links.provider(peer.route.path).name())
                    .filter(|index| address.keyed & 1 << index != 0);
                window.used.push(target);
                Box::new(Origin {
                    batch: vec![0; MAX_BATCH.min(peer.limits.max_frame)].into(),
                    used: HEAD,
                    run_at: 0,
                    word: 0,
                    run: NO_RUN,
                    operations: 0,
                    fetching: 0,
                    route: peer.route,
                    head: Batch {
                        kind: wire::BATCH,
                        exposed: address.exposed,
                        window: id.0 as u32,
                        target: target as u32,
                    },
                    remote: key.map(|index| (address.keys[index], address.base)),
                    results: VecDeque::new(),
                    asked: 0,
                    answered: 0,
                    unconfirmed: false,
                    transfers: 0,
                    flushes: VecDeque::new(),
                    locking: None,
                    fault: peer.lost.clone(),
                    lost: peer.lost.is_some(),
                })
            },
        )
    }

    /// Sends the open batch.
    fn seal(&mut self, id: WindowId, target: usize, asking: bool) {
        let Engine { links, core, .. } = self;
        let Some(origin) = &mut core.windows[id.0].origins[target] else { return };
        let asking = asking || origin.fetching > 0;
        let head = Batch { kind: if asking { wire::BATCH_ASKING } else { wire::BATCH }, ..origin.head };
        origin.batch[..HEAD].copy_from_slice(bytes_of(&head));
        let (frame, peer) = (&origin.batch[..origin.used], core.peers.get(origin.route.peer));
        peer.traffic.batches.add(frame.len());
        peer.traffic.batched += std::mem::take(&mut origin.operations);
        if origin.lost {
            origin.results.clear();
        } else if !peer.outbox.is_empty() || !links.send_bytes(peer.route, frame) {
            let mut waiting = core.spare.pop().unwrap_or_default();
            waiting.extend_from_slice(frame);
            core.peers.queue(origin.route.peer, Out::Frame(waiting));
        }
        (origin.used, origin.run, origin.fetching, origin.unconfirmed) = (HEAD, NO_RUN, 0, !asking);
        origin.asked += u64::from(asking);
        self.catch_up();
    }

    /// The origin, with at least `least` of what `room` measures; or `None` if it must pause first.
    #[inline(always)]
    fn with_room(
        &mut self,
        id: WindowId,
        target: usize,
        least: usize,
        room: impl Fn(&Origin) -> usize,
    ) -> Option<&mut Origin> {
        let origin = self.origin(id, target);
        if room(origin) < least {
            let (unanswered, peer) = (origin.asked - origin.answered, origin.route.peer);
            if !origin.lost && self.core.peers.get(peer).outbox.len().max(unanswered as usize) >= MOST_OPEN {
                return None;
            }
            self.seal(id, target, false);
        }
        Some(self.origin(id, target))
    }

    /// Starts to move the packed bytes `at..at + len` of `buf` to or from `offset` in the target's window.
    /// Returns how many it took. If that is none, poll and try again.
    ///
    /// # Safety
    /// The range must lie in `buf`, which stays valid until a flush has finished.
    #[allow(clippy::too_many_arguments)]
    pub unsafe fn transfer(
        &mut self,
        id: WindowId,
        target: usize,
        direction: Direction,
        offset: u64,
        buf: &Buf,
        at: usize,
        len: usize,
    ) -> usize {
        let &mut Origin { route, remote, transfers, lost, .. } = self.origin(id, target);
        let limits = self.core.peers.get(route.peer).limits;
        if let (Some((key, base)), Some(start), false) =
            (remote, buf.contiguous(), lost || len < limits.remote_threshold)
        {
            if transfers >= MOST_OPEN {
                return 0;
            }
            // A short tail would be too small to go the same way.
            let len =
                if len < limits.chunk.saturating_add(limits.remote_threshold) { len } else { limits.chunk };
            let to = match direction {
                Direction::Put => Remote::Write(key, base + offset, None),
                Direction::Get => Remote::Read(key, base + offset),
            };
            // SAFETY: the caller's promise; a flush waits for the flight.
            if unsafe {
                self.fly(route, start.wrapping_add(at), len, to, Purpose::OneSided { window: id.0, target })
            } {
                self.origin(id, target).transfers += 1;
                return len;
            }
        }
        let room = if direction == Direction::Put { Origin::room } else { Origin::answer_room };
        let mut done = 0;
        while done < len
            && let Some(origin) = self.with_room(id, target, 1, room)
        {
            let (offset, part) = (offset + done as u64, room(origin).min(len - done));
            if direction == Direction::Put {
                // SAFETY: the caller's promise, and `append` made room.
                unsafe { read(buf, at + done, origin.append(record::PUT, offset, part, part), part) };
            } else {
                origin.append(record::GET, offset, part, 0);
                origin.expect(buf, at + done, part);
            }
            done += part;
        }
        done
    }

    /// As [`Engine::transfer`], for an update with the bytes of `operand`; the old bytes go to `old`.
    /// The length is whole elements, or one if the update is single.
    ///
    /// # Safety
    /// The range must lie in `old`, which stays valid until a flush has finished, and in `operand` if
    /// the update writes.
    #[allow(clippy::too_many_arguments)]
    pub unsafe fn update(
        &mut self,
        id: WindowId,
        target: usize,
        update: Update,
        offset: u64,
        (operand, old): (&Buf, Option<&Buf>),
        at: usize,
        len: usize,
    ) -> usize {
        let code = update.code();
        let room = |origin: &Origin| {
            let room = origin.room().saturating_sub(code.len());
            if old.is_some() { room.min(origin.answer_room()) } else { room }
        };
        let Some(origin) = self.with_room(id, target, update.unit(), room) else { return 0 };
        let len = if len <= room(origin) { len } else { room(origin) / update.unit() * update.unit() };
        let carried = if update.writes() { len } else { 0 };
        let kind = if old.is_some() { record::FETCH } else { record::UPDATE };
        let to = origin.append(kind, offset, len, code.len() + carried);
        // SAFETY: the caller's promise, and `append` made room.
        unsafe {
            to.cast::<[u8; 2]>().write(code);
            if carried > 0 {
                read(operand, at, to.add(code.len()), carried);
            }
        }
        old.into_iter().for_each(|old| origin.expect(old, at, len));
        len
    }

    /// Starts a compare-and-swap of one element. Returns false if the caller must poll and try again.
    ///
    /// # Safety
    /// `old` must stay writable, for as many bytes as `new` has, until a flush has finished.
    pub unsafe fn swap(
        &mut self,
        id: WindowId,
        target: usize,
        offset: u64,
        [expected, new]: [&[u8]; 2],
        old: *mut u8,
    ) -> bool {
        let len = new.len();
        assert!(expected.len() == len && len <= 64);
        let room = |origin: &Origin| (origin.room() / 2).min(origin.answer_room());
        let Some(origin) = self.with_room(id, target, len, room) else { return false };
        let to = origin.append(record::SWAP, offset, len, 2 * len);
        // SAFETY: `append` made room for both.
        unsafe {
            copy(expected.as_ptr(), to, len);
            copy(new.as_ptr(), to.add(len), len);
        }
        origin.expect(&Buf::bytes(old, len), 0, len);
        true
    }

    /// The targets that this rank has ever used.
    pub fn targets_used(&self, id: WindowId) -> &[usize] {
        &self.core.windows[id.0].used
    }

    /// A request that finishes when all operations so far are done at the target; `None` if they are.
    /// With `locally`, it is enough that their buffers may be used again.
    pub fn flush(
        &mut self,
        id: WindowId,
        target: usize,
        locally: bool,
    ) -> Result<Option<Request>, Box<Fault>> {
        let Some(origin) = &mut self.core.windows[id.0].origins[target] else { return Ok(None) };
        if origin.fetching > 0 || !locally && (origin.used > HEAD || origin.unconfirmed) {
            self.seal(id, target, true);
        }
        let core = &mut self.core;
        let Some(origin) = &mut core.windows[id.0].origins[target] else { return Ok(None) };
        if origin.asked == origin.answered && origin.transfers == 0 && origin.fault.is_none() {
            return Ok(None);
        }
        let (request, _) = core.requests.open(Stage::Other, origin.route.peer, 0)?;
        origin.flushes.push_back((origin.asked, request));
        origin.settle(&mut core.requests);
        Ok(Some(request))
    }

    /// Whether remote reads or writes are open. An unlock could overtake them.
    pub fn has_transfers(&mut self, id: WindowId, target: usize) -> bool {
        self.origin(id, target).transfers > 0
    }

    fn append_last(&mut self, id: WindowId, target: usize, kind: u64, offset: u64, asking: bool) {
        if self.origin(id, target).room() == 0 {
            self.seal(id, target, false);
        }
        self.origin(id, target).append(kind, offset, 0, 0);
        self.seal(id, target, asking);
    }

    /// A request that finishes when this rank holds the target's lock. One may be open for a target.
    pub fn lock(&mut self, id: WindowId, target: usize, exclusive: bool) -> Result<Request, Box<Fault>> {
        let origin = self.origin(id, target);
        let peer = origin.route.peer;
        origin.fault.clone().filter(|_| origin.lost).map_or(Ok(()), Err)?;
        let (request, _) = self.core.requests.open(Stage::Other, peer, 0)?;
        self.origin(id, target).locking = Some(request);
        self.append_last(id, target, record::LOCK, exclusive.into(), false);
        Ok(request)
    }

    /// Releases the target's lock after the batches so far. A flush tells when that is done.
    pub fn unlock(&mut self, id: WindowId, target: usize) {
        self.append_last(id, target, record::UNLOCK, 0, true);
    }
}

impl Core {
    pub(crate) fn on_answer(&mut self, peer: Rank, frame: &[u8]) -> Result<(), Malformed> {
        let (head, mut bytes) = split::<Batch>(frame)?;
        let window = self.windows.get_mut(head.window as usize).ok_or(Malformed)?;
        let origin = window.origins.get_mut(head.target as usize).and_then(Option::as_mut);
        let origin = origin.filter(|origin| origin.route.peer == peer).ok_or(Malformed)?;
        match head.kind {
            wire::REFUSED => origin.fault = Some(Box::new(Fault::Refused(head.target))),
            wire::LOCKED => {
                let request = origin.locking.take().ok_or(Malformed)?;
                origin.report(request, &mut self.requests);
            }
            _ if origin.answered == origin.asked => return Err(Malformed),
            _ => {
                while !bytes.is_empty() {
                    let (buf, at, len) = origin.results.pop_front().ok_or(Malformed)?;
                    // SAFETY: the buffer stays valid until a flush, which waits for this answer.
                    unsafe { write(&buf, at, bytes.split_off(..len).ok_or(Malformed)?) };
                }
                origin.answered += 1;
                self.sated = origin.answered == origin.asked;
                origin.settle(&mut self.requests);
            }
        }
        Ok(())
    }

    pub(crate) fn on_one_sided_done(&mut self, window: usize, target: usize, result: Result<(), Error>) {
        let origin = self.windows.get_mut(window).and_then(|window| window.origins.get_mut(target));
        let Some(Some(origin)) = origin else { return };
        origin.transfers -= 1;
        if let Err(cause) = result {
            origin.fault.get_or_insert(Box::new(Fault::Transfer(cause.0)));
        }
        origin.settle(&mut self.requests);
    }
}
