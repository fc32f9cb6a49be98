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
            copy_lines(from, to, len);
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

/// # Safety
/// As for [`copy_nonoverlapping`]; `len` is more than a line.
#[inline(never)]
unsafe fn copy_lines(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise, and the processor has what the loop uses.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        if len <= 32 << 10 && std::arch::is_x86_feature_detected!("avx2") {
            let is_aligned_alike = (from.addr() ^ to.addr()).is_multiple_of(64);
            if len >= wide::MIN_STRING && is_aligned_alike && try_copy_string(from, to, len) {
                return;
            }
            return wide::copy(from, to, len);
        }
        #[cfg(target_arch = "x86_64")]
        if overflows_cache(len) && std::arch::is_x86_feature_detected!("avx2") {
            return wide::stream(from, to, len);
        }
        copy_nonoverlapping(from, to, len);
    }
}

/// Copies with x86-64's string instruction, if the processor has the fast kind. That writes whole lines without first
/// fetching them from another core. The slow kind, as on Zen 1, takes twice as long as a loop.
///
/// # Safety
/// As for [`copy_nonoverlapping`].
#[inline]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub unsafe fn try_copy_string(from: *const u8, to: *mut u8, len: usize) -> bool {
    #[cfg(target_arch = "x86_64")]
    if std::arch::is_x86_feature_detected!("ermsb") {
        // SAFETY: the caller vouches for both ranges, and the direction flag is clear in any function.
        unsafe {
            std::arch::asm!(
                "rep movsb",
                inout("rdi") to => _, inout("rsi") from => _, inout("rcx") len => _,
                options(nostack, preserves_flags),
            );
        }
        return true;
    }
    false
}

/// Whether both sides of a copy together fill a core's L3 cache. The C library asks the same, but on AMD's
/// processors it may count the caches of all the other cores too.
#[cfg(target_arch = "x86_64")]
fn overflows_cache(len: usize) -> bool {
    static L3_KIB: std::sync::LazyLock<Option<usize>> = std::sync::LazyLock::new(|| {
        let size = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/cache/index3/size").ok()?;
        size.strip_suffix("K\n")?.parse().ok()
    });
    len > 1 << 20 && L3_KIB.is_some_and(|size| len >> 10 >= size / 2)
}

/// Copies `len` bytes so that whole lines of the destination go to memory rather than to a cache.
/// They are visible before any later store.
///
/// # Safety
/// As for [`copy_nonoverlapping`].
#[cfg(target_arch = "x86_64")]
pub unsafe fn stream(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise, and the processor has what the loop uses.
    unsafe {
        if std::arch::is_x86_feature_detected!("avx2") {
            wide::stream(from, to, len)
        } else {
            copy(from, to, len)
        }
    }
}

/// Copies for the sizes of frames. The C library uses `rep movsb` for these even when the two sides are not aligned
/// alike, and that is slow then.
#[cfg(target_arch = "x86_64")]
mod wide {
    use std::arch::x86_64::{__m256i, _mm_sfence, _mm256_stream_si256};

    use super::{prefetch, prefetch_for_write};

    type Line = std::mem::MaybeUninit<[__m256i; 2]>;
    const AHEAD: usize = 2048;
    /// A shorter copy does not repay the start of `rep movsb`.
    pub const MIN_STRING: usize = 1536;

    #[target_feature(enable = "avx2")]
    pub unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
        // SAFETY: `len` is more than a line, and no line ends beyond it.
        let line = |at: usize| unsafe {
            to.add(at).cast::<Line>().write_unaligned(from.add(at).cast::<Line>().read_unaligned())
        };
        let (mut at, last) = (64 - to.addr() % 64, len - 64);
        while at + AHEAD < last {
            prefetch(from.wrapping_add(at + AHEAD));
            prefetch_for_write(to.wrapping_add(at + AHEAD));
            line(at);
            at += 64;
        }
        while at < last {
            line(at);
            // Keeps the compiler from turning the loop back into a call.
            std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
            at += 64;
        }
        line(last);
        // The start of a frame is last, because its reader takes that line back each time that it looks.
        line(0);
    }

    #[target_feature(enable = "avx2")]
    pub unsafe fn stream(from: *const u8, to: *mut u8, len: usize) {
        let head = to.align_offset(64).min(len);
        let end = head + (len - head) / 64 * 64;
        // SAFETY: every offset is below `len`, and the streamed stores are aligned.
        unsafe {
            // Plain stores that miss would hold up the streamed ones. A ring's writer clears the next line.
            prefetch_for_write(to.wrapping_add(end));
            prefetch_for_write(to.wrapping_add(len + 63));
            for at in (head..end).step_by(64) {
                prefetch(from.wrapping_add(at + AHEAD));
                let [low, high] = from.add(at).cast::<[__m256i; 2]>().read_unaligned();
                _mm256_stream_si256(to.add(at).cast(), low);
                _mm256_stream_si256(to.add(at + 32).cast(), high);
            }
            super::copy(from.add(end), to.add(end), len - end);
            _mm_sfence();
            super::copy(from, to, head);
        }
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
        let source: Vec<u8> = (1..=255).cycle().take(3100).collect();
        for function in [super::copy, super::stream] {
            for (len, shift) in (0..300)
                .chain([1100, 1217, 2000, 3000])
                .flat_map(|len| (0..65).map(move |shift| (len, shift)))
            {
                let mut target = [0u8; 3100];
                // SAFETY: both ranges lie in their buffers.
                unsafe { function(source[3..].as_ptr(), target[shift..].as_mut_ptr(), len) };
                let mut expected = [0u8; 3100];
                expected[shift..shift + len].copy_from_slice(&source[3..3 + len]);
                assert_eq!(target, expected, "{len} bytes at {shift}");
            }
        }
    }
}
