//! Telling Valgrind's Memcheck of bytes that another process or a device writes, which it cannot see.
//!
//! A request is a sequence of instructions that does nothing on a real processor (`valgrind.h`, `memcheck.h`).

use std::ops::Range;
use std::sync::{LazyLock, Mutex, MutexGuard, Once, PoisonError};

/// Memcheck's numbers for its requests.
#[derive(Clone, Copy)]
enum Request {
    MakeInaccessible = 0x4d43_0000,
    MakeDefined = 0x4d43_0002,
    MakeDefinedIfAccessible = 0x4d43_000b,
    ReportAccesses = 0x4d43_000d,
    IgnoreAccesses = 0x4d43_000e,
}

/// Memcheck warns of a change to more than twice this many bytes.
const STEP: usize = 128 << 20;

/// Gives zero unless Memcheck answers.
fn request(request: Request, start: usize, len: usize) -> usize {
    let (arguments, mut answer) = ([request as usize, start, len, 0, 0, 0], 0);
    // SAFETY: the rotations add up to a multiple of 64 bits, so on a processor nothing changes. Memcheck reads the
    // arguments, and changes only its own records and the answer's register.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") arguments.as_ptr(), inout("rdx") answer, out("rdi") _, options(nostack),
        );
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!(
            "ror x12, x12, #3", "ror x12, x12, #13", "ror x12, x12, #51", "ror x12, x12, #61", "orr x10, x10, x10",
            in("x4") arguments.as_ptr(), inout("x3") answer, out("x12") _, options(nostack),
        );
    }
    answer
}

fn mark(how: Request, range: &Range<usize>) {
    range.clone().step_by(STEP).for_each(|start| _ = request(how, start, STEP.min(range.end - start)));
}

/// Whether this process runs under Memcheck. Valgrind's other tools do not count.
pub fn is_running() -> bool {
    static IS_RUNNING: LazyLock<bool> = LazyLock::new(|| request(Request::MakeDefined, 0, 0) != 0);
    *IS_RUNNING
}

/// Says that a device is about to write these bytes.
pub fn expect_write(start: *const u8, len: usize) {
    mark(Request::MakeDefinedIfAccessible, &(start.addr()..start.addr() + len));
}

/// While this lives, Memcheck takes all that is read from a range of shared memory as defined.
///
/// Otherwise bytes that this process had filled with a structure's padding would stay undefined when a peer has
/// overwritten them. Memcheck keeps no record for memory that is inaccessible, and can be told not to report its use.
/// No system call may be given the range.
#[derive(Debug)]
pub struct AlwaysDefined(Range<usize>);

fn ranges() -> MutexGuard<'static, Vec<Range<usize>>> {
    static RANGES: Mutex<Vec<Range<usize>>> = Mutex::new(Vec::new());
    RANGES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn restore(range: Range<usize>) {
    mark(Request::MakeDefined, &range);
    request(Request::ReportAccesses, range.start, range.len());
}

/// Memcheck warns of ranges that are left when the process ends.
extern "C" fn restore_all() {
    ranges().drain(..).for_each(restore);
}

impl AlwaysDefined {
    /// Gives `None` without Memcheck. Drop it before the range is unmapped.
    pub fn new(start: *const u8, len: usize) -> Option<AlwaysDefined> {
        static AT_EXIT: Once = Once::new();
        let range = is_running().then(|| start.addr()..start.addr() + len)?;
        // SAFETY: the handler lasts as long as the code that registers it.
        AT_EXIT.call_once(|| _ = unsafe { libc::atexit(restore_all) });
        request(Request::IgnoreAccesses, range.start, len);
        mark(Request::MakeInaccessible, &range);
        ranges().push(range.clone());
        Some(AlwaysDefined(range))
    }
}

impl Drop for AlwaysDefined {
    fn drop(&mut self) {
        ranges().extract_if(.., |range| *range == self.0).for_each(restore);
    }
}
