//! Futures that run as requests, such as non-blocking collectives.

use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex, TryLockError};
use std::task::{Context, Poll, Wake, Waker};

use crossbeam_queue::SegQueue;

use crate::{Request, Result, Runtime, Status};

type Body = Pin<Box<dyn Future<Output = Result<Status>> + Send>>;

/// A future, and the request that it completes.
struct Task {
    runtime: Runtime,
    request: Request,
    /// `None` once it has finished.
    body: Mutex<Option<Body>>,
    background: bool,
    queued: AtomicBool,
}

/// The tasks that were woken.
#[derive(Default)]
pub struct Tasks {
    /// Those that only the application's threads may run.
    foreground: SegQueue<Arc<Task>>,
    background: SegQueue<Arc<Task>>,
}

impl Tasks {
    #[inline(always)]
    pub fn is_ready(&self, application: bool) -> bool {
        !self.background.is_empty() || application && !self.foreground.is_empty()
    }
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        if self.queued.swap(true, SeqCst) {
            return;
        }
        let (runtime, background) = (self.runtime.clone(), self.background);
        let tasks = &runtime.0.tasks;
        if background { &tasks.background } else { &tasks.foreground }.push(self);
        // The waking thread may not stay to run it, and one that sleeps may have just found the queue empty.
        runtime.wake_waiters();
    }
}

impl Task {
    fn run(self: Arc<Self>) {
        self.queued.store(false, SeqCst);
        let waker = Waker::from(self.clone());
        let mut body = match self.body.try_lock() {
            Ok(body) => body,
            // It is being polled, and must be polled again afterwards.
            Err(TryLockError::WouldBlock) => return waker.wake(),
            Err(TryLockError::Poisoned(_)) => return,
        };
        let Some(mut future) = body.take() else { return };
        let unwinding = Unwinding(&self);
        let polled = future.as_mut().poll(&mut Context::from_waker(&waker));
        std::mem::forget(unwinding);
        match polled {
            Poll::Pending => *body = Some(future),
            Poll::Ready(result) => {
                drop(future);
                self.finish(result);
            }
        }
    }

    fn finish(&self, result: Result<Status>) {
        self.runtime.0.helper.urgency.fetch_sub(usize::from(self.background), Relaxed);
        self.runtime.complete(self.request, result);
    }
}

/// Fails a task's request if the application's function throws an exception through it.
struct Unwinding<'a>(&'a Task);

impl Drop for Unwinding<'_> {
    fn drop(&mut self) {
        self.0
            .finish(Err(crate::Error::new(crate::Class::Op, "the operation's function threw an exception")));
    }
}

impl Runtime {
    /// Polls `future` once, and again whenever progress wakes it. With `background` the helper thread may
    /// do that, so the future must not call the application's functions.
    pub fn spawn(
        &self,
        future: impl Future<Output = Result<Status>> + Send + 'static,
        background: bool,
        cookie: u32,
    ) -> Result<Request> {
        self.spawn_boxed(Box::pin(future), background, cookie)
    }

    pub(crate) fn spawn_boxed(&self, body: Body, background: bool, cookie: u32) -> Result<Request> {
        let request = self.manual(cookie)?;
        self.0.helper.urgency.fetch_add(usize::from(background), Relaxed);
        let (body, queued) = (Mutex::new(Some(body)), AtomicBool::new(false));
        Arc::new(Task { runtime: self.clone(), request, body, background, queued }).run();
        Ok(request)
    }

    /// Runs the tasks that are ready now.
    #[inline(never)]
    pub(crate) fn run_tasks(&self, application: bool) -> bool {
        let Tasks { foreground, background } = &self.0.tasks;
        let run = |queue: &SegQueue<Arc<Task>>| {
            (0..queue.len()).map_while(|_| queue.pop()).map(Task::run).count() > 0
        };
        run(background) | (application && run(foreground))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;
    use std::time::{Duration, Instant};

    use super::*;
    use crate::{Config, Fabric, Setup, Waiting};

    #[test]
    fn a_task_that_another_thread_wakes_ends_the_sleep_of_its_waiter() {
        for background in [true, false] {
            let (fabric, config) = (Fabric { size: 1, ..Fabric::default() }, Config::default());
            let (node_of, waiting) = (Box::new(|_| 0), Waiting::Sleep);
            let runtime = Runtime::new(Setup {
                rank: 0,
                fabric,
                node_of,
                hosts: None,
                config,
                waiting,
                helper: false,
                launcher: None,
            })
            .unwrap();
            let ((wakers, waker), mut polls) = (channel(), 0);
            let second_poll = std::future::poll_fn(move |context| {
                polls += 1;
                wakers.send(context.waker().clone()).unwrap();
                if polls == 1 { Poll::Pending } else { Poll::Ready(Ok(Status::EMPTY)) }
            });
            let request = runtime.spawn(second_poll, background, 0).unwrap();
            let (limit, began) = (Duration::from_secs(30), Instant::now());
            std::thread::scope(|scope| {
                let waiter = scope.spawn(|| runtime.wait_for(request, limit));
                while runtime.0.helper.sleepers() == 0 {
                    std::thread::yield_now();
                }
                waker.recv().unwrap().wake();
                assert!(matches!(waiter.join().unwrap(), Some(Ok(_))));
            });
            assert!(began.elapsed() < limit, "only the deadline woke the waiter");
        }
    }
}
