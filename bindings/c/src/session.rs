//! Sessions. All share the one runtime of the process.

use crate::errors::handlers;
use crate::info::Info;
use crate::ordered::OrderedMap;
use crate::p2p::buffered::Attached;
use crate::prelude::*;
use tramline_runtime::{Callers, Group};

/// A session, which is only what the program has attached to it.
pub struct Session {
    extras: Extras,
    pub attached: Attached,
}

impl Extended for Session {
    const HINTS: &[(&str, &str)] = &[("thread_level", "MPI_THREAD_MULTIPLE")];

    fn extras(&self) -> &Extras {
        &self.extras
    }
}

/// By their handles' bits.
pub static OPEN: Mutex<OrderedMap<u32, Arc<Object<Session>>>> = Mutex::new(OrderedMap::new());

const PROCESS_SETS: [&str; 2] = ["mpi://WORLD", "mpi://SELF"];

pub fn session_init(info: InfoHandle, handler: ErrhandlerHandle, out: Ptr<SessionHandle>) -> Result<()> {
    let extras = Extras::new();
    info.contents()?;
    out.checked()?;
    handlers::check::<Session>(handler)?;
    extras.set_errhandler(handler)?;
    crate::environment::enter()?.allow_callers(Callers::Existing);
    out.create(Session { extras, attached: Attached::new() })?;
    lock(&OPEN).insert(out.get()?.bits(), out.get()?.get()?.share());
    Ok(())
}

pub fn session_finalize(session: Ptr<SessionHandle>) -> Result<()> {
    let object = session.freeable()?;
    object.attached.flush()?;
    lock(&OPEN).remove(&object.handle().bits());
    session.free()?;
    crate::environment::leave()
}

fn members(session: SessionHandle, name: Text) -> Result<Group> {
    session.get()?;
    let name = name.text()?;
    match PROCESS_SETS.iter().position(|known| known.as_bytes().eq_ignore_ascii_case(name)) {
        Some(0) => Ok(runtime()?.world().group().clone()),
        Some(_) => Ok(runtime()?.own().group().clone()),
        None => {
            fail!(MPI_ERR_ARG, "there is no process set \"{}\", only {PROCESS_SETS:?}", name.escape_ascii())
        }
    }
}

pub fn session_get_num_psets(session: SessionHandle, info: InfoHandle, number: Ptr<c_int>) -> Result<()> {
    session.get().and(info.contents())?;
    number.set(PROCESS_SETS.len() as c_int)
}

pub fn session_get_nth_pset(
    session: SessionHandle,
    info: InfoHandle,
    n: c_int,
    room: Ptr<c_int>,
    name: TextMut,
) -> Result<()> {
    session.get().and(info.contents())?;
    match PROCESS_SETS.get(size(n, "n")?) {
        Some(text) => name.offer_text(text.as_bytes(), room),
        None => fail!(MPI_ERR_ARG, "there is no process set {n}: there are {}", PROCESS_SETS.len()),
    }
}

pub fn session_get_pset_info(session: SessionHandle, name: Text, out: Ptr<InfoHandle>) -> Result<()> {
    let mut info = Info::new();
    info.set("mpi_size", members(session, name)?.size().to_string());
    out.create(info.into())
}

pub fn group_from_session_pset(session: SessionHandle, name: Text, out: Ptr<GroupHandle>) -> Result<()> {
    out.set_group(members(session, name)?)
}
