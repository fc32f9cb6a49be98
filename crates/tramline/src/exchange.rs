//! A send and a receive as one call.

use tramline_runtime::note_call;

use crate::comm::Core;
use crate::object::{Maybe, call};
use crate::span::Span;
use crate::{Buffer, BufferMut, Comm, Result, Status};

impl Comm {
    /// With no `out`, it sends what `into` held. Ranks and the tag are as the runtime takes them.
    pub(crate) fn exchange(
        &self,
        out: Option<&(impl Buffer + ?Sized)>,
        to: i32,
        into: &mut (impl BufferMut + ?Sized),
        from: i32,
        tag: i32,
    ) -> Result<Status> {
        let (out, into) = (Maybe::new(out.map(|out| out.span())), into.span_mut());
        call!(self.core(), "send_recv", |comm: &Core,
                                         out: Maybe<Span>,
                                         to: i32,
                                         into: Span,
                                         from: i32,
                                         tag: i32|
         -> Result<Status> {
            note_call(&"send_recv");
            let out = out.get().map(Span::buf).transpose()?;
            // SAFETY: the spans are the buffers, which are borrowed until both transfers have finished.
            unsafe { comm.sendrecv(out, (to, tag), &into.buf()?, (from, tag)) }.map(Status::of)
        })
    }

    /// Sends `out` to rank `to`, and receives `into` from rank `from`, both with one tag and at the same time. So ranks
    /// in a ring do not wait for each other for ever.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let (next, previous, mut got) = ((world.rank() + 1) % 3, (world.rank() + 2) % 3, [0usize]);
    /// world.send_recv(&[world.rank()], next, &mut got, previous, 0)?;
    /// assert_eq!(got, [previous]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn send_recv(
        &self,
        out: &(impl Buffer + ?Sized),
        to: usize,
        into: &mut (impl BufferMut + ?Sized),
        from: impl Into<Option<usize>>,
        tag: u32,
    ) -> Result<Status> {
        let (from, tag) = self.pattern(from.into(), Some(tag))?;
        self.exchange(Some(out), self.member(to)?, into, from, tag)
    }

    /// As [`Comm::send_recv`], with the message that comes in taking the place of the one that goes out.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let (other, mut data) = (1 - world.rank(), [world.rank()]);
    /// world.send_recv_replace(&mut data, other, other, 0)?;
    /// assert_eq!(data, [other]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn send_recv_replace(
        &self,
        data: &mut (impl BufferMut + ?Sized),
        to: usize,
        from: impl Into<Option<usize>>,
        tag: u32,
    ) -> Result<Status> {
        let (from, tag) = self.pattern(from.into(), Some(tag))?;
        self.exchange(None::<&[u8]>, self.member(to)?, data, from, tag)
    }
}
