//! Memory for the application that is quicker to communicate with than its own.

use crate::Runtime;

/// A `fork` copies what was written of each block, so a larger one comes from the heap.
const LARGEST: usize = 256 << 20;

impl Runtime {
    /// `len` bytes on a page boundary that the other ranks can map, or `None` if the heap is the better place.
    /// It is if the job has a network, since only private memory stays registered.
    pub fn allocate(&self, len: usize) -> Option<*mut u8> {
        let node = self
            .0
            .node
            .as_ref()
            .filter(|node| node.allows_single_copy() && node.size() == self.size() as usize)?;
        (1..=LARGEST).contains(&len).then(|| node.allocate_for_user(len).ok())?
    }
}

/// Frees what [`Runtime::allocate`] gave. Returns false if `start` is not from there.
pub fn deallocate(start: *mut u8) -> bool {
    tramline_shm::free_for_user(start)
}
