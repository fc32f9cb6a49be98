//! Generalised requests: operations that the program does itself.

use super::{RequestObject, Role};
use crate::errors::from_callback;
use crate::prelude::*;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use tramline_runtime::Status;

// The request ends when both have happened.
const COMPLETE: u8 = 1;
const GIVEN_UP: u8 = 2;

/// The callbacks and state of a generalised request.
pub struct Generalised {
    query: Option<unsafe extern "C-unwind" fn(usize, *mut CStatus) -> c_int>,
    free: Option<unsafe extern "C-unwind" fn(usize) -> c_int>,
    cancel: Option<unsafe extern "C-unwind" fn(usize, c_int) -> c_int>,
    state: usize,
    events: AtomicU8,
}

impl Generalised {
    pub fn query(&self, status: Ptr<CStatus>) -> Result<()> {
        let mut filled = CStatus::empty();
        // SAFETY: the callback gets the program's state, and a status to fill.
        let code = self.query.map_or(MPI_SUCCESS, |query| unsafe { query(self.state, &mut filled) });
        status.fill(|status| {
            filled.error = status.error;
            *status = filled;
        });
        from_callback(code, "request's query")
    }

    pub fn cancel(&self) -> Result<()> {
        let complete = self.events.load(SeqCst) & COMPLETE != 0;
        // SAFETY: the callback gets the program's state.
        let code = self.cancel.map_or(MPI_SUCCESS, |cancel| unsafe { cancel(self.state, complete.into()) });
        from_callback(code, "request's cancel")
    }
}

fn note(handle: RequestHandle, event: u8) -> Result<()> {
    let bits = handle.bits();
    let Role::Generalised(request) = &handle.object("generalised")?.role else {
        fail!(MPI_ERR_REQUEST, "request {bits:#x} is not generalised")
    };
    let (free, state) = (request.free, request.state);
    let before = request.events.fetch_or(event, SeqCst);
    ensure!(before & event == 0, MPI_ERR_REQUEST, "request {bits:#x} was completed or freed before");
    if before == 0 {
        return Ok(());
    }
    handle.release()?;
    // SAFETY: the callback gets the program's state.
    from_callback(free.map_or(MPI_SUCCESS, |free| unsafe { free(state) }), "request's free")
}

/// The program has waited for the request, or freed it.
pub fn give_up(handle: RequestHandle) -> Result<()> {
    note(handle, GIVEN_UP)
}

/// # Safety
/// The callbacks have the types that MPI gives them, and take this state.
pub unsafe fn grequest_start(
    query: Callback,
    free: Callback,
    cancel: Callback,
    state: Address,
    out: Ptr<RequestHandle>,
) -> Result<()> {
    out.checked()?;
    // SAFETY: the fields have the types that MPI gives these callbacks.
    let (query, free, cancel) = unsafe { (query.cast(), free.cast(), cancel.cast()) };
    // Programs complete these from other threads, whatever level they have asked for.
    runtime()?.allow_callers(tramline_runtime::Callers::Existing);
    let role =
        Role::Generalised(Generalised { query, free, cancel, state: state as usize, events: 0.into() });
    out.create(RequestObject {
        running: runtime()?.manual(0)?.to_bits().into(),
        comm: None,
        role,
        staging: Default::default(),
    })
}

pub fn grequest_complete(handle: RequestHandle) -> Result<()> {
    let object = handle.object("generalised")?;
    let running = object.running().filter(|_| matches!(object.role, Role::Generalised(_)));
    // A waiter must find this noted, so that it is the one to call `free`.
    let noted = note(handle, COMPLETE);
    if let Some(running) = running {
        runtime()?.complete(running, Ok(Status::EMPTY));
    }
    noted
}
