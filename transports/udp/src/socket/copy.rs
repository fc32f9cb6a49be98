//! Two ways to copy to memory that a device or another core read last.

use tramline_transport::copy::try_copy_string;

/// A destination, a source and a length.
pub type Part = (*mut u8, *const u8, usize);

/// Through the cache. Where x86-64 has a fast string instruction, it beats `memcpy` here at a datagram's length.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
#[inline]
pub unsafe fn overwrite((to, from, len): Part) {
    // SAFETY: both ways touch only the two ranges.
    unsafe {
        if len < 512 || !try_copy_string(from, to, len) {
            to.copy_from_nonoverlapping(from, len);
        }
    }
}

/// Past the cache, where the processor can. The bytes are visible before any later store.
///
/// # Safety
/// As for [`overwrite`], for each part.
#[cfg(target_arch = "x86_64")]
pub unsafe fn stream<I: Iterator<Item = Part>>(parts: impl Fn() -> I) {
    use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};
    const LINE: usize = 64;
    let whole_lines = |to: *mut u8, len: usize| {
        let head = to.align_offset(LINE).min(len);
        head..head + (len - head) / LINE * LINE
    };
    // SAFETY: every offset is below its part's length, and the streamed stores are aligned.
    unsafe {
        for (to, from, len) in parts() {
            for at in whole_lines(to, len).step_by(LINE) {
                let line = from.add(at).cast::<[__m128i; 4]>().read_unaligned();
                (0..4)
                    .for_each(|index| _mm_stream_si128(to.add(at).cast::<__m128i>().add(index), line[index]));
            }
        }
        _mm_sfence();
        // These come last, since a store that waits for its line holds up the streamed ones.
        for (to, from, len) in parts() {
            let lines = whole_lines(to, len);
            to.copy_from_nonoverlapping(from, lines.start);
            to.add(lines.end).copy_from_nonoverlapping(from.add(lines.end), len - lines.end);
        }
    }
}

/// # Safety
/// As for [`overwrite`], for each part.
#[cfg(not(target_arch = "x86_64"))]
pub unsafe fn stream<I: Iterator<Item = Part>>(parts: impl Fn() -> I) {
    // SAFETY: each part's source is readable and its target writable, for its length.
    parts().for_each(|part| unsafe { overwrite(part) });
}

#[cfg(test)]
mod tests {
    #[test]
    fn streaming_copies_every_length_and_alignment_exactly() {
        let source: Vec<u8> = (1..=255).cycle().take(1500).collect();
        for (len, shift) in (0..200).chain([1424]).flat_map(|len| (0..65).map(move |shift| (len, shift))) {
            let (mut target, mut expected) = ([0u8; 1500], [0u8; 1500]);
            let part = (target[shift..].as_mut_ptr(), source[3..].as_ptr(), len);
            // SAFETY: both ranges lie in their buffers.
            unsafe { super::stream(|| std::iter::once(part)) };
            expected[shift..shift + len].copy_from_slice(&source[3..3 + len]);
            assert_eq!(target, expected, "{len} bytes at {shift}");
        }
    }
}
