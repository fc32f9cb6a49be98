//! The thread that sleeps until the launcher has news, a neighbour dies, SIGQUIT comes, or the watchdog is due.

use std::io::{self, PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::Runtime;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Signal, getpid, kill_process};
use tramline_bootstrap::{Job, LauncherEvent, Listener, without_signals};
use tramline_settings::debug;

use crate::startup::quit::{QUIT, Trap};
use crate::startup::ring::{Fate, Neighbour};
use crate::startup::watchdog::Watchdog;

/// After SIGQUIT a rank lives this long, so that its death cuts no other rank's account short.
const LAST_WORDS: Duration = Duration::from_millis(300);
/// After a neighbour's death the launcher has this long to end the job itself, with the true status.
const LAUNCHER_FIRST: Duration = Duration::from_millis(500);

/// Ends the thread when dropped.
pub struct ControlThread {
    trap: Trap,
    thread: Option<JoinHandle<()>>,
}

impl ControlThread {
    pub fn start(
        job: Arc<Job>,
        runtime: Runtime,
        ring: Vec<Neighbour>,
        watchdog: Option<Watchdog>,
    ) -> io::Result<ControlThread> {
        let ((trap, bell), listener) = (Trap::set()?, job.listen().map_err(io::Error::other)?);
        let builder = thread::Builder::new().name("tramline news".into());
        let work = move || abort_on_panic(&job, || serve(&job, &runtime, listener, ring, bell, watchdog));
        let thread = without_signals(|| builder.spawn(work))?;
        Ok(ControlThread { trap, thread: Some(thread) })
    }
}

impl Drop for ControlThread {
    fn drop(&mut self) {
        if self.trap.0.write_all(&[!QUIT]).is_ok() {
            let _ = self.thread.take().map(JoinHandle::join);
        }
    }
}

fn explain(runtime: &Runtime) {
    let line = |text: String| format!("tramline: rank {} {text}\n", runtime.rank());
    let text: String = runtime.explain().into_iter().map(line).collect();
    // A stuck thread may hold the lock of `io::stderr`.
    let _ = rustix::io::write(io::stderr(), text.as_bytes());
}

/// Without this thread the rank would never hear of a death.
fn abort_on_panic(job: &Job, work: impl FnOnce()) {
    if let Err(panic) = catch_unwind(AssertUnwindSafe(work)) {
        let text =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let text = text.unwrap_or("(not a string)");
        job.abort(101, &format!("the thread that listens to the launcher panicked: {text}"), false);
    }
}

/// What woke the control thread.
enum Event {
    Bell,
    Launcher,
    Neighbour(usize),
    Tick,
}

fn wait(bell: &PipeReader, listener: Option<&Listener>, ring: &[Neighbour], time: Option<Duration>) -> Event {
    let launcher = listener.into_iter().flat_map(Listener::descriptors);
    let sources = [bell.as_fd()].into_iter().chain(ring.iter().map(AsFd::as_fd)).chain(launcher);
    let mut set: Vec<_> = sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    let time = time.and_then(|time| Timespec::try_from(time).ok());
    while poll(&mut set, time.as_ref()).is_err() {}
    match set.iter().position(|fd| !fd.revents().is_empty()) {
        Some(0) => Event::Bell,
        Some(index) if index <= ring.len() => Event::Neighbour(index - 1),
        Some(_) => Event::Launcher,
        None => Event::Tick,
    }
}

fn handle(job: &Job, runtime: &Runtime, watchdog: &mut Option<Watchdog>, event: LauncherEvent) {
    match event {
        LauncherEvent::Lost { rank, cause } if rank < job.size() => runtime.lose(rank, cause),
        LauncherEvent::Lost { .. } => {}
        LauncherEvent::Stopped { ranks, is_stopped } => {
            debug!("ranks {ranks:?} {}", if is_stopped { "are stopped" } else { "run again" });
            let peers = ranks.into_iter().filter(|&rank| rank < job.size() && rank != job.rank());
            peers.for_each(|rank| runtime.set_stopped(rank, is_stopped));
        }
        LauncherEvent::Explain => {
            explain(runtime);
            job.explained();
        }
        LauncherEvent::Confirm(question) => {
            watchdog.iter_mut().for_each(|dog| dog.confirm(job, runtime, question))
        }
    }
}

fn serve(
    job: &Job,
    runtime: &Runtime,
    mut listener: Option<Listener>,
    mut ring: Vec<Neighbour>,
    mut bell: PipeReader,
    mut watchdog: Option<Watchdog>,
) {
    let mut has_explained = false;
    loop {
        match wait(&bell, listener.as_ref(), &ring, watchdog.as_ref().map(Watchdog::time_left)) {
            Event::Bell => break,
            Event::Tick => watchdog.iter_mut().for_each(|dog| dog.tick(job, runtime)),
            Event::Neighbour(index) => match ring[index].fate() {
                Fate::Alive => {}
                Fate::Left => ring.swap_remove(index).leave(),
                Fate::Dead => {
                    thread::sleep(LAUNCHER_FIRST);
                    let rank = ring[index].rank;
                    job.abort(
                        1,
                        &format!("rank {rank} ended without calling MPI_Finalize, or its host is lost"),
                        false,
                    )
                }
            },
            Event::Launcher => match listener.as_ref().and_then(Listener::events) {
                Some(events) => {
                    has_explained |= events.contains(&LauncherEvent::Explain);
                    events.into_iter().for_each(|event| handle(job, runtime, &mut watchdog, event));
                }
                None => listener = None,
            },
        }
    }
    let mut rung = [0];
    if bell.read_exact(&mut rung).is_ok() && rung == [QUIT] {
        if !has_explained {
            explain(runtime);
            thread::sleep(LAST_WORDS);
        }
        let _ = kill_process(getpid(), Signal::QUIT);
    } else {
        ring.into_iter().for_each(Neighbour::leave);
    }
}

#[test]
fn a_panic_ends_the_process_and_says_why() {
    if std::env::var_os("TEST_PANIC").is_some() {
        let work = || abort_on_panic(&Job::join().unwrap(), || panic!("out of {}", "cheese"));
        return thread::spawn(work).join().unwrap_or(());
    }
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    let ended =
        again.args(["--exact", thread::current().name().unwrap()]).env("TEST_PANIC", "1").output().unwrap();
    assert_eq!(ended.status.code(), Some(101));
    assert!(
        String::from_utf8_lossy(&ended.stderr).contains("listens to the launcher panicked: out of cheese")
    );
}
