//! Sends that copy their message, and so never wait for the receiver.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tramline_datatype::Buf;

use crate::exchange::Snapshot;
use crate::{Class, Comm, Error, Mode, Request, Result, Runtime, Status};

/// An allowance of memory for messages that have not left yet. Clones share it.
#[derive(Clone)]
pub struct SendBuffer(Arc<Mutex<Held>>);

/// The accounts of a send buffer: its free bytes, its messages and who waits for them.
#[derive(Default)]
struct Held {
    room: usize,
    /// The numbers of the messages that are here, and how many there have been.
    messages: BTreeSet<u64>,
    sent: u64,
    /// Each waits for the messages that are numbered below its mark.
    flushes: VecDeque<(u64, Request)>,
    /// Of a message that has no request to fail. The next flush reports it.
    failure: Option<Error>,
}

impl SendBuffer {
    /// An allowance of `bytes`.
    pub fn new(bytes: usize) -> SendBuffer {
        SendBuffer(Arc::new(Mutex::new(Held { room: bytes, ..Held::default() })))
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sends a copy of `buf`, or fails with [`Class::Buffer`] if there is no room.
    ///
    /// # Safety
    /// `buf` must be readable.
    pub unsafe fn send(&self, comm: &Comm, buf: &Buf, dest: i32, tag: i32) -> Result<()> {
        comm.check_send(dest, tag)?;
        comm.require_unrevoked()?;
        let (runtime, len) = (comm.runtime(), buf.len());
        while self.held().room < len && runtime.progress() {}
        let mut held = self.held();
        let (number, room) = (held.sent, held.room);
        let full = format_args!("the message has {len} bytes, but the attached buffer has room for {room}");
        held.room = room.checked_sub(len).ok_or_else(|| Error::new(Class::Buffer, full.to_string()))?;
        held.sent += 1;
        held.messages.insert(number);
        drop(held);

        // SAFETY: `buf` is readable during this call, and is only copied.
        let copy = unsafe { Snapshot::of(buf) }.inspect_err(|_| self.retire(runtime, number, len, None))?;
        let (buffer, comm) = (self.clone(), comm.clone());
        let deliver = async move {
            // SAFETY: the copy outlives the send.
            let request = unsafe { comm.isend(copy.buf(), dest, tag, Mode::Standard, 0) };
            let result = async { comm.runtime().pending(request?).await }.await;
            buffer.retire(comm.runtime(), number, len, result.err());
            Ok(Status::EMPTY)
        };
        let task = runtime.spawn(deliver, true, 0);
        task.map(|task| runtime.detach(task)).inspect_err(|_| self.retire(runtime, number, len, None))
    }

    fn retire(&self, runtime: &Runtime, number: u64, len: usize, failure: Option<Error>) {
        let mut held = self.held();
        held.room += len;
        held.messages.remove(&number);
        held.failure = held.failure.take().or(failure);
        held.end_flushes(runtime);
    }

    /// A request that finishes when the messages so far have left.
    pub fn flush(&self, runtime: &Runtime, cookie: u32) -> Result<Request> {
        let (request, mut held) = (runtime.manual(cookie)?, self.held());
        let mark = held.sent;
        held.flushes.push_back((mark, request));
        held.end_flushes(runtime);
        Ok(request)
    }
}

impl Held {
    fn end_flushes(&mut self, runtime: &Runtime) {
        let oldest = self.messages.first().copied().unwrap_or(self.sent);
        let over = self.flushes.partition_point(|&(mark, _)| mark <= oldest);
        for (_, request) in self.flushes.drain(..over) {
            runtime.complete(request, self.failure.take().map_or(Ok(Status::EMPTY), Err));
        }
    }
}
