//! Remote memory in software: a write is bulk datagrams, and a read asks the peer for a write.

use tramline_transport::{Access, Error, Region, RegionId, RemoteMemory, Transfer};

use super::Endpoint;
use crate::network::Network;
use crate::outbox::{READ, Write};
use crate::peer::{Peer, ReadRequest};
use crate::regions::Grant;
use crate::wire::flag;

impl<N: Network> Endpoint<N> {
    /// Checks a transfer against its key, lets `queue(peer, remote region)` queue it, and starts it.
    fn start(&mut self, transfer: &Transfer, access: Access, queue: impl FnOnce(&mut Peer, u32)) {
        let Transfer { peer: rank, token, remote, len, .. } = *transfer;
        let grant = Grant::from_key(transfer.key);
        if len == 0 || !grant.allows(remote, len as u64, access) {
            let cause = format!("rank {rank} has not registered {len} bytes at {remote:#x} for that use");
            self.failures.push((token, Error(cause)));
        } else if let Some((peer, _)) = self.roster.meet(rank) {
            queue(peer, grant.id);
            self.serve(rank, self.port.network.now());
        } else {
            self.failures.push((token, self.roster.absence(rank)));
        }
    }
}

impl<N: Network> RemoteMemory for Endpoint<N> {
    unsafe fn register(&mut self, start: *mut u8, len: usize, access: Access) -> Result<Region, Error> {
        // SAFETY: the caller keeps the memory valid until it is released.
        let grant = unsafe { self.port.regions.add(start, len, access) };
        Ok(Region { id: RegionId(grant.id.into()), key: grant.key() })
    }

    fn release(&mut self, region: RegionId) {
        self.port.regions.remove(region.0 as u32);
    }

    unsafe fn write(&mut self, transfer: Transfer, notice: Option<u32>) {
        self.start(&transfer, Access::ReadWrite, |peer, to_region| {
            peer.outbox.push(Write {
                from_region: transfer.region.0 as u32,
                from: transfer.local.expose_provenance() as u64,
                to_region,
                to: transfer.remote,
                len: transfer.len as u64,
                label: notice.unwrap_or(0),
                flags: notice.map_or(0, |_| flag::NOTICE),
                token: Some(transfer.token),
            });
        });
    }

    unsafe fn read(&mut self, transfer: Transfer) {
        self.start(&transfer, Access::Read, |peer, from_region| {
            let request = ReadRequest {
                from_region,
                from: transfer.remote,
                to_region: transfer.region.0 as u32,
                to: transfer.local.expose_provenance() as u64,
                len: transfer.len as u64,
                label: peer.expect_reply(transfer.token).into(),
            };
            let record = bytemuck::bytes_of(&request);
            peer.outbox.reserve(READ, record.len()).copy_from_slice(record);
            peer.outbox.commit(record.len());
        });
    }
}
