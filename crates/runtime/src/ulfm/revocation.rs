//! Telling all members that a communicator is revoked, that its ranks have disagreed, or that one of them is lost.
//!
//! Each member tells those 1, 2, 4 and so on ahead of it: the binomial graph of Bouteiller, Bosilca and Dongarra,
//! "Plan B: interruption of ongoing MPI operations to support failure recovery", EuroMPI 2015. It passes over any that
//! has failed or does not have the communicator, so the news reaches every survivor that needs it.

use std::collections::BTreeMap;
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
    /// The member at this position is lost. Within one job all hear of that anyway.
    Lost {
        position: u32,
        cause: String,
    },
}

/// A [`Cause`] without its words. A rank passes each on once.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Topic {
    Revoked,
    Disagreement,
    Lost(u32),
}

impl Cause {
    fn topic(&self) -> Topic {
        match *self {
            Cause::Revoked => Topic::Revoked,
            Cause::Disagreement { .. } => Topic::Disagreement,
            Cause::Lost { position, .. } => Topic::Lost(position),
        }
    }
}

/// A communicator's context, and the news about it.
type Key = (u64, Topic);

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
    heard: BTreeMap<Key, Option<Box<Cause>>>,
    /// Those whose communicator is alive, or that wait for an answer.
    open: BTreeMap<Key, Flood>,
    /// The first disagreement.
    pub disagreement: Option<Box<Fault>>,
}

impl Floods {
    fn heard_about(&self, context: u64) -> impl Iterator<Item = &Option<Box<Cause>>> {
        self.heard.range((context, Topic::Revoked)..=(context, Topic::Lost(u32::MAX))).map(|(_, cause)| cause)
    }

    pub fn is_interrupted(&self, context: u64) -> bool {
        self.heard_about(context).next().is_some()
    }

    /// Interrupts the communicator here, and tells the others, unless that has been done.
    pub fn start(&mut self, comm: &Comm, cause: Cause) {
        let (runtime, key, members) = (comm.runtime(), (comm.context().0, cause.topic()), Members::of(comm));
        if let Some(None) = self.heard.insert(key, None) {
            return;
        }
        match cause.clone() {
            Cause::Revoked => {
                let follows = |other: &Comm| {
                    other.state.failures.parent.get().is_some_and(|parent| Arc::ptr_eq(parent, &comm.state))
                };
                runtime.all_comms().filter(follows).for_each(|follower| follower.state.set_revoked());
                comm.state.set_revoked();
            }
            Cause::Disagreement { class, message } => {
                let fault = Box::new(Fault::Disagreement { class, message });
                self.disagreement.get_or_insert_with(|| fault.clone());
                comm.state.failures.broken.get_or_init(|| fault);
            }
            Cause::Lost { position, cause } if position < members.count() => {
                runtime.note_lost(members.at(position), cause)
            }
            Cause::Lost { .. } => return,
        }
        let (comm, [told, unanswered, absent]) = (Arc::downgrade(&comm.state), Default::default());
        let mut flood = Flood { cause, members, comm, told, unanswered, absent };
        flood.advance(runtime, key.0);
        runtime.fail_hopeless();
        self.open.retain(|_, flood| flood.comm.strong_count() > 0 || !flood.unanswered.is_empty());
        self.open.insert(key, flood);
    }

    /// Tells the members in other jobs of these losses.
    pub fn spread_losses(&mut self, runtime: &Runtime, lost: &[(u32, Box<Fault>)]) {
        for comm in runtime.all_comms().filter(|comm| comm.members_across_jobs().is_some()) {
            let members = Members::of(&comm);
            for (rank, fault) in lost {
                if let (Some(position), Fault::Lost { cause, .. }) = (members.position_of(*rank), &**fault) {
                    self.start(&comm, Cause::Lost { position, cause: cause.clone() });
                }
            }
        }
    }

    /// Acts on the news that came before this rank had made the communicator.
    pub fn catch_up(&mut self, comm: &Comm) {
        for cause in self.heard_about(comm.context().0).flatten().cloned().collect::<Vec<_>>() {
            self.start(comm, *cause);
        }
    }

    pub fn on_interrupt(&mut self, runtime: &Runtime, context: u64, peer: u32, cause: Cause) {
        let topic = cause.topic();
        let is_news = !self.heard.contains_key(&(context, topic));
        if is_news {
            match runtime.all_comms().find(|comm| comm.context().0 == context) {
                Some(comm) => self.start(&comm, cause),
                None => _ = self.heard.insert((context, topic), Some(Box::new(cause))),
            }
        }
        let passes_on = self.heard[&(context, topic)].is_none();
        runtime.notify(peer, context, Notice::Interrupted { topic, passes_on });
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
