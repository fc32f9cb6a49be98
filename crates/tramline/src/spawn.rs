//! Starting further jobs, and connecting to jobs that were started separately.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use serde::{Deserialize, Serialize};
use tramline_runtime::{Class, dynamic, note_call};

use crate::comm::{Core, Handle};
use crate::launch::entry;
use crate::object::{List, Maybe, Slice, call};
use crate::{Comm, Error, RankResult, Result};

/// An executable for [`Comm::spawn_programs`] to start, with the number of its ranks.
///
/// ```
/// let program = tramline::Program::new("./solver", 4).args(["--steps", "10"]).hosts("a:2,b:2");
/// assert!(format!("{program:?}").contains("solver"));
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use]
pub struct Program {
    path: OsString,
    ranks: usize,
    arguments: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
    /// MPI's keys for spawning, and their values.
    info: Vec<(String, OsString)>,
}

impl Program {
    /// A bare name is looked for on the `PATH`, and then in the working directory.
    pub fn new(path: impl AsRef<OsStr>, ranks: usize) -> Program {
        let (arguments, variables, info) = Default::default();
        Program { path: path.as_ref().into(), ranks, arguments, variables, info }
    }

    /// This executable again, whose ranks run `body` in place of `main`, as those of [`launch`](crate::launch) do.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// let program = tramline::Program::function(2, |world| {
    ///     Ok(world.parent()?.ok_or("no parent")?.send_value(&std::env::var("COLOUR")?, 0, 0)?)
    /// })?;
    /// let workers = world.spawn_programs(&[program.env("COLOUR", "red")])?;
    /// for worker in 0..2 {
    ///     assert_eq!(workers.recv_value::<String>(worker, 0)?.0, "red");
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn function(ranks: usize, body: fn(Comm) -> RankResult) -> Result<Program> {
        let own = Program::new(crate::launch::executable()?, ranks).args(std::env::args_os().skip(1));
        Ok(own.env(entry::VARIABLE, entry::locate(body as usize)?))
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Program {
        self.arguments.extend(arguments.into_iter().map(|word| word.as_ref().into()));
        self
    }

    /// Sets a variable. The others are those that the spawning rank was started with.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Program {
        self.variables.push((name.as_ref().into(), value.as_ref().into()));
        self
    }

    /// The working directory. By default it is the spawning rank's.
    pub fn current_dir(mut self, directory: impl AsRef<OsStr>) -> Program {
        self.info.push(("wdir".into(), directory.as_ref().into()));
        self
    }

    /// Where to run, as `mpiexec -hosts` takes it. By default the ranks get the next slots of the first job's hosts.
    pub fn hosts(mut self, list: &str) -> Program {
        self.info.push(("host".into(), list.into()));
        self
    }

    /// The runtime's form, and how many ranks that asks for.
    fn command(self) -> tramline_runtime::Result<(dynamic::Command, u32)> {
        let Program { path, ranks, arguments, variables, info } = self;
        let value = |key: &str| info.iter().rfind(|pair| pair.0 == key).map(|pair| pair.1.as_bytes());
        let command = dynamic::command(&path, arguments, ranks.try_into().unwrap_or(u32::MAX), value)?;
        let ranks = command.ranks;
        Ok((dynamic::Command { variables, ..command }, ranks))
    }
}

/// A place at which [`Comm::accept`] waits for other jobs. It closes when it is dropped.
///
/// ```
/// # tramline::launch(2, |world| {
/// // Two ranks stand for two jobs here.
/// let alone = world.split(world.rank() as u32, 0)?;
/// let other = if world.rank() == 0 {
///     let port = alone.open_port()?;
///     world.send_value(port.name(), 1, 0)?;
///     alone.accept(port.name())?
/// } else {
///     alone.connect(&world.recv_value::<String>(0, 0)?.0)?
/// };
/// assert_eq!(other.all_gather_one(world.rank())?, [1 - world.rank()]);
/// # Ok(()) }).unwrap();
/// ```
pub struct Port {
    /// Any communicator leads to the runtime.
    comm: Comm,
    name: String,
}

impl Port {
    /// What [`Comm::connect`] needs. Whoever has this can connect, and nobody else.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// The name is a secret, so it is left out.
impl std::fmt::Debug for Port {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Port").finish_non_exhaustive()
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        let name = Slice::new(self.name.as_bytes());
        let _ = call!(self.comm.core(), "close_port", |comm: &Core, name: Slice<u8>| -> Result<bool> {
            dynamic::close_port(comm.runtime(), &name).map(|()| true)
        });
    }
}

impl Comm {
    /// Starts a new job of `ranks` processes, each of which runs `body` as those of [`launch`](crate::launch) do. Gives an
    /// [intercommunicator](Comm::intercomm) to it, whose other end is their [`parent`](Comm::parent). Collective, and
    /// rank 0's arguments count.
    ///
    /// If a new rank fails before it has [disconnected](Comm::disconnect), this job ends too, unless it
    /// [keeps going](crate::Builder::keep_going).
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// let workers = world.spawn(3, |world| {
    ///     let parent = world.parent()?.ok_or("no parent")?;
    ///     parent.send(&[world.rank() * 10], 0, 0)?;
    ///     Ok(parent.disconnect()?)
    /// })?;
    /// for worker in 0..3 {
    ///     assert_eq!(workers.recv_vec::<usize>(worker, 0)?.0, [worker * 10]);
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn spawn(&self, ranks: usize, body: fn(Comm) -> RankResult) -> Result<Comm> {
        self.spawn_programs(&[Program::function(ranks, body)?])
    }

    /// As [`spawn`](Comm::spawn), for one job of any programs that use Tramline, in any language. Either all of them
    /// start, or every rank gets an error.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let refused = world.spawn_programs(&[tramline::Program::new("/no/such/program", 2)]);
    /// assert!(refused.unwrap_err().to_string().contains("No such file"));
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn spawn_programs(&self, programs: &[Program]) -> Result<Comm> {
        let (bytes, _turn) = (tramline_bootstrap::encode(&programs).map_err(Error::invalid)?, self.turn()?);
        let programs = Slice::new(&bytes);
        let spawned = call!(self.core(), "spawn", |comm: &Core, programs: Slice<u8>| -> Result<Handle> {
            note_call(&"spawn");
            let commands = || {
                let decoded = tramline_bootstrap::decode::<Vec<Program>>(&programs);
                let programs = decoded.map_err(|error| tramline_runtime::Error::new(Class::Arg, error.0))?;
                programs.into_iter().map(Program::command).collect()
            };
            dynamic::spawn(comm, 0, commands).comm.map(Handle::new)
        });
        spawned.map(Comm::new)
    }

    /// The intercommunicator to the job that has spawned this process, if one has and it is not disconnected.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// assert!(world.parent()?.is_none());
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn parent(&self) -> Result<Option<Comm>> {
        let parent = call!(self.core(), "parent", |comm: &Core| -> Result<Maybe<Handle>> {
            Ok(Maybe::new(comm.runtime().parent().map(Handle::new)))
        });
        Ok(parent?.get().map(Comm::new))
    }

    /// How many ranks there is room for in all: the hosts' slots, or else this host's processors.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// assert!(world.universe_size()? >= 3);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn universe_size(&self) -> Result<usize> {
        call!(self.core(), "universe_size", |comm: &Core| -> Result<usize> {
            Ok(comm.runtime().universe_size() as usize)
        })
    }

    /// Waits for this rank's transfers on a communicator that spans jobs, and gives it up. Once a spawned rank has no
    /// such communicator, its failure ends only its own job. A job ends only when the others have given up or dropped
    /// their communicators with it, or end too.
    pub fn disconnect(self) -> Result<()> {
        let done = call!(self.core(), "disconnect", |comm: &Core| -> Result<bool> {
            note_call(&"disconnect");
            comm.disconnect();
            Ok(true)
        });
        done.map(drop)
    }

    /// Opens a [`Port`] in this process.
    pub fn open_port(&self) -> Result<Port> {
        let name = call!(self.core(), "open_port", |comm: &Core| -> Result<List<u8>> {
            dynamic::open_port(comm.runtime()).map(|name| name.bytes().collect())
        });
        Ok(Port { comm: self.clone(), name: String::from_utf8_lossy(&name?).into() })
    }

    /// Waits until a group [connects](Comm::connect) to the [`Port`] with this name, which rank 0 has opened, and gives
    /// an [intercommunicator](Comm::intercomm) to it. Collective, and rank 0's argument counts.
    pub fn accept(&self, port: &str) -> Result<Comm> {
        self.meet(port, true)
    }

    /// Connects to the [`Port`] with this name, on any host, and waits until that [accepts](Comm::accept). Collective, and
    /// rank 0's argument counts.
    pub fn connect(&self, port: &str) -> Result<Comm> {
        self.meet(port, false)
    }

    fn meet(&self, port: &str, accepts: bool) -> Result<Comm> {
        let (port, _turn) = (Slice::new(port.as_bytes()), self.turn()?);
        let met =
            call!(self.core(), "meet", |comm: &Core, port: Slice<u8>, accepts: bool| -> Result<Handle> {
                note_call(if accepts { &"accept" } else { &"connect" });
                let meet = if accepts { dynamic::accept } else { dynamic::connect };
                meet(comm, 0, || Ok((port.to_vec(), None))).map(Handle::new)
            });
        met.map(Comm::new)
    }
}
