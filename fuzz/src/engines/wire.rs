//! A provider between two engines, whose traffic waits where a target can change it.

use std::collections::VecDeque;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Mutex, MutexGuard};

use bytemuck::{Pod, bytes_of};
use tramline_transport::{
    Access, Armed, Error, Key, Limits, LocalProvider, MIN_FRAME, Provider, Rank, Region, RegionId,
    RemoteMemory, Sink, Transfer,
};

/// How many frames may wait for one rank, so that outboxes come into use.
const ROOM: usize = 6;

pub enum Event {
    Frame(Vec<u8>),
    Landed(u32),
    Done(u64, Result<(), Error>),
}

struct Registration {
    owner: usize,
    start: usize,
    len: usize,
    access: Access,
}

/// A read or write that has started. Each end is a registration and an address.
struct Move {
    rank: usize,
    local: (usize, usize),
    remote: (usize, usize),
    len: usize,
    token: u64,
    is_read: bool,
    notice: Option<u32>,
}

#[derive(Default)]
pub struct Wire {
    /// What waits for each rank.
    pub inboxes: [VecDeque<Event>; 2],
    /// How many events the next polls report.
    pub due: usize,
    registrations: Vec<Option<Registration>>,
    moves: VecDeque<Move>,
}

impl Wire {
    fn allows(&self, rank: usize, (id, at): (usize, usize), len: usize, writes: bool) -> bool {
        self.registrations.get(id).and_then(Option::as_ref).is_some_and(|region| {
            let offset = at.wrapping_sub(region.start);
            let is_inside = offset <= region.len && len <= region.len - offset;
            region.owner == rank && is_inside && (!writes || region.access == Access::ReadWrite)
        })
    }

    pub fn is_registered(&self, start: *mut u8, len: usize) -> bool {
        let inside = start as usize..start as usize + len;
        self.registrations.iter().flatten().any(|region| inside.contains(&region.start))
    }

    /// Carries out the oldest transfer, if there is one. Like a device, this checks the remote end.
    pub fn move_bytes(&mut self) -> bool {
        let Some(Move { rank, local, remote, len, token, is_read, notice }) = self.moves.pop_front() else {
            return false;
        };
        assert!(len > 0 && self.allows(rank, local, len, is_read), "a transfer is outside its registration");
        let result = if self.allows(1 - rank, remote, len, !is_read) {
            let (from, to) = if is_read { (remote.1, local.1) } else { (local.1, remote.1) };
            // SAFETY: both ranges are registered, which the engines promise to do only with valid memory.
            unsafe { std::ptr::copy(from as *const u8, to as *mut u8, len) };
            self.inboxes[1 - rank].extend(notice.map(Event::Landed));
            Ok(())
        } else {
            Err(Error("not registered".into()))
        };
        self.inboxes[rank].push_back(Event::Done(token, result));
        true
    }
}

pub struct End {
    pub rank: usize,
    pub wire: Arc<Mutex<Wire>>,
    pub has_remote: bool,
    pub open: Vec<u8>,
}

impl End {
    fn wire(&self) -> MutexGuard<'_, Wire> {
        self.wire.lock().unwrap()
    }

    fn start(&mut self, transfer: Transfer, is_read: bool, notice: Option<u32>) {
        let Transfer { region, local, key, remote, len, token, .. } = transfer;
        let [id, ..]: [usize; 4] = bytemuck::cast(key);
        let (local, remote) = ((region.0 as usize, local as usize), (id, remote as usize));
        self.wire().moves.push_back(Move { rank: self.rank, local, remote, len, token, is_read, notice });
    }
}

impl Provider for End {
    fn name(&self) -> &'static str {
        "fuzz"
    }

    fn limits(&self) -> Limits {
        Limits { max_frame: MIN_FRAME, eager_limit: 9000, remote_threshold: 2048, chunk: 4096 }
    }

    fn address(&self) -> Vec<u8> {
        Vec::new()
    }

    fn insert_address(&mut self, _: Rank, _: &[u8]) -> Result<String, Error> {
        Ok(String::new())
    }

    fn reserve(&mut self, _: Rank, len: usize) -> Option<&mut [u8]> {
        assert!((1..=MIN_FRAME).contains(&len), "the provider was asked for a frame of {len} bytes");
        self.open.resize(len, 0);
        let has_room = self.wire().inboxes[1 - self.rank].len() < ROOM;
        has_room.then_some(&mut self.open[..])
    }

    fn commit(&mut self, _: Rank, _: usize) {
        let frame = std::mem::take(&mut self.open);
        self.wire().inboxes[1 - self.rank].push_back(Event::Frame(frame));
    }

    fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        let (mut wire, peer) = (self.wire(), 1 - self.rank as Rank);
        let count = std::mem::take(&mut wire.due).min(wire.inboxes[self.rank].len());
        for event in wire.inboxes[self.rank].drain(..count) {
            match event {
                Event::Frame(frame) => sink.frame(peer, &frame),
                Event::Landed(notice) => sink.landed(peer, notice),
                Event::Done(token, result) => sink.done(token, result),
            }
        }
        count > 0
    }

    fn arm(&mut self) -> Armed {
        Armed::Ready
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        Vec::new()
    }

    /// No input loses a peer this way.
    fn abandon(&mut self, _: Rank, _: &Error) {}

    fn is_settled(&self) -> bool {
        true
    }

    fn remote(&mut self) -> Option<&mut dyn RemoteMemory> {
        if self.has_remote { Some(self) } else { None }
    }
}

impl LocalProvider for End {
    fn members(&self) -> Vec<Rank> {
        vec![0, 1]
    }

    unsafe fn send<H: Pod>(&mut self, place: usize, head: H, body: *const u8, len: usize) -> bool {
        // SAFETY: `body` is readable, by the caller's promise, and the frame has room.
        self.send_packed(place, head, len, |to| unsafe { tramline_transport::copy::copy(body, to, len) })
    }

    fn send_packed<H: Pod>(&mut self, place: usize, head: H, len: usize, pack: impl FnOnce(*mut u8)) -> bool {
        let Some(frame) = self.reserve(place as Rank, size_of::<H>() + len) else { return false };
        let (front, body) = frame.split_at_mut(size_of::<H>());
        front.copy_from_slice(bytes_of(&head));
        pack(body.as_mut_ptr());
        self.commit(place as Rank, size_of::<H>() + len);
        true
    }

    fn take_next<T>(&mut self, _: usize, _: u32, take: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let inbox = &mut self.wire().inboxes[self.rank];
        let Some(Event::Frame(frame)) = inbox.front() else { return None };
        take(frame).inspect(|_| drop(inbox.pop_front()))
    }

    fn poll_until<S: Sink>(&mut self, sink: &mut S, _: impl FnMut(&mut S) -> bool) -> bool {
        self.poll(sink)
    }

    fn can_copy(&mut self, _: usize) -> bool {
        self.has_remote
    }

    fn is_shared(&self, _: Key) -> bool {
        false
    }

    fn has_helpers(&self) -> bool {
        false
    }
}

impl RemoteMemory for End {
    unsafe fn register(&mut self, start: *mut u8, len: usize, access: Access) -> Result<Region, Error> {
        let registrations = &mut self.wire().registrations;
        let id = registrations.len();
        registrations.push(Some(Registration { owner: self.rank, start: start as usize, len, access }));
        Ok(Region { id: RegionId(id as u64), key: Key(bytemuck::cast([id, 0, 0, 0])) })
    }

    fn release(&mut self, region: RegionId) {
        assert!(self.wire().registrations[region.0 as usize].take().is_some(), "released twice");
    }

    unsafe fn write(&mut self, transfer: Transfer, notice: Option<u32>) {
        self.start(transfer, false, notice);
    }

    unsafe fn read(&mut self, transfer: Transfer) {
        self.start(transfer, true, None);
    }
}
