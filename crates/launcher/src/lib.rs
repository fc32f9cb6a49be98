//! Starts the ranks of a job, serves them PMI-1, carries their output, and ends them all if one fails.
//!
//! A *head* leads the job, and one *agent* on each host looks after that host's ranks. They talk over a
//! pair of descriptors, whether the agent is a thread, a fork, or at the far end of `ssh`.

mod agent;
mod beats;
mod channel;
mod failure;
mod head;
pub mod hosts;
mod messages;
mod placement;
pub mod processes;
mod signals;
mod spec;
mod waiting;

pub use failure::{Cause, Failure};
pub use placement::MAX_RANKS;
pub use signals::is_ignored;
pub use spec::{Program, Remote, Spec, Stream};

/// Takes `(rank, stream, bytes)`: whole lines, but for a last one with no end, one of over 1 MiB, and
/// those of [`Spec::prompts`]. It runs on a thread of its own. While it blocks the ranks' writes wait,
/// and an error ends the job.
pub type Sink = Box<dyn FnMut(u32, Stream, &[u8]) -> std::io::Result<()> + Send>;

/// Runs a job to its end. Any thread may call this, and several at once: it changes nothing in the process.
pub fn run(spec: &Spec, sink: Sink) -> Result<(), Failure> {
    head::run(spec, sink, None)
}

/// Runs a job as a launcher's whole work. Signals go on to the ranks, and whatever the ranks started
/// ends with the job, even if this process is killed.
///
/// # Safety
/// The process must have one thread, since this forks.
pub unsafe fn run_alone(spec: &Spec, sink: Sink) -> Result<(), Failure> {
    head::run(spec, sink, Some(head::Alone))
}

/// Acts as a host's agent on standard input and output. [`Spec::agent`] is a command that calls this.
pub fn serve() -> std::io::Result<()> {
    match channel::Channel::of_agent() {
        // The job has ended before this host could greet, and the head has said why.
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        head => agent::serve(head?, true),
    }
}
