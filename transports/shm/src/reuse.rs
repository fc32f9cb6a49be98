//! Moves large buffers that are copied across processes again and again into huge pages.
//!
//! Such a copy pins each page, which for small pages takes nearly as long as the copying. Only blocks that
//! are wholly in memory already are moved, so the process does not grow.

use std::sync::LazyLock;

const HUGE_PAGE: usize = 2 << 20;
/// By this many uses, moving a buffer would have paid for itself.
const USES: u32 = 12;
/// Linux 6.1 and later.
const MADV_COLLAPSE: libc::c_int = 25;

static ALLOWED: LazyLock<bool> = LazyLock::new(|| {
    let setting = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled");
    setting.is_ok_and(|setting| !setting.contains("[never]")) && rustix::param::page_size() == 4096
});

/// The latest large buffers, and how often each was used.
#[derive(Default)]
pub struct Reuse {
    buffers: [(usize, u32); 16],
    oldest: usize,
}

impl Reuse {
    pub fn note(&mut self, start: usize, len: usize) {
        if len < HUGE_PAGE {
            return;
        }
        let Some((_, uses)) = self.buffers.iter_mut().find(|buffer| buffer.0 == start) else {
            self.buffers[self.oldest] = (start, 1);
            self.oldest = (self.oldest + 1) % self.buffers.len();
            return;
        };
        // The address may be a new mapping by now, so the offer is repeated, ever more rarely.
        *uses = uses.saturating_add(1);
        if uses.is_multiple_of(USES) && (*uses / USES).is_power_of_two() && *ALLOWED {
            (start / HUGE_PAGE..(start + len).div_ceil(HUGE_PAGE))
                .for_each(|block| collapse(block * HUGE_PAGE));
        }
    }
}

fn collapse(block: usize) {
    let mut resident = [0u8; HUGE_PAGE / 4096];
    // SAFETY: `mincore` writes a byte for each page; the advice changes no contents, and may fail.
    unsafe {
        if libc::mincore(block as *mut _, HUGE_PAGE, resident.as_mut_ptr()) == 0
            && resident.iter().all(|page| page & 1 != 0)
        {
            libc::madvise(block as *mut _, HUGE_PAGE, MADV_COLLAPSE);
        }
    }
}
