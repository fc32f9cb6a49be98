//! Blocking sends, receives and probes.

use std::ffi::c_void;
use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tramline_bridge::{Call, Callback, Reply, Span};
use tramline_runtime::{ANY_SOURCE, ANY_TAG, MAX_TAG, Mode};

use crate::buffer::MemoryMut;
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
    pub(crate) fn of(reply: Reply) -> Status {
        Status { source: reply.rank as usize, tag: reply.tag as u32, bytes: reply.len }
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
fn checked_tag(tag: u32) -> Result<i32> {
    #[cold]
    fn too_large(tag: u32) -> Error {
        Error::invalid(format!("tag {tag} is not from 0 to {MAX_TAG}"))
    }
    tag.try_into().map_err(|_| too_large(tag))
}

/// Makes a `Vec<T>` long enough for `bytes`. Without the memory it stays empty, and the receive is truncated.
unsafe extern "C" fn make_room<T: Pod>(items: *mut c_void, bytes: usize) -> Span {
    // SAFETY: `recv_vec` passes its vector, which it does not use meanwhile.
    let items = unsafe { &mut *items.cast::<Vec<T>>() };
    let len = bytes.checked_div(size_of::<T>()).unwrap_or(0);
    if items.try_reserve_exact(len).is_ok() {
        items.resize(len, Zeroable::zeroed());
    }
    items.span_mut()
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
        // SAFETY: the span is the buffer, which is borrowed for the call.
        unsafe { self.send_span(data.span(), to, tag) }
    }

    /// # Safety
    /// `data` must be readable.
    unsafe fn send_span(&self, data: Span, to: usize, tag: u32) -> Result<()> {
        let (endpoint, (to, tag)) = (self.endpoint(), self.address(to, tag)?);
        // SAFETY: the caller's borrow lasts until the send has finished.
        unsafe {
            match endpoint.native() {
                _ if endpoint.try_send(data, to, tag) => Ok(()),
                Some(comm) => {
                    tramline_runtime::note_call(&"send");
                    data.buf().and_then(|buf| comm.send(&buf, to, tag, Mode::Standard)).map_err(Error::of)
                }
                None => endpoint.wait(endpoint.start_send(data, to, tag)?).map(drop),
            }
        }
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
        // SAFETY: the span is the buffer, which is borrowed mutably for the call.
        unsafe { self.recv_span(data.span_mut(), from.into(), tag.into()) }
    }

    /// # Safety
    /// `data` must be writable, and otherwise unused.
    unsafe fn recv_span(&self, data: Span, from: Option<usize>, tag: Option<u32>) -> Result<Status> {
        let (endpoint, (from, tag)) = (self.endpoint(), self.pattern(from, tag)?);
        // SAFETY: the caller's borrow lasts until the receive has finished.
        Ok(Status::of(unsafe {
            match endpoint.native() {
                Some(comm) => {
                    tramline_runtime::note_call(&"recv");
                    data.buf().and_then(|buf| comm.recv(&buf, from, tag)).map_err(Error::of)?.into()
                }
                None => endpoint.wait(endpoint.start_receive(data, from, tag)?)?,
            }
        }))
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
        let (endpoint, peer) = (self.endpoint(), from.into());
        let (from, tag) = self.pattern(peer, tag.into())?;
        let mut receive = crate::scope::Open::new(endpoint);
        // SAFETY: `receive` ends the request before the borrow ends.
        let index = receive.push(unsafe { endpoint.start_receive(data.span_mut(), from, tag) }?);
        let reply = receive.finish_within(index, timeout)?;
        if reply.cancelled {
            let sender = peer.map_or("any rank".into(), |peer| format!("rank {peer}"));
            return Err(Error::new(
                ErrorKind::TimedOut,
                format!("no message came from {sender} in {timeout:?}"),
                peer,
            ));
        }
        Ok(Status::of(reply))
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
        let room = Callback { function: make_room::<T> as _, data: (&raw mut items).cast() };
        // SAFETY: the vector outlives the call.
        let reply = unsafe { self.endpoint().call(Call::ReceiveAny { from, tag, room }) }?;
        Ok((items, Status::of(reply)))
    }

    /// Sends any serde value that takes at most 64 MiB, in bincode's format.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// world.send_value(&("grid", [4, 4]), 0, 0)?;
    /// assert_eq!(world.recv_value::<(String, [i32; 2])>(0, 0)?.0, ("grid".into(), [4, 4]));
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn send_value<T: Serialize>(&self, value: &T, to: usize, tag: u32) -> Result<()> {
        self.send(&tramline_bootstrap::encode(value).map_err(Error::invalid)?, to, tag)
    }

    /// Receives what [`Comm::send_value`] sent.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// world.send(&[0xffu8], 0, 0)?;
    /// assert_eq!(world.recv_value::<String>(0, 0).unwrap_err().kind(), tramline::ErrorKind::InvalidData);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn recv_value<T: DeserializeOwned>(
        &self,
        from: impl Into<Option<usize>>,
        tag: impl Into<Option<u32>>,
    ) -> Result<(T, Status)> {
        let (bytes, status @ Status { source, tag, .. }) = self.recv_vec::<u8>(from, tag)?;
        let explain = |error| {
            format!(
                "the message from rank {source} with tag {tag} is no {}: {error}",
                std::any::type_name::<T>()
            )
        };
        let value = tramline_bootstrap::decode(&bytes)
            .map_err(|error| Error::new(ErrorKind::InvalidData, explain(error), Some(source)))?;
        Ok((value, status))
    }

    fn look(&self, from: Option<usize>, tag: Option<u32>, wait: bool) -> Result<Reply> {
        let (from, tag) = self.pattern(from, tag)?;
        // SAFETY: the call has no memory.
        unsafe { self.endpoint().call(Call::Probe { from, tag, wait }) }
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
        self.look(from.into(), tag.into(), true).map(Status::of)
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
        self.look(from.into(), tag.into(), false).map(|reply| reply.done.then(|| Status::of(reply)))
    }
}
