//! The records in a batch. Each starts with one word: a 48-bit offset, a 13-bit length and the kind.

/// The bytes follow.
pub const PUT: u64 = 0;
/// The target answers with the bytes.
pub const GET: u64 = 1;
/// An [`Update`](super::Update)'s code and the operand follow.
pub const UPDATE: u64 = 2;
/// The same, and the target answers with the old bytes.
pub const FETCH: u64 = 3;
/// The expected and the new bytes follow; the target answers with the old ones.
pub const SWAP: u64 = 4;
/// The offset is a [`LockMode`](super::LockMode).
pub const LOCK: u64 = 5;
pub const UNLOCK: u64 = 6;

pub const WORD: usize = 8;
/// The largest batch. No record in it can outgrow the length field.
pub const MAX_BATCH: usize = 8 << 10;
/// Offsets in a window end here.
pub const MAX_OFFSET: u64 = 1 << 48;

#[inline(always)]
pub fn word(kind: u64, offset: u64, len: usize) -> u64 {
    offset << 16 | (len as u64) << 3 | kind
}

/// The kind, offset and length.
#[inline(always)]
pub fn parts(word: u64) -> (u64, usize, usize) {
    (word & 7, (word >> 16) as usize, (word as usize & 0xffff) >> 3)
}
