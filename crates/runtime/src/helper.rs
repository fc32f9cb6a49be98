//! The thread that makes progress while the application does not.
//!
//! It wakes on a tick and looks whether the application has polled since the last one. If not, it borrows
//! the engine and sleeps on the providers until the application comes back. Tests and probes that find nothing put that
//! off for a few ticks only, and do not count as coming back. So it ticks only while the application communicates.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tramline_bootstrap::without_signals;
use tramline_engine::Wakeup;

use crate::{Class, Error, Result, Runtime};

/// The tick when a network, a window or a task may need the helper soon.
const QUICK_TICK: Duration = Duration::from_millis(1);
/// The tick otherwise: shared memory loses nothing by waiting.
const SLOW_TICK: Duration = Duration::from_millis(10);
/// For this many ticks, an application that polls in vain is taken to wait for a message that is near.
const POLLING_TICKS: u32 = 16;

/// What the application has done since the last tick.
#[repr(u8)]
enum Activity {
    None,
    PolledInVain,
    Communicated,
}

/// The helper thread, and the flags by which the application's threads steer it.
#[derive(Default)]
pub struct Helper {
    /// An [`Activity`].
    activity: AtomicU8,
    stop: AtomicBool,
    /// How many of the application's threads are in a wait that has gone to sleep. They wake for whatever happens.
    sleepers: AtomicUsize,
    /// Whether the helper has stopped ticking because of them.
    dormant: AtomicBool,
    async_users: AtomicUsize,
    /// How many reasons there are for the quick tick.
    pub urgency: AtomicUsize,
    thread: Mutex<Option<(JoinHandle<()>, Wakeup)>>,
}

/// A guard that an application thread holds from its first sleep in a wait until that wait ends.
pub struct Sleeping<'a>(&'a Helper);

impl Drop for Sleeping<'_> {
    fn drop(&mut self) {
        self.0.note_activity();
        self.0.sleepers.fetch_sub(1, SeqCst);
        if self.0.dormant.swap(false, SeqCst) {
            self.0.unpark();
        }
    }
}

impl Helper {
    #[inline(always)]
    pub fn note_activity(&self) {
        self.activity.store(Activity::Communicated as u8, Relaxed);
    }

    #[inline(always)]
    pub fn note_vain_poll(&self) {
        if self.activity.load(Relaxed) == Activity::None as u8 {
            self.activity.store(Activity::PolledInVain as u8, Relaxed);
        }
    }

    /// Whether the application has polled since the last tick, or the last call of this.
    pub fn take_activity(&self) -> bool {
        self.activity.swap(Activity::None as u8, Relaxed) != Activity::None as u8
    }

    pub fn rest(&self) -> Sleeping<'_> {
        self.sleepers.fetch_add(1, SeqCst);
        Sleeping(self)
    }

    pub fn sleepers(&self) -> usize {
        self.sleepers.load(SeqCst)
    }

    fn thread(&self) -> MutexGuard<'_, Option<(JoinHandle<()>, Wakeup)>> {
        self.thread.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_running(&self) -> bool {
        self.thread().is_some()
    }

    fn unpark(&self) {
        self.thread().iter().for_each(|(handle, _)| handle.thread().unpark());
    }

    fn is_wanted(&self) -> bool {
        let is_back = self.activity.load(Relaxed) == Activity::Communicated as u8;
        !self.stop.load(SeqCst) && (self.async_users.load(SeqCst) > 0 || !is_back)
    }
}

/// A guard during whose life the helper thread makes progress without waiting for a tick.
pub struct AsyncProgress(Runtime);

impl Drop for AsyncProgress {
    fn drop(&mut self) {
        self.0.0.helper.async_users.fetch_sub(1, SeqCst);
    }
}

/// Runs the work of one of Tramline's threads, and gives the message of its panic if there is one.
pub(crate) fn catch_panic(work: impl FnOnce()) -> Option<String> {
    let panic = catch_unwind(AssertUnwindSafe(work)).err()?;
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    Some(text.unwrap_or("no message").into())
}

impl Runtime {
    /// For a caller that waits elsewhere, such as a future on another executor: the helper thread watches
    /// the providers meanwhile, and calls the wakers of requests that finish.
    pub fn progress_in_background(&self) -> Result<AsyncProgress> {
        let first = self.0.helper.async_users.fetch_add(1, SeqCst) == 0;
        let async_progress = AsyncProgress(self.clone());
        if self.0.engine.is_biased() {
            self.0.engine.unbias();
        }
        if first {
            self.start_helper()?;
            self.0.helper.unpark();
        }
        Ok(async_progress)
    }

    pub(crate) fn start_helper(&self) -> Result<()> {
        let mut thread = self.0.helper.thread();
        if thread.is_some() || self.0.helper.stop.load(SeqCst) {
            return Ok(());
        }
        let started = Wakeup::new().and_then(|wakeup| {
            let (runtime, own) = (self.clone(), wakeup.clone());
            let builder = thread::Builder::new().name("tramline".into());
            Ok((without_signals(|| builder.spawn(move || runtime.help_or_abort(&own)))?, wakeup))
        });
        let explain = |error| Error::new(Class::Other, format!("cannot start the helper thread: {error}"));
        *thread = Some(started.map_err(explain)?);
        Ok(())
    }

    pub(crate) fn restart_helper(&self) -> Result<()> {
        self.0.helper.stop.store(false, SeqCst);
        self.start_helper()
    }

    pub(crate) fn stop_helper(&self) {
        self.0.helper.stop.store(true, SeqCst);
        let thread = self.0.helper.thread().take();
        if let Some((handle, wakeup)) = thread {
            wakeup.signal();
            handle.thread().unpark();
            let _ = handle.join();
        }
    }

    /// Without this thread a rank that computes would seem lost, so its panic ends the job.
    fn help_or_abort(&self, wakeup: &Wakeup) {
        if let Some(text) = catch_panic(|| self.help(wakeup)) {
            self.abort(1, &format!("the progress thread panicked: {text}"));
        }
    }

    fn help(&self, wakeup: &Wakeup) {
        let (helper, mut polling_ticks) = (&self.0.helper, 0);
        while !helper.stop.load(SeqCst) {
            helper.dormant.store(true, SeqCst);
            if helper.sleepers.load(SeqCst) > 0 {
                thread::park();
                continue;
            }
            helper.dormant.store(false, SeqCst);
            let quick = helper.urgency.load(Relaxed) > 0 || helper.async_users.load(SeqCst) > 0;
            thread::park_timeout(if quick { QUICK_TICK } else { SLOW_TICK });
            let is_polling = helper.activity.load(Relaxed) == Activity::PolledInVain as u8;
            polling_ticks = if is_polling { POLLING_TICKS.min(polling_ticks + 1) } else { 0 };
            let is_due = !is_polling || polling_ticks == POLLING_TICKS || helper.async_users.load(SeqCst) > 0;
            if is_due && helper.sleepers.load(SeqCst) == 0 {
                self.progress_until_back(wakeup);
            }
            if helper.activity.swap(Activity::None as u8, Relaxed) == Activity::Communicated as u8 {
                polling_ticks = 0;
            }
        }
    }

    /// Makes progress until the application is back.
    fn progress_until_back(&self, wakeup: &Wakeup) {
        let (helper, lock) = (&self.0.helper, &self.0.engine);
        let mut next = helper.is_wanted().then(|| lock.borrow()).flatten();
        let Some(engine) = &mut next else { return };
        engine.begin_watch();
        while let Some(mut engine) = next {
            // During asynchronous progress, this thread waits for the application.
            let moved = helper.async_users.load(SeqCst) > 0 && engine.note_waiting(true);
            self.0.stalls.note_events(&engine);
            if !(self.advance_with(engine, false) || moved)
                && let Some(sleep) = lock.borrow_again().map(|mut engine| engine.prepare_sleep(wakeup))
            {
                if let Some(sleep) = sleep.filter(|_| helper.is_wanted() && !self.0.tasks.is_ready(false)) {
                    // SAFETY: `finalize` stops this thread before it closes the providers.
                    unsafe { sleep.wait() };
                }
                // If the owner thread is back, its return has taken the wakeup off the list.
                lock.borrow_again().into_iter().for_each(|mut engine| engine.finish_sleep(wakeup));
            }
            if lock.is_biased() && helper.async_users.load(SeqCst) > 0 {
                lock.unbias();
            }
            next = helper.is_wanted().then(|| lock.borrow_again()).flatten();
        }
        lock.borrow_again().into_iter().for_each(|mut engine| engine.end_watch());
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::mpsc::{Sender, channel};
    use std::task::Wake;

    use tramline_datatype::Buf;

    use super::*;
    use crate::{Config, Counter, Fabric, Launcher, Mode, Setup, Waiting};

    /// A launcher that passes on the message of an abort.
    struct Witness(Sender<String>);

    impl Launcher for Witness {
        fn barrier(&self) -> Result<()> {
            Ok(())
        }

        fn finalize(&self, _: &[Counter]) -> Result<()> {
            Ok(())
        }

        fn abort(&self, _: i32, message: &str, _: bool) -> ! {
            self.0.send(message.into()).unwrap();
            loop {
                thread::park();
            }
        }

        fn appnum(&self) -> u32 {
            0
        }
    }

    struct Faulty;

    impl Wake for Faulty {
        fn wake(self: Arc<Self>) {
            panic!("a faulty waker");
        }
    }

    #[test]
    fn a_panic_on_the_helper_thread_ends_the_job_and_says_why() {
        let (witness, aborts) = channel();
        let runtime = Runtime::new(Setup {
            rank: 0,
            fabric: Fabric { size: 1, ..Fabric::default() },
            node_of: Box::new(|_| 0),
            hosts: None,
            config: Config::default(),
            waiting: Waiting::Sleep,
            helper: false,
            launcher: Some(Box::new(Witness(witness))),
        })
        .unwrap();
        // SAFETY: the buffers are empty.
        unsafe {
            let request = runtime.own().irecv(Buf::EMPTY, 0, 0, 0).unwrap();
            assert!(runtime.poll_request(request, &Arc::new(Faulty).into()).is_pending());
            runtime.own().isend(Buf::EMPTY, 0, 0, Mode::Standard, 0).unwrap();
        }
        let _async_progress = runtime.progress_in_background().unwrap();
        let message = aborts.recv_timeout(Duration::from_secs(60)).unwrap();
        assert_eq!(message, "the progress thread panicked: a faulty waker");
    }
}
