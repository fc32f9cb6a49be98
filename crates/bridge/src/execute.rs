//! Carrying out a call.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Poll, Wake, Waker};
use std::time::Duration;

use tramline_datatype::{Buf, Datatype, Element, Op};
use tramline_runtime::{
    AsyncProgress, Channel, Comm, LockKind, Mode, Place, Request, Result, Status, Window, coll, create,
};

use crate::collective::unknown;
use crate::{Call, Failure, Handle, Notify, Reply, Span, Sync};

/// A callback of the caller's as a waker. It is called when it is woken, or at the latest when it is dropped.
struct Notice {
    notify: Notify,
    given: AtomicBool,
    /// Keeps the helper thread watching for the request.
    _async_progress: Option<AsyncProgress>,
}

// SAFETY: a notice may be given from any thread, and `given` sees to it that only one does.
unsafe impl Send for Notice {}
// SAFETY: the only shared access is `give`, which the atomic flag lets one thread through.
unsafe impl std::marker::Sync for Notice {}

impl Notice {
    fn new(notify: Notify) -> Notice {
        Notice { notify, given: false.into(), _async_progress: None }
    }

    fn give(&self, finished: bool) {
        if !self.given.swap(true, Ordering::AcqRel) {
            // SAFETY: this is the one call that the notice's maker expects.
            unsafe { (self.notify.function)(self.notify.data, finished) };
        }
    }
}

impl Wake for Notice {
    fn wake(self: Arc<Self>) {
        self.give(true);
    }
}

impl Drop for Notice {
    fn drop(&mut self) {
        self.give(false);
    }
}

fn started(request: Request) -> Reply {
    Reply { request: request.to_bits(), ..Reply::default() }
}

fn found(status: Option<Status>) -> Reply {
    status.map(Reply::from).unwrap_or_default()
}

fn basic(code: u8) -> Result<Datatype> {
    Element::from_code(code).map(Datatype::basic).ok_or_else(unknown)
}

fn synchronize(window: &Window, how: Sync, rank: i32) -> Result<()> {
    match how {
        Sync::OpenFence => window.fence_now(true),
        Sync::CloseFence => window.fence_now(false),
        Sync::Lock => window.lock(LockKind::Exclusive, rank, false),
        Sync::LockShared => window.lock(LockKind::Shared, rank, false),
        Sync::Unlock => window.unlock(rank),
        Sync::LockAll => window.lock_all(false),
        Sync::UnlockAll => window.unlock_all(),
        Sync::Flush => window.flush(rank, false),
        Sync::Settle => window.comm().runtime().wait(window.request(rank, 0)?).map(drop),
    }
}

/// What a rank that is stuck in it says that it waits in.
fn name_of(call: &Call) -> &'static &'static str {
    match call {
        Call::Split { .. } | Call::Collective(_) | Call::Allocate { .. } => &"a collective",
        Call::Probe { .. } => &"probe",
        Call::ReceiveAny { .. } => &"a receive",
        Call::Synchronize { .. } => &"a window's epoch",
        _ => &"a wait for a transfer",
    }
}

/// Carries out `call` on the communicator `handle`.
///
/// # Safety
/// The handle and any window must have come from this function and not been freed. Memory must be valid, as
/// the call uses it, until the call or its request has finished; a window's operation, until it is settled.
pub unsafe fn execute(handle: Handle, call: &Call) -> Result<Reply> {
    // SAFETY: handles are boxes from this function, and each call's memory stays valid for as long as it is used.
    unsafe {
        if tramline_runtime::is_fork_child() && !matches!(call, Call::Abort { .. }) {
            return Err(tramline_runtime::fork_refusal());
        }
        if let Call::Release = call {
            drop(Box::from_raw(handle.cast::<Comm>()));
            return Ok(Reply::default());
        }
        let comm = &*handle.cast::<Comm>();
        let runtime = comm.runtime();
        tramline_runtime::note_call(name_of(call));
        Ok(match *call {
            Call::Abort { code, message: Span { start, len, .. } } => {
                runtime.abort(code, &String::from_utf8_lossy(std::slice::from_raw_parts(start, len)))
            }
            Call::Split { color, key } => {
                let part = comm.collectively(|channel| create::split(channel, color.try_into().ok(), key))?;
                part.map(Reply::from).unwrap_or_default()
            }
            Call::Send { data, to, tag } => started(comm.isend(data.buf()?, to, tag, Mode::Standard, 0)?),
            Call::Receive { data, from, tag } => started(comm.irecv(data.buf()?, from, tag, 0)?),
            Call::Probe { from, tag, wait: true } => comm.probe(from, tag)?.into(),
            Call::Probe { from, tag, wait: false } => found(comm.iprobe(from, tag)?),
            Call::ReceiveAny { from, tag, room } => {
                let (message, status) = comm.claim(from, tag)?;
                runtime.wait(message.irecv((room.function)(room.data, status.len).buf()?, 0)?)?.into()
            }
            Call::Wait { request, nanoseconds: u64::MAX } => {
                runtime.wait(Request::from_bits(request))?.into()
            }
            Call::Wait { request, nanoseconds } => found(
                runtime
                    .wait_for(Request::from_bits(request), Duration::from_nanos(nanoseconds))
                    .transpose()?,
            ),
            Call::Watch { request, notify } => {
                let (mut notice, request) = (Notice::new(notify), Request::from_bits(request));
                if let Some(result) = runtime.test(request) {
                    return Ok(result?.into());
                }
                // Without a helper thread, the executor must come back by itself.
                notice._async_progress =
                    runtime.progress_in_background().inspect_err(|_| notice.give(true)).ok();
                match runtime.poll_request(request, &Waker::from(Arc::new(notice))) {
                    Poll::Ready(result) => result?.into(),
                    Poll::Pending => Reply::default(),
                }
            }
            Call::Cancel { request } => {
                runtime.cancel(Request::from_bits(request));
                Reply::default()
            }
            Call::UndoReceive { request, data } => {
                runtime.undo_receive(Request::from_bits(request), data.start, data.len);
                Reply::default()
            }
            Call::Abandon { request, notify } => {
                // The notice frees the buffer, so it must not be given if the task cannot start.
                let (notice, owner) = (std::mem::ManuallyDrop::new(Notice::new(notify)), runtime.clone());
                let outlive = async move {
                    let result = owner.pending(Request::from_bits(request)).await;
                    notice.give(true);
                    result
                };
                runtime.detach(runtime.spawn(outlive, true, 0)?);
                Reply::default()
            }
            Call::Collective(collective) => collective.run(comm).map(|()| Reply::default())?,
            Call::Allocate { bytes, unit } => {
                let window = runtime.block_on(Window::allocate(comm, bytes, unit))?;
                Reply {
                    memory: window.base(),
                    handle: Box::into_raw(Box::new(window)).cast(),
                    ..Reply::default()
                }
            }
            Call::Free { window } => {
                let window = std::mem::ManuallyDrop::new(Box::from_raw(window.cast::<Window>()));
                // A channel of its own, so that it cannot be taken for another member's fence.
                let outlive = async move {
                    coll::barrier(Channel::tagged(window.comm(), 0)).await?;
                    drop(std::mem::ManuallyDrop::into_inner(window));
                    Ok(Status::EMPTY)
                };
                runtime.detach(runtime.spawn(outlive, false, 0)?);
                Reply::default()
            }
            _ => one_sided(call).map(|()| Reply::default())?,
        })
    }
}

unsafe fn one_sided(call: &Call) -> Result<()> {
    // SAFETY: the window is a box from `execute`, and each operation's memory stays valid until it is settled.
    unsafe {
        let open = |window: crate::Window| &*window.cast::<Window>();
        match *call {
            Call::Synchronize { window, how, rank } => synchronize(open(window), how, rank),
            Call::Put { window, rank, at, data } | Call::Get { window, rank, at, data } => {
                let (buf, layout) = (data.buf()?, &Datatype::basic(Element::Byte));
                let place = Place { rank, displacement: at, count: buf.len(), layout };
                if let Call::Put { .. } = call {
                    open(window).put(&buf, place)
                } else {
                    open(window).get(&buf, place)
                }
            }
            Call::Update { window, rank, at, data, old, op, element } => {
                let (buf, layout) = (data.buf()?, &basic(element)?);
                let place = Place { rank, displacement: at, count: buf.len() / layout.size(), layout };
                let old = (!old.is_null()).then(|| Buf::bytes(old, buf.len()));
                open(window).accumulate(&buf, old.as_ref(), place, Op::from_code(op).ok_or_else(unknown)?)
            }
            Call::Swap { window, rank, at, expected, new, old, element } => {
                let place = Place { rank, displacement: at, count: 1, layout: &basic(element)? };
                open(window).compare_and_swap(new, expected, old, place)
            }
            _ => Err(unknown()),
        }
    }
}

/// The body of a host's [`Entry`](crate::Entry). `adopt` finds a communicator by its C handle.
///
/// # Safety
/// As for [`execute`].
pub unsafe fn serve(
    comm: Handle,
    call: &Call,
    reply: &mut Reply,
    failure: &Failure,
    adopt: impl FnOnce(usize) -> Result<Comm>,
) -> bool {
    let result = match *call {
        Call::Adopt(handle) => adopt(handle).map(Reply::from),
        // SAFETY: the guest keeps its handles and its memory valid, which is all that `execute` asks.
        _ => unsafe { execute(comm, call) },
    };
    let report = |error: tramline_runtime::Error| {
        let (text, peer) = (error.to_string(), error.culprit().map_or(-1, i64::from));
        // SAFETY: the text outlives the call.
        unsafe { (failure.function)(failure.data, error.class() as u8, peer, text.as_ptr(), text.len()) };
    };
    result.map(|answer| *reply = answer).map_err(report).is_ok()
}
