//! The thread that feeds the sink, so that a slow reader of the output holds up nothing but the output.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};

use mio::Waker;

use crate::spec::{Sink, Stream};

/// Bytes of one rank's output.
pub struct OutputChunk {
    pub host: usize,
    pub rank: u32,
    pub stream: Stream,
    pub bytes: Vec<u8>,
}

/// A chunk's acknowledgement: its host and length, and what the sink said.
type Ack = (usize, usize, io::Result<()>);

/// The head's end of the thread.
pub struct OutputThread {
    chunks: Sender<OutputChunk>,
    acks: Receiver<Ack>,
    /// How many chunks have no acknowledgement yet.
    pub pending: usize,
}

impl OutputThread {
    /// The thread uses `waker` after each acknowledgement.
    pub fn start(mut sink: Sink, waker: Waker) -> io::Result<OutputThread> {
        let ((chunks, queue), (written, acks)) = (channel(), channel());
        std::thread::Builder::new().name("tramline-output".into()).spawn(move || {
            for OutputChunk { host, rank, stream, bytes } in queue {
                let result = catch_unwind(AssertUnwindSafe(|| sink(rank, stream, &bytes)));
                let result = result.unwrap_or_else(|_| Err(io::Error::other("the sink panicked")));
                if written.send((host, bytes.len(), result)).is_err() {
                    return;
                }
                let _ = waker.wake();
            }
        })?;
        Ok(OutputThread { chunks, acks, pending: 0 })
    }

    pub fn write(&mut self, chunk: OutputChunk) {
        self.pending += usize::from(self.chunks.send(chunk).is_ok());
    }

    pub fn take_acks(&mut self) -> Vec<Ack> {
        let acks: Vec<_> = self.acks.try_iter().collect();
        self.pending -= acks.len();
        acks
    }
}
