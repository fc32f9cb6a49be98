//! A published value as the text of PMI-1 and PMI-2: in hexadecimal, ended by a dot, and cut into parts that the
//! launcher takes.

use crate::{Error, Round};

/// The key of one part.
pub fn key(Round(round): Round, rank: u32, part: usize) -> String {
    format!("tramline-{round}-{rank}-{part}")
}

/// The round and the rank in a key.
pub fn parse_key(key: &str) -> Option<(Round, u32)> {
    let mut numbers = key.strip_prefix("tramline-")?.split('-').map(|number| number.parse().ok());
    Some((Round(numbers.next()??), numbers.next()??))
}

/// The keys and texts of a value's parts, each of at most `limit` characters.
pub fn split(round: Round, rank: u32, value: &[u8], limit: usize) -> Vec<(String, String)> {
    let text = hex::encode(value) + ".";
    let texts = text.as_bytes().chunks(limit).map(|text| String::from_utf8_lossy(text).into_owned());
    (0..).map(|part| key(round, rank, part)).zip(texts).collect()
}

/// A value, from `get`, which gives the text of a key.
pub fn join(round: Round, rank: u32, get: impl Fn(&str) -> Result<String, Error>) -> Result<Vec<u8>, Error> {
    let mut text = String::new();
    for part in 0.. {
        text += &get(&key(round, rank, part))?;
        if text.ends_with('.') {
            break;
        }
    }
    let damaged = |error| Error(format!("a value from the launcher is damaged: {error}"));
    hex::decode(text.trim_end_matches('.')).map_err(damaged)
}
