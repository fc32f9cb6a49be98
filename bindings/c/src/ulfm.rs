//! Going on after a failure: ULFM, under the names that Open MPI and MPICH give it.

use crate::comm::CommObject;
use crate::create::derive;
use crate::prelude::*;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use tramline_runtime::{Class, Status};

pub fn comm_revoke(comm: CommHandle) -> Result<()> {
    comm.get()?.comm.revoke();
    Ok(())
}

pub fn comm_is_revoked(comm: CommHandle, flag: Ptr<c_int>) -> Result<()> {
    flag.set_flag(comm.get()?.comm.is_revoked())
}

pub fn comm_get_failed(comm: CommHandle, out: Ptr<GroupHandle>) -> Result<()> {
    out.set_group(comm.get()?.comm.failed())
}

pub fn comm_ack_failed(comm: CommHandle, most: c_int, acknowledged: Ptr<c_int>) -> Result<()> {
    acknowledged.checked()?;
    acknowledged.set(comm.get()?.comm.acknowledge(size(most, "num_to_ack")?).size() as c_int)
}

pub fn comm_failure_ack(comm: CommHandle) -> Result<()> {
    comm.get()?.comm.acknowledge(usize::MAX);
    Ok(())
}

pub fn comm_failure_get_acked(comm: CommHandle, out: Ptr<GroupHandle>) -> Result<()> {
    out.set_group(comm.get()?.comm.acknowledge(0))
}

pub fn comm_agree(comm: CommHandle, flag: Ptr<c_int>) -> Result<()> {
    let comm = &comm.get()?.comm;
    let agreed = comm.runtime().block_on(comm.agree(flag.get()? as u32)?)?;
    flag.set(agreed.flag as c_int)?;
    Ok(agreed.outcome?)
}

/// # Safety
/// `flag` must stay writable until the request has finished.
pub unsafe fn comm_iagree(handle: CommHandle, flag: Ptr<c_int>, request: Ptr<RequestHandle>) -> Result<()> {
    let (comm, own, flag) = (&handle.get()?.comm, flag.get()?, AtomicPtr::new(flag.checked()?));
    request.start(|| {
        let agreement = comm.agree(own as u32)?;
        let finish = async move {
            let agreed = agreement.await?;
            // SAFETY: the request finishes only after this.
            unsafe { flag.load(Relaxed).write_unaligned(agreed.flag as c_int) };
            agreed.outcome.map(|()| Status::EMPTY)
        };
        comm.runtime().spawn(finish, true, handle.cookie())
    })
}

pub fn comm_shrink(comm: CommHandle, out: Ptr<CommHandle>) -> Result<()> {
    derive(comm, MPI_INFO_NULL, out, |comm| comm.runtime().block_on(comm.shrink()?))
}

/// The new handle is valid at once, since mpi4py sets its error handler then. It has one member until the request has
/// finished.
pub fn comm_ishrink(handle: CommHandle, out: Ptr<CommHandle>, request: Ptr<RequestHandle>) -> Result<()> {
    let parent = handle.get()?;
    request.checked()?;
    out.create(parent.child(parent.comm.runtime().own()))?;
    let placeholder = out.get()?.get()?.share();
    request.start(|| {
        let shrinking = parent.comm.shrink()?;
        let finish = async move {
            let deserted =
                || tramline_runtime::Error::new(Class::ProcFailed, "all of the other group have failed");
            let comm = shrinking.await?.ok_or_else(deserted)?;
            let (new, object) = (placeholder.handle(), placeholder.child(comm));
            // SAFETY: the new object keeps the old one.
            unsafe { new.replace(CommObject { _placeholder: Some(placeholder), ..object }) };
            Ok(Status::EMPTY)
        };
        // On the helper thread, it could miss an error handler that the program is setting.
        parent.comm.runtime().spawn(finish, false, handle.cookie())
    })
}
