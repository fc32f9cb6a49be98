//! Partitioned communication.

use crate::prelude::*;
use crate::request::{RequestObject, Role, completion};
use tramline_runtime::{Class, Partitioned};

/// # Safety
/// The program keeps `each` items for each partition at `at`, for as long as the request.
pub unsafe fn init<const SENDING: bool>(
    at: Address,
    partitions: c_int,
    each: Count,
    ty: DatatypeHandle,
    peer: i32,
    tag: i32,
    comm: CommHandle,
    info: InfoHandle,
    out: Ptr<RequestHandle>,
) -> Result<()> {
    let partitions = size(partitions, "partitions")?;
    let buf = buffer(at, (count(each)? as Count).saturating_mul(partitions as Count), ty)?;
    info.contents().and(out.checked())?;
    let end = Partitioned::new(&comm.get()?.comm, SENDING, buf, partitions, peer, tag)?;
    out.create(RequestObject::new(comm, Role::Partitioned(end, comm.cookie()))?)
}

fn with_end(
    request: RequestHandle,
    call: impl FnOnce(&Partitioned) -> tramline_runtime::Result<()>,
) -> Result<()> {
    let object = request.object("partitioned")?;
    let result = match &object.role {
        Role::Partitioned(end, _) => call(end).map_err(Error::from),
        _ => Err(error!(MPI_ERR_REQUEST, "request {:#x} is not partitioned", request.bits())),
    };
    result.map_err(|error| error.on(object.owner()))
}

pub fn pready(partition: c_int, request: RequestHandle) -> Result<()> {
    pready_range(partition, partition, request)
}

pub fn pready_range(low: c_int, high: c_int, request: RequestHandle) -> Result<()> {
    with_end(request, |end| {
        if low > high {
            return Err(tramline_runtime::Error::new(Class::Arg, format!("partition {low} is above {high}")));
        }
        end.check(true, high)?;
        (low..=high).try_for_each(|partition| end.ready(partition))
    })
}

pub fn pready_list(len: c_int, partitions: Array<c_int>, request: RequestHandle) -> Result<()> {
    let partitions = partitions.to_vec(count(len)?)?;
    with_end(request, |end| partitions.iter().try_for_each(|&partition| end.ready(partition)))
}

pub fn parrived(request: RequestHandle, partition: c_int, flag: Ptr<c_int>) -> Result<()> {
    if !request.is_null() {
        with_end(request, |end| end.check(false, partition))?;
    }
    completion::poll(request, flag).map(drop)
}
