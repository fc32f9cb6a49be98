//! Registering memory, and the provider's face as [`RemoteMemory`].
//!
//! Memory is registered on every rail, and with the datagram protocol. A region's identifier holds the cache's
//! below the protocol's, and its key holds the protocol's after those of the rails.

use tramline_transport::{
    Access, Atomic, Error, Key, Rank, Region, RegionId, RemoteMemory, SmallTransfer, Transfer,
};

use crate::address::{End, MAX_RAILS};
use crate::ib::MemoryRegion;
use crate::peer::Mode;
use crate::provider::Verbs;
use crate::rail::Rail;
use crate::sys::verbs::*;

/// A region on each rail that is in use.
pub type Registration = Vec<MemoryRegion>;

/// What a [`Key`] holds.
pub type Keys = [u32; MAX_RAILS + 1];

pub fn in_cache(region: RegionId) -> RegionId {
    RegionId(region.0 & u64::from(u32::MAX))
}

pub fn in_datagrams(region: RegionId) -> RegionId {
    RegionId(region.0 >> 32)
}

impl RemoteMemory for Verbs {
    unsafe fn register(&mut self, start: *mut u8, len: usize, access: Access) -> Result<Region, Error> {
        let flags = match access {
            Access::Read => IBV_ACCESS_REMOTE_READ,
            Access::ReadWrite => IBV_ACCESS_REMOTE_READ | IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,
        };
        let acquired = self.cache.acquire(start, len, access, |start, len| {
            // SAFETY: peers get the keys only for memory that the caller has lent.
            let on = |rail: &Rail| unsafe {
                MemoryRegion::new(&rail.domain, start, len, rail.domain.with_atomics(flags))
            };
            self.rails.iter().map(on).collect()
        });
        let cached = acquired.inspect_err(|error: &Error| {
            if self.counts.refused_registrations == 0 {
                tramline_transport::warn!("verbs: some data will be copied, which is slower: {error}");
            }
            self.counts.refused_registrations += 1;
        })?;
        // SAFETY: the caller keeps the memory valid until `release`, which ends this registration too.
        let plain = unsafe { self.datagrams.register(start, len, access) }
            .inspect_err(|_| self.cache.release(cached))?;
        let mut keys: Keys = [plain.id.0 as u32; _];
        for (key, region) in keys.iter_mut().zip(self.cache.get(cached)) {
            *key = region.rkey;
        }
        Ok(Region { id: RegionId(plain.id.0 << 32 | cached.0), key: Key(bytemuck::cast(keys)) })
    }

    fn release(&mut self, region: RegionId) {
        self.offerable += self.offered.remove(&region).unwrap_or(0);
        self.datagrams.release(in_datagrams(region));
        self.cache.release(in_cache(region));
    }

    unsafe fn write(&mut self, transfer: Transfer, notice: Option<u32>) {
        self.start(transfer, IBV_WR_RDMA_WRITE, notice);
    }

    unsafe fn read(&mut self, transfer: Transfer) {
        self.start(transfer, IBV_WR_RDMA_READ, None);
    }

    unsafe fn offer(&mut self, peer: Rank, start: *mut u8, len: usize) -> Option<Region> {
        let link =
            &self.links[self.peers.get(peer).filter(|state| state.mode == Mode::Connected)?.links.start];
        // Without room for the frame that carries the key, the engine would register and release at every poll.
        if len > self.offerable
            || link.batch.is_none() && (link.credits == 0 || !link.has_room(&self.rails[link.rail], 1))
        {
            return None;
        }
        // SAFETY: the caller keeps the bytes readable until the region is released.
        let region = unsafe { self.register(start, len, Access::Read) }.ok()?;
        self.offerable -= len;
        self.offered.insert(region.id, len);
        Some(region)
    }

    unsafe fn try_write(&mut self, transfer: SmallTransfer) -> bool {
        // SAFETY: the caller's bytes are readable during this call, in which they are copied.
        unsafe { self.start_small(transfer, IBV_WR_RDMA_WRITE, None) }
    }

    unsafe fn try_read(&mut self, transfer: SmallTransfer) -> bool {
        // SAFETY: the caller keeps its bytes writable until the transfer is done.
        unsafe { self.start_small(transfer, IBV_WR_RDMA_READ, None) }
    }

    fn has_atomics(&self) -> bool {
        self.rails.iter().any(|rail| rail.domain.has_atomics)
    }

    unsafe fn try_atomic(&mut self, transfer: SmallTransfer, atomic: Atomic) -> bool {
        let route = self.peers.get(transfer.peer).and_then(|state| state.routes.first());
        let is_able =
            route.is_some_and(|(rail, far)| self.rails[*rail].end.flags & far.flags & End::HAS_ATOMICS != 0);
        // SAFETY: the caller keeps its bytes writable until the transfer is done.
        let has_started = is_able && unsafe { self.start_small(transfer, IBV_WR_RDMA_READ, Some(atomic)) };
        self.counts.atomics += u64::from(has_started);
        has_started
    }
}
