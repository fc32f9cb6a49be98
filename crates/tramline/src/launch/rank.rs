//! Being a rank: joining the job, running the user's function, and reporting its failure.

use std::any::Any;
use std::cell::Cell;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use tramline_bootstrap::Job;
use tramline_settings::Settings;

use crate::comm::Handle;
use crate::{Comm, Error, Result};

/// What a rank's function returns. `?` takes any error there.
///
/// ```
/// fn rank(world: tramline::Comm) -> tramline::RankResult {
///     assert_eq!(world.size(), "2".parse::<usize>()?);
///     Ok(())
/// }
/// tramline::launch(2, rank).unwrap();
/// ```
pub type RankResult<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The function that a new process runs.
pub type Body = fn(Comm) -> RankResult;

thread_local! {
    /// Where this thread last panicked.
    static PLACE: Cell<Option<String>> = const { Cell::new(None) };
}

/// Joins the job and runs `body`. If that fails, this rank ends as a failure.
pub fn take_part<T>(settings: &Settings, body: impl FnOnce(Comm) -> RankResult<T>) -> Result<T> {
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
        Ok(Ok(value)) => runtime.finalize().map(|()| value).map_err(Error::of),
        Ok(Err(message)) => runtime.abort_alone(1, &message),
        Err(panic) => runtime.abort_alone(101, &panic_text(&*panic)),
    }
}

/// Says where and why this thread has just panicked.
pub fn panic_text(panic: &dyn Any) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    format!("panicked{}: {}", PLACE.take().unwrap_or_default(), text.unwrap_or("(not a string)"))
}

fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}

/// The whole life of a process that [`launch`](crate::launch) started.
pub fn be_a_rank(body: Body) -> ! {
    let ended = Settings::from_env().map_err(Error::invalid).and_then(|settings| take_part(&settings, body));
    std::process::exit(ended.map_err(|error| eprintln!("tramline: {error}")).is_err().into())
}
