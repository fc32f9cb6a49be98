//! Collectives. Each function turns its arguments into a [`Collective`], and [`submit`] runs that in
//! whichever form was called.

mod layout;
pub mod moving;
pub mod neighbors;
pub mod reducing;

use crate::prelude::*;
use tramline_runtime::Comm;
use tramline_runtime::coll::{Collective, Role};

#[inline(always)]
fn submit(handle: CommHandle, comm: &Comm, collective: Collective, form: Form) -> Result<()> {
    match form {
        // SAFETY: MPI has the program leave the buffers to the call.
        Form::Blocking => Ok(unsafe { comm.perform(collective) }?),
        _ => request(handle, comm, collective, form),
    }
}

#[inline(never)]
fn request(handle: CommHandle, comm: &Comm, collective: Collective, form: Form) -> Result<()> {
    match form {
        Form::Blocking => unreachable!("a blocking call makes no request"),
        Form::Immediate(request) => {
            request.checked()?;
            // SAFETY: MPI has the program leave the buffers alone until the request is complete.
            request.set_running(unsafe { comm.start(collective, comm.ticket_apart(), handle.cookie()) }?)
        }
        Form::Persistent(info, request) => {
            info.contents()?;
            request.checked()?;
            // Ranks may start persistent collectives in different orders, so the ticket is drawn here.
            let (comm, ticket) = (comm.clone(), comm.ticket());
            request.set_persistent(handle, move || {
                // SAFETY: as above, for each start.
                Ok(unsafe { comm.start(collective.clone(), ticket, handle.cookie()) }?)
            })
        }
    }
}

/// Which arguments of a call with a root count on this rank.
#[derive(Clone, Copy)]
struct Duties {
    /// Those of the root.
    root: bool,
    /// Those of a rank that exchanges data with the root.
    member: bool,
}

impl Duties {
    #[inline(always)]
    fn of(comm: &Comm, root: i32) -> Result<Duties> {
        Ok(match Role::of(comm, root)? {
            Role::Within(root) => Duties { root: root == comm.rank(), member: true },
            Role::Root => Duties { root: true, member: false },
            Role::Bystander => Duties { root: false, member: false },
            Role::Across(_) => Duties { root: false, member: true },
        })
    }
}

/// Whether a call without a root is in place. Where it cannot be, the buffer's own check refuses it.
#[inline(always)]
fn in_place(comm: &Comm, address: Address) -> bool {
    address.addr() == MPI_IN_PLACE && comm.remote_group().is_none()
}

/// The number of ranks that a call exchanges blocks with.
#[inline(always)]
fn peers(comm: &Comm) -> usize {
    comm.remote_group().map_or(comm.size(), |group| group.size())
}
