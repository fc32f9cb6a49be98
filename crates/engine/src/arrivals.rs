//! Sorting what the providers report.

use tramline_transport::{Error, Rank, Sink};

use crate::engine::Core;
use crate::wire::{self, Head, Malformed, Note, split};

impl Core {
    #[inline(never)]
    fn on_other(&mut self, peer: Rank, frame: &[u8]) -> Result<(), Malformed> {
        let (Note { kind, value }, rest) = split(frame)?;
        match kind {
            wire::MORE => self.on_more(peer, rest)?,
            wire::ANNOUNCE => self.on_announce(peer, split(frame)?.0)?,
            wire::GRANT => self.on_grant(peer, split(frame)?.0)?,
            wire::DATA => self.on_data(peer, value, rest)?,
            wire::TAKEN | wire::WITHDRAWN => self.on_taken(peer, value, kind == wire::WITHDRAWN)?,
            wire::WITHDRAW => self.on_withdraw(peer, value),
            wire::CREDIT => self.peers.get(peer).credit += value as usize,
            wire::BATCH | wire::BATCH_ASKING => self.on_batch(peer, frame)?,
            wire::ANSWER | wire::LOCKED | wire::REFUSED => self.on_answer(peer, frame)?,
            _ => return Err(Malformed),
        }
        Ok(())
    }

    #[cold]
    fn reject(&mut self, peer: Rank) {
        self.lose(peer, "it sent a frame that breaks the protocol; do all ranks run one version?".into());
    }
}

impl Sink for Core {
    #[inline(always)]
    fn frame(&mut self, peer: Rank, frame: &[u8]) {
        if self.peers.get(peer).lost.is_some() {
            return;
        }
        let result = match split::<Head>(frame) {
            Ok((head, bytes)) if head.kind == wire::EAGER => self.on_eager(peer, head, bytes),
            _ => self.on_other(peer, frame),
        };
        if result.is_err() {
            self.reject(peer);
        }
    }

    fn done(&mut self, token: u64, result: Result<(), Error>) {
        self.on_done(token, result);
    }

    fn landed(&mut self, peer: Rank, notice: u32) {
        if self.on_landed(peer, notice).is_err() {
            self.reject(peer);
        }
    }

    fn failed(&mut self, peer: Rank, cause: Error) {
        self.lose(peer, cause.0);
    }
}
