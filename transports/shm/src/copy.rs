//! Copy loops.

use std::ptr::copy_nonoverlapping;

/// Copies `len` bytes, without a call when they are few.
///
/// # Safety
/// As for [`copy_nonoverlapping`], but either pointer may be null when `len` is zero.
#[inline(always)]
pub unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    /// Copies the first and the last `T` of the range, which covers it.
    #[inline(always)]
    unsafe fn ends<T>(from: *const u8, to: *mut u8, len: usize) {
        let last = len - size_of::<T>();
        // SAFETY: the caller has checked that a `T` fits in the range.
        unsafe {
            let (head, tail) =
                (from.cast::<T>().read_unaligned(), from.add(last).cast::<T>().read_unaligned());
            to.cast::<T>().write_unaligned(head);
            to.add(last).cast::<T>().write_unaligned(tail);
        }
    }
    use std::mem::MaybeUninit as Raw;
    // SAFETY: each arm stays within `len` bytes of both ranges.
    unsafe {
        // In the first two arms no address waits for the length to be known.
        if len == 8 {
            ends::<Raw<u64>>(from, to, 8);
        } else if len == 16 {
            ends::<Raw<[u64; 2]>>(from, to, 16);
        } else if len.wrapping_sub(8) <= 8 {
            ends::<Raw<u64>>(from, to, len);
        } else if len > 64 {
            copy_nonoverlapping(from, to, len);
        } else if len > 32 {
            ends::<Raw<[u64; 4]>>(from, to, len);
        } else if len > 16 {
            ends::<Raw<[u64; 2]>>(from, to, len);
        } else if len >= 4 {
            ends::<Raw<u32>>(from, to, len);
        } else if len >= 2 {
            ends::<Raw<u16>>(from, to, len);
        } else if len == 1 {
            ends::<Raw<u8>>(from, to, len);
        }
    }
}

/// Copies `len` bytes so that whole lines of the destination go to memory rather than to a cache.
/// They are visible before any later store.
///
/// # Safety
/// As for [`copy_nonoverlapping`].
#[cfg(target_arch = "x86_64")]
pub unsafe fn stream(from: *const u8, to: *mut u8, len: usize) {
    use std::arch::x86_64::{_mm_loadu_si128, _mm_sfence, _mm_stream_si128};
    let head = to.align_offset(64).min(len);
    let end = head + (len - head) / 64 * 64;
    // SAFETY: every offset is below `len`, and the streamed stores are aligned.
    unsafe {
        copy(from.add(end), to.add(end), len - end);
        for line in (head..end).step_by(64) {
            let parts = [0, 16, 32, 48].map(|at| _mm_loadu_si128(from.add(line + at).cast()));
            for (index, part) in parts.into_iter().enumerate() {
                _mm_stream_si128(to.add(line + 16 * index).cast(), part);
            }
        }
        _mm_sfence();
        copy(from, to, head);
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub use copy as stream;

/// Asks for the line at `at`, to write it soon.
#[inline(always)]
pub fn prefetch_for_write(at: *const u8) {
    // SAFETY: a prefetch touches nothing, whatever the address.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("prefetchw [{}]", in(reg) at, options(nostack, readonly, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) at, options(nostack, readonly, preserves_flags));
    }
}

/// Asks for the line at `at`, to read it soon.
#[inline(always)]
pub fn prefetch(at: *const u8) {
    // SAFETY: a prefetch touches nothing, whatever the address.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("prefetcht0 [{}]", in(reg) at, options(nostack, readonly, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) at, options(nostack, readonly, preserves_flags));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_length_and_alignment_copies_exactly() {
        let source: Vec<u8> = (1..=255).cycle().take(400).collect();
        for function in [super::copy, super::stream] {
            for (len, shift) in (0..300).flat_map(|len| (0..65).map(move |shift| (len, shift))) {
                let mut target = [0u8; 400];
                // SAFETY: both ranges lie in their buffers.
                unsafe { function(source[3..].as_ptr(), target[shift..].as_mut_ptr(), len) };
                let mut expected = [0u8; 400];
                expected[shift..shift + len].copy_from_slice(&source[3..3 + len]);
                assert_eq!(target, expected, "{len} bytes at {shift}");
            }
        }
    }
}
