//! The head's hold on one agent: starting it, hearing it, and seeing it off.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions, set_parent_process_death_signal, waitpid};
use tramline_settings::debug;

use super::Alone;
use crate::channel::{Channel, GREETING, VERSION};
use crate::messages::Report;
use crate::processes::kill_all;
use crate::{Failure, Remote, Spec, agent, signals};

/// How long a remote shell may outlive an agent that is done, and one that is lost.
const FAREWELL: Duration = Duration::from_secs(2);
const DISMISSAL: Duration = Duration::from_millis(300);

enum Carrier {
    Thread(JoinHandle<io::Result<()>>),
    Fork(Pid),
    Shell(Shell),
}

struct Shell {
    child: Child,
    name: OsString,
    has_greeted: bool,
}

pub struct Link {
    pub channel: Channel,
    carrier: Carrier,
}

/// A word that a shell takes as it is.
fn quoted(word: &OsString) -> Vec<u8> {
    let parts: Vec<_> = word.as_bytes().split(|&byte| byte == b'\'').collect();
    [b"'", &parts.join(&b"'\\''"[..])[..], b"'"].concat()
}

fn remote_command(spec: &Spec, host: &str) -> Vec<OsString> {
    match &spec.remote {
        Remote::Shell(shell) => {
            let line = spec.agent.iter().map(quoted).collect::<Vec<_>>().join(&b' ');
            [&shell[..], &[host.into(), OsString::from_vec(line)]].concat()
        }
        Remote::Slurm => {
            let srun = "srun --nodes=1 --ntasks=1 --ntasks-per-node=1 --overlap --whole --cpu-bind=none \
                --mpi=none --export=ALL --quiet --nodelist";
            srun.split(' ').chain([host]).map(OsString::from).chain(spec.agent.clone()).collect()
        }
    }
}

impl Link {
    pub fn local(alone: Option<&Alone>) -> io::Result<Link> {
        let (ours, theirs) = UnixStream::pair()?;
        let (channel, theirs) = (Channel::over(ours)?, Channel::over(theirs)?);
        if alone.is_none() {
            let thread = thread::Builder::new().name("tramline-agent".into());
            return Ok(Link {
                channel,
                carrier: Carrier::Thread(thread.spawn(|| agent::serve(theirs, false))?),
            });
        }
        // SAFETY: `Alone` stands for a process of one thread, so the child may do whatever the parent may.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                drop(channel);
                let served = std::panic::catch_unwind(|| agent::serve(theirs, true).is_ok());
                // SAFETY: ends the child, which must not return into its parent's work.
                unsafe { libc::_exit(i32::from(!served.unwrap_or(false))) }
            }
            pid => {
                Ok(Link { channel, carrier: Carrier::Fork(Pid::from_raw(pid).expect("a child's number")) })
            }
        }
    }

    pub fn remote(spec: &Spec, host: &str) -> Result<Link, Failure> {
        let words = remote_command(spec, host);
        debug!("starting the agent on {host}: {words:?}");
        let name = words[0].clone();
        let (ours, theirs) = UnixStream::pair()?;
        let (reports, mouth) = io::pipe()?;
        let mut command = Command::new(&name);
        command.args(&words[1..]).stdin(OwnedFd::from(theirs)).stdout(mouth);
        // With this, srun would put labels into the messages.
        command.env_remove("SLURM_LABELIO");
        let prepare = || {
            // The terminal's signals are for the head, which ends the job in good order.
            signals::block_only(&[]);
            signals::ignore(&[libc::SIGINT, libc::SIGQUIT]);
            Ok(set_parent_process_death_signal(Some(Signal::TERM))?)
        };
        // SAFETY: `prepare` only makes system calls, and allocates nothing.
        let child = unsafe { command.pre_exec(prepare) }.spawn().map_err(|error| {
            Failure::launcher(
                127,
                format!("cannot run {name:?} to reach {host}: {error}; install it, or use --rsh"),
            )
        })?;
        let mut channel = Channel::new(reports, ours)?;
        (channel.patience, channel.stuffs) = (Some(spec.peer_timeout), true);
        Ok(Link { channel, carrier: Carrier::Shell(Shell { child, name, has_greeted: false }) })
    }

    /// Whether the agent has yet to say its first word.
    pub fn is_connecting(&self) -> bool {
        matches!(self.carrier, Carrier::Shell(Shell { has_greeted: false, .. }))
    }

    /// The next report, or what is wrong with the host.
    pub fn receive(&mut self) -> Result<Option<Report>, String> {
        while let Carrier::Shell(shell @ Shell { has_greeted: false, .. }) = &mut self.carrier {
            let Some(line) = self.channel.inlet.line() else { return Ok(None) };
            match line.trim_end().strip_prefix(GREETING) {
                Some(VERSION) => shell.has_greeted = true,
                Some(other) => {
                    return Err(format!("has Tramline {other}, but this one has {VERSION}; use one version"));
                }
                None if line.trim().is_empty() => {}
                // The remote shell's start-up files said this.
                None => drop(io::stderr().write_all(line.as_bytes())),
            }
        }
        self.channel
            .receive()
            .map_err(|_| "sent a damaged message; the remote shell must pass bytes unchanged".into())
    }

    /// Waits for an agent that is done, or gets rid of one that is not. Says how it ended.
    pub fn close(self, is_done: bool) -> String {
        let is_closed = self.channel.is_closed();
        self.channel.shut_down();
        match self.carrier {
            Carrier::Thread(thread) => match thread.join() {
                Ok(Err(error)) => format!("lost its agent: {error}"),
                _ => "lost its agent".into(),
            },
            Carrier::Fork(pid) => {
                let session = pid.as_raw_pid();
                // A killed agent leaves what its ranks started. Until it is reaped, the session is its own.
                while !is_done
                    && is_closed
                    && kill_all(|other| other.session == session && !other.is_exiting) > 0
                {}
                let ended = rustix::io::retry_on_intr(|| waitpid(Some(pid), WaitOptions::empty()));
                match ended.ok().flatten().and_then(|(_, status)| status.terminating_signal()) {
                    Some(signal) => format!("lost its agent to {}", signals::name(signal)),
                    None => "lost its agent".into(),
                }
            }
            Carrier::Shell(mut shell) => {
                let status = shell
                    .end(if is_done {
                        FAREWELL
                    } else if is_closed {
                        DISMISSAL
                    } else {
                        Duration::ZERO
                    })
                    .map_or("its output closed".into(), |status| status.to_string());
                match shell.has_greeted {
                    true => format!("was lost: {:?} ended ({status})", shell.name),
                    false => format!(
                        "did not start its agent: {:?} ended ({status}); it must reach the host, and find Tramline \
                         at the same path there",
                        shell.name
                    ),
                }
            }
        }
    }
}

impl Shell {
    fn wait(&mut self, limit: Duration) -> Option<ExitStatus> {
        let (began, mut pause) = (Instant::now(), Duration::from_micros(100));
        loop {
            match self.child.try_wait() {
                Ok(None) if began.elapsed() < limit => thread::sleep(pause),
                ended => return ended.ok().flatten(),
            }
            pause = (pause * 2).min(Duration::from_millis(5));
        }
    }

    /// Its status, if it ends by itself.
    fn end(&mut self, patience: Duration) -> Option<ExitStatus> {
        let status = self.wait(patience);
        if status.is_none() {
            signals::send(self.child.id() as i32, libc::SIGTERM);
            if self.wait(DISMISSAL).is_none() {
                let _ = self.child.kill().and_then(|()| self.child.wait());
            }
        }
        status
    }
}
