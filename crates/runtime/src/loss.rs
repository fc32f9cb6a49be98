//! What the death of a rank means for each communicator.
//!
//! The engine fails what names the dead rank. But a member of a collective may wait for a living rank that has
//! given up, so every collective of a communicator that has lost a member fails too.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use tramline_engine::Fault;

use crate::comm::{CHANNEL_BITS, State};
use crate::{ANY_SOURCE, Comm, Result, Runtime, lane};

/// What a communicator has lost.
#[derive(Default)]
pub(crate) struct Damage {
    /// Set once it has lost a member.
    pub broken: OnceLock<Box<Fault>>,
    /// Set once it has lost every rank that could send to this one.
    pub deserted: OnceLock<Box<Fault>>,
}

#[derive(Default)]
struct Entries {
    comms: Vec<Weak<State>>,
    lost: Vec<(u32, Box<Fault>)>,
}

/// This rank's communicators, and the ranks that have died.
#[derive(Default)]
pub(crate) struct Register(Mutex<Entries>);

impl Register {
    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, comm: &Comm) {
        let Entries { comms, lost } = &mut *self.entries();
        if comms.len() == comms.capacity() {
            comms.retain(|state| state.strong_count() > 0);
            comms.reserve(comms.len());
        }
        comms.push(Arc::downgrade(&comm.state));
        comm.assess(lost);
    }

    /// Why a rank of the job is lost, if it is.
    pub fn loss(&self, rank: u32) -> Option<Box<Fault>> {
        self.entries().lost.iter().find(|lost| lost.0 == rank).map(|lost| lost.1.clone())
    }
}

impl Comm {
    fn assess(&self, lost: &[(u32, Box<Fault>)]) {
        let damage = &self.state.damage;
        let mut senders = self.peers().size() - usize::from(self.remote_group().is_none());
        for (rank, fault) in lost {
            let is_peer = self.peers().contains(*rank);
            if is_peer || self.group().contains(*rank) {
                damage.broken.get_or_init(|| fault.clone());
            }
            senders -= usize::from(is_peer);
            if is_peer && senders == 0 {
                damage.deserted.get_or_init(|| fault.clone());
            }
        }
    }

    /// Fails if the communicator has lost a member.
    #[inline(always)]
    pub(crate) fn require_whole(&self) -> Result<()> {
        self.state.damage.broken.get().map_or(Ok(()), |fault| Err(fault.clone().into()))
    }

    /// Why a member is lost, if it is.
    #[inline(always)]
    pub(crate) fn loss_of(&self, rank: usize) -> Option<Box<Fault>> {
        self.state.damage.broken.get()?;
        self.runtime.0.register.loss(self.group().get(rank)?)
    }
}

impl Runtime {
    /// The communicators that are alive, by their context less its channel.
    pub(crate) fn comms(&self) -> HashMap<u64, Comm> {
        let states = self.0.register.entries().comms.clone();
        let comms =
            states.iter().filter_map(Weak::upgrade).map(|state| Comm { runtime: self.clone(), state });
        comms.map(|comm| (comm.context().0 >> CHANNEL_BITS, comm)).collect()
    }

    /// Takes the news that a rank of the job is stopped, as in a debugger, or that it runs again.
    pub fn set_stopped(&self, rank: u32, is_stopped: bool) {
        self.engine().set_stopped(rank, is_stopped);
    }

    /// Takes the news that a rank of the job has died. Whatever needs it fails, now and later.
    pub fn lose(&self, rank: u32, cause: String) {
        // First, so that a lock passes on only when its dead holder can touch nothing more.
        self.engine().lose(rank, cause.clone());
        let lost = {
            let mut entries = self.0.register.entries();
            entries.lost.push((rank, Box::new(Fault::Lost { peer: rank, cause })));
            entries.lost.clone()
        };
        let comms = self.comms();
        comms.values().for_each(|comm| comm.assess(&lost));
        // An operation looks at the damage under the engine's lock, so it sees that or is seen here.
        self.engine().give_up_all(|envelope| {
            let damage = &comms.get(&(envelope.context >> CHANNEL_BITS))?.state.damage;
            match envelope.source {
                _ if lane::is_collective(envelope) => damage.broken.get().map(|fault| &**fault),
                ANY_SOURCE => damage.deserted.get().map(|fault| &**fault),
                _ => None,
            }
        });
        self.wake_waiters();
        self.call_wakers();
    }
}
