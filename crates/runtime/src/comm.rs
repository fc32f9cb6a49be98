//! Communicators.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, PoisonError};

use bytemuck::{Pod, Zeroable};
use tramline_engine::Fault;

use crate::coll::ShmState;
use crate::coll::mismatch::History;
use crate::dynamic::Hold;
use crate::loss::Failures;
use crate::topology::Arrangement;
use crate::{Group, MAX_TAG, Runtime};

/// The low bits of a context keep a communicator's kinds of traffic apart.
pub(crate) const KIND_BITS: u32 = 4;
/// Above them is a serial number, and above that the rank that made the context.
const SERIAL_BITS: u32 = 36;

/// A context identifier, which keeps a communicator's messages apart from all others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Context(pub(crate) u64);

impl Context {
    pub(crate) fn new(rank: u32, serial: u64) -> Context {
        Context((u64::from(rank) << SERIAL_BITS | serial) << KIND_BITS)
    }

    /// One with the top bit set, which no job is large enough to give by [`Context::new`].
    pub(crate) fn of_no_rank(number: u64) -> Context {
        Context(number << KIND_BITS | 1 << 63)
    }
}

/// A communicator but for its runtime, which holds the first two.
pub(crate) struct State {
    context: AtomicU64,
    /// A send or a receive takes the fast path only with a tag below this. It is zero once the communicator is revoked.
    tag_limit: AtomicU32,
    rank: usize,
    group: Group,
    /// The group that ranks in sends and receives refer to.
    peers: Group,
    inter: bool,
    /// How many collectives have begun, in each series.
    pub sequences: [AtomicU32; 2],
    pub history: History,
    /// How many bits hold any rank of either group.
    pub rank_bits: u32,
    pub shm: ShmState,
    arrangement: Arrangement,
    pub failures: Failures,
    /// Only if it has members in other jobs.
    pub hold: Mutex<Option<Hold>>,
    /// What reports call it.
    name: Mutex<Option<Box<str>>>,
}

impl State {
    pub fn new(world_rank: u32, context: Context, group: Group, remote: Option<Group>) -> Arc<State> {
        Arc::new(State {
            context: AtomicU64::new(context.0),
            tag_limit: AtomicU32::new(MAX_TAG as u32 + 1),
            history: History::default(),
            rank_bits: group.size().max(remote.as_ref().map_or(0, Group::size)).next_power_of_two().ilog2(),
            rank: group.rank_of(world_rank).expect("a rank is a member of its own communicator"),
            inter: remote.is_some(),
            peers: remote.unwrap_or_else(|| group.clone()),
            group,
            sequences: Default::default(),
            shm: ShmState::default(),
            arrangement: Arrangement::default(),
            failures: Failures::default(),
            hold: Mutex::default(),
            name: Mutex::default(),
        })
    }

    /// Whether this is a tag, and no wildcard, and the communicator is not revoked.
    #[inline(always)]
    pub fn admits(&self, tag: i32) -> bool {
        (tag as u32) < self.tag_limit.load(Relaxed)
    }

    #[inline(always)]
    pub fn is_revoked(&self) -> bool {
        !self.admits(0)
    }

    pub fn set_revoked(&self) {
        self.tag_limit.store(0, Relaxed);
        self.failures.broken.get_or_init(|| Box::new(Fault::Revoked));
    }
}

/// A group of ranks with a private channel; or two groups, which talk to each other.
#[derive(Clone)]
pub struct Comm {
    pub(crate) runtime: Runtime,
    pub(crate) state: Arc<State>,
}

impl Comm {
    /// Every member must give the same `context`, and this rank must be in `group`.
    pub fn new(runtime: &Runtime, context: Context, group: Group, remote: Option<Group>) -> Comm {
        let hold = runtime.hold(&group, remote.as_ref());
        let comm =
            Comm { runtime: runtime.clone(), state: State::new(runtime.rank(), context, group, remote) };
        if hold.is_some() {
            *comm.state.hold.lock().unwrap_or_else(PoisonError::into_inner) = hold;
        }
        runtime.0.registry.add(&comm);
        runtime.with_protocols(|protocols| protocols.floods.catch_up(&comm));
        comm
    }

    /// Says what to call it in reports.
    pub fn set_name(&self, name: &str) {
        *self.state.name.lock().unwrap_or_else(PoisonError::into_inner) = Some(name.into());
    }

    /// Its name, or else a description.
    pub(crate) fn title(&self) -> String {
        match &*self.state.name.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(name) => name.escape_debug().to_string(),
            None => format!("communicator {:x} (size {})", self.context().0 >> KIND_BITS, self.size()),
        }
    }

    /// The runtime that it belongs to.
    #[inline(always)]
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// This rank's place in the local group.
    #[inline(always)]
    pub fn rank(&self) -> usize {
        self.state.rank
    }

    /// The size of the local group.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.state.group.size()
    }

    /// The local group.
    #[inline(always)]
    pub fn group(&self) -> &Group {
        &self.state.group
    }

    /// The other group of an intercommunicator.
    #[inline(always)]
    pub fn remote_group(&self) -> Option<&Group> {
        self.state.inter.then_some(&self.state.peers)
    }

    /// The group that ranks in sends and receives refer to.
    #[inline(always)]
    pub fn peers(&self) -> &Group {
        &self.state.peers
    }

    pub(crate) fn arrangement(&self) -> &Arrangement {
        &self.state.arrangement
    }

    /// Its context.
    #[inline(always)]
    pub fn context(&self) -> Context {
        Context(self.state.context.load(Relaxed))
    }

    /// Gives the context to a communicator that was made before its members had agreed on one.
    pub fn set_context(&self, context: Context) {
        self.state.context.store(context.0, Relaxed);
        self.runtime.with_protocols(|protocols| protocols.floods.catch_up(self));
    }
}
