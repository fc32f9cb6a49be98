//! Errors, with MPI's classes.

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tramline_engine::{Fault, Status};

/// A result of the runtime.
pub type Result<T> = std::result::Result<T, Error>;

macro_rules! classes {
    ($($name:ident)*) => {
        /// MPI's error classes: `Buffer` is `MPI_ERR_BUFFER`, and so on.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Class { $($name,)* }

        impl Class {
            /// Every class, in the order of the codes.
            pub const ALL: &[Class] = &[$(Class::$name,)*];
        }
    };
}

classes! {
    Buffer Count Type Tag Comm Rank Request Root Group Op Topology Dims Arg Unknown Truncate Other Intern
    Pending InStatus Access Amode Assert BadFile Base Conversion Disp DupDatarep FileExists FileInUse File
    InfoKey InfoNokey InfoValue Info Io Keyval Locktype Name NoMem NotSame NoSpace NoSuchFile Port Quota
    ReadOnly RmaAttach RmaConflict RmaRange RmaShared RmaSync Service Size Spawn UnsupportedDatarep
    UnsupportedOperation Win RmaFlavor ProcAborted ValueTooLarge Session Errhandler Abi ProcFailed
    ProcFailedPending Revoked
}

/// The contents of an [`Error`].
#[derive(Clone, Debug)]
struct Details {
    class: Class,
    message: String,
    status: Option<Status>,
    peer: Option<u32>,
    cookie: u32,
}

/// What went wrong. It is one word, so that a `Result` stays small.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

impl Error {
    /// `message` names the cause and, if there is one, the cure.
    #[cold]
    pub fn new(class: Class, message: impl Into<String>) -> Error {
        Error(Box::new(Details { class, message: message.into(), status: None, peer: None, cookie: 0 }))
    }

    /// The kind of error.
    pub fn class(&self) -> Class {
        self.0.class
    }

    /// What a truncated receive did receive.
    pub fn status(&self) -> Option<Status> {
        self.0.status
    }

    /// The rank in the job whose loss caused the error.
    pub fn peer(&self) -> Option<u32> {
        self.0.peer
    }

    /// The lost rank of this job or, if none is, the source of a truncated message.
    pub fn culprit(&self) -> Option<u32> {
        self.0
            .peer
            .filter(|&peer| peer < tramline_engine::FIRST_FOREIGN)
            .or_else(|| self.0.status?.source.try_into().ok())
    }

    /// The cookie of the request that failed, or zero.
    pub fn cookie(&self) -> u32 {
        self.0.cookie
    }

    #[cold]
    pub(crate) fn of_request(fault: Box<Fault>, cookie: Option<u32>) -> Error {
        let mut error = Error::from(fault);
        error.0.cookie = cookie.unwrap_or(0);
        error
    }

    /// The same error in a collective. `source_of` gives the rank in the source of a truncated message's envelope.
    #[cold]
    pub(crate) fn with_source(mut self, source_of: impl FnOnce(i32) -> i32) -> Error {
        if let Some(status) = &mut self.0.status {
            status.source = source_of(status.source);
            self.0.message = format!(
                "a block from rank {} is longer than the {} bytes given for it: pass matching counts and datatypes",
                status.source, status.len
            );
        }
        self
    }

    /// The error as the engine keeps it in a request.
    pub(crate) fn into_fault(self) -> Box<Fault> {
        let Details { class, message, status, peer, .. } = *self.0;
        Box::new(Fault::Above { class: class as u8, message, status, peer })
    }
}

/// Whether any call in this process has failed because a peer is lost. An abort reads this without a lock,
/// since it may come from a signal handler.
pub(crate) static HAS_LOST_PEER: AtomicBool = AtomicBool::new(false);

/// Whether any call in this process has failed because the ranks disagreed on a collective.
pub(crate) static HAS_DISAGREED: AtomicBool = AtomicBool::new(false);

impl From<Box<Fault>> for Error {
    #[cold]
    fn from(fault: Box<Fault>) -> Error {
        let (class, status, peer) = match *fault {
            Fault::Truncated { status, .. } => (Class::Truncate, Some(status), None),
            Fault::Lost { peer, .. } => (Class::ProcFailed, None, Some(peer)),
            Fault::Revoked => (Class::Revoked, None, None),
            Fault::Disagreement { class, .. } => {
                HAS_DISAGREED.store(true, Relaxed);
                (Class::ALL.get(usize::from(class)).copied().unwrap_or(Class::NotSame), None, None)
            }
            Fault::Refused(_) => (Class::RmaRange, None, None),
            Fault::Transfer(_) | Fault::Closed => (Class::Other, None, None),
            Fault::TooMany => (Class::NoMem, None, None),
            Fault::Stale(_) => (Class::Request, None, None),
            Fault::Above { class, status, peer, .. } => (Class::ALL[usize::from(class)], status, peer),
        };
        HAS_LOST_PEER.fetch_or(peer.is_some(), Relaxed);
        Error(Box::new(Details { class, message: fault.to_string(), status, peer, cookie: 0 }))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}
