//! Values as bytes. This is the only user of `bincode` at start-up.

use bincode::config::{Config, standard};
use bincode::enc::write::SizeWriter;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;

/// Decoding refuses to allocate more than this, so that damaged bytes cannot exhaust memory.
const LIMIT: usize = 64 << 20;

fn config() -> impl Config {
    standard().with_limit::<LIMIT>()
}

/// The bytes of a value. One that [`decode`] would find too large is refused.
pub fn encode<T: Serialize>(value: &T) -> Result<Vec<u8>, Error> {
    let explain = |error| Error(format!("cannot encode a value: {error}"));
    let bytes = bincode::serde::encode_to_vec(value, config()).map_err(explain)?;
    // Decoding counts each integer at its full width, though it may be written in one byte.
    let mut full = SizeWriter::default();
    if bytes.len() > LIMIT / size_of::<u128>() {
        bincode::serde::encode_into_writer(value, &mut full, standard().with_fixed_int_encoding())
            .map_err(explain)?;
    }
    match full.bytes_written {
        ..=LIMIT => Ok(bytes),
        size => Err(Error(format!("a value of {size} bytes is over the limit of {LIMIT}; send it in parts"))),
    }
}

/// The value that `bytes` start with.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    let decoded = bincode::serde::decode_from_slice(bytes, config());
    decoded.map(|(value, _)| value).map_err(|error| Error(format!("cannot decode a value: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encode_and_decode_have_one_limit() {
        // Two lengths of 8 bytes, and integers that are 16 times as wide as they are written.
        let value = |letters| (vec![0u128; 1000], "x".repeat(letters));
        let fits = LIMIT - 16 - 16_000;
        assert!(decode::<(Vec<u128>, String)>(&encode(&value(fits)).unwrap()).unwrap() == value(fits));
        assert!(encode(&value(fits + 1)).err().unwrap().0.contains("over the limit"));
        let unchecked = bincode::serde::encode_to_vec(value(fits + 1), config()).unwrap();
        assert!(decode::<(Vec<u128>, String)>(&unchecked).is_err());
    }
}
