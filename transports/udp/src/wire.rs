//! The layout of a datagram, and the seal that tells ours from all others.

use bytemuck::{Pod, Zeroable};
use rapidhash::v3::{RapidSecrets, rapidhash_v3_inline, rapidhash_v3_nano_inline};
use tramline_transport::Rank;
use twox_hash::XxHash3_64;

/// Changes whenever datagrams or cards do.
pub const VERSION: u8 = 2;
pub const HEADER: usize = size_of::<Header>();
/// The most that one IPv4 datagram holds, and so one train.
pub const MAX_TRAIN_BYTES: usize = 65_507;
/// The most datagrams that every kernel with segmentation offload takes in one call.
pub const MAX_TRAIN: usize = 64;

/// What a datagram is for.
pub mod kind {
    /// Bytes of the stream of frames, and a cumulative acknowledgement.
    pub const STREAM: u8 = 1;
    /// Bytes for registered memory.
    pub const BULK: u8 = 2;
    /// Stands in for `second` bytes of a write that cannot be finished.
    pub const VOID: u8 = 3;
    /// An acknowledgement. The payload lists what else arrived, as pairs of offsets from it.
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
    /// Bytes were sent again that had arrived already.
    pub const NEEDLESS: u8 = 4;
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
    pub seal: u64,
    pub from: Rank,
    /// The payload's length, so that datagrams that arrive end to end can be told apart.
    pub len: u16,
    pub kind: u8,
    pub flags: u8,
    /// The payload's place among all the bytes ever sent to this peer.
    pub seq: u64,
    /// The sender's count of its trains to this peer, above 16 bits of credit in KiB.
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

/// From this length on, XXH3 hashes a payload in half the time that rapidhash takes.
const LONG: usize = 512;

/// Makes and checks seals: a hash, keyed by the job, of a datagram and the rank that it is for.
pub struct Sealer {
    secrets: RapidSecrets,
    long_secret: [u64; 24],
}

impl Sealer {
    pub fn new(job_key: u64) -> Sealer {
        let secrets = RapidSecrets::seed(job_key);
        let word = |index: usize| rapidhash_v3_inline::<true, false, false>(&index.to_le_bytes(), &secrets);
        Sealer { secrets, long_secret: std::array::from_fn(word) }
    }

    /// What a seal covers of a payload other than bulk: all of it.
    #[inline]
    pub fn digest(&self, payload: &[u8]) -> u64 {
        if payload.len() < LONG {
            return rapidhash_v3_inline::<true, false, false>(payload, &self.secrets);
        }
        XxHash3_64::oneshot_with_secret(bytemuck::cast_slice(&self.long_secret), payload)
            .expect("the secret is long enough")
    }

    /// What a seal covers of a bulk payload: the last eight bytes, which show that it is whole.
    /// A hash of all of it slows the sender by a seventh, so the rest is left to the UDP checksum.
    ///
    /// # Safety
    /// The payload must be readable.
    #[inline]
    pub unsafe fn tail(payload: *const u8, len: usize) -> u64 {
        let mut tail = [0; 8];
        // SAFETY: both copies stay within the payload.
        unsafe {
            match len.checked_sub(8) {
                Some(start) => tail = payload.add(start).cast::<[u8; 8]>().read(),
                None => payload.copy_to_nonoverlapping(tail.as_mut_ptr(), len),
            }
        }
        u64::from_le_bytes(tail)
    }

    #[inline]
    pub fn seal(&self, header: &Header, to: Rank, digest: u64) -> u64 {
        let header = Header { seal: digest, ..*header };
        let hash = rapidhash_v3_nano_inline::<true, false>(bytemuck::bytes_of(&header), &self.secrets);
        hash ^ u64::from(to).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    /// Splits the first datagram off `bytes`, if it is whole and was sealed for `me`.
    #[inline]
    pub fn open<'a>(&self, bytes: &mut &'a [u8], me: Rank) -> Option<(Header, &'a [u8])> {
        let (header, rest) = bytes.split_at_checked(HEADER)?;
        let header: Header = bytemuck::pod_read_unaligned(header);
        let (payload, rest) = rest.split_at_checked(header.len.into())?;
        let digest = match header.kind {
            // SAFETY: a slice is readable.
            kind::BULK => unsafe { Sealer::tail(payload.as_ptr(), payload.len()) },
            _ => self.digest(payload),
        };
        *bytes = rest;
        (self.seal(&header, me, digest) == header.seal).then_some((header, payload))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sealed(kind: u8, payload: &[u8]) -> Vec<u8> {
        let sealer = Sealer::new(7);
        let mut header = Header { kind, from: 2, len: payload.len() as u16, seq: 99, ..Header::default() };
        let digest = match kind {
            // SAFETY: a slice is readable.
            kind::BULK => unsafe { Sealer::tail(payload.as_ptr(), payload.len()) },
            _ => sealer.digest(payload),
        };
        header.seal = sealer.seal(&header, 1, digest);
        [bytemuck::bytes_of(&header), payload].concat()
    }

    fn opens(mut bytes: &[u8], key: u64, me: Rank) -> bool {
        Sealer::new(key).open(&mut bytes, me).is_some()
    }

    #[test]
    fn a_seal_is_for_one_rank_of_one_job() {
        let datagram = sealed(kind::STREAM, b"hello");
        assert!(opens(&datagram, 7, 1));
        assert!(!opens(&datagram, 8, 1));
        assert!(!opens(&datagram, 7, 3));
    }

    #[test]
    fn every_covered_bit_matters() {
        for (kind, len) in [(kind::STREAM, 200), (kind::STREAM, LONG + 100), (kind::BULK, 200)] {
            let datagram = sealed(kind, &(0..=255).cycle().take(len).collect::<Vec<u8>>());
            let is_covered = |at: usize| kind != kind::BULK || at < HEADER || at >= datagram.len() - 8;
            for bit in (0..datagram.len() * 8).filter(|bit| is_covered(bit / 8)) {
                let mut changed = datagram.clone();
                changed[bit / 8] ^= 1 << (bit % 8);
                assert!(!opens(&changed, 7, 1), "kind {kind}, bit {bit}");
            }
        }
    }

    #[test]
    fn a_cut_datagram_is_refused_even_with_another_behind_it() {
        let payload: Vec<u8> = (0..200).collect();
        for kind in [kind::STREAM, kind::BULK] {
            let datagram = sealed(kind, &payload);
            for len in 1..datagram.len() {
                assert!(!opens(&datagram[..len], 7, 1));
                assert!(!opens(&[&datagram[..len], &datagram].concat(), 7, 1));
            }
        }
    }
}
