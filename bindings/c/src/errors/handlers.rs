//! Error handlers, and which one an error goes to.

use super::codes;
use crate::comm::CommObject;
use crate::io::FileObject;
use crate::prelude::*;
use crate::rma::WinObject;
use crate::session::Session;
use std::sync::OnceLock;

/// An error handler: a predefined one, or the program's function.
pub enum Errhandler {
    /// `MPI_ERRORS_ABORT` too. Both end the whole job.
    Fatal,
    Return,
    User(UserHandler),
    /// That of Open MPI's C++ bindings, for any kind of object. It takes what a user's function does.
    #[cfg(openmpi)]
    Throw(fn(Raised)),
}

/// The program's function for the errors of one kind of object.
pub struct UserHandler {
    kind: u32,
    function: Callback,
    proxy: OnceLock<Proxy>,
}

/// What calls a user's function whose type is not MPI's. It takes that function, and the kind of object.
type Proxy = Box<dyn Fn(Callback, u32, Raised) + Send + Sync>;

/// An error on its way to a handler. Only this module makes one.
#[cfg_attr(not(any(mpich, openmpi)), expect(dead_code))]
pub struct Raised<'a> {
    handle: Address,
    code: &'a mut c_int,
}

#[cfg(any(mpich, openmpi))]
impl Raised<'_> {
    /// The addresses of the object's handle and of the code. They are valid until the handler returns.
    pub fn into_raw_parts(self) -> (Address, *mut c_int) {
        (self.handle, self.code)
    }
}

#[cfg(any(mpich, openmpi))]
impl ErrhandlerHandle {
    /// Has `call` run in place of the function that this handler was just created with.
    pub fn set_proxy(self, call: impl Fn(Callback, u32, Raised) + Send + Sync + 'static) -> Result<()> {
        if let Errhandler::User(UserHandler { proxy, .. }) = &**self.get()? {
            proxy.get_or_init(|| Box::new(call));
        }
        Ok(())
    }
}

pub fn predefine() {
    MPI_ERRORS_ARE_FATAL.install(Errhandler::Fatal);
    MPI_ERRORS_ABORT.install(Errhandler::Fatal);
    MPI_ERRORS_RETURN.install(Errhandler::Return);
    #[cfg(mpich)]
    THROW_EXCEPTIONS.install(Errhandler::Return);
    #[cfg(openmpi)]
    THROW_EXCEPTIONS.install(crate::extensions::cxx::throwing_errhandler());
}

/// Holds the handler of `MPI_FILE_NULL`, which new files inherit.
pub static FILE_DEFAULTS: Extras = Extras::new();

fn with_extras<K: Extended, T>(handle: Handle<K>, call: impl FnOnce(&Extras) -> Result<T>) -> Result<T> {
    if K::ID == FileObject::ID && handle.is_null() {
        call(&FILE_DEFAULTS)
    } else {
        call(handle.get()?.extras())
    }
}

fn handler_of<K: Extended>(handle: Handle<K>) -> Result<Arc<Object<Errhandler>>> {
    let default = if K::ID == FileObject::ID { MPI_ERRORS_RETURN } else { MPI_ERRORS_ARE_FATAL };
    with_extras(handle, |extras| extras.errhandler().map_or_else(|| Ok(default.get()?.share()), Ok))
}

fn call<K: Kind>(handler: &Errhandler, handle: Handle<K>, mut code: c_int, message: &str) {
    let mut handle = handle.to_c();
    match *handler {
        Errhandler::Return => {}
        #[cfg(openmpi)]
        Errhandler::Throw(throw) => throw(Raised { handle: (&raw mut handle).cast(), code: &mut code }),
        Errhandler::User(UserHandler { function, ref proxy, .. }) => {
            if let Some(proxy) = proxy.get() {
                return proxy(function, K::ID, Raised { handle: (&raw mut handle).cast(), code: &mut code });
            }
            type Function<K> = unsafe extern "C-unwind" fn(*mut Handle<K>, *mut c_int, ...);
            // SAFETY: `create` was promised an error handler, and both pointers are good for the call.
            unsafe { function.cast().map(|call: Function<K>| call(&mut handle, &mut code)) };
        }
        Errhandler::Fatal => {
            let status = codes::class_of(code).filter(|class| (1..256).contains(class)).unwrap_or(1);
            crate::environment::die(status, &format!("{message} ({})", codes::name(code)), false)
        }
    }
}

fn try_on<K: Extended>(owner: Owner, code: c_int, message: &str) -> Option<()> {
    let handle = owner.handle::<K>()?;
    call(&*handler_of(handle).ok()?, handle, code, message);
    Some(())
}

/// The handler that was passed to a call that creates a communicator or a session.
fn try_given(owner: Owner, code: c_int, message: &str) -> Option<()> {
    let handler = &**owner.handle::<Errhandler>()?.get().ok()?;
    match *handler {
        Errhandler::User(UserHandler { kind: Session::ID, .. }) => {
            call(handler, MPI_SESSION_NULL, code, message)
        }
        Errhandler::User(UserHandler { kind, .. }) if kind != CommObject::ID => return None,
        _ => call(handler, MPI_COMM_NULL, code, message),
    }
    Some(())
}

pub fn invoke(owner: Owner, code: c_int, message: &str) {
    // A communicator that was freed keeps the errors of what was under way, but not those of its stale handle.
    let _revival = Revival::of(if code == MPI_ERR_COMM { Owner::NONE } else { owner });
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
        call(&Errhandler::Fatal, MPI_COMM_NULL, code, message);
    }
}

/// Fails unless objects of kind `K` can have this handler.
pub fn check<K: Kind>(handler: ErrhandlerHandle) -> Result<()> {
    let other = matches!(**handler.get()?, Errhandler::User(UserHandler { kind, .. }) if kind != K::ID);
    ensure!(
        !other,
        MPI_ERR_ERRHANDLER,
        "error handler {:#x} was not created for a {}",
        handler.bits(),
        K::NOUN
    );
    Ok(())
}

/// # Safety
/// `function` is MPI's error handler for this kind, or a proxy is set before any error can reach it.
pub unsafe fn create<K: Kind>(function: Callback, out: Ptr<ErrhandlerHandle>) -> Result<()> {
    ensure!(function.0 != 0, MPI_ERR_ARG, "the function is a null pointer");
    out.create(Errhandler::User(UserHandler { kind: K::ID, function, proxy: OnceLock::new() }))
}

pub fn set_errhandler<K: Extended>(handle: Handle<K>, handler: ErrhandlerHandle) -> Result<()> {
    with_extras(handle, |extras| check::<K>(handler).and_then(|()| extras.set_errhandler(handler)))
}

pub fn get_errhandler<K: Extended>(handle: Handle<K>, out: Ptr<ErrhandlerHandle>) -> Result<()> {
    out.checked()?;
    out.set(handler_of(handle)?.handle().retain()?)
}

pub fn call_errhandler<K: Extended>(handle: Handle<K>, code: c_int) -> Result<()> {
    call(&*handler_of(handle)?, handle, code, &format!("the program called a {}'s error handler", K::NOUN));
    Ok(())
}

pub fn errhandler_free(handler: Ptr<ErrhandlerHandle>) -> Result<()> {
    handler.free()
}
