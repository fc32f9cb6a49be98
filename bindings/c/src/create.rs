//! New communicators, and the questions about their groups.

use crate::comm::CommObject;
use crate::errors::handlers;
pub use crate::hardware::comm_split_type;
use crate::info::Info;
use crate::prelude::*;
use tramline_runtime::{Comm, Similarity, create};

pub fn comm_group(comm: CommHandle, out: Ptr<GroupHandle>) -> Result<()> {
    out.set_group(comm.get()?.comm.group().clone())
}

pub fn comm_remote_group(comm: CommHandle, out: Ptr<GroupHandle>) -> Result<()> {
    out.set_group(comm.get()?.comm.require_inter()?.clone())
}

pub fn comm_remote_size(comm: CommHandle, out: Ptr<c_int>) -> Result<()> {
    out.set(comm.get()?.comm.require_inter()?.size() as c_int)
}

pub fn comm_test_inter(comm: CommHandle, out: Ptr<c_int>) -> Result<()> {
    out.set_flag(comm.get()?.comm.remote_group().is_some())
}

pub fn comm_compare(first: CommHandle, second: CommHandle, out: Ptr<c_int>) -> Result<()> {
    out.set(match first.get()?.comm.compare(&second.get()?.comm) {
        _ if first == second => MPI_IDENT,
        Similarity::Identical => MPI_CONGRUENT,
        Similarity::Similar => MPI_SIMILAR,
        Similarity::Unequal => MPI_UNEQUAL,
    })
}

/// Stores a handle to what `make` makes of `parent`, or the null one.
pub fn derive<C: Into<Option<Comm>>>(
    parent: CommHandle,
    info: InfoHandle,
    out: Ptr<CommHandle>,
    make: impl FnOnce(&Comm) -> tramline_runtime::Result<C>,
) -> Result<()> {
    let (parent, hints) = (parent.get()?, info.contents()?);
    out.checked()?;
    // A program may pass the parent's own variable, so that is written last.
    store(make(&parent.comm)?.into().map(|comm| parent.child(comm)), &hints, out)
}

fn store(object: Option<CommObject>, hints: &Info, out: Ptr<CommHandle>) -> Result<()> {
    let Some(object) = object else { return out.set(MPI_COMM_NULL) };
    object.extras.add_hints::<CommObject>(hints);
    out.create(object)
}

pub fn comm_dup(comm: CommHandle, out: Ptr<CommHandle>) -> Result<()> {
    comm_dup_with_info(comm, MPI_INFO_NULL, out)
}

pub fn comm_dup_with_info(comm: CommHandle, info: InfoHandle, out: Ptr<CommHandle>) -> Result<()> {
    let parent = comm.get()?;
    derive(comm, info, out, |comm| comm.collectively(create::dup))?;
    copy_attributes(&parent, out)
}

fn copy_attributes(from: &Object<CommObject>, to: Ptr<CommHandle>) -> Result<()> {
    let new = to.get()?;
    to.set(MPI_COMM_NULL)?;
    crate::attributes::copy(from, new)?;
    to.set(new)
}

pub fn comm_idup(comm: CommHandle, out: Ptr<CommHandle>, request: Ptr<RequestHandle>) -> Result<()> {
    comm_idup_with_info(comm, MPI_INFO_NULL, out, request)
}

pub fn comm_idup_with_info(
    comm: CommHandle,
    info: InfoHandle,
    out: Ptr<CommHandle>,
    request: Ptr<RequestHandle>,
) -> Result<()> {
    let (parent, hints) = (comm.get()?, info.contents()?);
    out.checked()?;
    request.checked()?;
    let (twin, running) = create::start_dup(&parent.comm, comm.cookie())?;
    request.set_running(running)?;
    store(Some(parent.child(twin)), &hints, out)?;
    copy_attributes(&parent, out)
}

pub fn comm_create(comm: CommHandle, group: GroupHandle, out: Ptr<CommHandle>) -> Result<()> {
    let group = &*group.get()?;
    derive(comm, MPI_INFO_NULL, out, |comm| comm.collectively(|channel| create::subset(channel, group)))
}

pub fn comm_create_group(
    comm: CommHandle,
    group: GroupHandle,
    tag: c_int,
    out: Ptr<CommHandle>,
) -> Result<()> {
    let group = &*group.get()?;
    derive(comm, MPI_INFO_NULL, out, |comm| comm.runtime().block_on(create::among(comm, group, tag)))
}

pub fn comm_split(comm: CommHandle, color: c_int, key: c_int, out: Ptr<CommHandle>) -> Result<()> {
    ensure!(
        color >= 0 || color == MPI_UNDEFINED,
        MPI_ERR_ARG,
        "color {color} is negative, and not MPI_UNDEFINED"
    );
    let color = color.try_into().ok();
    derive(comm, MPI_INFO_NULL, out, |comm| comm.collectively(|channel| create::split(channel, color, key)))
}

pub fn intercomm_create(
    local: CommHandle,
    leader: c_int,
    bridge: CommHandle,
    remote_leader: c_int,
    tag: c_int,
    out: Ptr<CommHandle>,
) -> Result<()> {
    let bridge = bridge.find();
    let bridge = bridge.as_ref().map(|bridge| &bridge.comm);
    derive(local, MPI_INFO_NULL, out, |comm| {
        comm.collectively(|channel| create::intercomm(channel, leader, bridge, remote_leader, tag))
    })
}

pub fn intercomm_merge(comm: CommHandle, high: c_int, out: Ptr<CommHandle>) -> Result<()> {
    derive(comm, MPI_INFO_NULL, out, |comm| comm.collectively(|channel| create::merge(channel, high != 0)))
}

/// As [`derive`], where there is no parent. `make` is given the string tag.
fn found(
    name: Text,
    info: InfoHandle,
    handler: ErrhandlerHandle,
    out: Ptr<CommHandle>,
    make: impl FnOnce(&[u8]) -> tramline_runtime::Result<Option<Comm>>,
) -> Result<()> {
    let (name, hints, extras) = (name.text()?, info.contents()?, Extras::new());
    let (len, most) = (name.len(), MPI_MAX_STRINGTAG_LEN as usize);
    ensure!(len <= most, MPI_ERR_ARG, "stringtag has {len} characters, and the limit is {most}");
    handlers::check::<CommObject>(handler)?;
    extras.set_errhandler(handler)?;
    out.checked()?;
    store(make(name)?.map(|comm| CommObject::new(comm, extras)), &hints, out)
}

pub fn comm_create_from_group(
    group: GroupHandle,
    name: Text,
    info: InfoHandle,
    handler: ErrhandlerHandle,
    out: Ptr<CommHandle>,
) -> Result<()> {
    let (runtime, group) = (runtime()?, &*group.get()?);
    found(name, info, handler, out, |name| runtime.block_on(create::from_group(runtime, group, name)))
}

pub fn intercomm_create_from_groups(
    local: GroupHandle,
    leader: c_int,
    remote: GroupHandle,
    remote_leader: c_int,
    name: Text,
    info: InfoHandle,
    handler: ErrhandlerHandle,
    out: Ptr<CommHandle>,
) -> Result<()> {
    let (runtime, local, remote) = (runtime()?, &*local.get()?, &*remote.get()?);
    found(name, info, handler, out, |name| {
        runtime.block_on(create::intercomm_from_groups(
            runtime,
            (local, leader),
            (remote, remote_leader),
            name,
        ))
    })
}
