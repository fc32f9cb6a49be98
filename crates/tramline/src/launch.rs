//! Starting ranks, and being one.

use std::cell::Cell;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use tramline_bootstrap::Job;
use tramline_launcher::{Cause, Failure, MAX_RANKS, Program, Spec, Stream};
use tramline_settings::Settings;

use crate::comm::Handle;
use crate::{Builder, Comm, Error, ErrorKind, Result};

/// What a rank's function returns. `?` takes any error there.
///
/// ```
/// fn rank(world: tramline::Comm) -> tramline::RankResult {
///     assert_eq!(world.size(), "2".parse::<usize>()?);
///     Ok(())
/// }
/// tramline::launch(2, rank).unwrap();
/// ```
pub type RankResult = std::result::Result<(), Box<dyn std::error::Error>>;

pub(crate) type Body = fn(Comm) -> RankResult;

/// Runs `body` in each of `ranks` new processes on this host, and waits for them. Any thread may call it, as
/// often as it likes, so it serves in `main` and in a `#[test]` alike.
///
/// A rank is this executable started again, with the same arguments and environment. It runs `body` and not
/// `main`, so statics have their first values. Its output is printed here, and its input is empty.
///
/// If a rank returns an error, panics or dies, all ranks end, and the error names the rank and the cause.
///
/// If `mpiexec` or Slurm started this process, it joins that job instead, whatever its size, and runs `body`
/// itself. It can do that once, and a failure then ends this process too.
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

pub(crate) fn run(
    ranks: usize,
    body: Body,
    settings: &Settings,
    timeout: Option<Duration>,
    keep_going: bool,
) -> Result<()> {
    if Job::is_launched() {
        return take_part(settings, body);
    }
    // This fails in a rank, and under a launcher that cannot be joined: each process would start a job.
    Job::join().map_err(Error::other)?;
    if !(1..=MAX_RANKS as usize).contains(&ranks) {
        return Err(Error::invalid(format!("a job has from 1 to {MAX_RANKS} ranks, not {ranks}")));
    }
    let peer_timeout = settings.peer_timeout;
    let settings = settings.variables().into_iter().map(|(name, value)| (name.into(), value.into()));
    let program = Program {
        command: std::env::current_exe()
            .map_err(|error| Error::other(format!("cannot find this executable: {error}")))?
            .into(),
        arguments: std::env::args_os().skip(1).collect(),
        ranks: ranks as u32,
        variables: settings.chain([crate::entry::variable(body)?]).collect(),
        ..Program::default()
    };
    tramline_launcher::run(
        &Spec { timeout, keep_going, peer_timeout, ..Spec::new(vec![program]) },
        Box::new(show),
    )
    .map_err(explain)
}

/// Only the macros reach a test harness's capture, and they take only text.
fn show(_: u32, stream: Stream, bytes: &[u8]) -> std::io::Result<()> {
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

fn explain(failure: Failure) -> Error {
    let (kind, rank) = (ErrorKind::RankFailed, failure.rank.map(|rank| rank as usize));
    match (&failure.cause, rank) {
        (Cause::TimedOut(_), _) => Error::new(ErrorKind::TimedOut, failure, None),
        (Cause::Unfinalized, Some(peer)) => {
            Error::new(kind, format!("rank {peer} exited before its function returned"), rank)
        }
        (Cause::Launcher { .. }, _) | (_, None) => Error::other(failure),
        _ => Error::new(kind, failure, rank),
    }
}

thread_local! {
    /// Where this thread last panicked.
    static PLACE: Cell<Option<String>> = const { Cell::new(None) };
}

/// Joins the job and runs `body`. If that fails, this rank ends as a failure.
fn take_part(settings: &Settings, body: Body) -> Result<()> {
    let job = Arc::new(Job::join().map_err(Error::other)?);
    let started = tramline_runtime::startup::start_in(job.clone(), settings);
    let runtime = started.unwrap_or_else(|error| job.abort(1, &error.to_string(), false));
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let _ = PLACE.try_with(|place| place.set(panic.location().map(|location| format!(" at {location}"))));
        report(panic);
    }));
    let world = Comm::new(Handle::new(runtime.world()));
    let outcome = catch_unwind(AssertUnwindSafe(|| body(world).map_err(|error| with_causes(&*error))));
    let _ = std::io::stdout().flush();
    match outcome {
        Ok(Ok(())) => runtime.finalize().map_err(Error::of),
        Ok(Err(message)) => runtime.abort_alone(1, &message),
        Err(panic) => {
            let text =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            let place = PLACE.take().unwrap_or_default();
            runtime.abort_alone(101, &format!("panicked{place}: {}", text.unwrap_or("(not a string)")))
        }
    }
}

fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}

/// The whole life of a process that [`launch`] started.
pub(crate) fn be_a_rank(body: Body) -> ! {
    let ended = Settings::from_env().map_err(Error::invalid).and_then(|settings| take_part(&settings, body));
    std::process::exit(ended.map_err(|error| eprintln!("tramline: {error}")).is_err().into())
}
