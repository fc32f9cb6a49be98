//! Shared memory that the application uses as its own, so that peers can copy to and from it with plain loads
//! and stores.
//!
//! It must behave like private memory in a `fork`. So the parent copies it first, and the child puts the copy
//! in its place.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytemuck::{Pod, Zeroable};

use crate::{Block, Mapping, Node};

/// Each block is a mapping, and a process has a limited number of those.
const MAX_BLOCKS: usize = 4096;
/// A small block takes a page and helps only a window, so it is lent only while there are few.
const SMALL: usize = 32 << 10;
const FEW_BLOCKS: usize = 64;
/// Blocks that were given back are kept up to these bounds, since a new one costs a fault for each page.
const MAX_SPARE: usize = 8;
const MAX_SPARE_BYTES: usize = 32 << 20;

/// A block as peers know it. All zeroes is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct BlockRef {
    /// For [`Node::map`].
    pub offset: u64,
    /// Its bytes.
    pub len: u64,
    /// Its address in its owner's process.
    pub start: u64,
}

impl BlockRef {
    /// How far into the block the owner's `len` bytes at `address` start, if they lie in it.
    pub fn locate(&self, address: u64, len: usize) -> Option<usize> {
        let at = address.checked_sub(self.start).filter(|&at| at < self.len)?;
        (len as u64 <= self.len - at).then_some(at as usize)
    }
}

/// The blocks that the application has, by address, and the freed ones that are kept for reuse.
struct UserBlocks {
    /// By address.
    blocks: BTreeMap<usize, Block>,
    spare: VecDeque<Block>,
}

static USER_BLOCKS: Mutex<UserBlocks> =
    Mutex::new(UserBlocks { blocks: BTreeMap::new(), spare: VecDeque::new() });
/// Whether there ever was one.
static ANY: AtomicBool = AtomicBool::new(false);

fn user_blocks() -> MutexGuard<'static, UserBlocks> {
    USER_BLOCKS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Node {
    /// At least `len` bytes that start on a page, and last until [`free_for_user`].
    pub fn allocate_for_user(self: &Arc<Self>, len: usize) -> io::Result<*mut u8> {
        let (mut user_blocks, most) = (user_blocks(), if len < SMALL { FEW_BLOCKS } else { MAX_BLOCKS });
        let len = len.next_multiple_of(rustix::param::page_size());
        // SAFETY: the handlers live as long as the process.
        let register = || unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
        if user_blocks.blocks.len() >= most || !ANY.load(Relaxed) && register() != 0 {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        ANY.store(true, Relaxed);
        let fits = |block: &Block| (len..=2 * len).contains(&block.len) && Arc::ptr_eq(&block.node, self);
        let spare = user_blocks.spare.iter().position(fits).and_then(|index| user_blocks.spare.remove(index));
        let block = spare.map_or_else(|| self.allocate(len), Ok)?;
        Ok(user_blocks.blocks.entry(block.start().addr()).or_insert(block).start())
    }

    /// The lent block that holds `len` bytes at `start`, or else none.
    pub fn block_of(&self, start: *const u8, len: usize) -> BlockRef {
        let find = || {
            let user_blocks = user_blocks();
            let (&start, block) = user_blocks.blocks.range(..=start.addr()).next_back()?;
            let share = BlockRef { offset: block.offset(), len: block.len as u64, start: start as u64 };
            std::ptr::eq(&*block.node, self).then_some(share)
        };
        let found = ANY.load(Relaxed).then(find).flatten();
        found.filter(|share| share.locate(start as u64, len).is_some()).unwrap_or_default()
    }
}

/// Ends what [`Node::allocate_for_user`] began. Returns false if `start` is not from there.
pub fn free_for_user(start: *mut u8) -> bool {
    let mut user_blocks = user_blocks();
    let Some(block) = user_blocks.blocks.remove(&start.addr()) else { return false };
    user_blocks.spare.push_back(block);
    while user_blocks.spare.len() > MAX_SPARE
        || user_blocks.spare.iter().map(|block| block.len).sum::<usize>() > MAX_SPARE_BYTES
    {
        user_blocks.spare.pop_front();
    }
    true
}

/// The loans, locked, and a copy of each block.
type Snapshot = (MutexGuard<'static, UserBlocks>, Vec<io::Result<Mapping>>);

thread_local! {
    static FORKING: Cell<Option<Snapshot>> = const { Cell::new(None) };
}

extern "C" fn before_fork() {
    let user_blocks = user_blocks();
    let copy = |block: &Block| {
        Mapping::private(block.len).inspect(|copy| {
            for part in block.node.segment.touched(block.offset(), block.len) {
                // SAFETY: the part lies within the block, and the copy has the block's length.
                unsafe { copy.start().add(part.start).copy_from(block.start().add(part.start), part.len()) };
            }
        })
    };
    let copies = user_blocks.blocks.values().map(copy).collect();
    let _ = FORKING.try_with(|forking| forking.set(Some((user_blocks, copies))));
}

extern "C" fn in_parent() {
    let _ = FORKING.try_with(Cell::take);
}

extern "C" fn in_child() {
    let Ok(Some((mut user_blocks, copies))) = FORKING.try_with(Cell::take) else { return };
    for (block, copy) in std::mem::take(&mut user_blocks.blocks).into_values().zip(copies) {
        // SAFETY: the copy has the block's length and contents. Without one, the child loses the memory, and so
        // cannot write to its parent's.
        if copy.and_then(|copy| unsafe { copy.replace(block.start()) }).is_err() {
            // SAFETY: this is the child's own mapping of the block, whose use then faults and cannot reach the parent.
            let _ = unsafe { rustix::mm::munmap(block.start().cast(), block.len) };
        }
        // Dropping a block would free the parent's memory.
        std::mem::forget(block);
    }
    std::mem::forget(std::mem::take(&mut user_blocks.spare));
}
