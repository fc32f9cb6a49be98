//! A frame in an eager ring.
//!
//! A device may write a record's bytes in any order. So a free slot is all zeroes, a record holds no zero, and the
//! record has arrived once none of its bytes is zero. It starts with its length and a mask. The mask differs from
//! every byte that follows, and is XORed into each: the two of a [`Head`], and then the frame.

use std::sync::atomic::{AtomicU64, Ordering};

/// The bytes in a slot.
pub const SLOT: usize = 256;
/// The longest record. With so few bytes, some mask differs from all.
pub const MAX_RECORD: usize = SLOT - 8;
/// The bytes before the frame.
pub const HEAD: usize = 4;

/// What the writer tells the reader beside the frame. Both counts wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    /// How many messages it sent before that will complete a receive.
    pub sends: u8,
    /// How many slots it has cleared in its own ring.
    pub cleared: u8,
}

/// Turns [`HEAD`] bytes of room and a frame into a record.
#[inline]
pub fn seal(record: &mut [u8], head: Head) {
    // Small numbers and their negatives are common in frames, so the search starts far from them.
    const FIRST_MASK: u8 = 0xa5;
    assert!(record.len() <= MAX_RECORD);
    (record[0], record[2], record[3]) = (record.len() as u8, head.sends, head.cleared);
    let mut mask = FIRST_MASK;
    while mask == 0 || record[2..].iter().fold(false, |has, &byte| has | (byte == mask)) {
        mask = mask.wrapping_add(1);
    }
    record[1] = mask;
    record[2..].iter_mut().for_each(|byte| *byte ^= mask);
}

/// Whether a record has begun to arrive in a slot.
#[inline]
pub fn has_begun(slot: &[AtomicU64]) -> bool {
    slot[0].load(Ordering::Relaxed) != 0
}

/// Copies the record in a slot to `room`, if all of it has arrived.
#[inline]
pub fn read<'a>(slot: &[AtomicU64], room: &'a mut [u8; SLOT]) -> Option<(Head, &'a [u8])> {
    let len = usize::from(slot[0].load(Ordering::Acquire).to_ne_bytes()[0]);
    for (word, copy) in slot[..len.div_ceil(8)].iter().zip(room.as_chunks_mut().0) {
        *copy = word.load(Ordering::Acquire).to_ne_bytes();
    }
    if len < HEAD || room[..len].iter().fold(false, |has, &byte| has | (byte == 0)) {
        return None;
    }
    let mask = room[1];
    room[2..len].iter_mut().for_each(|byte| *byte ^= mask);
    Some((Head { sends: room[2], cleared: room[3] }, &room[HEAD..len]))
}

/// Frees a slot that holds a whole record.
#[inline]
pub fn clear(slot: &[AtomicU64]) {
    let len = usize::from(slot[0].load(Ordering::Relaxed).to_ne_bytes()[0]);
    slot[..len.div_ceil(8)].iter().for_each(|word| word.store(0, Ordering::Relaxed));
}

#[test]
fn a_record_is_read_only_when_its_last_byte_has_come_in_any_order() {
    let mut random = fastrand::Rng::with_seed(7);
    let slot = [const { AtomicU64::new(0) }; SLOT / 8];
    for len in HEAD..=MAX_RECORD {
        // Every other frame holds the masks that are tried first.
        let byte = |at: usize| if len % 2 == 0 { 0xa5_u8.wrapping_add(at as u8) } else { random.u8(..3) };
        let frame: Vec<u8> = (0..len - HEAD).map(byte).collect();
        let head = Head { sends: random.u8(..), cleared: random.u8(..) };
        let mut record = [&[0; HEAD], &frame[..]].concat();
        seal(&mut record, head);
        let mut order: Vec<usize> = (0..len).collect();
        random.shuffle(&mut order);
        for at in order {
            assert_eq!(read(&slot, &mut [0; SLOT]), None);
            let mut word = [0; 8];
            word[at % 8] = record[at];
            slot[at / 8].fetch_or(u64::from_ne_bytes(word), Ordering::Relaxed);
        }
        assert_eq!(read(&slot, &mut [0; SLOT]), Some((head, &frame[..])));
        clear(&slot);
        assert!(slot.iter().all(|word| word.load(Ordering::Relaxed) == 0));
    }
}
