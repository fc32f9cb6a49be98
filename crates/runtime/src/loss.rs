//! What the loss of a rank means for each communicator.
//!
//! The engine fails what names the dead rank. But a member of a collective may wait for a living rank that has
//! given up, so every collective of a communicator that has lost a member fails too. The launcher tells of a
//! death, and the engine of a rank that some provider cannot reach. [`ulfm`](crate::ulfm) has the ways to go on.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use tramline_engine::Fault;

use crate::comm::{KIND_BITS, State};
use crate::{ANY_SOURCE, Class, Comm, Error, Group, Request, Result, Runtime, channel};

/// What a communicator knows of failures.
#[derive(Default)]
pub(crate) struct Failures {
    /// Why its collectives fail: it has lost a member or is revoked, or its ranks have disagreed on one.
    pub broken: OnceLock<Box<Fault>>,
    /// How many of its failed members the application has acknowledged.
    pub acknowledged: AtomicUsize,
    /// How many agreements have begun.
    pub agreements: AtomicU32,
    /// A communicator with which this one is revoked.
    pub parent: OnceLock<Arc<State>>,
}

/// What a [`Registry`] holds.
#[derive(Default)]
struct Entries {
    comms: Vec<Weak<State>>,
    /// The ranks that are dead or unreachable, each once, in the order of hearing.
    lost: Vec<(u32, Box<Fault>)>,
    is_lost: HashSet<u32>,
    /// Those of them that the launcher has seen die.
    dead: HashSet<u32>,
}

/// This rank's communicators, and the ranks that are lost. Its lock may be taken under the engine's.
#[derive(Default)]
pub(crate) struct Registry {
    entries: Mutex<Entries>,
    has_losses: AtomicBool,
}

impl Registry {
    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, comm: &Comm) {
        let Entries { comms, lost, .. } = &mut *self.entries();
        if comms.len() == comms.capacity() {
            comms.retain(|state| state.strong_count() > 0);
            comms.reserve(comms.len());
        }
        comms.push(Arc::downgrade(&comm.state));
        lost.iter().for_each(|(rank, fault)| comm.assess(*rank, fault));
    }

    #[inline(always)]
    pub fn has_losses(&self) -> bool {
        self.has_losses.load(Relaxed)
    }

    /// The ranks that are lost, and why, from the one with this index on.
    pub fn lost(&self, first: usize) -> Vec<(u32, Box<Fault>)> {
        self.entries().lost[first..].to_vec()
    }

    /// Why a rank of the job is dead, if it is. One that is only unreachable may still use shared memory.
    pub fn loss(&self, rank: u32) -> Option<Box<Fault>> {
        let Entries { lost, dead, .. } = &*self.entries();
        dead.get(&rank).and_then(|_| lost.iter().find(|lost| lost.0 == rank)).map(|lost| lost.1.clone())
    }
}

impl Comm {
    fn assess(&self, lost: u32, fault: &Fault) {
        // Others may have lost contact with this very rank.
        let is_alone = self.size() == 1 && self.remote_group().is_none();
        if self.has_member(lost) && !is_alone {
            self.state.failures.broken.get_or_init(|| fault.clone().into());
        }
    }

    fn has_member(&self, rank: u32) -> bool {
        self.group().contains(rank) || self.peers().contains(rank)
    }

    /// Fails if the communicator's collectives do.
    #[inline(always)]
    pub(crate) fn require_whole(&self) -> Result<()> {
        match self.state.failures.broken.get() {
            None => Ok(()),
            Some(fault) => self.require_unrevoked().and_then(|()| Err(fault.clone().into())),
        }
    }

    /// Why a member is dead, if it is.
    #[inline(always)]
    pub(crate) fn loss_of(&self, rank: usize) -> Option<Box<Fault>> {
        self.state.failures.broken.get()?;
        self.runtime.0.registry.loss(self.group().get(rank)?)
    }

    /// The other members that are lost, in the order of hearing.
    pub(crate) fn lost_members(&self) -> Vec<(u32, Box<Fault>)> {
        let is_other = |rank| rank != self.runtime.rank() && self.has_member(rank);
        self.runtime.0.registry.entries().lost.iter().filter(|lost| is_other(lost.0)).cloned().collect()
    }

    /// Why a receive from any source cannot wait, if it cannot, and whether acknowledging failures would cure that.
    #[inline(always)]
    pub(crate) fn wildcard_fault(&self) -> Option<(Box<Fault>, bool)> {
        self.state.failures.broken.get()?;
        self.lost_sender(self.peers())
    }

    #[cold]
    fn lost_sender(&self, senders: &Group) -> Option<(Box<Fault>, bool)> {
        let (acknowledged, lost) = (self.state.failures.acknowledged.load(Relaxed), self.lost_members());
        let lost = || lost.iter().enumerate().filter(|(_, (rank, _))| senders.contains(*rank));
        if let Some((_, (_, fault))) = lost().find(|&(index, _)| index >= acknowledged) {
            return Some((fault.clone(), true));
        }
        let others = senders.size() - usize::from(self.remote_group().is_none());
        lost().nth(others.checked_sub(1)?).map(|(_, (_, fault))| (fault.clone(), false))
    }
}

impl Runtime {
    /// The communicators that are alive. Two may have one context while a new one's members agree on that.
    pub(crate) fn all_comms(&self) -> impl Iterator<Item = Comm> {
        let states = self.0.registry.entries().comms.clone();
        states.into_iter().filter_map(|state| Some(Comm { runtime: self.clone(), state: state.upgrade()? }))
    }

    /// The communicators that are alive, by their context less the bits for the kind of traffic.
    pub(crate) fn comms(&self) -> HashMap<u64, Comm> {
        self.all_comms().map(|comm| (comm.context().0 >> KIND_BITS, comm)).collect()
    }

    /// Takes the news that a rank of the job is stopped, as in a debugger, or that it runs again.
    pub fn set_stopped(&self, rank: u32, is_stopped: bool) {
        self.engine().set_stopped(rank, is_stopped);
    }

    /// Takes the news that a rank of the job has died. Whatever needs it fails, now and later.
    pub fn lose(&self, rank: u32, cause: String) {
        let mut engine = self.engine();
        // First, so that a lock passes on only when its dead holder can touch nothing more.
        engine.lose(rank, cause.clone());
        self.0.registry.entries().dead.insert(rank);
        // The engine is still locked, so a thread that sees one call fail also sees its next collective fail.
        self.note_lost(rank, cause);
        drop(engine);
        self.serve_notices();
        self.wake_waiters();
    }

    /// Counts a rank as lost, so that no new collective includes it. [`Runtime::serve_notices`] must follow.
    pub(crate) fn note_lost(&self, peer: u32, cause: String) {
        let Entries { comms, lost, is_lost, .. } = &mut *self.0.registry.entries();
        if is_lost.insert(peer) {
            let fault = Box::new(Fault::Lost { peer, cause });
            for state in comms.iter().filter_map(Weak::upgrade) {
                Comm { runtime: self.clone(), state }.assess(peer, &fault);
            }
            lost.push((peer, fault));
            self.0.registry.has_losses.store(true, Relaxed);
        }
    }

    /// Fails the sends and receives that the communicators' failures have made hopeless.
    ///
    /// A receive from any source that has a cookie is one that a C program holds. It stays posted, and
    /// [`Runtime::interruption`] speaks for it.
    pub(crate) fn fail_hopeless(&self) {
        let mut comms = self.comms();
        comms.retain(|_, comm| comm.state.failures.broken.get().is_some());
        // An operation looks at the failures under the engine's lock, so it sees them or is seen here.
        let mut engine = self.engine();
        engine.give_up_all(|envelope, cookie| {
            let comm = comms.get(&(envelope.context >> KIND_BITS))?;
            match envelope.source {
                _ if comm.state.is_revoked() => Some(Box::new(Fault::Revoked)),
                _ if channel::is_collective(envelope) => comm.state.failures.broken.get().cloned(),
                ANY_SOURCE if cookie == 0 => Some(comm.wildcard_fault()?.0),
                _ => None,
            }
        });
        engine.discard_unmatched(|envelope| {
            let comm = comms.get(&(envelope.context >> KIND_BITS));
            comm.is_some_and(|comm| comm.state.is_revoked() || channel::is_collective(envelope))
        });
        engine.wake_sleepers();
    }

    /// The error that ends a wait for this open request, if it is a receive from any source and its sender may have
    /// failed. With the class [`Class::ProcFailedPending`] the receive stays posted. With another it has failed.
    #[inline(always)]
    pub(crate) fn interruption(&self, request: Request) -> Option<Error> {
        if self.0.registry.has_losses() { self.interruption_after_loss(request) } else { None }
    }

    #[cold]
    fn interruption_after_loss(&self, request: Request) -> Option<Error> {
        let (pattern, cookie) = self.engine().posted_wildcard(request).filter(|&(_, cookie)| cookie != 0)?;
        let comm = self.all_comms().find(|comm| comm.context().0 == pattern.context)?;
        let (fault, is_curable) = comm.wildcard_fault()?;
        if !is_curable {
            self.engine().give_up(request, &fault);
            return None;
        }
        let message = format!(
            "{fault}; it may have been the sender, so acknowledge that with MPIX_Comm_ack_failed or cancel the receive"
        );
        let class = Class::ProcFailedPending as u8;
        Some(Error::of_request(
            Box::new(Fault::Above { class, message, status: None, peer: None }),
            Some(cookie),
        ))
    }
}
