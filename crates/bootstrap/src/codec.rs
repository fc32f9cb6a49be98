//! Values as bytes. This is the only user of `bincode` at start-up.

use bincode::config::{Config, standard};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;

/// Decoding refuses to allocate more than this, so that damaged bytes cannot exhaust memory.
const LIMIT: usize = 64 << 20;

fn config() -> impl Config {
    standard().with_limit::<LIMIT>()
}

/// The bytes of a value.
pub fn encode<T: Serialize>(value: &T) -> Result<Vec<u8>, Error> {
    bincode::serde::encode_to_vec(value, config())
        .map_err(|error| Error(format!("cannot encode a value: {error}")))
}

/// The value that `bytes` start with.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    let decoded = bincode::serde::decode_from_slice(bytes, config());
    decoded.map(|(value, _)| value).map_err(|error| Error(format!("cannot decode a value: {error}")))
}
