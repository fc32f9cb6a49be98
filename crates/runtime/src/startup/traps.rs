//! Catching SIGQUIT and the signals of a crash, in a program that leaves them alone.
//!
//! A handler only rings the control thread's bell, and that thread does the rest. The handlers go when the rank
//! leaves its job, unless the program has put its own in their place.

use std::cell::UnsafeCell;
use std::io::{PipeWriter, Write};
use std::os::fd::AsRawFd;
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};

use libc::{SIG_DFL, SIGQUIT, c_int, sighandler_t};

use crate::startup::crash;

/// The pipe that the handlers write to, and the process that reads it, as against a child of `fork`.
static BELL: AtomicI32 = AtomicI32::new(-1);
static PROCESS: AtomicI32 = AtomicI32::new(0);

/// What the pipe carries.
pub const QUIT: u8 = 1;
pub const CRASH: u8 = 2;
const STOP: u8 = 3;

/// Where a handler runs when the thread's own stack has overflowed. Its pages take no memory until then.
struct SignalStack {
    memory: UnsafeCell<[u8; 256 << 10]>,
    is_taken: AtomicBool,
}

// SAFETY: only the kernel is given the memory, for one thread at a time.
unsafe impl Sync for SignalStack {}

static STACK: SignalStack = SignalStack { memory: UnsafeCell::new([0; _]), is_taken: AtomicBool::new(false) };

impl SignalStack {
    /// The current thread's signal stack, or null.
    fn current() -> *mut libc::c_void {
        let mut stack = libc::stack_t { ss_sp: null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
        // SAFETY: this only fills in `stack`.
        unsafe { libc::sigaltstack(null(), &mut stack) };
        if stack.ss_flags & libc::SS_DISABLE == 0 { stack.ss_sp } else { null_mut() }
    }

    fn set(&'static self, ss_flags: c_int) -> bool {
        let stack =
            libc::stack_t { ss_sp: self.memory.get().cast(), ss_flags, ss_size: size_of_val(&self.memory) };
        // SAFETY: the memory lasts for ever, and `is_taken` keeps it to one thread.
        unsafe { libc::sigaltstack(&stack, null_mut()) == 0 }
    }

    /// Gives it to the current thread, unless that has one.
    fn lend(&'static self) {
        let _ = Self::current().is_null() && !self.is_taken.swap(true, SeqCst) && self.set(0);
    }

    fn take_back(&'static self) {
        if Self::current() == self.memory.get().cast() && self.set(libc::SS_DISABLE) {
            self.is_taken.store(false, SeqCst);
        }
    }
}

/// Whether this process has a control thread that hears the bell. A handler may call this.
pub fn has_bell() -> bool {
    std::process::id() as i32 == PROCESS.load(SeqCst)
}

/// A handler may call this.
pub fn ring_bell(cause: u8) {
    // SAFETY: the byte is readable. The pipe has room, since each handler rings once, so `errno` stays as it is.
    unsafe { libc::write(BELL.load(SeqCst), [cause].as_ptr().cast(), 1) };
}

extern "C" fn on_quit(_: c_int) {
    if has_bell() {
        ring_bell(QUIT);
    } else {
        // SAFETY: a handler may raise a signal, and this one has its default action again.
        unsafe { libc::raise(SIGQUIT) };
    }
}

/// A handler's address and its flags.
#[derive(Clone, Copy)]
pub struct Handler(sighandler_t, c_int);

impl Handler {
    pub const DEFAULT: Handler = Handler(SIG_DFL, 0);

    fn of(signal: c_int) -> Handler {
        match signal {
            SIGQUIT => Handler(on_quit as *const () as sighandler_t, libc::SA_RESTART | libc::SA_RESETHAND),
            _ => Handler(crash::on_crash as *const () as sighandler_t, libc::SA_SIGINFO | libc::SA_ONSTACK),
        }
    }

    /// A handler may call this.
    pub fn install(self, signal: c_int) {
        // SAFETY: all zeroes is a valid action, and the address is the default's or that of one of our handlers.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            (action.sa_sigaction, action.sa_flags) = (self.0, self.1);
            libc::sigaction(signal, &action, null_mut());
        }
    }

    fn handles(self, signal: c_int) -> bool {
        // SAFETY: all zeroes is a valid action, which the call only fills in.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, null(), &mut action) == 0 && action.sa_sigaction == self.0
        }
    }
}

/// Whether the signal's handler is Tramline's. A handler may call this.
pub fn is_trapped(signal: c_int) -> bool {
    Handler::of(signal).handles(signal)
}

fn signals() -> impl Iterator<Item = c_int> {
    crash::SIGNALS.into_iter().map(|(signal, _)| signal).chain([SIGQUIT])
}

/// The control thread's bell. While this lives, the handlers ring it too, if it is the process's first.
pub struct Traps {
    bell: PipeWriter,
    are_set: bool,
}

impl Traps {
    pub fn set(bell: PipeWriter) -> Traps {
        let are_set = BELL.compare_exchange(-1, bell.as_raw_fd(), SeqCst, SeqCst).is_ok();
        if are_set {
            PROCESS.store(std::process::id() as i32, SeqCst);
            STACK.lend();
            let unhandled = signals().filter(|&signal| Handler::DEFAULT.handles(signal));
            unhandled.for_each(|signal| Handler::of(signal).install(signal));
        }
        Traps { bell, are_set }
    }

    /// Tells the control thread to end. Returns whether it will.
    pub fn stop(&mut self) -> bool {
        if std::mem::take(&mut self.are_set) {
            signals()
                .filter(|&signal| is_trapped(signal))
                .for_each(|signal| Handler::DEFAULT.install(signal));
            STACK.take_back();
            PROCESS.store(0, SeqCst);
            BELL.store(-1, SeqCst);
        }
        self.bell.write_all(&[STOP]).is_ok()
    }
}
