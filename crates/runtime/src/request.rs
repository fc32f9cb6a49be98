//! Waiting for, testing and ending requests.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use crate::{Error, Request, Result, Runtime, Status};

impl Runtime {
    /// Waits until the request has finished, and frees it. It stays after an error of the class
    /// [`ProcFailedPending`](crate::Class::ProcFailedPending).
    #[inline(always)]
    pub fn wait(&self, request: Request) -> Result<Status> {
        match self.take(request) {
            Some(result) => result,
            None => self.wait_slowly(request),
        }
    }

    #[inline(never)]
    fn wait_slowly(&self, request: Request) -> Result<Status> {
        self.spin_until(|engine| !engine.is_active(request));
        let mut result = None;
        self.wait_until(|| {
            let interruption = self.interruption(request);
            result = self.take(request).or(interruption.map(Err));
            result.is_some()
        });
        result.expect("the wait ends only with a result")
    }

    /// If the request has finished, frees it and says how it ended. Makes no progress.
    #[inline(always)]
    pub fn take(&self, request: Request) -> Option<Result<Status>> {
        match self.take_if_sound(request) {
            Poll::Pending => None,
            Poll::Ready(Some(status)) => Some(Ok(status)),
            Poll::Ready(None) => self.take_slowly(request),
        }
    }

    /// The usual cases of [`Runtime::take`]. For any other it does nothing, and gives `Ready(None)`.
    #[inline(always)]
    pub fn take_if_sound(&self, request: Request) -> Poll<Option<Status>> {
        if request == Request::SENT {
            return Poll::Ready(Some(Status::EMPTY));
        }
        let Some(mut engine) = self.0.engine.lock_if_owner() else { return Poll::Ready(None) };
        engine.take_if_sound(request)
    }

    #[inline(never)]
    fn take_slowly(&self, request: Request) -> Option<Result<Status>> {
        let mut engine = self.engine();
        let (cookie, outcome) = (engine.cookie(request), engine.take(request)?);
        Some(outcome.map_err(|fault| Error::of_request(fault, cookie)))
    }

    /// As [`Runtime::take`], after making progress if need be.
    #[inline]
    pub fn test(&self, request: Request) -> Option<Result<Status>> {
        self.take(request).or_else(|| {
            self.progress();
            self.take(request)
        })
    }

    /// As [`Runtime::take`], but the request stays.
    #[inline]
    pub fn peek(&self, request: Request) -> Option<Result<Status>> {
        let (interruption, mut engine) = (self.interruption(request), self.engine());
        let (cookie, outcome) = (engine.cookie(request), engine.peek(request));
        outcome
            .map(|outcome| outcome.map_err(|fault| Error::of_request(fault, cookie)))
            .or(interruption.map(Err))
    }

    /// Whether a wait would return at once. Makes no progress.
    #[inline(always)]
    pub fn is_done(&self, request: Request) -> bool {
        request == Request::SENT || self.interruption(request).is_some() || !self.engine().is_active(request)
    }

    /// The number that the request was made with, or `None` if it is not open.
    #[inline]
    pub fn cookie(&self, request: Request) -> Option<u32> {
        self.engine().cookie(request)
    }

    /// Calls `visit` with the cookie of each open request, and gives the size of the table that it walked.
    /// `visit` must not use the runtime.
    pub fn each_cookie(&self, visit: impl FnMut(u32)) -> usize {
        self.engine().each_cookie(visit)
    }

    /// Tries to withdraw a send or a receive. It must still be waited for; its status tells.
    pub fn cancel(&self, request: Request) {
        self.engine().cancel(request);
        self.call_wakers();
    }

    /// Undoes a receive into the bytes at `start`, and frees it. If a message has matched it, this waits until that
    /// has come, and leaves it for the next receive.
    ///
    /// # Safety
    /// `start` and `len` must be the receive's buffer.
    pub unsafe fn undo_receive(&self, request: Request, start: *const u8, len: usize) {
        self.cancel(request);
        self.wait_until(|| self.is_done(request));
        // SAFETY: the receive has finished, so nothing writes its buffer any more.
        self.engine().put_back(request, unsafe { std::slice::from_raw_parts(start, len) });
        self.call_wakers();
    }

    /// Lets the request run on, and frees it when it finishes.
    pub fn detach(&self, request: Request) {
        self.engine().detach(request);
    }

    /// A request that finishes when [`Runtime::complete`] says so.
    pub fn manual(&self, cookie: u32) -> Result<Request> {
        Ok(self.engine().open(cookie)?)
    }

    /// Ends a [`manual`](Runtime::manual) request, from any thread.
    pub fn complete(&self, request: Request, result: Result<Status>) {
        self.engine().complete(request, result.map_err(Error::into_fault));
        self.call_wakers();
    }

    /// A request that has finished already.
    pub fn finished(&self, result: Result<Status>, cookie: u32) -> Result<Request> {
        let request = self.manual(cookie)?;
        self.complete(request, result);
        Ok(request)
    }

    pub(crate) fn call_wakers(&self) {
        let woken = self.engine().take_woken();
        woken.into_iter().for_each(Waker::wake);
    }

    /// As [`Runtime::take`], or else has `waker` called once progress has finished the request. On an
    /// executor other than this runtime's, hold an [`AsyncProgress`](crate::AsyncProgress) meanwhile.
    #[inline]
    pub fn poll_request(&self, request: Request, waker: &Waker) -> Poll<Result<Status>> {
        if request == Request::SENT || waker.will_wake(Waker::noop()) {
            return self.take(request).map_or(Poll::Pending, Poll::Ready);
        }
        // A waker's clone and drop are foreign code, so they run outside the lock.
        let waker = waker.clone();
        let mut engine = self.engine();
        let (unused, outcome) = (engine.watch(request, waker), engine.take(request));
        drop((engine, unused));
        outcome.map_or(Poll::Pending, |outcome| Poll::Ready(outcome.map_err(Error::from)))
    }

    /// The request as a future.
    #[inline]
    pub fn pending(&self, request: Request) -> Pending<'_> {
        Pending::new(self, Ok(request))
    }
}

/// How far a [`Pending`] has come.
enum PendingState {
    Open(Request),
    Ready(Result<Status>),
    Over,
}

/// An operation under way, as a future. It makes progress without being polled. Dropping it cancels the
/// operation or, if it is too late for that, waits for it.
#[must_use]
pub struct Pending<'r> {
    runtime: &'r Runtime,
    state: PendingState,
}

impl<'r> Pending<'r> {
    #[inline(always)]
    pub(crate) fn new(runtime: &'r Runtime, request: Result<Request>) -> Self {
        let state = request.map_or_else(|error| PendingState::Ready(Err(error)), PendingState::Open);
        Pending { runtime, state }
    }
}

impl Future for Pending<'_> {
    type Output = Result<Status>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<Status>> {
        match std::mem::replace(&mut self.state, PendingState::Over) {
            PendingState::Open(request) => {
                let polled = self.runtime.poll_request(request, context.waker());
                if polled.is_pending() {
                    self.state = PendingState::Open(request);
                }
                polled
            }
            PendingState::Ready(result) => Poll::Ready(result),
            PendingState::Over => panic!("a finished operation was polled again"),
        }
    }
}

impl Drop for Pending<'_> {
    #[inline]
    fn drop(&mut self) {
        if let PendingState::Open(request) = self.state
            && request != Request::SENT
        {
            self.runtime.cancel(request);
            let _ = self.runtime.wait_slowly(request);
        }
    }
}
