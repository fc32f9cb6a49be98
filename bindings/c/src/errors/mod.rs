//! Errors: making them, and handing them to an error handler.

/// `error!(CLASS, "format", ..)`. The text is built out of line, so a check costs only its branch.
macro_rules! error {
    ($code:expr, $($text:tt)*) => { $crate::errors::Error::cold($code, move || format!($($text)*)) };
}

/// Returns that error.
macro_rules! fail {
    ($($error:tt)*) => { return Err(error!($($error)*)) };
}

/// Returns that error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)*) => {
        if !$condition {
            fail!($($error)*)
        }
    };
}

pub mod codes;
pub mod handlers;

use crate::prelude::*;

pub type Result<T> = std::result::Result<T, Error>;

/// One word, so that a `Result<()>` travels in a register.
pub struct Error(Box<Failure>);

/// An error's code and message, and the object whose handler gets it.
struct Failure {
    code: c_int,
    /// Names the value at fault. [`raise`] adds the call.
    message: String,
    owner: Owner,
    /// Keeps the owner until its handler has run.
    pin: Pin,
}

/// For an argument that only the root can check, and whose error the runtime tells the other ranks.
impl From<Error> for tramline_runtime::Error {
    fn from(error: Error) -> Self {
        let class =
            tramline_runtime::Class::ALL.iter().find(|&&class| codes::of_class(class) == error.code());
        Self::new(*class.unwrap_or(&tramline_runtime::Class::Other), error.0.message)
    }
}

impl Error {
    #[cold]
    #[inline(never)]
    pub fn cold(code: c_int, message: impl FnOnce() -> String) -> Error {
        Error::new(code, message())
    }

    #[inline(never)]
    fn new(code: c_int, message: String) -> Error {
        Error(Box::new(Failure { code, message, owner: Owner::NONE, pin: Pin::NONE }))
    }

    /// Sends the error to the handler of `owner`, in a call whose arguments do not name one.
    pub fn on(mut self, owner: Owner) -> Error {
        self.0.owner = owner;
        self
    }

    /// Keeps the owner of a request that has been closed, for its handler.
    pub fn holding(mut self, pin: Pin) -> Error {
        self.0.pin = pin;
        self
    }

    pub fn code(&self) -> c_int {
        self.0.code
    }

    /// Whether a rank has failed or the communicator is revoked, after which others may never do their part.
    pub fn is_about_a_failure(&self) -> bool {
        [MPI_ERR_PROC_FAILED, MPI_ERR_PROC_FAILED_PENDING, MPI_ERR_REVOKED].contains(&self.code())
    }

    /// This error as the cause of `MPI_ERR_IN_STATUS`.
    pub fn in_status(mut self, index: usize) -> Error {
        codes::remember(self.code(), self.0.message.clone());
        self.0.message = format!("request {index}: {} ({})", self.0.message, codes::name(self.code()));
        self.0.code = MPI_ERR_IN_STATUS;
        self
    }
}

impl From<tramline_runtime::Error> for Error {
    #[cold]
    #[inline(never)]
    fn from(error: tramline_runtime::Error) -> Error {
        Error::new(codes::of_class(error.class()), error.to_string()).on(Owner::from_cookie(error.cookie()))
    }
}

impl From<tramline_datatype::Error> for Error {
    #[cold]
    fn from(error: tramline_datatype::Error) -> Error {
        Error::new(MPI_ERR_ARG, error.to_string())
    }
}

/// What one of the program's callbacks returned.
pub fn from_callback(code: c_int, what: &'static str) -> Result<()> {
    let known = codes::class_of(code).map_or(MPI_ERR_OTHER, |_| code);
    ensure!(code == MPI_SUCCESS, known, "the {what} callback returned {code}");
    Ok(())
}

#[allow(dead_code, reason = "only some binary interfaces have such functions")]
pub fn unsupported(reason: &'static str) -> Error {
    Error::new(MPI_ERR_UNSUPPORTED_OPERATION, reason.into())
}

/// Calls the error handler for a failure of `call`. Gives the code to return, if that handler returns.
#[cold]
#[inline(never)]
pub fn raise(error: Error, call: &'static str, owner: Owner) -> c_int {
    let Failure { code, message, owner: chosen, pin: _pin } = *error.0;
    let message = format!("{call}: {message}");
    codes::remember(code, message.clone());
    handlers::invoke(if chosen == Owner::NONE { owner } else { chosen }, code, &message);
    code
}

impl std::fmt::Display for Error {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0.message)
    }
}
