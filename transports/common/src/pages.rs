//! Putting the application's large buffers into huge pages.
//!
//! Only `MADV_COLLAPSE` (Linux 6.1) is used for that. It changes no flag of a mapping and splits none, as
//! `MADV_HUGEPAGE` would, and it refuses where the application has said `MADV_NOHUGEPAGE`.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

pub const HUGE_PAGE: usize = 2 << 20;
const PAGE: usize = 4096;
/// One call makes huge pages for this many bytes, since each call may also wait for other processors.
const STEP: usize = 8 * HUGE_PAGE;

static ALLOWED: LazyLock<bool> = LazyLock::new(|| {
    let setting = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled");
    setting.is_ok_and(|setting| !setting.contains("[never]"))
        && rustix::param::page_size() == PAGE
        // A kernel that knows the advice accepts it for an empty range.
        && advise(0, 0, Advice::Collapse)
});

/// Whether the page at `address` is mapped, but not in memory.
fn is_absent(address: usize) -> bool {
    let mut state = 0u8;
    // SAFETY: `mincore` writes one byte for the one page.
    unsafe { libc::mincore(address as *mut _, PAGE, &mut state) == 0 && state & 1 == 0 }
}

/// Whether every page of the huge page at `block` is in memory for this process alone. A page that was only ever
/// read is not, and neither is one that a child of `fork` shares.
fn is_owned(pagemap: &File, block: usize) -> bool {
    const PRESENT_AND_EXCLUSIVE: u64 = 1 << 63 | 1 << 56;
    let mut entries = [0u64; HUGE_PAGE / PAGE];
    pagemap
        .read_exact_at(bytemuck::cast_slice_mut(&mut entries), (block / PAGE * size_of::<u64>()) as u64)
        .is_ok()
        && entries.iter().all(|entry| entry & PRESENT_AND_EXCLUSIVE == PRESENT_AND_EXCLUSIVE)
}

/// The advice that changes no contents.
enum Advice {
    PopulateWrite = 23,
    Collapse = 25,
}

fn advise(start: usize, len: usize, advice: Advice) -> bool {
    // SAFETY: the advice changes no contents, and fails on a range that is not mapped.
    unsafe { libc::madvise(start as *mut _, len, advice as libc::c_int) == 0 }
}

/// If the range is large and its pages do not exist yet, makes huge ones where it covers them wholly. That spares
/// 511 faults each. All of the range must be about to be written, or memory is wasted.
#[inline]
pub fn prepare_to_fill(start: usize, len: usize) {
    prepare_in_steps(start, len, false, || ());
}

/// As [`prepare_to_fill`], from the front or the `back`. `begin` is called once the first few pages are there, so
/// that another process can fill them meanwhile.
#[inline]
pub fn prepare_in_steps(start: usize, len: usize, back: bool, begin: impl FnOnce()) {
    let (first, end) = (start.next_multiple_of(HUGE_PAGE), (start + len) / HUGE_PAGE * HUGE_PAGE);
    if len < 2 * HUGE_PAGE || !*ALLOWED || !is_absent(end - PAGE) {
        return begin();
    }
    let count = (end - first).div_ceil(STEP);
    let mut steps = (0..count).map(|step| match back {
        true => end.saturating_sub((step + 1) * STEP).max(first)..end - step * STEP,
        false => first + step * STEP..end.min(first + (step + 1) * STEP),
    });
    let works = steps.next().is_some_and(make_huge);
    begin();
    let _ = works && steps.all(make_huge);
}

/// Returns false if the kernel refuses, or has no huge pages left.
fn make_huge(blocks: Range<usize>) -> bool {
    // The kernel collapses only where at least one page exists. It skips one that a copy has pinned, with EAGAIN.
    blocks.clone().step_by(HUGE_PAGE).all(|block| advise(block, PAGE, Advice::PopulateWrite))
        && (advise(blocks.start, blocks.len(), Advice::Collapse)
            || io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock)
}

/// Moves the blocks that the range touches into huge pages, where that makes the process no larger.
pub fn collapse(start: usize, len: usize) {
    let Some(pagemap) = ALLOWED.then(|| File::open("/proc/self/pagemap").ok()).flatten() else { return };
    let blocks = (start / HUGE_PAGE..(start + len).div_ceil(HUGE_PAGE)).map(|block| block * HUGE_PAGE);
    for block in blocks.filter(|&block| is_owned(&pagemap, block)) {
        advise(block, HUGE_PAGE, Advice::Collapse);
    }
}
