//! A rank's account of what it waits for, for whoever looks into a job that seems stuck.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tramline_bootstrap::Blocked;
use tramline_bootstrap::status::Activity;
use tramline_engine::{Envelope, Unfinished, this_thread};

use crate::comm::KIND_BITS;
use crate::stack::{call_site, return_addresses};
use crate::startup::host_name;
use crate::{ANY_SOURCE, ANY_TAG, Comm, Runtime, channel};

/// How many open operations are listed, and as many unmatched messages.
const MAX_LISTED: usize = 10;
/// A waiting thread answers when it next goes to sleep, which a spinning one does within this.
const MIN_WAIT: Duration = Duration::from_millis(20);
const MAX_WAIT: Duration = Duration::from_millis(800);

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

/// One thread's wait, as that thread tells it.
pub(crate) struct Wait {
    call: &'static str,
    /// What it is for, and for which rank, as [`About`] says.
    what: String,
    awaited: Option<u32>,
    pub has_deadline: bool,
    stack: Vec<usize>,
}

impl Wait {
    fn called_from(&self) -> String {
        call_site(&self.stack).map(|site| format!(", called from {site}")).unwrap_or_default()
    }

    fn line(&self) -> String {
        format!("waits in {}{}{}", self.call, if self.what.is_empty() { "" } else { " for " }, self.what)
    }
}

/// The question what each thread waits for, and the answers so far. Only the control thread asks.
#[derive(Default)]
pub(crate) struct Diagnosis {
    /// Grows when a question opens, and when it closes. So it is odd while one is open.
    question: AtomicU32,
    /// By thread.
    answers: Mutex<BTreeMap<usize, Wait>>,
    /// Whether the rank waits in the launcher for the others to finalize.
    pub is_leaving: AtomicBool,
}

impl Diagnosis {
    fn answers(&self) -> MutexGuard<'_, BTreeMap<usize, Wait>> {
        self.answers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The number of the open question, if there is one.
    pub fn question(&self) -> Option<u32> {
        Some(self.question.load(SeqCst)).filter(|number| number % 2 == 1)
    }

    /// A waiting thread's part, just before it sleeps. It has found nothing to do since it saw `question`.
    pub fn answer(&self, question: Option<u32>, about: About<'_>, has_deadline: bool) {
        if question.is_some() {
            let (what, awaited) = about();
            let wait = Wait { call: CALL.get(), what, awaited, has_deadline, stack: return_addresses() };
            let mut answers = self.answers();
            answers.extend((self.question() == question).then(|| (this_thread(), wait)));
        }
    }
}

/// What the process's first thread does, by the kernel's word for its state.
fn outside_mpi() -> &'static str {
    let stat = std::fs::read("/proc/self/stat").unwrap_or_default();
    match stat.rsplit(|&byte| byte == b')').next().and_then(|rest| rest.get(1)) {
        Some(b'S') => "not waiting for any rank; asleep, or in a system call",
        Some(b'D') => "not waiting for any rank; waiting for a disk or a file system",
        _ => "not waiting for any rank; computing",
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
    pub(crate) fn is_leaving(&self) -> bool {
        self.0.diagnosis.is_leaving.load(SeqCst)
    }

    /// Wakes the waiting threads, each of which polls and then tells of its wait. It takes a moment.
    pub(crate) fn ask_waiters(&self) -> Vec<Wait> {
        let (diagnosis, sleepers, began) = (&self.0.diagnosis, self.0.helper.sleepers(), Instant::now());
        diagnosis.question.fetch_add(1, SeqCst);
        self.0.engine.visit().wake_sleepers();
        std::thread::sleep(MIN_WAIT);
        while diagnosis.answers().len() < sleepers && began.elapsed() < MAX_WAIT {
            std::thread::sleep(MIN_WAIT);
        }
        diagnosis.question.fetch_add(1, SeqCst);
        std::mem::take(&mut *diagnosis.answers()).into_values().collect()
    }

    /// These waits, and what the rank has open or holds unmatched. Places need the program's symbols, which may take
    /// long to read.
    pub(crate) fn account(&self, waits: &[Wait], with_places: bool) -> Blocked {
        let (operations, is_leaving) = (self.list_operations(), self.is_leaving());
        let line = |wait: &Wait| if with_places { wait.line() + &wait.called_from() } else { wait.line() };
        let leaving = is_leaving.then(|| "waits in MPI_Finalize for the other ranks".into());
        Blocked {
            lines: waits.iter().map(line).chain(leaving).chain(operations.lines).collect(),
            awaited: waits.iter().filter_map(|wait| wait.awaited).chain(operations.awaited).collect(),
            is_leaving,
            objection: None,
        }
    }

    /// Lines that say what this rank waits for, for a job that is about to be ended.
    pub(crate) fn explain(&self) -> Vec<String> {
        let waits = self.ask_waiters();
        let is_busy = waits.is_empty() && !self.is_leaving();
        let busy = is_busy.then(|| "is not blocked in a call: it computes, polls or moves data".into());
        busy.into_iter().chain(self.account(&waits, false).lines).collect()
    }

    /// What this rank is doing, for `tramline status`.
    pub(crate) fn activity(&self) -> Activity {
        let waits = self.ask_waiters();
        // A poll of long ago does not count.
        self.0.helper.take_activity();
        let has_polled = |_| {
            std::thread::sleep(MIN_WAIT / 4);
            self.0.helper.take_activity()
        };
        let summary = if !waits.is_empty() {
            let places = waits.iter().map(|wait| format!("in {}{}", wait.call, wait.called_from()));
            places.collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join("; and ")
        } else if self.is_leaving() {
            "in MPI_Finalize".into()
        } else if (0..8).any(has_polled) {
            "communicating or polling".into()
        } else {
            outside_mpi().into()
        };
        let process = format!("is process {} on {}", std::process::id(), host_name());
        let particular = waits.iter().filter(|wait| !wait.what.is_empty()).map(Wait::line);
        let details = [process].into_iter().chain(particular).chain(self.list_operations().lines).collect();
        Activity { rank: self.rank(), summary, details }
    }

    /// Describes the open operations and the unmatched messages, and names the ranks that the former need.
    fn list_operations(&self) -> Blocked {
        let (comms, engine) = (self.comms(), self.0.engine.visit());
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
