//! The tool interface, which has no variables, categories, events or sources to show.
//!
//! These functions return their errors, and never call a handler.

use crate::prelude::*;

/// The state of the tool interface: its users and its sessions.
struct Tools {
    /// Calls of `MPI_T_init_thread` that are not yet finalised.
    users: usize,
    sessions: Vec<usize>,
    last_session: usize,
}

static TOOLS: Mutex<Tools> = Mutex::new(Tools { users: 0, sessions: Vec::new(), last_session: 0 });

fn initialised(call: impl FnOnce(&mut Tools) -> c_int) -> c_int {
    let mut tools = lock(&TOOLS);
    if tools.users == 0 { MPI_T_ERR_NOT_INITIALIZED } else { call(&mut tools) }
}

fn in_session(session: usize, code: c_int) -> c_int {
    initialised(|tools| if tools.sessions.contains(&session) { code } else { MPI_T_ERR_INVALID_SESSION })
}

fn code(result: Result<()>) -> c_int {
    result.map_or(MPI_T_ERR_INVALID, |()| MPI_SUCCESS)
}

pub fn t_init_thread(required: c_int, provided: Ptr<c_int>) -> c_int {
    code(provided.set(required).map(|()| lock(&TOOLS).users += 1))
}

pub fn t_finalize() -> c_int {
    initialised(|tools| {
        tools.users -= 1;
        MPI_SUCCESS
    })
}

pub fn none(number: Ptr<c_int>) -> c_int {
    initialised(|_| code(number.set(0)))
}

pub fn invalid_index() -> c_int {
    initialised(|_| MPI_T_ERR_INVALID_INDEX)
}

pub fn invalid_name() -> c_int {
    initialised(|_| MPI_T_ERR_INVALID_NAME)
}

pub fn invalid_handle() -> c_int {
    initialised(|_| MPI_T_ERR_INVALID_HANDLE)
}

pub fn t_pvar_session_create(session: Ptr<usize>) -> c_int {
    initialised(|tools| {
        tools.last_session += 1;
        code(session.set(tools.last_session).map(|()| tools.sessions.push(tools.last_session)))
    })
}

pub fn t_pvar_session_free(session: Ptr<usize>) -> c_int {
    initialised(|tools| match tools.sessions.iter().position(|&open| session.get().ok() == Some(open)) {
        Some(index) => {
            tools.sessions.swap_remove(index);
            code(session.set(MPI_T_PVAR_SESSION_NULL))
        }
        None => MPI_T_ERR_INVALID_SESSION,
    })
}

pub fn t_pvar_handle_alloc(
    session: usize,
    _index: c_int,
    _object: Address,
    _: Ptr<usize>,
    _: Ptr<c_int>,
) -> c_int {
    in_session(session, MPI_T_ERR_INVALID_INDEX)
}

/// Starts, stops or resets variables, which succeeds for all of none.
pub fn pvar_control(session: usize, handle: usize) -> c_int {
    in_session(session, if handle == MPI_T_PVAR_ALL_HANDLES { MPI_SUCCESS } else { MPI_T_ERR_INVALID_HANDLE })
}

/// The standard has the library do nothing here: the call is for a profiler to intercept.
pub fn pcontrol(_level: c_int) -> c_int {
    MPI_SUCCESS
}
