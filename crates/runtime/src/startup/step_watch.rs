//! Noticing, under `srun`, that a rank of this host has ended before start-up is over.
//!
//! Slurm would leave the other ranks in their barrier for ever, and the [ring](super::ring) does not exist yet.
//! But a step's tasks on a host are all children of one `slurmstepd`, which starts none before it has forked all.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{env, fs};

use tramline_bootstrap::{Job, without_signals};

const PERIOD: Duration = Duration::from_secs(1);

/// A thread that aborts the job when a task is missing. It ends when this is dropped.
pub struct StepWatch(Option<(Sender<()>, JoinHandle<()>)>);

/// How many children a process has, if `/proc` tells.
fn count_children(pid: i32) -> Option<usize> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).ok()?;
    let count = |thread: fs::DirEntry| {
        Some(fs::read_to_string(thread.path().join("children")).ok()?.split_whitespace().count())
    };
    threads.map(|thread| count(thread.ok()?)).sum()
}

impl StepWatch {
    /// Gives `None` under any other launcher.
    pub fn start(job: &Arc<Job>) -> Option<StepWatch> {
        let tasks = env::var("SLURM_GTIDS").ok()?.split(',').count();
        let daemon = job.slurm_daemon().filter(|_| tasks > 1)?.as_raw_pid();
        let (job, (running, stopped)) = (job.clone(), channel());
        let watch = move || {
            // The kernel's list may skip a child while another ends, so one look is not enough.
            let mut was_short = false;
            while stopped.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                let is_short = count_children(daemon).is_some_and(|children| children < tasks);
                if is_short && was_short {
                    job.abort(1, "another rank on this host has ended before finishing MPI_Init", false);
                }
                was_short = is_short;
            }
        };
        let thread = without_signals(|| thread::Builder::new().name("tramline-watch".into()).spawn(watch));
        Some(StepWatch(Some((running, thread.ok()?))))
    }
}

impl Drop for StepWatch {
    fn drop(&mut self) {
        if let Some((running, thread)) = self.0.take() {
            drop(running);
            let _ = thread.join();
        }
    }
}
