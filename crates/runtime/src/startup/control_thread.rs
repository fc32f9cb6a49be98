//! The thread that sleeps until the launcher has news, a neighbour speaks or dies, a signal is trapped, the user asks
//! for the rank's status, or the watchdog is due.

use std::io::{self, PipeReader, Read};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::Runtime;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Signal, getpid, kill_process};
use tramline_bootstrap::status::StatusListener;
use tramline_bootstrap::{Deadlock, Job, LauncherEvent, Listener, Stall, without_signals};
use tramline_settings::{OnDeadlock, debug};

use crate::helper::catch_panic;
use crate::startup::ring::{Fate, Neighbour};
use crate::startup::ring_detector::{RingDetector, Step, Token};
use crate::startup::traps::{CRASH, QUIT, Traps};
use crate::startup::watchdog::Watchdog;
use crate::startup::{crash, stdout};

/// After SIGQUIT or a report a rank lives this long, since a launcher may drop output when the job ends.
const LAST_WORDS: Duration = Duration::from_millis(300);
/// After a neighbour's death the launcher has this long to end the job itself, with the true status.
const LAUNCHER_FIRST: Duration = Duration::from_millis(500);
/// A death is acted on this much later. A collective that the dead rank had finished can then end well on the others,
/// which programs that kill a rank right after one count on.
const LOSS_DELAY: Duration = Duration::from_millis(100);
/// The exit status after a deadlock, as under Tramline's launcher.
const DEADLOCKED: i32 = 124;

/// Ends the thread when dropped.
pub struct ControlThread {
    traps: Traps,
    thread: Option<JoinHandle<()>>,
}

impl ControlThread {
    pub fn start(
        job: Arc<Job>,
        runtime: Runtime,
        ring: Vec<Neighbour>,
        on_deadlock: OnDeadlock,
    ) -> io::Result<ControlThread> {
        let ((bell, writer), listener) = (io::pipe()?, job.listen().map_err(io::Error::other)?);
        let process = job.launcher_process().unwrap_or(getpid()).as_raw_pid() as u32;
        let open = || StatusListener::open(process, job.size(), Some(job.rank())).ok();
        let status = (!job.has_own_launcher()).then(open).flatten();
        let (watchdog, detector) = (Watchdog::new(on_deadlock), RingDetector::default());
        let control = Control {
            job: job.clone(),
            runtime,
            bell,
            listener,
            status,
            ring,
            watchdog,
            detector,
            has_explained: false,
        };
        let builder = thread::Builder::new().name("tramline news".into());
        let thread = without_signals(|| builder.spawn(move || abort_on_panic(&job, || control.serve())))?;
        Ok(ControlThread { traps: Traps::set(writer), thread: Some(thread) })
    }
}

impl Drop for ControlThread {
    fn drop(&mut self) {
        let thread = self.thread.take();
        // A child of `fork` has no such thread, and the bell is its parent's.
        if crate::is_fork_child() {
            std::mem::forget(thread);
        } else if self.traps.stop() {
            let _ = thread.map(JoinHandle::join);
        }
    }
}

/// Writes lines in one piece. A stuck thread may hold the lock of `io::stderr`.
fn print(lines: impl Iterator<Item = String>) {
    let text: String = lines.map(|line| format!("tramline: {line}\n")).collect();
    let _ = rustix::io::write(io::stderr(), text.as_bytes());
}

/// Without this thread the rank would never hear of a death.
fn abort_on_panic(job: &Job, work: impl FnOnce()) {
    if let Some(text) = catch_panic(work) {
        job.abort(101, &format!("the thread that listens to the launcher panicked: {text}"), false);
    }
}

/// What woke the control thread.
#[derive(Clone, Copy)]
enum Event {
    Bell,
    Launcher,
    Neighbour(usize),
    Status,
    Tick,
}

/// The control thread's state.
struct Control {
    job: Arc<Job>,
    runtime: Runtime,
    bell: PipeReader,
    /// Only under Tramline's launcher.
    listener: Option<Listener>,
    /// These two only under another launcher, or none.
    status: Option<StatusListener>,
    ring: Vec<Neighbour>,
    watchdog: Watchdog,
    detector: RingDetector,
    has_explained: bool,
}

impl Control {
    fn serve(mut self) {
        loop {
            match self.wait() {
                Event::Bell => {
                    let mut cause = [0];
                    match self.bell.read_exact(&mut cause).map(|()| cause[0]) {
                        Ok(CRASH) => crash::print(self.job.rank()),
                        Ok(QUIT) => self.quit(),
                        _ => return self.ring.iter().for_each(|neighbour| neighbour.send(None)),
                    }
                }
                Event::Tick => {
                    self.watchdog.tick(&self.job, &self.runtime);
                    if self.detector.may_begin(&self.job, &self.watchdog) {
                        self.pass(Token::Probe);
                    }
                }
                Event::Neighbour(index) => self.hear_neighbour(index),
                Event::Status => match self.status.as_ref().map(StatusListener::accept) {
                    Some(Ok(askers)) => {
                        askers.into_iter().for_each(|asker| asker.tell(&[self.runtime.activity()]))
                    }
                    _ => self.status = None,
                },
                Event::Launcher => match self.listener.as_ref().and_then(Listener::events) {
                    Some(events) => {
                        if events.iter().any(|event| matches!(event, LauncherEvent::Lost { .. })) {
                            thread::sleep(LOSS_DELAY);
                        }
                        events.into_iter().for_each(|event| self.hear_launcher(event))
                    }
                    None => self.listener = None,
                },
            }
        }
    }

    fn wait(&self) -> Event {
        let launcher = self.listener.iter().flat_map(Listener::descriptors).map(|fd| (Event::Launcher, fd));
        let ring = self.ring.iter().enumerate().map(|(index, one)| (Event::Neighbour(index), one.as_fd()));
        let status = self.status.iter().map(|status| (Event::Status, status.as_fd()));
        let sources =
            [(Event::Bell, self.bell.as_fd())].into_iter().chain(ring).chain(launcher).chain(status);
        let (events, mut set): (Vec<_>, Vec<_>) =
            sources.map(|(event, fd)| (event, PollFd::from_borrowed_fd(fd, PollFlags::IN))).unzip();
        let time = self.watchdog.time_left().and_then(|time| Timespec::try_from(time).ok());
        while poll(&mut set, time.as_ref()).is_err() {}
        set.iter().position(|fd| !fd.revents().is_empty()).map_or(Event::Tick, |index| events[index])
    }

    fn explain(&mut self) {
        self.has_explained = true;
        print(self.runtime.explain().into_iter().map(|line| format!("rank {} {line}", self.job.rank())));
    }

    fn quit(&mut self) {
        if !self.has_explained {
            self.explain();
            thread::sleep(LAST_WORDS);
        }
        let _ = kill_process(getpid(), Signal::QUIT);
    }

    fn hear_launcher(&mut self, event: LauncherEvent) {
        let (job, runtime) = (&self.job, &self.runtime);
        match event {
            LauncherEvent::Lost { rank, cause } if rank < job.size() => runtime.lose(rank, cause),
            LauncherEvent::Lost { .. } => {}
            LauncherEvent::Stopped { ranks, is_stopped } => {
                debug!("ranks {ranks:?} {}", if is_stopped { "are stopped" } else { "run again" });
                let peers = ranks.into_iter().filter(|&rank| rank < job.size() && rank != job.rank());
                peers.for_each(|rank| runtime.set_stopped(rank, is_stopped));
            }
            LauncherEvent::Explain => {
                self.explain();
                self.job.explained();
            }
            LauncherEvent::Describe => job.tell_stall(&Stall::Described(runtime.activity())),
            // If there is no account, the end of the stall has answered the question.
            LauncherEvent::Confirm(question) => {
                let blocked = self.watchdog.confirm(job, runtime);
                blocked.into_iter().for_each(|blocked| job.tell_stall(&Stall::Confirmed(question, blocked)));
            }
        }
    }

    fn hear_neighbour(&mut self, index: usize) {
        match self.ring[index].fate() {
            Fate::Alive(tokens) => tokens.into_iter().for_each(|token| self.take(token)),
            Fate::Left => self.ring.swap_remove(index).send(None),
            Fate::Dead => {
                thread::sleep(LAUNCHER_FIRST);
                let rank = self.ring[index].rank;
                let message = format!("rank {rank} ended without calling MPI_Finalize, or its host is lost");
                self.job.abort(1, &message, false)
            }
        }
    }

    fn pass(&mut self, token: Token) {
        match self.ring.iter().find(|neighbour| neighbour.is_next()) {
            Some(next) => next.send(Some(token)),
            None if self.job.size() == 1 => self.take(token),
            None => {}
        }
    }

    fn take(&mut self, token: Token) {
        let wave = match self.detector.take(token, &self.job, &self.watchdog) {
            Step::None => return,
            Step::Pass(token) => return self.pass(token),
            Step::Report(deadlock) => return self.report(&deadlock),
            Step::Answer(wave) => wave,
            Step::PassAndAnswer(wave) => {
                self.pass(Token::Confirm(wave));
                wave
            }
        };
        let answer = self.detector.answer(wave, &self.job, &self.runtime, &mut self.watchdog);
        self.take(answer);
    }

    /// Prints who waits for whom, and ends the job unless it might still go on.
    fn report(&self, deadlock: &Deadlock) {
        stdout::flush();
        print(deadlock.report().into_iter().map(|(_, line)| line));
        if deadlock.objection().is_none() {
            thread::sleep(LAST_WORDS);
            self.job.abort(DEADLOCKED, "the job was ended, since it is deadlocked", false);
        }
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
