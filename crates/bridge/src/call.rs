//! The calls and their arguments.

use std::ffi::c_void;

use tramline_datatype::{Buf, Datatype, Element};
use tramline_runtime::{Class, Error, Result, Status};

use crate::Collective;

/// A boxed communicator of the runtime that executes the calls.
pub type Handle = *mut c_void;
/// A boxed window of that runtime.
pub type Window = *mut c_void;

/// Memory, as `blocks` runs of `len` bytes that are `stride` bytes apart.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Span {
    pub start: *mut u8,
    pub len: usize,
    pub blocks: usize,
    pub stride: usize,
}

impl Span {
    /// One run.
    #[inline(always)]
    pub fn run(start: *mut u8, len: usize) -> Span {
        Span { start, len, blocks: 1, stride: 0 }
    }

    /// The memory as the runtime describes it.
    #[inline(always)]
    pub fn buf(self) -> Result<Buf> {
        if self.blocks == 1 { Ok(Buf::bytes(self.start, self.len)) } else { self.strided() }
    }

    fn strided(self) -> Result<Buf> {
        let layout =
            Datatype::hvector(self.blocks, self.len, self.stride as isize, &Datatype::basic(Element::Byte));
        Ok(Buf::typed(self.start, 1, &layout.map_err(|error| Error::new(Class::Type, error.to_string()))?))
    }
}

/// A function of the caller's, with its data.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Callback<F> {
    pub function: F,
    pub data: *mut c_void,
}

/// Called exactly once, from any thread, with whether the request has finished.
pub type Notify = Callback<unsafe extern "C" fn(data: *mut c_void, finished: bool)>;

/// Takes an error: its class, the rank that it is about or -1, and its message in UTF-8.
pub type Failure =
    Callback<unsafe extern "C" fn(data: *mut c_void, class: u8, peer: i64, text: *const u8, len: usize)>;

/// A change of a window's epochs.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
pub enum Sync {
    OpenFence,
    CloseFence,
    Lock,
    LockShared,
    Unlock,
    LockAll,
    UnlockAll,
    Flush,
    /// Waits until the buffers of the operations so far may be used again, in any kind of epoch.
    Settle,
}

/// What to do on a communicator. Ranks and tags are the runtime's, wildcards included.
#[repr(C, u32)]
pub enum Call {
    /// Gives the communicator for a handle of the host's C interface. The host answers this itself.
    Adopt(usize),
    /// Frees the handle.
    Release,
    Abort {
        code: i32,
        message: Span,
    },
    Split {
        color: i64,
        key: i32,
    },
    Send {
        data: Span,
        to: i32,
        tag: i32,
    },
    Receive {
        data: Span,
        from: i32,
        tag: i32,
    },
    Probe {
        from: i32,
        tag: i32,
        wait: bool,
    },
    /// Waits for a message, and receives it into the memory that `room` gives for its length.
    ReceiveAny {
        from: i32,
        tag: i32,
        room: Callback<unsafe extern "C" fn(*mut c_void, usize) -> Span>,
    },
    /// Waits for at most `nanoseconds`, or for ever if that is the largest number. Frees a finished request.
    Wait {
        request: u32,
        nanoseconds: u64,
    },
    /// Frees a finished request, or else arranges for the notice.
    Watch {
        request: u32,
        notify: Notify,
    },
    Cancel {
        request: u32,
    },
    /// Frees the request when it finishes, and gives notice then.
    Abandon {
        request: u32,
        notify: Notify,
    },
    Collective(Collective),
    Allocate {
        bytes: usize,
        unit: usize,
    },
    /// Frees the window once every member has made this call, without waiting for that.
    Free {
        window: Window,
    },
    Synchronize {
        window: Window,
        how: Sync,
        rank: i32,
    },
    Put {
        window: Window,
        rank: i32,
        at: isize,
        data: Span,
    },
    Get {
        window: Window,
        rank: i32,
        at: isize,
        data: Span,
    },
    /// `old` may be null.
    Update {
        window: Window,
        rank: i32,
        at: isize,
        data: Span,
        old: *mut u8,
        op: u8,
        element: u8,
    },
    Swap {
        window: Window,
        rank: i32,
        at: isize,
        expected: *const u8,
        new: *const u8,
        old: *mut u8,
        element: u8,
    },
    /// Frees a receive into `data`, and leaves its message, if it has one, for the next. From the second symbol on.
    UndoReceive {
        request: u32,
        data: Span,
    },
}

/// What a call gives. Each fills what applies to it.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Reply {
    /// A new communicator or window, or null.
    pub handle: *mut c_void,
    /// A new window's memory.
    pub memory: *mut u8,
    /// A message's bytes, or a new communicator's size.
    pub len: usize,
    /// A message's sender, or this rank in a new communicator.
    pub rank: i32,
    pub tag: i32,
    pub request: u32,
    /// Whether the request has finished, or the probe has found something.
    pub done: bool,
    pub cancelled: bool,
}

impl From<Status> for Reply {
    #[inline(always)]
    fn from(Status { source, tag, len, cancelled }: Status) -> Reply {
        Reply { rank: source, tag, len, cancelled, done: true, ..Reply::default() }
    }
}

impl From<tramline_runtime::Comm> for Reply {
    fn from(comm: tramline_runtime::Comm) -> Reply {
        let (rank, len) = (comm.rank() as i32, comm.size());
        Reply { handle: Box::into_raw(Box::new(comm)).cast(), rank, len, ..Reply::default() }
    }
}
