//! What an agent can do when it has a process to itself: adopt orphans, and leave none.

use std::io;

use rustix::process::{
    Pid, Resource, Rlimit, WaitOptions, getpid, getrlimit, set_child_subreaper, setrlimit, setsid, wait,
    waitpid,
};

use crate::processes::kill_all;
use crate::signals::{self, SignalFd};

/// The agent's process as the parent of every orphan among its descendants (`PR_SET_CHILD_SUBREAPER`).
pub struct Subreaper {
    pub signals: SignalFd,
    /// The limit on descriptors that ranks should get.
    pub descriptors: Rlimit,
}

impl Subreaper {
    pub fn new() -> io::Result<Subreaper> {
        // Whatever kills the launcher's process group must spare the agent, which cleans up after it.
        // Under a remote shell the agent leads a group already, and this fails.
        let _ = setsid();
        set_child_subreaper(Some(getpid()))?;
        let descriptors = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: descriptors.maximum, ..descriptors });
        // If ignored, the first would lose the ranks' statuses, and the ranks would ignore the others too.
        signals::restore_default(&[libc::SIGCHLD, libc::SIGINT, libc::SIGQUIT]);
        let signals = SignalFd::catch(&[libc::SIGCHLD, libc::SIGTERM, libc::SIGINT, libc::SIGHUP])?;
        Ok(Subreaper { signals, descriptors })
    }

    /// Collects the children that have ended and are not ranks.
    pub fn reap_orphans(&self, is_rank: impl Fn(Pid) -> bool) {
        let children = std::fs::read_to_string("/proc/thread-self/children").unwrap_or_default();
        let children = children.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?));
        for pid in children.filter(|&pid| !is_rank(pid)) {
            let _ = waitpid(Some(pid), WaitOptions::NOHANG);
        }
    }
}

impl Drop for Subreaper {
    /// Kills every descendant. When a child dies, its own children become ours.
    fn drop(&mut self) {
        let own = std::process::id() as i32;
        while let Ok(ended) = wait(WaitOptions::NOHANG) {
            if ended.is_none()
                && (kill_all(|process| process.parent == own) == 0 || wait(WaitOptions::empty()).is_err())
            {
                return;
            }
        }
    }
}
