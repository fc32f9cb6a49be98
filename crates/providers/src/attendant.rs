//! The thread that sleeps until the launcher has news, or SIGQUIT comes.

use std::io::{self, PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Signal, getpid, kill_process};
use tramline_bootstrap::{Job, Listener, News};
use tramline_runtime::{Runtime, without_signals};

use crate::quit::{QUIT, Trap};

/// After SIGQUIT a rank lives this long, so that its death cuts no other rank's account short.
const LAST_WORDS: Duration = Duration::from_millis(300);

/// Ends the thread when dropped.
pub struct Attendant {
    trap: Trap,
    thread: Option<JoinHandle<()>>,
}

impl Attendant {
    pub fn start(job: Arc<Job>, runtime: Runtime) -> io::Result<Attendant> {
        let ((trap, bell), listener) = (Trap::set()?, job.listen().map_err(io::Error::other)?);
        let builder = thread::Builder::new().name("tramline news".into());
        let thread = without_signals(|| builder.spawn(move || attend(&job, &runtime, listener, bell)))?;
        Ok(Attendant { trap, thread: Some(thread) })
    }
}

impl Drop for Attendant {
    fn drop(&mut self) {
        if self.trap.0.write_all(&[!QUIT]).is_ok() {
            let _ = self.thread.take().map(JoinHandle::join);
        }
    }
}

fn explain(runtime: &Runtime) {
    let line = |text: String| format!("tramline: rank {} {text}\n", runtime.rank());
    let text: String = runtime.explain().into_iter().map(line).collect();
    // A stuck thread may hold the lock of `io::stderr`.
    let _ = rustix::io::write(io::stderr(), text.as_bytes());
}

/// Waits until one of the two is readable, and says whether the bell is.
fn wait(bell: &PipeReader, listener: Option<&Listener>) -> bool {
    let sources = [bell.as_fd()].into_iter().chain(listener.map(AsFd::as_fd));
    let mut set: Vec<_> = sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    while poll(&mut set, None).is_err() {}
    !set[0].revents().is_empty()
}

fn attend(job: &Job, runtime: &Runtime, mut listener: Option<Listener>, mut bell: PipeReader) {
    let mut has_explained = false;
    while listener.as_ref().is_some_and(Listener::has_more) || !wait(&bell, listener.as_ref()) {
        match listener.as_mut().and_then(Listener::next) {
            Some(Some(News::Lost { rank, cause })) if rank < job.size() => runtime.lose(rank, cause),
            Some(Some(News::Explain)) => {
                explain(runtime);
                has_explained = true;
                job.explained();
            }
            Some(_) => {}
            None => listener = None,
        }
    }
    let mut rung = [0];
    if bell.read_exact(&mut rung).is_ok() && rung == [QUIT] {
        if !has_explained {
            explain(runtime);
            thread::sleep(LAST_WORDS);
        }
        let _ = kill_process(getpid(), Signal::QUIT);
    }
}
