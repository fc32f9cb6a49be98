//! Spawning: the root opens a port and has the launcher start a job, which connects to that port as it starts up.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use tramline_bootstrap::{Command, Request};

use super::connect::{deadline, meet, new_port};
use super::meeting::share;
use super::{connect, lock};
use crate::{Class, Comm, Error, Result, Runtime};

/// The largest number of a `soft` key that is at most `most`. The key lists `a`, `a:b` or `a:b:step`.
fn largest_allowed(list: &str, most: u32) -> Option<u32> {
    let largest = |triplet: &str| {
        let numbers: Vec<i64> = triplet
            .split(':')
            .map(|text| text.trim().parse::<i32>().ok().map(i64::from))
            .collect::<Option<_>>()?;
        let (first, last, step) = match numbers[..] {
            [only] => (only, only, 1),
            [first, last] => (first, last, 1),
            [first, last, step] if step != 0 => (first, last, step),
            _ => return None,
        };
        let top = first.max(last).min(most.into());
        let top = top - (top - first).rem_euclid(step.abs());
        Some(if top >= first.min(last) { top.max(0) as u32 } else { 0 })
    };
    list.split(',').try_fold(0, |best, triplet| Some(largest(triplet)?.max(best)))
}

/// A command for at most `ranks` ranks. `info` gives the value of each of MPI's keys for spawning.
pub fn command<'a>(
    program: &OsStr,
    arguments: Vec<OsString>,
    ranks: u32,
    info: impl Fn(&str) -> Option<&'a [u8]>,
) -> Result<Command> {
    let here = std::env::current_dir();
    let here = here
        .map_err(|error| Error::new(Class::Spawn, format!("cannot find the working directory: {error}")))?;
    let first = |keys: &[&str]| {
        keys.iter().find_map(|key| info(key)).map(<[u8]>::trim_ascii).filter(|value| !value.is_empty())
    };
    let text = |keys: &[&str]| first(keys).map(|value| String::from_utf8_lossy(value).into_owned());
    let absolute = |path: &[u8]| here.join(OsStr::from_bytes(path));
    let pieces =
        |key, mark| first(&[key]).into_iter().flat_map(move |value| value.split(move |&byte| byte == mark));
    let invalid = |key: &str, valid| {
        Error::new(
            Class::InfoValue,
            format!("{key}={} is not valid: use {valid}", text(&[key]).unwrap_or_default()),
        )
    };
    let directory = first(&["wdir"]).map_or(here.clone(), absolute);
    // A relative path counts from the new working directory. Failing that, the caller's is what was meant.
    let has_folder = program.as_bytes().contains(&b'/');
    let is_here = has_folder && !directory.join(program).exists() && Path::new(program).exists();
    let variable = |line: &[u8]| {
        let (name, value) = line.split_at(line.iter().position(|&byte| byte == b'=').filter(|&at| at > 0)?);
        Some((OsStr::from_bytes(name).into(), OsStr::from_bytes(&value[1..]).into()))
    };
    let variables =
        pieces("env", b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty()).map(variable);
    let soft = text(&["soft"])
        .map(|list| largest_allowed(&list, ranks).ok_or_else(|| invalid("soft", "a list such as 1,4:16:4")));
    let appnum =
        text(&["appnum"]).map(|number| number.parse().map_err(|_| invalid("appnum", "a number from 0")));
    Ok(Command {
        program: if is_here { here.join(program).into() } else { program.into() },
        arguments,
        ranks: soft.transpose()?.unwrap_or(ranks),
        directory: directory.into(),
        path: pieces("path", b':').map(|folder| absolute(folder).into()).collect(),
        variables: variables
            .collect::<Option<_>>()
            .ok_or_else(|| invalid("env", "a line NAME=VALUE for each variable"))?,
        hosts: text(&["host", "hosts", "add-host"]),
        hostfile: first(&["hostfile", "machinefile", "add-hostfile"]).map(|path| absolute(path).into()),
        appnum: appnum.transpose()?,
    })
}

/// How a spawn has ended.
pub struct Spawned {
    /// The intercommunicator to the new job.
    pub comm: Result<Comm>,
    /// For each command, how many ranks were asked for, and how many of those run. Every rank gets this.
    pub counts: Vec<[u32; 2]>,
}

/// Starts a job. `commands` gives each of its programs with the ranks that were asked for, and is called at `root` only.
/// Either all of the job starts, or none of it. Collective.
pub fn spawn(comm: &Comm, root: i32, commands: impl FnOnce() -> Result<Vec<(Command, u32)>>) -> Spawned {
    let (runtime, mut counts) = (comm.runtime(), Vec::new());
    let met = meet(comm, root, |ours| {
        let (mut commands, asked): (Vec<_>, Vec<_>) = commands()?.into_iter().unzip();
        counts = commands.iter().zip(asked).map(|(command, asked)| [asked, command.ranks]).collect();
        (0..).zip(&mut commands).for_each(|(index, command)| command.appnum = command.appnum.or(Some(index)));
        commands.retain(|command| command.ranks > 0);
        let mut port = new_port(runtime)?;
        let explain = |why: &dyn std::fmt::Display| Error::new(Class::Spawn, format!("cannot spawn: {why}"));
        let request = Request::Spawn { commands, port: port.name.to_string() };
        runtime.request(request, Class::Spawn).map_err(|error| explain(&error))?;
        let accepted = port.accept(ours, deadline(Some(runtime.home()?.settings.peer_timeout)));
        accepted.map_err(|error| explain(&format!("the new job has not connected to this one: {error}")))
    });
    if met.is_err() {
        counts.iter_mut().for_each(|count: &mut [u32; 2]| count[1] = 0);
    }
    // All ranks have refused a wrong root or communicator alike.
    if let Ok(root) = comm.require_intra("").and_then(|()| comm.group().checked(root.into())) {
        let told =
            comm.collectively(|channel| share(channel, root, Ok(bytemuck::cast_slice(&counts).to_vec())));
        counts =
            told.map_or(counts, |bytes| bytes.chunks_exact(8).map(bytemuck::pod_read_unaligned).collect());
    }
    Spawned { comm: met, counts }
}

impl Runtime {
    /// Connects a job that has just started up to the one that has spawned it, if any has. Collective.
    pub(crate) fn connect_to_parent(&self) -> Result<()> {
        let job = &self.home()?.job;
        let Some(port) = job.parent() else { return Ok(()) };
        // The launcher now answers the parent, which then accepts.
        job.set_connected(true);
        let parent = connect(&self.world(), 0, || Ok((port.into(), None)));
        let parent = parent.map_err(|error| {
            Error::new(Class::Other, format!("cannot reach the job that has spawned this one: {error}"))
        })?;
        parent.set_name("MPI_COMM_PARENT");
        *lock(&self.0.dynamic.parent) = Some(parent.state);
        Ok(())
    }
}

#[test]
fn soft_gives_the_largest_allowed_number() {
    let lists = ["3", "9", "0:100", "2:10:2,7", "10:2:-4", "-5:-1", "1, 4:16:4"];
    assert_eq!(lists.map(|list| largest_allowed(list, 7)), [3, 0, 7, 7, 6, 0, 4].map(Some));
    assert_eq!(["", "a", "1:2:0", "1:2:3:4"].map(|list| largest_allowed(list, 7)), [None; 4]);
}
