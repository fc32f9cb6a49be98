//! How much to buffer, given the limit on pinned memory, and how long to wait.

use std::time::Duration;

use tramline_transport::MIN_FRAME;

use crate::ib::MAX_CHAIN;

/// Room in a slot beyond a round number of bytes, for our header and the engine's.
pub const HEADROOM: usize = 128;

/// Transfers of this many bytes are striped.
pub const STRIPED: usize = 128 << 10;

/// The most peers that have links where there are datagrams, and that have full credit where there are none.
pub const MAX_CONNECTIONS: usize = 64;

/// With fewer credits, a sender could not go on while one is on its way back.
pub const MIN_CREDITS: u32 = 2;

/// Receive buffers for a peer beyond its credits, for the messages that only return credit.
pub const GRANT_SLOTS: u32 = 2;

/// The size of a slot, and how many slots and credits there are.
#[derive(Clone, Copy)]
pub struct Sizes {
    /// The bytes in a buffer for frames.
    pub slot: usize,
    pub send_slots: u32,
    /// Receive buffers shared by all peers.
    pub shared_slots: u32,
    /// The most receive buffers for one peer, where they cannot be shared.
    pub credits: u32,
    /// The most peers that have links, where the others can use datagrams.
    pub connections: usize,
    /// The eager rings on a rail.
    pub rings: usize,
    /// The bytes in one rail's buffers for datagrams.
    datagram_bytes: usize,
}

/// The bytes in a datagram, and how many buffers a rail has to receive them in and to send them from.
#[derive(Clone, Copy)]
pub struct DatagramSizes {
    pub size: usize,
    pub receives: u32,
    pub sends: u32,
}

impl Sizes {
    /// Buffers for frames take a quarter of the limit, and at most about 10 MiB. Those for datagrams take a
    /// sixteenth, and so do first links, of which mlx5 pins 64 KiB each.
    pub fn within(limit: Option<usize>, rails: usize) -> Sizes {
        let limit = limit.unwrap_or(usize::MAX);
        let slot = HEADROOM + if limit >= 2 << 20 { 16 << 10 } else { MIN_FRAME };
        let slots = (limit / 4 / slot).clamp(8, 640) as u32;
        let send_slots = (slots / 4).max(4);
        Sizes {
            slot,
            send_slots,
            shared_slots: slots - send_slots,
            credits: (slots / 16).clamp(MIN_CREDITS, 16),
            connections: (limit >> 20).clamp(1, MAX_CONNECTIONS),
            rings: (limit >> 20).min(MAX_CONNECTIONS),
            datagram_bytes: limit / 16 / rails,
        }
    }

    /// For a port with this MTU, whose queues hold `depth` work requests.
    pub fn datagrams(&self, mtu: usize, depth: u32) -> DatagramSizes {
        let size = if self.datagram_bytes >= 128 << 10 { mtu } else { mtu.min(1024) };
        let quarter = (self.datagram_bytes / 4 / size).min(1024) as u32;
        DatagramSizes {
            size,
            receives: (3 * quarter).clamp(4, 512).min(depth),
            sends: quarter.clamp(3, 128).min(depth),
        }
    }

    /// How many receive buffers are posted together.
    pub fn repost(&self) -> usize {
        (self.shared_slots as usize / 16).clamp(1, MAX_CHAIN)
    }

    /// The credits of each of `peers` that share the receive buffers.
    pub fn share(&self, peers: usize) -> u32 {
        let posted = self.shared_slots + 1 - self.repost() as u32;
        (posted / peers.max(1) as u32).saturating_sub(GRANT_SLOTS).clamp(MIN_CREDITS, 32)
    }
}

/// A chunk such that eight, each pinned once for each rail, fit the cache.
pub fn chunk(budget: usize, rails: usize) -> usize {
    1 << (budget / rails / 8).clamp(STRIPED, 1 << 20).ilog2()
}

/// How often a device sends again to a silent peer. Soft-RoCE would take 7, the most, to mean for ever.
pub const RETRIES: u8 = 6;

/// The code for the time after which a device sends again: 4.096 µs times two to this power. All its
/// tries should take under half of `peer_timeout`; but a lost packet must not cost over a second.
pub fn ack_timeout(peer_timeout: Duration) -> u8 {
    (peer_timeout.as_nanos() / 16 / 4096).max(1).ilog2().clamp(14, 18) as u8
}

#[test]
fn buffers_and_chunks_fit_the_limit_together() {
    for limit in (20..36).map(|bits| 1_usize << bits) {
        let sizes = Sizes::within(Some(limit), 2);
        let peers = sizes.connections;
        assert!(peers as u32 * (sizes.share(peers) + GRANT_SLOTS) <= sizes.shared_slots);
        assert!((sizes.send_slots + sizes.shared_slots) as usize * sizes.slot <= limit / 4);
        assert!(chunk(limit / 8 * 5, 2) * 4 <= limit / 8 * 5);
    }
}
