//! Starts the ranks of a job, serves them PMI-1, forwards their output, and ends them all if one fails.
//!
//! A *head* leads the job, as Hydra's `mpiexec` does. One *agent* on each host looks after that host's ranks, as
//! Hydra's proxy does. They talk over a pair of descriptors, whether the agent is a thread, a fork, or at the far
//! end of `ssh`. In a job of many hosts, *relays* stand between them in a tree.

mod agent;
pub mod binding;
mod buffers;
mod connection;
pub mod directives;
mod distribution;
pub mod environment;
mod failure;
pub mod family;
mod fork;
mod head;
pub mod hosts;
mod launch;
mod messages;
mod placement;
mod poller;
mod preview;
pub mod processes;
mod remote;
mod signals;
mod slurm;
mod spec;
mod stuffing;
mod tree;

pub use distribution::{Distribution, Ranking};
pub use failure::{Cause, Failure};
pub use placement::{JobHost, MAX_RANKS, place};
pub use preview::preview;
pub use signals::is_ignored;
pub use spec::{Program, Remote, Sink, Spec, Stream};

/// Runs a job to its end. Any thread may call this, and several at once: it changes nothing in the process.
pub fn run(spec: &Spec, sink: Sink) -> Result<(), Failure> {
    head::run(spec, sink, None)
}

/// Runs a job as a launcher's whole work. Signals go on to the ranks, and whatever the ranks started
/// ends with the job, even if this process is killed.
///
/// # Safety
/// The process must have one thread, since this forks.
pub unsafe fn run_standalone(spec: &Spec, sink: Sink) -> Result<(), Failure> {
    // SAFETY: the caller promises one thread, and the head drops the proof before it starts another.
    head::run(spec, sink, Some(unsafe { fork::Standalone::new() }))
}

/// Acts as a host's agent on standard input and output. [`Spec::agent`] is a command that calls this.
///
/// # Safety
/// The process must have one thread, since this forks.
pub unsafe fn serve() -> std::io::Result<()> {
    let mut parent = match connection::Connection::of_agent() {
        // The job has ended before this host could greet, and the head has said why.
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => return Ok(()),
        parent => parent?,
    };
    match agent::Orders::receive(&mut parent)? {
        Some(orders) if orders.subtree.hosts.len() > 1 => {
            // SAFETY: the caller promises one thread, and a relay starts no other.
            tree::relay::serve(parent, orders, unsafe { fork::Standalone::new() })
        }
        Some(orders) => agent::obey(parent, orders, true),
        None => Ok(()),
    }
}
