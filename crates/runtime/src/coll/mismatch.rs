//! Finding out that ranks have called different collectives, or named different roots.
//!
//! Each message of a collective has the [`Call`] in its envelope, so it matches only a receive of the same call. If the
//! ranks disagree, a message is therefore left over, or a rank waits, or both. A rank looks for such messages every few
//! collectives, when a wait has lasted long, and in `MPI_Finalize`. After a long wait it also tells the ranks that it
//! waits for what it has called. Whoever sees a difference ends the communicator's collectives on all members.
//!
//! Within one group, a reduction's messages carry its operation as a [`Signature`] instead.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tramline_engine::{Envelope, Fault, Unfinished};

use super::signature::Signature;
use super::{Operands, ROOT};
use crate::channel::{self, Sequence};
use crate::comm::KIND_BITS;
use crate::error::HAS_DISAGREED;
use crate::notices::{Notice, Protocols};
use crate::ulfm::Members;
use crate::ulfm::revocation::Cause;
use crate::{Class, Comm, Error, Result, Runtime};

/// A wait that has lasted this long looks for a disagreement.
const AUDIT_DELAY: Duration = Duration::from_millis(250);
/// A communicator remembers this many calls, half of them non-blocking.
const HISTORY: usize = 64;
/// The histories of this many freed communicators are kept.
const MAX_FREED: usize = 16;
/// At one collective in so many, a rank looks at so many of its oldest unmatched messages.
const GLANCE_PERIOD: u32 = 8;
const GLANCE: usize = 2;
/// One in this many polls that find nothing reads the clock.
const IDLE_POLLS: u32 = 1 << 12;

macro_rules! kinds {
    ($($kind:ident $name:literal)*) => {
        /// The collectives that do not match each other.
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Kind { $($kind,)* }

        const KINDS: &[(Kind, &str)] = &[$((Kind::$kind, $name),)*];
    };
}

kinds! {
    Other "a collective function of communicators, windows or files"
    Barrier "MPI_Barrier" Bcast "MPI_Bcast" Gather "MPI_Gather" Scatter "MPI_Scatter"
    Allgather "MPI_Allgather" Allgatherv "MPI_Allgatherv" Alltoall "MPI_Alltoall" Alltoallv "MPI_Alltoallv"
    Neighbor "MPI_Neighbor_alltoall or MPI_Neighbor_allgather" Reduce "MPI_Reduce" Allreduce "MPI_Allreduce"
    ReduceScatter "MPI_Reduce_scatter" Scan "MPI_Scan" Exscan "MPI_Exscan"
}

/// What all ranks of a collective must have in common: its kind in the low bits, and above them its root or, for a
/// reduction between two groups, its signature.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Call(pub u32);

impl Call {
    const KIND_BITS: u32 = 4;
    /// The root of a rank that only knows it to be another rank of its own group.
    const UNNAMED: u32 = u32::MAX >> Self::KIND_BITS;

    #[inline(always)]
    pub const fn of(kind: Kind) -> Call {
        Call(kind as u32)
    }

    #[inline(always)]
    fn with(kind: Kind, detail: u32) -> Call {
        Call(kind as u32 | detail << Self::KIND_BITS)
    }

    #[inline(always)]
    pub fn rooted(kind: Kind, comm: &Comm, root: i32) -> Call {
        Call::with(kind, if comm.remote_group().is_none() { root as u32 } else { position_of(comm, root) })
    }

    #[inline(always)]
    pub fn reducing(kind: Kind, comm: &Comm, operands: &Operands) -> Call {
        let len = || operands.send.as_ref().unwrap_or(&operands.recv).len();
        Call::with(kind, comm.remote_group().map_or(0, |_| operands.op.signature(len()).to_bits() as u32))
    }

    fn parts(self) -> (Kind, &'static str, u32) {
        let (kind, name) = KINDS.get((self.0 % (1 << Self::KIND_BITS)) as usize).unwrap_or(&KINDS[0]);
        (*kind, name, self.0 >> Self::KIND_BITS)
    }
}

/// The position of an intercommunicator's root among the members of both groups.
fn position_of(comm: &Comm, root: i32) -> u32 {
    let members = Members::of(comm);
    let named = comm.peers().get(root as usize).and_then(|rank| members.position_of(rank));
    named.or((root == ROOT).then_some(members.own)).unwrap_or(Call::UNNAMED)
}

/// What a rank has called at one place in a communicator's order.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Stamp {
    sequence: u32,
    /// Its rank in its group, and whether that is the other one for whoever reads this.
    rank: u32,
    is_remote: bool,
    call: Call,
    /// The bits of `call` that count. The envelopes of a very large communicator have no room for all of the root's.
    mask: u32,
}

/// A communicator's latest calls, each below its sequence number plus one.
pub(crate) struct History([AtomicU64; HISTORY]);

impl Default for History {
    fn default() -> History {
        History([const { AtomicU64::new(0) }; _])
    }
}

impl History {
    #[inline(always)]
    pub fn record(&self, Sequence(number): Sequence, call: Call) {
        let entry = u64::from(number.wrapping_add(1)) << 32 | u64::from(call.0);
        self.0[number as usize % HISTORY].store(entry, Relaxed);
    }

    fn get(&self, number: u32) -> Option<Call> {
        let entry = self.0[number as usize % HISTORY].load(Relaxed);
        ((entry >> 32) as u32 == number.wrapping_add(1) && entry != 0).then_some(Call(entry as u32))
    }

    /// This rank's call at the place of `theirs`, if it is another.
    fn differs_from(&self, theirs: Stamp) -> Option<Call> {
        self.get(theirs.sequence).filter(|own| (own.0 ^ theirs.call.0) & theirs.mask != 0)
    }
}

/// What it takes to describe a disagreement on a communicator, even once that is freed.
struct Record {
    context: u64,
    title: String,
    rank: usize,
    rank_bits: u32,
    /// For an intercommunicator, the size of the first group, and whether that is the local one.
    first_group: Option<(u32, bool)>,
    history: History,
}

impl Record {
    fn of(comm: &Comm) -> Record {
        let members = comm.remote_group().map(|_| Members::of(comm));
        Record {
            context: comm.context().0,
            title: comm.title(),
            rank: comm.rank(),
            rank_bits: comm.state.rank_bits,
            first_group: members.map(|members| (members.first.size() as u32, members.own_side() == 0)),
            history: History(comm.state.history.0.each_ref().map(|entry| entry.load(Relaxed).into())),
        }
    }

    fn describe(&self, call: Call, sequence: u32, mask: u32) -> String {
        let (kind, name, detail) = call.parts();
        let name = if sequence & 1 == 0 { name.into() } else { format!("the non-blocking {name}") };
        let modulus = (mask >> Call::KIND_BITS) + 1;
        match (kind, self.first_group) {
            (Kind::Allreduce | Kind::ReduceScatter, Some(_)) if detail != 0 => {
                format!("{name} with {}", Signature::from_bits(detail.into()))
            }
            (Kind::Bcast | Kind::Gather | Kind::Scatter | Kind::Reduce, first_group) => match first_group {
                None if modulus < 1 << self.rank_bits => {
                    format!("{name} with root {detail} modulo {modulus}")
                }
                None => format!("{name} with root {detail}"),
                Some(_) if detail == Call::UNNAMED => format!("{name} with root MPI_PROC_NULL"),
                Some((size, is_local)) => {
                    let (root, is_first) =
                        detail.checked_sub(size).map_or((detail, true), |root| (root, false));
                    let whose = if is_first == is_local { "the former's" } else { "the other" };
                    format!("{name} with root {root} of {whose} group")
                }
            },
            _ => name,
        }
    }

    /// `own` is `None` if this rank has never received the message that `theirs` is from, and cannot tell why.
    fn disagreement(&self, own: Option<Call>, theirs: Stamp) -> (Class, String) {
        let class = match own.map(Call::parts) {
            Some((kind, ..)) if kind != theirs.call.parts().0 => Class::NotSame,
            Some((Kind::Allreduce | Kind::ReduceScatter, ..)) => Class::Op,
            Some(_) => Class::Root,
            None => Class::NotSame,
        };
        let own = own.map_or("reached MPI_Finalize without a call that matches".into(), |own| {
            format!("called {}", self.describe(own, theirs.sequence, !0))
        });
        let message = format!(
            "the ranks disagree on a collective on {}: rank {} {own}, and rank {}{} called {}; call the same \
             collectives in the same order on each rank",
            self.title,
            self.rank,
            theirs.rank,
            if theirs.is_remote { " of the other group" } else { "" },
            self.describe(theirs.call, theirs.sequence, theirs.mask),
        );
        (class, message)
    }
}

/// What the envelope of a collective's message says.
fn stamp_of(envelope: Envelope, rank_bits: u32) -> Stamp {
    let (source, mask) = (envelope.source as u32, i32::MAX as u32 >> rank_bits);
    let (sequence, is_remote) = (channel::number_of(envelope), channel::is_remote(envelope));
    Stamp { sequence, rank: source % (1 << rank_bits), is_remote, call: Call(source >> rank_bits), mask }
}

/// The context of the communicator that an envelope belongs to.
fn context_of(envelope: Envelope) -> u64 {
    envelope.context >> KIND_BITS << KIND_BITS
}

/// What a rank keeps between its looks for disagreements.
#[derive(Default)]
pub(crate) struct Audit {
    /// The context and the last word of each rank that waits for this one, if this one had not come so far.
    waiting: Vec<(u64, Stamp)>,
    /// The context, source and tag of the open receives whose senders have been told.
    told: HashSet<(u64, i32, i32)>,
    freed: VecDeque<Record>,
    /// When a rank that only polls looks next.
    due: Option<Instant>,
}

/// When a wait that has gone to sleep audits. It does that once, unless something happens.
pub(crate) enum AuditTimer {
    Unset,
    Due(Instant),
    Done,
}

impl AuditTimer {
    /// Something has happened.
    pub fn renew(&mut self) {
        if let AuditTimer::Done = self {
            *self = AuditTimer::Unset;
        }
    }

    /// Gives the time at which a sleep must end.
    pub fn start(&mut self) -> Option<Instant> {
        if let AuditTimer::Unset = self {
            *self = AuditTimer::Due(Instant::now() + AUDIT_DELAY);
        }
        if let AuditTimer::Due(time) = *self { Some(time) } else { None }
    }

    pub fn has_run_out(&mut self) -> bool {
        let is_due = matches!(*self, AuditTimer::Due(time) if time <= Instant::now());
        if is_due {
            *self = AuditTimer::Done;
        }
        is_due
    }
}

/// Counts the polls that find nothing.
#[derive(Default)]
pub(crate) struct IdlePolls(AtomicU32);

impl Protocols {
    pub(crate) fn on_waiting(&mut self, runtime: &Runtime, context: u64, theirs: Stamp) {
        let is_earlier = |&(other, old): &(u64, Stamp)| {
            (other, old.rank, old.is_remote, old.sequence & 1)
                == (context, theirs.rank, theirs.is_remote, theirs.sequence & 1)
        };
        self.audit.waiting.retain(|old| !is_earlier(old));
        self.audit.waiting.push((context, theirs));
        self.compare_calls(runtime, false);
    }

    /// Compares what others have called with this rank's own calls. With `at_end`, no message may be left over.
    fn compare_calls(&mut self, runtime: &Runtime, at_end: bool) {
        let comms = runtime.comms();
        let (unmatched, open) = runtime.collective_envelopes();
        let stamped = |envelope: Envelope| {
            let comm = comms.get(&(envelope.context >> KIND_BITS))?;
            Some((comm, stamp_of(envelope, comm.state.rank_bits)))
        };
        // A collective that is still open may have dropped out of the history.
        let open = open.into_iter().filter_map(stamped);
        let open: HashMap<_, _> = open.map(|(comm, own)| ((comm.context().0, own.sequence), own)).collect();
        self.audit.waiting.retain(|(context, _)| comms.contains_key(&(context >> KIND_BITS)));
        let waiting =
            self.audit.waiting.iter().map(|&(context, stamp)| (&comms[&(context >> KIND_BITS)], stamp));
        for (comm, theirs) in waiting.chain(unmatched.iter().copied().filter_map(stamped)) {
            let open = open.get(&(comm.context().0, theirs.sequence));
            let open = open.filter(|own| (own.call.0 ^ theirs.call.0) & own.mask != 0).map(|own| own.call);
            let own = comm.state.history.differs_from(theirs).or(open);
            if own.is_some() && comm.state.failures.broken.get().is_none() {
                let (class, message) = Record::of(comm).disagreement(own, theirs);
                self.floods.start(comm, Cause::Disagreement { class: class as u8, message });
            }
        }
        if !at_end || runtime.0.registry.has_losses() {
            return;
        }
        // A collective that a failure has cut short leaves messages behind, and so does one that is not waited for.
        let is_stray = |&envelope: &Envelope| {
            let is_shared = stamped(envelope).is_some_and(|(comm, Stamp { sequence, .. })| {
                comm.state.history.get(sequence).is_some() || open.contains_key(&(comm.context().0, sequence))
            });
            !is_shared && !self.floods.is_interrupted(context_of(envelope))
        };
        if let Some(stray) = unmatched.into_iter().find(is_stray) {
            let living = comms.get(&(stray.context >> KIND_BITS)).map(Record::of);
            let freed = || self.audit.freed.iter().find(|record| record.context == context_of(stray));
            let (class, message) = match living.as_ref().or_else(freed) {
                Some(record) => {
                    let theirs = stamp_of(stray, record.rank_bits);
                    record.disagreement(record.history.differs_from(theirs), theirs)
                }
                None => {
                    let message = "the ranks disagreed on a collective on a communicator that this rank has freed: \
                                   it never received a message of that collective";
                    (Class::NotSame, message.into())
                }
            };
            self.floods
                .disagreement
                .get_or_insert(Box::new(Fault::Disagreement { class: class as u8, message }));
        }
    }

    /// Tells each rank that a collective waits for what this one has called, once.
    fn tell_awaited(&mut self, runtime: &Runtime) {
        let (comms, told) = (runtime.comms(), std::mem::take(&mut self.audit.told));
        for pattern in runtime.collective_envelopes().1 {
            let Some(comm) = comms.get(&(pattern.context >> KIND_BITS)) else { continue };
            let (key, mut stamp) =
                ((pattern.context, pattern.source, pattern.tag), stamp_of(pattern, comm.state.rank_bits));
            let group = if stamp.is_remote { comm.peers() } else { comm.group() };
            if self.audit.told.insert(key) && !told.contains(&key) {
                let peer = group.world_rank(stamp.rank as usize);
                stamp.rank = comm.rank() as u32;
                if let Some(call) = comm.state.history.get(stamp.sequence) {
                    (stamp.call, stamp.mask) = (call, !0);
                }
                runtime.notify(peer, comm.context().0, Notice::Waiting(stamp));
            }
        }
    }
}

impl Runtime {
    /// The envelopes of the collectives' unmatched messages, and of their open receives.
    fn collective_envelopes(&self) -> (Vec<Envelope>, Vec<Envelope>) {
        let engine = self.engine();
        let receives = engine.unfinished().filter_map(|open| match open {
            Unfinished::Receive(pattern) => Some(pattern),
            _ => None,
        });
        let unmatched = engine.unmatched().map(|(envelope, _)| envelope);
        let is_collective = |&envelope: &Envelope| channel::is_collective(envelope);
        (unmatched.filter(is_collective).collect(), receives.filter(is_collective).collect())
    }

    /// Looks for a disagreement that keeps this rank waiting.
    #[cold]
    pub(crate) fn audit(&self) {
        self.with_protocols(|protocols| {
            protocols.compare_calls(self, false);
            protocols.tell_awaited(self);
        });
    }

    /// Audits now and then, for an application that waits by polling.
    #[inline(always)]
    pub(crate) fn note_idle_poll(&self) {
        let polls = &self.0.idle_polls.0;
        let count = polls.load(Relaxed).wrapping_add(1);
        polls.store(count, Relaxed);
        if count.is_multiple_of(IDLE_POLLS) {
            self.audit_if_due();
        }
    }

    #[cold]
    fn audit_if_due(&self) {
        let is_due = |protocols: &mut Protocols| {
            let (now, due) = (Instant::now(), &mut protocols.audit.due);
            due.take_if(|due| *due <= now).is_some() || *due.get_or_insert(now + AUDIT_DELAY) <= now
        };
        // Ranks in one process may run on virtual time, which the clock must not influence.
        if self.has_launcher() && self.with_protocols(is_due) {
            self.audit();
        }
    }

    /// Fails if the ranks have disagreed on a collective, and no call has said so. All ranks must have finished.
    pub(crate) fn audit_at_end(&self) -> Result<()> {
        while self.progress() {}
        let found = self.with_protocols(|protocols| {
            protocols.compare_calls(self, true);
            protocols.floods.disagreement.take()
        });
        found.filter(|_| !HAS_DISAGREED.load(Relaxed)).map_or(Ok(()), |fault| Err(Error::from(fault)))
    }
}

impl Comm {
    /// Notes that this rank begins a collective. Fails if the communicator's collectives do.
    #[inline(always)]
    pub(crate) fn note_collective(&self, sequence: Sequence, call: Call) -> Result<()> {
        self.state.history.record(sequence, call);
        if (sequence.0 >> 1).is_multiple_of(GLANCE_PERIOD) {
            self.glance();
        }
        self.require_whole()
    }

    #[inline(never)]
    fn glance(&self) {
        let differs = |(envelope, _): (Envelope, usize)| {
            context_of(envelope) == self.context().0
                && channel::is_collective(envelope)
                && self.state.history.differs_from(stamp_of(envelope, self.state.rank_bits)).is_some()
        };
        let is_suspect = self.runtime.engine().unmatched().take(GLANCE).any(differs);
        if is_suspect {
            self.runtime.with_protocols(|protocols| protocols.compare_calls(&self.runtime, false));
        }
    }

    /// Keeps the last calls of a communicator that is about to be freed, for `MPI_Finalize` to name.
    pub fn remember_calls(&self) {
        if self.state.sequences.iter().all(|drawn| drawn.load(Relaxed) == 0) {
            return;
        }
        let record = Record::of(self);
        self.runtime.with_protocols(|protocols| {
            let freed = &mut protocols.audit.freed;
            freed.truncate(MAX_FREED - 1);
            freed.push_front(record);
        });
    }

    /// The sender's rank in an envelope of this communicator, or the wildcard.
    pub(crate) fn sender(&self, envelope: Envelope) -> i32 {
        match channel::is_collective(envelope) {
            true => stamp_of(envelope, self.state.rank_bits).rank as i32,
            false => envelope.source,
        }
    }
}
