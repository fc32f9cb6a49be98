//! Asking for huge pages in the application's buffers.

use std::sync::LazyLock;

pub const HUGE_PAGE: usize = 2 << 20;
const PAGE: usize = 4096;
/// Linux 6.1 and later.
const MADV_COLLAPSE: libc::c_int = 25;

static ALLOWED: LazyLock<bool> = LazyLock::new(|| {
    let setting = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled");
    setting.is_ok_and(|setting| !setting.contains("[never]")) && rustix::param::page_size() == PAGE
});

/// How many pages of the huge page at `block` are in memory; `None` if it is not all mapped.
fn resident(block: usize) -> Option<usize> {
    let mut pages = [0u8; HUGE_PAGE / PAGE];
    // SAFETY: `mincore` writes at most a byte for each of those pages.
    let mapped = unsafe { libc::mincore(block as *mut _, HUGE_PAGE, pages.as_mut_ptr()) } == 0;
    mapped.then(|| pages.iter().filter(|&page| page & 1 != 0).count())
}

fn advise(start: usize, len: usize, advice: libc::c_int) {
    // SAFETY: no advice that is given here changes any contents, and each may fail.
    unsafe { libc::madvise(start as *mut _, len, advice) };
}

/// If the range is large and its pages do not exist yet, asks for huge ones: a fault then brings in 512 pages
/// instead of one. All of it must be about to be written, or memory is wasted.
#[inline]
pub fn prepare_to_fill(start: usize, len: usize) {
    if len >= 2 * HUGE_PAGE {
        let (first, end) = (start.next_multiple_of(HUGE_PAGE), (start + len) / HUGE_PAGE * HUGE_PAGE);
        if *ALLOWED && resident(end - HUGE_PAGE) == Some(0) {
            advise(first, end - first, libc::MADV_HUGEPAGE);
        }
    }
}

/// Moves the blocks that the range touches into huge pages, if they are wholly in memory. So the process does
/// not grow.
pub fn collapse(start: usize, len: usize) {
    let blocks = (start / HUGE_PAGE..(start + len).div_ceil(HUGE_PAGE)).map(|block| block * HUGE_PAGE);
    for block in blocks.filter(|&block| *ALLOWED && resident(block) == Some(HUGE_PAGE / PAGE)) {
        advise(block, HUGE_PAGE, MADV_COLLAPSE);
    }
}
