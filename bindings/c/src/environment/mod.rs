//! Starting and ending MPI.
//!
//! The first `MPI_Init` or `MPI_Session_init` joins the job, which a process can do only once. So it leaves
//! the job when `MPI_Finalize` has been called and no session is open, or else as it exits. Until it exits its
//! providers stay open, though idle, so that a later session can use them without the launcher.

pub mod inquiry;

use crate::comm::{APPNUM, CommObject, UNIVERSE_SIZE};
use crate::prelude::*;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use tramline_runtime::{Callers, Runtime, fork_refusal, is_fork_child};

static RUNTIME: OnceLock<Runtime> = OnceLock::new();
/// Whether the process has left the job, and no later session is open.
static LEFT: AtomicBool = AtomicBool::new(false);
/// Open sessions, counting `MPI_Init` as one.
static USERS: Mutex<usize> = Mutex::new(0);
/// Whether a session has started after the process left the job.
static RESUMED: AtomicBool = AtomicBool::new(false);
/// The process that joined the job, as against a child of `fork` or `clone`.
static PROCESS: OnceLock<u32> = OnceLock::new();
static WORLD: OnceLock<World> = OnceLock::new();
static FINALIZED: AtomicBool = AtomicBool::new(false);

/// The thread level and the main thread that `MPI_Init` settled on.
struct World {
    level: c_int,
    main_thread: usize,
}

#[inline(always)]
pub fn runtime() -> Result<&'static Runtime> {
    match RUNTIME.get() {
        Some(runtime) if !LEFT.load(Ordering::Relaxed) => Ok(runtime),
        _ => Err(not_running()),
    }
}

pub fn has_left() -> bool {
    LEFT.load(Ordering::Acquire)
}

#[cold]
#[inline(never)]
pub fn not_running() -> Error {
    let why = if FINALIZED.load(Ordering::Acquire) {
        "MPI_Finalize has been called"
    } else {
        "call MPI_Init first"
    };
    error!(MPI_ERR_OTHER, "MPI is not running: {why}")
}

/// Ends the whole job; or, if this is `alone` and the job goes on without its dead, this rank. A child of `fork`
/// ends only itself, and leaves unflushed what its parent has buffered.
pub fn die(status: c_int, message: &str, alone: bool) -> ! {
    if let Some(runtime) = RUNTIME.get().filter(|_| is_fork_child()) {
        runtime.abort(status, message);
    }
    // SAFETY: null asks for every stream. What the program printed helps to find the cause.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    if let Ok(runtime) = runtime() {
        if alone { runtime.abort_alone(status, message) } else { runtime.abort(status, message) }
    }
    if LEFT.load(Ordering::Acquire) || !tramline_runtime::startup::tell_launcher(status, message) {
        eprintln!("tramline: {message}");
    }
    std::process::exit(status)
}

/// Counts one more user of the runtime, and joins the job for the first.
pub fn enter() -> Result<&'static Runtime> {
    if is_fork_child() {
        return Err(fork_refusal().into());
    }
    let mut users = lock(&USERS);
    if let Some(runtime) = RUNTIME.get().filter(|_| has_left()) {
        runtime.resume()?;
        RESUMED.store(true, Ordering::Relaxed);
        LEFT.store(false, Ordering::Release);
    } else if RUNTIME.get().is_none() {
        let settings = crate::tools::settings().map_err(|cause| error!(MPI_ERR_OTHER, "{cause}"))?;
        let runtime = crate::gpu::watch_around(|| tramline_runtime::startup::start(&settings))?;
        APPNUM.store(runtime.appnum() as i32, Ordering::Relaxed);
        UNIVERSE_SIZE.store(runtime.universe_size() as i32, Ordering::Relaxed);
        crate::comm::KEEPS_GOING.store(runtime.keeps_going().into(), Ordering::Relaxed);
        RUNTIME.get_or_init(|| runtime);
        PROCESS.get_or_init(std::process::id);
        crate::info::joined();
        crate::sanitizer::look_for();
        // SAFETY: the library is never unloaded.
        unsafe {
            libc::atexit(at_exit);
            libc::pthread_atfork(None, None, Some(crate::gate::close));
        }
    }
    runtime().inspect(|_| *users += 1)
}

/// Undoes [`enter`].
pub fn leave() -> Result<()> {
    let mut users = lock(&USERS);
    *users -= 1;
    if *users == 0 && FINALIZED.load(Ordering::Acquire) { leave_job() } else { Ok(()) }
}

fn leave_job() -> Result<()> {
    let runtime = runtime()?;
    let mut result = Ok(());
    if RESUMED.load(Ordering::Relaxed) {
        runtime.settle();
    } else {
        result = runtime.suspend();
    }
    crate::tools::keep_counters();
    LEFT.store(true, Ordering::Release);
    crate::gate::close();
    Ok(result?)
}

extern "C" fn at_exit() {
    let idle = USERS.try_lock().is_ok_and(|users| *users == 0);
    let Some(runtime) = RUNTIME.get().filter(|_| idle && PROCESS.get() == Some(&std::process::id())) else {
        return;
    };
    if !has_left()
        && let Err(error) = leave_job()
    {
        eprintln!("tramline: leaving the job: {error}");
    }
    runtime.close();
}

fn world() -> Result<&'static World> {
    WORLD.get().ok_or_else(not_running)
}

fn start(level: c_int) -> Result<()> {
    ensure!(WORLD.get().is_none(), MPI_ERR_OTHER, "MPI has been initialised before, and can be only once");
    let runtime = enter()?;
    runtime.allow_callers(if level == MPI_THREAD_MULTIPLE { Callers::Many } else { Callers::One });
    MPI_COMM_WORLD.install(CommObject::new(runtime.world(), Extras::named("MPI_COMM_WORLD")));
    MPI_COMM_SELF.install(CommObject::new(runtime.own(), Extras::named("MPI_COMM_SELF")));
    WORLD.get_or_init(|| World { level, main_thread: tramline_runtime::this_thread() });
    Ok(())
}

pub fn init(_argc: Ptr<c_int>, _argv: *mut *mut *mut u8) -> Result<()> {
    start(MPI_THREAD_SINGLE)
}

/// Every level is granted, and all behave as `MPI_THREAD_MULTIPLE`.
pub fn init_thread(
    _argc: Ptr<c_int>,
    _argv: *mut *mut *mut u8,
    required: c_int,
    provided: Ptr<c_int>,
) -> Result<()> {
    let levels = [MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED];
    let level = levels.into_iter().find(|&level| level >= required).unwrap_or(MPI_THREAD_MULTIPLE);
    provided.set(level)?;
    start(level)
}

pub fn finalize() -> Result<()> {
    // An exit handler of the parent's may be asking.
    if is_fork_child() {
        FINALIZED.store(true, Ordering::Release);
        return Ok(());
    }
    for comm in [MPI_COMM_SELF, MPI_COMM_WORLD] {
        crate::attributes::clear(comm)?;
    }
    // A buffered message for a rank that has died is no reason to stay in the job.
    let buffers =
        [&MPI_COMM_SELF.get()?.attached, &MPI_COMM_WORLD.get()?.attached, &crate::p2p::buffered::PROCESS];
    let mut failures = buffers.map(|buffer| buffer.flush()).into_iter().filter_map(Result::err);
    let flushed = failures.find(|error| !error.is_about_a_failure()).map_or(Ok(()), Err);
    // The two communicators are gone by the time that an error is raised.
    let handler = MPI_COMM_SELF.get()?.extras.errhandler().or(MPI_COMM_WORLD.get()?.extras.errhandler());
    FINALIZED.store(true, Ordering::Release);
    let result = leave()
        .and(flushed)
        .map_err(|error| error.on(handler.map_or(Owner::NONE, |handler| handler.handle().owner())));
    MPI_COMM_SELF.uninstall();
    MPI_COMM_WORLD.uninstall();
    result
}

pub fn initialized(flag: Ptr<c_int>) -> Result<()> {
    flag.set_flag(WORLD.get().is_some())
}

pub fn finalized(flag: Ptr<c_int>) -> Result<()> {
    flag.set_flag(FINALIZED.load(Ordering::Acquire))
}

pub fn query_thread(level: Ptr<c_int>) -> Result<()> {
    level.set(world()?.level)
}

pub fn is_thread_main(flag: Ptr<c_int>) -> Result<()> {
    flag.set_flag(world()?.main_thread == tramline_runtime::this_thread())
}

pub fn abort(comm: CommHandle, code: c_int) -> Result<()> {
    die(code, "MPI_Abort was called", comm == MPI_COMM_SELF)
}
