//! The provider that carries a rank's frames to itself.

use std::collections::VecDeque;
use std::os::fd::BorrowedFd;

use tramline_transport::{Armed, Error, Limits, Provider, Rank, Sink};

const MAX_FRAME: usize = 16 << 10;
/// Frames that may wait for a poll.
const DEPTH: usize = 64;

/// A queue of the frames that a rank has sent to itself.
pub struct Loopback {
    rank: Rank,
    frames: VecDeque<Vec<u8>>,
    open: Vec<u8>,
}

impl Loopback {
    pub fn new(rank: Rank) -> Self {
        Loopback { rank, frames: VecDeque::new(), open: Vec::new() }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }
}

impl Provider for Loopback {
    fn name(&self) -> &'static str {
        "self"
    }

    fn limits(&self) -> Limits {
        Limits {
            max_frame: MAX_FRAME,
            eager_limit: 64 << 10,
            remote_threshold: usize::MAX,
            chunk: usize::MAX,
        }
    }

    fn address(&self) -> Vec<u8> {
        Vec::new()
    }

    fn insert_address(&mut self, _: Rank, _: &[u8]) -> Result<String, Error> {
        Err(Error("it is another rank".into()))
    }

    fn reserve(&mut self, _: Rank, len: usize) -> Option<&mut [u8]> {
        self.open.resize(len, 0);
        (self.frames.len() < DEPTH).then_some(&mut self.open)
    }

    fn commit(&mut self, _: Rank, _: usize) {
        self.frames.push_back(std::mem::take(&mut self.open));
    }

    fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        let any = !self.frames.is_empty();
        for frame in self.frames.drain(..) {
            sink.frame(self.rank, &frame);
            self.open = frame;
        }
        any
    }

    fn arm(&mut self) -> Armed {
        if self.is_empty() { Armed::Sleep(None) } else { Armed::Ready }
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        Vec::new()
    }

    fn is_settled(&self) -> bool {
        self.is_empty()
    }

    /// No rank outlives itself.
    fn abandon(&mut self, _: Rank, _: &Error) {}
}
