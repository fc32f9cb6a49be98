//! One round of `poll`.

use std::io;
use std::os::fd::AsFd;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

/// Descriptors and deadlines to wait for, each descriptor with a token.
pub struct Waiting<'fd, T> {
    descriptors: Vec<PollFd<'fd>>,
    tokens: Vec<T>,
    deadline: Option<Instant>,
}

impl<'fd, T> Waiting<'fd, T> {
    pub fn new() -> Self {
        Waiting { descriptors: Vec::new(), tokens: Vec::new(), deadline: None }
    }

    pub fn read(&mut self, fd: Option<&'fd impl AsFd>, token: T) {
        self.add(fd, PollFlags::IN, token);
    }

    pub fn write(&mut self, fd: Option<&'fd impl AsFd>, token: T) {
        self.add(fd, PollFlags::OUT, token);
    }

    fn add(&mut self, fd: Option<&'fd impl AsFd>, flags: PollFlags, token: T) {
        if let Some(fd) = fd {
            self.descriptors.push(PollFd::new(fd, flags));
            self.tokens.push(token);
        }
    }

    pub fn until(&mut self, deadline: Option<Instant>) {
        self.deadline = self.deadline.into_iter().chain(deadline).min();
    }

    /// The tokens of the descriptors that are ready, in the order they were added.
    pub fn wait(mut self) -> io::Result<Vec<T>> {
        let left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        match poll(&mut self.descriptors, left.and_then(|left| Timespec::try_from(left).ok()).as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let ready = self.descriptors.iter().zip(self.tokens).filter(|(fd, _)| !fd.revents().is_empty());
        Ok(ready.map(|(_, token)| token).collect())
    }
}

pub fn has_passed(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| deadline <= Instant::now())
}
