//! What the Fortran libraries need beyond MPI's C functions. `bindings/fortran/c/support.h` declares these.
//!
//! `call` is the MPI function's name, for messages. An object is its [`OwnerKind`] and its Fortran handle.

use crate::attributes::{self, Language, Value};
use crate::comm::CommObject;
use crate::convert::{from_int, to_int};
use crate::datatype::TypeObject;
use crate::errors::raise;
use crate::request::staging::{self, Step};
use crate::rma::WinObject;
use crate::{io::FileObject, prelude::*, session::Session};
use std::ffi::{CStr, c_char};

/// The kinds of object that have attributes or error handlers.
#[repr(C)]
#[derive(Clone, Copy)]
#[expect(dead_code, reason = "the Fortran library makes them")]
enum OwnerKind {
    Comm,
    Type,
    Win,
    File,
    Session,
    None,
}

impl OwnerKind {
    fn owner(self, handle: c_int) -> Owner {
        match self {
            OwnerKind::Comm => from_int::<CommObject>(handle).owner(),
            OwnerKind::Win => from_int::<WinObject>(handle).owner(),
            OwnerKind::File => from_int::<FileObject>(handle).owner(),
            OwnerKind::Session => from_int::<Session>(handle).owner(),
            OwnerKind::Type | OwnerKind::None => Owner::NONE,
        }
    }
}

/// A string literal of the Fortran library's, which is never unloaded.
#[repr(transparent)]
struct Literal(*const c_char);

impl Literal {
    fn text(self) -> &'static str {
        // SAFETY: only the Fortran library makes one, from a literal.
        unsafe { CStr::from_ptr(self.0) }.to_str().unwrap_or_default()
    }
}

/// Calls a function of [`attributes`] for this kind of object.
macro_rules! for_kind {
    ($kind:expr, $function:ident($($argument:expr),*)) => {
        match $kind {
            OwnerKind::Type => attributes::$function::<TypeObject>($($argument),*),
            OwnerKind::Win => attributes::$function::<WinObject>($($argument),*),
            _ => attributes::$function::<CommObject>($($argument),*),
        }
    };
}

fn conclude(result: Result<()>, call: Literal, owner: Owner) -> c_int {
    result.map_or_else(|error| raise(error, call.text(), owner), |()| MPI_SUCCESS)
}

#[unsafe(no_mangle)]
extern "C-unwind" fn tramline_fortran_set_attr(
    call: Literal,
    kind: OwnerKind,
    handle: c_int,
    key: c_int,
    value: Count,
) -> c_int {
    conclude(
        for_kind!(kind, set(from_int(handle), key, Value::Fortran(value.into()))),
        call,
        kind.owner(handle),
    )
}

#[unsafe(no_mangle)]
extern "C-unwind" fn tramline_fortran_get_attr(
    call: Literal,
    kind: OwnerKind,
    handle: c_int,
    key: c_int,
    value: &mut Count,
    flag: &mut c_int,
) -> c_int {
    let found = for_kind!(kind, get_in_fortran(from_int(handle), key));
    let stored = found.map(|found| (*value, *flag) = (found.unwrap_or(0), found.is_some().into()));
    conclude(stored, call, kind.owner(handle))
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn tramline_fortran_create_keyval(
    call: Literal,
    kind: OwnerKind,
    copy: Callback,
    delete: Callback,
    key: &mut c_int,
    state: usize,
    is_mpi1: bool,
) -> c_int {
    let language = if is_mpi1 { Language::FortranMpi1 } else { Language::Fortran };
    // SAFETY: the Fortran library passes on the program's callbacks for this kind.
    let made = unsafe { for_kind!(kind, new_key(language, copy, delete, state)) };
    conclude(made.map(|new| *key = new), call, Owner::NONE)
}

/// Hands an error that the Fortran library found to the object's handler.
#[unsafe(no_mangle)]
extern "C-unwind" fn tramline_fortran_raise(
    call: Literal,
    kind: OwnerKind,
    handle: c_int,
    code: c_int,
    message: Literal,
) -> c_int {
    conclude(Err(Error::cold(code, || message.text().into())), call, kind.owner(handle))
}

/// Gives a new request the copies of array sections that it works on.
#[unsafe(no_mangle)]
extern "C-unwind" fn tramline_fortran_stage(
    call: Literal,
    request: &mut c_int,
    step: Step,
    state: usize,
) -> c_int {
    let staged = staging::attach(from_int(*request), step, state);
    conclude(staged.map(|handle| *request = to_int(handle)), call, Owner::NONE)
}
