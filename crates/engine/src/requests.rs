//! The table of operations under way.

use std::task::Waker;

use tramline_datatype::Buf;
use tramline_transport::{Rank, RegionId};

use crate::Envelope;
use crate::matching::Indexed;

const INDEX_BITS: u32 = 24;
const GENERATION_BITS: u32 = 5;

/// The peer of a request that has none yet.
pub const NOBODY: Rank = Rank::MAX;

/// Names an operation: an index and a generation, in 29 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Request(u32);

impl Request {
    /// Stands for every send that finished as it started. It is never freed.
    pub const SENT: Request = Request(0);

    /// The name as a number below 2^29.
    #[inline(always)]
    pub const fn to_bits(self) -> u32 {
        self.0
    }

    /// Any number may be given; one that names nothing is refused when it is used.
    #[inline(always)]
    pub const fn from_bits(bits: u32) -> Request {
        Request(bits)
    }
}

impl Indexed for Request {
    #[inline(always)]
    fn index(self) -> usize {
        (self.0 & ((1 << INDEX_BITS) - 1)) as usize
    }
}

/// What a finished operation reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// The sender's rank in the communicator.
    pub source: i32,
    /// The message's tag.
    pub tag: i32,
    /// The bytes received.
    pub len: usize,
    /// Whether the operation was cancelled instead.
    pub cancelled: bool,
}

impl Status {
    /// The status of anything but a receive.
    pub const EMPTY: Status =
        Status { source: crate::ANY_SOURCE, tag: crate::ANY_TAG, len: 0, cancelled: false };

    #[inline(always)]
    pub(crate) fn of(envelope: Envelope, len: usize) -> Status {
        Status { source: envelope.source, tag: envelope.tag, len, cancelled: false }
    }
}

fn describe(peer: Rank) -> String {
    if peer < crate::FIRST_FOREIGN {
        format!("rank {peer} of the job")
    } else {
        "a process of another job".into()
    }
}

/// Why an operation failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    /// The message was longer than the buffer, which holds its first bytes.
    #[error(
        "a message of {sent} bytes from rank {} with tag {} does not fit the receive buffer of {} bytes",
        status.source, status.tag, status.len
    )]
    Truncated {
        /// What was received.
        status: Status,
        /// The whole length.
        sent: usize,
    },
    /// The peer cannot be reached any more.
    #[error("{} is lost: {cause}", describe(*.peer))]
    Lost {
        /// Its rank in the job.
        peer: Rank,
        /// What the provider said.
        cause: String,
    },
    /// A member has revoked the communicator.
    #[error("the communicator is revoked; go on with one that shrinking it gives")]
    Revoked,
    /// The communicator's ranks have called different collectives. `class` is the layer above's.
    #[error("{message}")]
    Disagreement { class: u8, message: String },
    /// A one-sided operation pointed outside the target's memory.
    #[error("rank {0} of the window refused an access outside the memory that it has attached")]
    Refused(u32),
    /// A provider could not do a one-sided transfer.
    #[error("{0}")]
    Transfer(String),
    /// The providers are closed.
    #[error("this rank has finalized, and can no longer communicate")]
    Closed,
    /// The table is full.
    #[error("{} requests are open, which is the most; complete or free some", 1 << INDEX_BITS)]
    TooMany,
    /// The request was completed, freed, or never made.
    #[error("request {:#x} is not open: it was completed or freed before", .0.to_bits())]
    Stale(Request),
    /// An error from the layer above, for a request that it completes itself.
    #[error("{message}")]
    Above { class: u8, message: String, status: Option<Status>, peer: Option<Rank> },
}

/// How an operation ended.
pub type Outcome = Result<Status, Box<Fault>>;

/// How far a request has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestState {
    Free,
    Done,
    /// A receive that has no message yet.
    Posted,
    /// A message that a matched probe has set aside. It becomes the receive of that message.
    Claimed,
    /// A receive whose bytes are on their way.
    Receiving,
    /// A send in the outbox.
    Queued,
    /// A send that waits for its receiver.
    AwaitingMatch,
    /// A send that its receiver has asked for.
    Sending,
    /// Completed by a one-sided answer, or by the layer above.
    Other,
}

impl RequestState {
    /// Whether this is a send or a receive that may still be withdrawn.
    pub fn is_unmatched(self) -> bool {
        matches!(self, RequestState::Posted | RequestState::Queued | RequestState::AwaitingMatch)
    }
}

/// The state of one request.
pub struct Slot {
    name: Request,
    pub state: RequestState,
    /// Nobody will ask for the outcome.
    detached: bool,
    /// Whether the rule for single copies waits to hear that this receive has finished.
    pub is_timed: bool,
    pub cookie: u32,
    pub peer: Rank,
    /// Provider transfers that still use the buffer.
    pub busy: u32,
    pub buf: Buf,
    /// What a send carries, or what a posted receive asks for.
    pub envelope: Envelope,
    pub status: Status,
    /// Bytes that have reached their place.
    pub moved: usize,
    /// Bytes that the receiver takes.
    pub wanted: usize,
    /// A queued send's number in its peer's outbox, a claimed message's key in the unexpected queue, or the number of
    /// the message that a receive has matched.
    pub number: usize,
    /// The registration that lets a peer read a send's buffer.
    pub region: Option<RegionId>,
    pub fault: Option<Box<Fault>>,
    pub waker: Option<Waker>,
}

impl Slot {
    #[inline(always)]
    pub fn is_active(&self) -> bool {
        !matches!(self.state, RequestState::Free | RequestState::Done)
    }

    #[inline(always)]
    pub fn outcome(&self) -> Outcome {
        self.fault.clone().map_or(Ok(self.status), Err)
    }
}

/// The table of requests. Freed slots are used again, under a new generation.
pub struct Requests {
    slots: Vec<Slot>,
    free: Vec<u32>,
    /// Wakers of finished requests, to be called outside the lock.
    pub woken: Vec<Waker>,
}

impl Requests {
    pub fn new() -> Requests {
        let mut requests = Requests { slots: Vec::new(), free: Vec::new(), woken: Vec::new() };
        assert!(matches!(requests.open(RequestState::Done, NOBODY, 0), Ok((Request::SENT, _))));
        requests
    }

    /// Whether [`Requests::open`] needs no new slot.
    #[inline(always)]
    pub fn has_spare(&self) -> bool {
        !self.free.is_empty()
    }

    /// A slot with an empty buffer and status, and no fault.
    #[inline(always)]
    pub fn open(
        &mut self,
        state: RequestState,
        peer: Rank,
        cookie: u32,
    ) -> Result<(Request, &mut Slot), Box<Fault>> {
        let index = match self.free.pop() {
            Some(index) => index as usize,
            None => self.grow()?,
        };
        let slot = &mut self.slots[index];
        (slot.state, slot.peer, slot.cookie, slot.status) = (state, peer, cookie, Status::EMPTY);
        Ok((slot.name, slot))
    }

    #[cold]
    fn grow(&mut self) -> Result<usize, Box<Fault>> {
        let index = self.slots.len();
        if index == 1 << INDEX_BITS {
            return Err(Box::new(Fault::TooMany));
        }
        self.slots.push(Slot {
            name: Request(index as u32),
            state: RequestState::Free,
            detached: false,
            is_timed: false,
            cookie: 0,
            peer: NOBODY,
            busy: 0,
            buf: Buf::EMPTY,
            envelope: bytemuck::Zeroable::zeroed(),
            status: Status::EMPTY,
            moved: 0,
            wanted: 0,
            number: 0,
            region: None,
            fault: None,
            waker: None,
        });
        Ok(index)
    }

    #[inline(always)]
    pub fn get(&mut self, request: Request) -> Option<&mut Slot> {
        self.slots
            .get_mut(request.index())
            .filter(|slot| slot.name == request && slot.state != RequestState::Free)
    }

    /// The slot, if the request has not finished.
    #[inline(always)]
    pub fn active(&mut self, request: Request) -> Option<&mut Slot> {
        self.get(request).filter(|slot| slot.is_active())
    }

    /// Every request that has not finished.
    pub fn all_active(&self) -> impl Iterator<Item = (Request, &Slot)> {
        self.slots.iter().filter(|slot| slot.is_active()).map(|slot| (slot.name, slot))
    }

    /// Calls `visit` with the cookie of each open request, and gives the size of the table.
    pub fn each_cookie(&self, visit: impl FnMut(u32)) -> usize {
        self.slots
            .iter()
            .filter(|slot| slot.state != RequestState::Free)
            .map(|slot| slot.cookie)
            .for_each(visit);
        self.slots.len()
    }

    /// Marks an active request as finished.
    #[inline(always)]
    pub fn finish(&mut self, request: Request) {
        let slot = &mut self.slots[request.index()];
        slot.state = RequestState::Done;
        slot.buf = Buf::EMPTY;
        if let Some(waker) = slot.waker.take() {
            self.woken.push(waker);
        }
        if slot.detached {
            self.detach(request);
        }
    }

    /// Frees the request now if it has finished, and otherwise when it does.
    pub fn detach(&mut self, request: Request) {
        let Some(slot) = self.get(request) else { return };
        slot.detached = slot.is_active();
        if !slot.detached {
            let _ = self.close(request);
        }
    }

    /// Frees a finished request.
    #[inline(always)]
    pub fn close(&mut self, request: Request) -> Outcome {
        let slot = &mut self.slots[request.index()];
        let outcome = slot.fault.take().map_or(Ok(slot.status), Err);
        self.free(request);
        outcome
    }

    /// Frees a finished request that has no fault.
    #[inline(always)]
    pub fn free(&mut self, request: Request) {
        if request != Request::SENT {
            let slot = &mut self.slots[request.index()];
            slot.state = RequestState::Free;
            slot.name.0 = (request.0 + (1 << INDEX_BITS)) & ((1 << (INDEX_BITS + GENERATION_BITS)) - 1);
            self.free.push(request.index() as u32);
        }
    }
}
