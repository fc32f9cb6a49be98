//! Registered memory.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use rustix::mm::{Advice, MapFlags, ProtFlags};
use tramline_transport::Error;

use super::{Domain, Owned, failure};
use crate::sys::verbs::*;

/// Memory that a device may use.
pub struct MemoryRegion {
    _mr: Owned<ibv_mr>,
    _domain: Arc<Domain>,
    pub lkey: u32,
    pub rkey: u32,
}

impl MemoryRegion {
    /// # Safety
    /// While the memory is in other use, nobody may be asked to write it through these keys.
    pub unsafe fn new(domain: &Arc<Domain>, start: *mut u8, len: usize, access: u32) -> Result<Self, Error> {
        let (library, what) = (domain.library(), format!("register {len} bytes"));
        // Nobody takes one byte's arrival as proof of another's without a completion or a read between. So the
        // device may write in any order, which some processors need for full speed. Others ignore the flag.
        let access = access | IBV_ACCESS_RELAXED_ORDERING;
        // SAFETY: the kernel checks the range, and a region that it returns is valid.
        unsafe {
            let mr = (library.ibv_reg_mr_iova2)(domain.pd.raw, start.cast(), len, start as u64, access);
            let mr = Owned::new(mr, library.ibv_dereg_mr, &what)?;
            Ok(MemoryRegion { lkey: (*mr.raw).lkey, rkey: (*mr.raw).rkey, _mr: mr, _domain: domain.clone() })
        }
    }
}

/// A range of memory that is mapped for buffers.
struct Mapping {
    start: usize,
    len: usize,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and no slice of it is lent.
        _ = unsafe { rustix::mm::munmap(self.start as *mut _, self.len) };
    }
}

/// Registered slots of one size.
pub struct Buffers {
    pub region: MemoryRegion,
    mapping: Mapping,
    pub size: usize,
}

impl Buffers {
    pub fn new(domain: &Arc<Domain>, count: usize, size: usize, access: u32) -> Result<Buffers, Error> {
        let (len, protection) = (count * size, ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: the mapping is new, and is lent only on the terms of `slot`.
        unsafe {
            let start = rustix::mm::mmap_anonymous(std::ptr::null_mut(), len, protection, MapFlags::PRIVATE)
                .map_err(|cause| failure("map buffers", cause.into()))?;
            let mapping = Mapping { start: start as usize, len };
            // A fork would copy these pages or, on an old kernel, leave them to the child.
            rustix::mm::madvise(start, len, Advice::LinuxDontFork)
                .map_err(|cause| failure("map buffers", cause.into()))?;
            let region = MemoryRegion::new(domain, start.cast(), len, IBV_ACCESS_LOCAL_WRITE | access)?;
            Ok(Buffers { region, mapping, size })
        }
    }

    /// The first `len` bytes of a slot, for a work request.
    #[inline]
    pub fn sge(&self, slot: u32, len: usize) -> ibv_sge {
        let offset = slot as usize * self.size;
        assert!(len <= self.size && offset + len <= self.mapping.len);
        ibv_sge { addr: (self.mapping.start + offset) as u64, length: len as u32, lkey: self.region.lkey }
    }

    /// The whole of a slot, for a work request.
    #[inline]
    pub fn whole(&self, slot: u32) -> ibv_sge {
        self.sge(slot, self.size)
    }

    /// A slot that the device may use at any time. The size of a slot must be whole words.
    #[inline]
    pub fn words(&self, slot: u32) -> &[AtomicU64] {
        assert!(self.size.is_multiple_of(8));
        // SAFETY: `whole` checks the range, which is aligned, and `slot` cannot lend it during this borrow.
        unsafe { std::slice::from_raw_parts(self.whole(slot).addr as *const AtomicU64, self.size / 8) }
    }

    /// The first `len` bytes of a slot. The caller must know that no work request has it.
    #[inline]
    pub fn slot(&mut self, slot: u32, len: usize) -> &mut [u8] {
        // SAFETY: `sge` checks the range. Whoever posts a slot promises not to call this until it is back.
        unsafe { std::slice::from_raw_parts_mut(self.sge(slot, len).addr as *mut u8, len) }
    }
}
