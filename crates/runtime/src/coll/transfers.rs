//! The sends and receives that one rank has in flight.

use std::cmp::Ordering;
use std::future::poll_fn;
use std::task::{Context, Poll, ready};

use smallvec::SmallVec;
use tramline_engine::BEYOND_CACHE;
use tramline_settings::warn;

use super::memory::{Data, LONG_BLOCK, Span};
use crate::{Channel, Class, Comm, Error, Request, Result};

/// [`Transfers::pace`] lets this many run at once.
const WINDOW: usize = 64;
/// A local copy stops this often to let the transfers move on.
const PIECE: usize = 64 << 10;

/// Transfers that run together.
///
/// Data that does not fit is no reason to stop, since the other ranks still wait for this one's part. So
/// that error is kept for [`Transfers::finish`], and any other is returned at once.
pub(super) struct Transfers<'a> {
    channel: Channel<'a>,
    /// The requests that are under way, each with the bytes that it should receive.
    pending: SmallVec<[(Request, usize); 6]>,
    /// Whether a blocking caller has had its tight loop for the last of them.
    has_spun: bool,
    /// Why a transfer could not start.
    refusal: Option<Error>,
    truncation: Option<Error>,
}

impl Drop for Transfers<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.pending.is_empty() {
            self.withdraw();
        }
    }
}

impl<'a> Transfers<'a> {
    #[inline]
    pub fn new(channel: Channel<'a>) -> Self {
        Transfers { channel, pending: SmallVec::new(), has_spun: false, refusal: None, truncation: None }
    }

    /// Cancels what is under way or, where it is too late for that, waits for it.
    #[cold]
    fn withdraw(&mut self) {
        let runtime = self.channel.comm().runtime();
        self.pending.drain(..).for_each(|(request, _)| drop(runtime.pending(request)));
    }

    #[inline(always)]
    fn add(&mut self, started: Result<Request>, room: usize) {
        match started {
            Ok(Request::SENT) => {}
            Ok(request) => self.pending.push((request, room)),
            Err(error) => self.refusal = Some(error),
        }
    }

    pub fn send(&mut self, data: Data<'a>, to: usize) {
        // SAFETY: the data is valid for `'a`, and the transfer ends with `self` at the latest.
        self.add(unsafe { self.channel.start_send(data.into_buf(), to) }, 0);
    }

    pub fn recv(&mut self, data: Data<'a>, from: usize) {
        let room = data.len();
        // SAFETY: the data is valid for `'a`, and the transfer ends with `self` at the latest.
        self.add(unsafe { self.channel.start_recv(data.into_buf(), from) }, room);
    }

    /// Receives, and waits for that alone. Gives the length, or `None` if the message did not fit.
    pub async fn take(&mut self, data: Data<'a>, from: usize) -> Result<Option<usize>> {
        let buf = data.into_buf();
        // SAFETY: the data is valid for `'a`, which outlives this future.
        if let Some(status) = unsafe { self.channel.try_recv(&buf, from) } {
            return Ok(Some(status.len));
        }
        // SAFETY: the data is valid for `'a`, and dropping this future ends the receive.
        match unsafe { self.channel.recv(buf, from) }.await {
            Ok(status) => Ok(Some(status.len)),
            Err(error) if error.class() == Class::Truncate => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Copies a block that is already on this rank.
    #[inline]
    pub fn copy(&mut self, to: &Data, from: &Data) {
        self.check_fit(from.len(), to.len());
        match (to.span(), from.span()) {
            (Some(to), Some(from)) if to.len().min(from.len()) > PIECE && !self.pending.is_empty() => {
                self.copy_beside(to, from.first(to.len().min(from.len())));
            }
            _ => to.copy_from(from),
        }
    }

    /// Copies while the transfers run, which they only do when the engine is polled.
    fn copy_beside(&self, to: Span, from: Span) {
        let comm = self.channel.comm();
        // Within a node, two fruitful polls take a sender's offer and invite it to copy. Any more would
        // do its share of the work, and leave it idle while this rank does the rest.
        let mut polls = if comm.nodes().networked() { usize::MAX } else { 2 };
        let copy = if from.len() * comm.size() >= BEYOND_CACHE { Span::stream_from } else { Span::copy_from };
        // A long block gets its pages a stretch at a time. Stretches end where huge pages do.
        let mut at = 0;
        while at < from.len() {
            let address = to.start().addr() + at;
            let end = from.len().min(at + ((address + LONG_BLOCK).next_multiple_of(LONG_BLOCK) - address));
            // The helper thread would take over the senders' share too.
            comm.runtime().0.helper.note_activity();
            if from.len() >= LONG_BLOCK {
                tramline_transport::pages::prepare_to_fill(address, end - at);
            }
            while at < end {
                let piece = at..if polls == 0 { end } else { end.min(at + PIECE) };
                polls -= usize::from(polls > 0 && comm.runtime().engine().poll());
                at = piece.end;
                copy(to.after(piece.start), from.slice(piece));
            }
        }
    }

    #[inline]
    pub fn check_fit(&mut self, len: usize, room: usize) {
        if let Err(truncation) = self.channel.comm().check_fit(len, room) {
            self.keep(truncation);
        }
    }

    pub fn keep(&mut self, truncation: Error) {
        self.truncation.get_or_insert(truncation);
    }

    /// Takes the result of one step of a longer collective.
    #[inline]
    pub fn note<T>(&mut self, result: Result<T>) -> Result<()> {
        match result {
            Ok(_) => {}
            Err(error) if error.class() == Class::Truncate => self.keep(error),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn poll_pending(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        self.refusal.take().map_or(Ok(()), Err)?;
        while let Some(&(request, room)) = self.pending.last() {
            let comm = self.channel.comm();
            if self.channel.is_blocking() && !std::mem::replace(&mut self.has_spun, true) {
                comm.runtime().spin_until(|engine| !engine.is_active(request));
            }
            let result = ready!(comm.runtime().poll_request(request, context.waker()));
            self.pending.pop();
            self.has_spun = false;
            let result = result.map_err(|error| self.channel.explain(error));
            self.note(result.and_then(|status| comm.check_fit(status.len, room)))?;
        }
        Poll::Ready(Ok(()))
    }

    #[inline(always)]
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        if self.pending.is_empty() && self.refusal.is_none() {
            Poll::Ready(Ok(()))
        } else {
            self.poll_pending(context)
        }
    }

    /// Waits for all that was started.
    #[inline(always)]
    pub fn wait(&mut self) -> impl Future<Output = Result<()>> {
        poll_fn(
            #[inline(always)]
            |context| self.poll(context),
        )
    }

    /// Waits if much is in flight. Ranks that call this between the same numbered steps cannot deadlock,
    /// wherever each of them waits.
    pub async fn pace(&mut self) -> Result<()> {
        if self.pending.len() >= WINDOW { self.wait().await } else { Ok(()) }
    }

    /// Waits for all that was started, and gives the collective's result.
    #[inline(always)]
    pub fn finish(&mut self) -> impl Future<Output = Result<()>> {
        poll_fn(
            #[inline(always)]
            |context| {
                ready!(self.poll(context))?;
                Poll::Ready(self.truncation.take().map_or(Ok(()), Err))
            },
        )
    }
}

impl Comm {
    /// Fails if a block of `len` bytes is longer than the `room` given for it, and warns if it is shorter.
    #[inline(always)]
    pub(super) fn check_fit(&self, len: usize, room: usize) -> Result<()> {
        match len.cmp(&room) {
            Ordering::Greater => return Err(truncated(room)),
            Ordering::Less => self.warn_of_short_block(len, room),
            Ordering::Equal => {}
        }
        Ok(())
    }

    #[cold]
    fn warn_of_short_block(&self, len: usize, room: usize) {
        self.runtime().0.short_block_warning.call_once(|| {
            warn!(
                "a collective on {} got a block of {len} bytes for a buffer of {room} bytes, and filled only its \
                 start; pass matching counts and datatypes",
                self.title()
            );
        });
    }
}

#[cold]
pub(super) fn truncated(room: usize) -> Error {
    Error::new(
        Class::Truncate,
        format!("a block is longer than the {room} bytes given for it: pass matching counts and datatypes"),
    )
}

#[cold]
pub(super) fn disagreement(len: usize) -> Error {
    Error::new(
        Class::Truncate,
        format!(
            "the ranks disagree on the size of this reduction ({len} bytes here): pass the same counts on each"
        ),
    )
}

#[cold]
pub(super) fn out_of_step() -> Error {
    Error::new(
        Class::Other,
        "a message does not belong to this collective: call the same collectives in the same order on each rank",
    )
}
