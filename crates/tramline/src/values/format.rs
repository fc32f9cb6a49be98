//! The format of serde values. Each value starts with one of the bytes below.
//!
//! It describes itself as JSON does, so attributes such as `tag`, `flatten` and `skip_serializing_if` work. A struct is
//! a map by field name, and a variant is its name or a map of one entry. It tells serde that it is human-readable, since
//! serde assumes so inside a tagged enum.
//!
//! The common formats would each lose something. JSON, CBOR and MessagePack turn `Some(None)` into `None`, and RON
//! refuses some contents of tagged enums.

pub const UNIT: u8 = 0;
pub const NONE: u8 = 1;
/// A value follows.
pub const SOME: u8 = 2;
pub const FALSE: u8 = 3;
pub const TRUE: u8 = 4;
/// The bytes of a float follow, the lowest first.
pub const F32: u8 = 5;
pub const F64: u8 = 6;
/// A length follows, as an [`UNSIGNED`], and then so many bytes.
pub const TEXT: u8 = 7;
pub const BYTES: u8 = 8;
/// Values follow until an [`END`]. In a map they are keys and values in turn.
pub const SEQUENCE: u8 = 9;
pub const MAP: u8 = 10;
pub const END: u8 = 11;
/// The number of bytes that follow, from 0 to 16, is added to this. The lowest comes first.
pub const UNSIGNED: u8 = 32;
/// As [`UNSIGNED`], for the complement of a negative integer.
pub const NEGATIVE: u8 = 64;

/// How deeply options, sequences and maps may nest. Decoding recurses this far.
pub const MAX_DEPTH: usize = 2048;

pub type Error = serde::de::value::Error;
pub type Result<T> = std::result::Result<T, Error>;

/// Counts one more level of nesting.
pub fn descend(depth: &mut usize) -> Result<()> {
    *depth += 1;
    if *depth > MAX_DEPTH {
        return Err(serde::de::Error::custom(format!("it nests more than {MAX_DEPTH} deep; flatten it")));
    }
    Ok(())
}
