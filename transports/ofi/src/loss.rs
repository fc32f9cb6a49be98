//! Giving up a peer, and knowing when it can no longer touch this rank's memory.
//!
//! libfabric can neither cancel a remote read or write nor cut off one peer. So a loss is reported only when the
//! peer's operations have run out or, if they might go on, when the whole endpoint is closed.

use std::time::{Duration, Instant};

use tramline_transport::{Error, Rank, Sink};

use crate::provider::Ofi;

/// A dead peer's last bytes are taken from the network by this many polls, this far apart.
const DRAIN: (u32, Duration) = (64, Duration::from_micros(250));
/// libfabric has this much time, and this many polls, to fail the operations on a broken connection.
const FLUSH: (Duration, u32) = (Duration::from_secs(2), 64);

/// What is known of a lost peer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    /// It may be alive, and speak again.
    Silent,
    /// libfabric has failed an operation with it, which ends the connection.
    Disconnected,
    /// Its process has ended.
    Dead,
}

/// A loss that has yet to be reported.
pub struct Loss {
    rank: Rank,
    cause: String,
    evidence: Evidence,
    since: Instant,
    polls: u32,
}

impl Loss {
    pub fn new(rank: Rank, evidence: Evidence, cause: String) -> Loss {
        Loss { rank, cause, evidence, since: Instant::now(), polls: 0 }
    }
}

impl Ofi {
    /// Gives up every rank that this provider serves, in use or not, since the endpoint is of no more use.
    pub(crate) fn condemn_all(&mut self, cause: &str) {
        (0..self.size).for_each(|rank| self.condemn(rank, Evidence::Silent, cause.into()));
    }

    /// Stops all traffic with a peer. `poll` clears up and reports.
    #[cold]
    pub(crate) fn condemn(&mut self, rank: Rank, evidence: Evidence, cause: String) {
        // A rank that has sent no message may still be reading or writing a window here.
        if self.reaches(rank)
            && let Some(address) = self.peers[rank].address.take()
        {
            self.endpoint.remove(address);
            self.losses.push(Loss::new(rank, evidence, cause));
            // From now on a key must end with its use, since the peer may still hold it.
            self.has_lost = true;
            self.cache.evict_unused();
        } else if evidence == Evidence::Dead {
            self.losses.iter_mut().filter(|loss| loss.rank == rank).for_each(|loss| loss.evidence = evidence);
        }
    }

    /// Whether the loss can be reported. If waiting would not make that so, this drains or closes the endpoint.
    fn fence(&mut self, loss: &Loss, sink: &mut dyn Sink) -> bool {
        let is_moving = self.peers[loss.rank].moving > 0;
        let (is_exposed, waited) = (is_moving || self.transfers.regions > 0, loss.since.elapsed());
        match loss.evidence {
            _ if !is_exposed || self.endpoint.is_closed() => true,
            // The engine takes a dead peer's buffers back after one poll, so this cannot be spread over several.
            Evidence::Dead => {
                for _ in 0..DRAIN.0 {
                    let mut completions = Vec::new();
                    let _ = self.post_receives().and_then(|()| self.endpoint.progress(&mut completions));
                    completions.into_iter().for_each(|completion| self.complete(completion, sink));
                    std::thread::sleep(DRAIN.1);
                }
                true
            }
            Evidence::Disconnected if !is_moving => true,
            Evidence::Disconnected if waited < FLUSH.0 || loss.polls < FLUSH.1 => false,
            Evidence::Disconnected | Evidence::Silent => {
                let cause = format!("the endpoint was closed to keep out rank {}: {}", loss.rank, loss.cause);
                self.condemn_all(&cause);
                self.endpoint.close();
                true
            }
        }
    }

    /// Reports the losses that are ready, and says whether there was one.
    #[cold]
    pub(crate) fn report_losses(&mut self, sink: &mut dyn Sink) -> bool {
        let mut has_reported = false;
        for loss in std::mem::take(&mut self.losses) {
            if !self.fence(&loss, sink) {
                self.losses.push(Loss { polls: loss.polls.saturating_add(1), ..loss });
                continue;
            }
            let (Loss { rank, cause, .. }, provider) = (loss, &self.endpoint.facts().provider);
            let cause = Error(format!("lost rank {rank} over libfabric's {provider}: {cause}"));
            let peer = &mut self.peers[rank];
            (peer.words, peer.waiting, peer.must_tell, peer.told) =
                ([].into(), [].into(), false, peer.expected);
            for draft in std::mem::take(&mut peer.drafts) {
                self.free(rank, draft.buffer);
            }
            self.abandon_transfers(rank, &cause);
            self.transfers.ended.drain(..).for_each(|(token, result)| sink.done(token, result));
            sink.failed(rank, cause);
            has_reported = true;
        }
        has_reported
    }
}
