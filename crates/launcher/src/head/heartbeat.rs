//! A child process that beats for the head, so that other hosts do not give up on a head that is only stopped.

use std::io;
use std::time::Duration;

use rustix::process::{
    Pid, Signal, WaitOptions, getpid, getppid, kill_process, set_parent_process_death_signal, setsid, waitpid,
};

use super::Alone;
use super::link::Link;

/// The process ends when this is dropped, or the head dies.
pub struct Heartbeat(Pid);

impl Heartbeat {
    pub fn start(_: &Alone, links: &mut [Option<Link>], period: Duration) -> io::Result<Heartbeat> {
        let head = getpid();
        // SAFETY: `Alone` stands for a process of one thread, so the child may do whatever the parent may.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                let _ = (setsid(), set_parent_process_death_signal(Some(Signal::KILL)));
                // It must hold open nothing that another process waits to see closed.
                let outlets: Vec<_> =
                    links.iter_mut().filter_map(|link| link.take()?.channel.into_beats()).collect();
                while getppid() == Some(head) {
                    std::thread::sleep(period);
                    outlets.iter().for_each(|outlet| outlet.beat());
                }
                // SAFETY: ends the child, which must not return into its parent's work.
                unsafe { libc::_exit(0) }
            }
            pid => Ok(Heartbeat(Pid::from_raw(pid).expect("a child's number"))),
        }
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        let _ = kill_process(self.0, Signal::KILL);
        let _ = rustix::io::retry_on_intr(|| waitpid(Some(self.0), WaitOptions::empty()));
    }
}
