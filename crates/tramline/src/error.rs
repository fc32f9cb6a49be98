use std::fmt;

use tramline_runtime::Class;

/// A result with this crate's [`Error`].
///
/// ```
/// # tramline::launch(1, |world| {
/// fn first(world: &tramline::Comm) -> tramline::Result<u32> {
///     Ok(world.recv_vec(0, 0)?.0[0])
/// }
/// world.send(&[7u32], 0, 0)?;
/// assert_eq!(first(&world)?, 7);
/// # Ok(()) }).unwrap();
/// ```
pub type Result<T> = std::result::Result<T, Error>;

/// What kind of thing went wrong.
///
/// ```
/// # tramline::launch(1, |world| {
/// assert_eq!(world.send(&[1u8], 5, 0).unwrap_err().kind(), tramline::ErrorKind::InvalidArgument);
/// # Ok(()) }).unwrap();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A rank, tag, length, offset or setting is out of range, or the call is not allowed now.
    InvalidArgument,
    /// A message is longer than its buffer, which holds the first part.
    Truncated,
    /// A message is not a value, or whole items, of the type that was asked for.
    InvalidData,
    /// The time ran out, or the job was deadlocked.
    TimedOut,
    /// A peer cannot be reached any more.
    PeerLost,
    /// A rank has [revoked](crate::Comm::revoke) the communicator.
    Revoked,
    /// A rank that [`launch`](crate::launch) started has failed.
    RankFailed,
    /// Anything else, such as a provider that cannot start.
    Other,
}

/// The contents of an [`Error`].
#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    peer: Option<usize>,
}

/// What went wrong. Its text names the cause and, if there is one, the peer.
///
/// ```
/// # tramline::launch(1, |world| {
/// world.send(&[1u8, 2, 3], 0, 9)?;
/// let error = world.recv(&mut [0u8; 2], 0, 9).unwrap_err();
/// assert_eq!((error.kind(), error.peer()), (tramline::ErrorKind::Truncated, Some(0)));
/// assert!(error.to_string().contains("3 bytes from rank 0"));
/// # Ok(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct Error(Box<Details>);

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl ToString, peer: Option<usize>) -> Error {
        Error(Box::new(Details { kind, message: message.to_string(), peer }))
    }

    #[cold]
    pub(crate) fn invalid(message: impl ToString) -> Error {
        Error::new(ErrorKind::InvalidArgument, message, None)
    }

    #[cold]
    pub(crate) fn other(message: impl ToString) -> Error {
        Error::new(ErrorKind::Other, message, None)
    }

    pub(crate) fn of_class(class: Class, message: impl ToString, peer: Option<u32>) -> Error {
        use Class::*;
        let kind = match class {
            Truncate => ErrorKind::Truncated,
            ProcFailed => ErrorKind::PeerLost,
            Revoked => ErrorKind::Revoked,
            Buffer | Count | Type | Tag | Comm | Rank | Root | Group | Op | Topology | Dims | Arg | Disp
            | RmaRange | RmaSync | NotSame => ErrorKind::InvalidArgument,
            _ => ErrorKind::Other,
        };
        Error::new(kind, message, peer.map(|peer| peer as usize))
    }

    /// Not a `From`, which would make the runtime's type part of this crate's interface.
    #[cold]
    pub(crate) fn of(error: tramline_runtime::Error) -> Error {
        Error::of_class(error.class(), &error, error.culprit())
    }

    /// What kind of thing went wrong.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// assert_eq!(world.send(&[1u8], 0, u32::MAX).unwrap_err().kind(), tramline::ErrorKind::InvalidArgument);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The rank that the error is about: a sender's in the communicator, or a lost or failed one's in the job.
    ///
    /// ```
    /// let failed = tramline::launch(2, |world| if world.rank() == 1 { Err("no".into()) } else { Ok(()) });
    /// assert_eq!(failed.unwrap_err().peer(), Some(1));
    /// ```
    pub fn peer(&self) -> Option<usize> {
        self.0.peer
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}

/// This is what `main` prints when it returns an error.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}: {self}", self.0.kind)
    }
}

impl std::error::Error for Error {}
