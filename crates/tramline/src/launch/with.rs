//! Passing an argument to the ranks, and their results back.
//!
//! The argument starts at rank 0, and the results end there. If `launch_with` starts the ranks, its process and rank 0
//! exchange them in a file that is only in memory.

use std::fs;
use std::os::fd::AsRawFd;

use rustix::fs::{MemfdFlags, memfd_create};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tramline_bootstrap::Job;

use super::{entry, rank};
use crate::values::{decode, encode};
use crate::{Builder, Comm, Error, RankResult, Result};

/// Holds the file's path.
const FILE: &str = "_TRAMLINE_ARGUMENT";
/// Says where the user's function is in the executable.
const FUNCTION: &str = "_TRAMLINE_FUNCTION";

/// Runs `body` in each of `ranks` processes with a copy of `argument`, and gives their results in rank order.
/// Both are serde values. Otherwise it is as [`launch`](crate::launch).
///
/// What follows it runs once, however the program was started. Under `mpiexec` or Slurm, rank 0's argument goes to
/// all ranks, and only rank 0 returns: the other processes exit when the job is over.
///
/// ```
/// let steps = 10;
/// let results = tramline::launch_with(3, steps, |world, steps: usize| Ok(world.rank() * steps))?;
/// assert_eq!(results, [0, 10, 20]);
/// # Ok::<(), tramline::Error>(())
/// ```
pub fn launch_with<A, R>(ranks: usize, argument: A, body: fn(Comm, A) -> RankResult<R>) -> Result<Vec<R>>
where
    A: Serialize + DeserializeOwned,
    R: Serialize + DeserializeOwned,
{
    Builder::new().launch_with(ranks, argument, body)
}

impl Builder {
    /// As [`launch_with`], with these settings.
    ///
    /// ```
    /// let names = tramline::Builder::new().launch_with(2, 'r', |world, letter| Ok(format!("{letter}{}", world.rank())));
    /// assert_eq!(names.unwrap(), ["r0", "r1"]);
    /// ```
    pub fn launch_with<A, R>(
        &self,
        ranks: usize,
        argument: A,
        body: fn(Comm, A) -> RankResult<R>,
    ) -> Result<Vec<R>>
    where
        A: Serialize + DeserializeOwned,
        R: Serialize + DeserializeOwned,
    {
        let argument = encode(&argument)?;
        decode::<A>(&argument, 0)
            .map_err(|error| Error::invalid(format!("the argument would not arrive: {error}")))?;
        let results = if Job::is_launched() {
            rank::take_part(&self.settings()?, |world| run(world, &argument, body))?
        } else {
            let failed = |error| Error::other(format!("cannot pass the argument and the results: {error}"));
            let file = memfd_create("tramline", MemfdFlags::CLOEXEC).map_err(|error| failed(error.into()))?;
            let path = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
            fs::write(&path, argument).map_err(failed)?;
            let variables = vec![(FILE, path.clone()), (FUNCTION, entry::locate(body as usize)?)];
            super::start(self, ranks, started_rank::<A, R>, variables)?;
            Some(fs::read(&path).map_err(failed)?)
        };
        let Some(results) = results else { std::process::exit(0) };
        unpack(&results).enumerate().map(|(rank, result)| decode(result, rank)).collect()
    }
}

/// Runs `body` with rank 0's argument. Gives rank 0 all ranks' results, each after its length.
fn run<A: DeserializeOwned, R: Serialize>(
    world: Comm,
    argument: &[u8],
    body: fn(Comm, A) -> RankResult<R>,
) -> RankResult<Option<Vec<u8>>> {
    // On a duplicate, the results cannot be taken for part of a collective that some rank's `body` is in.
    let private = world.duplicate()?;
    let argument = decode(&private.broadcast_varied(argument, 0)?, 0)?;
    let result = encode(&body(world, argument)?)?;
    let results = private.gather_varied(&[&result.len().to_ne_bytes(), &result[..]].concat(), 0)?;
    Ok((private.rank() == 0).then(|| results.concat()))
}

/// The results that [`run`] has joined.
fn unpack(mut joined: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (len, rest) = joined.split_first_chunk()?;
        joined = rest;
        joined.split_off(..usize::from_ne_bytes(*len))
    })
}

/// The function of a rank that [`launch_with`] has started.
fn started_rank<A: DeserializeOwned, R: Serialize>(world: Comm) -> RankResult {
    let address =
        entry::find(&std::env::var(FUNCTION)?).ok_or("the ranks' function is not in this executable")?;
    // SAFETY: `launch_with` names this function together with a `body` of these types, in this very executable.
    let body =
        unsafe { std::mem::transmute::<*const (), fn(Comm, A) -> RankResult<R>>(address as *const ()) };
    let path = std::env::var(FILE)?;
    let argument = if world.rank() == 0 { fs::read(&path)? } else { Vec::new() };
    Ok(run(world, &argument, body)?.map_or(Ok(()), |results| fs::write(&path, results))?)
}
