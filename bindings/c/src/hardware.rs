//! The hardware that a rank is bound to, and communicators of the ranks that share some.

use tramline_runtime::coll::allgather_values;
use tramline_runtime::{Comm, create};
use tramline_topology::{Level, MAX_PROCESSORS, Topology};

use crate::create::derive;
use crate::info::Info;
use crate::prelude::*;

const RESOURCE_KEY: &str = "mpi_hw_resource_type";
const SHARED_MEMORY: &str = "mpi_shared_memory";
/// The colour of a rank that is not bound within one object of a level.
const UNBOUND: u32 = u32::MAX;

fn uri(level: Level) -> String {
    format!("hwloc://{}", level.hwloc_name())
}

/// The level of a value such as `hwloc://NUMANode`, `NUMANode` or `numa`.
fn level_named(value: &[u8]) -> Option<Level> {
    let name = str::from_utf8(value).ok()?;
    Level::named(name.strip_prefix("hwloc://").unwrap_or(name))
        .or((name == SHARED_MEMORY).then_some(Level::Host))
}

/// The level of one of Open MPI's `OMPI_COMM_TYPE_` constants, from `HWTHREAD` to `HOST`.
fn level_of_open_mpi(kind: c_int) -> Option<Level> {
    use Level::*;
    let levels = [Thread, Core, L1, L2, L3, Socket, Numa, Host, Host];
    levels.get(usize::try_from(kind).ok()?.checked_sub(1)?).copied().filter(|_| cfg!(openmpi))
}

/// A number for the first member of `comm` that `is_alike`, on which all its ranks agree. `own` is that number if all are
/// in one job. Between jobs only ranks in the communicator mean the same to all.
fn shared_number(comm: &Comm, own: u32, is_alike: impl Fn(u32) -> bool) -> u32 {
    comm.members_across_jobs()
        .and_then(|all| all.members().position(is_alike))
        .map_or(own, |first| first as u32)
}

fn own_node(comm: &Comm) -> u32 {
    comm.runtime().node_of(comm.runtime().rank())
}

fn node(comm: &Comm) -> u32 {
    shared_number(comm, own_node(comm), |member| comm.runtime().node_of(member) == own_node(comm))
}

/// A number for the object that the calling thread is bound within, which no other object of the job has.
fn color(comm: &Comm, level: Level) -> Option<u32> {
    let owner = if level == Level::Host { 0 } else { Topology::allowed().enclosing(level)? };
    Some(node(comm) * MAX_PROCESSORS as u32 + owner as u32)
}

fn split(comm: &Comm, color: Option<u32>, key: c_int) -> tramline_runtime::Result<Option<Comm>> {
    comm.collectively(|channel| create::split(channel, color, key))
}

/// Splits at the largest level that gives parts smaller than the whole, and calls `found` with its name.
fn split_unguided(
    comm: &Comm,
    key: c_int,
    found: impl FnOnce(String),
) -> tramline_runtime::Result<Option<Comm>> {
    // Ranks that pass MPI_UNDEFINED take part in this split alone.
    let of_node = split(comm, Some(node(comm)), key)?;
    if comm.group().members().any(|rank| comm.runtime().node_of(rank) != own_node(comm)) {
        found(SHARED_MEMORY.into());
        return Ok(of_node);
    }
    let Some(of_node) = of_node.filter(|_| comm.remote_group().is_none()) else { return Ok(None) };
    let bound = Topology::allowed();
    let own = Level::ALL.map(|level| bound.enclosing(level).map_or(UNBOUND, |owner| owner as u32));
    let all = of_node.collectively(|channel| allgather_values(channel, own))?;
    let Some(at) = (0..own.len()).find(|&at| all.iter().any(|other| other[at] != own[at])) else {
        return Ok(None);
    };
    let part = split(&of_node, Some(own[at]).filter(|&owner| owner != UNBOUND), key)?;
    Ok(part.inspect(|_| found(uri(Level::ALL[at]))))
}

pub fn comm_split_type(
    handle: CommHandle,
    kind: c_int,
    key: c_int,
    info: InfoHandle,
    out: Ptr<CommHandle>,
) -> Result<()> {
    let (comm, hints) = (&handle.get()?.comm, info.contents()?);
    let named =
        |set: &str| hints.get("mpi_pset_name").is_some_and(|name| name.eq_ignore_ascii_case(set.as_bytes()));
    let color = match (kind, level_of_open_mpi(kind), hints.get(RESOURCE_KEY).and_then(level_named)) {
        (MPI_COMM_TYPE_SHARED, ..) => color(comm, Level::Host),
        (_, Some(level), _) | (MPI_COMM_TYPE_HW_GUIDED | MPI_COMM_TYPE_RESOURCE_GUIDED, _, Some(level)) => {
            color(comm, level)
        }
        (MPI_COMM_TYPE_RESOURCE_GUIDED, ..) if named("mpi://WORLD") => {
            Some(shared_number(comm, 0, |member| member < comm.runtime().size()))
        }
        (MPI_COMM_TYPE_RESOURCE_GUIDED, ..) if named("mpi://SELF") => {
            Some(shared_number(comm, comm.runtime().rank(), |member| member == comm.runtime().rank()))
        }
        (MPI_COMM_TYPE_HW_UNGUIDED, ..) => {
            let mut resource = None;
            derive(handle, info, out, |comm| split_unguided(comm, key, |name| resource = Some(name)))?;
            if let Some(name) = resource.filter(|_| !info.is_null()) {
                lock(&*info.get()?).set(RESOURCE_KEY, name);
            }
            return Ok(());
        }
        (MPI_UNDEFINED | MPI_COMM_TYPE_HW_GUIDED | MPI_COMM_TYPE_RESOURCE_GUIDED, ..) => None,
        _ => fail!(MPI_ERR_ARG, "split_type {kind} is neither MPI_UNDEFINED nor an MPI_COMM_TYPE_ constant"),
    };
    derive(handle, info, out, |comm| split(comm, color, key))
}

/// A key for each level that the host has, which says whether the calling thread is bound within one object of it.
pub fn get_hw_resource_info(out: Ptr<InfoHandle>) -> Result<()> {
    let (bound, mut info) = (Topology::allowed(), Info::new());
    for level in Level::ALL.into_iter().filter(|&level| bound.has(level)) {
        info.set(uri(level), bound.enclosing(level).is_some().to_string());
    }
    out.create(info.into())
}
