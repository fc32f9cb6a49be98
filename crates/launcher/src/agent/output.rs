//! A rank's output, cut into whole lines.

use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use crate::channel::Inlet;
use crate::waiting::has_passed;

/// A longer line is passed on in pieces.
const LONGEST_LINE: usize = 1 << 20;
/// An unfinished line that has waited so long is taken for a prompt.
const PROMPT_PAUSE: Duration = Duration::from_millis(50);

pub struct Output {
    pub inlet: Inlet,
    prompts: bool,
    /// When to pass on the unfinished line.
    pub due: Option<Instant>,
}

impl Output {
    pub fn new(pipe: impl Into<OwnedFd>, prompts: bool) -> io::Result<Output> {
        Ok(Output { inlet: Inlet::new(pipe)?, prompts, due: None })
    }

    /// Reads once, and gives what is ready to be passed on.
    pub fn read(&mut self) -> Vec<u8> {
        let fresh = self.inlet.fill();
        let bytes = &mut self.inlet.bytes;
        let whole = match bytes.iter().rev().take(fresh).position(|&byte| byte == b'\n') {
            Some(rest) => bytes.len() - rest,
            None if self.inlet.fd.is_none() || bytes.len() > LONGEST_LINE => bytes.len(),
            None if fresh == 0 && has_passed(self.due) => bytes.len(),
            None => 0,
        };
        self.due = (self.prompts && whole < bytes.len()).then(|| Instant::now() + PROMPT_PAUSE);
        bytes.drain(..whole).collect()
    }

    /// All that has been written so far. Whoever still writes is cut off.
    pub fn close(&mut self) -> Vec<u8> {
        let held = self.inlet.fd.as_ref().and_then(|fd| rustix::io::ioctl_fionread(fd).ok()).unwrap_or(0);
        let total = self.inlet.bytes.len() + held as usize;
        while self.inlet.bytes.len() < total && self.inlet.fill() > 0 {}
        self.inlet.fd = None;
        std::mem::take(&mut self.inlet.bytes)
    }
}
