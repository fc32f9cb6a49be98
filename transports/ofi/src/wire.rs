//! The bytes of a libfabric message: a [`Header`], then records.
//!
//! A record starts with a 32-bit word. With its top bit set the word is a notice; otherwise it is the
//! length of the frame that follows, or zero for a ping. A message with no record only acknowledges.

use bytemuck::{Pod, Zeroable};
use tramline_transport::Rank;

pub const HEADER: usize = size_of::<Header>();
pub const WORD: usize = 4;
pub const NOTICE: u32 = 1 << 31;
pub const PING: u32 = 0;

/// The start of every message.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    /// Part of the job's key, so that strays are dropped.
    pub job: u32,
    pub from: Rank,
    /// Counts the sender's messages with records to this rank.
    pub number: u16,
    /// The number that the sender expects next from this rank.
    pub expected: u16,
}

/// One entry of a message.
#[derive(Debug, PartialEq, Eq)]
pub enum Record<'a> {
    Frame(&'a [u8]),
    Notice(u32),
    Ping,
}

/// Splits a message into its header and its records.
#[inline]
pub fn open(message: &[u8]) -> Option<(Header, &[u8])> {
    message.split_at_checked(HEADER).map(|(header, records)| (bytemuck::pod_read_unaligned(header), records))
}

/// Takes the first record off `records`, unless it is cut short.
#[inline]
pub fn take<'a>(records: &mut &'a [u8]) -> Option<Record<'a>> {
    let word = u32::from_ne_bytes(records.split_off(..WORD)?.try_into().ok()?);
    match word {
        PING => Some(Record::Ping),
        NOTICE.. => Some(Record::Notice(word - NOTICE)),
        len => records.split_off(..len as usize).map(Record::Frame),
    }
}

/// Packs a rank and a notice into the data that a write hands to its target.
#[derive(Clone, Copy)]
pub struct NoticeCode {
    rank_bits: u32,
    data_bits: u32,
}

impl NoticeCode {
    pub fn new(size: u32, data_bits: u32) -> NoticeCode {
        NoticeCode { rank_bits: u64::from(size).next_power_of_two().ilog2(), data_bits }
    }

    /// `None` if they do not fit.
    pub fn pack(self, from: Rank, notice: u32) -> Option<u64> {
        let data = u64::from(notice) << self.rank_bits | u64::from(from);
        (self.data_bits > 0 && u64::BITS - data.leading_zeros() <= self.data_bits).then_some(data)
    }

    pub fn unpack(self, data: u64) -> (Rank, u32) {
        ((data & ((1 << self.rank_bits) - 1)) as Rank, (data >> self.rank_bits) as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_that_is_cut_short_is_refused() {
        let whole = [&3_u32.to_ne_bytes()[..], b"abc"].concat();
        assert_eq!(take(&mut &whole[..]), Some(Record::Frame(b"abc")));
        (0..whole.len()).for_each(|len| assert_eq!(take(&mut &whole[..len]), None));
    }

    #[test]
    fn a_notice_is_packed_only_if_it_fits() {
        let (none, narrow, wide) =
            (NoticeCode::new(5, 0), NoticeCode::new(5, 32), NoticeCode::new(u32::MAX, 64));
        assert_eq!(none.pack(0, 0), None);
        assert_eq!(narrow.pack(4, 1 << 29), None);
        assert_eq!(narrow.unpack(narrow.pack(4, (1 << 29) - 1).unwrap()), (4, (1 << 29) - 1));
        assert_eq!(wide.unpack(wide.pack(u32::MAX - 1, NOTICE - 1).unwrap()), (u32::MAX - 1, NOTICE - 1));
    }
}
