//! The standard's file hints that have an effect here. As it asks, others are ignored.

use bytemuck::{Pod, Zeroable};

/// Keys and values, as the program gave them.
pub type Pairs = Vec<(String, String)>;

/// Offsets within an aggregator's buffer are 32 bits.
const MAX_BUFFER: u32 = 1 << 30;

/// The hints in force on a file.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Hints {
    /// 0 or 1.
    pub collective_buffering: u32,
    pub buffer_size: u32,
    pub aggregators: u32,
    pub permissions: u32,
}

impl Hints {
    pub fn new(ranks: usize) -> Hints {
        Hints {
            collective_buffering: 1,
            buffer_size: 4 << 20,
            aggregators: ranks.min(16) as u32,
            permissions: 0o666,
        }
    }

    pub fn with(self, pairs: &[(String, String)], ranks: usize) -> Hints {
        let find = |key: &str| pairs.iter().find(|pair| pair.0 == key).map(|pair| pair.1.trim());
        let number =
            |key, max: u32| Some(find(key)?.parse::<u64>().ok().filter(|&n| n > 0)?.min(max.into()) as u32);
        let buffering = find("collective_buffering").and_then(|text| text.parse::<bool>().ok());
        let permissions = find("file_perm").and_then(|text| u32::from_str_radix(text, 8).ok());
        Hints {
            collective_buffering: buffering.map_or(self.collective_buffering, u32::from),
            buffer_size: number("cb_buffer_size", MAX_BUFFER).unwrap_or(self.buffer_size),
            aggregators: number("cb_nodes", ranks as u32).unwrap_or(self.aggregators),
            permissions: permissions.filter(|&bits| bits <= 0o7777).unwrap_or(self.permissions),
        }
    }

    pub fn pairs(self) -> [(&'static str, String); 3] {
        [
            ("collective_buffering", (self.collective_buffering != 0).to_string()),
            ("cb_buffer_size", self.buffer_size.to_string()),
            ("cb_nodes", self.aggregators.to_string()),
        ]
    }
}
