//! The engine's state, its progress loop, and the life of a request.

use std::collections::VecDeque;
use std::task::{Poll, Waker};

use slab::Slab;
use tramline_transport::{Limits, LocalProvider, Provider, Rank};

use crate::links::{Fabric, Links, Path};
use crate::loss::LossReports;
use crate::matching::{Posted, Unexpected};
use crate::notices::Notices;
use crate::outbox::Out;
use crate::overdraft::Stalls;
use crate::peer::{Paths, Peers};
use crate::receive::Message;
use crate::rendezvous::{Action, Chunk, InFlight};
use crate::requests::{NOBODY, RequestState, Requests, Slot};
use crate::single_copy::{Sends, SingleCopy};
use crate::{Fault, Outcome, Request, Status, Wakeup, rma, wire};

/// Eager messages carry their length in 32 bits, and credit must hold two of them.
const MAX_EAGER: usize = 1 << 30;

/// A network without peers gets one poll in this many, which is enough to hear from its first.
const SPARE_NETWORK_POLLS: u32 = 64;

/// What the user may choose. Two ranks must agree on the eager limit between them.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// Overrides every provider's eager limit, up to 1 GiB.
    pub eager_limit: Option<usize>,
    /// Eager limits by provider's name, for when `eager_limit` is `None`.
    pub eager_limits: Vec<(&'static str, usize)>,
    /// The shortest rendezvous within a node that this rank reads straight from its sender. With `None`, it times both
    /// ways and takes the quicker.
    pub single_copy_from: Option<usize>,
}

/// One rank's messaging state.
pub struct Engine<L> {
    pub(crate) links: Links<L>,
    pub(crate) core: Core,
    pub(crate) sleepers: Vec<Wakeup>,
    /// Whether the helper thread stands in for an application that does not communicate.
    pub(crate) is_watched: bool,
    /// Counts the polls, if there are several networks.
    polls: u32,
}

/// The engine's state without its providers, so that it can take in their events while they are borrowed. What it wants
/// from them meanwhile waits in `actions` and in the peers' outboxes.
pub(crate) struct Core {
    pub rank: Rank,
    pub peers: Peers,
    pub requests: Requests,
    pub posted: Posted<Request>,
    pub unexpected: Unexpected<Message>,
    /// The number of the latest message.
    pub arrivals: u32,
    pub actions: VecDeque<Action>,
    pub chunks: Slab<Chunk>,
    pub in_flight: Slab<InFlight>,
    pub windows: Slab<rma::Window>,
    /// The windows and targets whose open batch may hold something.
    pub open_batches: Vec<(rma::WindowId, usize)>,
    /// Buffers of frames that have left an outbox.
    pub spare: Vec<Vec<u8>>,
    /// Somebody waits for what the last frame did, so the frames behind it can wait for the next poll.
    pub should_stop_polling: bool,
    /// A probe has found nothing since the last unexpected message came, so somebody waits for the next.
    pub is_probed: bool,
    /// Something happened that a sleeping thread may wait for.
    pub has_progressed: bool,
    /// How many frames, completions and losses the providers have reported.
    pub events: u64,
    /// How many more receives may bypass `poll`.
    pub shortcuts: u8,
    pub single_copy: SingleCopy,
    pub local_sends: Sends,
    pub stalls: Stalls,
    pub reports: LossReports,
    pub notices: Notices,
}

impl<L: LocalProvider> Engine<L> {
    /// The engine of rank `rank`.
    pub fn new(rank: Rank, fabric: Fabric<L>, config: Config) -> Self {
        let mut links = Links::new(rank, fabric.local, fabric.networks);
        let networks = (0..links.networks.len() as u8).map(Path::Network);
        let limits = [Path::Own, Path::Local].into_iter().chain(networks).map(|path| {
            let provider = links.provider(path);
            let (name, limits) = (provider.name(), provider.limits());
            let tuned = config.eager_limits.iter().find(|tuned| tuned.0 == name).map(|tuned| tuned.1);
            let eager_limit = config.eager_limit.or(tuned).unwrap_or(limits.eager_limit);
            Limits { eager_limit: eager_limit.min(MAX_EAGER), ..limits }
        });
        let limits = limits.collect();
        let node = links.local.as_ref().map(L::members).unwrap_or_default();
        let paths = Paths {
            rank,
            size: fabric.size,
            node,
            router: fabric.router,
            limits,
            networks_in_use: 0,
            foreign: None,
        };
        let core = Core {
            rank,
            peers: Peers::new(paths),
            requests: Requests::new(),
            posted: Posted::new(),
            unexpected: Unexpected::new(),
            arrivals: 0,
            actions: VecDeque::new(),
            chunks: Slab::new(),
            in_flight: Slab::new(),
            windows: Slab::new(),
            open_batches: Vec::new(),
            spare: Vec::new(),
            should_stop_polling: false,
            is_probed: false,
            has_progressed: false,
            events: 0,
            shortcuts: 0,
            single_copy: SingleCopy::new(config.single_copy_from),
            local_sends: Sends::default(),
            stalls: Stalls::default(),
            reports: LossReports::default(),
            notices: Notices::default(),
        };
        Engine { links, core, sleepers: Vec::new(), is_watched: false, polls: 0 }
    }

    /// Adds the provider that reaches the processes of other jobs, whose numbers start at [`crate::FIRST_FOREIGN`].
    /// Its limits hold whatever the [`Config`] says, since that may differ between jobs.
    pub fn add_foreign(&mut self, provider: Box<dyn Provider>) {
        let paths = &mut self.core.peers.paths;
        paths.foreign = Some(self.links.networks.len() as u8);
        paths.limits.push(provider.limits());
        self.links.networks.push(provider);
        // A sleeping thread must now sleep on this provider too.
        self.core.has_progressed = true;
    }

    /// Frees the state of a process of another job, if that is gone.
    pub fn forget(&mut self, peer: Rank) {
        self.catch_up();
        self.core.peers.forget(peer);
    }

    /// Takes in what has arrived and sends what has room. Returns whether anything happened.
    #[inline(never)]
    pub fn poll(&mut self) -> bool {
        let mut moved = !self.core.open_batches.is_empty() && self.send_open_batches();
        let Engine { links, core, polls, .. } = self;
        core.shortcuts = u8::MAX;
        if let Some(local) = &mut links.local {
            // What follows the last awaited message is cheaper to take from the ring than from a queue.
            moved |= local.poll_until(core, |core| std::mem::take(&mut core.should_stop_polling));
        }
        match &mut links.networks[..] {
            [] => {}
            [network] => moved |= network.poll(core),
            networks => {
                *polls = polls.wrapping_add(1);
                let in_use = core.peers.paths.networks_in_use;
                let due = if in_use == 0 || polls.is_multiple_of(SPARE_NETWORK_POLLS) { !0 } else { in_use };
                for (_, network) in networks.iter_mut().enumerate().filter(|(index, _)| due >> index & 1 != 0)
                {
                    moved |= network.poll(core);
                }
            }
        }
        if !links.own.is_empty() {
            moved |= links.own.poll(core);
        }
        moved |= self.catch_up();
        self.core.has_progressed |= moved;
        moved
    }

    /// Does what the core has left for the providers. Returns whether anything happened.
    #[inline(always)]
    pub(crate) fn catch_up(&mut self) -> bool {
        let acted = !self.core.actions.is_empty();
        if acted {
            self.act();
        }
        let has_sent = !self.core.peers.backlog.is_empty() && self.send_backlog();
        // A send that has just ended in frames may hold a registration, which must go before the user has the buffer.
        if has_sent && !self.core.actions.is_empty() {
            self.act();
        }
        has_sent || acted
    }

    /// Whether every send has finished, and would reach its peer even if this process ended now.
    pub fn is_settled(&mut self) -> bool {
        self.core.peers.backlog.is_empty() && self.links.all().all(|provider| provider.is_settled())
    }

    /// Closes the providers. Every later operation with a peer fails.
    pub fn close(&mut self) {
        let closed = Box::new(Fault::Closed);
        self.core.peers.closed = Some(closed.clone());
        let known: Vec<_> = self.core.peers.all_known().map(|peer| peer.route.peer).collect();
        self.links = Links::new(self.core.rank, None, Vec::new());
        known.into_iter().for_each(|peer| self.core.cut_off(peer, closed.clone()));
        // No provider is left to report these, and no message can come for a receive from anyone.
        let open: Vec<_> =
            self.core.requests.all_active().filter(|(_, slot)| slot.state != RequestState::Other).collect();
        for request in open.into_iter().map(|(request, _)| request).collect::<Vec<_>>() {
            self.complete(request, Err(closed.clone()));
        }
        self.core.posted = Posted::new();
        self.core.actions.clear();
        self.core.reports = LossReports::default();
    }

    /// Opens a request that the caller will [`complete`](Engine::complete).
    pub fn open(&mut self, cookie: u32) -> Result<Request, Box<Fault>> {
        Ok(self.core.requests.open(RequestState::Other, NOBODY, cookie)?.0)
    }

    /// Ends a request from [`Engine::open`].
    pub fn complete(&mut self, request: Request, outcome: Outcome) {
        let Some(slot) = self.core.requests.active(request) else { return };
        match outcome {
            Ok(status) => slot.status = status,
            Err(fault) => slot.fault = Some(fault),
        }
        self.core.requests.finish(request);
        self.core.has_progressed = true;
    }

    /// If the request has finished, frees it and says how it ended.
    #[inline(always)]
    pub fn take(&mut self, request: Request) -> Option<Outcome> {
        match self.core.requests.get(request) {
            Some(slot) => (!slot.is_active()).then(|| self.core.requests.close(request)),
            None => Some(stale(request)),
        }
    }

    /// As [`Engine::take`] for a request that has succeeded. One that failed or is stale gives `Ready(None)`.
    #[inline(always)]
    pub fn take_if_sound(&mut self, request: Request) -> Poll<Option<Status>> {
        match self.core.requests.get(request) {
            Some(slot) if slot.is_active() => Poll::Pending,
            Some(&mut Slot { fault: None, status, .. }) => {
                self.core.requests.free(request);
                Poll::Ready(Some(status))
            }
            _ => Poll::Ready(None),
        }
    }

    /// Whether the request is under way.
    #[inline(always)]
    pub fn is_active(&mut self, request: Request) -> bool {
        self.core.requests.active(request).is_some()
    }

    /// As [`Engine::take`], but the request stays.
    #[inline]
    pub fn peek(&mut self, request: Request) -> Option<Outcome> {
        match self.core.requests.get(request) {
            Some(slot) => (!slot.is_active()).then(|| slot.outcome()),
            None => Some(stale(request)),
        }
    }

    /// The number that the request was opened with, if it is open.
    #[inline]
    pub fn cookie(&mut self, request: Request) -> Option<u32> {
        Some(self.core.requests.get(request)?.cookie)
    }

    /// Calls `visit` with the cookie of each open request, and gives the size of the table.
    pub fn each_cookie(&self, visit: impl FnMut(u32)) -> usize {
        self.core.requests.each_cookie(visit)
    }

    /// Changes the request's cookie.
    pub fn set_cookie(&mut self, request: Request, cookie: u32) {
        if let Some(slot) = self.core.requests.get(request) {
            slot.cookie = cookie;
        }
    }

    /// Hands `waker` to [`Engine::take_woken`] when the request finishes. Returns the waker that it
    /// replaces, to be dropped outside the lock.
    pub fn watch(&mut self, request: Request, waker: Waker) -> Option<Waker> {
        match self.core.requests.active(request) {
            Some(slot) => slot.waker.replace(waker),
            None => Some(waker),
        }
    }

    /// Whether [`Engine::take_woken`] has anything.
    #[inline(always)]
    pub fn has_woken(&self) -> bool {
        !self.core.requests.woken.is_empty()
    }

    /// The wakers of requests that have finished, to be called outside the lock.
    pub fn take_woken(&mut self) -> Vec<Waker> {
        std::mem::take(&mut self.core.requests.woken)
    }

    /// Lets the request run on, and frees it when it finishes.
    pub fn detach(&mut self, request: Request) {
        self.core.requests.detach(request);
    }

    /// Tries to withdraw a send or a receive. The request still finishes, and its status says whether
    /// it was cancelled; one that has been matched is not.
    pub fn cancel(&mut self, request: Request) {
        let core = &mut self.core;
        let Some(slot) = core.requests.active(request) else { return };
        let peer = slot.peer;
        match slot.state {
            RequestState::Posted => core.posted.remove(slot.envelope, request),
            RequestState::Queued => {
                if let Some(out) = core.peers.get(peer).outbox.get_mut(slot.number) {
                    *out = Out::Cancelled;
                }
            }
            RequestState::AwaitingMatch => {
                core.peers.queue_control(peer, wire::CANCEL, request.to_bits());
                self.catch_up();
                // A send to this rank itself needs nobody's answer, so programs expect the outcome at once.
                while peer == self.core.rank && self.core.requests.active(request).is_some() && self.poll() {}
                return;
            }
            _ => return,
        }
        slot.status.cancelled = true;
        core.requests.finish(request);
        core.has_progressed = true;
    }
}

#[cold]
fn stale(request: Request) -> Outcome {
    Err(Box::new(Fault::Stale(request)))
}

impl Core {
    /// A buffer for a frame that must wait in an outbox.
    #[inline(always)]
    pub fn blank_frame(&mut self) -> Vec<u8> {
        self.spare.pop().unwrap_or_default()
    }
}
