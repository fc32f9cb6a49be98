//! Puts what arrives from a peer in order, once.
//!
//! Bulk bytes go to their memory as they come. Frames and the ends of writes wait for all before them.

use std::collections::BTreeMap;

use crate::outbox::PREFIX;
use crate::ranges::{Ranges, Span, first_gap};
use crate::regions::Regions;
use crate::wire::{Header, flag, kind};

/// What has arrived, in order.
pub enum Arrival<'a> {
    Record { kind: u8, body: &'a [u8] },
    WriteEnded { label: u32, flags: u8, is_whole: bool },
}

/// What became of a datagram.
#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    /// It follows the highest before it.
    Next,
    /// It opened or filled a gap, which the sender should hear of.
    Astray,
    Duplicate,
    /// It is for memory that is not registered.
    Refused,
}

/// A frame's bytes, or the end of a write, that came ahead of a gap.
enum Early {
    Stream(Vec<u8>),
    Write { label: u32, flags: u8, is_void: bool },
}

/// The receiving side of the sequence from one peer.
#[derive(Default)]
pub struct Inbox {
    /// Every byte below this has arrived.
    all: u64,
    also: Ranges,
    /// What waits for a gap to fill, by its first place.
    early: BTreeMap<u64, Early>,
    /// The start of a record whose end has not come.
    partial: Vec<u8>,
    /// Part of the write now arriving was void.
    is_spoiled: bool,
}

impl Inbox {
    pub fn all(&self) -> u64 {
        self.all
    }

    pub fn also(&self) -> &[Span] {
        self.also.spans()
    }

    /// Takes a stream, bulk or void datagram. Bytes that came before are never used again.
    #[inline]
    pub fn accept(
        &mut self,
        header: &Header,
        payload: &[u8],
        regions: &Regions,
        deliver: &mut impl FnMut(Arrival),
    ) -> Verdict {
        let len = if header.kind == kind::VOID { header.second } else { payload.len() as u64 };
        let end = header.seq.saturating_add(len);
        let highest = self.also().last().map_or(self.all, |span| span.end);
        let mut verdict = Verdict::Duplicate;
        let mut at = header.seq;
        while let Some(new) = first_gap(self.also(), at.max(self.all)..end) {
            let offset = new.start - header.seq;
            let bytes = payload.get(offset as usize..(new.end - header.seq) as usize).unwrap_or_default();
            let is_next = new.start == self.all;
            if header.kind == kind::STREAM {
                if is_next {
                    self.feed(bytes, deliver);
                } else {
                    self.early.insert(new.start, Early::Stream(bytes.to_vec()));
                }
            } else {
                let is_void = header.kind == kind::VOID;
                if !is_void && !regions.place(header.region(), header.second.wrapping_add(offset), bytes) {
                    return Verdict::Refused;
                }
                let flags = if new.end == end { header.flags } else { 0 };
                if is_void || flags & flag::LAST != 0 {
                    let event = Early::Write { label: header.label(), flags, is_void };
                    if is_next {
                        self.play(event, deliver);
                    } else {
                        self.early.insert(new.start, event);
                    }
                }
            }
            at = new.end;
            verdict = if header.seq == highest { Verdict::Next } else { Verdict::Astray };
            if !is_next {
                self.also.insert(new);
            } else if self.also().first().is_some_and(|next| next.start == new.end) {
                self.catch_up(deliver);
            } else {
                self.all = new.end;
            }
        }
        verdict
    }

    /// The first gap has been filled.
    fn catch_up(&mut self, deliver: &mut impl FnMut(Arrival)) {
        self.all = self.also()[0].end;
        self.also.remove(0..self.all);
        while let Some(entry) = self.early.first_entry().filter(|entry| *entry.key() < self.all) {
            let event = entry.remove();
            self.play(event, deliver);
        }
    }

    fn play(&mut self, event: Early, deliver: &mut impl FnMut(Arrival)) {
        match event {
            Early::Stream(bytes) => self.feed(&bytes, deliver),
            Early::Write { label, flags, is_void } => {
                self.is_spoiled |= is_void;
                if flags & flag::LAST != 0 {
                    let is_whole = !std::mem::take(&mut self.is_spoiled);
                    deliver(Arrival::WriteEnded { label, flags, is_whole });
                }
            }
        }
    }

    /// Cuts the stream into records. One that lies within a datagram is lent from there.
    #[inline]
    fn feed(&mut self, mut bytes: &[u8], deliver: &mut impl FnMut(Arrival)) {
        let record = |bytes: &[u8], deliver: &mut dyn FnMut(Arrival)| {
            deliver(Arrival::Record { kind: bytes[PREFIX - 1], body: &bytes[PREFIX..] });
        };
        while !self.partial.is_empty() && !bytes.is_empty() {
            let (more, rest) =
                bytes.split_at(bytes.len().min(record_len(&self.partial) - self.partial.len()));
            self.partial.extend_from_slice(more);
            bytes = rest;
            if self.partial.len() == record_len(&self.partial) {
                record(&self.partial, deliver);
                self.partial.clear();
            }
        }
        while let Some((whole, rest)) = bytes.split_at_checked(record_len(bytes)) {
            record(whole, deliver);
            bytes = rest;
        }
        if !bytes.is_empty() {
            self.partial.extend_from_slice(bytes);
        }
    }

    /// Returns the memory of a peer that is no longer busy.
    pub fn trim(&mut self) {
        self.partial.shrink_to_fit();
    }
}

/// The length of the record that `bytes` starts, or of its prefix while that is cut short.
#[inline]
fn record_len(bytes: &[u8]) -> usize {
    PREFIX + bytes.first_chunk().map_or(0, |&prefix| (u32::from_le_bytes(prefix) & 0xff_ffff) as usize)
}
