//! What a rank has started or been sent, and has not finished with.

use tramline_transport::{LocalProvider, Rank};

use crate::requests::{NOBODY, RequestState};
use crate::{Engine, Envelope};

/// An operation that is open.
#[derive(Clone, Copy, Debug)]
pub enum Unfinished {
    /// A send to a rank of the job.
    Send { to: Rank, envelope: Envelope, len: usize },
    /// A receive, with what it asks for.
    Receive(Envelope),
    /// A flush or a lock at a rank of the job.
    OneSided(Rank),
}

impl<L: LocalProvider> Engine<L> {
    /// The open operations that involve peers.
    pub fn unfinished(&self) -> impl Iterator<Item = Unfinished> {
        self.core.requests.all_active().filter_map(|(_, slot)| match slot.state {
            RequestState::Posted | RequestState::Receiving => Some(Unfinished::Receive(slot.envelope)),
            RequestState::Claimed => None,
            RequestState::Other => (slot.peer != NOBODY).then_some(Unfinished::OneSided(slot.peer)),
            _ => Some(Unfinished::Send { to: slot.peer, envelope: slot.envelope, len: slot.buf.len() }),
        })
    }

    /// The envelope and the length of each message that no receive has matched, oldest first.
    pub fn unmatched(&self) -> impl Iterator<Item = (Envelope, usize)> {
        self.core.unexpected.iter().map(|(_, envelope, message)| (envelope, message.body.len()))
    }
}
