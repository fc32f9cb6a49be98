//! Collectives. Each function only describes its arguments' memory as a [`Collective`]. The entry point has
//! [`submit`] run that, in whichever form was called.

mod layout;
pub mod moving;
pub mod neighbors;
mod overlap;
pub mod reducing;

use crate::args::lengths::peers;
use crate::prelude::*;
use tramline_runtime::coll::{Collective, Role};
use tramline_runtime::{Comm, Request, Sequence};

/// Which of a collective's three functions was called.
#[derive(Clone, Copy)]
pub enum Form<'a> {
    Blocking,
    Immediate(Ptr<'a, RequestHandle>),
    Persistent(InfoHandle, Ptr<'a, RequestHandle>),
}

/// Runs the collective that `describe` gives.
///
/// # Safety
/// The program leaves the memory that it describes alone, for as long as MPI asks of this form.
#[inline(always)]
pub unsafe fn submit(
    handle: CommHandle,
    form: Form,
    describe: impl FnOnce(&Comm) -> Result<Collective>,
) -> Result<()> {
    let comm = &handle.get()?.comm;
    let collective = describe(comm)?;
    // SAFETY: the buffers are ours until the collective is complete.
    unsafe {
        match form {
            Form::Blocking if !overlap::is_possible(comm, &collective) => Ok(comm.perform(collective)?),
            _ => submit_unusual(handle, comm, collective, form),
        }
    }
}

/// # Safety
/// As for [`Comm::start`].
unsafe fn start(comm: &Comm, mut collective: Collective, sequence: Sequence, cookie: u32) -> Result<Request> {
    // SAFETY: the caller's promise, and the copies outlive the collective.
    unsafe {
        if !overlap::is_possible(comm, &collective) {
            return Ok(comm.start(collective, sequence, cookie)?);
        }
        // They are leaked if the collective starts and the task that would free them cannot.
        let copies = std::mem::ManuallyDrop::new(overlap::stage(comm, &mut collective)?);
        let (request, runtime) = (comm.start(collective, sequence, 0)?, comm.runtime().clone());
        let outlive = async move {
            let result = runtime.pending(request).await;
            drop(std::mem::ManuallyDrop::into_inner(copies));
            result
        };
        Ok(comm.runtime().spawn(outlive, true, cookie)?)
    }
}

/// # Safety
/// The program leaves the buffers alone, for as long as MPI asks of this form.
#[inline(never)]
unsafe fn submit_unusual(
    handle: CommHandle,
    comm: &Comm,
    mut collective: Collective,
    form: Form,
) -> Result<()> {
    match form {
        // SAFETY: MPI has the program leave the buffers to the call, and the copies outlive it.
        Form::Blocking => unsafe {
            let _copies = overlap::stage(comm, &mut collective)?;
            Ok(comm.perform(collective)?)
        },
        Form::Immediate(request) => {
            request.checked()?;
            // SAFETY: MPI has the program leave the buffers alone until the request is complete.
            request.set_running(unsafe {
                start(comm, collective, comm.nonblocking_sequence(), handle.cookie())
            }?)
        }
        Form::Persistent(info, request) => {
            info.contents()?;
            request.checked()?;
            // Ranks may start persistent collectives in different orders, so the sequence number is drawn here.
            let (comm, sequence) = (comm.clone(), comm.sequence());
            request.set_persistent(handle, move || {
                // SAFETY: MPI has the program leave the buffers alone from each start until the request is complete.
                unsafe { start(&comm, collective.clone(), sequence, handle.cookie()) }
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
pub fn in_place(comm: &Comm, address: Address) -> bool {
    address.addr() == MPI_IN_PLACE && comm.remote_group().is_none()
}
