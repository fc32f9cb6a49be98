//! Error handlers, and which one an error goes to.

use super::codes;
use crate::comm::CommObject;
use crate::io::FileObject;
use crate::prelude::*;
use crate::rma::WinObject;
use crate::session::Session;

pub enum Errhandler {
    /// `MPI_ERRORS_ABORT` too: a job does not outlive any of its ranks.
    Fatal,
    Return,
    User {
        kind: u32,
        function: Callback,
    },
}

pub fn predefine() {
    MPI_ERRORS_ARE_FATAL.install(Errhandler::Fatal);
    MPI_ERRORS_ABORT.install(Errhandler::Fatal);
    MPI_ERRORS_RETURN.install(Errhandler::Return);
}

/// Holds the handler of `MPI_FILE_NULL`, which new files inherit.
pub static FILE_DEFAULTS: Extras = Extras::new();

fn holder<K: Extended>(handle: Handle<K>) -> Result<&'static Extras> {
    Ok(if K::ID == FileObject::ID && handle.is_null() { &FILE_DEFAULTS } else { handle.get()?.extras() })
}

fn handler_of<K: Extended>(handle: Handle<K>) -> Result<ErrhandlerHandle> {
    let default = if K::ID == FileObject::ID { MPI_ERRORS_RETURN } else { MPI_ERRORS_ARE_FATAL };
    Ok(holder(handle)?.errhandler().unwrap_or(default))
}

fn call<K: Kind>(handler: ErrhandlerHandle, mut handle: Handle<K>, mut code: c_int, message: &str) {
    match handler.get().map(|handler| &**handler) {
        Ok(Errhandler::Return) => {}
        Ok(&Errhandler::User { function, .. }) => {
            type Function<K> = unsafe extern "C" fn(*mut Handle<K>, *mut c_int, ...);
            // SAFETY: this is the type of every kind of error handler.
            if let Some(function) = unsafe { function.cast::<Function<K>>() } {
                // SAFETY: both pointers are good for the call.
                unsafe { function(&mut handle, &mut code) }
            }
        }
        _ => {
            let status = codes::class_of(code).filter(|class| (1..256).contains(class)).unwrap_or(1);
            crate::environment::die(status, &format!("{message} ({})", codes::name(code)), false)
        }
    }
}

fn try_on<K: Extended>(owner: Owner, code: c_int, message: &str) -> Option<()> {
    let handle = owner.handle::<K>()?;
    call(handler_of(handle).ok()?, handle, code, message);
    Some(())
}

/// The handler that was passed to a call that creates a communicator or a session.
fn try_given(owner: Owner, code: c_int, message: &str) -> Option<()> {
    let handler = owner.handle::<Errhandler>()?;
    match **handler.get().ok()? {
        Errhandler::User { kind: Session::ID, .. } => call(handler, MPI_SESSION_NULL, code, message),
        Errhandler::User { kind, .. } if kind != CommObject::ID => return None,
        _ => call(handler, MPI_COMM_NULL, code, message),
    }
    Some(())
}

pub fn invoke(owner: Owner, code: c_int, message: &str) {
    // MPI 4 sends an error that has no owner to MPI_COMM_SELF. Older programs expect MPI_COMM_WORLD, and set
    // a handler on that alone.
    let fallback = match MPI_COMM_SELF.find().and_then(|own| own.extras.errhandler()) {
        _ if owner.handle::<FileObject>().is_some() => MPI_FILE_NULL.owner(),
        Some(_) => MPI_COMM_SELF.owner(),
        None => MPI_COMM_WORLD.owner(),
    };
    let ways =
        [try_on::<CommObject>, try_on::<WinObject>, try_on::<FileObject>, try_on::<Session>, try_given];
    if [owner, fallback].iter().all(|&owner| ways.iter().all(|way| way(owner, code, message).is_none())) {
        call(MPI_ERRORS_ARE_FATAL, MPI_COMM_NULL, code, message);
    }
}

/// Fails unless objects of kind `K` can have this handler.
pub fn check<K: Kind>(handler: ErrhandlerHandle) -> Result<()> {
    let other = matches!(**handler.get()?, Errhandler::User { kind, .. } if kind != K::ID);
    ensure!(
        !other,
        MPI_ERR_ERRHANDLER,
        "error handler {:#x} was not created for a {}",
        handler.bits(),
        K::NOUN
    );
    Ok(())
}

fn create<K: Kind>(function: Callback, out: Ptr<ErrhandlerHandle>) -> Result<()> {
    ensure!(function.0 != 0, MPI_ERR_ARG, "the function is a null pointer");
    out.create(Errhandler::User { kind: K::ID, function })
}

pub fn comm_create_errhandler(function: Callback, out: Ptr<ErrhandlerHandle>) -> Result<()> {
    create::<CommObject>(function, out)
}

pub fn file_create_errhandler(function: Callback, out: Ptr<ErrhandlerHandle>) -> Result<()> {
    create::<FileObject>(function, out)
}

pub fn session_create_errhandler(function: Callback, out: Ptr<ErrhandlerHandle>) -> Result<()> {
    create::<Session>(function, out)
}

pub fn win_create_errhandler(function: Callback, out: Ptr<ErrhandlerHandle>) -> Result<()> {
    create::<WinObject>(function, out)
}

pub fn set_errhandler<K: Extended>(handle: Handle<K>, handler: ErrhandlerHandle) -> Result<()> {
    let extras = holder(handle)?;
    check::<K>(handler)?;
    extras.set_errhandler(handler)
}

pub fn get_errhandler<K: Extended>(handle: Handle<K>, out: Ptr<ErrhandlerHandle>) -> Result<()> {
    out.set(handler_of(handle)?.retain()?)
}

pub fn call_errhandler<K: Extended>(handle: Handle<K>, code: c_int) -> Result<()> {
    call(handler_of(handle)?, handle, code, &format!("the program called a {}'s error handler", K::NOUN));
    Ok(())
}

pub fn errhandler_free(handler: Ptr<ErrhandlerHandle>) -> Result<()> {
    handler.free()
}
