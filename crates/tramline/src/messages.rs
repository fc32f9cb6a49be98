//! Blocking sends, receives and probes.

use std::cell::Cell;
use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use tramline_runtime::{ANY_SOURCE, ANY_TAG, MAX_TAG, Message, Mode, note_call};

use crate::comm::Core;
use crate::object::{Maybe, Object, call};
use crate::span::{Run, Span};
use crate::{Buffer, BufferMut, Comm, Error, ErrorKind, Result};

/// What is known of a message.
///
/// ```
/// # tramline::launch(1, |world| {
/// world.send(&[1u32, 2, 3], 0, 7)?;
/// let status = world.recv(&mut [0u32; 8], None, None)?;
/// assert_eq!((status.source, status.tag, status.bytes), (0, 7, 12));
/// # Ok(()) }).unwrap();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[repr(C)]
pub struct Status {
    /// The sender's rank.
    pub source: usize,
    /// The sender's tag.
    pub tag: u32,
    /// The message's length.
    pub bytes: usize,
}

impl Status {
    #[inline(always)]
    pub(crate) fn of(status: tramline_runtime::Status) -> Status {
        Status { source: status.source as usize, tag: status.tag as u32, bytes: status.len }
    }

    /// How many whole items of type `T` the message holds.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// world.send(&[1u32, 2, 3], 0, 0)?;
    /// assert_eq!(world.probe(0, 0)?.count::<u32>(), 3);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn count<T>(&self) -> usize {
        self.bytes.checked_div(size_of::<T>()).unwrap_or(0)
    }

    fn require_whole<T>(self) -> Result<Status> {
        let Status { source, tag, bytes } = self;
        if self.count::<T>() * size_of::<T>() == bytes {
            return Ok(self);
        }
        let item = std::any::type_name::<T>();
        let message =
            format!("the {bytes} bytes from rank {source} with tag {tag} are not whole items of {item}");
        Err(Error::new(ErrorKind::InvalidData, message, Some(source)))
    }
}

#[inline(always)]
pub(crate) fn checked_tag(tag: u32) -> Result<i32> {
    #[cold]
    fn too_large(tag: u32) -> Error {
        Error::invalid(format!("tag {tag} is not from 0 to {MAX_TAG}"))
    }
    tag.try_into().map_err(|_| too_large(tag))
}

/// A message that is set aside for one receive.
#[repr(C)]
struct Claimed {
    message: Object<Cell<Option<Message>>>,
    bytes: usize,
}

impl Comm {
    /// A send's destination and tag, as the runtime takes them.
    #[inline(always)]
    pub(crate) fn address(&self, to: usize, tag: u32) -> Result<(i32, i32)> {
        Ok((self.member(to)?, checked_tag(tag)?))
    }

    /// A receive's source and tag, as the runtime takes them.
    #[inline(always)]
    pub(crate) fn pattern(&self, from: Option<usize>, tag: Option<u32>) -> Result<(i32, i32)> {
        Ok((from.map_or(Ok(ANY_SOURCE), |from| self.member(from))?, tag.map_or(Ok(ANY_TAG), checked_tag)?))
    }

    /// Sends `data` to rank `to`, with a tag below 2^31. Messages between two ranks are received in the
    /// order in which they were sent.
    ///
    /// This may wait for the receive. Two ranks that send to each other first should use [`Comm::scope`].
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// if world.rank() == 0 {
    ///     world.send(&[1.5, 2.5], 1, 0)?;
    /// } else {
    ///     assert_eq!(world.recv_vec::<f64>(0, 0)?.0, [1.5, 2.5]);
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    #[inline]
    pub fn send(&self, data: &(impl Buffer + ?Sized), to: usize, tag: u32) -> Result<()> {
        let (data, (to, tag)) = (data.span(), self.address(to, tag)?);
        call!(self.core(), "send", |comm: &Core, data: Span, to: i32, tag: i32| -> Result<()> {
            // SAFETY: the span is the buffer, which is borrowed until the send has finished.
            unsafe {
                if matches!(data, Span::Run(run) if comm.try_send(run.start, run.len, to, tag)) {
                    return Ok(());
                }
                note_call(&"send");
                comm.send(&data.buf()?, to, tag, Mode::Standard)
            }
        })
    }

    /// As [`Comm::send`], but returns only once a receive has matched the message.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// if world.rank() == 0 {
    ///     world.send_synchronous(&[1u8], 1, 0)?;
    ///     world.send(&[2u8], 1, 1)?;
    /// } else {
    ///     world.probe(0, 0)?;
    ///     assert_eq!(world.try_probe(0, 1)?, None);
    ///     assert_eq!([world.recv_vec::<u8>(0, 0)?.0, world.recv_vec(0, 1)?.0], [[1], [2]]);
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn send_synchronous(&self, data: &(impl Buffer + ?Sized), to: usize, tag: u32) -> Result<()> {
        let (data, (to, tag)) = (data.span(), self.address(to, tag)?);
        call!(self.core(), "send_synchronous", |comm: &Core, data: Span, to: i32, tag: i32| -> Result<()> {
            note_call(&"send_synchronous");
            // SAFETY: the span is the buffer, which is borrowed until the send has finished.
            unsafe { comm.send(&data.buf()?, to, tag, Mode::Synchronous) }
        })
    }

    /// Receives a message into the start of `data`. `None` stands for any rank, or any tag.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// if world.rank() > 0 {
    ///     world.send(&[world.rank()], 0, 0)?;
    /// } else {
    ///     for _ in 1..world.size() {
    ///         let mut name = [0usize];
    ///         assert_eq!(world.recv(&mut name, None, 0)?.source, name[0]);
    ///     }
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    #[inline]
    pub fn recv(
        &self,
        data: &mut (impl BufferMut + ?Sized),
        from: impl Into<Option<usize>>,
        tag: impl Into<Option<u32>>,
    ) -> Result<Status> {
        let (data, (from, tag)) = (data.span_mut(), self.pattern(from.into(), tag.into())?);
        call!(self.core(), "recv", |comm: &Core, data: Span, from: i32, tag: i32| -> Result<Status> {
            note_call(&"recv");
            // SAFETY: the span is the buffer, which is borrowed mutably until the receive has finished.
            unsafe { comm.recv(&data.buf()?, from, tag) }.map(Status::of)
        })
    }

    /// As [`Comm::recv`], but fails if no message has begun to arrive within `timeout`. One that has begun is
    /// received whole, so none is lost.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// let silence = world.recv_timeout(&mut [0u8], None, None, std::time::Duration::from_millis(5));
    /// assert_eq!(silence.unwrap_err().kind(), tramline::ErrorKind::TimedOut);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn recv_timeout(
        &self,
        data: &mut (impl BufferMut + ?Sized),
        from: impl Into<Option<usize>>,
        tag: impl Into<Option<u32>>,
        timeout: Duration,
    ) -> Result<Status> {
        let peer = from.into();
        let (from, tag) = self.pattern(peer, tag.into())?;
        let mut receive = crate::scope::Open::new(self);
        // SAFETY: `receive` ends the request before the borrow ends.
        let index = receive.push(unsafe { self.post_receive(data.span_mut(), from, tag) }?);
        let completion = receive.finish_within(index, timeout)?;
        if completion.cancelled {
            let sender = peer.map_or("any rank".into(), |peer| format!("rank {peer}"));
            return Err(Error::new(
                ErrorKind::TimedOut,
                format!("no message came from {sender} in {timeout:?}"),
                peer,
            ));
        }
        Ok(completion.status)
    }

    /// Receives a message of any length. If it is not whole items, that is an error and it stays unreceived.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// world.send(&[3u16; 5], 0, 0)?;
    /// let (items, status) = world.recv_vec::<u16>(None, None)?;
    /// assert_eq!((items, status.source), (vec![3; 5], 0));
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn recv_vec<T: Pod>(
        &self,
        from: impl Into<Option<usize>>,
        tag: impl Into<Option<u32>>,
    ) -> Result<(Vec<T>, Status)> {
        let (from, tag, mut items) = (from.into(), tag.into(), Vec::new());
        self.probe(from, tag)?.require_whole::<T>()?;
        let (from, tag) = self.pattern(from, tag)?;
        let Claimed { message, bytes } =
            call!(self.core(), "claim", |comm: &Core, from: i32, tag: i32| -> Result<Claimed> {
                let (message, status) = comm.claim(from, tag)?;
                Ok(Claimed { message: Object::new(Cell::new(Some(message))), bytes: status.len })
            })?;
        // Without the memory the vector stays empty, and the receive is truncated.
        let len = bytes.checked_div(size_of::<T>()).unwrap_or(0);
        if items.try_reserve_exact(len).is_ok() {
            items.resize(len, Zeroable::zeroed());
        }
        let data = Run::of_mut(&mut items);
        let status = call!(self.core(), "recv_vec", |comm: &Core,
                                                     message: Object<Cell<Option<Message>>>,
                                                     data: Run|
         -> Result<Status> {
            note_call(&"recv_vec");
            let message = message.open()?.take().expect("a claimed message is received once");
            // SAFETY: the run is the vector, which nothing else uses until the receive has finished.
            comm.runtime().wait(unsafe { message.irecv(data.buf(), 0) }?).map(Status::of)
        })?;
        Ok((items, status))
    }

    /// Waits for a message, and describes it without receiving it.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// world.send(&[0u8; 3], 0, 5)?;
    /// assert_eq!(world.probe(None, None)?, world.recv(&mut [0u8; 3], 0, 5)?);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn probe(&self, from: impl Into<Option<usize>>, tag: impl Into<Option<u32>>) -> Result<Status> {
        let (from, tag) = self.pattern(from.into(), tag.into())?;
        call!(self.core(), "probe", |comm: &Core, from: i32, tag: i32| -> Result<Status> {
            note_call(&"probe");
            comm.probe(from, tag).map(Status::of)
        })
    }

    /// As [`Comm::probe`], without waiting.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// assert_eq!(world.try_probe(None, None)?, None);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn try_probe(
        &self,
        from: impl Into<Option<usize>>,
        tag: impl Into<Option<u32>>,
    ) -> Result<Option<Status>> {
        let (from, tag) = self.pattern(from.into(), tag.into())?;
        let found =
            call!(self.core(), "try_probe", |comm: &Core, from: i32, tag: i32| -> Result<Maybe<Status>> {
                Ok(Maybe::new(comm.iprobe(from, tag)?.map(Status::of)))
            });
        found.map(Maybe::get)
    }
}
