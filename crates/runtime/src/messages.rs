//! Tagged sends, receives and probes.

use tramline_datatype::Buf;
use tramline_engine::Envelope;

use crate::{ANY_SOURCE, ANY_TAG, Class, Comm, Error, Request, Result, Runtime, Status, Waiting};

/// A rank to which a send, or from which a receive, finishes at once and does nothing.
pub const PROC_NULL: i32 = -3;
/// The largest tag.
pub const MAX_TAG: i32 = i32::MAX;

/// The status of a receive from [`PROC_NULL`].
const NOTHING: Status = Status { source: PROC_NULL, ..Status::EMPTY };
/// How often a blocking receive looks at its sender's ring before it makes a request: a few microseconds.
const LOOKS: u32 = 8192;
/// The same while other threads may wait for the lock.
const LOOKS_WITH_THREADS: u32 = 512;

/// When a send may finish.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Once its buffer may be used again.
    Standard,
    /// Once a receive has matched it, too.
    Synchronous,
}

/// A message that a matched probe has set aside.
pub struct Message {
    runtime: Runtime,
    /// `None` for the message from [`PROC_NULL`].
    claimed: Option<Request>,
}

impl Message {
    /// Starts to receive the message.
    ///
    /// # Safety
    /// As for [`Comm::irecv`].
    pub unsafe fn irecv(self, buf: Buf, cookie: u32) -> Result<Request> {
        match self.request(cookie) {
            // SAFETY: `buf` stays writable until the request that this returns has finished.
            Some(request) => unsafe { self.runtime.receive_claimed(request, buf) }.map(|()| request),
            None => self.runtime.finished(Ok(NOTHING), cookie),
        }
    }

    /// The request that stands for the message, which keeps `cookie` from now on. The message from [`PROC_NULL`] has
    /// none.
    pub fn request(&self, cookie: u32) -> Option<Request> {
        self.claimed.inspect(|&request| self.runtime.engine().set_cookie(request, cookie))
    }
}

impl Runtime {
    /// Makes a [message's request](Message::request) the receive of that message, unless it is that already.
    ///
    /// # Safety
    /// As for [`Comm::irecv`].
    pub unsafe fn receive_claimed(&self, request: Request, buf: Buf) -> Result<()> {
        // SAFETY: `buf` stays writable until the request has finished.
        Ok(unsafe { self.engine().receive_claimed(request, buf) }?)
    }

    /// Receives a message that is in the sender's ring or, if `patient`, soon will be.
    ///
    /// # Safety
    /// `start` must be writable for `len` bytes.
    #[inline(always)]
    pub(crate) unsafe fn try_receive(
        &self,
        peer: u32,
        pattern: Envelope,
        start: *mut u8,
        len: usize,
        patient: bool,
    ) -> Option<Status> {
        let looks = |most| if patient && self.0.waiting == Waiting::Spin { most } else { 1 };
        // SAFETY: `start` is writable for `len` bytes, and the engine does not keep it.
        unsafe {
            match self.0.engine.lock_if_owner() {
                Some(mut engine) => engine.try_receive(peer, pattern, start, len, looks(LOOKS)),
                None => self.try_receive_locked(peer, pattern, start, len, looks(LOOKS_WITH_THREADS)),
            }
        }
    }

    /// # Safety
    /// `start` must be writable for `len` bytes.
    #[cold]
    #[inline(never)]
    unsafe fn try_receive_locked(
        &self,
        peer: u32,
        pattern: Envelope,
        start: *mut u8,
        len: usize,
        looks: u32,
    ) -> Option<Status> {
        let mut engine = self.engine();
        engine.end_watch();
        // SAFETY: `start` is writable for `len` bytes, and the engine does not keep it.
        unsafe { engine.try_receive(peer, pattern, start, len, looks) }
    }
}

/// Who may send, as a rank of the job, and what a receive asks for.
type Wanted = (Option<u32>, Envelope);

impl Comm {
    /// The peer and the envelope of a send, or `None` for [`PROC_NULL`].
    #[inline(always)]
    fn address(&self, dest: i32, tag: i32) -> Result<Option<(u32, Envelope)>> {
        if (dest as usize) < self.peers().size() && tag >= 0 {
            let envelope = Envelope { context: self.context().0, source: self.rank() as i32, tag };
            return Ok(Some((self.peers().world_rank(dest as usize), envelope)));
        }
        self.check_unusual(dest, tag).map(|()| None)
    }

    /// What a receive asks for, or `None` for [`PROC_NULL`].
    #[inline(always)]
    fn pattern(&self, source: i32, tag: i32) -> Result<Option<Wanted>> {
        let named = (source as usize) < self.peers().size();
        if (named || source == ANY_SOURCE) && (tag >= 0 || tag == ANY_TAG) {
            let peer = named.then(|| self.peers().world_rank(source as usize));
            return Ok(Some((peer, Envelope { context: self.context().0, source, tag })));
        }
        self.check_unusual(source, if tag == ANY_TAG { 0 } else { tag }).map(|()| None)
    }

    /// Checks a send's destination and tag without sending.
    pub fn check_send(&self, dest: i32, tag: i32) -> Result<()> {
        self.address(dest, tag).map(drop)
    }

    /// Checks a receive's source and tag without receiving.
    pub fn check_recv(&self, source: i32, tag: i32) -> Result<()> {
        self.pattern(source, tag).map(drop)
    }

    #[cold]
    fn check_unusual(&self, rank: i32, tag: i32) -> Result<()> {
        if tag < 0 {
            return Err(Error::new(Class::Tag, format!("tag {tag} is not from 0 to {MAX_TAG}")));
        }
        if rank != PROC_NULL {
            return Err(Error::new(
                Class::Rank,
                format!("rank {rank} is not from 0 to {}", self.peers().size() - 1),
            ));
        }
        Ok(())
    }

    /// The peer and the envelope of a message between this rank and `other`, unless anything is unusual.
    #[inline(always)]
    fn plain(&self, other: i32, source: i32, tag: i32) -> Option<(u32, Envelope)> {
        let peer = self.peers().get(other as usize).filter(|_| self.state.admits(tag))?;
        Some((peer, Envelope { context: self.context().0, source, tag }))
    }

    /// Sends a message of one frame at once, if nothing stands in its way. If something does, this and the two
    /// functions after it do nothing, and the general ones do the rest.
    ///
    /// # Safety
    /// `start` must be readable for `len` bytes.
    #[inline(always)]
    pub unsafe fn try_send(&self, start: *const u8, len: usize, dest: i32, tag: i32) -> bool {
        let Some((peer, envelope)) = self.plain(dest, self.rank() as i32, tag) else { return false };
        let Some(mut engine) = self.runtime.0.engine.lock_if_owner() else { return false };
        // SAFETY: `start` is readable for `len` bytes, and the engine does not keep it.
        unsafe { engine.try_send(peer, envelope, start, len) }
    }

    /// Receives a message that is in the sender's ring, or soon will be.
    ///
    /// # Safety
    /// `start` must be writable for `len` bytes.
    #[inline(always)]
    pub unsafe fn try_recv(&self, start: *mut u8, len: usize, source: i32, tag: i32) -> Option<Status> {
        let (peer, pattern) = self.plain(source, source, if tag == ANY_TAG { 0 } else { tag })?;
        // SAFETY: `start` is writable for `len` bytes, and the engine does not keep it.
        unsafe { self.runtime.try_receive(peer, Envelope { tag, ..pattern }, start, len, true) }
    }

    /// Starts a receive, if no message is waiting for one.
    ///
    /// # Safety
    /// `start` must stay writable for `len` bytes, and otherwise unused, until the request finishes.
    #[inline(always)]
    pub unsafe fn try_post(
        &self,
        start: *mut u8,
        len: usize,
        source: i32,
        tag: i32,
        cookie: u32,
    ) -> Option<Request> {
        // The lock comes first, so that a revocation is seen here or finds the receive.
        let mut engine = self.runtime.0.engine.lock_if_owner()?;
        let (peer, pattern) = self.plain(source, source, tag)?;
        // SAFETY: `start` stays writable until the request that this returns has finished.
        unsafe { engine.try_post(peer, pattern, start, len, cookie) }
    }

    /// Sends, and returns when `buf` may be used again.
    ///
    /// # Safety
    /// `buf` must be readable.
    #[inline(always)]
    pub unsafe fn send(&self, buf: &Buf, dest: i32, tag: i32, mode: Mode) -> Result<()> {
        // SAFETY: `buf` is readable during this call, and the send is over when it returns.
        self.runtime.wait(unsafe { self.isend(buf.clone(), dest, tag, mode, 0) }?).map(drop)
    }

    /// Starts a send. The request keeps `cookie` for the caller.
    ///
    /// # Safety
    /// `buf` must stay readable until the request finishes.
    #[inline(always)]
    pub unsafe fn isend(&self, buf: Buf, dest: i32, tag: i32, mode: Mode, cookie: u32) -> Result<Request> {
        let Some((peer, envelope)) = self.address(dest, tag)? else {
            return self.skip(Status::EMPTY, cookie);
        };
        let mut engine = self.runtime.engine();
        if self.state.is_revoked() {
            drop(engine);
            return self.skip(Status::EMPTY, cookie);
        }
        // SAFETY: `buf` stays readable until the request that this returns has finished.
        Ok(unsafe { engine.send(peer, envelope, buf, mode == Mode::Synchronous, cookie) }?)
    }

    /// The request of an operation with [`PROC_NULL`], or of any on a revoked communicator, where it has failed.
    #[inline(never)]
    fn skip(&self, status: Status, cookie: u32) -> Result<Request> {
        self.runtime.finished(self.require_unrevoked().map(|()| status), cookie)
    }

    /// Receives a message of at most `buf.len()` bytes.
    ///
    /// # Safety
    /// `buf` must be writable, and otherwise unused.
    #[inline(always)]
    pub unsafe fn recv(&self, buf: &Buf, source: i32, tag: i32) -> Result<Status> {
        // SAFETY: `buf` is writable during this call, and the receive is over when it returns.
        unsafe {
            match buf.contiguous().and_then(|start| self.try_recv(start, buf.len(), source, tag)) {
                Some(status) => Ok(status),
                None => self.recv_slowly(buf.clone(), source, tag),
            }
        }
    }

    #[inline(never)]
    unsafe fn recv_slowly(&self, buf: Buf, source: i32, tag: i32) -> Result<Status> {
        // SAFETY: the buffer is writable until this returns.
        self.runtime.wait(unsafe { self.irecv(buf, source, tag, 0) }?)
    }

    /// Starts a receive. The request keeps `cookie` for the caller.
    ///
    /// A failure that is not acknowledged fails a receive from any source. But one with a cookie other than zero stays
    /// posted, and only the waits for it fail, with [`Class::ProcFailedPending`].
    ///
    /// # Safety
    /// `buf` must stay writable, and otherwise unused, until the request finishes.
    #[inline(always)]
    pub unsafe fn irecv(&self, buf: Buf, source: i32, tag: i32, cookie: u32) -> Result<Request> {
        let Some((peer, pattern)) = self.pattern(source, tag)? else {
            return self.skip(NOTHING, cookie);
        };
        let mut engine = self.runtime.engine();
        if self.state.is_revoked() {
            drop(engine);
            return self.skip(NOTHING, cookie);
        }
        // SAFETY: `buf` stays writable until the request that this returns has finished.
        let request = unsafe { engine.receive(peer, pattern, buf, cookie) }?;
        if let (None, 0) = (peer, cookie)
            && let Some((fault, _)) = self.wildcard_fault()
        {
            engine.give_up(request, &fault);
        }
        Ok(request)
    }

    /// Looks among the messages that have arrived, and sets the one that it finds aside if `claim`.
    /// Makes no progress.
    pub fn look(&self, source: i32, tag: i32, claim: bool) -> Result<Option<(Message, Status)>> {
        let message = |claimed| Message { runtime: self.runtime.clone(), claimed };
        self.require_unrevoked()?;
        let Some((peer, pattern)) = self.pattern(source, tag)? else {
            return Ok(Some((message(None), NOTHING)));
        };
        let mut engine = self.runtime.engine();
        let found = match claim {
            true => engine.claim(pattern)?.map(|(claimed, status)| (message(Some(claimed)), status)),
            false => engine.probe(pattern).map(|status| (message(None), status)),
        };
        let loss = match peer {
            _ if found.is_some() => None,
            Some(peer) => engine.loss(peer),
            None => self.wildcard_fault().map(|(fault, _)| fault),
        };
        loss.map_or(Ok(found), |fault| Err(fault.into()))
    }

    fn look_once(&self, source: i32, tag: i32, claim: bool) -> Result<Option<(Message, Status)>> {
        let found = self.look(source, tag, claim)?;
        if found.is_none() && self.runtime.progress() { self.look(source, tag, claim) } else { Ok(found) }
    }

    fn look_until_found(&self, source: i32, tag: i32, claim: bool) -> Result<(Message, Status)> {
        if let Some((_, pattern)) = self.pattern(source, tag)? {
            self.runtime.spin_until(|engine| engine.probe(pattern).is_some());
        }
        let mut found = None;
        let done = || {
            found = self.look(source, tag, claim).transpose();
            found.is_some()
        };
        let about = || (format!("a message from {}", self.source_and_tag(source, tag)), self.in_job(source));
        self.runtime.wait_about(&about, done);
        found.expect("the wait ends only with a result")
    }

    /// Describes the message that a receive would get, if one has arrived.
    pub fn iprobe(&self, source: i32, tag: i32) -> Result<Option<Status>> {
        Ok(self.look_once(source, tag, false)?.map(|(_, status)| status))
    }

    /// Waits for a message, and describes it.
    pub fn probe(&self, source: i32, tag: i32) -> Result<Status> {
        Ok(self.look_until_found(source, tag, false)?.1)
    }

    /// As [`Comm::iprobe`], and keeps the message from every other receive.
    pub fn iclaim(&self, source: i32, tag: i32) -> Result<Option<(Message, Status)>> {
        self.look_once(source, tag, true)
    }

    /// As [`Comm::probe`], and keeps the message from every other receive.
    pub fn claim(&self, source: i32, tag: i32) -> Result<(Message, Status)> {
        self.look_until_found(source, tag, true)
    }
}
