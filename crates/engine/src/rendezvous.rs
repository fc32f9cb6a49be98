//! Messages whose bytes wait at the sender until a receive takes them.
//!
//! The receiver may read the bytes, within a node or if the sender's provider has offered them, and then sends a FIN.
//! Otherwise it sends a CTS for each chunk: the sender writes a chunk that both could register, and sends any other
//! in frames.

use bytemuck::bytes_of;
use tramline_transport::pages::prepare_to_fill;
use tramline_transport::{Access, Error, Key, LocalProvider, Rank, Region, RegionId, Transfer};

use crate::engine::Core;
use crate::links::{Links, Path, Route};
use crate::outbox::{Out, Stream};
use crate::peer::Peer;
use crate::receive::{Body, WaitingSend};
use crate::requests::{RequestState, Slot};
use crate::wire::{self, Control, Cts, Malformed, RemoteBuffer, Rts};
use crate::{Engine, Request};

/// How many chunks of one message are granted at a time.
const CHUNKS_AHEAD: usize = 3;
/// A shorter message always comes in frames.
const MIN_DIRECT: usize = 4096;

/// Work that needs a provider.
pub enum Action {
    /// Read a whole message from its sender, or ask for it in frames.
    Pull {
        request: Request,
        send: u32,
        remote: RemoteBuffer,
    },
    Cts(Chunk),
    /// Write a granted chunk.
    Push {
        request: Request,
        cts: Cts,
    },
    Release(Path, RegionId),
    /// Have a network provider give up a peer that it still takes for sound.
    Disconnect(Rank, Error),
}

/// A part of a receive that has been granted, or is about to be.
pub struct Chunk {
    peer: Rank,
    request: Request,
    send: u32,
    start: usize,
    /// The next byte that a frame brings.
    at: usize,
    end: usize,
    /// Whether to register the memory.
    direct: bool,
    region: Option<RegionId>,
}

/// A read or write that a provider is doing.
pub struct InFlight {
    pub route: Route,
    /// None if the provider copies the local bytes.
    pub region: Option<RegionId>,
    pub len: usize,
    pub purpose: Purpose,
}

/// What a read or write is for.
pub enum Purpose {
    Pull { request: Request, send: u32 },
    Push(Request),
    OneSided { window: usize, target: usize },
}

impl Core {
    pub(crate) fn on_rts(&mut self, peer: Rank, Rts { head, remote }: Rts) -> Result<(), Malformed> {
        let (arrival, send) = (self.arrival(peer), WaitingSend(head.detail));
        let Some(request) = self.posted.take(head.envelope) else {
            return self.keep_waiting(arrival, head, Body::AwaitingMatch(send, remote));
        };
        self.requests.active(request).ok_or(Malformed)?.accept(arrival, head.envelope, remote.len as usize);
        self.start_rendezvous(request, send.request(), remote);
        Ok(())
    }

    /// Fetches the message that a receive has just accepted.
    pub(crate) fn start_rendezvous(&mut self, request: Request, send: u32, remote: RemoteBuffer) {
        let Some(slot) = self.requests.active(request) else { return };
        let (peer, wanted, buf) = (slot.peer, slot.wanted, slot.buf.clone());
        (slot.moved, slot.is_timed) = (0, false);
        let Peer { limits, route, .. } = self.peers.get(peer);
        let direct = remote.address != 0 && buf.contiguous().is_some();
        let direct = direct && wanted >= limits.remote_threshold.min(limits.eager_limit).max(MIN_DIRECT);
        if direct && (route.path == Path::Local || remote.key != Key::default()) {
            return self.actions.push_back(Action::Pull { request, send, remote });
        }
        self.prepare_pages(request);
        if wanted == 0 || peer == self.rank {
            if let Some(source) = self.announced(peer, send).ok().filter(|_| wanted > 0) {
                // SAFETY: both requests are active, so their buffers are valid and apart.
                unsafe { buf.copy_from(&source.buf) };
            }
            self.taken(peer, request, send);
        } else {
            self.request_chunks(peer, request, send, wanted, direct);
        }
    }

    /// Lets a receive's fresh pages come in bulk. A read within the node sees to that itself, when its turn comes.
    fn prepare_pages(&mut self, request: Request) {
        if let Some(slot) = self.requests.active(request)
            && let Some(start) = slot.buf.contiguous()
        {
            prepare_to_fill(start as usize, slot.wanted);
        }
    }

    pub(crate) fn taken(&mut self, peer: Rank, request: Request, send: u32) {
        self.peers.queue_control(peer, wire::FIN, send);
        self.requests.finish(request);
    }

    fn request_chunks(&mut self, peer: Rank, request: Request, send: u32, wanted: usize, direct: bool) {
        let size = if direct { self.peers.get(peer).limits.chunk } else { wanted };
        for start in (0..wanted).step_by(size).take(CHUNKS_AHEAD) {
            let end = wanted.min(start + size);
            let chunk = Chunk { peer, request, send, start, at: start, end, direct, region: None };
            self.actions.push_back(Action::Cts(chunk));
        }
    }

    /// The send that `peer` names, if it is waiting for that peer.
    pub(crate) fn announced(&mut self, peer: Rank, send: u32) -> Result<&mut Slot, Malformed> {
        let slot = self.requests.active(Request::from_bits(send));
        slot.filter(|slot| slot.peer == peer && slot.state == RequestState::AwaitingMatch).ok_or(Malformed)
    }

    pub(crate) fn on_fin(&mut self, peer: Rank, send: u32, cancelled: bool) -> Result<(), Malformed> {
        let slot = self.announced(peer, send)?;
        slot.status.cancelled = cancelled;
        self.finish_transfer(Request::from_bits(send));
        Ok(())
    }

    pub(crate) fn on_cancel(&mut self, peer: Rank, send: u32) {
        // A message that a matched probe has claimed counts as received.
        let waiting = &mut self.peers.get(peer).waiting;
        if let Some(&key) = waiting.get(&send).filter(|&&key| !self.unexpected.is_hidden(key)) {
            waiting.remove(&send);
            if let Body::StoredRts(_, bytes) = self.unexpected.remove(key).1.body {
                self.peers.repay(peer, bytes.len());
            }
            self.peers.queue_control(peer, wire::CANCELLED, send);
        }
    }

    pub(crate) fn on_cts(&mut self, peer: Rank, cts: Cts) -> Result<(), Malformed> {
        let request = Request::from_bits(cts.control.value);
        let slot = self.requests.active(request).filter(|slot| slot.peer == peer).ok_or(Malformed)?;
        if slot.state == RequestState::AwaitingMatch {
            (slot.state, slot.wanted) = (RequestState::Sending, slot.buf.len().min(cts.wanted as usize));
        }
        let inside = cts.offset.checked_add(cts.len).is_some_and(|end| end <= slot.wanted as u64);
        if slot.state != RequestState::Sending || cts.len == 0 || !inside {
            return Err(Malformed);
        }
        self.actions.push_back(Action::Push { request, cts });
        Ok(())
    }

    pub(crate) fn on_data(&mut self, peer: Rank, key: u32, bytes: &[u8]) -> Result<(), Malformed> {
        let chunk = self.chunks.get_mut(key as usize);
        let chunk = chunk
            .filter(|chunk| chunk.peer == peer && bytes.len() <= chunk.end - chunk.at)
            .ok_or(Malformed)?;
        let slot = self.requests.active(chunk.request).ok_or(Malformed)?;
        if slot.is_timed && self.single_copy.is_beyond_cache(slot.wanted) {
            slot.store_past_cache(chunk.at, bytes);
        } else {
            slot.store(chunk.at, bytes);
        }
        chunk.at += bytes.len();
        self.should_stop_polling = !self.peers.backlog.is_empty();
        if chunk.at == chunk.end { self.on_landed(peer, key) } else { Ok(()) }
    }

    /// All of a chunk is in place.
    pub(crate) fn on_landed(&mut self, peer: Rank, key: u32) -> Result<(), Malformed> {
        self.chunks.get(key as usize).filter(|chunk| chunk.peer == peer).ok_or(Malformed)?;
        let chunk = self.chunks.remove(key as usize);
        self.actions.extend(chunk.region.map(|region| Action::Release(self.peers.path(peer), region)));
        let slot = self.requests.active(chunk.request).ok_or(Malformed)?;
        let size = chunk.end - chunk.start;
        slot.moved += size;
        // Only the last chunk is short, so each one's successor is a fixed distance on.
        let start = chunk.start + CHUNKS_AHEAD * size;
        if slot.moved == slot.wanted {
            if slot.is_timed {
                self.single_copy.finish(slot.wanted, self.local_sends);
            }
            self.requests.finish(chunk.request);
        } else if chunk.end < slot.wanted && start < slot.wanted {
            let end = slot.wanted.min(start + size);
            self.actions.push_back(Action::Cts(Chunk { start, at: start, end, region: None, ..chunk }));
        }
        Ok(())
    }

    pub(crate) fn drop_chunks_of(&mut self, peer: Rank) {
        let (path, actions) = (self.peers.path(peer), &mut self.actions);
        self.chunks.retain(|_, chunk| {
            let release = chunk.region.filter(|_| chunk.peer == peer);
            actions.extend(release.map(|region| Action::Release(path, region)));
            chunk.peer != peer
        });
    }

    /// Finishes a request that may hold a registration.
    pub(crate) fn finish_transfer(&mut self, request: Request) {
        let Some(slot) = self.requests.active(request) else { return };
        if let Some(region) = slot.region.take() {
            let path = self.peers.path(slot.peer);
            self.actions.push_back(Action::Release(path, region));
            self.local_sends.finished = self.local_sends.finished.wrapping_add((path == Path::Local).into());
        }
        self.requests.finish(request);
    }

    pub(crate) fn on_done(&mut self, token: u64, result: Result<(), Error>) {
        let Some(InFlight { route, region, len, purpose }) = self.in_flight.try_remove(token as usize) else {
            return;
        };
        self.actions.extend(region.map(|region| Action::Release(route.path, region)));
        let peer = self.peers.get(route.peer);
        peer.traffic.direct.add(len);
        let lost = peer.lost.is_some();
        let (request, pulled) = match purpose {
            Purpose::Pull { request, send } => (request, Some(send)),
            Purpose::Push(request) => (request, None),
            Purpose::OneSided { window, target } => return self.on_one_sided_done(window, target, result),
        };
        let Some(slot) = self.requests.active(request) else { return };
        slot.busy -= 1;
        match (pulled, result) {
            _ if lost && slot.busy > 0 => {}
            _ if lost => self.finish_transfer(request),
            (Some(send), Ok(())) => {
                if slot.is_timed {
                    self.single_copy.finish(len, self.local_sends);
                }
                self.taken(route.peer, request, send);
            }
            // Some memory, such as a device's, cannot be copied across processes.
            (Some(send), Err(_)) => self.request_chunks(route.peer, request, send, len, false),
            (None, Ok(())) => {
                slot.moved += len;
                if slot.moved >= slot.wanted && slot.busy == 0 {
                    self.finish_transfer(request);
                }
            }
            (None, Err(cause)) => self.condemn(route.peer, cause),
        }
    }
}

/// Registers the bytes of a send for its receiver to read, if that may be the better way.
///
/// # Safety
/// The bytes must stay readable until the region is released.
pub unsafe fn offer(
    links: &mut Links<impl LocalProvider>,
    peer: &Peer,
    start: *mut u8,
    len: usize,
) -> Option<Region> {
    let Peer { route, limits, .. } = *peer;
    // A longer message goes in chunks, so that registering one overlaps moving the last.
    let is_one_chunk = len > limits.eager_limit.max(MIN_DIRECT) && len <= limits.chunk;
    // SAFETY: the caller keeps the bytes readable until the region is released.
    unsafe {
        match route.path {
            Path::Local if len > 0 => links.local.as_mut()?.remote()?.register(start, len, Access::Read).ok(),
            Path::Network(_) if is_one_chunk => links.remote(route)?.offer(route.peer, start, len),
            _ => None,
        }
    }
}

/// The other end of a transfer.
#[derive(Clone, Copy)]
pub enum Remote {
    Read(Key, u64),
    Write(Key, u64, Option<u32>),
}

impl<L: LocalProvider> Engine<L> {
    /// Whether several ranks of this node are copying for this one, or have just been asked to.
    #[inline]
    pub fn has_helpers(&self) -> bool {
        self.links.local.as_ref().is_some_and(L::has_helpers)
    }

    /// # Safety
    /// The memory must stay valid until the region is released.
    unsafe fn register(
        &mut self,
        route: Route,
        start: *mut u8,
        len: usize,
        access: Access,
    ) -> Option<Region> {
        if access == Access::ReadWrite && route.path != Path::Local {
            tramline_transport::memcheck::expect_write(start, len);
        }
        // SAFETY: the caller keeps the memory valid until the region is released.
        unsafe { self.links.remote(route)?.register(start, len, access) }.ok()
    }

    /// Starts a read or write, unless the provider has none or the local memory cannot be registered.
    ///
    /// # Safety
    /// The local memory must stay valid until the transfer is done.
    pub(crate) unsafe fn start_transfer(
        &mut self,
        route: Route,
        local: *mut u8,
        len: usize,
        to: Remote,
        purpose: Purpose,
    ) -> bool {
        let (Remote::Read(key, remote) | Remote::Write(key, remote, _)) = to;
        let access = if let Remote::Read(..) = to { Access::ReadWrite } else { Access::Read };
        // SAFETY: the region is released when the transfer is done.
        let Some(Region { id: region, .. }) = (unsafe { self.register(route, local, len, access) }) else {
            return false;
        };
        let Some(memory) = self.links.remote(route) else { return false };
        let token = self.core.in_flight.insert(InFlight { route, region: Some(region), len, purpose }) as u64;
        let transfer = Transfer { peer: route.peer, region, local, key, remote, len, token };
        // SAFETY: the region covers exactly the local range.
        unsafe {
            match to {
                Remote::Read(..) => memory.read(transfer),
                Remote::Write(.., notice) => memory.write(transfer, notice),
            }
        }
        true
    }

    #[inline(never)]
    pub(crate) fn act(&mut self) {
        while let Some(action) = self.core.actions.pop_front() {
            match action {
                Action::Pull { request, send, remote } => self.pull(request, send, remote),
                Action::Cts(chunk) => self.send_cts(chunk),
                Action::Push { request, cts } => self.push(request, cts),
                Action::Disconnect(peer, cause) => {
                    let provider = self.links.provider(self.core.peers.path(peer));
                    provider.disconnect(peer, &cause);
                    provider.poll(&mut self.core);
                }
                Action::Release(path, region) => {
                    self.links.provider(path).remote().into_iter().for_each(|memory| memory.release(region));
                }
            }
        }
    }

    /// The route and the buffer of a request whose peer is not lost.
    fn live(&mut self, request: Request) -> Option<(Route, &mut Slot)> {
        let slot = self.core.requests.active(request)?;
        let peer = self.core.peers.get(slot.peer);
        peer.lost.is_none().then_some((peer.route, slot))
    }

    /// As [`Engine::start_transfer`], for the bytes `offset..offset + len` of an active request's buffer.
    fn transfer_part(
        &mut self,
        request: Request,
        offset: usize,
        len: usize,
        to: Remote,
        purpose: Purpose,
    ) -> bool {
        let Some((route, Some(start))) =
            self.live(request).map(|(route, slot)| (route, slot.buf.contiguous()))
        else {
            return false;
        };
        // SAFETY: callers keep within `wanted`, and the request stays active while it is busy.
        let started = unsafe { self.start_transfer(route, start.wrapping_add(offset), len, to, purpose) };
        self.core.requests.active(request).into_iter().for_each(|slot| slot.busy += u32::from(started));
        started
    }

    fn pull(&mut self, request: Request, send: u32, remote: RemoteBuffer) {
        let Some((route, _)) = self.live(request) else { return };
        let is_local = route.path == Path::Local;
        if !is_local {
            self.core.prepare_pages(request);
        }
        let is_timed =
            is_local && !self.links.local.as_ref().is_some_and(|local| local.is_shared(remote.key));
        let Some(slot) = self.core.requests.active(request) else { return };
        slot.is_timed = is_timed;
        let (wanted, from) = (slot.wanted, Remote::Read(remote.key, remote.address));
        let is_read = !is_timed || self.core.single_copy.start(wanted, self.core.local_sends);
        if !(is_read && self.transfer_part(request, 0, wanted, from, Purpose::Pull { request, send })) {
            self.core.prepare_pages(request);
            self.core.request_chunks(route.peer, request, send, wanted, false);
        }
    }

    fn send_cts(&mut self, mut chunk: Chunk) {
        let Some((route, slot)) = self.live(chunk.request) else { return };
        let (wanted, len) = (slot.wanted as u64, chunk.end - chunk.start);
        let start =
            slot.buf.contiguous().filter(|_| chunk.direct).map(|start| start.wrapping_add(chunk.start));
        // SAFETY: the chunk lies in an active receive's buffer, and is released when it has landed.
        let region = start.and_then(|start| unsafe { self.register(route, start, len, Access::ReadWrite) });
        chunk.region = region.map(|region| region.id);
        let cts = Cts {
            control: Control { kind: wire::CTS, value: chunk.send },
            wanted,
            offset: chunk.start as u64,
            len: len as u64,
            address: start.filter(|_| region.is_some()).map_or(0, |start| start as u64),
            key: region.map(|region| region.key).unwrap_or_default(),
            chunk: self.core.chunks.insert(chunk) as u64,
        };
        let mut frame = self.core.blank_frame();
        frame.extend_from_slice(bytes_of(&cts));
        self.core.peers.queue(route.peer, Out::Frame(frame));
        // The sender can move this chunk while the next is registered.
        self.send_backlog();
    }

    fn push(&mut self, request: Request, cts: Cts) {
        let Some((route, _)) = self.live(request) else { return };
        let (at, len, chunk) = (cts.offset as usize, cts.len as usize, cts.chunk as u32 & i32::MAX as u32);
        let to = Remote::Write(cts.key, cts.address, Some(chunk));
        if cts.address == 0 || !self.transfer_part(request, at, len, to, Purpose::Push(request)) {
            self.core.peers.with_backlog(route.peer).streams.push_back(Stream {
                request,
                chunk,
                at,
                end: at + len,
            });
        }
    }
}
