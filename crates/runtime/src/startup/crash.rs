//! The backtrace of a rank that crashes.
//!
//! The thread that crashed may hold any lock, and its heap may be damaged. So its handler only notes the addresses on
//! its stack, and waits while the control thread, which has a `malloc` arena of its own, looks up their names. If that
//! gets stuck, the handler prints the bare addresses. Then the signal takes its default course.

use std::ffi::{CStr, c_int, c_void};
use std::fmt::Write;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize};
use std::time::{Duration, Instant};

use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
use tramline_engine::this_thread;

use crate::stack::Frame;
use crate::startup::traps::{CRASH, Handler, has_bell, is_trapped, ring_bell};

pub const SIGNALS: [(c_int, &str); 5] =
    [(SIGSEGV, "SIGSEGV"), (SIGBUS, "SIGBUS"), (SIGFPE, "SIGFPE"), (SIGILL, "SIGILL"), (SIGABRT, "SIGABRT")];
const MAX_FRAMES: usize = 64;
/// How long the control thread may go without a step, and how long it has in all to read the program's symbols.
const STUCK: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(60);

/// The process's first crash.
struct Crash {
    /// The thread that crashed, or zero.
    thread: AtomicUsize,
    signal: AtomicI32,
    /// Whether an instruction raised the signal, and for which address. Otherwise it was sent.
    is_fault: AtomicBool,
    address: AtomicUsize,
    /// The interrupted instruction's address, and then the return addresses. Zero is none.
    frames: [AtomicUsize; MAX_FRAMES],
    /// The clock of the control thread's processor time, once it has begun. Zero is none.
    clock: AtomicI32,
    /// Whether either thread has begun to print, and whether the control thread has finished.
    is_claimed: AtomicBool,
    is_printed: AtomicBool,
}

static FIRST: Crash = Crash {
    thread: AtomicUsize::new(0),
    signal: AtomicI32::new(0),
    is_fault: AtomicBool::new(false),
    address: AtomicUsize::new(0),
    frames: [const { AtomicUsize::new(0) }; _],
    clock: AtomicI32::new(0),
    is_claimed: AtomicBool::new(false),
    is_printed: AtomicBool::new(false),
};

unsafe extern "C" {
    fn backtrace_symbols_fd(addresses: *const AtomicUsize, count: c_int, fd: c_int);
}

fn change_mask(how: c_int, signals: &[c_int]) {
    // SAFETY: all zeroes is an empty set, and a handler may make these calls.
    unsafe {
        let mut set = std::mem::zeroed();
        signals.iter().for_each(|&signal| _ = libc::sigaddset(&mut set, signal));
        libc::pthread_sigmask(how, &set, std::ptr::null_mut());
    }
}

impl Crash {
    fn frames(&self) -> impl Iterator<Item = usize> {
        let all = self.frames.iter().map(|frame| frame.load(SeqCst)).enumerate();
        // A call through a null pointer was interrupted at zero.
        all.take_while(|&(index, address)| index == 0 || address != 0).map(|(_, address)| address)
    }

    /// Notes the frames from the instruction at `start` outwards. Returns whether another handler is among them.
    fn note_stack(&self, start: usize) -> bool {
        self.frames[0].store(start, SeqCst);
        // Every handler returns to the same code in the C library, whose frame comes just before `start`.
        let (mut trampoline, mut count, mut is_nested) = (0, 0, false);
        // A damaged stack makes the unwinder fault, and that must reach the handler again.
        change_mask(libc::SIG_UNBLOCK, &[SIGSEGV, SIGBUS]);
        // SAFETY: only this thread gets here, and the unwinder of Linux needs no lock of the crate's.
        unsafe {
            backtrace::trace_unsynchronized(|frame| {
                let address = frame.ip().addr();
                if count > 0 || address == start {
                    self.frames[count].store(address, SeqCst);
                    is_nested |= address == trampoline;
                    count += 1;
                } else {
                    trampoline = address;
                }
                count < MAX_FRAMES
            });
        }
        is_nested
    }

    /// The processor time that the control thread has used, in seconds and nanoseconds.
    fn work_done(&self) -> (libc::time_t, libc::c_long) {
        let (clock, mut time) = (self.clock.load(SeqCst), libc::timespec { tv_sec: 0, tv_nsec: 0 });
        if clock != 0 {
            // SAFETY: this only fills in `time`, and a handler may call it.
            unsafe { libc::clock_gettime(clock, &mut time) };
        }
        (time.tv_sec, time.tv_nsec)
    }

    /// Waits for as long as the control thread works, which is long for a large program or on a busy machine.
    fn await_printing(&self) {
        let began = Instant::now();
        let (mut work, mut worked_at) = (self.work_done(), began);
        while !self.is_printed.load(SeqCst) && worked_at.elapsed() < STUCK && began.elapsed() < TIMEOUT {
            std::thread::sleep(Duration::from_millis(2));
            let now = self.work_done();
            if std::mem::replace(&mut work, now) != now {
                worked_at = Instant::now();
            }
        }
    }

    /// Has the control thread print the backtrace, or else does so itself without names.
    fn report(&self) {
        ring_bell(CRASH);
        self.await_printing();
        if !self.is_claimed.swap(true, SeqCst) {
            let _ =
                rustix::io::write(std::io::stderr(), b"tramline: a rank has crashed, at these addresses:\n");
            // SAFETY: the array holds that many addresses, and the call does not allocate.
            unsafe { backtrace_symbols_fd(self.frames.as_ptr(), self.frames().count() as c_int, 2) };
        }
    }
}

fn interrupted_instruction(context: &libc::ucontext_t) -> usize {
    #[cfg(target_arch = "x86_64")]
    return context.uc_mcontext.gregs[libc::REG_RIP as usize] as usize;
    #[cfg(target_arch = "aarch64")]
    return context.uc_mcontext.pc as usize;
}

/// # Safety
/// Only the kernel may call this, or a handler of the program's that passes its own arguments on.
pub unsafe extern "C" fn on_crash(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let mut is_fault = false;
    // Otherwise the program's handler has called this one, with who knows what arguments.
    if is_trapped(signal) && has_bell() {
        // SAFETY: the kernel has passed both. The address and the sender are plain numbers, whichever is meant.
        let (code, address, sender, context) =
            unsafe { ((*info).si_code, (*info).si_addr().addr(), (*info).si_pid(), &*context.cast()) };
        is_fault = code > 0 && (signal, code) != (SIGBUS, libc::BUS_MCEERR_AO);
        match FIRST.thread.compare_exchange(0, this_thread(), SeqCst, SeqCst) {
            Ok(_) => {
                FIRST.signal.store(signal, SeqCst);
                FIRST.is_fault.store(is_fault, SeqCst);
                FIRST.address.store(address, SeqCst);
                let is_in_handler = FIRST.note_stack(interrupted_instruction(context));
                // A handler that raises a signal, as Python's does, has made its own report.
                if !(is_in_handler && !is_fault && sender as u32 == std::process::id()) {
                    FIRST.report();
                }
            }
            // The unwinder has faulted. The process ends by the first signal all the same.
            Err(thread) if thread == this_thread() => {
                FIRST.report();
                let first = FIRST.signal.load(SeqCst);
                Handler::DEFAULT.install(first);
                change_mask(libc::SIG_UNBLOCK, &[first]);
                // SAFETY: a handler may raise a signal.
                unsafe { libc::raise(first) };
            }
            // The first thread ends the process.
            Err(_) => std::thread::sleep(TIMEOUT + STUCK),
        }
    }
    Handler::DEFAULT.install(signal);
    // A fault recurs when this returns. Any other signal is held until then, so a core dump shows the program's state.
    if !is_fault {
        change_mask(libc::SIG_BLOCK, &[signal]);
        // SAFETY: a handler may raise a signal.
        unsafe { libc::raise(signal) };
    }
}

/// The file that an address lies in and the offset there, which `addr2line` takes.
fn locate(address: usize) -> String {
    // SAFETY: all zeroes is a valid answer, which `dladdr` fills in. If it succeeds, the name is a C string.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(address as *const c_void, &mut found) == 0 || found.dli_fname.is_null() {
            return format!("{address:#x}");
        }
        format!(
            "{}+{:#x}",
            CStr::from_ptr(found.dli_fname).to_string_lossy(),
            address - found.dli_fbase.addr()
        )
    }
}

/// The control thread's part.
pub fn print(rank: u32) {
    let mut clock = 0;
    // SAFETY: this only fills in `clock`.
    unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
    FIRST.clock.store(clock, SeqCst);
    // glibc keeps a few small blocks of each size that this thread has freed. Some are from the heap of the thread that
    // crashed, and growing one would take that heap's lock. So they are used up first.
    for len in (16..=1024).step_by(16).flat_map(|len| [len; 16]) {
        std::mem::forget(std::hint::black_box(Vec::<u8>::with_capacity(len)));
    }
    let name =
        SIGNALS.iter().find(|(signal, _)| *signal == FIRST.signal.load(SeqCst)).map_or("", |found| found.1);
    let mut text = format!("tramline: rank {rank} has crashed with {name}");
    if FIRST.is_fault.load(SeqCst) {
        let _ = write!(text, " at address {:#x}", FIRST.address.load(SeqCst));
    }
    for (index, address) in FIRST.frames().enumerate() {
        // The first address is no return address, which would lie just after its instruction.
        for Frame { function, line } in Frame::at(address + usize::from(index == 0)) {
            let function = if function.is_empty() { "?" } else { &function };
            let place = line.map_or_else(|| format!("in {}", locate(address)), |line| format!("at {line}"));
            let _ = write!(text, "\ntramline: rank {rank}   #{index} {function} {place}");
        }
    }
    if !FIRST.is_claimed.swap(true, SeqCst) {
        // The thread that crashed may hold the lock of `io::stderr`.
        let _ = rustix::io::write(std::io::stderr(), (text + "\n").as_bytes());
    }
    FIRST.is_printed.store(true, SeqCst);
}
