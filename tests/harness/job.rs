//! Commands that run in the background while the case acts on them.

use crate::check::{abridged, within};
use crate::command::{Cmd, Output, cmd, quote, shell_status};
use crate::files::{read, scratch};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use std::fmt::Display;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::Child;

/// A rank's wrapper that forks, starts a daemon, and ignores polite signals.
pub const STUBBORN: &str = r#"sh -c 'trap "" INT TERM HUP; (setsid sleep 100 &); ./job hang & wait'"#;

/// A command in the background, in a process group of its own. Dropping it kills that group.
pub struct Job {
    child: Child,
    log: String,
    seconds: u64,
}

impl Cmd {
    /// Starts the command, with both outputs in the file `log`.
    pub fn spawn(&self, log: &str) -> Job {
        let file = File::create(log).unwrap();
        let mut command = self.command(false);
        let child = command.stderr(file.try_clone().unwrap()).stdout(file).process_group(0).spawn().unwrap();
        Job { child, log: log.into(), seconds: self.seconds }
    }
}

/// Starts `mpiexec` with marked ranks, and waits until each has written `ready` to the file `log`.
#[track_caller]
pub fn start(ranks: usize, arguments: impl Display) -> Job {
    let mark = quote(scratch());
    let job =
        cmd(format!("mpiexec --timeout 60 -x MARK={mark} -n {ranks} {arguments}")).timeout(90).spawn("log");
    let is_ready = within(20, || job.log().lines().filter(|line| line.contains("ready")).count() == ranks);
    assert!(is_ready && marked().len() >= ranks, "the ranks did not start:\n{}", job.log());
    job
}

/// The processes that have `MARK=` and this case's scratch folder in their environment.
pub fn marked() -> Vec<i32> {
    let mark = format!("MARK={}", scratch());
    let has_mark = |pid: &i32| {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|entry| entry == mark.as_bytes())
    };
    let entries = fs::read_dir("/proc").unwrap();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).filter(has_mark).collect()
}

/// Signals a process that this case started.
#[track_caller]
pub fn kill(pid: i32, signal: Signal) {
    kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
}

impl Job {
    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    #[track_caller]
    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal);
    }

    #[track_caller]
    pub fn signal_group(&self, signal: Signal) {
        kill_process_group(Pid::from_child(&self.child), signal).unwrap();
    }

    /// What it has written so far.
    pub fn log(&self) -> String {
        read(&self.log)
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits for the end, for as long as the command's time limit.
    #[track_caller]
    pub fn wait(mut self) -> Output {
        let seconds = self.seconds;
        assert!(
            within(seconds, || !self.is_running()),
            "timed out after {seconds} s\n{}",
            abridged(&self.log())
        );
        Output { status: shell_status(self.child.wait().unwrap()), text: self.log() }
    }

    /// Waits for the end, which must leave no marked process. The lines with `ready` are left out.
    #[track_caller]
    pub fn end(self) -> Output {
        let log = self.log.clone();
        let status = self.wait().status;
        assert!(
            within(20, || marked().is_empty()),
            "the job left the processes {:?}\n{}",
            marked(),
            read(&log)
        );
        let text = read(&log).lines().filter(|line| !line.contains("ready")).collect::<Vec<_>>().join("\n");
        Output { status, text }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        // Until the child is reaped, no other group can have its number.
        if self.is_running() {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}
