//! Memory that all ranks of a communicator map.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use tramline_shm::{Mapping, Node};

use super::allgather_values;
use super::memory::Span;
use crate::{Comm, Result};

/// The mapping starts with a count of the ranks that have let go, on a pair of lines of its own.
const HEADER: usize = 128;

/// A bound on how many mappings of one kind a process has at a time.
pub(super) struct Quota {
    used: AtomicUsize,
    most: usize,
}

impl Quota {
    pub const fn new(most: usize) -> Quota {
        Quota { used: AtomicUsize::new(0), most }
    }
}

/// Memory that all ranks of a communicator map. It starts zeroed, and the last rank to drop it frees it.
pub(super) struct SharedMapping {
    memory: Mapping,
    pub node: Arc<Node>,
    offset: u64,
    len: usize,
    ranks: usize,
    quota: &'static Quota,
}

impl SharedMapping {
    /// Collective. `None` on every rank, if some rank cannot have it.
    pub async fn open(comm: &Comm, len: usize, quota: &'static Quota) -> Result<Option<SharedMapping>> {
        let (runtime, bytes) = (comm.runtime(), HEADER + len);
        let near = comm.remote_group().is_none() && !comm.nodes().networked();
        let Some(node) = runtime.0.node.clone().filter(|_| near) else { return Ok(None) };
        let allowed = quota.used.load(Relaxed) < quota.most;
        let reserved = (allowed && comm.rank() == 0).then(|| node.reserve(bytes).ok()).flatten();
        let offset = allgather_values(comm.channel(), reserved.unwrap_or(0)).await?[0];
        let memory = (allowed && offset != 0)
            .then(|| node.map(offset, bytes).ok().map(Mapping::for_messages))
            .flatten();
        let everywhere = !allgather_values(comm.channel(), u8::from(memory.is_some())).await?.contains(&0);
        let Some(memory) = memory.filter(|_| everywhere) else {
            reserved.into_iter().for_each(|offset| node.free(offset, bytes));
            return Ok(None);
        };
        quota.used.fetch_add(1, Relaxed);
        Ok(Some(SharedMapping { memory, node, offset, len, ranks: comm.size(), quota }))
    }

    #[inline(always)]
    pub fn span(&self) -> Span<'_> {
        // SAFETY: the mapping holds these bytes for as long as `self`.
        unsafe { Span::new(self.memory.start().add(HEADER), self.len) }
    }
}

impl Drop for SharedMapping {
    fn drop(&mut self) {
        self.quota.used.fetch_sub(1, Relaxed);
        // SAFETY: the mapping starts with this word, which is only used atomically.
        let gone = unsafe { AtomicU64::from_ptr(self.memory.start().cast()) }.fetch_add(1, AcqRel);
        if gone as usize + 1 == self.ranks {
            self.node.free(self.offset, HEADER + self.len);
        }
    }
}
