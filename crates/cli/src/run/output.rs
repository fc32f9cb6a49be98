//! The ranks' output, on the launcher's own.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use tramline_launcher::{Sink, Stream};

/// Unlike the standard library's, this waits when another process has made the descriptor non-blocking.
fn write_all(fd: BorrowedFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(fd, bytes) {
            Ok(len) => bytes = &bytes[len..],
            Err(Errno::AGAIN | Errno::INTR) => drop(poll(&mut [PollFd::new(&fd, PollFlags::OUT)], None)),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

pub fn is_stderr_full() -> bool {
    poll(&mut [PollFd::new(&io::stderr(), PollFlags::OUT)], Some(&Default::default())) == Ok(0)
}

/// Starts each line with its rank. `open` is the rank whose line is unfinished.
fn tagged(open: &mut Option<u32>, rank: u32, bytes: &[u8]) -> Vec<u8> {
    let (tag, mut text) = (format!("[{rank}] "), Vec::new());
    text.extend(open.take_if(|other| *other != rank).map(|_| b'\n'));
    for line in bytes.split_inclusive(|&byte| byte == b'\n') {
        text.extend(if open.is_none() { tag.as_bytes() } else { b"" });
        text.extend(line);
        *open = (!line.ends_with(b"\n")).then_some(rank);
    }
    text
}

pub fn sink(tags: bool) -> Sink {
    let (out, err, mut open) = (io::stdout(), io::stderr(), [None; 2]);
    Box::new(move |rank, stream, bytes| {
        let fd = if stream == Stream::Out { out.as_fd() } else { err.as_fd() };
        match tags {
            true => write_all(fd, &tagged(&mut open[stream as usize], rank, bytes)),
            false => write_all(fd, bytes),
        }
    })
}

#[test]
fn every_line_has_one_tag() {
    let mut open = None;
    let pieces = [(0, "a\n\nb"), (0, "c"), (1, "d\n"), (0, "e\n")];
    let text = pieces.map(|(rank, text)| tagged(&mut open, rank, text.as_bytes())).concat();
    assert_eq!(text, b"[0] a\n[0] \n[0] bc\n[1] d\n[0] e\n");
}
