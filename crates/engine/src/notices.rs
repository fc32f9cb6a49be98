//! Notices: messages between the layers above two engines, which no receive matches and no credit holds back.
//!
//! A notice arrives after all that its sender had sent to the same rank before.

use rustc_hash::FxHashMap;
use tramline_transport::{LocalProvider, MIN_FRAME, Rank};

use crate::Engine;
use crate::engine::Core;
use crate::outbox::Out;
use crate::wire::{self, Control, Malformed};

/// The longest notice. The largest ones list ranks, at a few bytes each.
const MAX_NOTICE: usize = 256 << 20;

/// The notices that have arrived.
#[derive(Default)]
pub struct Notices {
    whole: Vec<(Rank, Vec<u8>)>,
    /// The first frames of a long one, by sender.
    partial: FxHashMap<Rank, Vec<u8>>,
}

impl<L: LocalProvider> Engine<L> {
    /// Sends a notice, which is not empty, unless its receiver is lost.
    pub fn notify(&mut self, peer: Rank, notice: &[u8]) {
        let mut parts = notice.chunks(MIN_FRAME - size_of::<Control>());
        while let Some(part) = parts.next() {
            let control = Control { kind: wire::NOTICE, value: parts.len() as u32 };
            self.core.peers.queue(peer, Out::Frame([bytemuck::bytes_of(&control), part].concat()));
        }
        self.catch_up();
    }

    /// The notices that have arrived since the last call, oldest first, each with its sender.
    pub fn take_notices(&mut self) -> Vec<(Rank, Vec<u8>)> {
        std::mem::take(&mut self.core.notices.whole)
    }
}

impl Core {
    pub(crate) fn on_notice(&mut self, peer: Rank, frames_left: u32, part: &[u8]) -> Result<(), Malformed> {
        let mut notice = self.notices.partial.remove(&peer).unwrap_or_default();
        notice.extend_from_slice(part);
        if notice.len() > MAX_NOTICE {
            return Err(Malformed);
        } else if frames_left > 0 {
            self.notices.partial.insert(peer, notice);
            return Ok(());
        }
        if self.notices.whole.is_empty() {
            self.wake_watcher();
        }
        self.notices.whole.push((peer, notice));
        Ok(())
    }
}

#[test]
fn notices_of_any_length_arrive_whole_and_in_order() {
    let fabric = crate::Fabric { size: 1, ..Default::default() };
    let mut engine = Engine::<tramline_shm::Shm>::new(0, fabric, Default::default());
    let notice = |len: usize| (0, (0..len).map(|at| (at % 251) as u8).collect::<Vec<_>>());
    let notices = [1, MIN_FRAME - 8, MIN_FRAME - 7, 100_000, 3].map(notice);
    notices.iter().for_each(|(peer, notice)| engine.notify(*peer, notice));
    while engine.poll() {}
    assert!(engine.take_notices() == notices);
}
