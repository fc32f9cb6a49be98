//! A rank's output, cut into whole lines.

use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use crate::channel::Inlet;
use crate::waiting::has_passed;

/// A longer line is passed on in pieces.
const MAX_LINE: usize = 1 << 20;
/// An unfinished line that has waited so long is taken for a prompt.
const PROMPT_PAUSE: Duration = Duration::from_millis(50);
/// Waking the agent for every line slows a rank that prints all the time. So after this many short reads in a row,
/// each soon after the last, the agent lets lines gather for a [`PAUSE`].
const STREAK: u32 = 64;
const SHORT_READ: usize = 2 << 10;
const SOON: Duration = Duration::from_millis(5);
const PAUSE: Duration = Duration::from_micros(500);
/// More than a pseudo-terminal holds.
const TERMINAL_BUFFER: usize = 128 << 10;

/// The agent's end of one of a rank's outputs.
pub struct Output {
    pub inlet: Inlet,
    prompts: bool,
    /// When to pass on the unfinished line.
    pub due: Option<Instant>,
    /// Until when not to read.
    pub pause_until: Option<Instant>,
    last_read: Instant,
    streak: u32,
}

impl Output {
    pub fn new(pipe: impl Into<OwnedFd>, prompts: bool) -> io::Result<Output> {
        Ok(Output {
            inlet: Inlet::new(pipe)?,
            prompts,
            due: None,
            pause_until: None,
            last_read: Instant::now(),
            streak: 0,
        })
    }

    /// Reads once, and gives what is ready to be passed on.
    pub fn read(&mut self) -> Vec<u8> {
        let fresh = self.inlet.fill();
        let gap = std::mem::replace(&mut self.last_read, Instant::now()).elapsed();
        self.streak = if gap < SOON { self.streak.saturating_add(1) } else { 0 };
        self.pause_until = (self.streak >= STREAK && fresh < SHORT_READ).then(|| self.last_read + PAUSE);
        let bytes = &mut self.inlet.bytes;
        let whole = match bytes.iter().rev().take(fresh).position(|&byte| byte == b'\n') {
            Some(rest) => bytes.len() - rest,
            None if self.inlet.fd.is_none() || bytes.len() > MAX_LINE => bytes.len(),
            None if fresh == 0 && has_passed(self.due) => bytes.len(),
            None => 0,
        };
        self.due = (self.prompts && whole < bytes.len()).then(|| Instant::now() + PROMPT_PAUSE);
        bytes.drain(..whole).collect()
    }

    /// All that has been written so far. Whoever still writes is cut off.
    pub fn close(&mut self) -> Vec<u8> {
        let held = self.inlet.fd.as_ref().and_then(|fd| rustix::io::ioctl_fionread(fd).ok()).unwrap_or(0);
        // A pseudo-terminal counts only some of what it holds.
        let total = self.inlet.bytes.len() + held as usize + TERMINAL_BUFFER;
        while self.inlet.bytes.len() < total && self.inlet.fill() > 0 {}
        self.inlet.fd = None;
        std::mem::take(&mut self.inlet.bytes)
    }
}
