//! A rank's output, cut into whole lines.

use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use mio::Interest;

use crate::buffers::Reader;
use crate::poller::{Poller, has_passed};

/// A longer line is passed on in pieces.
const MAX_LINE: usize = 1 << 20;
/// An unfinished line that has waited so long is taken for a prompt.
const PROMPT_DELAY: Duration = Duration::from_millis(50);
/// Waking the agent for every line slows a rank that prints all the time. So after this many reads in a row, each
/// soon after the last, a short read makes the agent let lines gather for a [`PAUSE`].
const MAX_QUICK_READS: u32 = 64;
const SHORT_READ: usize = 2 << 10;
const SOON: Duration = Duration::from_millis(5);
const PAUSE: Duration = Duration::from_millis(1);
/// More than a pseudo-terminal holds.
const TERMINAL_BUFFER: usize = 128 << 10;

/// The agent's end of one of a rank's outputs.
pub struct Output {
    reader: Reader,
    /// Whether it waits for its turn to be read.
    pub is_queued: bool,
    prompts: bool,
    /// When to pass on the unfinished line.
    prompt_at: Option<Instant>,
    /// Until when not to read.
    pause_until: Option<Instant>,
    last_read: Instant,
    quick_reads: u32,
}

impl Output {
    pub fn new(pipe: impl Into<OwnedFd>, prompts: bool) -> io::Result<Output> {
        Ok(Output {
            reader: Reader::new(pipe)?,
            is_queued: false,
            prompts,
            prompt_at: None,
            pause_until: None,
            last_read: Instant::now(),
            quick_reads: 0,
        })
    }

    pub fn is_open(&self) -> bool {
        self.reader.fd.is_some()
    }

    /// Raises `event` when it is time for the next read.
    pub fn watch<E: Copy + Ord>(&self, poller: &mut Poller<E>, event: E) {
        let Some(fd) = &self.reader.fd else { return };
        match self.pause_until {
            Some(_) => poller.unwatch(fd),
            None => poller.watch(fd, Interest::READABLE, event),
        }
        poller.wake_at(self.pause_until.or(self.prompt_at), event);
    }

    /// Reads once, and gives what is ready to be passed on.
    pub fn read(&mut self) -> Vec<u8> {
        let fresh = self.reader.fill();
        let gap = std::mem::replace(&mut self.last_read, Instant::now()).elapsed();
        self.quick_reads = if gap < SOON { self.quick_reads.saturating_add(1) } else { 0 };
        let pauses = self.quick_reads >= MAX_QUICK_READS && (1..SHORT_READ).contains(&fresh);
        self.pause_until = pauses.then(|| self.last_read + PAUSE);
        let bytes = &mut self.reader.bytes;
        let whole = match bytes.iter().rev().take(fresh).position(|&byte| byte == b'\n') {
            Some(rest) => bytes.len() - rest,
            None if self.reader.fd.is_none() || bytes.len() > MAX_LINE => bytes.len(),
            None if fresh == 0 && has_passed(self.prompt_at) => bytes.len(),
            None if fresh == 0 => return Vec::new(),
            None => 0,
        };
        self.prompt_at = (self.prompts && whole < bytes.len()).then(|| Instant::now() + PROMPT_DELAY);
        bytes.drain(..whole).collect()
    }

    /// All that has been written so far. Whoever still writes is cut off.
    pub fn close(&mut self) -> Vec<u8> {
        let held = self.reader.fd.as_ref().and_then(|fd| rustix::io::ioctl_fionread(fd).ok()).unwrap_or(0);
        // A pseudo-terminal counts only some of what it holds.
        let total = self.reader.bytes.len() + held as usize + TERMINAL_BUFFER;
        while self.reader.bytes.len() < total && self.reader.fill() > 0 {}
        self.reader.fd = None;
        std::mem::take(&mut self.reader.bytes)
    }
}
