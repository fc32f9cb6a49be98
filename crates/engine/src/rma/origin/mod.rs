//! The origin's side: one open batch for each target.

mod completion;
mod operations;

use std::collections::VecDeque;

use bytemuck::bytes_of;
use tramline_datatype::Buf;
use tramline_transport::copy::copy;
use tramline_transport::{Key, LocalProvider};

use super::WindowId;
use super::record::{self, MAX_BATCH, WORD};
use crate::links::Route;
use crate::outbox::Out;
use crate::wire::{self, Batch};
use crate::{Engine, Fault, Request};

const HEAD: usize = size_of::<Batch>();
/// An origin pauses when this many frames wait for room or for an answer, or as many transfers are open.
const MAX_OPEN: usize = 64;
/// A batch has this size until it first fills, so that a target which is little used costs little.
const FIRST_BATCH: usize = 256;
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
    /// How many bytes each awaited answer brings. A shorter one would leave results behind after a flush.
    awaited: VecDeque<usize>,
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
    /// Whether it is on the engine's list of those whose batch may hold something.
    listed: bool,
}

impl Origin {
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
}

impl<L: LocalProvider> Engine<L> {
    /// Adds a small put to an origin's open batch, if that is quick.
    ///
    /// # Safety
    /// `origin` must come from [`Engine::origin`] of this engine, for a window that has not been withdrawn.
    /// `from` must be readable for `len` bytes.
    #[inline(always)]
    pub unsafe fn try_put(&mut self, origin: *mut Origin, offset: u64, from: *const u8, len: usize) -> bool {
        // SAFETY: the caller's promise; the origin is boxed, and nothing else refers to it meanwhile.
        let (origin, list) = (unsafe { &mut *origin }, &mut self.core.open_batches);
        if !origin.listed {
            if list.len() == list.capacity() {
                return false;
            }
            list.push((WindowId(origin.head.window as usize), origin.head.target as usize));
            origin.listed = true;
        }
        let fits = len <= MAX_BATCH && origin.used + WORD + len <= origin.batch.len();
        if fits {
            // SAFETY: the caller's promise, and `append` made room.
            unsafe { copy(from, origin.append(record::PUT, offset, len, len), len) };
        }
        fits
    }

    /// The origin for a target. It stays at its address until the window is withdrawn.
    #[inline(always)]
    pub fn origin(&mut self, id: WindowId, target: usize) -> &mut Origin {
        let window = &mut self.core.windows[id.0];
        window.origins.slot(target as u32).get_or_insert_with(
            #[cold]
            #[inline(never)]
            || {
                let (rank, address) = window.members[&target];
                let peer = self.core.peers.get(rank);
                let key = address.key_for(self.links.provider(peer.route.path).name());
                window.used.push(target);
                Box::new(Origin {
                    batch: vec![0; FIRST_BATCH].into(),
                    used: HEAD,
                    run_at: 0,
                    word: 0,
                    run: NO_RUN,
                    operations: 0,
                    fetching: 0,
                    route: peer.route,
                    head: Batch {
                        kind: wire::BATCH,
                        exposed: address.exposed as u32,
                        window: id.0 as u32,
                        target: target as u32,
                    },
                    remote: key.map(|key| (key, address.base)),
                    results: VecDeque::new(),
                    awaited: VecDeque::new(),
                    asked: 0,
                    answered: 0,
                    unconfirmed: false,
                    transfers: 0,
                    flushes: VecDeque::new(),
                    locking: None,
                    fault: peer.lost.clone(),
                    lost: peer.lost.is_some(),
                    listed: false,
                })
            },
        )
    }

    /// Gives the target's batch its full size. Returns false if it had that.
    #[cold]
    fn grow_batch(&mut self, id: WindowId, target: usize) -> bool {
        let peer = self.origin(id, target).route.peer;
        let full = MAX_BATCH.min(self.core.peers.get(peer).limits.max_frame);
        let batch = &mut self.origin(id, target).batch;
        let grows = batch.len() < full;
        if grows {
            *batch = [&batch[..], &vec![0; full - batch.len()][..]].concat().into();
        }
        grows
    }

    /// Whether a target has so much outstanding that no further batch may leave.
    fn must_pause(&mut self, id: WindowId, target: usize) -> bool {
        let origin = self.origin(id, target);
        let (unanswered, peer) = (origin.asked - origin.answered, origin.route.peer);
        !origin.lost && self.core.peers.get(peer).outbox.len().max(unanswered as usize) >= MAX_OPEN
    }

    /// Sends the batches that have not filled. Programs start an update, and then wait for what the target
    /// does about it without a flush. Returns whether any was sent.
    #[inline(never)]
    pub(crate) fn send_open_batches(&mut self) -> bool {
        let (mut list, mut sent) = (std::mem::take(&mut self.core.open_batches), false);
        list.retain(|&(id, target)| {
            let holds_any = self.origin(id, target).used > HEAD;
            let paused = holds_any && self.must_pause(id, target);
            if holds_any && !paused {
                self.seal(id, target, false);
                sent = true;
            }
            self.origin(id, target).listed = paused;
            paused
        });
        self.core.open_batches = list;
        sent
    }

    /// Sends the open batch.
    fn seal(&mut self, id: WindowId, target: usize, asking: bool) {
        let Engine { links, core, .. } = self;
        let Some(origin) = core.windows[id.0].origins.get_mut(target as u32) else { return };
        let asking = asking || origin.fetching > 0;
        let head = Batch { kind: if asking { wire::BATCH_ASKING } else { wire::BATCH }, ..origin.head };
        origin.batch[..HEAD].copy_from_slice(bytes_of(&head));
        let (frame, peer) = (&origin.batch[..origin.used], core.peers.get(origin.route.peer));
        peer.traffic.batches.add(frame.len());
        peer.traffic.batched += std::mem::take(&mut origin.operations);
        if origin.lost {
            origin.results.clear();
        } else if !peer.outbox.is_empty() || !links.send_bytes(&peer.route, frame) {
            let mut waiting = core.spare.pop().unwrap_or_default();
            waiting.extend_from_slice(frame);
            core.peers.queue(origin.route.peer, Out::Frame(waiting));
        }
        if asking && !origin.lost {
            origin.awaited.push_back(origin.fetching);
        }
        (origin.used, origin.run, origin.fetching, origin.unconfirmed) = (HEAD, NO_RUN, 0, !asking);
        origin.asked += u64::from(asking);
        self.catch_up();
    }
}
