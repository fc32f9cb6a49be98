//! Telling all members that a communicator is revoked, or that its collectives are over.
//!
//! Each member tells those 1, 2, 4 and so on ahead of it: the binomial graph of Bouteiller, Bosilca and Dongarra,
//! "Plan B: interruption of ongoing MPI operations to support failure recovery", EuroMPI 2015. It passes over any that
//! has failed or does not have the communicator, so the news reaches every survivor that needs it.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};

use serde::{Deserialize, Serialize};
use tramline_engine::Fault;

use super::members::{Members, Positions};
use crate::comm::State;
use crate::notices::Notice;
use crate::{Comm, Runtime};

/// Why a communicator is interrupted.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Cause {
    Revoked,
    /// Its ranks have disagreed on a collective.
    Disagreement {
        class: u8,
        message: String,
    },
}

impl Cause {
    fn is_revocation(&self) -> bool {
        matches!(self, Cause::Revoked)
    }

    pub fn fault(&self) -> Box<Fault> {
        Box::new(match self.clone() {
            Cause::Revoked => Fault::Revoked,
            Cause::Disagreement { class, message } => Fault::Disagreement { class, message },
        })
    }
}

/// A communicator's context, and whether the cause is a revocation.
type Key = (u64, bool);

/// This rank's part in spreading one piece of news.
struct Flood {
    cause: Cause,
    members: Members,
    comm: Weak<State>,
    /// Who has been told, who of them has yet to answer, and who does not have the communicator.
    told: Positions,
    unanswered: Positions,
    absent: Positions,
}

impl Flood {
    fn advance(&mut self, runtime: &Runtime, context: u64) {
        let (own, count, failed) = (self.members.own, self.members.count(), self.members.failed(runtime));
        let passes_on = |position: &u32| !failed.contains(position) && !self.absent.contains(position);
        for distance in (0..count.next_power_of_two().ilog2()).map(|level| 1 << level) {
            let next = (distance..count).map(|distance| (own + distance) % count).find(passes_on);
            if let Some(next) = next.filter(|&next| self.told.insert(next)) {
                self.unanswered.insert(next);
                runtime.notify(self.members.at(next), context, Notice::Interrupt(self.cause.clone()));
            }
        }
        self.unanswered.retain(|position| !failed.contains(position));
    }
}

/// The interruptions that this rank has heard of.
#[derive(Default)]
pub(crate) struct Floods {
    /// With its cause, one for a communicator that is freed or not yet made here.
    heard: HashMap<Key, Option<Box<Cause>>>,
    /// Those whose communicator is alive, or that wait for an answer.
    open: BTreeMap<Key, Flood>,
    /// The first disagreement.
    pub disagreement: Option<Box<Fault>>,
}

impl Floods {
    pub fn is_interrupted(&self, context: u64) -> bool {
        [false, true].into_iter().any(|is_revocation| self.heard.contains_key(&(context, is_revocation)))
    }

    /// Interrupts the communicator here, and tells the others, unless that has been done.
    pub fn start(&mut self, comm: &Comm, cause: Cause) {
        let (runtime, context) = (comm.runtime(), comm.context().0);
        if let Some(None) = self.heard.insert((context, cause.is_revocation()), None) {
            return;
        }
        if cause.is_revocation() {
            let follows = |other: &Comm| {
                other.state.failures.parent.get().is_some_and(|parent| Arc::ptr_eq(parent, &comm.state))
            };
            runtime.all_comms().filter(follows).for_each(|follower| follower.state.set_revoked());
            comm.state.set_revoked();
        } else {
            self.disagreement.get_or_insert_with(|| cause.fault());
            comm.state.failures.broken.get_or_init(|| cause.fault());
        }
        let (key, [told, unanswered, absent]) = ((context, cause.is_revocation()), Default::default());
        let (members, comm) = (Members::of(comm), Arc::downgrade(&comm.state));
        let mut flood = Flood { cause, members, comm, told, unanswered, absent };
        // The news goes first, so that a send which is withdrawn is not taken for the cause.
        flood.advance(runtime, context);
        runtime.fail_hopeless();
        self.open.retain(|_, flood| flood.comm.strong_count() > 0 || !flood.unanswered.is_empty());
        self.open.insert(key, flood);
    }

    /// Acts on the news that came before this rank had made the communicator.
    pub fn catch_up(&mut self, comm: &Comm) {
        for is_revocation in [false, true] {
            if let Some(Some(cause)) = self.heard.get(&(comm.context().0, is_revocation)) {
                self.start(comm, Cause::clone(cause));
            }
        }
    }

    pub fn on_interrupt(&mut self, runtime: &Runtime, context: u64, peer: u32, cause: Cause) {
        let is_revocation = cause.is_revocation();
        let key = (context, is_revocation);
        if !self.heard.contains_key(&key) {
            match runtime.all_comms().find(|comm| comm.context().0 == context) {
                Some(comm) => self.start(&comm, cause),
                None => _ = self.heard.insert(key, Some(Box::new(cause))),
            }
        }
        let passes_on = self.heard[&key].is_none();
        runtime.notify(peer, context, Notice::Interrupted { is_revocation, passes_on });
    }

    pub fn on_answer(&mut self, runtime: &Runtime, key: Key, peer: u32, passes_on: bool) {
        let Some(flood) = self.open.get_mut(&key) else { return };
        let Some(position) = flood.members.position_of(peer) else { return };
        flood.unanswered.remove(&position);
        if !passes_on {
            flood.absent.insert(position);
            flood.advance(runtime, key.0);
        }
    }

    /// Acts on a new loss.
    pub fn advance_all(&mut self, runtime: &Runtime) {
        self.open.iter_mut().for_each(|(key, flood)| flood.advance(runtime, key.0));
    }
}
