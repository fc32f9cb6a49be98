//! A rank's account of what it waits for, for whoever looks into a job that seems stuck.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tramline_bootstrap::Blocked;
use tramline_engine::{Envelope, Unfinished, this_thread};

use crate::comm::KIND_BITS;
use crate::{ANY_SOURCE, ANY_TAG, Comm, Runtime, channel};

/// How many open operations are listed, and as many unmatched messages.
const MAX_LISTED: usize = 10;
/// A waiting thread answers when it next goes to sleep, which a spinning one does within this.
const MIN_WAIT: Duration = Duration::from_millis(20);
const MAX_WAIT: Duration = Duration::from_millis(500);

pub(crate) const LEAVING: &str = "waits in MPI_Finalize for the other ranks";

/// Says what a wait is for, and for which rank of the job; or nothing, if the open requests do.
pub(crate) type About<'a> = &'a dyn Fn() -> (String, Option<u32>);

thread_local! {
    static CALL: Cell<&'static &'static str> = const { Cell::new(&"a blocking call") };
}

/// Names the call that this thread is entering.
#[inline(always)]
pub fn note_call(name: &'static &'static str) {
    CALL.set(name);
}

/// Says that this thread waits in its current call, and for what, if that is not empty.
pub(crate) fn waits_in(what: &str) -> String {
    format!("waits in {}{}{what}", CALL.get(), if what.is_empty() { "" } else { " for " })
}

/// The question what each thread waits for, and the answers so far.
#[derive(Default)]
pub(crate) struct Diagnosis {
    is_open: AtomicBool,
    /// By thread.
    answers: Mutex<BTreeMap<usize, String>>,
    /// Whether the rank waits in the launcher for the others to finalize.
    pub is_leaving: AtomicBool,
}

impl Diagnosis {
    fn answers(&self) -> MutexGuard<'_, BTreeMap<usize, String>> {
        self.answers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A waiting thread's part.
    pub fn answer(&self, about: About<'_>) {
        if self.is_open.load(SeqCst) {
            let line = waits_in(&about().0);
            self.answers().insert(this_thread(), line);
        }
    }
}

impl Comm {
    /// A source's rank in the job, unless it is a wildcard.
    pub(crate) fn in_job(&self, source: i32) -> Option<u32> {
        self.peers().get(source.try_into().ok()?)
    }

    pub(crate) fn source_and_tag(&self, source: i32, tag: i32) -> String {
        let source = if source == ANY_SOURCE { "any rank".into() } else { format!("rank {source}") };
        let tag = if tag == ANY_TAG { "any tag".into() } else { format!("tag {tag}") };
        format!("{source}, {tag}, on {}", self.title())
    }
}

/// The other end of a message, its tag and its communicator. `to` is a send's destination in the job.
fn describe(comms: &HashMap<u64, Comm>, envelope: Envelope, to: Option<u32>) -> String {
    let Some(comm) = comms.get(&(envelope.context >> KIND_BITS)) else {
        return format!("a rank of a communicator that is freed or not yet made here, tag {}", envelope.tag);
    };
    let place = |to| comm.peers().rank_of(to).or(comm.group().rank_of(to));
    let rank = to.and_then(place).map_or(comm.sender(envelope), |rank| rank as i32);
    match channel::is_private(envelope) {
        true => format!("rank {rank}, in a collective on {}", comm.title()),
        false => comm.source_and_tag(rank, envelope.tag),
    }
}

/// The first few, and how many there are.
fn sample<T>(mut items: impl Iterator<Item = T>) -> (Vec<T>, usize) {
    (items.by_ref().take(MAX_LISTED).collect(), items.count())
}

impl Runtime {
    /// Lines that say what this rank waits for, and what it holds unmatched. It takes a moment, and must be
    /// called from a thread that does not otherwise use the runtime.
    pub fn explain(&self) -> Vec<String> {
        let (diagnosis, sleepers, began) = (&self.0.diagnosis, self.0.helper.sleepers(), Instant::now());
        diagnosis.answers().clear();
        diagnosis.is_open.store(true, SeqCst);
        self.wake_waiters();
        std::thread::sleep(MIN_WAIT);
        while diagnosis.answers().len() < sleepers && began.elapsed() < MAX_WAIT {
            std::thread::sleep(MIN_WAIT);
        }
        diagnosis.is_open.store(false, SeqCst);
        let mut lines: Vec<_> = diagnosis.answers().values().cloned().collect();
        if diagnosis.is_leaving.load(SeqCst) {
            lines.push(LEAVING.into());
        } else if lines.is_empty() {
            lines.push("is not blocked in a call: it computes, polls or moves data".into());
        }
        lines.extend(self.list_operations().lines);
        lines
    }

    /// Describes the open operations and the unmatched messages, and names the ranks that the former need.
    pub(crate) fn list_operations(&self) -> Blocked {
        let (comms, engine) = (self.comms(), self.engine());
        let ((open, more_open), (held, more_held)) =
            (sample(engine.unfinished()), sample(engine.unmatched()));
        drop(engine);
        let peer = |operation: &Unfinished| match *operation {
            Unfinished::Send { to, .. } | Unfinished::OneSided(to) => Some(to),
            Unfinished::Receive(wanted) => {
                comms.get(&(wanted.context >> KIND_BITS)).and_then(|comm| comm.in_job(comm.sender(wanted)))
            }
        };
        let (awaited, mut lines) = (open.iter().filter_map(peer).collect(), Vec::new());
        lines.extend(open.into_iter().map(|operation| match operation {
            Unfinished::Send { to, envelope, len } => {
                format!("has an open send of {len} bytes to {}", describe(&comms, envelope, Some(to)))
            }
            Unfinished::Receive(wanted) => {
                format!("has an open receive from {}", describe(&comms, wanted, None))
            }
            Unfinished::OneSided(rank) => {
                format!("has an open window lock or flush at rank {rank} of the job")
            }
        }));
        lines.extend((more_open > 0).then(|| format!("has {more_open} more open operations")));
        let holds =
            |(sent, len)| format!("holds {len} bytes unmatched from {}", describe(&comms, sent, None));
        lines.extend(held.into_iter().map(holds));
        lines.extend((more_held > 0).then(|| format!("holds {more_held} more unmatched messages")));
        Blocked { lines, awaited, ..Blocked::default() }
    }
}
