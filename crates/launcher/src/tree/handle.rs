//! One agent or relay, as its parent sees it: its start, its greeting and its end.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{
    Pid, Resource, Rlimit, Signal, WaitOptions, set_parent_process_death_signal, setrlimit, waitpid,
};
use tramline_settings::debug;

use super::Starter;
use crate::connection::{Connection, GREETING, VERSION};
use crate::failure::Failure;
use crate::fork::Standalone;
use crate::messages::ToHead;
use crate::placement::JobHost;
use crate::processes::kill_all;
use crate::remote::remote_command;
use crate::spec::Remote;
use crate::{agent, signals, slurm};

/// How long a remote shell may outlive an agent that is done, and one that is lost.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);
const KILL_TIMEOUT: Duration = Duration::from_millis(300);

/// The thread or process in which an agent runs, or through which it is reached.
enum LaunchMethod {
    Thread(JoinHandle<io::Result<()>>),
    Fork(Pid),
    Shell(Shell),
}

/// A running remote shell, such as `ssh` or `srun`.
struct Shell {
    child: Child,
    name: OsString,
    has_greeted: bool,
}

/// A parent's connection to an agent or a relay, and the means to end it.
pub struct AgentHandle {
    pub connection: Connection,
    method: LaunchMethod,
}

impl AgentHandle {
    pub fn local(standalone: Option<&Standalone>) -> io::Result<AgentHandle> {
        let (ours, theirs) = UnixStream::pair()?;
        let (connection, theirs) = (Connection::over(ours)?, Connection::over(theirs)?);
        let Some(standalone) = standalone else {
            let thread = thread::Builder::new().name("tramline-agent".into());
            let method = LaunchMethod::Thread(thread.spawn(|| agent::serve(theirs, false))?);
            return Ok(AgentHandle { connection, method });
        };
        let mut ours = Some(connection);
        let pid = standalone.fork(|| {
            // The agent must see the stream end if the head dies.
            ours = None;
            agent::serve(theirs, true).is_ok()
        })?;
        Ok(AgentHandle {
            connection: ours.expect("only the child closes it"),
            method: LaunchMethod::Fork(pid),
        })
    }

    /// Starts a remote shell, with `descriptors` as its limit on those.
    pub fn remote(starter: &Starter, host: &JobHost, descriptors: Rlimit) -> Result<AgentHandle, Failure> {
        let (words, host) = (remote_command(&starter.remote, &starter.agent, host), &host.name);
        debug!("starting the agent on {host}: {words:?}");
        let name = words[0].clone();
        let (ours, theirs) = UnixStream::pair()?;
        let (messages, stdout) = io::pipe()?;
        let mut command = Command::new(&name);
        command.args(&words[1..]).stdin(OwnedFd::from(theirs)).stdout(stdout);
        if let Remote::Slurm = starter.remote {
            slurm::set_environment(&mut command);
        }
        let prepare = move || {
            // The terminal's signals are for the head, which ends the job in good order.
            signals::block_only(&[]);
            signals::ignore(&[libc::SIGINT, libc::SIGQUIT]);
            setrlimit(Resource::Nofile, descriptors)?;
            Ok(set_parent_process_death_signal(Some(Signal::TERM))?)
        };
        // SAFETY: `prepare` only makes system calls, and allocates nothing.
        let child = unsafe { command.pre_exec(prepare) }.spawn().map_err(|error| {
            Failure::launcher(
                127,
                format!("cannot run {name:?} to reach {host}: {error}; install it, or use --rsh"),
            )
        })?;
        let mut connection = Connection::new(messages, ours)?;
        connection.stuffs = true;
        connection.set_timeout(Some(starter.timeout));
        Ok(AgentHandle { connection, method: LaunchMethod::Shell(Shell { child, name, has_greeted: false }) })
    }

    /// Whether the agent has yet to greet.
    pub fn is_connecting(&self) -> bool {
        matches!(self.method, LaunchMethod::Shell(Shell { has_greeted: false, .. }))
    }

    /// The next message, or what is wrong with the host.
    pub fn receive(&mut self) -> Result<Option<ToHead>, String> {
        while let LaunchMethod::Shell(shell @ Shell { has_greeted: false, .. }) = &mut self.method {
            let Some(line) = self.connection.reader.line() else { return Ok(None) };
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
        self.connection
            .receive()
            .map_err(|_| "sent a damaged message; the remote shell must pass bytes unchanged".into())
    }

    /// Waits for an agent that is done, or gets rid of one that is not. Says how it ended.
    pub fn close(self, is_done: bool) -> String {
        let is_closed = self.connection.is_closed();
        self.connection.shut_down();
        match self.method {
            LaunchMethod::Thread(thread) => match thread.join() {
                Ok(Err(error)) => format!("lost its agent: {error}"),
                _ => "lost its agent".into(),
            },
            LaunchMethod::Fork(pid) => {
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
            LaunchMethod::Shell(mut shell) => {
                let status = shell
                    .end(if is_done {
                        EXIT_TIMEOUT
                    } else if is_closed {
                        KILL_TIMEOUT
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
    fn end(&mut self, timeout: Duration) -> Option<ExitStatus> {
        let status = self.wait(timeout);
        if status.is_none() {
            signals::send(self.child.id() as i32, libc::SIGTERM);
            if self.wait(KILL_TIMEOUT).is_none() {
                let _ = self.child.kill().and_then(|()| self.child.wait());
            }
        }
        status
    }
}
