//! The Rust API's serde values. The input is a message, read as several types.
//!
//! What is read can be sent again, and then arrives as the same bytes.

// The format is private to its crate, so its source is the only way in.
#[path = "../../crates/tramline/src/values/decoder.rs"]
mod decoder;
#[path = "../../crates/tramline/src/values/encoder.rs"]
mod encoder;
#[path = "../../crates/tramline/src/values/format.rs"]
mod format;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Every kind of value, read as it comes.
#[derive(Serialize, Deserialize)]
enum Plain {
    Unit,
    Wide(i128, u128),
    Struct { text: String, letter: char, maybe: Option<Option<f32>> },
    List(Vec<Plain>),
    Map(BTreeMap<i64, Tagged>),
}

/// Values that serde reads ahead before it knows their type.
#[derive(Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Tagged {
    Stop,
    Work { flag: bool, size: u64, ratio: Option<f64> },
}

fn survives<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> bool {
    let Ok(value) = decoder::decode::<T>(bytes) else { return false };
    let sent = encoder::encode(&value).unwrap();
    assert_eq!(encoder::encode(&decoder::decode::<T>(&sent).unwrap()).unwrap(), sent);
    true
}

pub fn run(bytes: &[u8]) -> bool {
    let _ = decoder::decode::<IgnoredAny>(bytes);
    survives::<Plain>(bytes) | survives::<Tagged>(bytes)
}
