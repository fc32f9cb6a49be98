//! The process's one thread that reads userfaultfd events, and the log that it writes.
//!
//! A mapping can belong to one userfaultfd only, so all caches share this one, each with its own
//! place in the log. A thread that unmaps memory waits for the watcher, perhaps holding the
//! allocator's lock: so the watcher takes no lock, and never allocates or frees.

use std::io;
use std::ptr::null_mut;
use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use crate::regcache::Span;
use crate::regcache::uffd::{Change, Uffd};

/// How many changes a cache may fall behind before it must drop everything.
pub const LOG: u64 = 1024;

static CURRENT: AtomicPtr<Watcher> = AtomicPtr::new(null_mut());
/// Forks made by this process and its ancestors.
static FORKS: AtomicU64 = AtomicU64::new(0);
/// Forks that lie between the first process and this one.
static GENERATION: AtomicU64 = AtomicU64::new(0);

pub fn forks() -> u64 {
    FORKS.load(SeqCst)
}

pub fn generation() -> u64 {
    GENERATION.load(SeqCst)
}

/// Makes [`forks`] and [`generation`] count from now on.
pub fn count_forks() {
    extern "C" fn in_parent() {
        FORKS.fetch_add(1, SeqCst);
    }
    extern "C" fn in_child() {
        FORKS.fetch_add(1, SeqCst);
        GENERATION.fetch_add(1, SeqCst);
        // The thread is gone, and the descriptor speaks of the parent's memory.
        // SAFETY: a published watcher is never freed.
        if let Some(watcher) = unsafe { CURRENT.swap(null_mut(), SeqCst).as_ref() } {
            watcher.uffd.close();
        }
    }
    static ONCE: Once = Once::new();
    // SAFETY: the handlers are async-signal-safe.
    ONCE.call_once(|| _ = unsafe { libc::pthread_atfork(None, Some(in_parent), Some(in_child)) });
}

/// Yields until `is_done`, and returns false if `patience` runs out first. The usual case reads no clock.
fn wait_until(patience: Duration, is_done: impl Fn() -> bool) -> bool {
    let mut deadline = None;
    while !is_done() {
        let now = Instant::now();
        if now >= *deadline.get_or_insert(now + patience) {
            return false;
        }
        std::thread::yield_now();
    }
    true
}

/// An entry of the log: a range whose pages have changed.
#[derive(Default)]
struct Record {
    start: AtomicUsize,
    end: AtomicUsize,
    unmapped: AtomicBool,
}

/// The process's userfaultfd, and the log of its events.
pub struct Watcher {
    uffd: Uffd,
    /// The address of a page with no access.
    unreadable: usize,
    /// Set from before an event is read until it is in the log.
    busy: AtomicBool,
    /// How many changes have ever been logged.
    head: AtomicU64,
    log: Box<[Record]>,
}

impl Watcher {
    /// This process's watcher, started on first use.
    pub fn get() -> io::Result<&'static Watcher> {
        // SAFETY: a published watcher is never freed.
        if let Some(watcher) = unsafe { CURRENT.load(SeqCst).as_ref() } {
            return Ok(watcher);
        }
        // A lock here could be held across a fork. Of two that race, one is left idle instead.
        let fresh = std::ptr::from_ref(Watcher::start()?).cast_mut();
        _ = CURRENT.compare_exchange(null_mut(), fresh, SeqCst, SeqCst);
        Watcher::get()
    }

    fn start() -> io::Result<&'static Watcher> {
        let (uffd, flags) = (Uffd::open()?, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        let watcher: &Watcher = Box::leak(Box::new(Watcher {
            uffd,
            // SAFETY: a new mapping changes no memory. If it fails, its value is no address that can be read either.
            unreadable: unsafe { libc::mmap(null_mut(), 1, libc::PROT_NONE, flags, -1, 0) } as usize,
            busy: AtomicBool::new(true),
            head: AtomicU64::new(0),
            log: (0..LOG).map(|_| Record::default()).collect(),
        }));
        let builder = std::thread::Builder::new().name("tramline-watch".into());
        builder.spawn(|| watcher.run()).inspect_err(|_| watcher.uffd.close())?;
        // A thread allocates as it starts, so nothing may be watched before then.
        while watcher.busy.load(SeqCst) {
            std::thread::yield_now();
        }
        Ok(watcher)
    }

    fn run(&self) {
        // SAFETY: the set is filled before it is read. The program's handlers must not run here.
        unsafe {
            let mut all = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_BLOCK, &all, null_mut());
        }
        self.busy.store(false, SeqCst);
        while self.uffd.wait() {
            self.busy.store(true, SeqCst);
            if let Some(change) = self.uffd.read() {
                let head = self.head();
                let record = &self.log[(head % LOG) as usize];
                record.start.store(change.span.start, SeqCst);
                record.end.store(change.span.end, SeqCst);
                record.unmapped.store(change.unmapped, SeqCst);
                self.head.store(head + 1, SeqCst);
            }
            self.busy.store(false, SeqCst);
        }
    }

    pub fn register(&self, span: &Span) -> io::Result<()> {
        self.uffd.register(span)
    }

    /// Waits until the log has every change that began before this call.
    ///
    /// `munmap` frees its addresses before it sends its event, so another thread can have mapped them
    /// again while the watcher still sleeps. Only the kernel knows of that, hence the system call.
    ///
    /// Returns false if that takes longer than `patience`. Other threads may change memory without a pause, and
    /// after an `mremap` that failed, some kernels say for ever that a change is under way.
    pub fn catch_up(&self, patience: Duration) -> bool {
        wait_until(patience, || self.uffd.is_changing().is_ok_and(|is_changing| !is_changing))
            && wait_until(patience, || !self.busy.load(SeqCst))
    }

    /// Whether `span` lies in one mapping that is watched.
    pub fn has(&self, span: &Span) -> bool {
        self.uffd.has(span, self.unreadable)
    }

    pub fn head(&self) -> u64 {
        self.head.load(SeqCst)
    }

    /// The change with this number, which is below `head`, unless it has been overwritten.
    pub fn change(&self, number: u64) -> Option<Change> {
        let record = &self.log[(number % LOG) as usize];
        let span = record.start.load(SeqCst)..record.end.load(SeqCst);
        let change = Change { span, unmapped: record.unmapped.load(SeqCst) };
        (self.head() - number < LOG).then_some(change)
    }
}

#[test]
fn a_wait_for_a_change_that_never_ends_does() {
    assert!(!wait_until(Duration::from_millis(5), || false));
    let looks = AtomicUsize::new(0);
    assert!(wait_until(Duration::from_secs(60), || looks.fetch_add(1, SeqCst) == 3));
}
