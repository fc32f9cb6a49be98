//! The thread that feeds the sink, so that a slow reader of the output holds up nothing but the output.

use std::io;
use std::os::fd::OwnedFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use rustix::event::{EventfdFlags, eventfd};

use crate::{Sink, Stream};

pub struct Piece {
    pub node: usize,
    pub rank: u32,
    pub stream: Stream,
    pub bytes: Vec<u8>,
}

/// A piece's host and length, and what the sink said.
type Receipt = (usize, usize, io::Result<()>);

pub struct Printer {
    pieces: Sender<Piece>,
    receipts: Receiver<Receipt>,
    /// Readable when there are receipts.
    pub bell: Arc<OwnedFd>,
    /// How many pieces have no receipt yet.
    pub pending: usize,
}

impl Printer {
    pub fn start(mut sink: Sink) -> io::Result<Printer> {
        let bell = Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
        let ((pieces, queue), (printed, receipts), rope) = (channel(), channel(), bell.clone());
        std::thread::Builder::new().name("tramline-output".into()).spawn(move || {
            for Piece { node, rank, stream, bytes } in queue {
                let result = catch_unwind(AssertUnwindSafe(|| sink(rank, stream, &bytes)));
                let result = result.unwrap_or_else(|_| Err(io::Error::other("the sink panicked")));
                if printed.send((node, bytes.len(), result)).is_err() {
                    return;
                }
                let _ = rustix::io::write(&rope, &1u64.to_ne_bytes());
            }
        })?;
        Ok(Printer { pieces, receipts, bell, pending: 0 })
    }

    pub fn print(&mut self, piece: Piece) {
        self.pending += usize::from(self.pieces.send(piece).is_ok());
    }

    pub fn receipts(&mut self) -> Vec<Receipt> {
        let _ = rustix::io::read(&self.bell, &mut [0; 8]);
        let receipts: Vec<_> = self.receipts.try_iter().collect();
        self.pending -= receipts.len();
        receipts
    }
}
