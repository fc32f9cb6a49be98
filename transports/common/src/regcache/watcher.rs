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
        let watcher: &Watcher = Box::leak(Box::new(Watcher {
            uffd: Uffd::open()?,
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
    pub fn catch_up(&self) -> io::Result<()> {
        while self.uffd.is_changing()? {
            std::thread::yield_now();
        }
        while self.busy.load(SeqCst) {
            std::thread::yield_now();
        }
        Ok(())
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
