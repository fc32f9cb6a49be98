//! The sizes that suit each kind of libfabric provider.

use tramline_transport::Limits;

use crate::fabric::Facts;
use crate::wire::{HEADER, WORD};

/// The sizes of an endpoint's messages and queues. None depends on the size of the job.
#[derive(Clone, Copy)]
pub struct Sizes {
    /// The largest message in bytes.
    pub message: usize,
    /// The most message buffers.
    pub buffers: usize,
    /// The most that one peer may hold, so that a slow peer does not starve the others.
    pub peer_buffers: usize,
    /// The receives that are posted at first. Each peer in use adds one, up to `max_receives`.
    pub receives: usize,
    pub max_receives: usize,
    eager_limit: usize,
    chunk: usize,
}

/// A message costs system calls at both ends, so messages are large. A connection fills one receive at a time,
/// and few receives stay in the processor's cache.
const STREAM: Sizes = Sizes {
    message: 132 << 10,
    buffers: 256,
    peer_buffers: 4,
    receives: 3,
    max_receives: 32,
    eager_limit: 256 << 10,
    chunk: 4 << 20,
};

/// A message is the most that `ofi_rxm` and `opx` send without a handshake of their own.
const PACKETS: Sizes = Sizes {
    message: 16 << 10,
    buffers: 1024,
    peer_buffers: 16,
    receives: 48,
    max_receives: 48,
    eager_limit: 16 << 10,
    chunk: 1 << 20,
};

impl Sizes {
    pub fn new(facts: &Facts) -> Sizes {
        let best = match facts.core() {
            _ if facts.is_stream() => STREAM,
            // The bytes pass through a socket or a copy anyway, so a rendezvous saves less.
            "tcp" | "net" | "udp" | "shm" => Sizes { eager_limit: 64 << 10, ..PACKETS },
            _ => PACKETS,
        };
        Sizes {
            message: best.message.min(facts.max_message),
            receives: best.receives.min(facts.max_receives),
            max_receives: best.max_receives.min(facts.max_receives),
            ..best
        }
    }

    pub fn limits(&self) -> Limits {
        let Sizes { message, eager_limit, chunk, .. } = *self;
        Limits { max_frame: message - HEADER - WORD, eager_limit, remote_threshold: 16 << 10, chunk }
    }
}
