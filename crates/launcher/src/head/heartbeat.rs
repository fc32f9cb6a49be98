//! Heartbeats from a child of the head, so that other hosts do not give up on a head that is only stopped.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::net::{SendFlags, send};
use rustix::process::{
    Pid, Signal, WaitOptions, getpid, getppid, kill_process, set_parent_process_death_signal, setsid, waitpid,
};

use crate::fork::Standalone;
use crate::stuffing::HEARTBEAT;

/// The process that sends the heartbeats. It ends when this is dropped, or the head dies.
pub struct HeartbeatProcess(Pid);

impl HeartbeatProcess {
    /// The child calls `keep_sockets`, which must close all else that another process waits to see closed.
    pub fn start(
        standalone: &Standalone,
        period: Duration,
        keep_sockets: impl FnOnce() -> Vec<OwnedFd>,
    ) -> io::Result<HeartbeatProcess> {
        let head = getpid();
        let child = standalone.fork(|| {
            let _ = (setsid(), set_parent_process_death_signal(Some(Signal::KILL)));
            let sockets = keep_sockets();
            while getppid() == Some(head) {
                std::thread::sleep(period);
                for socket in &sockets {
                    let _ = send(socket, &[HEARTBEAT], SendFlags::NOSIGNAL | SendFlags::DONTWAIT);
                }
            }
            true
        });
        child.map(HeartbeatProcess)
    }
}

impl Drop for HeartbeatProcess {
    fn drop(&mut self) {
        let _ = kill_process(self.0, Signal::KILL);
        let _ = rustix::io::retry_on_intr(|| waitpid(Some(self.0), WaitOptions::empty()));
    }
}
