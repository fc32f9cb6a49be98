//! Starting ranks.

mod builder;
pub(crate) mod entry;
mod rank;
mod with;

use std::io::Write;
use std::panic::catch_unwind;
use std::sync::mpsc;

use tramline_bootstrap::Job;
use tramline_launcher::{Cause, Failure, MAX_RANKS, Program, Spec, Stream};

use crate::{Comm, Error, ErrorKind, Result};
pub use builder::{Builder, LogLevel, OnDeadlock, Provider};
use rank::Body;
pub use rank::RankResult;
pub(crate) use rank::panic_text;
pub use with::launch_with;

/// How many of the ranks' lines the error of a job that ran out of time repeats.
const MAX_ACCOUNT_LINES: usize = 100;

/// Runs `body` in each of `ranks` new processes on this host, and waits for them. Any thread may call it, as
/// often as it likes, so it serves in `main` and in a `#[test]` alike.
///
/// A rank is this executable started again, with the same arguments and environment. It runs `body` and not
/// `main`, so statics have their first values. Its output is printed here, and its input is empty.
///
/// If a rank returns an error, panics or dies, all ranks end, and the error names the rank and the cause.
///
/// If `mpiexec` or Slurm started this process, it joins that job instead, whatever its size, and runs `body`
/// itself. It can do that once, and a failure then ends this process too. Only there does `body` see what `main` has set
/// up, so pass that with [`launch_with`].
///
/// ```
/// let failed = tramline::launch(3, |world| {
///     assert!(world.rank() != 2, "out of cheese");
///     Ok(world.barrier()?)
/// });
/// let error = failed.unwrap_err();
/// assert_eq!((error.kind(), error.peer()), (tramline::ErrorKind::RankFailed, Some(2)));
/// assert!(error.to_string().contains("out of cheese"));
/// ```
///
/// Another process cannot see this one's variables:
///
/// ```compile_fail,E0308
/// let steps = 10;
/// let _ = tramline::launch(2, |_| Ok(println!("{steps}")));
/// ```
pub fn launch(ranks: usize, body: fn(Comm) -> RankResult) -> Result<()> {
    Builder::new().launch(ranks, body)
}

/// The path of this executable.
pub(crate) fn executable() -> Result<std::path::PathBuf> {
    std::env::current_exe().map_err(|error| Error::other(format!("cannot find this executable: {error}")))
}

/// Starts a job whose ranks run `body`, with some more variables, and waits for it.
fn start(builder: &Builder, ranks: usize, body: Body, mut variables: Vec<(&str, String)>) -> Result<()> {
    let settings = builder.settings()?;
    // This fails in a rank, and under a launcher that cannot be joined: each process would start a job.
    Job::join().map_err(Error::other)?;
    if !(1..=MAX_RANKS as usize).contains(&ranks) {
        return Err(Error::invalid(format!("a job has from 1 to {MAX_RANKS} ranks, not {ranks}")));
    }
    variables.push((entry::VARIABLE, entry::locate(body as usize)?));
    let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
    let chosen = settings.variables().into_iter().map(|(name, value)| (name.into(), value.into()));
    let program = Program {
        command: executable()?.into(),
        arguments: std::env::args_os().skip(1).collect(),
        ranks: ranks as u32,
        variables: chosen.chain(variables).collect(),
        ..Program::default()
    };
    let (&Builder { timeout, keep_going, .. }, peer_timeout) = (builder, settings.peer_timeout);
    let (keep, accounts) = mpsc::sync_channel(MAX_ACCOUNT_LINES);
    let sink = move |rank, stream, bytes: &[u8]| {
        if stream == Stream::Err {
            accounts_in(rank, bytes).into_iter().for_each(|line| drop(keep.try_send(line)));
        }
        show(stream, bytes)
    };
    let spec = Spec { timeout, keep_going, peer_timeout, ..Spec::new(vec![program]) };
    tramline_launcher::run(&spec, Box::new(sink))
        .map_err(|failure| explain(failure, accounts.try_iter().collect()))
}

/// The lines in which a rank says what it waits for, as it does when the job is deadlocked or runs out of time.
fn accounts_in(rank: u32, bytes: &[u8]) -> Vec<String> {
    let (text, start) = (String::from_utf8_lossy(bytes), format!("tramline: rank {rank} "));
    text.lines().filter_map(|line| Some(format!("\nrank {rank} {}", line.strip_prefix(&start)?))).collect()
}

/// Only the macros reach a test harness's capture, and they take only text.
fn show(stream: Stream, bytes: &[u8]) -> std::io::Result<()> {
    match (stream, str::from_utf8(bytes)) {
        (Stream::Out, Ok(text)) => {
            catch_unwind(|| print!("{text}")).map_err(|_| std::io::ErrorKind::BrokenPipe.into())
        }
        (Stream::Err, Ok(text)) => {
            catch_unwind(|| eprint!("{text}")).map_err(|_| std::io::ErrorKind::BrokenPipe.into())
        }
        (Stream::Out, Err(_)) => std::io::stdout().write_all(bytes),
        (Stream::Err, Err(_)) => std::io::stderr().write_all(bytes),
    }
}

fn explain(failure: Failure, accounts: String) -> Error {
    let (kind, rank) = (ErrorKind::RankFailed, failure.rank.map(|rank| rank as usize));
    match (&failure.cause, rank) {
        (Cause::TimedOut(_) | Cause::Deadlock, _) => {
            Error::new(ErrorKind::TimedOut, format!("{failure}{accounts}"), None)
        }
        (Cause::Unfinalized, Some(peer)) => {
            Error::new(kind, format!("rank {peer} exited before its function returned"), rank)
        }
        (Cause::Launcher { .. }, _) | (_, None) => Error::other(failure),
        _ => Error::new(kind, failure, rank),
    }
}
