//! The runtime's requests: starting sends and receives, and the ways to end them.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::time::Duration;

use tramline_runtime::{AsyncProgress, Mode, Request, note_call};

use crate::comm::Core;
use crate::object::{Maybe, Object, call};
use crate::span::{Run, Span};
use crate::{Comm, Error, Result, Status};

/// A request that has not been freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Ticket(u32);

impl Ticket {
    /// Stands for whatever finished as it started.
    pub const DONE: Ticket = Ticket::of(Request::SENT);

    #[inline(always)]
    pub const fn of(request: Request) -> Ticket {
        Ticket(request.to_bits())
    }

    #[inline(always)]
    fn request(self) -> Request {
        Request::from_bits(self.0)
    }
}

/// How a request has ended.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Completion {
    pub status: Status,
    pub cancelled: bool,
}

impl Completion {
    #[inline(always)]
    fn of(status: tramline_runtime::Status) -> Completion {
        Completion { status: Status::of(status), cancelled: status.cancelled }
    }
}

/// How far a request that owns its buffers has come.
pub enum Progress {
    Open(Ticket),
    Finished(Result<Completion>),
    /// It has given its result, or has not been started.
    Over,
}

impl Progress {
    /// Notes the end of the request, if `look` finds it. Returns whether the request is no longer open.
    pub fn update(&mut self, look: impl FnOnce(Ticket) -> Option<Result<Completion>>) -> bool {
        if let Progress::Open(ticket) = *self {
            let Some(result) = look(ticket) else { return false };
            *self = Progress::Finished(result);
        }
        true
    }

    /// Waits for the request, and takes its result.
    pub fn finish(&mut self, comm: &Comm) -> Result<Completion> {
        self.update(|ticket| Some(comm.wait(ticket)));
        match std::mem::replace(self, Progress::Over) {
            Progress::Finished(result) => result,
            _ => Err(Error::invalid("the operation has not been started, or has given its result already")),
        }
    }
}

/// A task that waits for a request, as the runtime's copy of this crate wakes it.
struct Waiter {
    waker: Object<Waker>,
    /// Keeps the helper thread watching for the request.
    async_progress: Option<AsyncProgress>,
}

impl Wake for Waiter {
    fn wake(self: Arc<Self>) {
        let _ = call!(&self.waker, "wake", |waker: &Waker| -> Result<()> {
            waker.wake_by_ref();
            Ok(())
        });
    }
}

impl Comm {
    /// # Safety
    /// `data` must stay readable until the request has finished.
    #[inline(always)]
    pub(crate) unsafe fn post_send(&self, data: Span, to: i32, tag: i32) -> Result<Ticket> {
        call!(self.core(), "start_send", |comm: &Core, data: Span, to: i32, tag: i32| -> Result<Ticket> {
            // SAFETY: `data` stays readable until the request has finished.
            unsafe {
                match data {
                    Span::Run(run) if comm.try_send(run.start, run.len, to, tag) => Ok(Ticket::DONE),
                    _ => comm.isend(data.buf()?, to, tag, Mode::Standard, 0).map(Ticket::of),
                }
            }
        })
    }

    /// # Safety
    /// `data` must stay writable, and otherwise unused, until the request has finished.
    #[inline(always)]
    pub(crate) unsafe fn post_receive(&self, data: Span, from: i32, tag: i32) -> Result<Ticket> {
        call!(self.core(), "start_recv", |comm: &Core, data: Span, from: i32, tag: i32| -> Result<Ticket> {
            // SAFETY: `data` stays writable until the request has finished.
            unsafe {
                if let Span::Run(run) = data
                    && let Some(request) = comm.try_post(run.start, run.len, from, tag, 0)
                {
                    return Ok(Ticket::of(request));
                }
                comm.irecv(data.buf()?, from, tag, 0).map(Ticket::of)
            }
        })
    }

    /// Whatever this returns, the request is over.
    #[inline(always)]
    pub(crate) fn wait(&self, ticket: Ticket) -> Result<Completion> {
        call!(self.core(), "wait", |comm: &Core, ticket: Ticket| -> Result<Completion> {
            note_call(&"a wait for a transfer");
            comm.runtime().wait(ticket.request()).map(Completion::of)
        })
    }

    /// `None` if the request goes on.
    pub(crate) fn wait_for(&self, ticket: Ticket, time: Duration) -> Option<Result<Completion>> {
        let nanos = time.as_nanos().try_into().unwrap_or(u64::MAX);
        let ended = call!(self.core(), "wait_for", |comm: &Core,
                                                    ticket: Ticket,
                                                    nanos: u64|
         -> Result<Maybe<Completion>> {
            note_call(&"a wait for a transfer");
            let ended = comm.runtime().wait_for(ticket.request(), Duration::from_nanos(nanos));
            Ok(Maybe::new(ended.transpose()?.map(Completion::of)))
        });
        ended.map(Maybe::get).transpose()
    }

    /// `None` if the request goes on, and then `waker` is woken when it has finished.
    pub(crate) fn watch(&self, ticket: Ticket, waker: &Waker) -> Option<Result<Completion>> {
        let waker = Object::new(waker.clone());
        let ended = call!(self.core(), "watch", |comm: &Core,
                                                 ticket: Ticket,
                                                 waker: Object<Waker>|
         -> Result<Maybe<Completion>> {
            let (runtime, request) = (comm.runtime(), ticket.request());
            let ended = runtime.test(request).or_else(|| {
                let waiter =
                    Arc::new(Waiter { waker, async_progress: runtime.progress_in_background().ok() });
                if waiter.async_progress.is_none() {
                    // Without a helper thread, the executor must come back by itself.
                    waiter.wake_by_ref();
                }
                if let Poll::Ready(result) = runtime.poll_request(request, &waiter.into()) {
                    return Some(result);
                }
                None
            });
            Ok(Maybe::new(ended.transpose()?.map(Completion::of)))
        });
        ended.map(Maybe::get).transpose()
    }

    /// Tries to withdraw a send or a receive, which must still be waited for.
    pub(crate) fn cancel(&self, ticket: Ticket) {
        let _ = call!(self.core(), "cancel", |comm: &Core, ticket: Ticket| -> Result<()> {
            comm.runtime().cancel(ticket.request());
            Ok(())
        });
    }

    /// Frees a receive, and leaves its message, if it has one, for the next.
    ///
    /// # Safety
    /// `data` must be the receive's buffer.
    pub(crate) unsafe fn undo_receive(&self, ticket: Ticket, data: Run) {
        let _ = call!(self.core(), "undo_receive", |comm: &Core, ticket: Ticket, data: Run| -> Result<()> {
            note_call(&"the drop of a receive");
            // SAFETY: `data` is the receive's buffer.
            unsafe { comm.runtime().undo_receive(ticket.request(), data.start, data.len) };
            Ok(())
        });
    }

    /// Lets a request run on, and frees it and its `items` when it has finished.
    pub(crate) fn abandon<T: Copy + 'static, const N: usize>(&self, ticket: Ticket, items: [Vec<T>; N]) {
        // If anything fails, the request may still use the memory, so that is leaked.
        let memory = ManuallyDrop::new(Object::keeping(items));
        let _ = call!(self.core(), "abandon", |comm: &Core,
                                               ticket: Ticket,
                                               memory: ManuallyDrop<Object<()>>|
         -> Result<()> {
            let runtime = comm.runtime().clone();
            let outlive = async move {
                let result = runtime.pending(ticket.request()).await;
                drop(ManuallyDrop::into_inner(memory));
                result
            };
            comm.runtime().spawn(outlive, true, 0).map(|task| comm.runtime().detach(task))
        });
    }
}
