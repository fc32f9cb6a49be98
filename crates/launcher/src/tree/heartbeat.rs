//! Heartbeats from a child of the head, so that other hosts do not give up on a head that is only stopped.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixDatagram;
use std::time::{Duration, Instant};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, send, sendmsg,
};
use rustix::process::{
    Pid, Signal, WaitOptions, getpid, getppid, kill_process, set_parent_process_death_signal, setsid, waitpid,
};

use crate::fork::Standalone;
use crate::stuffing::HEARTBEAT;

/// The process that sends the heartbeats. It ends when this is dropped, or the head dies.
pub struct HeartbeatProcess {
    pid: Pid,
    /// Takes sockets to it.
    channel: UnixDatagram,
}

/// The sockets of the next message, if one comes before the channel's timeout.
fn receive_sockets(channel: &UnixDatagram) -> Vec<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let _ = recvmsg(channel, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty());
    match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(sockets)) => sockets.collect(),
        _ => Vec::new(),
    }
}

impl HeartbeatProcess {
    /// The child calls `close_rest`, which must close all that another process waits to see closed.
    pub fn start(standalone: &Standalone, period: Duration, close_rest: impl FnOnce()) -> io::Result<Self> {
        let (head, (channel, theirs)) = (getpid(), UnixDatagram::pair()?);
        theirs.set_read_timeout(Some(period / 2))?;
        let pid = standalone.fork(|| {
            let _ = (setsid(), set_parent_process_death_signal(Some(Signal::KILL)));
            close_rest();
            let (mut sockets, mut last) = (Vec::new(), Instant::now());
            while getppid() == Some(head) {
                sockets.extend(receive_sockets(&theirs));
                if last.elapsed() >= period / 2 {
                    last = Instant::now();
                    for socket in &sockets {
                        let _ = send(socket, &[HEARTBEAT], SendFlags::NOSIGNAL | SendFlags::DONTWAIT);
                    }
                }
            }
            true
        })?;
        Ok(HeartbeatProcess { pid, channel })
    }

    /// Has heartbeats sent into this socket from now on.
    pub fn add(&self, socket: BorrowedFd) {
        let (mut space, sockets) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [socket]);
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&sockets));
        let _ = sendmsg(&self.channel, &[IoSlice::new(&[0])], &mut control, SendFlags::DONTWAIT);
    }
}

impl Drop for HeartbeatProcess {
    fn drop(&mut self) {
        let _ = kill_process(self.pid, Signal::KILL);
        let _ = rustix::io::retry_on_intr(|| waitpid(Some(self.pid), WaitOptions::empty()));
    }
}
