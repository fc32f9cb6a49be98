//! Runs commands, reads their lines, and leaves none of their processes behind.

use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, Signal, WaitOptions};
use tramline_launcher::processes::{Process, kill_all};

use crate::bench::results::{Problem, Trouble};

/// How long a launcher has to end its own ranks, which may be on other hosts.
const GRACE: Duration = Duration::from_secs(2);
const MAX_LINE: u64 = 4096;
/// The exit status of a program that found wrong data.
const WRONG: i32 = 86;

/// A line of a job's output, or its end.
enum Event {
    Line(String),
    Exit(io::Result<ExitStatus>, Instant),
}

/// The commands that this process runs.
pub struct Jobs {
    signal: Arc<AtomicUsize>,
    /// The sessions of those that have not ended.
    sessions: Mutex<Vec<i32>>,
}

fn start(mut command: Command) -> io::Result<(Pid, mpsc::Receiver<Event>, Instant)> {
    let (reader, writer) = io::pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    // SAFETY: between fork and exec this makes two system calls, and allocates nothing.
    unsafe {
        command.pre_exec(|| {
            process::setsid()?;
            Ok(process::set_parent_process_death_signal(Some(Signal::TERM))?)
        })
    };
    let began = Instant::now();
    let mut child = command.spawn()?;
    let (pid, (exits, events)) = (Pid::from_child(&child), mpsc::sync_channel(256));
    let lines = exits.clone();
    thread::spawn(move || {
        let status = child.wait();
        let _ = exits.send(Event::Exit(status, Instant::now()));
    });
    thread::spawn(move || {
        let (mut reader, mut line) = (BufReader::new(reader), Vec::new());
        while reader.by_ref().take(MAX_LINE).read_until(b'\n', &mut line).is_ok_and(|count| count > 0)
            && lines.send(Event::Line(String::from_utf8_lossy(&line).trim().into())).is_ok()
        {
            line.clear();
        }
    });
    Ok((pid, events, began))
}

impl Jobs {
    /// From now on a signal to end ends the jobs at hand, and this process adopts orphans.
    pub fn new() -> io::Result<Jobs> {
        let signal = Arc::default();
        let heeded = [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT].map(Signal::as_raw);
        for number in heeded.into_iter().filter(|&number| !tramline_launcher::is_ignored(number)) {
            signal_hook::flag::register_usize(number, Arc::clone(&signal), number as usize)?;
        }
        process::set_child_subreaper(Some(process::getpid()))?;
        Ok(Jobs { signal, sessions: Mutex::default() })
    }

    fn sessions(&self) -> MutexGuard<'_, Vec<i32>> {
        self.sessions.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Kills what the job of `ended` left. Its orphans have become children of this process, in other sessions.
    fn sweep(&self, ended: Pid) {
        let mut sessions = self.sessions();
        sessions.retain(|&session| session != ended.as_raw_nonzero().get());
        let Some(own) = Process::find(process::getpid().as_raw_nonzero().get()) else { return };
        let is_orphan = |other: &Process| {
            other.parent == own.pid && other.session != own.session && !sessions.contains(&other.session)
        };
        // One that has ended is reaped instead.
        let is_left = |other: &Process| {
            is_orphan(other)
                && !matches!(process::waitpid(Pid::from_raw(other.pid), WaitOptions::NOHANG), Ok(Some(_)))
        };
        let deadline = Instant::now() + GRACE;
        while kill_all(is_left) > 0 && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
    }

    /// The signal that asked this process to end, if one has.
    pub fn interruption(&self) -> Option<u8> {
        Some(self.signal.load(Relaxed) as u8).filter(|&number| number != 0)
    }

    /// Runs a command, and says how long it took. `take` gets each line, and says whether it shows progress:
    /// `limit` is for the time without any. The other lines explain a failure.
    pub fn run(
        &self,
        command: Command,
        limit: Duration,
        mut take: impl FnMut(&str) -> bool,
    ) -> Result<Duration, Problem> {
        let program = command.get_program().to_owned();
        let mut sessions = self.sessions();
        let (pid, events, began) = start(command)
            .map_err(|error| Trouble::Failed.because(format!("cannot run {program:?}: {error}")))?;
        sessions.push(pid.as_raw_nonzero().get());
        drop(sessions);
        let (mut deadline, mut signals) = (began + limit, [Signal::TERM, Signal::KILL].into_iter());
        let (mut exit, mut is_stopped, mut is_wrong, mut said) = (None, false, false, String::new());
        loop {
            match events.recv_timeout(Duration::from_millis(100)) {
                Ok(Event::Line(_)) if is_stopped => {}
                Ok(Event::Line(line)) if line.starts_with("WRONG ") => is_wrong = true,
                Ok(Event::Line(line)) if take(&line) => {
                    (deadline, said) = (Instant::now() + limit, String::new())
                }
                Ok(Event::Line(line)) if said.len() < 300 && line.contains(char::is_alphanumeric) => {
                    said.push(' ');
                    said.extend(line.chars().take(300));
                }
                Ok(Event::Exit(status, at)) => {
                    exit = Some((status, at - began));
                    self.sweep(pid);
                    deadline = Instant::now() + GRACE;
                }
                Err(mpsc::RecvTimeoutError::Disconnected) => break,
                _ => {}
            }
            if Instant::now() > deadline || (!is_stopped && exit.is_none() && self.interruption().is_some()) {
                let Some(signal) = signals.next().filter(|_| exit.is_none()) else { break };
                let _ = process::kill_process_group(pid, signal);
                (is_stopped, deadline) = (true, Instant::now() + GRACE);
            }
        }
        let said = if said.is_empty() { said } else { format!(":{said}") };
        match exit {
            _ if is_wrong => Err(Trouble::WrongData.because("a rank did not get what was sent")),
            Some((Ok(status), took)) if !is_stopped => match status.code() {
                Some(0) => Ok(took),
                Some(WRONG) => Err(Trouble::WrongData.because("a rank did not get what was sent")),
                _ => Err(Trouble::Failed.because(format!("{status}{said}"))),
            },
            Some((Err(error), _)) => Err(Trouble::Failed.because(error.to_string())),
            _ => Err(Trouble::TimedOut.because(format!("ended after {} s{said}", limit.as_secs_f64()))),
        }
    }
}
