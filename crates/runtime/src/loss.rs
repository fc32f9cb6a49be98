//! What the loss of a rank means for each communicator.
//!
//! The engine fails what names the dead rank. But a member of a collective may wait for a living rank that has
//! given up, so every collective of a communicator that has lost a member fails too. The launcher tells of a
//! death, and the engine of a rank that some provider cannot reach.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::task::Wake;

use tramline_engine::Fault;

use crate::comm::{KIND_BITS, State};
use crate::runtime::Shared;
use crate::{ANY_SOURCE, Comm, Result, Runtime, channel};

/// The failures of members that a communicator knows of.
#[derive(Default)]
pub(crate) struct Failures {
    /// Set once it has lost a member.
    pub broken: OnceLock<Box<Fault>>,
    /// Set once it has lost every rank that could send to this one.
    pub deserted: OnceLock<Box<Fault>>,
}

/// What a [`Registry`] holds.
#[derive(Default)]
struct Entries {
    comms: Vec<Weak<State>>,
    /// The ranks that are dead or unreachable, each once.
    lost: Vec<(u32, Box<Fault>)>,
    /// Those of them that the launcher has seen die.
    dead: Vec<u32>,
}

/// This rank's communicators, and the ranks that are lost.
#[derive(Default)]
pub(crate) struct Registry(Mutex<Entries>);

impl Registry {
    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, comm: &Comm) {
        let Entries { comms, lost, .. } = &mut *self.entries();
        if comms.len() == comms.capacity() {
            comms.retain(|state| state.strong_count() > 0);
            comms.reserve(comms.len());
        }
        comms.push(Arc::downgrade(&comm.state));
        comm.assess(lost);
    }

    /// Adds these ranks to the lost ones, and gives all of those.
    fn note_lost(&self, ranks: Vec<(u32, String)>) -> Vec<(u32, Box<Fault>)> {
        let lost = &mut self.entries().lost;
        for (peer, cause) in ranks {
            if lost.iter().all(|known| known.0 != peer) {
                lost.push((peer, Box::new(Fault::Lost { peer, cause })));
            }
        }
        lost.clone()
    }

    /// Why a rank of the job is dead, if it is. One that is only unreachable may still use shared memory.
    pub fn loss(&self, rank: u32) -> Option<Box<Fault>> {
        let Entries { lost, dead, .. } = &*self.entries();
        lost.iter().find(|lost| lost.0 == rank && dead.contains(&rank)).map(|lost| lost.1.clone())
    }
}

/// The waker that the engine calls when it has heard of an unreachable rank.
struct LossWaker(Weak<Shared>);

impl Wake for LossWaker {
    fn wake(self: Arc<Self>) {
        if let Some(runtime) = self.0.upgrade().map(Runtime) {
            let unreachable = runtime.engine().unreachable().to_vec();
            runtime.fail_what_needs(unreachable);
        }
    }
}

impl Comm {
    fn assess(&self, lost: &[(u32, Box<Fault>)]) {
        let failures = &self.state.failures;
        let mut senders = self.peers().size() - usize::from(self.remote_group().is_none());
        for (rank, fault) in lost {
            // Others may have lost contact with this very rank.
            let is_other = *rank != self.runtime.rank();
            let is_peer = is_other && self.peers().contains(*rank);
            let is_alone = self.size() == 1 && self.remote_group().is_none();
            if is_peer || self.group().contains(*rank) && !is_alone {
                failures.broken.get_or_init(|| fault.clone());
            }
            senders -= usize::from(is_peer);
            if is_peer && senders == 0 {
                failures.deserted.get_or_init(|| fault.clone());
            }
        }
    }

    /// Fails if the communicator has lost a member.
    #[inline(always)]
    pub(crate) fn require_whole(&self) -> Result<()> {
        self.state.failures.broken.get().map_or(Ok(()), |fault| Err(fault.clone().into()))
    }

    /// Why a member is dead, if it is.
    #[inline(always)]
    pub(crate) fn loss_of(&self, rank: usize) -> Option<Box<Fault>> {
        self.state.failures.broken.get()?;
        self.runtime.0.registry.loss(self.group().get(rank)?)
    }
}

impl Runtime {
    /// The communicators that are alive, by their context less the bits for the kind of traffic.
    pub(crate) fn comms(&self) -> HashMap<u64, Comm> {
        let states = self.0.registry.entries().comms.clone();
        let comms =
            states.iter().filter_map(Weak::upgrade).map(|state| Comm { runtime: self.clone(), state });
        comms.map(|comm| (comm.context().0 >> KIND_BITS, comm)).collect()
    }

    /// Takes the news that a rank of the job is stopped, as in a debugger, or that it runs again.
    pub fn set_stopped(&self, rank: u32, is_stopped: bool) {
        self.engine().set_stopped(rank, is_stopped);
    }

    /// Takes the news that a rank of the job has died. Whatever needs it fails, now and later.
    pub fn lose(&self, rank: u32, cause: String) {
        let comms = self.comms();
        let mut engine = self.engine();
        // First, so that a lock passes on only when its dead holder can touch nothing more.
        engine.lose(rank, cause.clone());
        self.0.registry.entries().dead.push(rank);
        // The engine is still locked, so a thread that sees one call fail also sees its next collective fail.
        let lost = self.0.registry.note_lost(vec![(rank, cause)]);
        comms.values().for_each(|comm| comm.assess(&lost));
        drop(engine);
        self.fail_what_needs(Vec::new());
    }

    pub(crate) fn watch_losses(&self) {
        self.engine().watch_losses(Arc::new(LossWaker(Arc::downgrade(&self.0))).into());
    }

    /// Fails the collectives, and the receives from any source, that cannot finish without these ranks.
    fn fail_what_needs(&self, ranks: Vec<(u32, String)>) {
        let lost = self.0.registry.note_lost(ranks);
        let comms = self.comms();
        comms.values().for_each(|comm| comm.assess(&lost));
        // An operation looks at the failures under the engine's lock, so it sees that or is seen here.
        self.engine().give_up_all(|envelope| {
            let failures = &comms.get(&(envelope.context >> KIND_BITS))?.state.failures;
            match envelope.source {
                _ if channel::is_collective(envelope) => failures.broken.get().map(|fault| &**fault),
                ANY_SOURCE => failures.deserted.get().map(|fault| &**fault),
                _ => None,
            }
        });
        self.wake_waiters();
        self.call_wakers();
    }
}
