//! This rank's mappings of the blocks that its peers have [lent](crate::lent) to their applications.

use crate::{BlockRef, Mapping, Node};

/// The most that are kept. One of a block that has been freed holds no memory.
const MAX: usize = 64;
/// A larger block may be used only in small part, so its pages come by faults.
const MAX_POPULATED: u64 = 32 << 20;

/// The latest first.
#[derive(Default)]
pub struct Views(Vec<(BlockRef, Mapping)>);

impl Views {
    /// Where a peer's `len` bytes at `address` are here, until the next call; if they lie in the block.
    pub fn find(&mut self, node: &Node, share: BlockRef, address: u64, len: usize) -> Option<*mut u8> {
        let at = share.locate(address, len).filter(|_| node.has_reserved(share.offset, share.len))?;
        match self.0.iter().position(|view| view.0 == share) {
            Some(index) => self.0[..=index].rotate_right(1),
            None => {
                let mapping = node.map(share.offset, share.len as usize).ok()?;
                if share.len <= MAX_POPULATED {
                    node.segment
                        .touched(share.offset, share.len as usize)
                        .for_each(|part| mapping.populate(part));
                }
                self.0.truncate(MAX - 1);
                self.0.insert(0, (share, mapping));
            }
        }
        Some(self.0[0].1.start().wrapping_add(at))
    }
}
