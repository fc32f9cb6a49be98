//! Moves large buffers that are copied across processes again and again into huge pages.
//!
//! Such a copy pins each page, which for small pages takes nearly as long as the copying.

use tramline_transport::pages::{HUGE_PAGE, collapse};

/// By this many uses, moving a buffer would have paid for itself.
const USES: u32 = 32;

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
        if uses.is_multiple_of(USES) && (*uses / USES).is_power_of_two() {
            collapse(start, len);
        }
    }
}
