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
use crate::buffers::{Reader, WriteQueue};
use crate::failure::Cause;
use crate::spec::Stream;
use crate::{processes, signals};

/// How far a rank has come with PMI.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PmiState {
    Started,
    Initialized,
    Finalized,
    Aborted,
}

/// One rank: its process, its PMI connection and its outputs.
pub struct Rank {
    pub number: u32,
    pub appnum: u32,
    pub state: PmiState,
    pub is_running: bool,
    /// The PMI client, which a wrapper may have started.
    pub client_pid: Option<i32>,
    /// Whether the head has been told that this process is stopped.
    pub is_stopped: bool,
    /// Whether it has started up and takes launcher events.
    pub listens: bool,
    pub is_in_barrier: bool,
    /// Whether it has died, and the job goes on without it.
    pub is_lost: bool,
    pub owes_explanation: bool,
    pub requests: Reader,
    pub replies: WriteQueue,
    outputs: [Output; 2],
    /// Readable once the process has ended, for an agent that cannot use SIGCHLD.
    pub pidfd: Option<OwnedFd>,
    /// Readable once the PMI client has ended, if that is not the process that was started.
    pub client_pidfd: Option<OwnedFd>,
    /// A failure to report at this time, since a better account of it may come first.
    pub deferred_failure: Option<(Instant, Cause)>,
    pub process: RankProcess,
}

/// A rank's process. It is reaped only when dropped, so until then its number is nobody else's.
pub struct RankProcess {
    pub child: Child,
    pub leads_group: bool,
}

impl RankProcess {
    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: i32) {
        let pid = self.child.id() as i32;
        signals::send(if self.leads_group { -pid } else { pid }, signal);
    }

    /// How it ended, if it has.
    pub fn exit_cause(&self) -> io::Result<Option<Cause>> {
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

impl Drop for RankProcess {
    fn drop(&mut self) {
        self.kill();
        let _ = self.child.wait();
    }
}

impl Rank {
    pub fn new(
        number: u32,
        appnum: u32,
        mut process: RankProcess,
        pmi: UnixStream,
        out: OwnedFd,
        prompts: bool,
    ) -> io::Result<Rank> {
        let err = process.child.stderr.take().expect("a rank's standard error is a pipe");
        Ok(Rank {
            number,
            appnum,
            state: PmiState::Started,
            is_running: true,
            client_pid: None,
            is_stopped: false,
            listens: false,
            is_in_barrier: false,
            is_lost: false,
            owes_explanation: false,
            requests: Reader::new(pmi)?,
            replies: WriteQueue::default(),
            outputs: [Output::new(out, prompts)?, Output::new(err, prompts)?],
            pidfd: None,
            client_pidfd: None,
            deferred_failure: None,
            process,
        })
    }

    /// The process that wrote the next request.
    pub fn next_sender(&self) -> Option<Pid> {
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
        self.is_running
            && self.state == PmiState::Initialized
            && process().is_some_and(|process| process.is_exiting)
    }

    pub fn takes_events(&self) -> bool {
        self.listens && self.is_running && !self.is_lost && self.state == PmiState::Initialized
    }

    pub fn output(&mut self, stream: Stream) -> &mut Output {
        &mut self.outputs[stream as usize]
    }
}
