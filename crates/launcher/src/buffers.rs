//! Buffered reading and writing that never block.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use rustix::buffer::spare_capacity;
use rustix::io::{Errno, ioctl_fionbio};
use rustix::net::SendFlags;

/// The least room that a read is given.
pub const READ_SIZE: usize = 64 << 10;

/// The reading end of a pipe or socket, and the bytes read from it. `fd` is gone after the end or an error.
pub struct Reader {
    pub fd: Option<OwnedFd>,
    pub bytes: Vec<u8>,
}

impl Reader {
    pub fn new(fd: impl Into<OwnedFd>) -> io::Result<Reader> {
        let fd = fd.into();
        ioctl_fionbio(&fd, true)?;
        Ok(Reader { fd: Some(fd), bytes: Vec::new() })
    }

    /// Reads once, and says how many bytes came.
    pub fn fill(&mut self) -> usize {
        let Some(fd) = &self.fd else { return 0 };
        self.bytes.reserve(READ_SIZE);
        match rustix::io::read(fd, spare_capacity(&mut self.bytes)) {
            Err(Errno::AGAIN | Errno::INTR) => {}
            Ok(0) | Err(_) => self.fd = None,
            Ok(len) => return len,
        }
        0
    }

    pub fn line(&mut self) -> Option<String> {
        let end = self.bytes.iter().position(|&byte| byte == b'\n')?;
        Some(String::from_utf8_lossy(self.bytes.drain(..=end).as_slice()).into_owned())
    }
}

/// Bytes on their way to a descriptor. They are dropped if the reader is gone.
#[derive(Default)]
pub struct WriteQueue {
    buffers: VecDeque<Arc<Vec<u8>>>,
    /// How much of the first buffer has been written.
    written: usize,
}

impl WriteQueue {
    pub fn push(&mut self, bytes: &[u8]) {
        match self.buffers.back_mut().and_then(Arc::get_mut) {
            Some(last) if last.len() < READ_SIZE => last.extend(bytes),
            _ => self.push_shared(Arc::new(bytes.into())),
        }
    }

    /// Queues bytes that other queues hold too, with no copy.
    pub fn push_shared(&mut self, bytes: Arc<Vec<u8>>) {
        if !bytes.is_empty() {
            self.buffers.push_back(bytes);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.buffers.is_empty()
    }

    /// Writes what fits, and says whether the reader is still there.
    pub fn flush(&mut self, fd: impl AsFd) -> bool {
        while let Some(buffer) = self.buffers.front() {
            let bytes = &buffer[self.written..];
            // Only a launcher's own processes write to pipes, and they ignore SIGPIPE.
            let sent = match rustix::net::send(&fd, bytes, SendFlags::NOSIGNAL) {
                Err(Errno::NOTSOCK) => rustix::io::write(&fd, bytes),
                sent => sent,
            };
            match sent {
                Ok(len) if len < bytes.len() => self.written += len,
                Ok(_) => {
                    self.buffers.pop_front();
                    self.written = 0;
                }
                Err(Errno::AGAIN | Errno::INTR) => break,
                Err(_) => {
                    *self = WriteQueue::default();
                    return false;
                }
            }
        }
        true
    }
}

#[test]
fn own_and_shared_bytes_arrive_in_order() {
    let (from, to) = io::pipe().unwrap();
    ioctl_fionbio(&to, true).unwrap();
    let (mut reader, mut queue, mut expected) =
        (Reader::new(from).unwrap(), WriteQueue::default(), Vec::new());
    for (step, len) in [3, 0, 200_000, 5, 70_000, 1, 9].into_iter().cycle().take(14).enumerate() {
        let bytes: Arc<Vec<u8>> = Arc::new((step..step + len).map(|at| (at % 251) as u8).collect());
        if step % 2 == 0 {
            queue.push(&bytes)
        } else {
            queue.push_shared(bytes.clone())
        }
        expected.extend(bytes.iter());
        assert!(queue.flush(&to));
        reader.fill();
    }
    while queue.flush(&to) && reader.fill() > 0 {}
    assert!(queue.is_empty() && reader.bytes == expected);
}
