//! A keyed hash of long payloads, in the widest vectors that the processor has.
//!
//! It is NH (Black, Halevi, Krawczyk, Krovetz and Rogaway, "UMAC: Fast and Secure Message Authentication", 1999):
//! each 32-bit word is added to the key's word for its place, and the products of neighbours are summed. As in
//! XXH3, the words are summed too, so that a factor of zero hides nothing. The XXH3 crates stop at AVX2.

/// The bytes of one step, and the shortest payload.
pub const STRIPE: usize = 64;
/// How many stripes are summed before the key is used again. A payload on Ethernet is one such block.
const BLOCK: usize = 32;

/// Random words for each stripe of a block, and for a payload's last stripe.
#[repr(align(64))]
pub struct Key(pub [[u64; STRIPE / 8]; BLOCK + 1]);

/// Hashes `len` bytes. Lengths are not told apart, and the result must be mixed further.
///
/// # Safety
/// The bytes must be readable and at least [`STRIPE`], and the function must be one of [`implementations`].
pub type Hash = unsafe fn(key: &Key, bytes: *const u8, len: usize) -> u64;

/// Every implementation that this processor runs, the fastest first. All give the same hash.
pub fn implementations() -> impl Iterator<Item = Hash> {
    #[cfg(target_arch = "x86_64")]
    let vectors = x86::implementations();
    #[cfg(not(target_arch = "x86_64"))]
    let vectors = std::iter::empty();
    vectors.chain([hash::<u64> as Hash])
}

/// Sums in 64-bit lanes. Every method needs the processor to have the type's instructions.
trait Lanes: Copy {
    unsafe fn zero() -> Self;
    /// Adds the terms of as many bytes as the type has, which must be readable at both addresses.
    /// Products and words have a sum each, so that neither addition waits for the other.
    unsafe fn absorb(sums: [Self; 2], bytes: *const u8, key: *const u8) -> [Self; 2];
    unsafe fn total(sums: [Self; 2]) -> u64;
}

#[inline(always)]
unsafe fn absorb_stripe<L: Lanes>(mut sums: [L; 2], bytes: *const u8, key: &[u64; STRIPE / 8]) -> [L; 2] {
    let mut at = 0;
    while at < STRIPE {
        // SAFETY: the caller lends a stripe, whose length is a multiple of every type's.
        sums = unsafe { L::absorb(sums, bytes.add(at), key.as_ptr().cast::<u8>().add(at)) };
        at += size_of::<L>();
    }
    sums
}

#[inline(always)]
unsafe fn hash<L: Lanes>(Key(key): &Key, bytes: *const u8, len: usize) -> u64 {
    // The last stripe ends with the payload, so it may overlap the one before.
    let (mut stripes_left, mut next, mut hash) = ((len - 1) / STRIPE, bytes, 0u64);
    loop {
        let count = stripes_left.min(BLOCK);
        stripes_left -= count;
        // SAFETY: every stripe lies within the `len` bytes, and the caller has checked the processor.
        let total = unsafe {
            let mut sums = [L::zero(); 2];
            for key in &key[..count] {
                sums = absorb_stripe(sums, next, key);
                next = next.add(STRIPE);
            }
            if stripes_left == 0 {
                sums = absorb_stripe(sums, bytes.add(len - STRIPE), &key[BLOCK]);
            }
            L::total(sums)
        };
        // This loses no bit, and makes the order of the blocks matter.
        hash = (hash ^ total).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        hash ^= hash >> 32;
        if stripes_left == 0 {
            return hash;
        }
    }
}

impl Lanes for u64 {
    #[inline(always)]
    unsafe fn zero() -> u64 {
        0
    }

    #[inline(always)]
    unsafe fn absorb(sums: [u64; 2], bytes: *const u8, key: *const u8) -> [u64; 2] {
        // SAFETY: eight bytes are readable at each.
        let (words, key) =
            unsafe { (bytes.cast::<[u32; 2]>().read_unaligned(), key.cast::<[u32; 2]>().read_unaligned()) };
        let (low, high) =
            (u64::from(words[0].wrapping_add(key[0])), u64::from(words[1].wrapping_add(key[1])));
        [sums[0].wrapping_add(low * high), sums[1].wrapping_add(high << 32 | low)]
    }

    #[inline(always)]
    unsafe fn total(sums: [u64; 2]) -> u64 {
        sums[0].wrapping_add(sums[1])
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{Hash, Key, Lanes, hash};

    pub fn implementations() -> impl Iterator<Item = Hash> {
        // Processors from before VBMI2 lower their clock for 512-bit products, which would slow the program.
        let has_512 = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vbmi2");
        let all = [(has_512, avx512 as Hash), (is_x86_feature_detected!("avx2"), avx2)];
        all.into_iter().filter_map(|(is_usable, hash)| is_usable.then_some(hash))
    }

    macro_rules! implement {
        ($name:ident $feature:literal $vector:ty: $add32:ident $add64:ident $shift:ident $multiply:ident) => {
            #[target_feature(enable = $feature)]
            unsafe fn $name(key: &Key, bytes: *const u8, len: usize) -> u64 {
                // SAFETY: the caller lends the bytes, and this function has the vector's instructions.
                unsafe { hash::<$vector>(key, bytes, len) }
            }

            impl Lanes for $vector {
                #[inline(always)]
                unsafe fn zero() -> Self {
                    // SAFETY: a vector is plain numbers.
                    unsafe { std::mem::zeroed() }
                }

                #[inline(always)]
                unsafe fn absorb(sums: [Self; 2], bytes: *const u8, key: *const u8) -> [Self; 2] {
                    // SAFETY: a vector is readable at each address, and the processor has the instructions.
                    unsafe {
                        let (words, key) = (bytes.cast::<Self>(), key.cast::<Self>());
                        let keyed = $add32(words.read_unaligned(), key.read_unaligned());
                        [$add64(sums[0], $multiply(keyed, $shift::<32>(keyed))), $add64(sums[1], keyed)]
                    }
                }

                #[inline(always)]
                unsafe fn total(sums: [Self; 2]) -> u64 {
                    type Array = [u64; size_of::<$vector>() / 8];
                    // SAFETY: the processor has the instruction, and a vector is plain numbers.
                    let lanes: Array = unsafe { std::mem::transmute($add64(sums[0], sums[1])) };
                    lanes.iter().fold(0, |sum, &lane| lane.wrapping_add(sum))
                }
            }
        };
    }

    implement!(avx2 "avx2" __m256i: _mm256_add_epi32 _mm256_add_epi64 _mm256_srli_epi64 _mm256_mul_epu32);
    implement!(avx512 "avx512f" __m512i: _mm512_add_epi32 _mm512_add_epi64 _mm512_srli_epi64 _mm512_mul_epu32);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The hash of `bytes`, on which all implementations must agree.
    fn hash_of(bytes: &[u8]) -> u64 {
        let mut random = fastrand::Rng::with_seed(1);
        let key = Key(std::array::from_fn(|_| std::array::from_fn(|_| random.u64(..))));
        assert!(bytes.len() >= STRIPE);
        // SAFETY: a slice is readable, and this one is long enough.
        let all: Vec<_> =
            implementations().map(|hash| unsafe { hash(&key, bytes.as_ptr(), bytes.len()) }).collect();
        assert!(all.iter().all(|&hash| hash == all[0]), "{} bytes: {all:x?}", bytes.len());
        all[0]
    }

    #[test]
    fn every_width_gives_the_same_hash_and_covers_both_ends() {
        let mut bytes = vec![0; 66_000];
        fastrand::Rng::with_seed(2).fill(&mut bytes);
        for len in (STRIPE..200).chain(2000..2200).chain([1424, 8924, 65_459]) {
            let bytes = &mut bytes[len % 61..][..len];
            let before = hash_of(bytes);
            for at in [0, len - STRIPE, len - 1] {
                bytes[at] ^= 1;
                assert_ne!(hash_of(bytes), before, "byte {at} of {len}");
                bytes[at] ^= 1;
            }
        }
    }

    #[test]
    fn one_odd_byte_among_equal_ones_gives_another_hash_in_each_place() {
        const LEN: usize = 3 * BLOCK * STRIPE + 21;
        for fill in [0, 0xff] {
            let with_odd_byte = |at: usize| {
                let mut bytes = [fill; LEN + 1];
                bytes[at] ^= 0x80;
                hash_of(&bytes[..LEN])
            };
            let hashes: std::collections::HashSet<_> = (0..=LEN).map(with_odd_byte).collect();
            assert_eq!(hashes.len(), LEN + 1);
        }
    }
}
