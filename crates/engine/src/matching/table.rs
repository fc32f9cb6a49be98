//! A hash table in which neighbouring tags are neighbours, so that a deep queue misses the cache less often.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher};

use rustc_hash::FxBuildHasher;

use super::Envelope;

pub type Table<V> = HashMap<Envelope, V, BuildHasherDefault<Unchanged>>;

/// Tags that differ only in this many low bits get consecutive buckets.
const RUN_BITS: u32 = 3;

impl Hash for Envelope {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let run = FxBuildHasher.hash_one((self.context, self.source, self.tag >> RUN_BITS));
        // The table takes a bucket from the low bits, and tells its neighbours apart by the highest.
        let within = self.tag as u64 % (1 << RUN_BITS);
        state.write_u64(run.wrapping_add(within) ^ within << (64 - RUN_BITS));
    }
}

/// Passes on an envelope's hash.
#[derive(Default)]
pub struct Unchanged(u64);

impl Hasher for Unchanged {
    fn write(&mut self, _: &[u8]) {
        unreachable!("an envelope hashes as one word");
    }

    #[inline]
    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}
