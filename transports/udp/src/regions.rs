//! Registered memory: a table of what peers may reach.

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;
use tramline_transport::{Access, Key};

/// A registration. It is also the key, so that a transfer out of bounds fails before it starts.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Grant {
    start: u64,
    len: u64,
    pub id: u32,
    is_writable: u32,
    unused: u64,
}

impl Grant {
    pub fn from_key(key: Key) -> Grant {
        bytemuck::cast(key)
    }

    /// One that allows everything, for a peer that knows only the region's number.
    pub fn unbounded(id: u32) -> Grant {
        Grant { start: 0, len: u64::MAX, id, is_writable: 1, unused: 0 }
    }

    pub fn key(self) -> Key {
        bytemuck::cast(self)
    }

    #[inline]
    pub fn allows(&self, address: u64, len: u64, access: Access) -> bool {
        let offset = address.wrapping_sub(self.start);
        offset <= self.len && len <= self.len - offset && (access == Access::Read || self.is_writable == 1)
    }
}

/// The registered ranges, by their number.
#[derive(Default)]
pub struct Regions {
    grants: FxHashMap<u32, Grant>,
    last: u32,
}

impl Regions {
    /// # Safety
    /// The memory must stay valid for `access` until it is removed.
    pub unsafe fn add(&mut self, start: *mut u8, len: usize, access: Access) -> Grant {
        self.last = self.last.wrapping_add(1);
        while self.grants.contains_key(&self.last) {
            self.last = self.last.wrapping_add(1);
        }
        let is_writable = (access == Access::ReadWrite).into();
        let start = start.expose_provenance() as u64;
        let grant = Grant { start, len: len as u64, id: self.last, is_writable, unused: 0 };
        self.grants.insert(grant.id, grant);
        grant
    }

    pub fn remove(&mut self, id: u32) {
        self.grants.remove(&id);
    }

    /// A pointer that is valid for `len` bytes and `access` while this borrow lasts.
    #[inline]
    pub fn find(&self, id: u32, address: u64, len: u64, access: Access) -> Option<*mut u8> {
        let is_allowed = self.grants.get(&id)?.allows(address, len, access);
        is_allowed.then(|| std::ptr::with_exposed_provenance_mut(address as usize))
    }

    /// Copies `bytes` to `address`, if the region lets peers write there.
    #[inline]
    pub fn place(&self, id: u32, address: u64, bytes: &[u8]) -> bool {
        let target = self.find(id, address, bytes.len() as u64, Access::ReadWrite);
        // SAFETY: the target is registered for writing, and `bytes` is the provider's own memory.
        target.inspect(|to| unsafe { to.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) }).is_some()
    }
}
