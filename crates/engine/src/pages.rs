//! Making room for a large message in memory that was never touched.

use tramline_datatype::Buf;

const HUGE_PAGE: usize = 2 << 20;

/// If `buf` is large and its pages do not exist yet, asks for huge ones: a fault then brings in 512
/// pages instead of one. All of `buf` must be about to be written, or memory is wasted.
#[inline]
pub fn prepare_to_receive(buf: &Buf) {
    if let Some(start) = buf.contiguous().filter(|_| buf.len() >= 2 * HUGE_PAGE) {
        advise(start as usize, buf.len());
    }
}

fn advise(start: usize, len: usize) {
    let first = start.next_multiple_of(HUGE_PAGE);
    let end = (start + len) / HUGE_PAGE * HUGE_PAGE;
    let mut resident = 1;
    // SAFETY: `mincore` writes one byte for the one page; the advice changes no contents.
    unsafe {
        if libc::mincore((end - HUGE_PAGE) as *mut _, 1, &mut resident) == 0 && resident & 1 == 0 {
            libc::madvise(first as *mut _, end - first, libc::MADV_HUGEPAGE);
        }
    }
}
