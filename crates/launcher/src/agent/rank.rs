//! One rank, as its agent sees it.

use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::time::Instant;

use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::output::Output;
use crate::channel::{Backlog, Inlet};
use crate::{Cause, processes, signals};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Started,
    Joined,
    Finalized,
    Aborted,
}

pub struct Rank {
    pub number: u32,
    pub appnum: u32,
    pub stage: Stage,
    pub is_running: bool,
    /// The process that joined the job, which a wrapper may have started.
    pub member: Option<i32>,
    /// Whether the head has been told that this process is stopped.
    pub is_stopped: bool,
    /// Whether it has started up and takes news.
    pub listens: bool,
    pub is_in_barrier: bool,
    /// Whether it has died, and the job goes on without it.
    pub is_lost: bool,
    pub owes_explanation: bool,
    pub requests: Inlet,
    pub replies: Backlog,
    pub outputs: [Output; 2],
    /// Readable once the process has ended, for an agent that cannot use SIGCHLD.
    pub end: Option<OwnedFd>,
    /// Readable once the process that joined has ended, if that is not the one that was started.
    pub wrapped: Option<OwnedFd>,
    /// A failure to report at this time, since a better account of it may come first.
    pub suspicion: Option<(Instant, Cause)>,
    pub process: Process,
}

/// A child that is reaped only when dropped, so until then its number is nobody else's.
pub struct Process {
    pub child: Child,
    pub leads_group: bool,
}

impl Process {
    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: i32) {
        let pid = self.child.id() as i32;
        signals::send(if self.leads_group { -pid } else { pid }, signal);
    }

    /// How it ended, if it has.
    pub fn fate(&self) -> io::Result<Option<Cause>> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        Ok(waitid(WaitId::Pid(self.pid()), options)?.map(|status| match status.terminating_signal() {
            Some(signal) => Cause::Killed(signal),
            None => Cause::Exited(status.exit_status().unwrap_or(1)),
        }))
    }

    pub fn kill(&mut self) {
        self.signal(libc::SIGKILL);
        // It may have left its group.
        let _ = self.child.kill();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        let _ = self.child.wait();
    }
}

impl Rank {
    pub fn new(
        number: u32,
        appnum: u32,
        mut process: Process,
        pmi: UnixStream,
        out: OwnedFd,
        prompts: bool,
    ) -> io::Result<Rank> {
        let err = process.child.stderr.take().expect("a rank's standard error is a pipe");
        Ok(Rank {
            number,
            appnum,
            stage: Stage::Started,
            is_running: true,
            member: None,
            is_stopped: false,
            listens: false,
            is_in_barrier: false,
            is_lost: false,
            owes_explanation: false,
            requests: Inlet::new(pmi)?,
            replies: Backlog::default(),
            outputs: [Output::new(out, prompts)?, Output::new(err, prompts)?],
            end: None,
            wrapped: None,
            suspicion: None,
            process,
        })
    }

    /// The process that wrote the next request.
    pub fn next_asker(&self) -> Option<Pid> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmCredentials(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let socket = self.requests.fd.as_ref()?;
        let peeked = recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::PEEK).ok()?;
        // At the end of the stream the credentials name no process.
        (peeked.bytes > 0).then(|| control.drain())?.find_map(|message| match message {
            RecvAncillaryMessage::ScmCredentials(credentials) => Some(credentials.pid),
            _ => None,
        })
    }

    /// Whether it is on its way out, without having said why.
    pub fn is_dying(&self) -> bool {
        let process = || processes::Process::find(self.process.pid().as_raw_pid());
        self.is_running && self.stage == Stage::Joined && process().is_some_and(|process| process.is_exiting)
    }

    pub fn flush_replies(&mut self) {
        if let Some(socket) = &self.requests.fd {
            self.replies.flush(socket);
        }
    }
}
