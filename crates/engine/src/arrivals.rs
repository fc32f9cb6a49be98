//! Sorting what the providers report.

use tramline_transport::{Error, Rank, Sink};

use crate::engine::Core;
use crate::wire::{self, Control, Malformed, MessageHeader, split};

impl Core {
    #[inline(never)]
    fn on_other(&mut self, peer: Rank, frame: &[u8]) -> Result<(), Malformed> {
        let (Control { kind, value }, rest) = split(frame)?;
        match kind {
            wire::FRAGMENT => self.on_fragment(peer, rest)?,
            wire::RTS => self.on_rts(peer, split(frame)?.0)?,
            wire::INLINE_RTS => {
                split(frame).and_then(|(head, bytes)| self.on_inline_rts(peer, head, bytes))?
            }
            wire::CTS => self.on_cts(peer, split(frame)?.0)?,
            wire::DATA => self.on_data(peer, value, rest)?,
            wire::FIN | wire::CANCELLED => self.on_fin(peer, value, kind == wire::CANCELLED)?,
            wire::CANCEL => self.on_cancel(peer, value),
            wire::CREDIT => {
                let peer = self.peers.get(peer);
                (peer.credit, peer.starved) = (peer.credit + value as usize, 0);
            }
            wire::STALLED => self.on_stalled(peer),
            wire::FETCH => self.on_fetch(peer, value)?,
            wire::UNREACHABLE => self.on_unreachable(value, rest)?,
            wire::HELLO => {}
            wire::NOTICE => self.on_notice(peer, value, rest)?,
            wire::ASK_ADDRESS => self.on_ask_address(peer, frame)?,
            wire::ADDRESS => self.on_address(peer, frame)?,
            wire::BATCH | wire::BATCH_ASKING => self.on_batch(peer, frame)?,
            wire::ANSWER | wire::LOCKED | wire::REFUSED => self.on_answer(peer, frame)?,
            _ => return Err(Malformed),
        }
        Ok(())
    }

    #[cold]
    fn reject(&mut self, peer: Rank) {
        self.condemn(
            peer,
            Error("it sent a frame that breaks the protocol; do all ranks run one version?".into()),
        );
    }
}

impl Sink for Core {
    #[inline(always)]
    fn frame(&mut self, peer: Rank, frame: &[u8]) {
        self.events += 1;
        if self.peers.get(peer).lost.is_some() {
            return;
        }
        let result = match split::<MessageHeader>(frame) {
            Ok((head, bytes)) if head.kind == wire::EAGER => self.on_eager(peer, head, bytes),
            _ => self.on_other(peer, frame),
        };
        if result.is_err() {
            self.reject(peer);
        }
    }

    fn done(&mut self, token: u64, result: Result<(), Error>) {
        self.events += 1;
        self.on_done(token, result);
    }

    fn landed(&mut self, peer: Rank, notice: u32) {
        self.events += 1;
        if self.on_landed(peer, notice).is_err() {
            self.reject(peer);
        }
    }

    fn failed(&mut self, peer: Rank, cause: Error) {
        self.events += 1;
        self.lose_and_report(peer, cause.0);
    }

    fn ended(&mut self, peer: Rank, Error(cause): Error) {
        self.events += 1;
        self.cut_off(peer, Box::new(crate::Fault::Lost { peer, cause }));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use tramline_datatype::Buf;

    use super::*;
    use crate::loopback::Loopback;
    use crate::rma::Part;
    use crate::{Config, Engine, Envelope, Fabric};

    /// Mostly small numbers, which name things that exist, and records near the window's end.
    fn frame() -> impl Strategy<Value = Vec<u8>> {
        let word = prop_oneof![
            6 => Just(0u64),
            3 => (0..4u64, 0..4u64).prop_map(|(low, high)| high << 32 | low),
            2 => 0..200u64,
            4 => (0..80u64, 0..40u64, 0..8u64).prop_map(|(offset, len, kind)| offset << 16 | len << 3 | kind),
            1 => any::<u64>(),
        ];
        let value = prop_oneof![3 => Just(0u32), 2 => 0..4u32, 1 => 0..200u32];
        (1..=wire::ADDRESS, value, prop::collection::vec(word, 0..16)).prop_map(|(kind, value, words)| {
            [bytemuck::bytes_of(&Control { kind, value }), bytemuck::cast_slice(&words)].concat()
        })
    }

    #[test]
    fn no_frame_writes_outside_a_window_or_a_posted_buffer() {
        let config = ProptestConfig {
            cases: 20_000,
            rng_seed: RngSeed::Fixed(2),
            failure_persistence: None,
            ..Default::default()
        };
        let written = std::cell::Cell::new([false; 2]);
        proptest!(config, |(frames in prop::collection::vec(frame(), 1..4))| {
            let mut memory = [[0xaau8; 64]; 5];
            let [window, posted] = [1, 3].map(|row| memory.as_mut_ptr().wrapping_add(row).cast::<u8>());
            let fabric = Fabric { size: 2, networks: vec![Box::new(Loopback::new(1))], ..Fabric::default() };
            let mut engine = Engine::<tramline_shm::Shm>::new(0, fabric, Config::default());
            // SAFETY: the memory outlives the engine.
            unsafe {
                let (id, address) = engine.expose(window, Part { name: 0, size: 64, unit: 1 }, true);
                [0, 1].into_iter().for_each(|rank| engine.connect(id, rank, rank as Rank, address));
                let anything = Envelope { context: 0, source: crate::ANY_SOURCE, tag: crate::ANY_TAG };
                engine.receive(None, anything, Buf::bytes(posted, 64), 0).unwrap();
            }
            for frame in frames {
                engine.core.frame(1, &frame);
                engine.catch_up();
            }
            drop(engine);
            prop_assert_eq!([memory[0], memory[2], memory[4]], [[0xaa; 64]; 3]);
            written.set([0, 1].map(|which| written.get()[which] || memory[1 + 2 * which] != [0xaa; 64]));
        });
        assert_eq!(written.get(), [true; 2], "some frames must get as far as the memory");
    }
}
