//! Connecting two groups through a port, or through the user's socket.

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::port::{self, Port, PortName};
use super::{Introduction, lock};
use crate::{Class, Comm, Error, Result, Runtime};

/// Joins `comm` to another group. At `root`, `swap` takes this group's introduction and gives the other's.
pub(super) fn meet(comm: &Comm, root: i32, swap: impl FnOnce(&[u8]) -> Result<Vec<u8>>) -> Result<Comm> {
    comm.require_intra("meeting another job")?;
    let root =
        comm.group().checked(root.into()).map_err(|error| Error::new(Class::Root, error.to_string()))?;
    let ours = comm.collectively(Introduction::of)?;
    let theirs = match comm.rank() == root {
        true => ours.check().and_then(|()| swap(ours.bytes())),
        false => Ok(Vec::new()),
    };
    comm.collectively(|channel| ours.conclude(channel, root, theirs))
}

fn parse(name: &[u8]) -> Result<PortName> {
    let shown = name.escape_ascii();
    let explain = || {
        Error::new(
            Class::Port,
            format!("\"{shown}\" is not the name of a port; pass all that MPI_Open_port gave"),
        )
    };
    PortName::parse(name).ok_or_else(explain)
}

fn not_open() -> Error {
    Error::new(Class::Port, "this process has not opened that port, or has closed it")
}

pub(super) fn deadline(timeout: Option<Duration>) -> Option<Instant> {
    timeout.and_then(|time| Instant::now().checked_add(time))
}

pub(super) fn new_port(runtime: &Runtime) -> Result<Port> {
    Port::open(&runtime.home()?.settings)
        .map_err(|error| Error::new(Class::Port, format!("cannot open a port: {error}")))
}

/// Opens a port, and gives its name. Whoever has that can connect.
pub fn open_port(runtime: &Runtime) -> Result<String> {
    let port = new_port(runtime)?;
    let name = port.name;
    lock(&runtime.0.dynamic.ports).insert(name.secret, Arc::new(port.into()));
    Ok(name.to_string())
}

/// Those who wait to connect to the port fail.
pub fn close_port(runtime: &Runtime, name: &[u8]) -> Result<()> {
    lock(&runtime.0.dynamic.ports).remove(&parse(name)?.secret).map(drop).ok_or_else(not_open)
}

/// Waits for a group to connect to a port that `root` has opened. `port` gives its name and the longest wait, and is
/// called at `root` only. Collective.
pub fn accept(
    comm: &Comm,
    root: i32,
    port: impl FnOnce() -> Result<(Vec<u8>, Option<Duration>)>,
) -> Result<Comm> {
    meet(comm, root, |ours| {
        let (name, timeout) = port()?;
        let port =
            lock(&comm.runtime().0.dynamic.ports).get(&parse(&name)?.secret).cloned().ok_or_else(not_open)?;
        let accepted = lock(&port).accept(ours, deadline(timeout));
        accepted
            .map_err(|error| Error::new(Class::Port, format!("no job has connected to the port: {error}")))
    })
}

/// Connects to a port, and waits until that accepts. Otherwise as [`accept`].
pub fn connect(
    comm: &Comm,
    root: i32,
    port: impl FnOnce() -> Result<(Vec<u8>, Option<Duration>)>,
) -> Result<Comm> {
    meet(comm, root, |ours| {
        let (name, timeout) = port()?;
        let connected =
            parse(&name)?.connect(ours, comm.runtime().home()?.settings.peer_timeout, deadline(timeout));
        connected.map_err(|error| {
            use io::ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset, UnexpectedEof};
            let why = match error.kind() {
                ConnectionRefused | ConnectionReset | BrokenPipe | UnexpectedEof => {
                    "it is closed, or has another name".into()
                }
                io::ErrorKind::TimedOut => {
                    "the wait for it to accept has timed out; the info key `timeout` gives the seconds".into()
                }
                _ => error.to_string(),
            };
            Error::new(Class::Port, format!("cannot connect to the port: {why}"))
        })
    })
}

/// Joins this process to the one that makes the same call at the other end of a connected stream socket.
pub fn join(runtime: &Runtime, socket: BorrowedFd) -> Result<Comm> {
    // A communicator of its own lets threads join at once.
    let alone = Comm::new(runtime, runtime.new_context(), runtime.own().group().clone(), None);
    let explain = |error| Error::new(Class::Other, format!("cannot join over the socket: {error}"));
    meet(&alone, 0, |ours| port::swap(socket, ours).map_err(explain))
}
