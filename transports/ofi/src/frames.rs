//! Packs frames into messages, and unpacks them.

use tramline_transport::{Rank, Sink};

use crate::fabric::Code;
use crate::loss::Evidence;
use crate::peer::{Draft, WINDOW};
use crate::pool::Buffer;
use crate::provider::Ofi;
use crate::wire::{self, HEADER, Header, Record, WORD};

impl Ofi {
    /// Makes room for a record of `len` bytes at the end of the peer's last draft.
    #[inline]
    pub(crate) fn make_room(&mut self, rank: Rank, len: usize) -> bool {
        let peer = &mut self.peers[rank];
        if peer.drafts.back().is_some_and(|draft| draft.len + len <= self.pool.buffer_size()) {
            return true;
        }
        if !peer.drafts.is_empty() {
            self.send_drafts(rank);
        }
        let peer = &mut self.peers[rank];
        if peer.address.is_none() || peer.buffers >= self.sizes.peer_buffers {
            return false;
        }
        // If the pool cannot grow, the buffers that it has will come back.
        let Ok(buffer) = self.pool.take(&mut self.endpoint) else { return false };
        peer.buffers += 1;
        peer.drafts.push_back(Draft { buffer, len: HEADER });
        true
    }

    /// The room that [`make_room`](Ofi::make_room) made.
    #[inline]
    pub(crate) fn room(&mut self, rank: Rank, len: usize) -> &mut [u8] {
        let draft = self.peers[rank].drafts.back().expect("room was made");
        &mut self.pool.bytes(draft.buffer, draft.len + len)[draft.len..]
    }

    /// Ends a record of `len` bytes in that room by writing its first word.
    #[inline]
    pub(crate) fn end_record(&mut self, rank: Rank, word: u32, len: usize) {
        self.room(rank, WORD).copy_from_slice(&word.to_ne_bytes());
        self.peers[rank].drafts.back_mut().expect("room was made").len += len;
    }

    pub(crate) fn free(&mut self, rank: Rank, buffer: Buffer) {
        self.peers[rank].buffers -= 1;
        self.pool.give_back(buffer);
        self.has_news |= std::mem::take(&mut self.has_refused);
    }

    /// Sends one message, and takes care of its buffer. Returns false if libfabric did not take it.
    #[inline]
    fn send(&mut self, rank: Rank, buffer: Buffer, len: usize) -> bool {
        let peer = &mut self.peers[rank];
        let Some(address) = peer.address else { return false };
        let header = Header { job: self.job, from: self.rank, number: peer.next, expected: peer.expected };
        let bytes = self.pool.bytes(buffer, len);
        bytes[..HEADER].copy_from_slice(bytemuck::bytes_of(&header));
        let injects = len <= self.endpoint.facts().inject_size;
        let result = if injects {
            self.endpoint.inject(address, bytes).map(drop)
        } else {
            self.pool.post(&mut self.endpoint, buffer, len, Some((rank, address)))
        };
        if let Err(code) = result {
            self.refused_by_libfabric(rank, "a send", code);
            return false;
        }
        (peer.told, peer.must_tell) = (peer.expected, false);
        peer.next = peer.next.wrapping_add(u16::from(len > HEADER));
        self.counts.messages += 1;
        if injects {
            self.counts.injected += 1;
            self.free(rank, buffer);
        }
        true
    }

    /// Sends drafts while the peer has credit and libfabric takes them.
    #[inline]
    pub(crate) fn send_drafts(&mut self, rank: Rank) {
        while let peer = &self.peers[rank]
            && let Some(&Draft { buffer, len }) = peer.drafts.front()
            && peer.has_credit()
            && self.send(rank, buffer, len)
        {
            self.peers[rank].drafts.pop_front();
        }
    }

    /// Sends all that waits for a peer and can go.
    pub(crate) fn flush(&mut self, rank: Rank) {
        while let Some(&word) = self.peers[rank].words.front()
            && self.make_room(rank, WORD)
        {
            self.peers[rank].words.pop_front();
            self.end_record(rank, word, WORD);
        }
        self.send_drafts(rank);
        self.start_pieces(rank);
        if self.peers[rank].must_tell {
            self.acknowledge(rank);
        }
    }

    /// Sends a bare header. It needs no credit and no buffer: drafts that wait for
    /// the peer's acknowledgement may hold them all.
    fn acknowledge(&mut self, rank: Rank) {
        let peer = &mut self.peers[rank];
        let Some(address) = peer.address else { return };
        let header = Header { job: self.job, from: self.rank, number: peer.next, expected: peer.expected };
        match self.endpoint.inject(address, bytemuck::bytes_of(&header)) {
            Ok(_) => {
                (peer.told, peer.must_tell) = (peer.expected, false);
                self.counts.acknowledgements += 1;
            }
            Err(code) => self.refused_by_libfabric(rank, "a send", code),
        }
    }

    /// Takes the message that arrived in a buffer.
    #[inline]
    pub(crate) fn receive(&mut self, buffer: Buffer, len: usize, sink: &mut dyn Sink) {
        let header = wire::open(self.pool.bytes(buffer, len)).map(|(header, _)| header);
        let Some(header) = header.filter(|header| header.job == self.job && header.from < self.size) else {
            self.counts.strays += 1;
            return;
        };
        let rank = header.from;
        if !self.reaches(rank) {
            return;
        }
        let (peer, records) = (&mut self.peers[rank], &self.pool.bytes(buffer, len)[HEADER..]);
        peer.acknowledge(header.expected);
        if records.is_empty() {
            return;
        }
        self.counts.reordered += u64::from(header.number != peer.expected);
        let sound = peer.accept(header.number, records, |mut records| {
            while !records.is_empty() {
                match wire::take(&mut records) {
                    Some(Record::Frame(frame)) => sink.frame(rank, frame),
                    Some(Record::Notice(notice)) => sink.landed(rank, notice),
                    Some(Record::Ping) => {}
                    None => return false,
                }
            }
            true
        });
        self.owes = true;
        if !sound {
            self.condemn(rank, Evidence::Silent, "it sent a damaged or repeated message".into());
        } else if peer.owed() >= WINDOW / 2 {
            peer.must_tell = true;
            self.list(rank);
        } else {
            self.mark_in_use(rank);
        }
    }

    /// Gives libfabric the receive buffers that it does not have.
    #[inline]
    pub(crate) fn post_receives(&mut self) -> Result<(), Code> {
        while let Some(&buffer) = self.unposted.last() {
            match self.pool.post(&mut self.endpoint, buffer, self.pool.buffer_size(), None) {
                Ok(()) => self.unposted.pop(),
                Err(Code::AGAIN) => break,
                Err(_) if self.endpoint.is_closed() => self.unposted.pop(),
                Err(code) => return Err(code),
            };
        }
        Ok(())
    }
}
