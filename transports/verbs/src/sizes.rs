//! How much to buffer, given the limit on pinned memory, and how long to wait.

use std::time::Duration;

use tramline_transport::MIN_FRAME;

/// Room in a slot beyond a round number of bytes, for our header and the engine's.
pub const HEADROOM: usize = 128;

/// Transfers of this many bytes are striped.
pub const STRIPED: usize = 128 << 10;

/// The size of a slot, and how many slots and credits there are.
#[derive(Clone, Copy)]
pub struct Sizes {
    /// The bytes in a buffer for frames.
    pub slot: usize,
    pub send_slots: u32,
    /// Receive buffers shared by all peers.
    pub shared_slots: u32,
    /// Receive buffers for each peer, where they cannot be shared.
    pub credits: u32,
}

impl Sizes {
    /// Buffers take a quarter of the limit, and at most about 10 MiB.
    pub fn within(limit: Option<usize>) -> Sizes {
        let bytes = limit.unwrap_or(usize::MAX) / 4;
        let slot = HEADROOM + if bytes >= 512 << 10 { 16 << 10 } else { MIN_FRAME };
        let slots = (bytes / slot).clamp(8, 640) as u32;
        let send_slots = (slots / 4).max(4);
        Sizes { slot, send_slots, shared_slots: slots - send_slots, credits: (slots / 16).clamp(2, 16) }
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
        let sizes = Sizes::within(Some(limit));
        assert!((sizes.send_slots + sizes.shared_slots) as usize * sizes.slot <= limit / 4);
        assert!(chunk(limit / 8 * 5, 2) * 4 <= limit / 8 * 5);
    }
}
