//! Carrying out the batches that peers send.

use std::collections::VecDeque;

use bytemuck::bytes_of;
use tramline_transport::Rank;
use tramline_transport::copy::copy;

use super::record::{self, MAX_BATCH};
use super::{Elements, Update, Window};
use crate::engine::Core;
use crate::outbox::Out;
use crate::peer::Peers;
use crate::wire::{self, Batch, Malformed, split};

/// How an origin asks for a window's lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockMode {
    /// With others.
    Shared,
    /// Alone.
    Exclusive,
    /// With others, for an origin that holds another lock. It joins them even if earlier requests wait, since ranks
    /// that only share locks could otherwise wait for each other in a circle.
    SharedNested,
}

impl LockMode {
    const ALL: [LockMode; 3] = [LockMode::Shared, LockMode::Exclusive, LockMode::SharedNested];
}

/// A window's lock, granted in the order of asking.
#[derive(Default)]
pub struct Lock {
    holders: Vec<Rank>,
    exclusive: bool,
    /// Who waits, for what, and how to tell them.
    waiting: VecDeque<(Rank, LockMode, Batch)>,
}

impl Lock {
    /// Which of the waiters may have the lock now.
    fn next(&self) -> Option<usize> {
        match self.waiting.front()?.1 {
            _ if self.holders.is_empty() => Some(0),
            _ if self.exclusive => None,
            LockMode::Exclusive => self.waiting.iter().position(|waiter| waiter.1 == LockMode::SharedNested),
            _ => Some(0),
        }
    }

    /// Grants the lock to those whose turn it is.
    pub fn admit(&mut self, peers: &mut Peers) {
        while let Some((peer, mode, batch)) = self.next().and_then(|index| self.waiting.remove(index)) {
            self.holders.push(peer);
            self.exclusive = mode == LockMode::Exclusive;
            peers.queue(peer, Out::Frame(bytes_of(&Batch { kind: wire::LOCKED, ..batch }).to_vec()));
        }
    }

    pub fn forget(&mut self, peer: Rank) {
        self.holders.retain(|&holder| holder != peer);
        self.waiting.retain(|waiter| waiter.0 != peer);
    }
}

/// Finds window memory, and remembers the last range that it found.
pub struct RangeLookup<'a> {
    window: &'a Window,
    range: (usize, usize),
    missed: bool,
}

impl<'a> RangeLookup<'a> {
    #[inline(always)]
    pub fn new(window: &'a Window) -> Self {
        RangeLookup { window, range: (window.base, window.len), missed: false }
    }

    #[inline(always)]
    pub fn find(&mut self, offset: usize, len: usize) -> Option<*mut u8> {
        let at = self.window.base + offset;
        let (start, size) = self.range;
        if at < start || at + len > start + size {
            let found = self.search(at, at + len);
            self.missed |= found.is_none();
            self.range = found?;
        }
        Some(at as *mut u8)
    }

    #[inline(always)]
    pub fn elements(&mut self, offset: usize, len: usize) -> Option<Elements> {
        Some(Elements { start: self.find(offset, len)?, has_atomics: self.window.has_atomics })
    }

    /// The start and the length of ranges that follow each other with no gap, and hold `at..end`.
    fn search(&self, at: usize, end: usize) -> Option<(usize, usize)> {
        let ranges = &self.window.ranges;
        let (&start, &(mut size)) = ranges.range(..=at).next_back()?;
        while start + size < end {
            size += ranges.get(&(start + size)).filter(|&&next| next > 0)?;
        }
        Some((start, size))
    }
}

/// Adds `len` zeroes to an answer, and says where they are. An answer is one frame, of up to `most` bytes.
fn extend(answer: &mut Vec<u8>, len: usize, most: usize) -> Result<*mut u8, Malformed> {
    let at = answer.len();
    if at + len > most {
        return Err(Malformed);
    }
    answer.resize(at + len, 0);
    Ok(answer[at..].as_mut_ptr())
}

fn bytes<'a>(records: &mut &'a [u8], len: usize) -> Result<&'a [u8], Malformed> {
    records.split_off(..len).ok_or(Malformed)
}

impl Core {
    pub(crate) fn on_batch(&mut self, peer: Rank, frame: &[u8]) -> Result<(), Malformed> {
        let (batch, mut records) = split::<Batch>(frame)?;
        let mut answer = self.blank_frame();
        answer.extend_from_slice(bytes_of(&Batch { kind: wire::ANSWER, ..batch }));
        let window = self.windows.get_mut(batch.exposed as usize).ok_or(Malformed)?;
        let mut lookup = RangeLookup::new(window);
        let (mut locking, most) = (None, MAX_BATCH.min(self.peers.get(peer).limits.max_frame));
        while !records.is_empty() {
            let word;
            (word, records) = split::<u64>(records)?;
            let (kind, offset, len) = record::parts(word);
            match kind {
                record::PUT => {
                    let from = bytes(&mut records, len)?.as_ptr();
                    // SAFETY: the lookup vouches for the range, and exposed memory is writable.
                    lookup.find(offset, len).into_iter().for_each(|to| unsafe { copy(from, to, len) });
                }
                record::GET => {
                    let to = extend(&mut answer, len, most)?;
                    // SAFETY: the lookup vouches for the range, and the answer has room.
                    lookup.find(offset, len).into_iter().for_each(|from| unsafe { copy(from, to, len) });
                }
                record::UPDATE | record::FETCH => {
                    let code;
                    (code, records) = split(records)?;
                    let update = Update::from_code(code).ok_or(Malformed)?;
                    let operand = bytes(&mut records, if update.writes() { len } else { 0 })?;
                    let old = (kind == record::FETCH).then(|| extend(&mut answer, len, most)).transpose()?;
                    if let Some(target) = lookup.elements(offset, update.span(len).ok_or(Malformed)?) {
                        // SAFETY: the lookup vouches for the span; the operand and the answer have `len` bytes.
                        unsafe { update.apply_at(target, operand.as_ptr(), old, len) };
                    }
                }
                record::SWAP => {
                    let (expected, new) = (bytes(&mut records, len)?, bytes(&mut records, len)?);
                    let old = extend(&mut answer, len, most)?;
                    if let Some(target) = lookup.elements(offset, len) {
                        // SAFETY: the lookup vouches for the range, and the answer has room.
                        unsafe { target.compare_and_swap([expected, new], old) };
                    }
                }
                record::LOCK | record::UNLOCK if records.is_empty() => {
                    locking = Some((kind, *LockMode::ALL.get(offset).ok_or(Malformed)?))
                }
                _ => return Err(Malformed),
            }
        }
        if lookup.missed {
            self.peers.queue(peer, Out::Frame(bytes_of(&Batch { kind: wire::REFUSED, ..batch }).to_vec()));
        }
        if batch.kind == wire::BATCH_ASKING {
            self.peers.queue(peer, Out::Frame(answer));
            self.should_stop_polling = true;
        } else {
            answer.clear();
            self.spare.push(answer);
        }
        match locking {
            Some((record::LOCK, mode)) => window.lock.waiting.push_back((peer, mode, batch)),
            Some(_) => window.lock.forget(peer),
            None => return Ok(()),
        }
        window.lock.admit(&mut self.peers);
        Ok(())
    }
}
