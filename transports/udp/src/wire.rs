//! The layout of a datagram, and the checksum that tells ours from all others.

use bytemuck::{Pod, Zeroable};
use rapidhash::v3::{RapidSecrets, rapidhash_v3_inline, rapidhash_v3_nano_inline};
use tramline_transport::Rank;

use crate::nh;

/// Changes whenever datagrams or addresses do.
pub const VERSION: u8 = 3;
pub const HEADER: usize = size_of::<Header>();
/// The most that one IPv4 datagram holds, and so one GSO batch.
pub const MAX_GSO_BATCH_BYTES: usize = 65_507;
/// The most datagrams that every kernel with segmentation offload takes in one call.
pub const MAX_GSO_BATCH: usize = 64;

/// What a datagram is for.
pub mod kind {
    /// Bytes of the stream of frames, and a cumulative acknowledgement.
    pub const STREAM: u8 = 1;
    /// Bytes for registered memory.
    pub const BULK: u8 = 2;
    /// Stands in for `second` bytes of a write that cannot be finished.
    pub const VOID: u8 = 3;
    /// An acknowledgement. The payload lists what else arrived, as pairs of offsets from it.
    /// `seq` counts the bytes that have come twice.
    pub const ACK: u8 = 4;
    /// The bulk bytes at `seq` were for memory that is not registered.
    pub const REFUSAL: u8 = 5;
    /// Asks who is there. `seq` names the address tried, and the payload is padding.
    pub const PROBE: u8 = 6;
    /// The probe with this `seq` and the serial `second` arrived, `first` bytes long.
    pub const ANSWER: u8 = 7;
}

pub mod flag {
    /// Acknowledge at once.
    pub const URGENT: u8 = 1;
    /// More has arrived than this acknowledgement lists.
    pub const PARTIAL: u8 = 2;
    /// This datagram ends a write.
    pub const LAST: u8 = 8;
    /// The write's label is a notice.
    pub const NOTICE: u8 = 16;
    /// The write answers the read with its label.
    pub const REPLY: u8 = 32;
}

/// The start of every datagram, little-endian like every supported machine.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    pub checksum: u64,
    pub from: Rank,
    /// The payload's length, so that datagrams that arrive end to end can be told apart.
    pub len: u16,
    pub kind: u8,
    pub flags: u8,
    /// The payload's place among all the bytes ever sent to this peer.
    pub seq: u64,
    /// The sender's count of its GSO batches to this peer, above 16 bits of credit in KiB.
    pub stamp: u64,
    /// The cumulative acknowledgement; for a write, its region below its label.
    pub first: u64,
    /// The highest serial seen; for a write, the address.
    pub second: u64,
}

impl Header {
    pub fn serial(&self) -> u64 {
        self.stamp >> 16
    }

    pub fn credit(&self) -> usize {
        (self.stamp as u16 as usize) << 10
    }

    pub fn region(&self) -> u32 {
        self.first as u32
    }

    pub fn label(&self) -> u32 {
        (self.first >> 32) as u32
    }

    pub fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }
}

/// From this length on, NH hashes a payload faster than rapidhash does.
const LONG: usize = 512;
const _: () = assert!(LONG >= nh::STRIPE);

/// The maker and checker of checksums: a hash, keyed by the job, of every byte of a datagram and the rank that it is for.
///
/// The header says where the payload belongs, so a good checksum vouches for the bytes and for their place.
pub struct Checksummer {
    secrets: RapidSecrets,
    long_key: Box<nh::Key>,
    long_hash: nh::Hash,
}

impl Checksummer {
    pub fn new(job_key: u64) -> Checksummer {
        let secrets = RapidSecrets::seed(job_key);
        let word = |index: [usize; 2]| {
            rapidhash_v3_inline::<true, false, false>(bytemuck::bytes_of(&index), &secrets)
        };
        let long_key = Box::new(nh::Key(std::array::from_fn(|i| std::array::from_fn(|j| word([i, j])))));
        Checksummer { secrets, long_key, long_hash: nh::implementations().next().expect("one is portable") }
    }

    /// The hash of a payload, which goes into its checksum.
    #[inline]
    pub fn digest(&self, payload: &[u8]) -> u64 {
        if payload.len() < LONG {
            return rapidhash_v3_inline::<true, false, false>(payload, &self.secrets);
        }
        // SAFETY: a slice is readable, this one is long enough, and the function suits the processor.
        unsafe { (self.long_hash)(&self.long_key, payload.as_ptr(), payload.len()) }
    }

    /// The same for registered memory, which the program may be changing, so that no slice can stand for it.
    ///
    /// # Safety
    /// The payload must be readable.
    #[inline]
    pub unsafe fn digest_raw(&self, payload: *const u8, len: usize) -> u64 {
        if len >= LONG {
            // SAFETY: the payload is readable and long enough, and the function suits the processor.
            return unsafe { (self.long_hash)(&self.long_key, payload, len) };
        }
        let mut copy = [0; LONG];
        // SAFETY: the payload is readable, and shorter than the copy.
        unsafe { payload.copy_to_nonoverlapping(copy.as_mut_ptr(), len) };
        self.digest(&copy[..len])
    }

    #[inline]
    pub fn checksum(&self, header: &Header, to: Rank, digest: u64) -> u64 {
        let header = Header { checksum: digest, ..*header };
        let hash = rapidhash_v3_nano_inline::<true, false>(bytemuck::bytes_of(&header), &self.secrets);
        hash ^ u64::from(to).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    /// Splits the first datagram off `bytes`, if it is whole and has the checksum for `me`.
    #[inline]
    pub fn open<'a>(&self, bytes: &mut &'a [u8], me: Rank) -> Option<(Header, &'a [u8])> {
        let (header, rest) = bytes.split_at_checked(HEADER)?;
        let header: Header = bytemuck::pod_read_unaligned(header);
        let (payload, rest) = rest.split_at_checked(header.len.into())?;
        *bytes = rest;
        (self.checksum(&header, me, self.digest(payload)) == header.checksum).then_some((header, payload))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_checksum(kind: u8, payload: &[u8]) -> Vec<u8> {
        let checksummer = Checksummer::new(7);
        let mut header = Header { kind, from: 2, len: payload.len() as u16, seq: 99, ..Header::default() };
        // SAFETY: a slice is readable.
        header.checksum = checksummer
            .checksum(&header, 1, unsafe { checksummer.digest_raw(payload.as_ptr(), payload.len()) });
        [bytemuck::bytes_of(&header), payload].concat()
    }

    fn opens(mut bytes: &[u8], key: u64, me: Rank) -> bool {
        Checksummer::new(key).open(&mut bytes, me).is_some()
    }

    #[test]
    fn a_checksum_is_for_one_rank_of_one_job() {
        let datagram = with_checksum(kind::STREAM, b"hello");
        assert!(opens(&datagram, 7, 1));
        assert!(!opens(&datagram, 8, 1));
        assert!(!opens(&datagram, 7, 3));
    }

    #[test]
    fn every_bit_matters() {
        for (kind, len) in
            [(kind::STREAM, 200), (kind::STREAM, LONG + 100), (kind::BULK, 200), (kind::BULK, 2500)]
        {
            let datagram = with_checksum(kind, &(0..=255).cycle().take(len).collect::<Vec<u8>>());
            assert!(opens(&datagram, 7, 1));
            for bit in 0..datagram.len() * 8 {
                let mut changed = datagram.clone();
                changed[bit / 8] ^= 1 << (bit % 8);
                assert!(!opens(&changed, 7, 1), "kind {kind}, bit {bit}");
            }
        }
    }

    #[test]
    fn a_cut_datagram_is_refused_even_with_another_behind_it() {
        let (distinct, equal) = ((0..200).collect::<Vec<u8>>(), vec![1; 1424]);
        for (kind, payload) in [(kind::STREAM, &distinct), (kind::BULK, &distinct), (kind::BULK, &equal)] {
            let datagram = with_checksum(kind, payload);
            for len in 1..datagram.len() {
                assert!(!opens(&datagram[..len], 7, 1));
                assert!(!opens(&[&datagram[..len], &datagram].concat(), 7, 1));
            }
        }
    }
}
