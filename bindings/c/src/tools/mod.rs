//! The tool interface, `MPI_T`: settings as control variables, and counters as performance variables.
//!
//! These functions work before `MPI_Init` and after `MPI_Finalize`. They return their errors, and never call a handler.

pub mod categories;
pub mod control;
pub mod performance;

use crate::args::Output;
use crate::prelude::*;
use std::collections::BTreeMap;
use tramline_settings::Settings;

/// An error code of the tool interface.
struct Code(c_int);

/// What is left to go wrong with an argument is that it is null or negative.
impl From<Error> for Code {
    fn from(_: Error) -> Code {
        Code(MPI_T_ERR_INVALID)
    }
}

type Outcome<T = ()> = std::result::Result<T, Code>;

/// The state of the tool interface.
#[derive(Default)]
struct Tools {
    /// Calls of `MPI_T_init_thread` that are not yet finalised.
    users: usize,
    /// How many handles and sessions have been made.
    handles: usize,
    control: control::Variables,
    performance: performance::Variables,
    sessions: BTreeMap<usize, performance::Session>,
}

static TOOLS: Mutex<Option<Tools>> = Mutex::new(None);

impl Tools {
    /// A handle that is new, and is no constant in any ABI.
    fn new_handle(&mut self) -> usize {
        self.handles += 1;
        1024 + self.handles
    }
}

fn with_tools<T>(call: impl FnOnce(&mut Tools) -> T) -> T {
    call(lock(&TOOLS).get_or_insert_default())
}

fn code(outcome: Outcome) -> c_int {
    outcome.map_or_else(|Code(code)| code, |()| MPI_SUCCESS)
}

fn initialised(call: impl FnOnce(&mut Tools) -> Outcome) -> c_int {
    with_tools(|tools| if tools.users == 0 { MPI_T_ERR_NOT_INITIALIZED } else { code(call(tools)) })
}

fn at<T>(items: &[T], index: c_int) -> Outcome<&T> {
    usize::try_from(index).ok().and_then(|index| items.get(index)).ok_or(Code(MPI_T_ERR_INVALID_INDEX))
}

/// Stores an output that the caller may leave null.
fn offer<T: Output>(out: Ptr<T>, value: T) -> Result<()> {
    if out.is_null() { Ok(()) } else { out.set(value) }
}

/// Stores a string by the interface's convention: with no room it gives only the length, and with no length nothing.
fn offer_text(out: TextMut, room: Ptr<c_int>, text: &str) -> Result<()> {
    if room.is_null() || out.holds(1).is_err() {
        return offer(room, text.len() as c_int + 1);
    }
    out.offer_text(text.as_bytes(), room)
}

fn give_index(found: Option<usize>, out: Ptr<c_int>) -> Outcome {
    Ok(out.set(found.ok_or(Code(MPI_T_ERR_INVALID_NAME))? as c_int)?)
}

/// The settings to start with: the environment's, and what has been written since. They are fixed from now on.
pub fn settings() -> std::result::Result<Settings, tramline_settings::Error> {
    with_tools(|tools| tools.control.fix())
}

/// Keeps the counters for reading after the process has left its job.
pub fn keep_counters() {
    with_tools(|tools| (tools.users > 0).then(|| tools.performance.refresh()));
}

pub fn t_init_thread(required: c_int, provided: Ptr<c_int>) -> c_int {
    code(provided.set(required).map(|()| with_tools(|tools| tools.users += 1)).map_err(Code::from))
}

pub fn t_finalize() -> c_int {
    initialised(|tools| {
        tools.users -= 1;
        Ok(())
    })
}

/// Counts events, or their sources: there are none.
pub fn none(number: Ptr<c_int>) -> c_int {
    initialised(|_| Ok(number.set(0)?))
}

pub fn invalid_index() -> c_int {
    initialised(|_| Err(Code(MPI_T_ERR_INVALID_INDEX)))
}

pub fn invalid_name() -> c_int {
    initialised(|_| Err(Code(MPI_T_ERR_INVALID_NAME)))
}

pub fn invalid_handle() -> c_int {
    initialised(|_| Err(Code(MPI_T_ERR_INVALID_HANDLE)))
}

/// The standard has the library do nothing here: the call is for a profiler to intercept.
pub fn pcontrol(_level: c_int) -> c_int {
    MPI_SUCCESS
}
