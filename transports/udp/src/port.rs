//! What all peers of a rank share, and the making of datagrams.

use std::net::SocketAddr;

use tramline_transport::Rank;

use crate::congestion::Credit;
use crate::network::{Gather, Loan, Network, SendError};
use crate::path::Route;
use crate::regions::Regions;
use crate::wire::{Checksummer, HEADER, Header, MAX_GSO_BATCH, kind};

/// Counts for `TRAMLINE_STATS`.
#[derive(Default)]
pub struct Counters {
    pub datagrams_sent: u64,
    pub gso_batches_sent: u64,
    pub bytes_sent: u64,
    pub bytes_resent: u64,
    pub retransmissions: u64,
    pub acks_sent: u64,
    pub acks_asked: u64,
    pub datagrams_received: u64,
    pub duplicates: u64,
    pub rejected: u64,
}

impl Counters {
    pub fn named(&self) -> Vec<(&'static str, u64)> {
        vec![
            ("datagrams sent", self.datagrams_sent),
            ("trains sent", self.gso_batches_sent),
            ("bytes sent", self.bytes_sent),
            ("bytes resent", self.bytes_resent),
            ("retransmissions", self.retransmissions),
            ("acks sent", self.acks_sent),
            ("acks asked", self.acks_asked),
            ("datagrams received", self.datagrams_received),
            ("duplicates", self.duplicates),
            ("rejected", self.rejected),
        ]
    }
}

/// A rank's network, with the key, the regions and the credit that serve all its peers.
pub struct Port<N> {
    pub network: N,
    pub rank: Rank,
    pub checksummer: Checksummer,
    pub regions: Regions,
    pub credit: Credit,
    pub counters: Counters,
    scratch: Vec<u8>,
}

impl<N: Network> Port<N> {
    pub fn new(network: N, rank: Rank, job_key: u64, receive_buffer: u32) -> Port<N> {
        Port {
            network,
            rank,
            checksummer: Checksummer::new(job_key),
            regions: Regions::default(),
            credit: Credit::new(receive_buffer),
            counters: Counters::default(),
            scratch: Vec::new(),
        }
    }

    /// A header with all that does not depend on its kind.
    #[inline]
    pub fn header(&self, kind: u8, serial: u64) -> Header {
        let stamp = serial << 16 | (self.credit.share() >> 10) as u64;
        Header { from: self.rank, kind, stamp, ..Header::default() }
    }

    /// Sends one datagram that is not bulk. One piece is cheaper for the kernel than two.
    #[inline]
    pub fn send(
        &mut self,
        peer: Rank,
        to: SocketAddr,
        mut header: Header,
        payload: &[u8],
    ) -> Result<(), SendError> {
        header.len = payload.len() as u16;
        header.checksum = self.checksummer.checksum(&header, peer, self.checksummer.digest(payload));
        self.scratch.clear();
        self.scratch.extend_from_slice(bytemuck::bytes_of(&header));
        self.scratch.extend_from_slice(payload);
        self.counters.datagrams_sent += 1;
        match header.kind {
            kind::PROBE | kind::ANSWER => self.network.send_aside(to, &self.scratch),
            _ => self.network.send(to, &self.scratch),
        }
    }

    /// Sends `len` bytes from where they lie, as one GSO batch. Only its last datagram gets `last_flags`.
    ///
    /// # Safety
    /// The bytes must be readable. If they change during the call, the receiver drops their datagram.
    pub unsafe fn send_gso_batch(
        &mut self,
        peer: Rank,
        route: Route,
        first: Header,
        last_flags: u8,
        (start, len): (*const u8, usize),
    ) -> Result<Option<Loan>, SendError> {
        let part = |start: *const u8, len| libc::iovec { iov_base: start.cast_mut().cast(), iov_len: len };
        let step = route.size - HEADER;
        let count = len.div_ceil(step);
        let mut headers = [first; MAX_GSO_BATCH];
        let mut batch: [Gather; MAX_GSO_BATCH] = [[part(start, 0); 2]; MAX_GSO_BATCH];
        headers[count - 1].flags |= last_flags;
        let payload_of = |index: usize| (start.wrapping_add(index * step), step.min(len - index * step));
        // Hashing brings the GSO batch into the cache, from where the network copies it.
        for (index, (header, gather)) in headers[..count].iter_mut().zip(&mut batch).enumerate() {
            let ((payload, len), offset) = (payload_of(index), (index * step) as u64);
            header.len = len as u16;
            header.seq += offset;
            header.second += if first.kind == kind::BULK { offset } else { 0 };
            // SAFETY: the payload is part of the caller's bytes.
            header.checksum =
                self.checksummer.checksum(header, peer, unsafe { self.checksummer.digest_raw(payload, len) });
            *gather = [part(std::ptr::from_ref(header).cast(), HEADER), part(payload, len)];
        }
        self.counters.datagrams_sent += count as u64;
        // SAFETY: the headers are alive, and the payloads are the caller's bytes.
        unsafe { self.network.send_gso_batch(route.to, &batch[..count]) }
    }

    /// Like [`send_gso_batch`](Port::send_gso_batch), but from a copy. So the checksums hold even if the program keeps changing
    /// memory that a peer reads, which would otherwise never get through.
    ///
    /// # Safety
    /// The bytes must be readable.
    #[cold]
    pub unsafe fn send_snapshot(
        &mut self,
        peer: Rank,
        route: Route,
        first: Header,
        last_flags: u8,
        (start, len): (*const u8, usize),
    ) -> Result<Option<Loan>, SendError> {
        let mut copy = std::mem::take(&mut self.scratch);
        copy.resize(len, 0);
        // SAFETY: the caller's bytes are readable, and the copy is as long and outlives the call.
        let result = unsafe {
            start.copy_to_nonoverlapping(copy.as_mut_ptr(), len);
            self.send_gso_batch(peer, route, first, last_flags, (copy.as_ptr(), len))
        };
        self.scratch = copy;
        result
    }
}
