//! Spawning jobs, connecting to others, and publishing the names of ports.

use crate::args::Terminated;
use crate::comm::CommObject;
use crate::create::derive;
use crate::prelude::*;
use std::ffi::{OsStr, OsString};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;
use tramline_runtime::dynamic::{self, Command, Spawned};

/// MPI says that a connection which is not accepted times out. The default, and the variables that change it, are MPICH's.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(180);
const MPICH_TIMEOUTS: &[&str] = &["MPIR_CVAR_CH4_COMM_CONNECT_TIMEOUT", "MPIR_CVAR_CH3_COMM_CONNECT_TIMEOUT"];

/// What `MPI_Comm_get_parent` has given. It is the same each time.
static PARENT: Mutex<Option<CommHandle>> = Mutex::new(None);

pub fn comm_get_parent(out: Ptr<CommHandle>) -> Result<()> {
    let Some(parent) = runtime().ok().and_then(|runtime| runtime.parent()) else {
        return out.set(MPI_COMM_NULL);
    };
    let mut known = lock(&PARENT);
    let make = || Handle::new(CommObject::new(parent, Extras::named("MPI_COMM_PARENT")));
    let handle = known.map_or_else(make, Ok)?;
    out.set(*known.insert(handle))
}

/// The strings before the first null pointer of `list`, which may be null itself.
///
/// # Safety
/// `list` is null, or leads to such strings.
unsafe fn words(list: *mut *mut u8) -> Result<Vec<OsString>> {
    // SAFETY: no pointer is read beyond the null one, and each before it is a string.
    unsafe {
        let all = Array::<_>::new(&list, Count::MAX, &"argv").items().take_while(|word| !word.is_null());
        all.map(|word| Ok(OsStr::from_bytes(Text::new(&word.cast::<Terminated>(), &"argv").text()?).into()))
            .collect()
    }
}

/// One program of a spawn, and how many ranks were asked for.
fn program(name: Text, arguments: Vec<OsString>, ranks: c_int, info: InfoHandle) -> Result<(Command, u32)> {
    let (name, ranks, info) = (name.text()?, size(ranks, "maxprocs")? as u32, info.contents()?);
    Ok((dynamic::command(OsStr::from_bytes(name), arguments, ranks, |key| info.get(key))?, ranks))
}

/// # Safety
/// On every rank, `codes` is `MPI_ERRCODES_IGNORE` or has room for all the ranks that the root asks for.
unsafe fn spawn(
    programs: impl FnOnce() -> Result<Vec<(Command, u32)>>,
    root: c_int,
    comm: CommHandle,
    out: Ptr<CommHandle>,
    codes: ArrayMut<c_int>,
) -> Result<()> {
    let mut counts = Vec::new();
    let made = derive(comm, MPI_INFO_NULL, out, |comm| {
        let spawned: Spawned = dynamic::spawn(comm, root, || Ok(programs()?));
        counts = spawned.counts;
        spawned.comm
    });
    // Only the root has the arguments that give the array's length.
    let (first, len) = (
        std::ptr::with_exposed_provenance_mut::<c_int>(codes.addr()),
        counts.iter().map(|count| Count::from(count[0])).sum(),
    );
    // SAFETY: the caller vouches for that many items.
    let codes = unsafe { ArrayMut::new(&first, len, &"array_of_errcodes") };
    let of_program = |[asked, running]: [u32; 2]| {
        (0..asked).map(move |rank| if rank < running { MPI_SUCCESS } else { MPI_ERR_SPAWN })
    };
    if !first.is_null() {
        codes.write(counts.into_iter().flat_map(of_program))?;
    }
    made.inspect_err(|_| drop(out.set(MPI_COMM_NULL)))
}

/// # Safety
/// At the root, `argv` is `MPI_ARGV_NULL` or a list of strings that ends with a null pointer. `codes` is as for [`spawn`].
pub unsafe fn comm_spawn(
    command: Text,
    argv: *mut *mut u8,
    ranks: c_int,
    info: InfoHandle,
    root: c_int,
    comm: CommHandle,
    out: Ptr<CommHandle>,
    codes: ArrayMut<c_int>,
) -> Result<()> {
    // SAFETY: `spawn` calls the closure only at the root.
    unsafe { spawn(|| Ok(vec![program(command, words(argv)?, ranks, info)?]), root, comm, out, codes) }
}

/// # Safety
/// At the root, `commands` has `count` strings, and `argvs` is `MPI_ARGVS_NULL` or has as many lists, each as for
/// [`comm_spawn`]. `codes` is as for [`spawn`].
pub unsafe fn comm_spawn_multiple(
    count: c_int,
    commands: *mut *mut u8,
    argvs: *mut *mut *mut u8,
    ranks: Array<c_int>,
    infos: Array<InfoHandle>,
    root: c_int,
    comm: CommHandle,
    out: Ptr<CommHandle>,
    codes: ArrayMut<c_int>,
) -> Result<()> {
    // SAFETY: `spawn` calls the closure only at the root, where the arrays have `count` items.
    unsafe {
        let one = |index| {
            let name = Array::<_>::new(&commands, count.into(), &"array_of_commands").at(index).get()?.cast();
            let argv = Array::<_>::new(&argvs, count.into(), &"array_of_argv").at(index).get();
            let arguments = argv.map_or(Ok(Vec::new()), |argv| words(argv))?;
            program(Text::new(&name, &"a command"), arguments, ranks.at(index).get()?, infos.at(index).get()?)
        };
        spawn(|| (0..size(count, "count")?).map(one).collect(), root, comm, out, codes)
    }
}

pub fn open_port(info: InfoHandle, name: TextMut) -> Result<()> {
    info.contents()?;
    name.holds(1)?;
    name.set_text(dynamic::open_port(runtime()?)?.as_bytes()).map(drop)
}

pub fn close_port(name: Text) -> Result<()> {
    Ok(dynamic::close_port(runtime()?, name.text()?)?)
}

/// The longest wait at a port: the key `timeout`, or else the first of these variables that is set, in seconds.
fn timeout(info: InfoHandle, variables: &[&str]) -> Result<Option<Duration>> {
    let by_key = info.contents()?.get("timeout").map(|value| ("timeout", OsStr::from_bytes(value).into()));
    let given = by_key.or_else(|| variables.iter().find_map(|&name| Some((name, std::env::var_os(name)?))));
    let seconds = |(name, value): (&str, OsString)| {
        let time =
            value.to_str().and_then(|text| Duration::try_from_secs_f64(text.trim().parse().ok()?).ok());
        time.ok_or_else(|| error!(MPI_ERR_INFO_VALUE, "{name}={value:?} is not a number of seconds"))
    };
    given.map(seconds).transpose()
}

pub fn comm_accept(
    port: Text,
    info: InfoHandle,
    root: c_int,
    comm: CommHandle,
    out: Ptr<CommHandle>,
) -> Result<()> {
    derive(comm, MPI_INFO_NULL, out, |comm| {
        dynamic::accept(comm, root, || Ok((port.text()?.into(), timeout(info, &[])?)))
    })
}

pub fn comm_connect(
    port: Text,
    info: InfoHandle,
    root: c_int,
    comm: CommHandle,
    out: Ptr<CommHandle>,
) -> Result<()> {
    derive(comm, MPI_INFO_NULL, out, |comm| {
        dynamic::connect(comm, root, || {
            Ok((port.text()?.into(), timeout(info, MPICH_TIMEOUTS)?.or(Some(CONNECT_TIMEOUT))))
        })
    })
}

pub fn comm_join(fd: c_int, out: Ptr<CommHandle>) -> Result<()> {
    ensure!(fd >= 0, MPI_ERR_ARG, "fd {fd} is not a descriptor");
    out.checked()?;
    // SAFETY: the program keeps its socket open during the call. If it is none, the system calls fail.
    let joined = dynamic::join(runtime()?, unsafe { BorrowedFd::borrow_raw(fd) })?;
    out.create(CommObject::new(
        joined,
        MPI_COMM_SELF.find().map_or_else(Extras::new, |own| own.extras.inherit()),
    ))
}

pub fn publish_name(service: Text, info: InfoHandle, port: Text) -> Result<()> {
    info.contents()?;
    let port = port.text()?;
    ensure!(
        port.len() < MPI_MAX_PORT_NAME as usize,
        MPI_ERR_PORT,
        "the port's name is longer than MPI_MAX_PORT_NAME"
    );
    Ok(dynamic::publish_name(runtime()?, service.text()?, port)?)
}

pub fn unpublish_name(service: Text, info: InfoHandle, port: Text) -> Result<()> {
    info.contents()?;
    Ok(dynamic::unpublish_name(runtime()?, service.text()?, port.text()?)?)
}

pub fn lookup_name(service: Text, info: InfoHandle, port: TextMut) -> Result<()> {
    info.contents()?;
    port.set_text(&dynamic::look_up_name(runtime()?, service.text()?)?).map(drop)
}
